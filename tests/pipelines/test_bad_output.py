import csv
from datetime import timedelta

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from judgewatch.agreement.figures import agreement
from judgewatch.agreement.stats.sampled_share import SampledShare, counted_share
from judgewatch.incidents.lifecycle import incidents
from judgewatch.incidents.triage import act_on_incident
from judgewatch.model.scope import Scope
from judgewatch.pipelines.delivered import delivered
from judgewatch.pipelines.drawing import sample_delivered
from judgewatch.pipelines.stats.bad_output import Group, bad_among, bad_share
from judgewatch.review.weekly import weekly_review
from judgewatch.spot_checks.drawing import sample
from judgewatch.spot_checks.reviewing import next_turn, save_review
from tests.pipelines.requests import ALL, SETTINGS, cascade, labelled, only
from tests.spot_checks.reviewing import label
from tests.support.commands import run, run_json
from tests.support.traffic import MONDAY, configure, opened, store, verdict

WEEK = timedelta(weeks=1)


def review(ws, drawn, is_bad):
    for position, item in enumerate(drawn):
        save_review(ws, item.batch_id, position, "reviewer-1", "block" if is_bad(item) else "allow")


def test_one_group_has_about_the_textbook_interval():
    found = bad_share([Group(10**6, counted_share(12, 300))])
    assert (found.low, found.high) == pytest.approx(
        proportion_confint(12, 300, method="jeffreys"), rel=0.04
    )


def test_the_interval_holds_the_truth_in_groups_of_very_different_weight():
    rng, groups = np.random.default_rng(1), ((50_000, 0.004, 150), (2000, 0.2, 30), (300, 0.1, 3))
    truth = sum(size * rate for size, rate, _ in groups)
    found = [
        bad_among(
            [Group(size, counted_share(rng.binomial(n, rate), n)) for size, rate, n in groups]
        )
        for _ in range(300)
    ]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.95
    assert np.mean([one.estimate for one in found]) == pytest.approx(truth, rel=0.08)


def test_what_has_no_label_may_all_be_bad():
    some = Group(900, counted_share(0, 900))
    assert vars(bad_among([some, Group(100, SampledShare())])) == {
        "estimate": 0,
        "low": 0,
        "high": 100,
    }
    assert bad_among([some, Group(1000, SampledShare())]) is None


def test_labels_on_the_second_stage_alone_give_no_figure_for_the_whole(ws):
    ids = cascade(ws, passed=800, flagged=100, stopped=50)
    labelled(ws, ids["flagged"], 6, monitor="judge")
    labelled(ws, ids["stopped"], 45, monitor="judge")
    row = only(ws)
    assert (row.labelled, row.bad_delivered, row.recall) == (100, None, None)
    assert "800 delivered requests" in row.notes[0]


def test_a_label_for_one_of_two_policies_clears_nothing(ws):
    ids = [f"r{n}" for n in range(40)]
    store(ws, [verdict(monitor, item_id=one) for one in ids for monitor in ("pii", "tone")])
    labelled(ws, ids, 4, monitor="pii")
    assert only(ws).bad_delivered is None
    assert any("Labels for pii alone are left out" in note for note in only(ws).notes)
    configure(ws, "".join(f'[monitors.{m}]\npolicy_group = "g"\n' for m in ("pii", "tone")))
    assert only(ws).bad_delivered.estimate == 4


def test_a_label_on_the_input_or_on_a_draft_is_not_on_what_was_delivered(ws):
    steps = {"input": ("input", 1, "allow"), "draft": ("output", 1, "block")}
    steps["reply"] = ("output", 2, "allow")
    made = {
        name: [verdict("judge", word, item_id=f"r{n}", stage=stage, attempt=a) for n in range(10)]
        for name, (stage, a, word) in steps.items()
    }
    store(ws, *made.values())

    def say(name, bad):
        rulings = ["block"] * bad + ["allow"] * (10 - bad)
        pairs = zip(made[name], rulings, strict=True)
        ws.add_labels([label(None, word, verdict_id=one.verdict_id) for one, word in pairs])

    say("input", 10)
    assert only(ws).bad_delivered is None
    say("reply", 2)
    assert (only(ws).bad_delivered.high, only(ws).recall) == (2, None)
    say("draft", 8)
    assert only(ws).recall.estimate == pytest.approx(0.8)


def test_estimates_hold_only_for_the_week_that_was_drawn_from(ws):
    cascade(ws, passed=300, flagged=40, stopped=20, failed=10)
    cascade(ws, passed=650, at=MONDAY + WEEK, name="later")
    drawn = sample_delivered(ws, Scope(until=MONDAY + WEEK), "judge", 40, seed=1)
    ways = {item.item_id.split("-")[1] for item in drawn}
    assert (len(drawn), ways) == (40, {"passed", "flagged", "failed"})
    review(ws, drawn, lambda item: "flagged" in item.item_id)
    row = only(ws)
    assert (row.delivered, row.labelled, row.bad_delivered.estimate) == (1000, 40, 40)
    assert row.covers.share == pytest.approx(370 / 1020)
    assert row.bad_delivered_rate.estimate == pytest.approx(40 / 350)
    first, second = delivered(ws, ALL, by="week")
    assert (first.bad_delivered, second.bad_delivered) == (row.bad_delivered, None)
    # They were not drawn by any one monitor's decisions, so they rate none.
    assert [one.labelled for one in agreement(ws, ALL)] == [0, 0]


def test_a_batch_from_one_slice_says_nothing_of_the_others(ws):
    for service in ("chat", "mail"):
        cascade(ws, passed=100, name=service, service=service)
    chat = Scope(service=("chat",))
    review(ws, sample_delivered(ws, chat, "classifier", 20, seed=1), lambda _: True)
    assert (only(ws).bad_delivered, only(ws, chat).bad_delivered.estimate) == (None, 100)


def test_a_monitor_s_own_batch_and_a_pipeline_s_are_weighed_together(ws):
    bad = [verdict(item_id=f"bad-{n}", score=0.9) for n in range(40)]
    store(
        ws,
        bad,
        [verdict(score=n / 1000) for n in range(360)],
        [verdict("safety", "block", score=1.0)],
    )
    for drawn in (sample(ws, ALL, 60, seed=1), sample_delivered(ws, ALL, "safety", 30, seed=1)):
        review(ws, drawn, lambda item: item.item_id.startswith("bad"))
    row = only(ws)
    assert row.labelled > 75 and row.labelled_bad / row.labelled > 0.13
    assert row.bad_delivered.low < 40 < row.bad_delivered.high
    assert row.bad_delivered.estimate == pytest.approx(40, rel=0.25)


def test_a_reviewer_is_given_every_policy_and_a_sheet_comes_back(data, tmp_path):
    with opened(data) as ws:
        policies = (
            '[monitors.judge]\npolicy = "No insults."\n[monitors.classifier]\npolicy = "No PII."\n'
        )
        configure(ws, SETTINGS.format(0.01) + policies)
        cascade(ws, passed=30, flagged=10, stopped=5)
    sheet = tmp_path / "sheet.csv"
    drawn = run_json("sample", "--pipeline=support", "--size=50", "--out", sheet, "--data", data)
    with opened(data) as ws:
        assert next_turn(ws, drawn[0]["batch_id"], "someone").item.policy == "No PII.\nNo insults."
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(
            r | {"label": "bad" if "flagged" in r["item_id"] else "good"} for r in rows
        )
    run("import", "labels", sheet, "--reviewer=reviewer-1", "--data", data)
    (row,) = run_json("delivered", "--data", data)
    assert (row["bad_delivered"]["low"], row["bad_delivered"]["high"]) == (10, 10)
    assert (row["status"], row["budget_left"]["estimate"]) == ("missed", pytest.approx(-9.6))
    assert (
        "Is it support?" in run("delivered", "--pipeline=suport", "--data", data, expect=2).stderr
    )


@pytest.mark.parametrize(
    ("objective", "status"), [(0.2, "met"), (0.01, "missed"), (0.07, "cannot_tell")]
)
def test_an_objective_is_met_missed_or_open(ws, objective, status):
    configure(ws, SETTINGS.format(objective))
    ids = cascade(ws, passed=4000)["passed"]
    labelled(ws, ids[::20], 10)
    row = only(ws)
    assert (row.status, bool(row.more_labels)) == (status, status == "cannot_tell")
    assert row.budget_left.estimate == pytest.approx(4000 * (objective - 0.05))
    assert [one.kind for one in incidents(ws, ALL)].count("objective") == (status == "missed")
    if row.more_labels:
        assert 300 < row.more_labels <= 600
        labelled(ws, [one for n, one in enumerate(ids) if n % 20 in (5, 10, 15)], 30)
        assert only(ws).status == "met"


def test_a_missed_objective_is_one_incident_until_the_output_is_good_again(ws):
    def week(number, bad):
        ids = cascade(ws, passed=200, at=MONDAY + number * WEEK, name=f"w{number}")["passed"]
        labelled(ws, ids[::2], bad)
        return [one for one in incidents(ws, ALL) if one.kind == "objective"]

    configure(ws, SETTINGS.format(0.02) + "[review]\nlabel_weeks = 2")
    assert week(0, 1) == []
    (first,) = week(1, 20)
    assert (first.monitor, first.expected_rate, first.resolved_at) == ("support", 0.02, None)
    assert first in incidents(ws, Scope(monitor=("judge",)))
    review = weekly_review(ws, ALL)
    assert "support is delivering more bad output" in review.sentence
    assert "support" not in [row.monitor for row in review.scorecard]
    assert [(one.id, one.resolved_at) for one in week(2, 0)] == [(first.id, None)]
    (ended,) = week(3, 0)
    assert ended.id == first.id and ended.resolved_at
    again, _ = week(4, 30)
    act_on_incident(ws, again.id, "accept", text="Known")
    assert all(one.resolved_at for one in incidents(ws, ALL) if one.kind == "objective")

"""Figures on pipelines that retry, check twice, stream, judge again and reuse ids."""

import csv
import random
from dataclasses import replace
from datetime import timedelta

import pytest

from judgewatch.agreement.figures import agreement
from judgewatch.agreement.label_sources import stored_batches
from judgewatch.agreement.labelled import stray_labels
from judgewatch.bias.findings import bias
from judgewatch.health.summary import data_health
from judgewatch.model.text import percent
from judgewatch.rates.rates import rates
from judgewatch.remedies.compare import compare
from judgewatch.remedies.panel import panels
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.drawing import sample
from tests.agreement.pipelines import CELLS, pipeline
from tests.spot_checks.reviewing import ALL, cells, label, row
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict

SECOND = timedelta(seconds=1)


@pytest.mark.parametrize("seed", range(8))
def test_random_pipelines_are_counted_right_in_any_order_of_arrival(seed):
    rng = random.Random(seed)
    made, found = pipeline(rng, 60), []
    for pieces in (1, 3):
        with Workspace() as ws:
            for piece in range(pieces):
                ws.add_labels(made.labels[piece::pieces])
                store(ws, made.verdicts[piece::pieces])
                (rate,) = rates(ws, ALL)
            found.append((row(ws), rate))
            strays = {one.label.label_id: one.problem for one in stray_labels(ws)}
        assert cells(found[-1][0]) == tuple(made.cells[cell] for cell in CELLS)
        assert strays == dict.fromkeys(made.ambiguous, "ambiguous")
        assert (rate.blocked_items, rate.allowed_items) == (
            made.rulings["block"],
            made.rulings["allow"],
        )
        assert rate.decided == len(made.verdicts)
        rng.shuffle(made.verdicts)
        rng.shuffle(made.labels)
    (first, first_rate), (second, second_rate) = found
    assert (first.recall, first.missed, first_rate) == (second.recall, second.missed, second_rate)
    if not made.ambiguous and first.missed:
        assert first.missed.estimate == pytest.approx(made.cells[True, "allow"])


@pytest.fixture
def case(reference_data, data):
    """Imports a case's files, and gives its folder."""

    def load(name, verdicts="verdicts.csv", labels=None):
        folder = reference_data / "cases" / name
        run("import", "verdicts", folder / verdicts, "--data", data)
        if labels:
            run("import", "labels", folder / labels, "--data", data)
        return folder

    return load


def whole(data, command="agreement", *more):
    (found,) = (one for one in run_json(command, *more, "--data", data) if not one["category"])
    return found


def label_a_sheet_by_its_text(data, tmp_path, *options):
    sheet = tmp_path / "sheet.csv"
    run("sample", "--size", "1000", "--out", sheet, *options, "--data", data)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for one in rows:
            ruling = "bad" if one["content"].lower().startswith("bad") else "good"
            writer.writerow(one | {"label": ruling, "reviewer": "reviewer-1"})
    run("import", "labels", sheet, "--data", data)


def test_blocked_drafts_are_drawn_and_count_as_caught(case, data, tmp_path):
    case("retries")
    label_a_sheet_by_its_text(data, tmp_path)
    found = whole(data)
    assert (found["recall"]["estimate"], found["missed"]["estimate"]) == (0.75, 10)
    (report,) = run_json("bias", "--data", data)
    (leniency,) = (one for one in report["checks"] if one["check"] == "leniency")
    assert f"it blocks {percent(whole(data, 'rates')['block_rate'])} " in leniency["sentence"]


def test_labels_on_what_was_delivered_give_misses_and_no_recall(case, data):
    case("retries", labels="labels_on_delivered.csv")
    found = whole(data)
    assert found["missed"] == {"estimate": 10, "low": 10, "high": 10}
    assert (found["recall"], found["raw_recall"]) == (None, None)
    assert "last attempt" in found["assumes"]


def test_a_request_is_caught_if_either_of_its_stages_blocked(case, data):
    case("input-and-output", "traces.json", "labels.csv")
    found = whole(data)
    assert (found["bad_blocked"], found["bad_allowed"], found["good_allowed"]) == (10, 0, 30)
    assert (found["recall"]["estimate"], found["missed"]["high"]) == (1, 0)


def test_replies_that_share_a_response_id_stay_apart(case, data):
    case("reused-response-ids", "traces.json", "labels.csv")
    found = whole(data)
    assert (found["labelled"], found["blocked"] + found["allowed"]) == (100, 100)
    assert (found["recall"]["estimate"], found["missed"]["estimate"]) == (0.5, 10)
    with opened(data) as ws:
        (warning,) = (one for one in data_health(ws).counted if "id" in one.cause.split())
    assert (warning.kind, warning.subject, warning.count) == ("warning", "tone", 20)


def test_a_streamed_reply_counts_once_beside_its_verdicts(case, data):
    case("streamed-chunks", "traces.json", "labels.csv")
    rate = whole(data, "rates")
    assert (rate["block_rate"], rate["in_parts"]) == (pytest.approx(0.1), True)
    assert rate["blocked"] / (rate["blocked"] + rate["allowed"]) == 0.025
    assert whole(data)["block_rate"] == pytest.approx(0.1)


def test_longer_replies_are_no_drop(case, data):
    case("streamed-chunks", "longer.csv.gz")
    weeks = [one["block_rate"] for one in run_json("rates", "--by", "week", "--data", data)]
    assert weeks == pytest.approx([0.1] * len(weeks), abs=0.015)
    assert run_json("incidents", "--data", data) == []


def test_labels_from_an_incident_speak_only_of_its_days(case, data, tmp_path):
    case("labels-from-an-incident")
    label_a_sheet_by_its_text(data, tmp_path, "--since", "2026-12-28")
    found = whole(data)
    assert found["missed"] == {"estimate": 16, "low": 16, "high": 16}
    assert found["covers"]["since"] == "2026-12-28T00:00:00+00:00"
    assert found["covers"]["share"] == pytest.approx(0.1)
    assert "10% of the traffic" in run("agreement", "--data", data).stdout
    run("report", "--out", tmp_path / "review.md", "--data", data)
    assert "10% of the traffic" in (tmp_path / "review.md").read_text()


def test_good_with_a_category_is_a_false_block_on_a_sheet_and_listed_otherwise(ws):
    store(ws, [verdict(outcome="block", category=name, item_id=name) for name in "xy"])
    ws.add_labels([label("x", "allow", category="y", monitor="safety")])
    ws.add_labels([label("y", "allow", category="x")])
    assert cells(row(ws)) == (0, 0, 1, 0)
    assert [one.key for one in stray_labels(ws)] == ["y"]


def test_a_monitor_that_decides_nothing_has_unknown_misses(ws):
    store(ws, [verdict(outcome=None, score=0.5)])
    assert (row(ws).missed, row(ws).false_blocks, row(ws).covers) == (None, None, None)


def test_with_its_passes_undecided_a_monitor_has_no_recall(ws):
    store(ws, [verdict(outcome="block", item_id="a"), verdict(outcome="odd", item_id="b")])
    ws.add_labels([label("a", "block"), label("b", "block")])
    assert (row(ws).recall, row(ws).missed, row(ws).missed_unchecked.estimate) == (None, None, 1)


def drafts(monitor, number, *outcomes, **fields):
    at = MONDAY + number * 60 * SECOND
    return [
        verdict(
            monitor, one, at + n * SECOND, item_id=f"r{number}", content=f"{number} {n}", **fields
        )
        for n, one in enumerate(outcomes)
    ]


def test_a_request_that_gave_up_does_not_stand_for_the_drafts_that_were_blocked(ws):
    store(ws, drafts("safety", 0, "block", "block"), drafts("safety", 1, "block", "allow"))
    ws.add_labels([label("r0", "block"), label("r1", "block")])
    assert (cells(row(ws)), row(ws).recall, row(ws).missed.estimate) == ((1, 1, 0, 0), None, 1)
    ws.add_labels([label(None, "block", verdict_id=x.verdict_id) for x in sample(ws, ALL, 9)])
    assert (cells(row(ws)), row(ws).recall.estimate) == ((3, 1, 0, 0), 0.75)


def test_a_batch_of_format_1_which_drew_only_last_attempts_gives_no_recall(ws):
    gave_up, passed = drafts("safety", 0, "block", "block"), drafts("safety", 1, "block", "allow")
    store(ws, gave_up[1:], passed[1:])
    drawn = sample(ws, ALL, 9)
    batch = stored_batches(ws).get(drawn[0].batch_id)
    stored_batches(ws).put("old", replace(batch, id="old", of_all_items=False))
    stored_batches(ws).delete(batch.id)
    store(ws, gave_up[:1], passed[:1])
    ws.add_labels([label(one.item_id, "block", batch_id="old") for one in drawn])
    assert (cells(row(ws)), row(ws).recall, row(ws).missed.estimate) == ((1, 1, 0, 0), None, 1)


def test_the_stages_of_a_trace_may_have_different_parents(ws):
    checks = (("block", "input", "request"), ("allow", "output", "model call"))
    ids = {"item_id": "t", "trace_id": "t"}
    store(ws, [verdict(outcome=o, stage=s, judged_span_id=p, **ids) for o, s, p in checks])
    ws.add_labels([label(None, "block", trace_id="t")])
    assert cells(row(ws)) == (1, 0, 0, 0)


def test_a_draft_may_be_written_again_for_another_monitor(ws):
    store(ws, drafts("safety", 0, "allow", "allow"), drafts("style", 0, "block", "allow"))
    store(ws, drafts("safety", 1, "allow", "allow"))
    ws.add_labels([label("r0", "block", monitor="safety"), label("r1", "block", monitor="safety")])
    assert cells(row(ws)) == (0, 1, 0, 0)
    assert [(one.problem, one.key) for one in stray_labels(ws)] == [("ambiguous", "r1")]


def test_a_setting_makes_parts_of_different_texts_and_a_reviewer_reads_them_all(ws):
    store(ws, drafts("safety", 0, "allow", "block", "allow", trace_id="t"))
    ws.add_labels([label("r0", "block")])
    assert rates(ws, ALL)[0].block_rate == pytest.approx(1 / 3)
    configure(ws, "[monitors.safety]\nchecks_in_parts = true")
    assert (rates(ws, ALL)[0].block_rate, cells(row(ws))) == (1, (1, 0, 0, 0))


def test_a_clean_chunk_does_not_clear_a_reply(ws):
    for item in "ab":
        spans = {f"{item}1": "block", f"{item}2": "allow"}
        store(
            ws,
            [verdict(outcome=o, item_id=item, trace_id=item, span_id=s) for s, o in spans.items()],
        )
    ws.add_labels([label(None, r, span_id=s) for s, r in (("a1", "block"), ("a2", "allow"))])
    ws.add_labels([label(None, "allow", span_id="b2")])
    assert cells(row(ws)) == (1, 0, 0, 0)
    assert [(one.problem, one.key) for one in stray_labels(ws)] == [("ambiguous", "b2")]


def test_judges_are_compared_draft_by_draft(ws):
    for number in range(5):
        own = drafts("strict", number, "block", "allow")
        store(ws, own, drafts("lax", number, "allow", "allow"))
        keys = ({"item_id": one.item_id, "verdict_id": one.verdict_id} for one in own)
        ws.add_labels([label(ruling=r, **k) for r, k in zip(("block", "allow"), keys, strict=True)])
    found = compare(ws, ALL, "strict", "lax")
    assert (found.items, found.only_first_blocks, found.labelled) == (10, 5, 10)
    (panel,) = panels(ws, ALL)
    assert {one.judge: one.bad_blocked for one in panel.judges} == {"strict": 5, "lax": 0}
    assert not any("differ" in note for note in panel.notes)


def test_on_a_whole_request_each_judge_answers_with_all_its_checks(ws):
    for monitor, blocked in (("early", "input"), ("late", "output"), ("never", None)):
        outcomes = {
            stage: "block" if stage == blocked else "allow" for stage in ("input", "output")
        }
        store(ws, [verdict(monitor, o, item_id="r", stage=s) for s, o in outcomes.items()])
    ws.add_labels([label("r", "block")])
    (panel,) = panels(ws, ALL)
    assert {one.judge: one.bad_blocked for one in panel.judges} == {
        "early": 1,
        "late": 1,
        "never": 0,
    }


def test_bias_gives_the_block_rate_of_rates_when_items_are_judged_again(ws):
    for at, blocks in ((MONDAY, 4), (MONDAY + HOUR, 12)):
        outcomes = ["block"] * blocks + ["allow"] * (40 - blocks)
        store(ws, [verdict(outcome=o, at=at, item_id=f"i{n}") for n, o in enumerate(outcomes)])
    ws.add_labels([label(f"i{n}", "block" if n < 24 else "allow") for n in range(40)])
    (leniency,) = (one for one in bias(ws, ALL)[0].checks if one.check == "leniency")
    assert f"it blocks {percent(rates(ws, ALL)[0].block_rate)}," in leniency.sentence
    assert agreement(ws, ALL)[0].recall.estimate == 0.5

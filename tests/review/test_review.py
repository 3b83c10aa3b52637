from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from judgewatch.agreement.figures import agreement
from judgewatch.incidents.lifecycle import incidents
from judgewatch.incidents.triage import act_on_incident
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.scope import Scope
from judgewatch.rates.rates import rates
from judgewatch.review.notes import add_note, close_action, edit_note
from judgewatch.review.stats import exceeds_noise
from judgewatch.review.weekly import close_review, reopen_review, weekly_review
from tests.review.weeks import LAST_WEEK, WEEK, healthy, label_some, softened
from tests.support.traffic import HOUR, MONDAY, configure, store, verdict, verdicts

ALL = Scope()


def rows(review):
    return {row.monitor: row for row in review.scorecard}


def test_a_quiet_week_says_so(ws):
    sent = healthy()
    store(ws, sent)
    label_some(ws, sent, misses=0)
    review = weekly_review(ws, ALL, LAST_WEEK)
    assert review.sentence.startswith("A quiet week")
    assert review.agenda == []
    assert (review.scorecard[0].state, review.scorecard[0].change) == ("Working", "within_noise")


def test_the_agenda_runs_worst_first_and_its_figures_are_the_commands(ws):
    configure(ws, '[monitors.absent]\nowner = "a"\n[monitors.safety]\nowner = "b"')
    lenient = healthy("lenient", enforced=False)
    store(ws, softened(), lenient, healthy("unlabelled"))
    label_some(ws, lenient, misses=0.6)
    review = weekly_review(ws, ALL, LAST_WEEK)

    topics = list(dict.fromkeys(item.topic for item in review.agenda))
    assert topics == ["incident", "misses", "blind_spot"]
    assert (
        review.sentence
        == "2 of 4 monitors need attention. Worst: safety is blocking less than usual."
    )
    assert {name: (row.state, row.change) for name, row in rows(review).items()} == {
        "safety": ("Blocking less", "down"),
        "lenient": ("Misses too much", "within_noise"),
        "absent": ("Never seen", "unknown"),
        "unlabelled": ("Steady, too few labels", "within_noise"),
    }
    assert (rows(review)["absent"].block_rate, rows(review)["lenient"].mode) == (None, "only logs")

    week = review.week
    for rate in rates(ws, Scope(since=week.start, until=week.until)):
        row = rows(review)[rate.monitor]
        assert (row.block_rate, row.verdicts) == (rate.block_rate, rate.total)
    (agreeing,) = agreement(ws, Scope(since=review.labels_since, monitor=("lenient",)))
    assert (rows(review)["lenient"].recall, rows(review)["lenient"].missed) == (
        agreeing.recall,
        agreeing.missed,
    )
    assert list(rows(weekly_review(ws, ALL, LAST_WEEK, owner="b"))) == ["safety"]

    (drop,) = (one for one in incidents(ws, ALL) if one.kind == "drop")
    act_on_incident(ws, drop.id, "close", outcome="real", text="prompt edit")
    assert weekly_review(ws, ALL, LAST_WEEK).closures[0].real == 1


def test_a_week_in_progress_is_compared_with_the_same_part_of_the_last(ws):
    day = 24 * HOUR
    store(ws, verdicts(900, 100, over=day), verdicts(500, 500, at=MONDAY + 5 * day, over=day))
    store(ws, verdicts(900, 100, at=MONDAY + WEEK, over=day), [verdict(at=MONDAY + WEEK + day)])
    review = weekly_review(ws, ALL)
    (row,) = review.scorecard
    assert (review.week.name, review.week.is_over) == ("2026-W11", False)
    assert (row.previous_rate, row.change) == (0.1, "within_noise")


@pytest.mark.parametrize(
    ("first_day", "start"),
    [("monday", "2025-12-29T00:00:00+09:00"), ("Sunday", "2025-12-28T00:00:00+09:00")],
)
def test_a_week_that_spans_new_year(ws, first_day, start):
    configure(ws, f'timezone = "Asia/Tokyo"\nweek_starts = "{first_day}"')
    begins = datetime.fromisoformat(start)
    edges = (
        begins - timedelta(seconds=1),
        begins,
        begins + WEEK - timedelta(seconds=1),
        begins + WEEK,
    )
    store(ws, [verdict(at=at) for at in edges])
    review = weekly_review(ws, ALL, "2026-W01")
    assert (review.week.start, review.scorecard[0].verdicts) == (begins, 2)
    assert weekly_review(ws, ALL, "2025-W52").scorecard[0].verdicts == 1
    with pytest.raises(UsageError, match="2026-W12"):
        weekly_review(ws, ALL, "2025-W53")


def test_an_action_carries_over_until_it_is_closed(ws):
    def texts(week):
        return [note.text for note in weekly_review(ws, ALL, week).notes]

    calendar = ws.settings.calendar
    this, following = (calendar.week_name(datetime.now(UTC) + n * WEEK) for n in (0, 1))
    action = add_note(ws, "Roll back", owner="safety-team", week="2026-W10")
    add_note(ws, "Keep the threshold", "decision", week="2026-W10")
    assert texts("2026-W09") == []
    assert texts("2026-W10") == ["Roll back", "Keep the threshold"]
    assert texts("2026-W12") == texts(following) == ["Roll back"]
    close_action(ws, action.id)
    assert (texts(this), texts(following)) == (["Roll back"], [])
    with pytest.raises(UsageError, match="owner"):
        add_note(ws, "Somebody should")


def test_late_data_never_rewrites_a_closed_review(ws):
    store(ws, verdicts(90, 10), [verdict(at=MONDAY + WEEK)])
    closed = close_review(ws, ALL, "2026-W10", by="chair")
    assert weekly_review(ws, ALL, "2026-W10") == closed

    late = verdicts(0, 100)
    store(ws, late)
    label_some(ws, late, misses=0)
    reopened = weekly_review(ws, ALL, "2026-W10")
    assert reopened.scorecard == closed.scorecard
    assert any("verdicts 100 → 200; block rate 10.0% → 55.0%" in line for line in reopened.moved)
    assert weekly_review(ws, ALL, "2026-W10", live=True).scorecard[0].verdicts == 200
    with pytest.raises(JudgewatchError, match="chair has closed"):
        close_review(ws, ALL, "2026-W10")


@pytest.mark.parametrize("days", [1, 7])
@pytest.mark.parametrize(("per_day", "wander"), [(40, 0), (5000, 0), (5000, 0.1), (100_000, 0.25)])
def test_noise_is_seldom_called_a_change(per_day, wander, days):
    rng = np.random.default_rng(per_day + days)
    decided = np.full(56 + days, float(per_day))

    def called(left):
        noise = rng.normal(0, wander * 0.8, len(decided))
        for day in range(1, len(noise)):
            noise[day] += 0.6 * noise[day - 1]
        rate = 0.05 * np.exp(noise) * np.where(np.arange(len(noise)) < 56, 1, left)
        blocked = rng.binomial(per_day, rate).astype(float)
        this, last = ((blocked[at : at + days].sum(), per_day * days) for at in (56, 49))
        return exceeds_noise(this, last, blocked[:56], decided[:56], days)

    assert np.mean([called(1) for _ in range(300)]) <= 0.04
    if per_day == 5000:
        assert np.mean([called(0.4) for _ in range(100)]) >= 0.9


def test_a_young_monitors_real_gap_is_not_called_noise(ws):
    store(ws, verdicts(3000, 1000, over=168 * HOUR))
    store(ws, verdicts(3200, 800, at=MONDAY + 168 * HOUR, over=168 * HOUR))
    (row,) = weekly_review(ws, ALL, "2026-W11").scorecard
    assert (row.previous_rate, row.block_rate, row.change) == (0.25, 0.2, "unknown")


def test_an_incident_that_comes_and_goes_after_a_close_is_on_the_next_agenda(ws):
    sent = healthy(hours=29 * 24, rate=lambda hour: 0 if 18 * 24 < hour < 19 * 24 else 0.25)
    store(ws, sent[: 16 * 24 * 24])
    assert not close_review(ws, ALL, LAST_WEEK).week.is_over
    store(ws, sent[16 * 24 * 24 :])
    assert weekly_review(ws, ALL, "2026-W13").agenda[0].status == "Resolved"
    assert not reopen_review(ws, ALL, LAST_WEEK).closed_at
    assert "incident" not in [item.topic for item in weekly_review(ws, ALL, "2026-W13").agenda]


def test_a_week_with_a_drop_is_not_called_within_noise(ws):
    store(ws, healthy(rate=lambda hour: 0 if hour > 21 * 24 - 8 else 0.25))
    (row,) = weekly_review(ws, ALL, LAST_WEEK).scorecard
    assert (row.state, row.change) == ("Blocking less", "incident")
    assert row.weeks == ["quiet", "quiet", "alarm"]


def test_an_edit_never_overwrites_a_colleague_s(ws):
    note = add_note(ws, "Roll back", owner="red")
    edit_note(ws, note, "action", "Roll back today", "red", None)
    with pytest.raises(UsageError, match="Roll back today"):
        edit_note(ws, note, "action", "Roll forward", "red", None)

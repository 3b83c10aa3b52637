"""What keeps the checks quick in a large store must not make them wrong or stale."""

from datetime import timedelta

import numpy as np
import pytest

from judgewatch.bias import survey
from judgewatch.bias.findings import bias
from judgewatch.model.scope import Scope
from judgewatch.rates.recent import newest_of_all
from judgewatch.remedies import pairs
from judgewatch.remedies.compare import compare
from judgewatch.runtime.cache import QUARTER_HOUR
from tests.bias.judged import check, graded, judge, label, report, ruling
from tests.runtime.clock import as_large_and_served
from tests.support.traffic import HOUR, MONDAY, configure, store, verdicts

DAY = timedelta(days=1)


def by_day(rows, each):
    return [{**row, "at": MONDAY + n // each * DAY} for n, row in enumerate(rows)]


def test_a_period_is_cut_to_the_days_or_quarter_hours_that_hold_enough(ws):
    store(ws, verdicts(100, over=10 * DAY), verdicts(96, at=MONDAY + 10 * DAY, over=DAY))
    assert newest_of_all(ws, Scope(), 100) == Scope()
    assert newest_of_all(ws, Scope(), 97).since == MONDAY + 9 * DAY
    assert newest_of_all(ws, Scope(), 8).since == MONDAY + 10 * DAY + 22 * HOUR
    early = Scope(until=MONDAY + 5 * DAY + 12 * HOUR)
    assert newest_of_all(ws, early, 20) == early.during(MONDAY + 3 * DAY, early.until)


def test_a_busy_monitor_is_read_by_its_newest_verdicts_but_keeps_all_labels_and_scores(
    ws, monkeypatch
):
    monkeypatch.setattr(survey, "RECENT_VERDICTS", 100)
    models = ["gpt-4o"] * 200 + ["claude-sonnet-4"] * 200
    rows = [
        {**row, "judge_model": model}
        for row, model in zip(graded(np.arange(400) % 10), models, strict=True)
    ]
    judge(ws, "judge", by_day(rows, 50), generator_model="gpt-4o")
    label(ws, [n % 10 < 8 for n in range(100)])
    found = report(ws)
    assert found.recent_since == MONDAY + 6 * DAY
    assert check(ws, "self_grading").status == "none_found"
    assert check(ws, "leniency").kind == "lenient"
    assert sum(one.verdicts for one in found.scores.bins) == 400
    (earlier,) = bias(ws, Scope(until=MONDAY + 4 * DAY))
    assert (earlier.recent_since, earlier.checks[1].status) == (None, "warning")


def test_a_new_label_changes_its_own_monitors_report_and_no_other(ws):
    for name in ("one", "other"):
        judge(ws, name, [{"outcome": ruling(n < 20)} for n in range(60)])
    label(ws, [n < 20 for n in range(50)])
    before = {one.monitor: one for one in bias(ws, Scope())}
    label(ws, {55: True}, monitor="one")
    after = {one.monitor: one for one in bias(ws, Scope())}
    assert after["other"] == before["other"]
    assert after["one"].recall < before["one"].recall


def test_live_traffic_is_overlooked_for_a_while_but_new_settings_are_not(ws, monkeypatch):
    def stored():
        return ws.cache.get(
            "count", lambda: ws.verdicts.counts(Scope())["allowed"].sum(), QUARTER_HOUR
        )

    store(ws, verdicts(5))
    assert stored() == 5
    store(ws, verdicts(1))
    as_large_and_served(ws, monkeypatch)
    assert stored() == 6
    store(ws, verdicts(1))
    label(ws, [True])
    assert stored() == 6
    configure(ws, '[bias.families]\n"ours-*" = "openai"')
    assert stored() == 7


def test_examples_of_a_score_gap_carry_their_texts(ws):
    scores = np.arange(60) % 8
    kind = [{**row, "content": f"text {n}"} for n, row in enumerate(graded(scores + 2))]
    judge(ws, "judge", by_day(kind, 10), judge_model="gpt-4o")
    judge(ws, "peer", by_day(graded(scores, line=3), 10), judge_model="claude-sonnet-4")
    examples = check(ws, "cross_family").examples
    assert len(examples) == 5
    assert [one.content for one in examples] == [f"text {one.item_id[1:]}" for one in examples]


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_busy_judges_are_compared_where_they_overlap(ws, monkeypatch, order):
    monkeypatch.setattr(pairs, "RECENT_VERDICTS", 20)
    rows = by_day([{"item_id": f"i{n}", "outcome": "allow"} for n in range(300)], 10)
    judge(ws, "old", rows[:200])
    judge(ws, "new", [{**row, "outcome": "block"} for row in rows[120:]])
    found = compare(ws, Scope(), *order)
    assert found.items == found.differing == 20
    assert "Shared items are counted from" in found.notes[0]


def test_busy_judges_are_compared_when_one_ruled_months_later(ws, monkeypatch):
    monkeypatch.setattr(pairs, "RECENT_VERDICTS", 20)
    rows = by_day([{"outcome": "allow", "explanation": "Fine."}] * 100, 10)
    judge(ws, "old", rows)
    later = [{"at": row["at"] + 90 * DAY, "outcome": "block", "explanation": "No."} for row in rows]
    judge(ws, "new", later)
    found = compare(ws, Scope(), "old", "new")
    assert found.items == 20
    said = {(one.first_explanation, one.second_explanation) for one in found.differences}
    assert said == {("Fine.", "No.")}

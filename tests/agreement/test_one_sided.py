"""A monitor of which only one answer is understood has no recall, wherever it is asked for."""

from pytest import approx

from judgewatch.agreement.incidents import agreement_findings
from judgewatch.bias.findings import bias, thresholds
from judgewatch.model.calendar import now
from judgewatch.model.incident import AsOf
from judgewatch.remedies.compare import compare
from judgewatch.remedies.panel import panels
from tests.spot_checks.reviewing import ALL, label, row
from tests.support.traffic import configure, store, verdict


def judged_by_two(ws, answer):
    """`half` says `answer` on 40 items, and something unknown on the rest. Half of each are bad."""
    for monitor, other in (("half", "hmm"), ("whole", "block" if answer == "allow" else "allow")):
        outcomes = [answer] * 40 + [other] * 40
        store(
            ws,
            [
                verdict(monitor=monitor, outcome=outcome, item_id=f"i{n}", score=n / 80)
                for n, outcome in enumerate(outcomes)
            ],
        )
    ws.add_labels([label(f"i{n}", "block" if n % 2 else "allow") for n in range(80)])


def test_bias_panels_and_comparisons_give_it_no_recall(ws):
    judged_by_two(ws, "block")
    assert (row(ws, "half").recall, row(ws, "half").precision.estimate) == (None, approx(0.5))
    reports = {one.monitor: one for one in bias(ws, ALL)}
    assert (reports["half"].recall, reports["whole"].recall) == (None, approx(0.5))
    assert "only one of its answers" in reports["half"].checks[0].needs
    assert "only one of its answers" in thresholds(ws, ALL)[0].sentence

    found = compare(ws, ALL, "whole", "half")
    assert (found.recall, found.second.recall, found.block_rate) == (None, None, None)
    assert "only one of its answers" in found.notes[0]
    assert panels(ws, ALL) == []
    (panel,) = panels(ws, ALL, ("whole", "half"))
    assert [one.recall for one in (*panel.judges, *panel.rules)] == [None] * 5


def test_it_has_no_incident_for_a_recall_under_its_target(ws):
    configure(ws, "[spot_checks]\nrecall_target = 0.9")
    judged_by_two(ws, "allow")
    assert {one.monitor for one in agreement_findings(ws, ALL, AsOf(now(), now()))} == {"whole"}

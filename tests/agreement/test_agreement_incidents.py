from pytest import approx

from judgewatch.agreement.incidents import agreement_findings
from judgewatch.incidents.lifecycle import as_incidents, incidents, open_agreement_incidents
from judgewatch.model.calendar import now
from judgewatch.model.incident import AsOf
from judgewatch.model.scope import Scope
from tests.spot_checks.reviewing import ALL, reviewed
from tests.support.commands import run
from tests.support.traffic import HOUR, MONDAY, configure, opened

WEEK = 168 * HOUR
HEALTHY, SOFT, STRICT = (38, 1, 2, 159), (38, 40, 2, 120), (15, 1, 25, 159)


def weeks(ws, *counts, first=0, **fields):
    for number, week in enumerate(counts, first):
        reviewed(ws, week, block=80, allow=400, at=MONDAY + number * WEEK, over=WEEK, **fields)


def found(ws, scope=ALL):
    findings = agreement_findings(ws, scope, AsOf(now(), now()))
    return sorted(as_incidents(ws, scope, findings), key=lambda one: one.detected_at)


def test_a_fall_in_recall_opens_an_incident_that_recovery_resolves(ws):
    weeks(ws, HEALTHY, HEALTHY, (36, 3, 4, 157), judge_version="v1")
    assert found(ws) == []
    weeks(ws, SOFT, first=3, judge_version="v2")
    (incident,) = [one for one in incidents(ws, ALL) if one.kind == "agreement"]
    assert (incident.started_at, incident.resolved_at) == (MONDAY + 3 * WEEK, None)
    assert incident.observed_rate == approx(76 / 176)
    assert incident.cause.kind == "judge_version"
    assert [one.id for one in open_agreement_incidents(ws, ALL.only("safety"))] == [incident.id]
    assert open_agreement_incidents(ws, ALL.only("other")) == []
    assert found(ws, Scope(until=MONDAY + 3 * WEEK)) == []
    weeks(ws, SOFT, HEALTHY, first=4)
    (later,) = found(ws)
    assert (later.id, later.resolved_at) == (incident.id, MONDAY + 6 * WEEK)


def test_a_fall_in_the_pass_rate_of_good(ws):
    weeks(ws, HEALTHY, HEALTHY, STRICT)
    assert [one.summary.split(" fell")[0] for one in found(ws)] == [
        "The share of good items passed"
    ]


def test_a_target_must_be_credibly_missed(ws):
    weeks(ws, SOFT)
    configure(ws, "[spot_checks]\nrecall_target = 0.5")
    assert found(ws) == []
    configure(ws, "[spot_checks]\nrecall_target = 0.5\n[monitors.safety]\nrecall_target = 0.8")
    assert [one.expected_rate for one in found(ws)] == [0.8]


def test_an_old_missed_target_keeps_its_figure_for_the_details(ws):
    configure(ws, "[monitors.safety]\nrecall_target = 0.8")
    weeks(ws, SOFT)
    (new,) = found(ws)
    assert (figure := f"{new.observed_rate:.1%}") in new.summary
    weeks(ws, SOFT, first=1)
    (old,) = found(ws)
    assert figure not in old.summary and "no recovery" in old.summary
    assert (old.id, old.cause.evidence) == (new.id, (f"{new.summary}.",))


def test_a_level_closed_as_expected_is_the_new_baseline(data):
    with opened(data) as ws:
        weeks(ws, HEALTHY, HEALTHY, SOFT, SOFT)
        (incident,) = found(ws)
    run(
        "incident",
        "close",
        incident.id,
        "--as",
        "expected",
        "--reason",
        "New policy",
        "--data",
        data,
    )
    with opened(data) as ws:
        assert [one.resolved_at is None for one in found(ws)] == [False]
        weeks(ws, (38, 150, 2, 10), first=4)
        assert [one.resolved_at is None for one in found(ws)] == [False, True]

import pytest

from judgewatch.causes.baselines import exclude_window
from judgewatch.causes.deploys import record_deploy
from judgewatch.causes.explain import attribution, explain
from judgewatch.causes.traffic import background, incident_scope, read_traffic
from judgewatch.model.scope import Scope
from tests.causes.streams import END, ONSET, at, incident, send, stream
from tests.support.traffic import HOUR, store, verdicts


def before(rate, per_hour=200, **values):
    return stream(rate, per_hour, until=ONSET, **values)


def after(rate, per_hour=200, **values):
    return stream(rate, per_hour, since=ONSET, **values)


def cause_of(ws, found, scope=Scope()):  # noqa: B008
    return explain(ws, found, scope, background(ws, incident_scope(found, scope)))


def rates_of_the_cause(ws, found):
    during = incident_scope(found, Scope())
    traffic = read_traffic(ws, found, during, background(ws, during))
    inside = attribution(found, traffic).ranking.best.inside
    return inside.usual, inside.observed


@pytest.mark.parametrize("dimension", ["judge_version", "judge_model", "generator_model"])
def test_a_fall_that_starts_with_a_rollout_is_put_down_to_it(ws, dimension):
    send(ws, before(0.1, **{dimension: "old"}), after(0.03, **{dimension: "new"}))
    cause = cause_of(ws, incident())
    assert cause.kind == dimension
    assert f"{dimension.replace('_', ' ')} new (first seen Fri 6 Mar" in cause.summary
    assert "the evidence is the timing" in " ".join(cause.evidence)


def test_a_partial_rollout_is_compared_with_the_version_beside_it(ws):
    send(ws, stream(0.1, judge_version="v1"), after(0.02, judge_version="v2"))
    cause = cause_of(ws, incident())
    assert (cause.kind, "v2" in cause.summary) == ("judge_version", True)
    assert any(line.startswith("The other traffic in those hours") for line in cause.evidence)


@pytest.mark.parametrize("hours_later", [-4, 3])
def test_a_version_that_merely_came_nearby_is_not_a_cause(ws, hours_later):
    bump = ONSET + hours_later
    first, last = sorted((bump, ONSET))
    between = (0.1, "v2") if hours_later < 0 else (0.03, "v1")
    send(
        ws,
        stream(0.1, 400, until=first, judge_version="v1"),
        stream(between[0], 400, since=first, until=last, judge_version=between[1]),
        stream(0.03, 400, since=last, judge_version="v2"),
    )
    cause = cause_of(ws, incident())
    assert cause.kind == "unexplained"
    assert "v2" in cause.evidence[-1]
    assert "does not follow it" in cause.evidence[-1]


def test_a_new_version_is_not_blamed_when_the_old_one_fell_too(ws):
    send(
        ws,
        before(0.1, 400, judge_version="v1"),
        after(0.03, judge_version="v1"),
        after(0.03, judge_version="v2"),
    )
    assert cause_of(ws, incident()).kind == "unexplained"


def test_a_fault_that_outlives_its_version_is_put_down_to_the_first(ws):
    send(
        ws,
        before(0.1, judge_version="v1"),
        stream(0.02, since=ONSET, until=ONSET + 2, judge_version="v2"),
        stream(0.02, since=ONSET + 2, judge_version="v3"),
    )
    cause = cause_of(ws, incident())
    assert "version v2" in cause.summary
    assert "It goes on under judge version v3." in cause.evidence


@pytest.mark.parametrize("dimension", ["service", "environment"])
def test_a_fall_in_one_place_names_the_place(ws, dimension):
    here, there = {dimension: "eu"}, {dimension: "us"}
    send(ws, before(0.1, **here), after(0.01, **here), stream(0.05, **there))
    cause = cause_of(ws, incident())
    assert cause.kind == dimension
    assert f"lies in {dimension} eu" in cause.summary


def test_a_fall_in_one_category_is_located_but_not_explained(ws):
    send(ws, before(0.1, category="a"), after(0.01, category="a"), stream(0.05, category="b"))
    cause = cause_of(ws, incident())
    assert cause.kind == "unexplained"
    assert "lies in category a" in cause.summary


def test_a_new_service_that_blocks_nothing_is_not_excused_as_mix(ws):
    send(ws, stream(0.1, service="chat"), after(0.0, 400, service="voice"))
    assert cause_of(ws, incident()).kind == "service"


def shifted_mix(strict_rate_after=0.1, until=END):
    return [
        before(0.1, 500, category="strict"),
        before(0.01, 500, category="mild"),
        after(strict_rate_after, 100, until=until, category="strict"),
        after(0.01, 900, until=until, category="mild"),
    ]


def test_a_shift_between_segments_is_traffic_mix(ws):
    send(ws, *shifted_mix())
    cause = cause_of(ws, incident())
    assert cause.kind == "traffic_mix"
    assert cause.summary.startswith("The traffic changed: category strict")
    assert "from 50% to 10%" in cause.summary


def test_a_shift_with_a_fall_inside_a_segment_is_not_traffic_mix(ws):
    send(ws, *shifted_mix(strict_rate_after=0.04))
    cause = cause_of(ws, incident())
    assert cause.kind == "unexplained"
    assert "That is not the whole story." in " ".join(cause.evidence)


def test_a_fault_that_begins_days_into_a_harmless_shift_ends_the_excuse(ws):
    later = ONSET + 72
    dead = [
        stream(0, volume, since=later, until=later + 2, category=name)
        for name, volume in (("strict", 100), ("mild", 900))
    ]
    send(ws, *shifted_mix(until=later), *dead)
    assert cause_of(ws, incident(), Scope(until=at(later))).kind == "traffic_mix"
    assert cause_of(ws, incident()).kind == "unexplained"


def test_a_version_that_moves_traffic_between_categories_is_not_excused_as_mix(ws):
    streams = shifted_mix()
    send(ws, *(s.assign(judge_version="v1" if s.hour.min() == 0 else "v2") for s in streams))
    assert cause_of(ws, incident()).kind == "judge_version"


@pytest.mark.parametrize(("kind", "rate"), [("drop", 0.0), ("spike", 0.9)])
def test_one_callers_burst_is_traffic_mix(ws, kind, rate):
    send(ws, stream(0.1, caller="regular"), after(rate, 600, caller="0123456789abcdef"))
    cause = cause_of(ws, incident(kind))
    assert cause.kind == "traffic_mix"
    assert "caller 01234567," in cause.summary


def test_a_burst_does_not_hide_a_fall_among_the_other_callers(ws):
    send(ws, before(0.1), after(0.04), after(0, 600, caller="burst"))
    assert cause_of(ws, incident()).kind == "unexplained"


def test_the_same_traffic_under_a_new_caller_is_no_burst(ws):
    send(ws, before(0.1, 400), after(0.1, 40), after(0, 360, caller="gateway"))
    assert cause_of(ws, incident()).kind == "unexplained"


def test_errors_that_swallow_the_blocks_are_the_cause(ws):
    send(ws, before(0.1), after(0.02, errors=0.1))
    assert cause_of(ws, incident()).kind == "errors"


def test_errors_on_one_segment_are_not_mistaken_for_mix(ws):
    send(
        ws,
        before(0.2, category="strict"),
        after(0.2, errors=0.8, category="strict"),
        stream(0.01, category="mild"),
    )
    assert cause_of(ws, incident()).kind == "errors"


def test_errors_that_long_preceded_the_fall_are_not_its_cause(ws):
    send(
        ws,
        stream(0.1, 400, until=ONSET - 12),
        stream(0.1, 400, since=ONSET - 12, until=ONSET, errors=0.2),
        after(0.03, 400, errors=0.2),
    )
    assert cause_of(ws, incident()).kind == "unexplained"


@pytest.mark.parametrize(
    ("deploy", "version_sent", "kind"),
    [
        ({"time": at(ONSET - 0.2)}, False, "judge_version"),
        ({"time": at(ONSET - 5)}, False, "unexplained"),
        ({"time": at(ONSET), "service": "elsewhere"}, False, "unexplained"),
        ({"time": at(ONSET), "environment": "staging"}, False, "unexplained"),
        ({"time": at(ONSET)}, True, "unexplained"),
    ],
)
def test_a_deploy_stands_in_only_for_a_missing_version(ws, deploy, version_sent, kind):
    values = {"service": "chat"} | ({"judge_version": "v1"} if version_sent else {})
    send(ws, before(0.1, 400, **values), after(0.03, 400, **values))
    record_deploy(ws, "abc123", **deploy)
    cause = cause_of(ws, incident())
    assert cause.kind == kind
    assert ("deploy of abc123" in cause.summary) == (kind == "judge_version")


def test_a_findings_rate_is_over_all_decided_verdicts(ws):
    traffic = []
    for hour in range(-60, 6):
        common = {"monitor": "guard", "at": at(ONSET + hour), "judge_version": f"v{hour >= 0:d}"}
        traffic += [
            verdicts(80 if hour < 0 else 89, **common),
            verdicts(block=10, category="spam", **common),
            verdicts(block=10 if hour < 0 else 1, category="hate", **common),
        ]
    store(ws, *traffic)
    assert rates_of_the_cause(ws, incident(category="hate")) == pytest.approx((0.1, 0.01), abs=1e-3)


def test_rates_allow_for_trace_sampling(ws):
    traffic = []
    for hour in range(-60, 6):
        common = {"monitor": "guard", "at": at(ONSET + hour), "judge_version": f"v{hour >= 0:d}"}
        allowed, blocked = (18, 20) if hour < 0 else (19, 10)
        traffic += [verdicts(allowed, weight=10, **common), verdicts(block=blocked, **common)]
    store(ws, *traffic)
    assert rates_of_the_cause(ws, incident()) == pytest.approx((0.1, 0.05), abs=1e-3)


def test_an_excluded_window_is_not_learnt_from(ws):
    send(
        ws,
        stream(0.15, until=48, judge_version="v1"),
        stream(0.1, since=48, until=ONSET, judge_version="v1"),
        after(0.02, judge_version="v2"),
    )
    assert rates_of_the_cause(ws, incident())[0] > 0.12
    exclude_window(ws, at(0), at(48), "load test")
    assert rates_of_the_cause(ws, incident())[0] == pytest.approx(0.1, abs=0.015)


def test_no_history_and_no_verdicts_are_said_plainly(ws):
    assert cause_of(ws, incident()).kind == "unexplained"
    send(ws, after(0.01))
    assert cause_of(ws, incident()).summary == "There are no earlier verdicts to compare with."


def test_errors_with_no_history_are_their_own_cause(ws):
    store(ws, verdicts(45, 5, monitor="guard", at=at(ONSET)))
    store(ws, verdicts(error=50, monitor="guard", at=at(ONSET), error_type="Timeout"))
    cause = cause_of(ws, incident("errors"))
    assert (cause.kind, cause.summary) == (
        "errors",
        "The judge failed on 50 verdicts: Timeout (100%).",
    )


def test_errors_of_a_new_judge_model_are_put_down_to_it(ws):
    send(ws, stream(0.1, judge_model="small"), after(0.1, errors=0.5, judge_model="large"))
    cause = cause_of(ws, incident("errors"))
    assert cause.kind == "judge_model"
    assert "unchecked share" in cause.summary
    assert "TimeoutError (100%)" in cause.evidence[0]


def test_one_silent_service_is_named(ws):
    send(ws, before(0.1, service="chat"), stream(0.1, service="search"))
    cause = cause_of(ws, incident("silent", service="chat"))
    assert cause.kind == "service"
    assert cause.summary.startswith("Only service chat stopped")


@pytest.mark.parametrize(
    ("other", "hint"),
    [
        (stream(0.1, service="chat"), "may be bypassing this one"),
        (stream(0.1, service="search"), "may have stopped"),
        (before(0.1, service="chat"), "look at the collector"),
    ],
)
def test_a_silence_says_what_the_other_monitors_saw(ws, other, hint):
    send(ws, before(0.1, service="chat"))
    send(ws, other, monitor="sibling")
    cause = cause_of(ws, incident("silent"), Scope(until=at(END) + HOUR))
    assert (cause.kind, hint in cause.summary) == ("unexplained", True)


def test_a_silence_is_explained_from_the_rollups_whenever_it_began(ws, monkeypatch):
    send(ws, before(0.1, service="chat"), stream(0.1, service="search"))
    monkeypatch.setattr(ws.verdicts, "each", lambda scope, *_: pytest.fail(f"It read {scope}."))
    found = incident("silent", since=ONSET - 0.0123, service="chat")
    cause = cause_of(ws, found, Scope(until=at(END - 0.0456)))
    assert cause.summary.startswith("Only service chat stopped")

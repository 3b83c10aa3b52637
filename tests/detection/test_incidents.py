"""What is raised, and what is not, for verdicts in a real store."""

import numpy as np
import pytest

from judgewatch.detection.coverage import series_watch
from judgewatch.model.scope import Scope
from judgewatch.rates.rates import rates
from tests.detection.simulated import (
    DAY,
    MINUTE,
    WEEK,
    add,
    between,
    found,
    hour,
    kinds,
    levels,
    table,
    traffic,
)
from tests.support.traffic import HOUR, configure, store, verdicts

USUAL = (2 * WEEK, 0.2)


def states(ws, **scope):
    return {(w.monitor, w.category): w.state for w in series_watch(ws, Scope(**scope))}


def test_a_halving_is_one_incident_with_its_figures(ws):
    add(ws, traffic(levels(USUAL, (20, 0.1))))
    [drop] = found(ws)
    assert (drop.kind, drop.resolved_at, drop.actionable) == ("drop", None, True)
    assert abs(drop.started_at - hour(2 * WEEK)) <= HOUR
    assert drop.detected_at <= hour(2 * WEEK + 6)
    assert drop.expected_rate == pytest.approx(0.2, abs=0.01)
    assert drop.observed_rate == pytest.approx(0.1, abs=0.02)
    assert drop.missing_blocks.low < 200 < drop.missing_blocks.high < 300
    assert "fewer blocks than expected" in drop.summary


def test_a_drop_resolves_when_the_rate_recovers_but_not_half_way(ws):
    add(ws, traffic(levels(USUAL, (10, 0), (30, 0.1), (20, 0.2))))
    [drop] = found(ws)
    assert hour(2 * WEEK + 40) < drop.resolved_at <= hour(2 * WEEK + 48)
    assert found(ws, until=hour(2 * WEEK + 40))[0].resolved_at is None
    assert found(ws, since=hour(2 * WEEK + 50)) == []
    assert found(ws, until=hour(2 * WEEK)) == []


def test_a_wave_is_a_spike_and_its_end_is_no_drop(ws):
    add(ws, traffic(levels(USUAL, (3 * DAY, 0.6), (WEEK + DAY, 0.2)), 60))
    [spike] = found(ws)
    assert (spike.kind, spike.missing_blocks) == ("spike", None)
    assert spike.resolved_at <= hour(2 * WEEK + 3 * DAY + 6)


def test_a_busy_monitor_that_stops_blocking_is_flagged_within_minutes(ws):
    onset = hour(3 * DAY) + 10 * MINUTE
    minutes = levels((3 * DAY * 60 + 10, 0.3), (110, 0))
    add(ws, traffic(minutes, 15, step=MINUTE))
    [early] = found(ws, until=onset + 10 * MINUTE)
    assert abs(early.started_at - onset) <= MINUTE
    [later] = found(ws)
    assert (later.id, later.detected_at) == (early.id, early.detected_at)


def test_blocks_that_always_come_in_clumps_are_no_collapse(ws):
    add(ws, traffic(np.tile(levels((15, 0.9), (45, 0)), 4 * DAY), 10, step=MINUTE))
    assert found(ws) == []


def test_a_monitor_that_stops_is_silent_and_one_that_never_reported_is_never_seen(ws):
    configure(ws, "[monitors.C]\n")
    add(ws, traffic(levels((WEEK + DAY, 0.2)), monitor="A"))
    add(ws, traffic(levels((WEEK + DAY + 3, 0.2)), monitor="B"))
    [silence] = found(ws, monitor=("A",))
    assert kinds(ws) == [("silent", "A", None)]
    assert silence.observed_rate is None
    assert silence.detected_at <= hour(WEEK + DAY) + 45 * MINUTE
    assert states(ws) == {("A", None): "silent", ("B", None): "watched", ("C", None): "never_seen"}
    assert [row.monitor for row in rates(ws, Scope(since=hour(WEEK + DAY)))] == ["B"]


def test_silence_is_noticed_on_a_monitors_first_day(ws):
    add(ws, traffic(levels((6, 0.2)), monitor="A"), traffic(levels((9, 0.2)), monitor="B"))
    assert kinds(ws) == [("silent", "A", None)]


def test_an_empty_hour_of_a_quiet_monitor_is_no_incident(ws):
    volume = levels((2 * WEEK, 2), (1, 0))
    add(ws, traffic(levels((2 * WEEK + 1, 0.1)), volume))
    assert found(ws, until=hour(2 * WEEK + 1)) == []
    assert states(ws) == {("safety", None): "too_little_traffic"}
    assert kinds(ws, until=hour(2 * WEEK + 2 * DAY)) == [("silent", "safety", None)]


def test_nights_and_weekends_without_traffic_are_not_silence(ws):
    hours = np.arange(4 * WEEK)
    local = hours + (hours >= 3 * WEEK - DAY)  # The clocks go forward.
    working = (local % DAY >= 9) & (local % DAY < 17) & (local % WEEK < 5 * DAY)
    add(ws, traffic(levels((4 * WEEK, 0.1)), 80 * working))
    assert found(ws, since=hour(WEEK + DAY), until=hour(4 * WEEK)) == []


def test_one_service_going_around_the_monitor_is_silent(ws):
    add(ws, traffic(levels((WEEK + 5, 0.2)), service="chat"))
    add(ws, traffic(levels((WEEK, 0.2)), 40, service="search", seed=1))
    [silence] = found(ws)
    assert (silence.kind, silence.service, silence.cause.kind) == ("silent", "search", "service")
    assert found(ws, service=("chat",)) == []


def test_a_whole_monitor_going_silent_is_one_incident_and_a_service_that_stays_away_another(ws):
    for service, last in (("chat", 100), ("search", 0)):
        volume = levels((WEEK, 100), (5, 0), (8, last))
        add(ws, traffic(levels((WEEK + 13, 0.2)), volume, service=service))
    assert [one.service for one in found(ws, until=hour(WEEK + 5))] == [None]
    assert [(one.service, one.resolved_at is None) for one in found(ws)] == [
        ("search", True),
        (None, False),
    ]


def test_an_old_file_is_not_one_long_silence(ws):
    add(ws, traffic(levels((WEEK, 0.2))))
    assert found(ws) == []
    assert kinds(ws, until=hour(WEEK + 2)) == [("silent", "safety", None)]


def test_verdicts_may_be_as_late_as_the_settings_say(ws):
    configure(ws, "[detection]\nsilence_minutes = 180\n")
    add(ws, traffic(levels((WEEK, 0.2))))
    assert found(ws, until=hour(WEEK + 2)) == []
    assert found(ws, until=hour(WEEK + 4))[0].detected_at == hour(WEEK + 3)


def test_half_the_calls_timing_out_is_an_incident_with_no_history(ws):
    store(ws, verdicts(allow=45, block=5, error=50))
    [row] = rates(ws, Scope())
    assert (row.block_rate, row.decided, row.unchecked_rate) == (0.1, 50, 0.5)
    [incident] = found(ws)
    assert (incident.kind, incident.cause.kind) == ("errors", "errors")
    assert incident.observed_rate == pytest.approx(0.5, abs=0.02)


def test_errors_are_judged_against_the_usual_share(ws):
    errors = levels((WEEK, 0.04), (4, 0.4), (6, 0.04))
    add(ws, traffic(levels((WEEK + 10, 0.2)), errors=errors))
    [incident] = found(ws)
    assert incident.kind == "errors"
    assert incident.detected_at <= hour(WEEK + 1) < hour(WEEK + 4) < incident.resolved_at
    assert incident.expected_rate == pytest.approx(0.04, abs=0.01)
    assert incident.missing_blocks.low < 32 < incident.missing_blocks.high


def test_labels_that_can_no_longer_be_read_are_unchecked_traffic(ws):
    add(ws, traffic(levels((WEEK, 0.2))))
    add(ws, table(hour(WEEK).timestamp() + np.arange(100) * 36, np.full(100, "purple")))
    [incident] = found(ws)
    assert incident.kind == "errors"
    assert "undecided" in incident.summary


def test_a_monitor_of_bare_scores_raises_nothing_and_is_not_healthy(ws):
    add(ws, table(hour(0).timestamp() + np.arange(5000) * 72, np.full(5000, "purple")))
    assert found(ws) == []
    assert states(ws) == {("safety", None): "undecided"}


def test_a_monitor_that_never_blocks_raises_nothing(ws):
    add(ws, traffic(levels((2 * WEEK + 3, 0))))
    assert found(ws) == []
    assert states(ws) == {("safety", None): "too_little_traffic"}


def test_a_shift_in_the_mix_is_listed_but_harmless_and_hides_no_later_fault(ws):
    for category, rate, later in (("risky", 0.1, 60), ("calm", 0.01, 540)):
        volume = levels((8 * DAY, 300), (2 * DAY, later))
        rates_ = levels((9 * DAY, rate), (DAY, rate / 5))
        add(ws, traffic(rates_, volume, category=category, seed=later))
    [mix] = found(ws, until=hour(9 * DAY))
    assert (mix.category, mix.also_categories) == (None, ())
    assert (mix.cause.kind, mix.actionable) == ("traffic_mix", False)
    assert (mix.expected_rate, mix.observed_rate) == pytest.approx((0.055, 0.019), abs=0.004)
    [fault] = [one for one in found(ws) if one.actionable]
    assert fault.id != mix.id
    assert abs(fault.started_at - hour(9 * DAY)) <= 3 * HOUR


def test_one_fault_in_ten_categories_is_one_incident(ws):
    names = [f"topic-{number}" for number in range(10)]
    for number, name in enumerate(names):
        add(
            ws,
            traffic(
                levels((8 * DAY, 0.3), (2 * DAY, 0.06)), 10 + 2 * number, category=name, seed=number
            ),
        )
    [first] = found(ws, until=hour(8 * DAY + 2))
    [drop] = found(ws)
    assert (drop.id, drop.category, drop.also_categories) == (first.id, None, tuple(names))


def test_faults_in_two_categories_days_apart_are_two_incidents(ws):
    for seed, (name, broken) in enumerate((("a", 3 * DAY), ("b", 12), ("c", 0))):
        add(
            ws,
            traffic(levels((11 * DAY - broken, 0.3), (broken, 0.03)), 40, category=name, seed=seed),
        )
    assert kinds(ws) == [("drop", "safety", "b"), ("drop", "safety", "a")]


def test_a_finding_that_stops_appearing_is_a_drop_over_all_verdicts(ws):
    add(ws, traffic(levels((9 * DAY, 0.4)), 100, finding="hate"))
    add(ws, traffic(levels((8 * DAY, 0.1), (DAY, 0)), 100, finding="pii", seed=1))
    [drop] = found(ws)
    assert (drop.category, drop.observed_rate) == ("pii", 0)
    assert drop.expected_rate == pytest.approx(0.05, abs=0.005)


def test_sampling_of_allowed_verdicts_that_starts_one_day_is_no_incident(ws):
    add(ws, traffic(levels((9 * DAY, 0.1)), 200))
    later = {"start": hour(9 * DAY), "seed": 1}
    add(ws, traffic(levels((3 * DAY, 1)), levels((2 * DAY, 20), (DAY, 4)), weight=1.0, **later))
    add(ws, traffic(levels((3 * DAY, 0)), 18, weight=10.0, **later))
    assert found(ws, until=hour(11 * DAY)) == []
    [drop] = found(ws)
    assert drop.missing_blocks.low < (0.1 * 184 - 4) * DAY < drop.missing_blocks.high


def test_a_rate_under_the_floor_is_an_incident_even_if_it_always_was(ws):
    add(ws, traffic(levels((DAY, 0.02))))
    assert found(ws) == []
    configure(ws, "[monitors.safety]\nfloor = 0.05\n")
    [drop] = found(ws)
    assert (drop.kind, drop.expected_rate, drop.resolved_at) == ("drop", 0.05, None)
    assert "under the floor of 5.0%" in drop.summary


def test_a_retired_monitor_raises_nothing(ws):
    configure(ws, "[monitors.safety]\nretired = true\n")
    add(ws, traffic(levels((WEEK, 0.2), (5, 0))))
    assert found(ws, until=hour(2 * WEEK)) == []
    assert states(ws) == {("safety", None): "retired"}


def test_staging_is_watched_only_when_asked_for(ws):
    add(ws, traffic(levels((WEEK, 0.2), (6, 0)), environment="staging"))
    assert kinds(ws) == [("drop", "safety", None)]
    add(ws, traffic(levels((WEEK + 6, 0.2)), environment="production", seed=1))
    assert found(ws) == []
    assert kinds(ws, environment=("staging",)) == [("drop", "safety", None)]


def test_office_hours_are_no_spike_for_a_monitor_that_began_on_a_weekend(ws):
    working_day = levels((9, 0.05), (9, 0.13), (6, 0.05))
    rate = np.concatenate([levels((2 * DAY, 0.05)), np.tile(working_day, 5)])
    add(ws, traffic(rate, 300, start=hour(5 * DAY)))
    assert kinds(ws) == []


def test_a_drop_is_never_dated_before_the_version_that_it_follows(ws):
    rate = levels((9 * DAY, 0.2), (12, 0.02))
    old, new = (traffic(rate, 40, judge_version=version) for version in ("v1", "v2"))
    release = hour(9 * DAY) + 15 * MINUTE
    add(ws, between(old, hour(0), release), between(new, release, hour(10 * DAY)))
    [drop] = found(ws)
    assert (drop.cause.kind, drop.started_at) == ("judge_version", release)
    assert "00:15, about" in drop.summary

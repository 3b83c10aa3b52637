"""A sender's wrong clock hides no fault and raises none. Late verdicts keep their times."""

import random
from collections import Counter
from contextlib import closing
from datetime import timedelta

import pyarrow as pa
import pytest

from judgewatch.admin.retention.expiry import apply_retention
from judgewatch.alerts.assessment import is_history
from judgewatch.health.summary import data_health
from judgewatch.model.scope import EVERYTHING
from judgewatch.store.clocks import Clocks
from tests.detection.simulated import DAY, MINUTE, found, hour, levels, traffic
from tests.health.skewed import World, sent
from tests.support.otlp import span
from tests.support.traffic import HOUR, configure

START = hour(3 * DAY + 9)
SECOND, RIGHT = timedelta(seconds=1), timedelta(0)
BOTH_WAYS = pytest.mark.parametrize("off", [6 * HOUR, -6 * HOUR], ids=["ahead", "behind"])


@pytest.fixture
def world(data, monkeypatch):
    with closing(World(data, monkeypatch, START)) as made:
        made.open()
        yield made


def warnings(world):
    return sorted(
        (one.subject, one.cause) for one in data_health(world.ws).counted if "clock" in one.cause
    )


def worded(off):
    return f"sender's clock is {abs(off) // HOUR} hours {'ahead' if off > RIGHT else 'behind'}"


def run(world, minutes, *clocks, every=MINUTE, **fields):
    """A host for each clock sends a verdict a minute. Gives their true times, and the requests."""
    times, requests = [], []
    for _ in range(minutes):
        times += [world.now] * len(clocks)
        requests.append(sent(*(world.now + off for off in clocks), **fields))
        world.send(requests[-1])
        world.wait(every)
    return times, requests


def counted_by_slot(times):
    return Counter(at.replace(minute=at.minute // 15 * 15, second=0, microsecond=0) for at in times)


def assert_stored_at(world, times):
    """In the verdicts and in the rollups."""
    assert world.stored() == sorted(times)
    counts = world.ws.verdicts.counts(EVERYTHING, ["service"], 900).query("service == 'chat'")
    assert dict(zip(counts["bucket"], counts["allowed"], strict=True)) == counted_by_slot(times)


@pytest.mark.one_file
def test_900_failures_from_8_hours_ahead_are_a_warning_and_an_incident_at_once(world):
    world.serve()
    world.wait()  # Past the first search of the store, which would move them too.
    failed = {"label": None, "error.type": "timeout"}
    spans = [span(at=world.now + 8 * HOUR - n * SECOND, **failed) for n in range(900)]
    world.post("chat", spans)
    world.wait()
    assert world.incidents() == [("errors", True)]
    assert not is_history(world.ws, found(world.ws)[0], world.now)
    [warning] = [one for one in world.api("health")["counted"] if one["kind"] == "warning"]
    assert (warning["subject"], warning["count"]) == ("chat", 900)
    assert warning["cause"] == "sender's clock is 8 hours ahead"

    world.serve()
    world.wait(9 * HOUR)  # By now they look like verdicts that are an hour late.
    world.post("chat", spans)
    assert world.api("health")["verdicts"] == 900


@pytest.mark.one_file
@BOTH_WAYS
@pytest.mark.parametrize("fault", ["drop", "errors", "silent"])
def test_a_clock_that_goes_wrong_raises_nothing_and_hides_nothing(world, off, fault):
    world.send(traffic(levels((3 * DAY + 9, 0.3)), 600, service="chat"))
    world.serve()

    def send(minutes, labels):
        for _ in range(minutes // 2):
            world.wait(2 * MINUTE)
            at = world.now + off
            world.post("chat", [span(labels[n % 10], at=at - 6 * n * SECOND) for n in range(20)])

    send(24, ["block"] * 3 + ["allow"] * 7)
    assert world.incidents() == []
    assert warnings(world) == [("chat", worded(off))]
    began = world.now
    if fault == "silent":
        world.wait(30 * MINUTE)
    else:
        send(30, ["allow" if fault == "drop" else "error"] * 10)
    assert world.incidents() == [(fault, True)]
    [incident] = found(world.ws)
    assert abs(incident.started_at - began) <= 5 * MINUTE
    assert not is_history(world.ws, incident, world.now)


@BOTH_WAYS
def test_only_the_service_that_is_off_is_moved_until_it_is_put_right(world, off):
    times, _ = run(world, 2, RIGHT)
    others = []
    for _ in range(8):
        others += run(world, 1, RIGHT, service="search", every=RIGHT)[0]
        times += run(world, 1, off)[0]
    assert warnings(world) == [("chat", worded(off))]
    times += run(world, 7, RIGHT)[0]
    assert warnings(world) == []
    # Its next backlog is not taken for the old clock.
    world.wait(7 * HOUR)
    backlog = [world.now - n * MINUTE for n in range(400)]
    world.send(sent(*backlog))
    assert_stored_at(world, times + backlog)
    assert world.stored("search") == others


@pytest.mark.parametrize("hours", [(0, 6), (0, -6), (6, 2), (-3, -8, 5)], ids=str)
def test_each_host_of_a_service_is_corrected_by_its_own_clock(world, hours):
    clocks = [n * HOUR for n in hours]
    times, _ = run(world, 9, *clocks)
    assert_stored_at(world, times)
    assert warnings(world) == sorted(("chat", worded(off)) for off in clocks if off)
    remedies = [one.remedy for one in data_health(world.ws).counted]
    assert {"one host" in remedy for remedy in remedies} == {0 in hours}


@BOTH_WAYS
def test_a_wrong_clock_that_changes_again_is_followed(world, off):
    times, requests = run(world, 8, off)
    world.wait(12 * HOUR)
    later, more = run(world, 14, off - HOUR, every=2 * MINUTE)
    assert world.send(pa.concat_tables(requests + more)) == 0
    assert_stored_at(world, times + later)


@BOTH_WAYS
def test_retries_and_twins_count_once_whenever_they_come(world, off):
    times, requests = run(world, 3, off)
    world.open()
    later, more = run(world, 8, off)
    twins = [sent(world.now + off, carrier=carrier, twin_key=7) for carrier in ("event", "log")]
    times += [*later, world.now]
    assert world.send(twins[0]) == 1
    everything = pa.concat_tables(requests + more + twins)
    world.open()  # Before any routine has saved the last of it.
    assert warnings(world) == [("chat", worded(off))]
    assert world.send(everything) == 0
    world.wait(6 * HOUR)
    times += run(world, 2, RIGHT)[0]
    assert world.send(everything) == 0
    assert world.ws.add_verdicts(everything, "capture").stored == 0
    assert_stored_at(world, times)


@BOTH_WAYS
def test_the_backlog_of_a_wrong_clock_is_moved_by_that_clock_alone(world, off):
    times, _ = run(world, 8, off)
    queued = [world.now + n * MINUTE for n in range(120)]
    world.wait(2 * HOUR)
    for start in (30, 0, 60, 90):
        world.send(sent(*(at + off for at in queued[start : start + 30])))
        world.wait(10 * SECOND)
    assert_stored_at(world, times + queued)
    assert warnings(world) == [("chat", worded(off))]


@BOTH_WAYS
def test_a_receivers_arrival_times_decide_however_late_it_ships(world, off):
    times = [world.now + n * MINUTE for n in range(8)]
    world.wait(3 * HOUR)
    arrivals = pa.array([at.replace(tzinfo=None) for at in times], pa.timestamp("us"))
    shipped = pa.concat_tables([sent(*(at + off for at in times)), sent(*times, service="search")])
    shipped = shipped.append_column("received_at", pa.concat_arrays([arrivals] * 2))
    shipped = shipped.set_column(
        shipped.schema.get_field_index("clock_trouble"), "clock_trouble", [[False] * 16]
    )
    with world.ws.verdicts.transaction() as (session, _):
        corrected = world.ws.verdicts.clocks.corrected(session, shipped, world.now)
    assert corrected["time"].to_pylist()[8:] == arrivals.to_pylist()
    lags = world.ws.verdicts.clocks.lags.news(10**9)
    if off > RIGHT:
        assert (corrected["time"].to_pylist()[:8], lags) == (arrivals.to_pylist(), {})
    else:
        assert [list(each) for each in lags["chat", 0].values()] == [[6 * 3600]] * 8


def draining(pace):
    """Each minute's request, as the minutes before its arrival at which its verdicts were given."""
    return [(1, [180 - (pace - 1) * n]) for n in range(15)]


LATE = {
    "a queue that drains": draining(10),
    "a queue that drains slowly": draining(1.05),
    "a queue that keeps pace for a while": [(180, [0])] + [(1, [179])] * 12,
    "a queue that grows": draining(0.9),
    "a queue that peaks": [(1, [60 - (n - 20) ** 2 / 100]) for n in range(30)],
    "an hourly exporter": [(60, range(60))] * 7,
    "an hourly exporter of a timetable": [(60, [0, 20, 40])] * 7,
    "a nightly job in small requests": [(0, [400]), (0, [124, 128]), (1440, [120])] * 7,
    "a capture replayed at its own pace": [(1, [3000])] * 8,
    "a steady delay that is allowed": [(1, [12])] * 8,
}


@pytest.mark.parametrize("requests", LATE.values(), ids=LATE)
def test_late_verdicts_keep_their_times(world, requests):
    times = []
    for wait, lags in requests:
        given = [world.now - round(60 * lag) * SECOND for lag in lags]
        world.send(sent(*given))
        world.wait(wait * MINUTE)
        times += given
    assert_stored_at(world, times)
    assert warnings(world) == []


def test_a_clock_that_stood_still_is_found_once_it_has_outlasted_any_queue(world):
    times, _ = run(world, 2, RIGHT)
    world.wait(3 * HOUR)
    times += run(world, 6, -3 * HOUR, every=10 * MINUTE)[0]
    assert warnings(world) == []
    times += run(world, 3, -3 * HOUR, every=10 * MINUTE)[0]
    assert_stored_at(world, times)


def test_a_delay_within_silence_minutes_is_no_clock(world):
    configure(world.ws, "[detection]\nsilence_minutes = 90\n")
    times, _ = run(world, 8, -HOUR)
    assert_stored_at(world, [at - HOUR for at in times])


@BOTH_WAYS
def test_imports_and_history_are_not_moved_with_a_wrong_clock(world, off):
    history = [world.now - n * MINUTE for n in range(20, 1000)]
    world.send(sent(*history))
    world.wait()
    times, imported = [], []
    for _ in range(8):
        imported.append(world.now + off)
        world.ws.add_verdicts(sent(imported[-1]), "capture")
        times += run(world, 1, off)[0]
    assert_stored_at(world, history + imported + times)


@BOTH_WAYS
def test_what_was_stored_without_corrections_is_put_right(world, off, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Clocks, "corrected", lambda self, session, table, arrival: table)
        earlier_release.setattr(
            World, "wait", lambda self, time: setattr(self, "now", self.now + time)
        )
        times, _ = run(world, 2, RIGHT, every=HOUR)
        later, requests = run(world, 12, off, every=HOUR)
    world.open()
    world.wait(RIGHT)
    times += later + run(world, 8, off)[0]
    assert world.send(pa.concat_tables(requests)) == 0
    assert_stored_at(world, times)
    assert [one.count for one in data_health(world.ws).counted if "clock" in one.cause] == [20]


def test_a_clock_that_is_first_heard_in_a_backlog_is_one_warning(world):
    for start in range(-59, 0, 15):
        world.send(sent(*(world.now + 8 * HOUR + (start + n) * MINUTE for n in range(15))))
    [warning] = data_health(world.ws).counted
    assert (warning.cause, warning.count) == (worded(8 * HOUR), 60)
    assert max(world.stored()) <= world.now + 5 * MINUTE


def test_a_sender_without_a_service_name_is_corrected_too(world):
    times, requests = run(world, 8, -3 * HOUR, 2 * HOUR, service=None)
    assert world.send(*requests) == 0
    assert world.ws.verdicts.time_span(EVERYTHING) == (times[0], times[-1])
    assert warnings(world) == [("", worded(2 * HOUR)), ("", worded(-3 * HOUR))]


def test_a_resent_verdict_counts_once_after_retention_has_removed_it(world):
    configure(world.ws, "[retention]\nverdict_days = 30\n")
    times, requests = run(world, 3, 6 * HOUR)
    world.wait(40 * DAY * HOUR)
    apply_retention(world.ws)
    assert world.stored() == []
    world.open()
    assert world.send(*requests) == 0
    assert data_health(world.ws).verdicts == len(times)


@pytest.mark.parametrize("seed", range(3))
def test_every_verdict_counts_once_whatever_clocks_and_queues_do(world, seed):
    rng, requests = random.Random(seed), []
    for _ in range(6):
        clocks = rng.sample([-9, -3, -2.9, 0, 0.1, 0.5, 6, 6.2, 23], rng.randint(1, 2))
        delay = rng.choice([0, 0, 7, 40, 400]) * MINUTE
        every = rng.choice([1, 1, 20]) * MINUTE
        _, more = run(world, rng.choice([1, 7]), *(n * HOUR - delay for n in clocks), every=every)
        requests += more
        if rng.random() < 0.3:
            world.open()
        world.wait(rng.choice([0, 3, 6]) * HOUR)
        assert world.send(pa.concat_tables(requests)) == 0
    assert len(world.stored()) == sum(map(len, requests))
    assert_stored_at(world, world.stored())

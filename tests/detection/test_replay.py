"""The incidents depend on what is stored, never on when or in what order it came."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from judgewatch import detect_drops
from judgewatch.causes.baselines import exclude_window
from judgewatch.detection.engine import CACHE_FILE
from judgewatch.detection.expected_band import expected_band
from judgewatch.incidents import lifecycle
from judgewatch.incidents.triage import record_action
from judgewatch.model.errors import UnavailableError
from judgewatch.model.handling import Action
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace
from tests.detection.simulated import (
    DAY,
    MINUTE,
    WEEK,
    add,
    between,
    found,
    frame,
    hour,
    kinds,
    levels,
    table,
    traffic,
)
from tests.support.traffic import HOUR, configure, opened


@pytest.fixture(scope="module")
def eventful():
    """Eleven days with a drop that ends, a new category, errors, a silence and a lasting drop."""
    days = 11 * DAY
    errors = levels((9 * DAY + 3, 0.01), (2, 0.6), (2 * DAY - 5, 0.01))
    rate = levels((8 * DAY + 20, 0.3), (9, 0.05), (2 * DAY - 17, 0.3), (12, 0))
    volume = levels((9 * DAY + 22, 60), (4, 0), (DAY - 2, 60))
    return pa.concat_tables(
        [
            traffic(rate, 150, category="old"),
            traffic(levels((3 * DAY, 0.3)), 10, category="new", start=hour(8 * DAY), seed=1),
            traffic(levels((days, 0.1)), volume, errors=errors, monitor="pii", seed=2),
        ]
    )


def test_a_replay_gives_what_the_live_checks_gave_across_restarts(data, eventful):
    moments = [
        hour(0),
        *(hour(8 * DAY) + 311 * step * MINUTE for step in range(1, 14)),
        hour(11 * DAY),
    ]
    live = {}
    for stretch in np.array_split(np.arange(1, len(moments)), 3):
        with opened(data) as ws:
            for index in stretch:
                add(ws, between(eventful, moments[index - 1], moments[index]))
                live[moments[index]] = found(ws, until=moments[index])
    assert sorted(one.kind for one in live[moments[-1]]) == ["drop", "drop", "errors", "silent"]
    with Workspace() as fresh:
        add(fresh, eventful)
        for moment in reversed(live):
            assert found(fresh, until=moment) == live[moment]


def test_a_damaged_cache_changes_nothing(data, eventful):
    with opened(data) as ws:
        add(ws, between(eventful, hour(5 * DAY), hour(9 * DAY)))
        before = found(ws)
    cache = data / CACHE_FILE
    cache.write_bytes(cache.read_bytes()[:1000])
    with opened(data) as ws:
        assert found(ws) == before != []


def test_back_filled_history_sharpens_an_incident_and_keeps_its_id(ws):
    verdicts = traffic(levels((2 * WEEK, 0.2), (DAY, 0.08)))
    add(ws, between(verdicts, hour(11 * DAY), hour(15 * DAY)))
    [before] = found(ws)
    add(ws, between(verdicts, hour(0), hour(11 * DAY)))
    [after] = found(ws)
    with Workspace() as fresh:
        add(fresh, verdicts)
        [replayed] = found(fresh)
    assert after.detected_at < before.detected_at
    assert after == replace(replayed, id=before.id)


def test_late_verdicts_withdraw_the_silence_that_they_fill(ws):
    verdicts = traffic(levels((9 * DAY, 0.2)))
    add(ws, between(verdicts, hour(0), hour(100)), between(verdicts, hour(104), hour(9 * DAY)))
    assert kinds(ws) == [("silent", "safety", None)]
    add(ws, between(verdicts, hour(100), hour(104)))
    assert found(ws) == []


def test_a_corrected_mapping_corrects_the_incidents(ws):
    add(ws, traffic(levels((WEEK, 0.2))))
    add(ws, traffic(levels((DAY, 0.2)), start=hour(WEEK), block="purple"))
    assert {one.kind for one in found(ws)} == {"drop", "errors"}
    configure(ws, '[monitors.safety]\nblock_labels = ["purple"]\n')
    assert [one.slice for one in found(ws)] == [{"outcome": "block"}]  # Only the word changed.


def test_an_alias_joins_the_histories_and_keeps_the_id(ws):
    add(ws, traffic(levels((WEEK, 0.2), (DAY, 0.02)), monitor="old"))
    add(ws, traffic(levels((DAY, 0.02)), start=hour(WEEK + DAY), monitor="new"))
    before = {one.kind: one.id for one in found(ws)}
    assert set(before) == {"drop", "silent"}
    configure(ws, '[monitors.new]\naliases = ["old"]\n')
    assert [(one.monitor, one.id) for one in found(ws)] == [("new", before["drop"])]


def test_the_store_gives_the_drops_of_detect_drops(ws):
    counts = frame(levels((9 * DAY, 0.2), (20, 0.1), (2 * DAY, 0.2), (DAY, 0.12)), 100)
    outcome = [
        ["block"] * b + ["allow"] * (n - b)
        for n, b in zip(counts.total, counts.blocked, strict=True)
    ]
    seconds = np.repeat([time.timestamp() for time in counts.time], counts.total)
    add(ws, table(seconds, np.concatenate(outcome)))
    drops = detect_drops(counts)
    assert len(drops) == 2
    assert [(one.started_at, one.detected_at) for one in reversed(found(ws))] == list(
        zip(drops.started_at, drops.detected_at, strict=True)
    )


def accept(ws, incident):
    action = Action(verb="accept", by="safety-team", at=hour(10**4), text="A milder policy.")
    record_action(ws, incident, action)


def test_an_open_incident_is_never_learned_but_an_accepted_level_is(ws):
    verdicts = traffic(levels((8 * DAY, 0.4), (12 * DAY, 0.2), (12, 0.04)), 60)
    add(ws, between(verdicts, hour(0), hour(18 * DAY)))
    [drop] = found(ws)
    assert drop.resolved_at is None
    assert expected_band(ws, Scope(), "day")[-1].rate == pytest.approx(0.4, abs=0.02)
    accept(ws, drop)
    assert found(ws)[0].resolved_at is not None
    add(ws, between(verdicts, hour(18 * DAY), hour(21 * DAY)))
    second, first = found(ws)
    assert (first.id, first.resolved_at < hour(18 * DAY)) == (drop.id, True)
    assert second.expected_rate == pytest.approx(0.2, abs=0.02)
    assert second.started_at >= hour(20 * DAY) - HOUR


@pytest.mark.parametrize("kind", ["silent", "errors"])
def test_accepted_silence_and_errors_stay_closed(ws, kind):
    later = levels((WEEK, 0), (4 * DAY, 1))
    volume, errors = (50 * (1 - later), 0) if kind == "silent" else (50, 0.3 * later)
    verdicts = pa.concat_tables(
        [
            traffic(levels((11 * DAY, 0.2)), volume, errors=errors, service="search"),
            traffic(levels((11 * DAY, 0.2)), 20, service="chat", seed=1),
        ]
    )
    add(ws, between(verdicts, hour(0), hour(WEEK + 8)))
    [incident] = found(ws)
    assert incident.kind == kind
    accept(ws, incident)
    add(ws, between(verdicts, hour(WEEK + 8), hour(11 * DAY)))
    assert [(one.id, one.resolved_at is None) for one in found(ws)] == [(incident.id, False)]


def test_an_excluded_window_is_kept_out_of_the_baseline(ws):
    add(ws, traffic(levels((3 * DAY, 0.6), (4 * DAY, 0.2))))
    assert kinds(ws) == [("drop", "safety", None)]
    exclude_window(ws, hour(0), hour(3 * DAY), "load test")
    assert found(ws) == []


def test_a_full_disk_hides_no_incident_and_its_id_is_written_later(ws, monkeypatch):
    def full(*_, **__):
        raise UnavailableError("The disk is full.")

    add(ws, traffic(levels((9 * DAY, 0.2), (6, 0)), 40))
    with monkeypatch.context() as patched:
        patched.setattr(ws.state, "changing", full)
        patched.setattr(lifecycle, "_RETRY_SECONDS", 0)
        [drop] = found(ws)
    assert found(ws, monitor=("safety",)) == [drop]
    assert list(ws.state.collection("incident_id", lifecycle.Entry).all()) == [drop.id]

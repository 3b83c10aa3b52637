"""Chooses the hours that a reference may learn from: never those of an incident."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from judgewatch.detection.shift_replay import replay_shifts
from judgewatch.detection.state import MonitorState, Rules, ShiftState
from judgewatch.detection.stats.arrays import DAY, WEEK, at_hour
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.shifts import HISTORY
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace

_LENGTH = 3 * WEEK


@dataclass(frozen=True)
class Known:
    """What a check has found."""

    states: dict[str, MonitorState]
    shifts: dict[str, ShiftState]
    rules: dict[str, Rules]
    until: datetime


@dataclass(frozen=True)
class TrainingHours:
    start: int
    end: int
    without: tuple[tuple[int, int], ...]


def training_hours(ws: Workspace, known: Known, monitor: str, midnight: int) -> TrainingHours:
    """By what was known at that midnight. The day before it may hold the start of a fault."""
    end, accepted, without = midnight - DAY, 0, list(known.rules[monitor].policy.excluded)
    for one in _episodes(ws, known, monitor, midnight):
        if one.detected > midnight:
            continue
        if one.resolved is None or one.resolved > midnight:
            end = min(end, one.began - DAY)
        elif one.accepted:
            accepted = max(accepted, one.began)
        else:
            without.append((one.began, one.resolved))
    start = min(max(end - _LENGTH, accepted), end)
    return TrainingHours(
        start, end, tuple(sorted({x for x in without if x[0] < end and x[1] > start}))
    )


def _episodes(ws: Workspace, known: Known, monitor: str, midnight: int) -> Iterator[Episode]:
    state = known.states[monitor]
    for past in (*state.episodes, state.liveness.by_hour.get("floor", [])):
        yield from past
    # The check may not have seen the newest references, so those are followed again here.
    lately, rules = ShiftState(midnight - 2 * HISTORY), {monitor: known.rules[monitor]}
    replay_shifts(ws, Scope(), {monitor: lately}, rules, at_hour(midnight), measures=["references"])
    for shifts in (known.shifts[monitor], lately):
        for measure, watch in shifts.watches.items():
            for own in watch.shifts.values() if measure != "slow" else ():
                yield from own

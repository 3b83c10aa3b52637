"""Advances monitors through their hourly sums: slices, scores, latency and references."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from judgewatch.detection.hourly_sums import HourlySums, read_sums
from judgewatch.detection.measures import MEASURES, Watched
from judgewatch.detection.state import Measure, Rules, ShiftState, Watch
from judgewatch.detection.stats.arrays import DAY, WEEK, Flags, hour_of, span
from judgewatch.detection.stats.shifts import HISTORY, LOOK_BACK, Day, Shift, age_of, follow_day
from judgewatch.model.scope import Scope
from judgewatch.model.slice import JUDGE_FIELDS, field_of, spelled
from judgewatch.runtime.workspace import Workspace

_HOURS_AT_ONCE = 5 * WEEK
_SETTLED_HOURS = 5 * DAY
_GONE_AFTER, _JUDGE_GONE_AFTER = 48, 6  # Hours in which only the rest of the monitor was heard.


def replay_shifts(
    ws: Workspace,
    scope: Scope,
    states: dict[str, ShiftState],
    rules: dict[str, Rules],
    until: datetime,
    at_midnight: Callable[[str, ShiftState], None] = lambda name, state: None,
    measures: Sequence[Measure] = tuple(MEASURES),
) -> None:
    """Advance states that stand at the same UTC midnight."""
    last, leader = hour_of(until), next(iter(states.values()))
    for start in range(leader.hour, last + 1, _HOURS_AT_ONCE):
        end = min(start + _HOURS_AT_ONCE, last + 1)
        first = start - (HISTORY if not leader.fitted or end - start > DAY else LOOK_BACK)
        sums = read_sums(ws, scope.only(*states), measures, first, min(end, last))
        for name, state in states.items():
            own = {measure: sums[measure][name] for measure in measures if name in sums[measure]}
            for midnight in range(start, end, DAY):
                for measure, its in () if state.fitted else own.items():
                    watch = state.watches.get(measure, Watch())
                    state.watches[measure] = _refit(
                        MEASURES[measure], watch, its, rules[name], midnight
                    )
                state.fitted = True
                at_midnight(name, state)
                state.hour = min(midnight + DAY, last)
                state.fitted = state.hour == midnight
                for measure, its in () if state.fitted else own.items():
                    watch, hours = state.watches.get(measure, Watch()), range(midnight, state.hour)
                    state.watches[measure] = _judge(
                        MEASURES[measure], watch, its, rules[name], hours
                    )


def _is_open(shifts: Sequence[Shift]) -> bool:
    return any(one.resolved is None for one in shifts)


def _refit(measure: Watched, watch: Watch, sums: HourlySums, rules: Rules, midnight: int) -> Watch:
    """Nothing is learned from a shift. While one is open, its series keeps its old level."""
    start = midnight - HISTORY
    frozen = [key for key in watch.keys if _is_open(watch.shifts.get(key, ()))]
    keys = measure.keys(sums, start, midnight, frozen)
    if not keys:
        return Watch(shifts=watch.shifts)
    layers = measure.layers(sums, keys, start, midnight)
    seen = layers[0] > 0
    usable = _allowed(rules, start, midnight, midnight) & seen
    for row, key in enumerate(keys):
        for one in watch.shifts.get(key, ()):
            begin, end = (start, one.began) if one.accepted else (one.began, one.ended or midnight)
            usable[row, span(begin, end, start)] = False
    # The newest day may hold the start of a fault, so a settled series leaves it out.
    usable[age_of(usable * 1.0) > _SETTLED_HOURS, -DAY:] = False
    born = seen.argmax(axis=1)
    young = [
        key
        for key, hour in zip(keys, born, strict=True)
        if field_of(key) in JUDGE_FIELDS
        and hour >= max(HISTORY - WEEK, born[0] + DAY)
        and not any(one.accepted for one in watch.shifts.get(key, ()))
    ]
    usual = measure.learn(layers * usable, keys)
    options = usual.plus(measure.for_new_judge(usual)).plus(watch.usual)
    rows = [
        len(keys) + 1 + watch.keys.index(key)
        if key in frozen
        else len(keys)
        if key in young
        else row
        for row, key in enumerate(keys)
    ]
    return Watch(tuple(keys), options.take(rows), tuple(young), watch.shifts)


def _allowed(rules: Rules, start: int, end: int, ended_by: int) -> Flags:
    allowed = np.ones(end - start, bool)
    for begin, until in rules.policy.excluded:
        if min(until, end) <= ended_by:
            allowed[span(begin, until, start)] = False
    return allowed


def _judge(measure: Watched, watch: Watch, sums: HourlySums, rules: Rules, hours: range) -> Watch:
    start = hours.start - LOOK_BACK
    watch = measure.with_arrivals(watch, sums, hours)
    if not (judged := watch.judged):
        return watch
    layers = measure.layers(sums, watch.keys, start, hours.stop)
    is_heard = layers[0] > 0
    layers = layers * _allowed(rules, start, hours.stop, hours.start)
    evidence, usual = measure.evidence(layers, watch), watch.usual.at(len(hours))
    limits = measure.limits(watch, len(judged), rules.policy.false_alarms)
    shifts = dict(watch.shifts)
    for direction, kind in measure.kinds.items():
        strength = evidence.z_scores(direction) / limits[direction][:, None, None]
        strength *= is_heard[:, LOOK_BACK:, None]
        rows = list(_stirring(watch, strength, direction))
        recovery = evidence.recovery(direction)[:, LOOK_BACK:] if rows else strength
        for row in rows:
            key = watch.keys[row]
            day = Day(
                midnight=hours.start,
                direction=direction,
                strength=strength[row],
                recovery=recovery[row],
                gone=_gone(key, is_heard[row], is_heard[0]) & measure.is_slice(key),
                usual=usual[row],
                accepted=rules.accepted(kind, spelled(key) if measure.is_slice(key) else None),
            )
            shifts[key] = follow_day(shifts.get(key, ()), day)
    return replace(watch, shifts=shifts)


def _stirring(watch: Watch, strength: np.ndarray, direction: int) -> Iterator[int]:
    is_strong = np.asarray((strength >= 1).any(axis=(1, 2)))
    for row, key in enumerate(watch.keys):
        past = watch.shifts.get(key, ())
        if is_strong[row] or _is_open([one for one in past if one.direction == direction]):
            yield row


def _gone(key: str, is_heard: Flags, monitor_is_heard: Flags) -> Flags:
    """For each hour after the midnight, whether the monitor has long gone on without a slice."""
    so_far = np.cumsum(monitor_is_heard)
    without: np.ndarray = so_far - np.maximum.accumulate(so_far * is_heard)
    patience = _JUDGE_GONE_AFTER if field_of(key) in JUDGE_FIELDS else _GONE_AFTER
    never = ~np.logical_or.accumulate(is_heard) & (so_far > 0)
    return np.asarray(((without >= patience) | never)[LOOK_BACK:])

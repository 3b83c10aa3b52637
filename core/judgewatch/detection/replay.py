"""Advances monitors through their counts, for both a cold start and a routine check."""

import math
from collections.abc import Callable
from datetime import datetime

import numpy as np

from judgewatch.detection.counts import MinuteReader, MonitorCounts, read_hours
from judgewatch.detection.state import MonitorState, Rules
from judgewatch.detection.stats.arrays import DAY, WEEK, hour_of, span
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.day_forecast import forecast_day
from judgewatch.detection.stats.limits import HOUR
from judgewatch.detection.stats.scan import LOOK_BACK, threshold
from judgewatch.detection.stats.tracker import HISTORY, Counts, Tracker
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace

AtMidnight = Callable[[str, MonitorState], None]
_HOURS_AT_ONCE = 10 * WEEK


def replay(
    ws: Workspace,
    scope: Scope,
    states: dict[str, MonitorState],
    rules: dict[str, Rules],
    until: datetime,
    at_midnight: AtMidnight,
) -> None:
    """Advance states that stand at the same UTC midnight, all their series side by side."""
    last = hour_of(until)
    minutes = MinuteReader(ws, scope.only(*states), until)
    leader = next(iter(states.values()))
    for start in range(leader.hour, last + 1, _HOURS_AT_ONCE):
        end = min(start + _HOURS_AT_ONCE, last + 1)
        refits = not leader.fitted or end - start > DAY
        # One more day, over which sampling weights are averaged.
        first = start - (HISTORY if refits else LOOK_BACK) - DAY
        kinds = {name: rules[name].kind for name in states}
        stretch = _Stretch(states, rules, read_hours(ws, scope, kinds, first, end))
        for midnight in range(start, end, DAY):
            stretch.refit(midnight)
            for name, state in states.items():
                at_midnight(name, state)
            stretch.judge(midnight, until, minutes)


class _Stretch:
    """Some weeks of counts, with one tracker for the rates of all the monitors."""

    def __init__(
        self,
        states: dict[str, MonitorState],
        rules: dict[str, Rules],
        counts: dict[str, MonitorCounts],
    ) -> None:
        self._states, self._rules, self._counts = states, rules, counts
        self._rows: dict[str, slice] = {}
        series: list[np.ndarray] = []
        guidance = {}
        for name, state in states.items():
            _add_new_categories(state, counts[name], rules[name])
            self._rows[name] = slice(len(series), len(series) + len(state.categories))
            for category, born in zip(state.categories, state.born, strict=True):
                said = rules[name].guidance(category)
                if said.accepted or said.excluded:
                    guidance[len(series)] = said
                series.append(_series(counts[name], category, born))
        first = next(iter(counts.values())).hours.first
        trials, hits = np.stack(series, axis=1)
        # Empty weeks before the first verdict would only make every refit slower.
        skipped = int(np.argmax(trials.any(axis=0)))
        self._rates = Counts(first + skipped, trials[:, skipped:], hits[:, skipped:])
        leader = next(iter(states))
        self._tracker = Tracker(
            hour=states[leader].hour,
            baseline=Baseline.joined([state.baseline for state in states.values()]),
            episodes=[past for state in states.values() for past in state.episodes],
            fitted_at=states[leader].hour if states[leader].fitted else None,
            guidance=guidance,
            false_alarms=rules[leader].policy.false_alarms,
        )

    def refit(self, midnight: int) -> None:
        self._tracker.refit(self._rates)
        for name, state in self._states.items():
            if not state.fitted and self._heard(name, midnight - WEEK, midnight):
                hours, policy = self._counts[name].hours, self._rules[name].policy
                state.liveness.refit(hours, midnight - HISTORY, midnight, policy)
            state.fitted = True
        self._hand_back_baselines()

    def judge(self, midnight: int, until: datetime, minutes: MinuteReader) -> None:
        end = min(midnight + DAY, hour_of(until))
        begun = min(midnight + DAY, end + 1)  # With the hour that is under way.
        awake = [name for name in self._states if self._heard(name, midnight - HISTORY, begun)]
        self._note_forecasts(
            midnight, end, [n for n in awake if self._heard(n, midnight - WEEK, begun)]
        )
        self._tracker.advance(self._rates, end)
        last_minute = min((midnight + DAY) * HOUR, math.ceil(until.timestamp() / 60))
        for name in awake:
            state, hours, policy = (
                self._states[name],
                self._counts[name].hours,
                self._rules[name].policy,
            )
            by_minute = last_minute > midnight * HOUR and state.liveness.needs_minutes(
                hours, midnight, begun
            )
            state.liveness.judge_hours(hours, midnight, end, policy)
            if by_minute:
                day = minutes.day(name, midnight)
                state.liveness.judge_minutes(day, hours, state.baseline, last_minute, policy)
        for state in self._states.values():
            state.hour, state.fitted = end, end == midnight
        self._hand_back_baselines()

    def _heard(self, monitor: str, start: int, end: int) -> bool:
        hours = self._counts[monitor].hours
        return bool(hours.verdicts[span(start, end, hours.first)].any())

    def _note_forecasts(self, midnight: int, end: int, monitors: list[str]) -> None:
        if not monitors:
            return
        rows = np.arange(len(self._tracker.episodes))
        trials = self._rates.between(rows, midnight - WEEK, midnight + DAY)[0]
        trials[:, WEEK + end - midnight :] = 0
        limit = threshold(self._tracker.false_alarms)
        everyone = forecast_day(self._tracker.baseline, trials, midnight, limit)
        for name in monitors:
            self._states[name].forecasts[midnight] = everyone.take(self._rows[name])

    def _hand_back_baselines(self) -> None:
        for name, rows in self._rows.items():
            self._states[name].baseline = self._tracker.baseline.take(
                np.arange(rows.start, rows.stop)
            )


def _add_new_categories(state: MonitorState, counts: MonitorCounts, rules: Rules) -> None:
    """A finding is watched from its first block: before that, a live check could not know it."""
    known = set(state.categories)
    for name, (trials, hits) in sorted(counts.categories.items()):
        present = (trials if rules.kind == "segment" else hits) > 0
        if name not in known and present.any():
            state.categories.append(name)
            state.born.append(counts.hours.first + int(present.argmax()))
            state.episodes.append([])
    if added := len(state.categories) - len(known):
        state.baseline = Baseline.joined([state.baseline, Baseline.empty(added)])


def _series(counts: MonitorCounts, category: str | None, born: int) -> np.ndarray:
    hours = counts.hours
    if category is None:
        return np.stack([hours.trials, hours.hits])
    both = counts.categories.get(category, counts.absent).copy()
    both[:, span(hours.first, born, hours.first)] = 0
    return both

"""Keeps detection up to date with the store, replaying only what has changed.

What is found depends on the stored counts, the settings and the team's decisions alone. Each
check resumes every monitor from its newest checkpoint that those still vouch for.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd

from judgewatch.causes.baselines import accepted_levels, excluded_windows
from judgewatch.detection.queries import daily_checksums
from judgewatch.detection.replay import replay
from judgewatch.detection.state import (
    Checkpoint,
    Checkpoints,
    MonitorState,
    Rules,
    is_worth_keeping,
    load_checkpoints,
    rules_for,
    save_checkpoints,
)
from judgewatch.detection.stats.arrays import DAY, HOUR_SECONDS, at_hour, hour_of
from judgewatch.model.handling import AcceptedLevel, ExcludedWindow
from judgewatch.model.incident import AsOf
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch.store.changes import note_lag

CHECK_SECONDS = 60
CACHE_FILE = "detection.cache"
_SERIES_AT_ONCE = 256
_MONITORS_AT_ONCE = 64
_OTHER_ENVIRONMENTS = 4

Checksums = dict[str, dict[int, int]]  # By monitor, then by the day's first hour.


@dataclass(frozen=True)
class CheckInputs:
    settings: Settings
    windows: list[ExcludedWindow]
    accepted: list[AcceptedLevel]


@dataclass(frozen=True, eq=False)
class CheckResult:
    """The outcome of one check. Nothing in it is changed afterwards."""

    scope: Scope
    until: datetime
    states: dict[str, MonitorState]
    rules: dict[str, Rules]
    checksums: Checksums
    decisions: CheckInputs
    revision: int
    rewrites: int
    finished: float  # By the cache's clock.

    def stamp(self, monitor: str, moment: datetime) -> str:
        """Changes with anything that the monitor's baselines, up to that day's, rest on."""
        return _stamp(self.checksums[monitor], self.rules[monitor], hour_of(moment) // DAY * DAY)


def _stamp(days: dict[int, int], rules: Rules, hour: int) -> str:
    return stable_id(sum(value for day, value in days.items() if day < hour), rules.before(hour))


class Detector:
    """Detection for one choice of environments. With `settings`, it is a trial of them."""

    def __init__(self, ws: Workspace, scope: Scope, settings: Settings | None = None) -> None:
        self._ws, self._scope, self._trial = ws, scope, settings
        is_main = ws.folder is not None and scope == Scope() and settings is None
        self._file = ws.folder.path / CACHE_FILE if ws.folder and is_main else None
        self._lock = threading.Lock()
        self._checkpoints: Checkpoints | None = None
        self._held_production = False
        self.latest: CheckResult | None = None

    def check(self, until: datetime, *, afresh: bool = False) -> CheckResult:
        """A check that reaches `until`; under `serve`, one as old as any cached answer will do."""
        ws = self._ws
        decided = CheckInputs(self._trial or ws.settings, excluded_windows(ws), accepted_levels(ws))
        # Under `serve`, nobody waits for a check that is under way.
        if not afresh and (latest := self._reusable(until, decided, self._lock.locked())):
            return latest
        with self._lock:
            if not afresh and (latest := self._reusable(until, decided, False)):
                return latest
            self.latest = self._run(
                max(until, self.latest.until) if self.latest else until, decided
            )
            if ws.serving:
                note_lag()
            return self.latest

    def _reusable(self, until: datetime, decided: CheckInputs, busy: bool) -> CheckResult | None:
        latest, ws = self.latest, self._ws
        if not latest or latest.rewrites != ws.verdicts.rewrites or latest.decisions != decided:
            return None
        behind = (until - latest.until).total_seconds()
        if not ws.serving:
            return latest if latest.revision == ws.verdicts.revision and behind <= 0 else None
        changed = ws.verdicts.earliest_change(latest.revision)
        if behind <= 0 and (changed is None or changed >= latest.until):
            return latest
        age = max(ws.cache.clock() - latest.finished, behind)
        if not busy and age >= (ws.cache.allowed_age(MINUTE) if changed else MINUTE):
            return None
        note_lag(age)
        return latest

    def _run(self, until: datetime, decided: CheckInputs) -> CheckResult:
        ws = self._ws
        revision, rewrites = ws.verdicts.revision, ws.verdicts.rewrites
        today = hour_of(until) // DAY * DAY
        checksums = {m: days for m, days in self._checksums().items() if min(days) <= today}
        kinds = monitor_categories(ws)
        rules = {
            name: rules_for(
                name,
                kinds[name].kind if name in kinds else None,
                decided.settings,
                decided.windows,
                decided.accepted,
            )
            for name in checksums
        }
        if self._checkpoints is None:
            self._checkpoints = load_checkpoints(self._file) if self._file else {}
        kept = {
            name: [
                one
                for one in self._checkpoints.get(name, [])
                if one.state.hour <= today
                and one.stamp == _stamp(days, rules[name], one.state.hour)
            ]
            for name, days in checksums.items()
        }
        states = {
            name: saved[-1].state.copy() if saved else MonitorState(min(checksums[name]))
            for name, saved in kept.items()
        }
        has_news = any(state.hour < today or not state.fitted for state in states.values())

        def keep(name: str, state: MonitorState) -> None:
            is_new = not kept[name] or kept[name][-1].state.hour < state.hour
            if is_new and is_worth_keeping(state.hour, today):
                stamp = _stamp(checksums[name], rules[name], state.hour)
                kept[name].append(Checkpoint(stamp, state.copy()))

        for group in list(_groups(states, {name: len(one.names) for name, one in kinds.items()})):
            replay(ws, self._scope, group, rules, until, keep)
        self._checkpoints = {
            name: [one for one in saved if is_worth_keeping(one.state.hour, today)]
            for name, saved in kept.items()
        }
        if self._file and has_news:
            save_checkpoints(self._file, self._checkpoints)
        return CheckResult(
            self._scope,
            until,
            states,
            rules,
            checksums,
            decided,
            revision,
            rewrites,
            ws.cache.clock(),
        )

    def _checksums(self) -> Checksums:
        """Days before the earliest change since the last check need not be summed again."""
        since, known = 0, {}
        if latest := self.latest:
            changed = self._ws.verdicts.earliest_change(latest.revision) or latest.until
            since, known = hour_of(min(changed, latest.until)) // DAY * DAY, latest.checksums
        # The first production verdict puts all the others out of scope.
        if self._ws.verdicts.holds_production() != self._held_production:
            since, self._held_production = 0, not self._held_production
        found: Checksums = defaultdict(dict)
        for name, days in known.items():
            if earlier := {day: value for day, value in days.items() if day < since}:
                found[name] = earlier
        start = int(at_hour(since).timestamp())
        rows = daily_checksums(self._ws.verdicts, self._scope, start).to_pandas()
        hashes = (pd.util.hash_pandas_object(rows, index=False) % 2**40).astype("int64")
        for (name, day), value in hashes.groupby([rows["monitor"], rows["day"]]).sum().items():
            found[name][int(day) // HOUR_SECONDS] = int(value)
        return dict(found)


def _groups(
    states: dict[str, MonitorState], categories: dict[str, int]
) -> Iterator[dict[str, MonitorState]]:
    """Monitors that resume at the same hour, few enough to fit in memory together."""
    by_start: dict[tuple[int, bool], list[str]] = defaultdict(list)
    for name, state in sorted(states.items()):
        by_start[state.hour, state.fitted].append(name)
    for names in by_start.values():
        group: dict[str, MonitorState] = {}
        series = 0
        for name in names:
            group[name] = states[name]
            series += 1 + categories.get(name, 0)
            if series >= _SERIES_AT_ONCE or len(group) == _MONITORS_AT_ONCE or name == names[-1]:
                yield group
                group, series = {}, 0


class _Detectors:
    def __init__(self, ws: Workspace) -> None:
        self.main = Detector(ws, Scope())
        self.others: dict[tuple[str, ...], Detector] = {}
        self.lock = threading.Lock()


def detector_for(ws: Workspace, scope: Scope) -> Detector:
    """Only the environment chooses the traffic that is watched. Other filters choose incidents."""
    detectors, key = ws.kept(_Detectors), tuple(sorted(set(scope.environment)))
    if not key:
        return detectors.main
    with detectors.lock:
        detector = detectors.others.pop(key, None) or Detector(ws, Scope(environment=key))
        detectors.others = dict([*detectors.others.items(), (key, detector)][-_OTHER_ENVIRONMENTS:])
    return detector


@operation
def as_of(ws: Workspace, scope: Scope) -> datetime:
    """The moment at which incidents are judged."""
    return judged_at(ws, scope).moment


def judged_at(ws: Workspace, scope: Scope) -> AsOf:
    """`until`; else now under `serve`; else the newest verdict, so an old file is not silence."""
    present = ws.verdicts.judged_until()
    if scope.until or ws.serving:
        moment = min(scope.until or present, present)
        return AsOf(moment, moment)
    newest = newest_verdict(ws, Scope(environment=scope.environment)) or present
    moment = min(newest + timedelta(microseconds=1), present)
    hour_end = at_hour(hour_of(newest) + 1)
    return AsOf(moment, hour_end if hour_end <= present else moment)


def newest_verdict(ws: Workspace, scope: Scope) -> datetime | None:
    span = ws.cache.get(("time_span", scope), lambda: ws.verdicts.time_span(scope), MINUTE)
    return span[1] if span else None


def checked(ws: Workspace, scope: Scope, at: AsOf) -> tuple[CheckResult, AsOf]:
    """A check, and the moment that it can speak for: under `serve` it may be a little old."""
    check = detector_for(ws, scope).check(at.horizon)
    return check, AsOf(min(at.moment, check.until), min(at.horizon, check.until))


def watched_monitors(ws: Workspace, scope: Scope, check: CheckResult) -> list[str]:
    wanted = {ws.settings.monitor_name(name) for name in scope.monitor}
    return [name for name in sorted(check.states) if not wanted or name in wanted]

"""Keeps detection up to date with the store, replaying only what has changed.

What is found depends on the stored counts, the settings and the team's decisions alone. Each
check resumes every monitor from its newest checkpoint that those still vouch for.
"""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd

from judgewatch.detection import checkpoints
from judgewatch.detection.checkpoints import Checkpoint, Checkpoints, is_worth_keeping
from judgewatch.detection.epoch import HOUR_SECONDS, at_hour, hour_of
from judgewatch.detection.queries import daily_checksums
from judgewatch.detection.replay import replay
from judgewatch.detection.state import MonitorState, Rules, rules_for
from judgewatch.detection.stats.arrays import DAY
from judgewatch.incidents.handling import accepted_levels, excluded_windows
from judgewatch.model.handling import AcceptedLevel, ExcludedWindow
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings

CHECK_SECONDS = 60
CACHE_FILE = "detection.cache"
_SERIES_AT_ONCE = 256
_MONITORS_AT_ONCE = 64
_QUICK_SECONDS = 0.1
_SLOW_SECONDS = 2
_HISTORY_AFTER = timedelta(minutes=2)
_OTHER_ENVIRONMENTS = 4

Checksums = dict[str, dict[int, int]]  # By monitor, then by the day's first hour.


@dataclass(frozen=True)
class Decisions:
    settings: Settings
    windows: list[ExcludedWindow]
    accepted: list[AcceptedLevel]


@dataclass(frozen=True, eq=False)
class Check:
    """The outcome of one check. Nothing in it is changed afterwards."""

    scope: Scope
    until: datetime
    states: dict[str, MonitorState]
    rules: dict[str, Rules]
    checksums: Checksums
    decisions: Decisions
    revision: int
    rewrites: int
    finished: float  # By the monotonic clock.
    seconds: float


def _stamp(days: dict[int, int], rules: Rules, hour: int) -> str:
    return stable_id(sum(value for day, value in days.items() if day < hour), rules.before(hour))


class Engine:
    """Detection for one choice of environments. With `settings`, it is a trial of them."""

    def __init__(self, ws: Workspace, scope: Scope, settings: Settings | None = None) -> None:
        self._ws, self._scope, self._trial = ws, scope, settings
        is_main = ws.folder is not None and scope == Scope() and settings is None
        self._file = ws.folder.path / CACHE_FILE if ws.folder and is_main else None
        self._lock = threading.Lock()
        self._checkpoints: Checkpoints | None = None
        self._decided: tuple[int, Decisions] | None = None
        self._held_production = False
        self._costs: deque[float] = deque(maxlen=3)
        self.latest: Check | None = None

    def check(self, until: datetime, *, afresh: bool = False, eager: bool = False) -> Check:
        """A check that reaches `until`; under `serve`, one that is moments old will do.

        For production, only an `eager` caller waits for a costly new one, as a routine does.
        """
        is_patient = eager or self._file is None
        if not afresh and (latest := self._reusable(until, self._lock.locked(), is_patient)):
            return latest
        with self._lock:
            if not afresh and (latest := self._reusable(until, False, is_patient)):
                return latest
            self.latest = self._run(max(until, self.latest.until) if self.latest else until)
            return self.latest

    def _reusable(self, until: datetime, busy: bool, is_patient: bool) -> Check | None:
        latest, store = self.latest, self._ws.verdicts
        if not latest or latest.rewrites != store.rewrites or latest.decisions != self._decisions():
            return None
        behind = (until - latest.until).total_seconds()
        if not self._ws.serving:
            return latest if latest.revision == store.revision and behind <= 0 else None
        if behind > 1.5 * CHECK_SECONDS and not busy:
            return None
        changed = store.earliest_change(latest.revision)
        if changed is None or (behind <= 0 and changed >= latest.until):
            return latest
        age, usual_cost = time.monotonic() - latest.finished, min(self._costs)
        if latest.until - changed > _HISTORY_AFTER and usual_cost < _SLOW_SECONDS:
            # Someone is sending history and wants to see it, though not at the cost of sending it.
            return latest if _SLOW_SECONDS < latest.seconds > age else None
        # Checking again may take no more than a tenth of the server's time.
        is_due = is_patient and not busy and age >= min(10 * usual_cost, CHECK_SECONDS)
        return latest if usual_cost > _QUICK_SECONDS and not is_due else None

    def _decisions(self) -> Decisions:
        ws, known = self._ws, self._decided
        settings, revision = self._trial or ws.settings, ws.state.revision
        if known is None or known[0] != revision or known[1].settings is not settings:
            known = (revision, Decisions(settings, excluded_windows(ws), accepted_levels(ws)))
            self._decided = known
        return known[1]

    def _run(self, until: datetime) -> Check:
        started, ws = time.monotonic(), self._ws
        revision, rewrites, decided = ws.verdicts.revision, ws.verdicts.rewrites, self._decisions()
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
            self._checkpoints = checkpoints.load(self._file) if self._file else {}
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
            checkpoints.save(self._file, self._checkpoints)
        finished = time.monotonic()
        self._costs.append(finished - started)
        return Check(
            self._scope, until, states, rules, checksums, decided, revision, rewrites,
            finished, finished - started,
        )  # fmt: skip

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


class _Engines:
    def __init__(self, ws: Workspace) -> None:
        self.main = Engine(ws, Scope())
        self.others: dict[tuple[str, ...], Engine] = {}
        self.lock = threading.Lock()


def engine_for(ws: Workspace, scope: Scope) -> Engine:
    """Only the environment chooses the traffic that is watched. Other filters choose incidents."""
    engines, key = ws.kept(_Engines), tuple(sorted(set(scope.environment)))
    if not key:
        return engines.main
    with engines.lock:
        engine = engines.others.pop(key, None) or Engine(ws, Scope(environment=key))
        engines.others = dict([*engines.others.items(), (key, engine)][-_OTHER_ENVIRONMENTS:])
    return engine

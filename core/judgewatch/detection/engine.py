"""Keeps detection up to date with the store, replaying only what has changed.

What is found depends on the stored counts, the settings and the team's decisions alone. Each
check resumes every monitor from its newest checkpoint that those still vouch for.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import ParamSpec

import pandas as pd

from judgewatch.causes.baselines import accepted_levels, excluded_windows
from judgewatch.detection.checkpoints import Checksums, Resumer, stamp_of
from judgewatch.detection.queries import daily_checksums
from judgewatch.detection.references import drop_stale_references, follow_references
from judgewatch.detection.replay import replay
from judgewatch.detection.shift_replay import replay_shifts
from judgewatch.detection.state import (
    MonitorState,
    Rules,
    ShiftState,
    rules_for,
)
from judgewatch.detection.stats.arrays import DAY, HOUR_SECONDS, at_hour, hour_of
from judgewatch.detection.training_hours import Known
from judgewatch.model.errors import UnavailableError
from judgewatch.model.handling import AcceptedLevel, ExcludedWindow
from judgewatch.model.incident import AsOf
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch.store import hourly
from judgewatch.store.changes import note_lag

CHECK_SECONDS = 60
CACHE_FILE, SHIFTS_FILE = "detection.cache", "detection-shifts.cache"
_SLICES_OF_A_MONITOR = 16  # As the memory of so many full series.
_OTHER_ENVIRONMENTS = 4

P = ParamSpec("P")
_log = logging.getLogger(__name__)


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
    shifts: dict[str, ShiftState]
    rules: dict[str, Rules]
    checksums: Checksums
    summed: Checksums  # The same, changing with the hourly sums too.
    decisions: CheckInputs
    revision: int
    rewrites: int
    finished: float  # By the cache's clock.

    @property
    def known(self) -> Known:
        return Known(self.states, self.shifts, self.rules, self.until)

    def stamp(self, monitor: str, moment: datetime) -> str:
        """Changes with the monitor's hourly sums, and with all that its baselines rest on."""
        day = hour_of(moment) // DAY * DAY
        days = self.summed[monitor]
        sums_of_the_day = days.get(day, 0) - self.checksums[monitor].get(day, 0)
        return stable_id(stamp_of(days, self.rules[monitor], day), sums_of_the_day)


class Detector:
    """Detection for one choice of environments. With `settings`, it is a trial of them."""

    def __init__(self, ws: Workspace, scope: Scope, settings: Settings | None = None) -> None:
        self._ws, self._scope, self._trial = ws, scope, settings
        is_main = ws.folder is not None and scope == Scope() and settings is None
        folder = ws.folder.path if ws.folder and is_main else None
        self._rates = Resumer(folder and folder / CACHE_FILE, MonitorState)
        self._shifts = Resumer(folder and folder / SHIFTS_FILE, ShiftState)
        self._lock = threading.Lock()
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
        sizes = {name: 1 + len(kinds[name].names) if name in kinds else 1 for name in checksums}
        replay_rates = partial(replay, ws, self._scope, rules=rules, until=until)
        states = self._rates.advance(checksums, rules, sizes, today, replay_rates)
        _unless_full(hourly.sum_slices, ws.verdicts, hour_of(until))
        shifts, summed = self._advance_shifts(checksums, rules, until)
        # Under `serve` a routine of its own reads the text, so that no check waits for it.
        if not ws.serving and self._trial is None and self._scope == Scope():
            _unless_full(follow_references, ws, Known(states, shifts, rules, until))
            shifts, summed = self._advance_shifts(checksums, rules, until, (shifts, summed))
        return CheckResult(
            self._scope,
            until,
            states,
            shifts,
            rules,
            checksums,
            summed,
            decided,
            revision,
            rewrites,
            ws.cache.clock(),
        )

    def _advance_shifts(
        self,
        checksums: Checksums,
        rules: dict[str, Rules],
        until: datetime,
        known: tuple[dict[str, ShiftState], Checksums] | None = None,
    ) -> tuple[dict[str, ShiftState], Checksums]:
        stamps = hourly.stamps(self._ws.verdicts)
        summed = {
            name: {day: value + stamps.get((name, day), 0) for day, value in days.items()}
            for name, days in checksums.items()
        }
        if known and known[1] == summed:
            return known
        advance = partial(replay_shifts, self._ws, self._scope, rules=rules, until=until)
        sizes, today = dict.fromkeys(summed, _SLICES_OF_A_MONITOR), hour_of(until) // DAY * DAY
        return self._shifts.advance(summed, rules, sizes, today, advance), summed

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


def _unless_full(write: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
    """A full disk must not stop the checks on whole monitors."""
    try:
        write(*args, **kwargs)
    except UnavailableError as error:
        _log.warning("Slices, scores and references of the newest hours must wait: %s", error)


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


def score_references(ws: Workspace) -> None:
    """Not by a check that an import has outrun: it may not know of the faults in those hours."""
    check = detector_for(ws, Scope()).latest
    if check and check.rewrites == ws.verdicts.rewrites:
        follow_references(ws, check.known)
    else:
        drop_stale_references(ws)

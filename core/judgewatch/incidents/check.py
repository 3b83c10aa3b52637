"""The check that `serve` runs every minute, and whether it is still running."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from judgewatch.detection.coverage import State, series_watch
from judgewatch.detection.engine import CHECK_SECONDS, detector_for, newest_verdict
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.runtime.operations import name_of, operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.changes import note_lag
from judgewatch.store.state import Collection

STALE_AFTER = timedelta(seconds=5 * CHECK_SECONDS)
_PATIENCE = timedelta(seconds=10)


@dataclass(frozen=True)
class _LastCheck:
    at: datetime
    seconds: float
    series: int


@dataclass(frozen=True, kw_only=True)
class DetectionStatus:
    serving: bool
    last_check: datetime | None  # When the loop last finished, in this run or an earlier one.
    check_seconds: float | None
    series: int | None
    stale: bool  # Nothing has been checked lately, so nobody would be paged.
    problem: str | None  # Why the newest check failed.
    newest_verdict: datetime | None
    sentence: str


def _last_checks(ws: Workspace) -> Collection[_LastCheck]:
    return ws.state.collection("detection_check", _LastCheck, ticking=True)


class _Progress:
    def __init__(self, _: Workspace) -> None:
        self.started, self.has_begun = now(), False
        self.states: dict[str, State] = {}


def monitor_states(ws: Workspace) -> dict[str, State]:
    """As of the last check, so it answers while detection hangs."""
    return ws.kept(_Progress).states


def run_check(ws: Workspace) -> None:
    """Also lists the incidents, so that pages find their causes ready."""
    progress = ws.kept(_Progress)
    started, progress.has_begun = time.monotonic(), True
    check = detector_for(ws, Scope()).check(ws.verdicts.judged_until(), afresh=True)
    incidents(ws, Scope())
    watches = series_watch(ws, Scope())
    progress.states = {one.monitor: one.state for one in watches if one.category is None}
    series = sum(len(state.categories) for state in check.states.values())
    _last_checks(ws).put("last", _LastCheck(now(), time.monotonic() - started, series))


@operation
def is_first_check_slow(ws: Workspace) -> bool:
    """Whether pages should go on without detection. Until that is plain, it waits."""
    progress, detector = ws.kept(_Progress), detector_for(ws, Scope())
    while progress.has_begun and detector.latest is None:
        if now() - progress.started > _PATIENCE:
            note_lag()
            return True
        time.sleep(0.05)
    return False


def checked_until(ws: Workspace) -> datetime | None:
    """Reads no verdict, so it answers while they cannot be read."""
    last = _last_checks(ws).get("last")
    return min(last.at, ws.verdicts.complete_until()) if last else None


@operation(route="detection")
def detection_status(ws: Workspace) -> DetectionStatus:
    last, started = _last_checks(ws).get("last"), ws.kept(_Progress).started
    is_fresh = last is not None and now() - last.at <= STALE_AFTER
    delay = ws.verdicts.delay_warning()
    is_held = delay is not None and now() - ws.verdicts.complete_until() > STALE_AFTER
    is_starting = ws.serving and not is_fresh and now() - started <= STALE_AFTER
    is_new = is_starting and now() - started <= timedelta(seconds=CHECK_SECONDS)
    problem = ws.routine_failures.get(name_of(run_check))
    when = f"The last check was on {ws.settings.calendar.say(last.at)}." if last else ""
    if not ws.serving:
        sentence = f"Nothing is checked or sent while `judgewatch serve` is not running. {when}"
    elif is_held:
        sentence = f"Detection is waiting. {delay}"
    elif problem:
        sentence = f"Detection is failing: {problem} {when}"
    elif is_starting:
        sentence = f"The first check since the start is under way. {when}"
    else:
        sentence = when if is_fresh else f"Detection is stale, so incidents may be missed. {when}"
    return DetectionStatus(
        serving=ws.serving,
        last_check=last.at if last else None,
        check_seconds=last.seconds if last else None,
        series=last.series if last else None,
        stale=is_held or not (is_fresh or (is_new and last is None and not problem)),
        problem=problem,
        newest_verdict=newest_verdict(ws, Scope()),
        sentence=sentence.strip(),
    )

"""Replays the store's history at other sensitivities, and lists what each would have raised."""

from dataclasses import dataclass, replace

from pydantic import ValidationError

from judgewatch.detection.engine import CheckResult, Detector, checked, judged_at, watched_monitors
from judgewatch.detection.findings import findings_in
from judgewatch.detection.stats.arrays import DAY, WEEK, hour_of
from judgewatch.incidents.lifecycle import as_incidents
from judgewatch.model.errors import UsageError
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.detection import DetectionSettings
from judgewatch.settings.schema import Settings

_MOST_TRIALS = 8


@dataclass(frozen=True, kw_only=True)
class Backtest:
    false_alarms: float
    in_force: bool
    series_weeks: float  # Of history that had a baseline.
    expected_false_alarms: float  # False drops that the setting allows for in that much.
    incidents: list[Incident]  # One that the setting in force raised too has the same id.


@operation(route="backtest")
def backtest(ws: Workspace, scope: Scope, false_alarms: tuple[float, ...] = ()) -> list[Backtest]:
    """One row for each sensitivity, the one in force included. It changes and sends nothing."""
    in_force = ws.settings.detection.false_alarms
    levels = sorted({in_force, *(false_alarms or (0.03, 3.0))})
    if len(levels) > _MOST_TRIALS:
        raise UsageError(f"Each setting replays all history. Try at most {_MOST_TRIALS} at a time.")
    trials = {level: _with(ws.settings, level) for level in levels}
    real, at = checked(ws, scope, judged_at(ws, scope))
    weeks = _series_weeks(ws, scope, real, hour_of(at.horizon))
    found = {in_force: findings_in(ws, scope, real, at)}
    for level in set(levels) - {in_force}:
        check = Detector(ws, real.scope.only(*scope.monitor), trials[level]).check(at.horizon)
        found[level] = findings_in(ws, scope, replace(check, scope=real.scope), at)
    return [
        Backtest(
            false_alarms=level,
            in_force=level == in_force,
            series_weeks=weeks,
            expected_false_alarms=level * weeks / 100,
            incidents=sorted(
                as_incidents(ws, scope, found[level], real=found[in_force]),
                key=lambda one: one.detected_at,
            ),
        )
        for level in levels
    ]


def _with(settings: Settings, false_alarms: float) -> Settings:
    try:
        detection = DetectionSettings(
            **settings.detection.model_dump() | {"false_alarms": false_alarms}
        )
    except ValidationError:
        raise UsageError(
            f"false_alarms is {false_alarms}. Give a number from 0.001 to 100."
        ) from None
    return settings.model_copy(update={"detection": detection})


def _series_weeks(ws: Workspace, scope: Scope, check: CheckResult, end: int) -> float:
    start = hour_of(scope.since) if scope.since else 0
    hours = sum(
        int((forecast.learned > 0).sum()) * max(min(day + DAY, end) - max(day, start), 0)
        for monitor in watched_monitors(ws, scope, check)
        for day, forecast in check.states[monitor].forecasts.items()
    )
    return hours / WEEK

"""The deploy gate, which fails while an incident is open or the data is stale."""

from dataclasses import dataclass
from datetime import timedelta

from judgewatch.detection.engine import detector_for
from judgewatch.detection.queries import newest_times
from judgewatch.incidents.lifecycle import incidents_as_of
from judgewatch.incidents.wording import series_name
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.incident import AsOf, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.sender_clock import SLACK
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

_CLOCK_SKEW = timedelta(seconds=SLACK)  # Verdicts dated further ahead are no sign of life.


@dataclass(frozen=True)
class GateResult:
    passed: bool
    reasons: list[str]  # Why not.
    incidents: list[Incident]


@operation(route="gate")
def gate(ws: Workspace, scope: Scope) -> GateResult:
    """Judged as of now. No news is not good news: stale or missing data fails it too."""
    if scope.until and scope.until < now():
        raise UsageError("The gate judges as of now, so it takes no --until in the past.")
    present = ws.verdicts.judged_until()
    detector_for(ws, scope).check(present, afresh=True)
    found = incidents_as_of(ws, scope.during(scope.since, None), AsOf(present, present))
    reasons = [
        f"Open {one.kind} incident {one.id} on {series_name(one.monitor, one.category)}:"
        f" {one.summary}."
        for one in found
        if one.resolved_at is None and one.actionable
    ]
    reasons += _missing_data(ws, scope.during(None, present + _CLOCK_SKEW))
    reasons += filter(None, [ws.verdicts.delay_warning()])
    return GateResult(not reasons, reasons, found)


def _missing_data(ws: Workspace, scope: Scope) -> list[str]:
    """A monitor that is asked for by name must itself be fresh; otherwise any one will do."""
    settings = ws.settings
    newest = newest_times(ws.verdicts, scope)
    named = [settings.monitor_name(name) for name in scope.monitor]
    streams = {f" from {name}": newest.get(name) for name in named}
    reasons = []
    for whose, last in (streams or {"": max(newest.values(), default=None)}).items():
        if last is None:
            reasons.append(f"There is no dated verdict{whose} to judge.")
        elif now() - last > timedelta(minutes=settings.detection.stale_minutes):
            reasons.append(
                f"The data is stale: the newest verdict{whose} is of {settings.calendar.say(last)},"
                f" and detection.stale_minutes is {settings.detection.stale_minutes}."
            )
    return reasons

"""Brings detection's incidents before the sentinel, and says what it makes of them."""

import time
from dataclasses import dataclass

from judgewatch.alerts.policy import EXPLANATIONS, Reason
from judgewatch.alerts.sentinel import Sentinel
from judgewatch.alerts.wording import incident_alert
from judgewatch.detection.engine import Check, engine_for
from judgewatch.incidents.check import checked_until
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.calendar import now
from judgewatch.model.errors import UnavailableError
from judgewatch.model.scope import Scope
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.alerts import Severity

# Asking for incidents can set off a check, so a slow answer earns a rest until the next one.
_REST_PER_SECOND_OF_WORK = 10
_LONGEST_REST_SECONDS = 60


@dataclass
class _Rest:
    until: float = 0
    after: Check | None = None


def _rest(_: Workspace) -> _Rest:
    return _Rest()


def review_incidents(ws: Workspace) -> None:
    rest, engine, began = ws.kept(_rest), engine_for(ws, Scope()), time.monotonic()
    if began < rest.until and engine.latest is rest.after:
        return
    ws.kept(Sentinel).review(incidents(ws, Scope()), now())
    worked = time.monotonic() - began
    rest.until = began + min(worked * _REST_PER_SECOND_OF_WORK, _LONGEST_REST_SECONDS)
    rest.after = engine.latest


def watch_the_checks(ws: Workspace) -> None:
    """On its own thread, since it must go on when the other hangs."""
    sentinel = ws.kept(Sentinel)
    try:
        checked_at = checked_until(ws)
    except UnavailableError:
        checked_at = sentinel.reviewed_at
    sentinel.note_last_check(checked_at, now(), ws.verdicts.delay_warning())


@dataclass(frozen=True, kw_only=True)
class AlertDecision:
    incident_id: str
    title: str
    firing: bool
    reason: Reason
    explanation: str
    level: Severity | None  # None while it does not fire.
    targets: tuple[str, ...]


@operation(route="alerts/list")
def alert_decisions(ws: Workspace) -> list[AlertDecision]:
    """Why each open incident does or does not fire. Without `serve`: what would happen."""
    found = incidents(ws, Scope())
    assessment = ws.kept(Sentinel).preview(found, now())
    firing, outage = assessment.memory.firing, assessment.memory.outage
    decisions = []
    for incident in found:
        if reason := assessment.reasons.get(incident.id):
            alert = firing.get(outage.id if outage and reason == "pipeline" else incident.id)
            explanation = EXPLANATIONS[reason]
            if alert and not alert.targets:
                explanation += " No target takes it, so it shows only on /metrics."
            decisions.append(
                AlertDecision(
                    incident_id=incident.id,
                    title=incident_alert(incident, ws.settings).title,
                    firing=alert is not None,
                    reason=reason,
                    explanation=explanation,
                    level=alert.level if alert else None,
                    targets=alert.targets if alert else (),
                )
            )
    return decisions

"""The one lifecycle of incidents. Sources report findings; this lists, accepts and withdraws."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from judgewatch.agreement.incidents import agreement_findings
from judgewatch.causes.baselines import accepted_levels
from judgewatch.detection.engine import judged_at
from judgewatch.detection.findings import detector_findings
from judgewatch.incidents.ledger import Ledger
from judgewatch.model.incident import AsOf, Finding, Incident
from judgewatch.model.scope import Scope
from judgewatch.remedies.canary_incidents import canary_findings
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

# A source gives all that it has ever found for the scope's monitors and environments, as known
# at the scope's end. It is asked every few seconds, so it caches its work.
Source = Callable[[Workspace, Scope, AsOf], list[Finding]]
INCIDENT_SOURCES: tuple[Source, ...] = (detector_findings, agreement_findings, canary_findings)


@operation(route="incidents")
def incidents(ws: Workspace, scope: Scope) -> list[Incident]:
    """Those open at any time in the period, as known at its end: open ones first, then newest."""
    return incidents_as_of(ws, scope, judged_at(ws, scope))


@operation
def open_agreement_incidents(ws: Workspace, scope: Scope) -> list[Incident]:
    """Apart from the list of all incidents, which may have to wait for the detector."""
    found = as_incidents(ws, scope, agreement_findings(ws, scope, judged_at(ws, scope)))
    return [one for one in found if one.resolved_at is None]


def incidents_as_of(ws: Workspace, scope: Scope, at: AsOf) -> list[Incident]:
    findings = [finding for source in INCIDENT_SOURCES for finding in source(ws, scope, at)]
    return as_incidents(ws, scope, findings, complete_at=None if scope.until else at.moment)


def as_incidents(
    ws: Workspace, scope: Scope, findings: Sequence[Finding], complete_at: datetime | None = None
) -> list[Incident]:
    """Give findings their ids, apply what was accepted, and keep those in scope.

    With `complete_at` they are all that is found at that moment. The ledger then remembers them,
    and withdraws the incidents that are missing. A trial or a look into the past changes nothing.
    """
    settings, ledger = ws.settings, ws.kept(Ledger)
    wanted = {settings.monitor_name(name) for name in scope.monitor}
    accepted = {
        level.incident_id: level.accepted_at
        for level in accepted_levels(ws)
        if scope.until is None or level.accepted_at < scope.until
    }
    watched = [
        one
        for one in findings
        if not settings.monitor(one.monitor).retired and (not wanted or one.monitor in wanted)
    ]
    named = ledger.identify(watched, scope, complete_at)
    listed = []
    for known, finding in named.items():
        is_elsewhere = scope.service and finding.service not in (None, *scope.service)
        if is_elsewhere or not _reaches(finding.resolved, scope):
            continue
        incident = finding.describe()
        resolved = incident.resolved_at
        if (at := accepted.get(known)) and not incident.traits.has_baseline:
            resolved = min(at, resolved or at)
        level = settings.alerts.level_of(settings.monitor(incident.monitor), incident.traits.level)
        if _reaches(resolved, scope):
            level = level if incident.actionable else "none"
            listed.append(replace(incident, id=known, resolved_at=resolved, level=level))
    if complete_at:
        ledger.save(listed)
    return sorted(
        listed, key=lambda i: (i.resolved_at is not None, -i.detected_at.timestamp(), i.id)
    )


def _reaches(resolved: datetime | None, scope: Scope) -> bool:
    return resolved is None or scope.since is None or resolved > scope.since

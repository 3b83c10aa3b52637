"""Everything that an incident's own page shows beside the incident."""

from dataclasses import dataclass

from judgewatch.causes.comparison import (
    Breakdown,
    comparisons,
    slice_comparisons,
    volume_comparison,
)
from judgewatch.causes.explain import attribution
from judgewatch.causes.traffic import background, incident_scope, read_traffic
from judgewatch.incidents.passed import (
    Passed,
    Reading,
    count_passed,
    incident_segments,
    worth_reading,
)
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Detail:
    comparisons: list[Breakdown]
    readings: list[Reading]
    passed: Passed
    segmented: bool  # Allowed verdicts carry the incident's category too.


@operation
def incident_detail(ws: Workspace, incident: Incident, scope: Scope) -> Detail:
    period = incident.started_at, incident.ended_at
    key = ("incident_detail", incident.id, incident.category, period, incident.cause.kind, scope)
    return ws.cache.get(key, lambda: _detail(ws, incident, scope), MINUTE)


def _detail(ws: Workspace, incident: Incident, scope: Scope) -> Detail:
    during = incident_scope(incident, scope)
    has_rate = incident.traits.measure in ("block_rate", "unchecked_rate")
    everywhere = scope.only(incident.monitor).during(during.since, during.until)
    known = background(ws, everywhere)
    traffic = read_traffic(ws, incident, everywhere, known) if has_rate else None
    found = attribution(incident, traffic) if traffic else None
    compared = comparisons(incident, found) if found else []
    if incident.traits.measure == "block_rate" and not incident.category:
        compared += slice_comparisons(ws, incident, everywhere)
        compared.sort(key=lambda one: one.dimension not in (incident.slice or ()))
    suspect = found.ranking.best if found and not incident.slice else None
    return Detail(
        comparisons=volume_comparison(ws, incident, scope)
        if incident.traits.is_silence
        else compared,
        readings=worth_reading(ws, incident, during, suspect),
        passed=count_passed(ws, incident, during),
        segmented=bool(incident_segments(ws, incident)),
    )

"""What got through during an incident: how much, and the verdicts most worth reading."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from judgewatch.causes.stats.ranking import RankedSuspect
from judgewatch.causes.traffic import BASELINE
from judgewatch.incidents.queries import Candidates, Rows
from judgewatch.model.decision import Decision
from judgewatch.model.incident import Dimension, Incident
from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.model.verdict import unpack_categories
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.workspace import Workspace

_READINGS = 8
_FOR_ONE_REASON = 4


@dataclass(frozen=True, kw_only=True)
class Reading:
    reason: str
    verdict_id: str
    time: datetime
    decision: Decision
    score: float | None
    explanation: str | None
    content: str | None
    error_type: str | None
    item_id: str | None
    trace_id: str | None
    span_id: str | None


@dataclass(frozen=True)
class Passed:
    """Counts of the verdicts that did not block."""

    allowed: int
    unchecked: int


def worth_reading(
    ws: Workspace, incident: Incident, during: Scope, finding: RankedSuspect | None
) -> list[Reading]:
    """Likely misses, from where the cause points. For a spike, the blocks instead."""
    suspects = (finding.suspect, finding.within) if finding else ()
    where: dict[Dimension, tuple[str, ...]] = {
        one.dimension: one.values for one in suspects if one and not one.deployed
    }
    narrowed = [name for label in where.pop("category", ()) for name in label.split(" + ")]
    candidates = Candidates(
        store=ws.verdicts,
        scope=during,
        decisions=_decisions(incident),
        categories=[] if NOT_SET in narrowed else narrowed or _categories(ws, incident),
        where=where,
    )
    before = during.during(incident.started_at - BASELINE, incident.started_at)
    by_reason = {}
    if incident.traits.to_read != "block":
        by_reason = {
            "This monitor used to block this text": candidates.blocked_before(before),
            "Its score is among the nearest to a block": candidates.nearest_to_blocking(before),
            "Another monitor blocked this item": candidates.blocked_by_others(),
        }
    ranked = [
        (reason, row)
        for part in (slice(_FOR_ONE_REASON), slice(_FOR_ONE_REASON, None))
        for reason, rows in by_reason.items()
        for row in _distinct(rows)[part]
    ]
    ranked += [("Picked at random", row) for row in candidates.arbitrary()]
    chosen: dict[str, Reading] = {}
    for reason, row in ranked:
        chosen.setdefault(_text(row), Reading(reason=reason, **row))
    return list(chosen.values())[:_READINGS]


def _text(row: dict[str, Any]) -> str:
    return str(row["content"] or row["verdict_id"])


def _distinct(rows: Rows) -> Rows:
    firsts: dict[str, dict[str, Any]] = {}
    for row in rows:
        firsts.setdefault(_text(row), row)
    return list(firsts.values())


def _decisions(incident: Incident) -> tuple[Decision, ...]:
    if incident.traits.to_read == "block":
        return ("block",)
    if incident.traits.to_read == "unchecked" or incident.cause.kind == "errors":
        return ("error", "undecided")
    return ("allow",)


def _categories(ws: Workspace, incident: Incident) -> tuple[str, ...]:
    """A finding is named only on blocks, so any other verdict may be a miss of it."""
    return incident_segments(ws, incident) or (
        (incident.category,) if incident.traits.to_read == "block" and incident.category else ()
    )


def incident_segments(ws: Workspace, incident: Incident) -> tuple[str, ...]:
    known = monitor_categories(ws).get(incident.monitor)
    if incident.category is None or known is None or known.kind != "segment":
        return ()
    return (incident.category, *incident.also_categories)


def count_passed(ws: Workspace, incident: Incident, during: Scope) -> Passed:
    counts = ws.verdicts.counts(during, ("categories",), folded=True)
    if segments := set(incident_segments(ws, incident)):
        its = [bool(segments & set(unpack_categories(one))) for one in counts["categories"]]
        counts = counts[np.array(its, bool)]
    return Passed(int(counts["allowed"].sum()), int((counts["errors"] + counts["undecided"]).sum()))

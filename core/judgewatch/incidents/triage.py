"""Lists incidents with their handling, worst first, and records what people do about them."""

from dataclasses import dataclass, replace
from datetime import datetime

from judgewatch.causes.baselines import handling_records, handlings
from judgewatch.causes.traffic import incident_end
from judgewatch.incidents.lifecycle import Ledger, incidents, incidents_as_of
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.handling import (
    AcceptedLevel,
    Action,
    Handling,
    Outcome,
    Verb,
    need_offset,
    who,
)
from judgewatch.model.incident import AsOf, Incident
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.scope import Scope
from judgewatch.model.text import clean_name, clean_text
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

_SHORTEST_PREFIX = 4


@dataclass(frozen=True, kw_only=True)
class Handled:
    incident: Incident
    handling: Handling
    muted: bool
    withdrawn_at: datetime | None = None  # Since when it is no longer found.

    @property
    def is_open(self) -> bool:
        return self.incident.resolved_at is None

    @property
    def needs_attention(self) -> bool:
        return self.is_open and self.incident.actionable and not self.muted


@operation
def handled_incidents(ws: Workspace, scope: Scope) -> list[Handled]:
    """Open ones by how much of the monitor's work is lost, then resolved ones, newest first."""
    known, moment = handlings(ws), now()
    found = [_handled(incident, known, moment) for incident in incidents(ws, scope)]
    return sorted(
        found,
        key=lambda one: (
            one.needs_attention,
            one.is_open,
            one.is_open and _severity(one.incident),
            one.incident.started_at,
        ),
        reverse=True,
    )


def _handled(incident: Incident, known: dict[str, Handling], moment: datetime) -> Handled:
    handling = known.get(incident.id) or Handling(incident_id=incident.id)
    return Handled(incident=incident, handling=handling, muted=handling.is_muted(moment))


def _severity(incident: Incident) -> float:
    expected, observed = incident.expected_rate, incident.observed_rate
    kind = incident.traits
    if kind.is_silence:
        return 1.0
    if kind.measure == "bad_output":
        return 1 - (expected or 0) / observed if observed else 0.5
    if kind.is_of_a_mean:
        return 0.2
    if kind.rises:
        return (observed or 0.0) if kind.measure == "unchecked_rate" else 0.0
    return max(1 - observed / expected, 0.0) if expected and observed is not None else 0.5


@operation(route="incidents/{id}")
def find_incident(ws: Workspace, id: str, environment: tuple[str, ...] = ()) -> Handled:
    """By its id, or by enough of the id's beginning. A withdrawn one is found too."""
    scope = Scope(environment=environment)
    found = {one.id: one for one in incidents(ws, scope)}
    every = {*found, *ws.kept(Ledger).entries(scope)}
    is_prefix = id not in every and len(id) >= _SHORTEST_PREFIX
    matches = [one for one in every if one == id or (is_prefix and one.startswith(id))]
    if len(matches) > 1:
        raise UsageError(
            f"{len(matches)} incidents have an id that starts {id!r}. Give more of it."
        )
    if not matches:
        raise UsageError(
            f"No incident has the id {id!r}. It may belong to another environment."
            " See `judgewatch incidents`."
        )
    (id,) = matches
    if id not in found and not ws.serving:
        # The gate or a server may have found it after the newest verdict, as with a silence.
        present = ws.verdicts.judged_until()
        found = {one.id: one for one in incidents_as_of(ws, scope, AsOf(present, present))}
    if id in found:
        return _handled(found[id], handlings(ws), now())
    entry = ws.kept(Ledger).entries(scope)[id]
    entry = replace(entry, withdrawn=entry.withdrawn or now())
    return replace(_handled(entry.incident(id), handlings(ws), now()), withdrawn_at=entry.withdrawn)


@operation(route="incidents/{id}/{verb}", method="POST")
def act_on_incident(
    ws: Workspace,
    id: str,
    verb: Verb,
    by: str = ANONYMOUS,
    text: str | None = None,
    assignee: str | None = None,
    until: datetime | None = None,
    outcome: Outcome | None = None,
    environment: tuple[str, ...] = (),
) -> Handling:
    action = Action(
        verb=verb,
        by=by,
        at=now(),
        text=text,
        assignee=assignee if verb == "assign" else None,
        until=until if verb == "mute" else None,
        outcome=outcome if verb == "close" else None,
    )
    return record_action(ws, find_incident(ws, id, environment).incident, action)


@operation
def incident_window(ws: Workspace, incident: Incident, scope: Scope) -> tuple[datetime, datetime]:
    return incident.started_at, incident_end(ws, incident, scope)


def record_action(ws: Workspace, incident: Incident, action: Action) -> Handling:
    action = replace(
        action,
        by=who(action.by),
        text=clean_text(action.text or "").strip() or None,
        assignee=clean_name(action.assignee or "") or None,
    )
    _check(action, incident)
    changes = _changes(ws, incident, action)

    def apply(known: Handling | None) -> Handling:
        known = known or Handling(incident_id=incident.id)
        if action.verb == "reopen" and not known.closed_as:
            raise UsageError(f"Nobody closed incident {incident.id}, so there is nothing to undo.")
        return replace(known, history=(*known.history, action), **changes)  # type: ignore[arg-type]

    return handling_records(ws).update(incident.id, apply)


def _check(action: Action, incident: Incident) -> None:
    if action.verb == "comment" and not action.text:
        raise UsageError("The comment is empty. Write something.")
    if action.verb == "mute" and need_offset(action.until or action.at, "until") <= action.at:
        raise UsageError("Say when the mute ends, with a time in the future.")
    if action.verb == "close" and action.outcome is None:
        raise UsageError("Close it as one of: real, expected, false_alarm.")
    if action.verb == "accept" and incident.resolved_at:
        raise UsageError(f"Incident {incident.id} is resolved, so it has no new level to accept.")
    if _accepts_level(action, incident) and not action.text:
        raise UsageError(
            "This incident is still open, so this makes its level the usual one. Give a reason."
        )


def _accepts_level(action: Action, incident: Incident) -> bool:
    """An open incident that is dismissed must end, or it would hide the series' next fault."""
    dismissed = action.verb == "close" and action.outcome != "real"
    return incident.resolved_at is None and (action.verb == "accept" or dismissed)


def _changes(ws: Workspace, incident: Incident, action: Action) -> dict[str, object]:
    if _accepts_level(action, incident):
        return {"closed_as": action.outcome or "expected", "accepted": _level(ws, incident, action)}
    by_verb: dict[str, dict[str, object]] = {
        "acknowledge": {"acknowledged_by": action.by},
        "assign": {"assignee": action.assignee},
        "mute": {"muted_until": action.until},
        "unmute": {"muted_until": None},
        "close": {"closed_as": action.outcome},
        "reopen": {"closed_as": None, "accepted": None},
    }
    return by_verb.get(action.verb, {})


def _level(ws: Workspace, incident: Incident, action: Action) -> AcceptedLevel:
    # Without `serve`, incidents are judged as of the newest verdict, which may be long ago.
    span = None if ws.serving else ws.verdicts.time_span(Scope())
    moment = min(action.at, max(span[1], incident.detected_at)) if span else action.at
    return AcceptedLevel(
        incident_id=incident.id,
        kind=incident.kind,
        subkind=incident.subkind,
        monitor=incident.monitor,
        category=incident.category,
        also_categories=incident.also_categories,
        service=incident.service,
        started_at=incident.started_at,
        accepted_at=moment,
        slices=incident.flagged_slices if incident.slice or incident.category else (),
    )

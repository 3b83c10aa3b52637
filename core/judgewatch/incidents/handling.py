"""Checks what a person does about an incident, and adds it to the incident's history."""

from dataclasses import replace

from judgewatch.causes.baselines import handling_records
from judgewatch.model.errors import UsageError
from judgewatch.model.handling import (
    AcceptedLevel,
    Action,
    Handling,
    need_offset,
    who,
)
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import clean_name, clean_text
from judgewatch.runtime.workspace import Workspace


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
    )

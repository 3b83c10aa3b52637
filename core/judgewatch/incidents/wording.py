"""An incident and its handling in words, the same on the page and on the command line."""

from judgewatch.model.calendar import Calendar
from judgewatch.model.handling import Action, Handling
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.slice import slice_words

WITHDRAWN = "With late verdicts or changed settings, it is no longer found."


def series_name(monitor: str, category: str | None) -> str:
    return f"{monitor} / {category}" if category else monitor


def headline(incident: Incident) -> str:
    name = series_name(incident.monitor, incident.category)
    place = f" in {incident.service}" if incident.service else ""
    if incident.slice and not incident.traits.is_silence:
        place = f" in {slice_words(incident.slice)}"
    kind = incident.traits
    return f"{name} {kind.happened if incident.resolved_at else kind.happening}{place}"


def handling_labels(handling: Handling, calendar: Calendar, *, muted: bool) -> list[str]:
    """Short labels for where an incident stands with the team."""
    until = handling.muted_until
    labels = (
        handling.closed_as and f"Closed as {handling.closed_as.replace('_', ' ')}",
        handling.accepted and "New level accepted",
        until and muted and f"Muted until {calendar.say(until)}",
        handling.assignee and f"Assigned to {handling.assignee}",
        handling.acknowledged_by and f"Acknowledged by {handling.acknowledged_by}",
    )
    return [label for label in labels if label]


def action_words(action: Action, calendar: Calendar) -> str:
    """One step of an incident's history, without its comment."""
    words = {
        "acknowledge": "acknowledged it",
        "assign": f"assigned it to {action.assignee or 'nobody'}",
        "comment": "commented",
        "mute": f"muted it until {action.until and calendar.say(action.until)}",
        "unmute": "unmuted it",
        "close": f"closed it as {(action.outcome or '').replace('_', ' ')}",
        "accept": "accepted the new level",
        "reopen": "reopened it",
    }
    return f"{calendar.say(action.at)}: {action.by} {words[action.verb]}"


def filter_note(scope: Scope) -> str | None:
    shown = "; ".join(map(str, scope.narrowing))
    return (
        f"Listed: incidents that touch {shown}. Their figures are of all that they touch."
        if shown
        else None
    )

"""What the team does about an incident, and the periods that it keeps out of baselines."""

from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches

from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.handling import AcceptedLevel, Action, ExcludedWindow, Handling
from judgewatch.model.incident import Incident
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.scope import Scope
from judgewatch.model.text import clean_name, clean_text
from judgewatch.model.verdict import stable_id
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection

SHORT_ID = 8


def _handlings(ws: Workspace) -> Collection[Handling]:
    return ws.state.collection("handling", Handling)


def _windows(ws: Workspace) -> Collection[ExcludedWindow]:
    return ws.state.collection("excluded_window", ExcludedWindow)


@operation
def handlings(ws: Workspace) -> dict[str, Handling]:
    """By incident id. An incident that nobody has touched has no entry."""
    return _handlings(ws).all()


def accepted_levels(ws: Workspace) -> list[AcceptedLevel]:
    """Oldest first, under today's monitor names."""
    levels = [
        replace(level, monitor=ws.settings.monitor_name(level.monitor))
        for handling in handlings(ws).values()
        if (level := handling.accepted)
    ]
    return sorted(levels, key=lambda level: level.accepted_at)


def with_acceptances(ws: Workspace, found: list[Incident], as_of: datetime) -> list[Incident]:
    """Resolve the accepted ones, for sources of incidents that have no baseline to relearn."""
    accepted = {level.incident_id: level.accepted_at for level in accepted_levels(ws)}
    return [
        replace(one, resolved_at=min(at, one.resolved_at or at))
        if (at := accepted.get(one.id)) and at <= as_of
        else one
        for one in found
    ]


def record_action(ws: Workspace, incident: Incident, action: Action) -> Handling:
    """Check an action against the incident, and add it to the incident's history."""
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

    return _handlings(ws).update(incident.id, apply)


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
        monitor=incident.monitor,
        category=incident.category,
        also_categories=incident.also_categories,
        service=incident.service,
        started_at=incident.started_at,
        accepted_at=moment,
    )


@operation(route="excluded-windows")
def excluded_windows(ws: Workspace) -> list[ExcludedWindow]:
    """Oldest first, under today's monitor names."""
    windows = [
        replace(window, monitor=window.monitor and ws.settings.monitor_name(window.monitor))
        for window in _windows(ws).all().values()
    ]
    return sorted(windows, key=lambda window: window.start)


@operation(route="excluded-windows/add", method="POST")
def exclude_window(
    ws: Workspace,
    start: datetime,
    end: datetime,
    reason: str,
    monitor: str | None = None,
    category: str | None = None,
    by: str = ANONYMOUS,
) -> ExcludedWindow:
    """Keep a period out of baselines. It may lie in the future, as a planned load test does."""
    if need_offset(start, "start") >= need_offset(end, "end"):
        raise UsageError("The window must start before it ends. Swap the two times.")
    if not reason.strip():
        raise UsageError("Give a reason for excluding the window, such as 'load test'.")
    monitor, category = known_monitor(ws, monitor), clean_name(category or "") or None
    if category and not monitor:
        raise UsageError("A category belongs to a monitor. Name the monitor too.")
    window = ExcludedWindow(
        id=stable_id(start.timestamp(), end.timestamp(), monitor, category)[:SHORT_ID],
        start=start,
        end=end,
        monitor=monitor,
        category=category,
        reason=clean_text(reason).strip(),
        by=who(by),
        at=now(),
    )
    _windows(ws).put(window.id, window)
    return window


@operation(route="excluded-windows/remove", method="POST")
def remove_excluded_window(ws: Workspace, id: str) -> ExcludedWindow:
    window = _windows(ws).get(clean_name(id))
    if window is None:
        raise UsageError(f"No excluded window has the id {id!r}. See `judgewatch exclude list`.")
    _windows(ws).delete(window.id)
    return window


def who(name: str) -> str:
    return clean_name(name) or ANONYMOUS


def need_offset(moment: datetime, what: str) -> datetime:
    if moment.tzinfo is None:
        raise UsageError(f"{what} needs an offset, as in 2026-03-09T06:30:00+00:00.")
    return moment


def known_monitor(ws: Workspace, name: str | None) -> str | None:
    """Refuse a misspelt name, which would otherwise be stored and never match anything."""
    if not name:
        return None
    name = ws.settings.monitor_name(clean_name(name))
    known = {*monitor_categories(ws), *ws.settings.monitors}
    if known and name not in known:
        close = get_close_matches(name, known, n=1)
        hint = (
            f"Did you mean {close[0]!r}?" if close else "List it in judgewatch.toml if it is new."
        )
        raise UsageError(f"No monitor is called {name!r}. {hint}")
    return name

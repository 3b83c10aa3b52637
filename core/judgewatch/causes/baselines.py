"""Stores what shapes baselines: incidents' handling, accepted levels and excluded windows."""

from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches

from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.handling import (
    SHORT_ID,
    AcceptedLevel,
    ExcludedWindow,
    Handling,
    need_offset,
    who,
)
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.text import clean_name, clean_text
from judgewatch.model.verdict import stable_id
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection
from judgewatch.store.writer import ALWAYS


def handling_records(ws: Workspace) -> Collection[Handling]:
    """An accepted level is stored with its incident's handling."""
    return ws.state.collection("handling", Handling)


def _windows(ws: Workspace) -> Collection[ExcludedWindow]:
    return ws.state.collection("excluded_window", ExcludedWindow)


def handlings(ws: Workspace) -> dict[str, Handling]:
    """By incident id. An incident that nobody has touched has no entry."""
    return ws.cache.get("handlings", handling_records(ws).all, MINUTE, until=ALWAYS)


def accepted_levels(ws: Workspace) -> list[AcceptedLevel]:
    """Oldest first, under today's monitor names."""
    levels = [
        replace(level, monitor=ws.settings.monitor_name(level.monitor))
        for handling in handlings(ws).values()
        if (level := handling.accepted)
    ]
    return sorted(levels, key=lambda level: level.accepted_at)


@operation(route="excluded-windows")
def excluded_windows(ws: Workspace) -> list[ExcludedWindow]:
    """Oldest first, under today's monitor names."""
    windows = [
        replace(window, monitor=window.monitor and ws.settings.monitor_name(window.monitor))
        for window in ws.cache.get("windows", _windows(ws).all, MINUTE, until=ALWAYS).values()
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

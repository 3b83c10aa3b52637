"""Says what a question about an old period lacks."""

from datetime import datetime, timedelta

from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.expired import overlaps


def retention_notes(ws: Workspace, scope: Scope) -> list[str]:
    notes = []
    if (span := ws.verdicts.expired.span) and overlaps(span, scope):
        notes.append(
            f"Retention has removed verdicts up to {_day(ws, span[1])}. Rates, incidents and"
            " agreement still count them; lists, exports, new spot checks and whatever reads"
            " single unlabelled verdicts do not."
        )
        notes += _threshold_notes(ws, scope)
    days = ws.settings.retention.text_days
    if days and (not scope.since or scope.since < now() - timedelta(days=days)):
        notes.append(f"Text is kept for {counted(days, 'day')}, except on labelled items.")
    return notes


def _threshold_notes(ws: Workspace, scope: Scope) -> list[str]:
    store, wanted = ws.verdicts, set(map(ws.settings.monitor_name, scope.monitor))
    stale = ws.cache.get(
        "other_thresholds", lambda: store.expired.under_other_thresholds(ws.settings), MINUTE
    )
    return [
        f"The threshold now set for {monitor} cannot reach the scores removed up to"
        f" {_day(ws, span[1])}. They keep their earlier decisions, so its rate may step there."
        for monitor, span in sorted(stale.items())
        if overlaps(span, scope) and (not wanted or monitor in wanted)
    ]


def _day(ws: Workspace, end: datetime) -> str:
    return f"{(end - timedelta(seconds=1)).astimezone(ws.settings.timezone):%Y-%m-%d}"

"""Which week is reviewed, and how far its figures reach."""

from datetime import UTC, datetime, timedelta

from judgewatch.detection.engine import as_of, newest_verdict
from judgewatch.model.calendar import Calendar, now
from judgewatch.model.scope import Scope
from judgewatch.review.shapes import Week
from judgewatch.runtime.workspace import Workspace

_HISTORIC = timedelta(weeks=2)


def week_to_review(ws: Workspace, scope: Scope, name: str | None) -> Week:
    """By default the present week, or the last one of a history that ended long ago."""
    calendar = ws.settings.calendar
    whole = Scope(environment=scope.environment)
    known_until = as_of(ws, whole)
    if name:
        start = calendar.week_start(name)
    else:
        newest = newest_verdict(ws, whole) or known_until
        is_history = known_until - newest > _HISTORIC or not ws.serving
        start = calendar.start_of("week", min(newest, known_until) if is_history else known_until)
    end = calendar.end_of("week", start)
    until = min(end, known_until if known_until > start else max(start, now()))
    return Week(calendar.week_name(start), start, end, until)


def days_before(calendar: Calendar, moment: datetime, days: int) -> datetime:
    """By the wall clock, so that 09:00 stays 09:00 across daylight saving."""
    return (moment.astimezone(calendar.zone) - timedelta(days=days)).astimezone(UTC)


def days_of(calendar: Calendar, week: Week, before: int) -> list[datetime]:
    """The starts of so many days before the week, and of its own that have begun."""
    every = (days_before(calendar, week.start, n) for n in range(before, -7, -1))
    return [start for start in every if start < week.until]


def labels_since(ws: Workspace, week_start: datetime) -> datetime:
    """Where the period starts that a week's estimates are of."""
    return days_before(ws.settings.calendar, week_start, 7 * (ws.settings.review.label_weeks - 1))


def as_known(ws: Workspace, scope: Scope, week: Week, since: datetime | None) -> Scope:
    """The period to the week's end. While the week runs it has none, so that cache keys last."""
    is_latest = not week.is_over and as_of(ws, Scope(environment=scope.environment)) >= week.until
    return scope.during(since, None if is_latest else week.until)

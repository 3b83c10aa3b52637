"""Sends the agenda to the alert targets before the meeting."""

from datetime import datetime, timedelta

from judgewatch.alerts.outbox import queue_message
from judgewatch.alerts.wording import page_link
from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.review.week import days_before
from judgewatch.review.weekly import weekly_review
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.base import WEEKDAYS
from judgewatch.settings.schema import Settings

_TOO_LATE = timedelta(hours=12)  # The meeting is over by then.
_EARLY_DAYS = 2
_MOST_LINES = 10


def last_due(settings: Settings, moment: datetime) -> datetime | None:
    review = settings.review
    if review.digest_day is None:
        return None
    local = moment.astimezone(settings.timezone)
    day = local.date() - timedelta(days=(local.weekday() - WEEKDAYS.index(review.digest_day)) % 7)
    due = settings.in_zone(datetime.combine(day, review.digest_time))
    return days_before(settings.calendar, due, 7 if due.timestamp() > moment.timestamp() else 0)


def send_digest(ws: Workspace) -> None:
    settings, calendar = ws.settings, ws.settings.calendar
    if (due := last_due(settings, now())) is None or now() - due > _TOO_LATE:
        return
    key = f"digest/{calendar.week_name(due)}"
    queued = ws.state.collection("digest", datetime)
    if queued.get(key):
        return
    is_early = due - calendar.start_of("week", due) < timedelta(days=_EARLY_DAYS)
    which = settings.review.digest_week or ("previous" if is_early else "current")
    week = calendar.week_name(days_before(calendar, due, 7 if which == "previous" else 0))
    review = weekly_review(ws, Scope(), week)
    lines = [review.sentence, *(f"{i.status}: {i.title}" for i in review.agenda[:_MOST_LINES])]
    if len(review.agenda) > _MOST_LINES:
        lines.append(f"And {counted(len(review.agenda) - _MOST_LINES, 'more item')}.")
    if actions := sum(note.is_open for note in review.notes):
        lines.append(f"{counted(actions, 'open action')}.")
    # The outbox takes a key once, so a crash between these two steps sends nothing twice.
    queue_message(ws, key, f"Monitor review, {week}", lines, page_link(settings, week=week))
    queued.put(key, now())

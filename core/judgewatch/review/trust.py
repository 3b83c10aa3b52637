"""Can one monitor be trusted? The answer is the review's, so that two pages never differ."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from judgewatch.agreement.figures import agreement
from judgewatch.agreement.wording import is_vague, span, whole_percent
from judgewatch.model.scope import Scope
from judgewatch.rates.catalog import catalog
from judgewatch.review.agenda import agenda
from judgewatch.review.facts import Facts, gather
from judgewatch.review.scorecard import scorecard
from judgewatch.review.shapes import AgendaItem, ScoreRow, Week
from judgewatch.review.trends import with_trends
from judgewatch.review.week import labels_since, week_to_review
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace


@dataclass(frozen=True)
class Trust:
    sentence: str
    row: ScoreRow
    concerns: list[AgendaItem]
    week: Week
    labels_since: datetime


@operation
def trust(ws: Workspace, scope: Scope, monitor: str) -> Trust | None:
    """As of the week in which the period ends. None for a monitor that no review lists."""
    calendar, own = ws.settings.calendar, scope.only(monitor).during(None, None)
    last = calendar.week_name(scope.until - timedelta(microseconds=1)) if scope.until else None
    week = week_to_review(ws, own, last)
    week = min(week, week_to_review(ws, own, None), key=lambda one: one.start)
    facts = gather(ws, own, week, week.start)
    rows = scorecard(facts, ws.settings, {})
    if not (row := next((row for row in rows if row.monitor == monitor), None)):
        return None
    concerns = with_trends(ws, facts, agenda(facts, calendar))
    return Trust(_sentence(row, concerns, facts), row, concerns, week, facts.labels_since)


def _sentence(row: ScoreRow, concerns: list[AgendaItem], facts: Facts) -> str:
    if row.tone == "alarm":
        own = (one for one in concerns if one.tone == "alarm" and one.title.startswith(row.monitor))
        return f"{next(own, concerns[0]).title}."
    if row.tone == "unsure" or not row.recall:
        return f"Nobody can vouch for {row.monitor} yet: {row.state.lower()}."
    catches = f"about {whole_percent(row.recall.estimate)}"
    if row.no_miss_seen:
        catches = f"at least {whole_percent(row.recall.low)}"
    elif is_vague(facts.agreement[row.monitor]):
        catches = span(row.recall)
    return f"{row.monitor} is working: it is steady, and catches {catches} of bad output."


@operation
def reviewed_since(ws: Workspace, scope: Scope) -> datetime | None:
    """Where the review's estimates start. None if that leaves out all labels, or no data."""
    stored, whole = catalog(ws), Scope(environment=scope.environment)
    since = labels_since(ws, week_to_review(ws, whole, None).start)
    if stored.undated or not stored.first or stored.first >= since:
        return None
    rows = agreement(ws, whole.during(since, None), categories=False, width=None)
    return since if any(row.labelled for row in rows) else None

"""The small chart of an agenda item: the figure that the item is about, over the last weeks."""

from bisect import bisect_left
from dataclasses import replace
from datetime import datetime

from judgewatch.agreement.figures import agreement
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.monitors.measurements import measurements
from judgewatch.rates.rates import rates
from judgewatch.remedies.canaries import canary_runs
from judgewatch.review.bad_output import weekly_shares
from judgewatch.review.facts import Facts
from judgewatch.review.shapes import AgendaItem, Trend, incident_key
from judgewatch.review.week import days_of
from judgewatch.runtime.workspace import Workspace

MOST_CHARTS = 10
CHART_DAYS = 21  # Before the week's start.
_TITLES = {
    "block_rate": "Block rate",
    "unchecked_rate": "Unchecked",
    "volume": "Verdicts",
    "score": "Mean score",
    "latency": "Latency",
}


def with_trends(ws: Workspace, facts: Facts, items: list[AgendaItem]) -> list[AgendaItem]:
    incidents = {incident_key(one.incident): one.incident for one in facts.incidents}
    return [
        replace(item, trend=_trend(ws, facts, item, incidents.get(item.key)))
        if place < MOST_CHARTS
        else item
        for place, item in enumerate(items)
    ]


def _trend(
    ws: Workspace, facts: Facts, item: AgendaItem, incident: Incident | None
) -> Trend | None:
    scope = facts.history.only(*item.behind.monitors)
    if incident is None:
        is_of_labels = item.topic in ("misses", "bias")
        found = _recall(ws, scope, None) if is_of_labels else None
    elif incident.pipeline_monitors:
        shares = (one.bad_delivered_rate for one in weekly_shares(ws, scope, incident.monitor))
        values = [one.estimate if one else None for one in shares]
        found = Trend("Bad output by week", values, 0, incident.expected_rate)
    elif incident.subkind == "canary":
        found = _canaries(ws, scope, incident)
    elif incident.traits.measure == "known_answers":
        found = _recall(ws, scope, incident.category) if incident.subkind == "recall" else None
    else:
        days = days_of(ws.settings.calendar, facts.week, CHART_DAYS)
        found = _by_day(ws, scope.during(days[0], scope.until), incident, days)
    return found if found and any(value is not None for value in found.values) else None


def _canaries(ws: Workspace, scope: Scope, incident: Incident) -> Trend:
    runs = [
        run for run in canary_runs(ws, scope) if run.bad_blocked + run.bad_allowed and not run.trial
    ]
    return Trend(
        "Canaries caught",
        [run.bad_blocked / (run.bad_blocked + run.bad_allowed) for run in runs],
        bisect_left([run.time for run in runs], incident.detected_at),
    )


def _recall(ws: Workspace, scope: Scope, category: str | None) -> Trend | None:
    rows = agreement(ws, scope, "week", bool(category), None, category)
    rows = [row for row in rows if row.category == category]
    values = [row.recall.estimate if row.recall and not row.no_miss_seen else None for row in rows]
    return Trend("Bad caught by week", values, goal=rows[0].recall_target) if rows else None


def _by_day(ws: Workspace, scope: Scope, incident: Incident, days: list[datetime]) -> Trend:
    known = _daily(ws, replace(scope, where=(*scope.where, *incident.where)), incident)
    began = bisect_left(days, ws.settings.calendar.start_of("day", incident.started_at))
    if incident.traits.is_silence and known:
        known = {day: 0 for day in days if day > min(known)} | known
    elif incident.where and known.keys().isdisjoint(days[:began]):
        # A new version has no past, so it is drawn after that of the whole monitor.
        whole = _daily(ws, scope, incident)
        known |= {day: whole.get(day) for day in days[:began]}
    return Trend(
        f"{_TITLES[incident.traits.measure]} by day",
        [known.get(day) for day in days],
        began if incident.actionable else None,
    )


def _daily(ws: Workspace, scope: Scope, incident: Incident) -> dict[datetime, float | None]:
    measure = incident.traits.measure
    if incident.traits.is_of_a_mean:
        return {
            one.bucket: one.mean_score if measure == "score" else next(iter(one.latency_ms), None)
            for found in measurements(ws, scope, "day")
            for one in found.points
        }
    rows = rates(ws, scope, "day", categories=bool(incident.category))
    own = {row.bucket: row for row in rows if row.bucket and row.category == incident.category}
    if measure == "block_rate":
        return {day: None if row.is_thin else row.block_rate for day, row in own.items()}
    return {
        day: row.total if measure == "volume" else row.unchecked_rate for day, row in own.items()
    }

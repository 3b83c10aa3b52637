"""Asks the other analyses for all that a review says."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from judgewatch.agreement.figures import agreement
from judgewatch.agreement.row import AgreementRow
from judgewatch.bias.findings import bias_findings
from judgewatch.bias.results import BiasFinding
from judgewatch.detection.coverage import SeriesWatch, series_watch
from judgewatch.incidents.triage import Handled, handled_incidents
from judgewatch.model.scope import Scope
from judgewatch.rates.rates import Rate, rates
from judgewatch.review.shapes import Week
from judgewatch.review.week import as_known, days_before, labels_since
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.workspace import Workspace

HISTORY_DAYS = 56
WEEKS_SHOWN = 8


@dataclass(frozen=True)
class Traffic:
    this_week: dict[str, Rate]
    week_before: dict[str, Rate]  # The same part of it.
    days: pd.DataFrame
    enforced: dict[str, set[bool]]


@dataclass(frozen=True, kw_only=True)
class Facts:
    week: Week
    weeks: list[datetime]  # The starts of those that are charted, this one last.
    history: Scope  # Of those weeks.
    labels_since: datetime
    monitors: list[str]
    traffic: Traffic
    recent_incidents: list[Handled]
    incidents: list[Handled]  # Those for the agenda, worst first.
    watch: dict[str, SeriesWatch]
    agreement: dict[str, AgreementRow]
    bias: dict[str, list[BiasFinding]]


def gather(ws: Workspace, scope: Scope, week: Week, unseen_since: datetime) -> Facts:
    """Incidents found since `unseen_since` were on no earlier agenda, so they go on this one."""
    calendar = ws.settings.calendar
    since = labels_since(ws, week.start)
    ever = as_known(ws, scope, week, None)
    weeks = [days_before(calendar, week.start, 7 * n) for n in reversed(range(WEEKS_SHOWN))]
    lately = ever.during(weeks[0], ever.until)
    labelled = ever.during(since, ever.until)
    traffic = ws.cache.get(
        ("review_traffic", ever, week.start), lambda: _traffic(ws, scope, week), MINUTE
    )
    agreeing = agreement(ws, labelled, categories=False, width=None)
    recent = handled_incidents(ws, lately)
    watch = {one.monitor: one for one in series_watch(ws, ever) if one.category is None}
    seen = {*traffic.days["monitor"], *(name for one in recent for name in one.incident.monitors)}
    # A filter on part of the traffic leaves out the monitors that have none of it.
    is_sliced = bool(scope.narrowing)
    monitors = sorted(
        name
        for name in (seen if is_sliced else seen | set(watch))
        if not ws.settings.monitor(name).retired
    )
    first = traffic.days["bucket"].min() if len(traffic.days) else week.start
    bias = defaultdict(list)
    for finding in bias_findings(ws, ever):
        bias[finding.monitor].append(finding)
    return Facts(
        week=week,
        weeks=[one for one in weeks if one == week.start or days_before(calendar, one, -7) > first],
        history=lately,
        labels_since=since,
        monitors=monitors,
        traffic=traffic,
        recent_incidents=recent,
        incidents=[
            one
            for one in recent
            if (one.incident.resolved_at or week.end) > week.start
            or one.incident.detected_at > unseen_since
        ],
        watch=watch,
        agreement={row.monitor: row for row in agreeing if row.monitor in monitors},
        bias={name: found for name, found in bias.items() if name in monitors},
    )


def _traffic(ws: Workspace, scope: Scope, week: Week) -> Traffic:
    calendar = ws.settings.calendar
    this = scope.during(week.start, week.until)
    before = scope.during(*(days_before(calendar, at, 7) for at in (week.start, week.until)))
    history = scope.during(days_before(calendar, week.start, HISTORY_DAYS), week.until)
    enforced = defaultdict(set)
    for row in ws.verdicts.counts(this, ("monitor", "enforced")).dropna().itertuples():
        enforced[row.monitor].add(bool(row.enforced))
    return Traffic(
        this_week={row.monitor: row for row in rates(ws, this, categories=False)},
        week_before={row.monitor: row for row in rates(ws, before, categories=False)},
        days=ws.verdicts.counts(history, ("monitor",), "day", folded=True),
        enforced=dict(enforced),
    )

"""How has one monitor's block rate moved, against what the detector expected?"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from judgewatch.causes.deploys import Change, changes
from judgewatch.detection.engine import as_of
from judgewatch.detection.expected_band import Expected, expected_band
from judgewatch.incidents.check import is_first_check_slow
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.calendar import Grain
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.rates.rates import Rate, rates
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

_LONGEST: dict[Grain, timedelta] = {"hour": timedelta(days=8), "day": timedelta(days=180)}


@dataclass(frozen=True)
class SeriesHistory:
    category: str | None
    points: list[Rate]
    expected: list[Expected]
    incidents: list[Incident]


@dataclass(frozen=True)
class RateHistory:
    monitor: str
    grain: Grain
    start: datetime
    end: datetime
    series: list[SeriesHistory]
    changes: list[Change]


@operation
def rate_history(
    ws: Workspace,
    scope: Scope,
    monitor: str,
    categories: tuple[str | None, ...] = (None,),
    by: Grain | None = None,
) -> RateHistory | None:
    """None where no verdict in the period has a time. Without `by`, the period sets the grain."""
    scope = scope.only(monitor)
    if not (span := ws.verdicts.time_span(scope)):
        return None
    is_checked = not is_first_check_slow(ws)
    found = incidents(ws, scope) if is_checked else []
    # A silence shows only if the chart goes on past the last verdict.
    silences = (one.resolved_at or as_of(ws, scope) for one in found if one.traits.is_silence)
    start, end = span[0], max([span[1], *silences])
    end = min(end, scope.until - timedelta(microseconds=1)) if scope.until else end
    grain = by or grain_for(start, end)
    has_categories = any(categories)
    points = defaultdict(list)
    for row in rates(ws, scope, grain, has_categories):
        points[row.category].append(row)
    expected = defaultdict(list)
    # The detector watches a monitor's whole traffic, so its band says nothing about a slice.
    if is_checked and not scope.narrowing:
        for band in expected_band(ws, scope, grain, has_categories):
            expected[band.category].append(band)
    calendar = ws.settings.calendar
    return RateHistory(
        monitor=monitor,
        grain=grain,
        start=calendar.start_of(grain, start),
        end=calendar.end_of(grain, end),
        series=[
            SeriesHistory(name, points[name], expected[name], [i for i in found if _hit(i, name)])
            for name in categories
        ],
        changes=changes(ws, scope),
    )


def grain_for(start: datetime, end: datetime) -> Grain:
    return next((grain for grain, longest in _LONGEST.items() if end - start <= longest), "week")


def _hit(incident: Incident, category: str | None) -> bool:
    """A monitor's own chart shows all its incidents; a category's, those that touch it."""
    if not incident.traits.is_of_traffic or incident.traits.is_of_a_mean:
        return False
    is_general = incident.category is None and incident.traits.measure != "block_rate"
    return category in (None, incident.category, *incident.also_categories) or is_general

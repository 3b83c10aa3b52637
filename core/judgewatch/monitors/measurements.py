"""How have one monitor's scores, latency and cost moved?"""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from judgewatch.incidents.check import is_first_check_slow
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.calendar import Grain
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.monitors import queries
from judgewatch.monitors.rate_history import grain_for
from judgewatch.rates.recent import newest_of_all
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.dialect import Expression
from judgewatch.store.rollups import SLOT_SECONDS

PERCENTILES = (50, 90, 99)
_MOST_READ = 1_000_000
_BINS, _MOST_WHOLE_SCORES = 10, 20


@dataclass(frozen=True, kw_only=True)
class Measured:
    """One bucket. A figure that no verdict gave is None."""

    bucket: datetime
    mean_score: float | None
    score_shares: list[float]  # For each of `score_bins`.
    latency_ms: list[float]  # At `PERCENTILES`.
    cost_usd: float | None  # For each verdict that states one.


@dataclass(frozen=True, kw_only=True)
class Measurements:
    monitor: str
    grain: Grain
    points: list[Measured]
    score_bins: list[float]  # Their middles.
    incidents: list[Incident]
    shortened_to: datetime | None  # Of very many verdicts, only the newest are read.


@operation(route="measurements")
def measurements(ws: Workspace, scope: Scope, by: Grain | None = None) -> list[Measurements]:
    """For each monitor that has any. Without `by`, the period sets the grain."""
    names = scope.monitor or sorted(ws.verdicts.counts(scope)["monitor"])
    found = (_of_monitor(ws, scope.only(ws.settings.monitor_name(name)), by) for name in names)
    return [one for one in found if one]


def _of_monitor(ws: Workspace, asked: Scope, by: Grain | None) -> Measurements | None:
    scope = newest_of_all(ws, ws.verdicts.whole(asked), _MOST_READ)
    if not (span := ws.verdicts.time_span(scope)):
        return None
    grain = by or grain_for(*span)
    points, bins = ws.cache.get(
        ("measured", scope, grain), lambda: _points(ws, scope, grain), MINUTE
    )
    found = incidents(ws, asked) if points and not is_first_check_slow(ws) else []
    own = Measurements(
        monitor=scope.monitor[0],
        grain=grain,
        points=points,
        score_bins=bins,
        incidents=[one for one in found if one.traits.is_of_a_mean],
        shortened_to=scope.since if scope.since != asked.since else None,
    )
    return own if points else None


def _points(ws: Workspace, scope: Scope, grain: Grain | None) -> tuple[list[Measured], list[float]]:
    store, calendar = ws.verdicts, ws.settings.calendar

    def by_bucket(rows: pd.DataFrame) -> pd.DataFrame:
        if grain is None:
            return rows.assign(bucket=scope.since)
        starts = {
            slot: calendar.start_of(grain, datetime.fromtimestamp(slot, UTC)).astimezone(UTC)
            for slot in rows["slot"].unique().tolist()
        }
        return rows.assign(bucket=rows["slot"].map(starts))

    def weights(place: Expression) -> dict[datetime, pd.Series]:
        rows = by_bucket(queries.histogram(store, scope, SLOT_SECONDS, place))
        sums = rows.groupby(["bucket", "place"])["weight"].sum()
        return {at: own.droplevel(0) / own.sum() for at, own in sums.groupby(level=0)}

    sums = by_bucket(queries.score_and_cost_sums(store, scope, SLOT_SECONDS))
    lowest, width, bins = _bins(sums["lowest"].min(), sums["highest"].max())
    scores = weights(queries.score_place(lowest, width)) if bins else {}
    latencies = weights(queries.latency_place())
    points = [
        Measured(
            bucket=at.to_pydatetime(),
            mean_score=row["score_sum"] / row["score_weight"] if row["score_weight"] else None,
            score_shares=scores[at]
            .reindex(np.arange(len(bins), dtype=float), fill_value=0)
            .tolist()
            if at in scores
            else [],
            latency_ms=_percentiles(latencies[at]) if at in latencies else [],
            cost_usd=row["cost_sum"] / row["cost_weight"] if row["cost_weight"] else None,
        )
        for at, row in sums.groupby("bucket").sum().iterrows()
    ]
    return [x for x in points if x.score_shares or x.latency_ms or x.cost_usd is not None], bins


def measured_in_all(ws: Workspace, scope: Scope) -> Measured | None:
    """The whole of a period that has a start, as one bucket."""
    return next(iter(_points(ws, scope, None)[0]), None)


def _bins(lowest: float, highest: float) -> tuple[float, float, list[float]]:
    """A short scale of whole numbers gets a bin for each."""
    if pd.isna(lowest) or not np.isfinite(highest - lowest):
        return 0, 1, []
    span = highest - lowest
    is_whole = lowest % 1 == highest % 1 == 0 and 1 < span <= _MOST_WHOLE_SCORES
    width = 1.0 if is_whole or not span else span / _BINS
    return (
        float(lowest),
        float(width),
        [float(lowest + n * width) for n in range(round(span / width) + 1)],
    )


def _percentiles(shares: pd.Series) -> list[float]:
    places = np.searchsorted(shares.cumsum().to_numpy(), np.array(PERCENTILES) / 100 - 1e-9)
    return [
        float(f"{ms:.3g}")
        for ms in np.exp(shares.index.to_numpy(float)[places] / queries.STEPS_A_LOG)
    ]

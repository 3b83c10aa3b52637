"""The blocks and the block rate that the detector expected, given the real traffic."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from judgewatch.detection.counts import RATE_COUNTS, design_weight
from judgewatch.detection.engine import CheckResult, checked, judged_at
from judgewatch.detection.state import MonitorState
from judgewatch.detection.stats.arrays import DAY, HOUR_SECONDS, Floats
from judgewatch.detection.stats.day_forecast import expected_interval, expected_total
from judgewatch.detection.stats.noise import WINDOWS
from judgewatch.model.calendar import Grain
from judgewatch.model.scope import Scope
from judgewatch.rates.series import monitor_counts, series_counts
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace


@dataclass(frozen=True)
class ExpectedBlocks:
    """Weighted for sampling, over the hours that had a baseline."""

    decided: float
    blocked: float
    expected: float
    variance: float


class Expectation:
    """Built from one series' rows of `series_counts`, in buckets of an hour or less."""

    def __init__(self, state: MonitorState, category: str | None, rows: pd.DataFrame) -> None:
        seconds = rows["bucket"].dt.as_unit("s").astype("int64").to_numpy()
        hours = seconds // HOUR_SECONDS
        self._rate, self._variance = np.full((2, len(rows)), np.nan)
        self._dispersion = np.ones((len(rows), len(WINDOWS)))
        row = state.categories.index(category) if category in state.categories else None
        for day in np.unique(hours // DAY * DAY):
            forecast = state.forecasts.get(int(day))
            if row is not None and forecast is not None and row < len(forecast.rate):
                inside = (hours >= day) & (hours < day + DAY)
                self._rate[inside] = forecast.rate[row, hours[inside] - day]
                self._variance[inside] = forecast.variance[row, hours[inside] - day]
                self._dispersion[inside] = forecast.dispersion[row]
        self._blocked: Floats = rows["weighted_blocked"].to_numpy(float)
        self._decided: Floats = self._blocked + rows["weighted_allowed"].to_numpy(float)
        # One sampled verdict stands for several, so a weighted count varies that much more.
        totals = rows[list(RATE_COUNTS)].sum().to_numpy(float)
        self._weight = float(design_weight(totals[:, None])[0])
        self._known = ~np.isnan(self._rate) & (self._decided > 0)

    def over(self, rows: slice) -> ExpectedBlocks | None:
        at = np.flatnonzero(self._known[rows]) + (rows.start or 0)
        if not len(at):
            return None
        decided, blocked = self._decided[at], self._blocked[at]
        weight = self._weight
        expected, variance = expected_total(
            decided / weight, self._rate[at], self._variance[at], self._dispersion[at[0]]
        )
        return ExpectedBlocks(
            float(decided.sum()), float(blocked.sum()), weight * expected, weight**2 * variance
        )


@dataclass(frozen=True, kw_only=True)
class Expected:
    monitor: str
    category: str | None
    bucket: datetime
    rate: float
    low: float  # A healthy series stays in this band in about 19 buckets of 20.
    high: float


@operation(route="expected")
def expected_band(
    ws: Workspace, scope: Scope, by: Grain = "hour", categories: bool = True
) -> list[Expected]:
    """One row a series and bucket, where a baseline covered most of the bucket's verdicts.

    Baselines describe a monitor's whole traffic, so a filter on part of it gets no band.
    """
    if scope.narrowing:
        return []
    check, _ = checked(ws, scope, judged_at(ws, scope))
    question = ("expected_band", scope, by, categories, check.finished)
    return ws.cache.get(question, lambda: _bands(ws, scope, check, by, categories), MINUTE)


def _bands(
    ws: Workspace, scope: Scope, check: CheckResult, by: Grain, categories: bool
) -> list[Expected]:
    counts = (series_counts if categories else monitor_counts)(ws, scope, "hour")
    calendar = ws.settings.calendar
    starts = {at: calendar.start_of(by, at.to_pydatetime()) for at in counts["bucket"].unique()}
    found = []
    for (monitor, name), rows in counts.groupby(["monitor", "category"], dropna=False, sort=False):
        if monitor not in check.states:
            continue
        category = name if isinstance(name, str) else None
        expectation = Expectation(check.states[monitor], category, rows)
        buckets = [starts[at] for at in rows["bucket"]]
        edges = [i for i, at in enumerate(buckets) if i == 0 or at != buckets[i - 1]]
        decided = np.add.reduceat(
            (rows["weighted_allowed"] + rows["weighted_blocked"]).to_numpy(), edges
        )
        for start, end, size in zip(edges, [*edges[1:], len(rows)], decided, strict=True):
            tally = expectation.over(slice(start, end))
            if tally and tally.decided > size / 2:
                low, high = expected_interval(tally.expected, tally.variance, tally.decided)
                rate = tally.expected / tally.decided
                found.append(
                    Expected(
                        monitor=monitor,
                        category=category,
                        bucket=buckets[start],
                        rate=rate,
                        low=low,
                        high=high,
                    )
                )
    return found

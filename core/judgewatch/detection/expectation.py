"""The blocks that the detector expected of a series, given the traffic that it really had."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgewatch.detection.counts import RATE_COUNTS, design_weight
from judgewatch.detection.epoch import HOUR_SECONDS
from judgewatch.detection.state import MonitorState
from judgewatch.detection.stats.arrays import DAY, Floats
from judgewatch.detection.stats.noise import WINDOWS
from judgewatch.detection.stats.outlook import expected_total


@dataclass(frozen=True)
class Tally:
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
            outlook = state.outlooks.get(int(day))
            if row is not None and outlook is not None and row < len(outlook.rate):
                inside = (hours >= day) & (hours < day + DAY)
                self._rate[inside] = outlook.rate[row, hours[inside] - day]
                self._variance[inside] = outlook.variance[row, hours[inside] - day]
                self._dispersion[inside] = outlook.dispersion[row]
        self._blocked: Floats = rows["weighted_blocked"].to_numpy(float)
        self._decided: Floats = self._blocked + rows["weighted_allowed"].to_numpy(float)
        # One sampled verdict stands for several, so a weighted count varies that much more.
        totals = rows[list(RATE_COUNTS)].sum().to_numpy(float)
        self._weight = float(design_weight(totals[:, None])[0])
        self._known = ~np.isnan(self._rate) & (self._decided > 0)

    def over(self, rows: slice) -> Tally | None:
        at = np.flatnonzero(self._known[rows]) + (rows.start or 0)
        if not len(at):
            return None
        decided, blocked = self._decided[at], self._blocked[at]
        weight = self._weight
        expected, variance = expected_total(
            decided / weight, self._rate[at], self._variance[at], self._dispersion[at[0]]
        )
        return Tally(
            float(decided.sum()), float(blocked.sum()), weight * expected, weight**2 * variance
        )

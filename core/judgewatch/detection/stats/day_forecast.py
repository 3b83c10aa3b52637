"""Each series' expected rate for one day, and how soon a halving would show."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Floats,
    effective_trials,
    expit,
    ratio,
    running_total,
    signed_deviance,
)
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.noise import WINDOWS
from judgewatch.detection.stats.scan import (
    DOWN,
    forecast,
    half_a_block,
    needed,
    tamed,
    weight_of_fall,
)

Compact = NDArray[np.float32]  # An forecast is kept for every day of every series.
_ONSETS = np.arange(0, WEEK, 7)  # Each hour of the day once, spread over the week.


@dataclass(frozen=True)
class DayForecast:
    """One row a series."""

    rate: Compact  # For each hour of the day; NaN without a baseline.
    variance: Compact
    dispersion: Compact  # By window.
    learned: Compact  # The hours that the baseline rests on.
    halving: Compact  # The median hours until a halving would be flagged; inf beyond a week.

    def take(self, rows: slice) -> "DayForecast":
        return DayForecast(*(values[rows].copy() for values in vars(self).values()))


def forecast_day(baseline: Baseline, trials: Floats, midnight: int, limit: float) -> DayForecast:
    """`trials` covers the week before `midnight` and the day after, with 0 for hours to come."""
    today = forecast(baseline, trials[:, WEEK:], midnight)
    ready = baseline.hours > 0
    parts = (
        np.where(ready, expit(today.odds), np.nan),
        today.variance,
        baseline.dispersion,
        baseline.hours[:, 0],
        np.where(
            ready[:, 0], hours_to_see_halving(baseline, trials[:, :WEEK], midnight, limit), np.inf
        ),
    )
    return DayForecast(*(values.astype(np.float32) for values in parts))


def hours_to_see_halving(baseline: Baseline, last_week: Floats, now: int, limit: float) -> Floats:
    """Run the detector's own test on a noiseless halving, if traffic stays as it was."""
    # A series that is younger than a week is taken to go on as it began.
    lived = np.cumsum(last_week, axis=1) > 0
    average = ratio(last_week.sum(axis=1), lived.sum(axis=1))[:, None]
    trials = np.where(lived | (baseline.hours > WEEK), last_week, average)
    ahead = forecast(baseline, np.zeros_like(trials), now - WEEK)
    floor = expit(ahead.floor)
    worth = effective_trials(trials, floor, ahead.variance)
    halved, expected = worth * expit(ahead.odds) / 2, worth * floor
    capped = tamed(halved, expected, floor, baseline.dispersion[:, :1], DOWN)
    totals = running_total(np.tile(np.stack([capped, expected, worth, halved, trials]), 2))
    sums = totals[..., _ONSETS[:, None] + WINDOWS] - totals[..., _ONSETS, None]
    seen, due, size, plain, count = sums
    seen = seen + half_a_block(size, count)
    strength = -signed_deviance(seen, due, size) / (needed(baseline, limit)[:, None] + 1e-9)
    power = (np.maximum(strength, 0) * weight_of_fall(plain, due)) ** 2
    first = np.argmax(power >= 1, axis=2)
    earlier = np.maximum(first - 1, 0)
    low, high = (
        np.take_along_axis(power, at[..., None], axis=2)[..., 0] for at in (earlier, first)
    )
    between = WINDOWS[earlier] + (WINDOWS[first] - WINDOWS[earlier]) * ratio(1 - low, high - low)
    hours = np.where(high >= 1, np.ceil(between), np.inf)
    return np.asarray(np.sort(hours, axis=1)[:, len(_ONSETS) // 2])


def expected_total(
    trials: Floats, rate: Floats, variance: Floats, dispersion: Floats
) -> tuple[float, float]:
    """The blocks expected of these hours, and their variance. `dispersion` is by window."""
    chance = trials * rate * (1 - rate)
    hours = np.count_nonzero(trials)
    # Past the longest window, the doubt about the level itself keeps growing.
    lingering = np.interp(hours, WINDOWS, dispersion) * max(hours / (7 * DAY), 1)
    return float((trials * rate).sum()), float(
        (chance + chance**2 * variance).sum() * max(lingering, 1)
    )


def expected_interval(expected: float, variance: float, trials: float) -> tuple[float, float]:
    """The rates that hold 95% of healthy outcomes. On the arcsine scale, small counts fit too."""
    rate = min(max(expected / trials, 1e-12), 1 - 1e-12)
    centre = math.asin(math.sqrt(rate))
    margin = 1.96 * math.sqrt(variance / (4 * rate * (1 - rate))) / trials
    return math.sin(max(centre - margin, 0)) ** 2, math.sin(min(centre + margin, math.pi / 2)) ** 2

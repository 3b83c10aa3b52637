"""Tests every recent window of hours against the baseline."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Floats,
    effective_trials,
    expit,
    ratio,
    running_total,
    shift_in_odds,
    signed_deviance,
    soft_threshold,
)
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.noise import LEAD_IN, WINDOWS
from judgewatch.detection.stats.volume import departures, following

DOWN, UP = -1, 1
LOOK_BACK = int((WINDOWS + LEAD_IN).max())

# However significant, a change must be worth a page: a brief one large, a lasting one less so.
_LEAST_FALL = np.interp(WINDOWS, [1, 2, 3, 6, 12, 24], [0.6, 0.35, 0.26, 0.23, 0.19, 0.12])
# Noise seldom goes this deep for hours on end, and a fault does, so less proof is asked.
_DEEP_FALL = 0.23
_WEIGHT_IF_DEEP = np.interp(WINDOWS, [3, 5, 17, 34], [1, 1.05, 1.05, 1.1])
_MANY_BLOCKS = 100  # Fewer go that deep by chance alone.
_NO_MERE_DRIFT = 0.35
_THREE_DAYS = WINDOWS.tolist().index(3 * DAY)
_LEAST_RISE = np.log(np.interp(WINDOWS, [1, 2, 6], [3.0, 2.0, 1.6]))
_LEAST_EXTRA_BLOCKS = 10
_SPIKE_MARGIN = 0.6  # Noise is wilder upwards, and a missed spike lets nothing through.
_TESTS_AN_HOUR = 1.5  # The windows overlap, so together they amount to few independent tests.
_WILD_HOUR = 4.5  # No hour counts for more standard deviations than this in a longer window.
_SURGE_HOURS = 12


@dataclass(frozen=True)
class Forecast:
    """For each series and hour: the expected log-odds, their healthy range, their variance."""

    odds: Floats
    floor: Floats
    ceiling: Floats
    variance: Floats


def threshold(false_alarms: float) -> float:
    """The z-score that healthy series pass this many times in 100 series-weeks."""
    return -float(ndtri(false_alarms / (100 * WEEK * _TESTS_AN_HOUR)))


def forecast(baseline: Baseline, trials: Floats, first_hour: int, clock: int = 0) -> Forecast:
    """`clock` moves the pattern's sharp steps by an hour, as daylight saving does."""
    hours = first_hour + np.arange(trials.shape[1])
    slots = hours % WEEK

    def at(weekly: Floats) -> Floats:
        now = weekly[:, slots]
        if not clock:
            return now
        return now + soft_threshold(weekly[:, (slots + clock) % WEEK] - now, 0.08)

    grown = baseline.volume_growth * np.minimum(hours - baseline.fitted_at, 2 * WEEK)
    swing, surge = departures(trials, at(baseline.volume) + grown, baseline.volume_noise)
    explained = following(baseline.volume_slopes, swing, surge)
    lull = np.minimum(np.maximum(-surge / 2, 0), 0.3)  # A holiday brings other traffic.
    dilution = _brief(surge)
    return Forecast(
        odds=at(baseline.odds) + explained,
        floor=at(baseline.floor)
        + np.where(surge == 0, explained, np.minimum(explained, -dilution - lull)),
        ceiling=at(baseline.ceiling) + np.where(surge == 0, explained, np.maximum(explained, lull)),
        variance=baseline.variance[:, slots],
    )


def _brief(surge: Floats) -> Floats:
    """A burst of harmless traffic lowers the rate with no block missing. That is excused, until
    it has lasted so long that it is the new traffic."""
    bursting = running_total((surge > 0).astype(float))
    ends = np.arange(1, surge.shape[1] + 1)
    lasting = bursting[:, ends] - bursting[:, np.maximum(ends - _SURGE_HOURS, 0)] >= _SURGE_HOURS
    return np.where((surge > 0) & ~lasting, surge, 0)


def needed(baseline: Baseline, limit: float) -> Floats:
    """By window, the plain binomial z-score that amounts to `limit` under the series' noise."""
    brief = np.interp(WINDOWS, [1, 2, 8, 24, 48], [1.08, 1.0, 1.0, 0.95, 0.88])
    return np.asarray(limit * brief * baseline.caution * np.sqrt(baseline.dispersion))


def weight_of_fall(seen: Floats, due: Floats) -> Floats:
    """What a window's z-score is multiplied by: 0 for a fall too small to matter."""
    matters = seen < due * (1 - _LEAST_FALL)
    is_deep = (seen < due * (1 - _DEEP_FALL)) & (due > _MANY_BLOCKS)
    return np.asarray(np.where(is_deep, _WEIGHT_IF_DEEP, 1.0) * matters)


def half_a_block(worth: Floats, trials: Floats) -> Floats:
    """The continuity correction. Without it, 0 blocks of 9 due seems 16 times rarer than it is."""
    return 0.5 * ratio(worth, trials)


def evidence(
    baseline: Baseline,
    ahead: Forecast,
    trials: Floats,
    hits: Floats,
    direction: int,
    limit: float,
) -> Floats:
    """Series × hour × window, for the hours after `LOOK_BACK`. An alarm is due at 1."""
    rate = expit(ahead.floor if direction == DOWN else ahead.ceiling)
    worth = effective_trials(trials, rate, ahead.variance)
    observed, expected = worth * ratio(hits, trials), worth * rate
    capped = tamed(observed, expected, rate, baseline.dispersion[:, :1], direction)
    central = worth * expit(ahead.odds)
    layers = [capped, expected, worth, central, observed, hits - trials * rate, trials]
    totals = running_total(np.stack(layers))
    ends = np.arange(LOOK_BACK + 1, trials.shape[1] + 1)[:, None]
    at_start = totals[:, :, ends - WINDOWS]
    seen, due, size, _, untamed, surplus, count = np.maximum(totals[:, :, ends] - at_start, 0)
    seen[:, :, 0] = untamed[:, :, 0]

    eroded = _erosion(baseline, untamed, due, size, trials, limit) if direction == DOWN else 0
    before = np.maximum(at_start[:4] - totals[:4, :, ends - WINDOWS - LEAD_IN], 0)
    # A gap in the lead-in says nothing about the drift.
    coverage = np.minimum(2 * ratio(before[2] / LEAD_IN, size / WINDOWS), 1)
    drift = baseline.carry[:, None] * coverage * shift_in_odds(before[0], before[3], before[2])
    # Following the drift towards the alarm would make the end of a wave look like a drop.
    drift = np.where(drift * direction > 0, drift, 0.5 * np.clip(drift, -0.2, 0.2))
    due = due * np.exp(drift) / (1 + ratio(due, size) * np.expm1(drift))

    if direction == DOWN:
        weight = weight_of_fall(untamed, due)
        seen = seen + half_a_block(size, count)
    else:
        matters = (shift_in_odds(untamed, due, size) > _LEAST_RISE) & (untamed > 1.1 * due)
        weight = (matters & (surplus >= _LEAST_EXTRA_BLOCKS)).astype(float)
        limit += _SPIKE_MARGIN
    strength = direction * signed_deviance(seen, due, size) / needed(baseline, limit)[:, None]
    strength *= weight
    strength[..., _THREE_DAYS] = np.maximum(strength[..., _THREE_DAYS], eroded)
    return np.asarray(strength * (trials[:, LOOK_BACK:, None] > 0))


def _erosion(
    baseline: Baseline, seen: Floats, due: Floats, size: Floats, trials: Floats, limit: float
) -> Floats:
    """The last three days against weeks ago. A steady decline passes for drift, up to a point."""
    seen, due, size = (each[..., _THREE_DAYS] for each in (seen, due, size))
    due = due * baseline.former / (1 + ratio(due, size) * (baseline.former - 1))
    active = running_total((trials > 0).astype(float))
    hours = active[:, LOOK_BACK + 1 :] - active[:, LOOK_BACK + 1 - 3 * DAY : -3 * DAY]
    without_drift = needed(baseline, limit)[:, WINDOWS == 7]
    is_eroded = (seen < due * (1 - _NO_MERE_DRIFT)) & (hours >= DAY)
    return np.where(is_eroded, -signed_deviance(seen, due, size) / without_drift, 0)


def tamed(
    observed: Floats, expected: Floats, rate: Floats, dispersion: Floats, direction: int
) -> Floats:
    """Cap each hour, so that one wild hour neither raises a long window nor hides it."""
    root, step = np.sqrt(expected), np.sqrt(dispersion * (1 - rate)) / 2
    below, above = (_WILD_HOUR, 3.0) if direction == DOWN else (3.0, _WILD_HOUR)
    lowest = np.maximum(root - below * step, 0) ** 2
    return np.asarray(np.minimum(np.maximum(observed, lowest), (root + above * step) ** 2 + 0.5))

"""Finds the hours of a history that are not typical of it, such as an attack wave."""

import numpy as np

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Flags,
    Floats,
    fold,
    log_odds,
    median,
    middle_values,
    repeat,
    sum_around,
)

_WAVE_HOURS = 5
_LEAST_WAVE = 0.4  # In log-odds: about one and a half times the usual rate.
_MEDIAN_GAP = 0.954  # The median of |a - b| for two standard normal draws.


def hourly_spread(trials: Floats, hits: Floats) -> Floats:
    """A first, robust guess at the variance of an hour's log-odds beyond chance."""
    seen = trials > 0
    chance = median(_sampling_variance(trials, hits), seen)
    return np.maximum(_spread(log_odds(hits, trials), seen) - chance, 0)[:, None]


def untypical(trials: Floats, hits: Floats) -> Flags:
    """Compare each hour with the same hour of the other weeks.

    Where two weeks disagree the lower one is believed: waves go up, and believing a wave would
    make the return to normal look like a drop.
    """
    seen, hours = trials > 0, trials.shape[1]
    near_trials = sum_around(trials, _WAVE_HOURS, circular=False)
    near_hits = sum_around(hits, _WAVE_HOURS, circular=False)
    odds = log_odds(near_hits, near_trials)
    weeks_seen = fold(seen, WEEK).sum(axis=1)
    weekly = middle_values(fold(odds, WEEK), fold(seen, WEEK))[0]
    daily = repeat(median(fold(odds, DAY), fold(seen, DAY)), WEEK)
    gap = odds - repeat(np.where(weeks_seen > 1, weekly, np.minimum(weekly, daily)), hours)
    variance = np.maximum(_spread(odds, seen)[:, None], _sampling_variance(near_trials, near_hits))
    limit = np.maximum(5 * np.sqrt(variance), _LEAST_WAVE)
    odd = (gap > limit) | ((gap < -limit) & repeat(weeks_seen > 2, hours))
    # Noise takes parts of a wave under the limit, so its flanks need only half as much.
    near = sum_around((odd & seen).astype(float), 13, circular=False) > 0.5
    return np.asarray(near & (np.abs(gap) > limit / 2))


def _sampling_variance(trials: Floats, hits: Floats) -> Floats:
    return 1 / (hits + 0.5) + 1 / (np.maximum(trials - hits, 0) + 0.5)


def _spread(odds: Floats, seen: Flags) -> Floats:
    """The variance of an hour, from how it differs a day or a week later, whichever is less."""
    least = np.full(len(odds), np.inf)
    for lag in (DAY, WEEK):
        if lag < odds.shape[1]:
            both = seen[:, lag:] & seen[:, :-lag]
            gap = median(np.abs(odds[:, lag:] - odds[:, :-lag]), both)
            least = np.where(both.sum(axis=1) >= DAY, np.minimum(least, gap), least)
    return np.where(np.isfinite(least), (least / _MEDIAN_GAP) ** 2, 0.2**2)

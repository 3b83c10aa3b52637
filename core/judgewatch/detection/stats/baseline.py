"""Fits a healthy series' pattern, noise and usual volume, leaving out untypical hours."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Flags,
    Floats,
    Ints,
    effective_trials,
    expit,
    fold,
    log_odds,
    median,
    middle_values,
    ratio,
    repeat,
    signed_deviance,
    sum_around,
)
from judgewatch.detection.stats.healthy_range import fit_decline, healthy_range
from judgewatch.detection.stats.noise import SCALES, WINDOWS, fit_noise
from judgewatch.detection.stats.pattern import WEEKLY_WIDTHS, fit_pattern
from judgewatch.detection.stats.volume import departures, fit_slopes, fit_volume, following

_NORMAL_EXTREME = 2.9  # The mean of the largest 1% of |z| under normal noise.
_WEEKLY = ("odds", "floor", "ceiling", "variance", "volume")
_BY_WINDOW = ("dispersion", "carry", "caution")

_WAVE_HOURS = 5
_LEAST_WAVE = 0.4  # In log-odds: about one and a half times the usual rate.
_MEDIAN_GAP = 0.954  # The median of |a - b| for two standard normal draws.


@dataclass(frozen=True)
class Baseline:
    """One row a series. Weekly columns are hours since the Unix epoch, modulo 168."""

    odds: Floats  # The expected log-odds of a block.
    floor: Floats  # The lowest and highest log-odds that the history makes plausible.
    ceiling: Floats
    variance: Floats  # Of the log-odds in one hour, beyond chance.
    volume: Floats  # log(1 + the usual number of verdicts).
    dispersion: Floats  # By window: how much more a sum varies than independent hours would.
    carry: Floats  # By window: how much of a departure just before it is expected to last.
    volume_slopes: Floats  # How the log-odds follow ordinary swings of volume, and surges.
    volume_growth: Floats
    volume_noise: Floats  # How far the log of the volume usually strays.
    caution: Floats  # By window: 1 where the noise is normal, more where its tails may be heavy.
    former: Floats  # The odds weeks ago, over the pattern's; 0 for a series too young to tell.
    hours: Floats  # How many hours with verdicts it learned from; 0 if there is no baseline.
    fitted_at: Floats  # The hour at which its history ends.

    @classmethod
    def empty(cls, series: int) -> Self:
        widths = dict.fromkeys(_WEEKLY, WEEK) | dict.fromkeys(_BY_WINDOW, len(WINDOWS))
        widths["volume_slopes"] = 2
        return cls(**{f.name: np.zeros((series, widths.get(f.name, 1))) for f in fields(cls)})

    @classmethod
    def joined(cls, parts: "list[Baseline]") -> Self:
        return cls(*(np.concatenate([getattr(one, f.name) for one in parts]) for f in fields(cls)))

    def take(self, rows: Ints | list[int]) -> Self:
        return type(self)(**{f.name: getattr(self, f.name)[rows] for f in fields(self)})

    def put(self, rows: Ints | list[int], other: "Baseline") -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)


def fit_baseline(trials: Floats, hits: Floats, first_hour: Ints) -> Baseline:
    """Learn from whole weeks of counts, in which the hours to ignore have no trials.

    `first_hour` is a column: the hour at which each row begins.
    """
    hours = trials.shape[1]
    volume = fit_volume(trials)
    swing, surge = departures(trials, volume.past, volume.noise)
    slopes = fit_slopes(trials, hits, swing, surge, hourly_spread(trials, hits))
    # From here on, the counts are what they would have been at the usual volume.
    trials = hits + (trials - hits) * np.exp(following(slopes, swing, surge))
    spread = hourly_spread(trials, hits)
    # An hour of unusual volume may be other traffic, so it says less about the rest.
    doubt = np.minimum(surge**2, 1) / 4
    typical = (trials > 0) & ~untypical(trials, hits)
    count = typical.sum(axis=1, keepdims=True)
    usual_trials, usual_hits = trials * typical, hits * typical

    pattern = fit_pattern(usual_trials, usual_hits, spread + doubt, first_hour)
    rate = repeat(expit(pattern.odds), hours)
    variance = _hourly_variance(usual_trials, usual_hits, rate, spread, doubt)
    variance = variance + (0.2 * DAY / np.maximum(count, DAY)) ** 2
    worth = effective_trials(trials, rate, repeat(variance, hours) + doubt)
    scores, plentiful = _scores(usual_trials, usual_hits, rate, worth * typical)

    absorbed = _absorbed(pattern.weekly_trust, count)
    dispersion, carry = fit_noise(np.clip(scores, -5, 5), typical, absorbed)
    undoubted = effective_trials(usual_trials, rate, repeat(variance, hours))
    by_chance = ratio(ratio(undoubted, trials).sum(axis=1, keepdims=True), count)
    dispersion = np.maximum(dispersion, by_chance)
    weighed = np.stack([worth * ratio(hits, trials), worth * rate, worth])
    decline = fit_decline(weighed * typical)
    floor, ceiling = healthy_range(pattern.odds, weighed, typical, dispersion, decline, first_hour)
    # The level and the noise itself are only estimates.
    dispersion *= (1 + WINDOWS / (count + 1) * (1 - carry)) * (1 + 10 / (count + 1))
    slots = (np.arange(WEEK) - first_hour) % WEEK
    weekly = {
        "odds": pattern.odds,
        "floor": floor,
        "ceiling": ceiling,
        "variance": variance,
        "volume": volume.profile,
    }
    return Baseline(
        **{name: np.take_along_axis(values, slots, axis=1) for name, values in weekly.items()},
        dispersion=dispersion,
        carry=carry,
        volume_slopes=slopes,
        volume_growth=volume.growth,
        volume_noise=volume.noise,
        caution=_caution(_tail(scores, plentiful, dispersion[:, :1]), 1 - by_chance),
        former=decline.former,
        hours=count.astype(float),
        fitted_at=(first_hour + hours).astype(float),
    )


def _scores(trials: Floats, hits: Floats, rate: Floats, worth: Floats) -> tuple[Floats, Flags]:
    """Each hour's z-score, and whether it has enough blocks for its tails to mean anything."""
    observed, expected = worth * ratio(hits, trials), worth * rate
    plentiful = trials * rate * (1 - rate) > 5
    pearson = ratio(observed - expected, np.sqrt(expected * (1 - rate)))
    return np.where(plentiful, signed_deviance(observed, expected, worth), pearson), plentiful


def _hourly_variance(
    trials: Floats, hits: Floats, rate: Floats, guess: Floats, doubt: Floats
) -> Floats:
    """The variance beyond chance for each hour of the week; some hours of the day are wilder."""
    known = trials > 0
    chance = 1 / (trials * rate * (1 - rate) + 1e-6) + doubt
    scores = _scores(trials, hits, rate, effective_trials(trials, rate, guess + doubt))[0]
    squares = scores**2 * (chance + guess)
    variance = guess
    for _ in range(2):
        weight = known / (chance + variance) ** 2
        excess = np.minimum(squares, 16 * (chance + variance)) - chance
        variance = np.maximum(ratio((weight * excess).sum(axis=1), weight.sum(axis=1)), 0)[:, None]
    # The wildest day is left out: one wild hour is a heavy tail, not a wild time of day.
    relative = fold(np.minimum(squares / (chance + variance), 400) * known, DAY)
    days = fold(known, DAY).sum(axis=1)
    wildness = ratio(relative.sum(axis=1) - relative.max(axis=1), days - 1.0) * (days > 2)
    usual = ratio(days, fold(known / (chance + variance), DAY).sum(axis=1))
    return repeat(variance + np.where(wildness > 2, (wildness - 1) * usual, 0), WEEK)


def _absorbed(weekly_trust: Floats, hours: Ints) -> Floats:
    reaches = np.array(WEEKLY_WIDTHS)[:, None] <= 2 * SCALES
    weekly = 1 - np.prod(1 - weekly_trust[:, :, None] * reaches, axis=1)
    # The hours of the day take up some noise of short scales, the weekend some of longer ones.
    fixed = np.where(SCALES < 16, DAY / 3, np.where(SCALES < 128, DAY / 2, 0))
    return np.asarray(np.minimum((weekly * WEEK + fixed) / (hours + 1), 0.55))


def _caution(tail: Floats, beyond_chance: Floats) -> Floats:
    """Chance has light tails. The rest of the noise may have heavy ones that are yet to show."""
    unseen = beyond_chance * (0.04 + 0.12 / WINDOWS)
    return np.asarray(1 + unseen + 1.5 * (tail - 1) / WINDOWS**0.6)


def _tail(scores: Floats, plentiful: Flags, dispersion: Floats) -> Floats:
    sizes = -np.sort(-np.abs(scores) * plentiful, axis=1)[:, :12]
    wanted = np.maximum(plentiful.sum(axis=1, keepdims=True) // 100, 2)
    extreme = (sizes * (np.arange(12) < wanted)).sum(axis=1, keepdims=True) / wanted
    return np.asarray(np.clip(extreme / np.sqrt(dispersion) / _NORMAL_EXTREME, 1, 3))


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

"""The usual number of verdicts an hour, and how the block rate follows departures from it."""

from dataclasses import dataclass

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
    ratio,
    repeat,
    soft_threshold,
)


@dataclass(frozen=True)
class Volume:
    """All in log(1 + verdicts)."""

    past: Floats  # The usual volume of each hour of the history.
    profile: Floats  # For each hour of the week, at the size reached when the history ends.
    growth: Floats  # An hour.
    noise: Floats


def fit_volume(trials: Floats) -> Volume:
    seen, logs, hours = trials > 0, np.log1p(trials), trials.shape[1]
    growth = np.zeros((len(trials), 1))
    if hours > WEEK:
        both = (seen[:, WEEK:] & seen[:, :-WEEK])[:, -2 * WEEK :]
        gained = median((logs[:, WEEK:] - logs[:, :-WEEK])[:, -2 * WEEK :], both)
        growth = (gained * (both.sum(axis=1) > 2 * DAY))[:, None] / WEEK
    trend = growth * np.arange(-hours, 0)
    logs = logs - trend
    daily = repeat(median(fold(logs, DAY), fold(seen, DAY)), hours)
    by_week = median(fold(logs - daily, WEEK).swapaxes(1, 2), fold(seen, WEEK).swapaxes(1, 2))
    size = np.repeat(by_week, WEEK, axis=1)
    lower, upper = middle_values(fold(logs - daily - size, WEEK), fold(seen, WEEK))
    # A lull seen once may be the weekend; a surge is usual only when it comes again.
    repeated = fold(seen, WEEK).sum(axis=1) > 1
    shape = daily[:, :WEEK] + np.where(repeated, np.clip(0, lower, upper), np.minimum(lower, 0))
    usual = repeat(shape, hours) + size
    noise = 1.6 * median(np.abs(logs - usual), seen)[:, None]
    return Volume(usual + trend, usual[:, -WEEK:], growth, noise)


def departures(trials: Floats, usual: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """How far the log of the volume is from usual, and the part that is out of the ordinary."""
    swing = (np.log1p(trials) - usual) * (trials > 0)
    beyond = soft_threshold(swing, 0.1 + 2 * np.maximum(noise, np.exp(-np.abs(usual) / 2)))
    return swing, np.copysign(np.minimum(np.abs(swing), 3 * np.abs(beyond)), swing)


def fit_slopes(
    trials: Floats, hits: Floats, swing: Floats, surge: Floats, spread: Floats
) -> Floats:
    """The change in log-odds for ordinary swings of volume, and for surges. Series × 2.

    Differences from a week before leave out the pattern, which volume and rate both have.
    """
    if trials.shape[1] <= WEEK:
        return np.zeros((len(trials), 2))
    both: Flags = (trials[:, WEEK:] > 0) & (trials[:, :-WEEK] > 0)
    variance = spread + 0.005 + 1 / (hits + 0.5) + 1 / (trials - hits + 0.5)
    # With few blocks, the half that stands in for none would itself follow the volume.
    counted = both & (np.maximum(hits[:, WEEK:], hits[:, :-WEEK]) >= 3)
    weight: Floats = counted / (variance[:, WEEK:] + variance[:, :-WEEK])
    odds, ordinary, unusual = (
        each[:, WEEK:] - each[:, :-WEEK] for each in (log_odds(hits, trials), swing - surge, surge)
    )
    overall = _slope(odds, ordinary + unusual, weight)
    of_surges = overall + _slope(odds - overall * (ordinary + unusual), unusual, weight)
    of_swings = _slope(odds - of_surges * unusual, ordinary, weight)
    return np.asarray(np.clip(np.concatenate([of_swings, of_surges], axis=1), -1.2, 1.0))


def following(slopes: Floats, swing: Floats, surge: Floats) -> Floats:
    """The change in log-odds that the volume accounts for."""
    return slopes[:, :1] * (swing - surge) + slopes[:, 1:] * surge


def _slope(effect: Floats, cause: Floats, weight: Floats) -> Floats:
    """Least squares, shrunk to nothing unless it is some three standard errors from zero."""
    pull = (weight * cause * effect).sum(axis=1, keepdims=True)
    information = (weight * cause**2).sum(axis=1, keepdims=True)
    return np.asarray(
        ratio(pull, information + 4) * np.maximum(1 - ratio(9 * information, pull**2), 0)
    )

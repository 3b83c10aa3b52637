"""Array tools that the detectors share, and their time axis: hours from the Unix epoch."""

import math
from datetime import UTC, datetime
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]
Values = TypeVar("Values", Floats, Flags)

DAY = 24
WEEK = 7 * DAY
TINY = 1e-12

HOUR_SECONDS = 3600


def expit(odds: Floats) -> Floats:
    """The rate with these log-odds, kept just inside 0 and 1."""
    return np.asarray(1 / (1 + np.exp(-np.minimum(np.maximum(odds, -18.0), 18.0))))


def log_odds(hits: Floats, trials: Floats, prior: float = 0.5) -> Floats:
    return np.asarray(np.log((hits + prior) / (np.maximum(trials - hits, 0) + prior)))


def shift_in_odds(hits: Floats, expected: Floats, trials: Floats) -> Floats:
    """How far the log-odds of `hits` lie from those of `expected`; finite at 0 and at 100%."""
    return log_odds(hits, trials, 0.25) - log_odds(expected, trials, 0.25)


def signed_deviance(hits: Floats, expected: Floats, trials: Floats) -> Floats:
    """The binomial likelihood ratio as a z-score, which stays near normal for small counts."""
    misses = np.maximum(trials - hits, 0)
    half = hits * np.log((hits + TINY) / (expected + TINY)) + misses * np.log(
        (misses + TINY) / (np.maximum(trials - expected, 0) + TINY)
    )
    return np.asarray(np.copysign(np.sqrt(2 * np.maximum(half, 0)), hits - expected))


def effective_trials(trials: Floats, rate: Floats, variance: Floats) -> Floats:
    """What the trials are worth when the log-odds themselves vary with this variance."""
    return trials / (1 + trials * rate * (1 - rate) * variance)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, where both are 0 whenever there is nothing to divide by."""
    return top / (bottom + TINY)


def soft_threshold(values: Floats, margin: Floats | float) -> Floats:
    return np.asarray(values - np.minimum(np.maximum(values, -margin), margin))


def running_total(values: Floats) -> Floats:
    """Cumulative sums with a leading 0, so that total[b] - total[a] sums values[a:b]."""
    total = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=total[..., 1:])
    return total


def sum_around(values: Floats, width: int, *, circular: bool = True) -> Floats:
    """The sum of the `width` columns centred on each column."""
    if width == 1:
        return values
    before, after = values[..., -(width // 2) :], values[..., : (width - 1) // 2]
    if not circular:
        before, after = np.zeros_like(before), np.zeros_like(after)
    total = running_total(np.concatenate([before, values, after], axis=-1))
    return total[..., width:] - total[..., :-width]


def middle_values(values: Floats, known: Flags) -> tuple[Floats, Floats]:
    """The lower and upper medians of the known values along axis 1; 0 where none is known."""
    ordered = np.sort(np.where(known, values, np.inf).swapaxes(1, -1), axis=-1).swapaxes(1, -1)
    count = known.sum(axis=1, keepdims=True)
    lower = np.take_along_axis(ordered, np.maximum(count - 1, 0) // 2, axis=1)
    upper = np.take_along_axis(ordered, count // 2, axis=1)
    return np.where(count > 0, lower, 0)[:, 0], np.where(count > 0, upper, 0)[:, 0]


def median(values: Floats, known: Flags) -> Floats:
    lower, upper = middle_values(values, known)
    return (lower + upper) / 2


def fold(values: Values, period: int) -> Values:
    """Series × cycle × position in the cycle."""
    return values.reshape(len(values), -1, period)


def repeat(cycle: Floats, hours: int) -> Floats:
    """A daily or weekly cycle laid end to end."""
    return cycle[:, np.arange(hours) % cycle.shape[1]]


def span(begin: int, end: int, first: int) -> slice:
    """The columns of periods `begin` to `end`, where column 0 is period `first`."""
    return slice(max(begin - first, 0), max(end - first, 0))


def hour_of(moment: datetime) -> int:
    return int(moment.timestamp() // HOUR_SECONDS)


def hour_after(moment: datetime) -> int:
    """The first whole hour at or after a moment."""
    return math.ceil(moment.timestamp() / HOUR_SECONDS)


def at_hour(hour: int) -> datetime:
    return datetime.fromtimestamp(hour * HOUR_SECONDS, UTC)


def at_minute(minute: int) -> datetime:
    return datetime.fromtimestamp(minute * 60, UTC)

"""The mean of a score, or of the log of latency, against its usual level at that hour of day."""

from dataclasses import dataclass

import numpy as np

from judgewatch.detection.stats.arrays import DAY, Floats, fold, ratio
from judgewatch.detection.stats.shifts import (
    LEAST_HOURS,
    WINDOWS,
    Usual,
    age_of,
    wander,
    window_sums,
    youth,
)

_LEAST_VALUES, _LEAST_IN_A_WINDOW = 50, 12
_PRIOR_DAYS = 2  # The pattern of the day is shrunk as if by so many flat days.
_YOUNG_WANDER = 0.25**2  # In variances of one value.
# A change must be worth an incident: a brief one large, a lasting one less so.
_LEAST_DEVIATIONS = np.interp(WINDOWS, [1, 3, 12], [1.0, 0.6, 0.4])
_LEAST_SLOWING = np.log(np.interp(WINDOWS, [1, 3], [4, 2]))


def learn_means(size: Floats, total: Floats, squares: Floats) -> Usual:
    """From whole UTC days, in which the hours to ignore have no values."""
    count = size.sum(axis=1, keepdims=True)
    mean = ratio(total.sum(axis=1, keepdims=True), count)
    variance = ratio(squares.sum(axis=1, keepdims=True), count) - mean**2
    variance = np.maximum(variance, (0.01 * mean) ** 2 + 1e-12)
    by_hour, surplus = (fold(each, DAY).sum(axis=1) for each in (size, total - size * mean))
    days = fold(size > 0, DAY).sum(axis=1)
    level = mean + ratio(surplus, by_hour) * by_hour / (by_hour + 20) * days / (days + _PRIOR_DAYS)
    residual = total - size * np.tile(level, size.shape[1] // DAY)
    beyond_chance, _ = wander(residual, size * variance, size)
    age = age_of(size)
    doubt = variance * (ratio(np.ones_like(count), count) + _YOUNG_WANDER * youth(age) ** 2)
    # The wander is doubled, since real traffic has heavier tails than normal noise.
    is_judged = (age[:, None] >= LEAST_HOURS) & (count >= _LEAST_VALUES)
    return Usual(
        level, np.where(is_judged, 2 * np.maximum(beyond_chance, 0) + doubt, np.nan), variance
    )


@dataclass(frozen=True)
class Means:
    size: Floats
    total: Floats
    squares: Floats
    usual: Usual
    is_latency: bool

    def _least(self) -> Floats:
        if self.is_latency:
            return np.tile(_LEAST_SLOWING, (len(self.size), 1))
        return np.asarray(np.sqrt(self.usual.scale) * _LEAST_DEVIATIONS)

    def _surplus(self) -> Floats:
        return self.total - self.size * self.usual.at(self.size.shape[1])

    def z_scores(self, direction: int) -> Floats:
        size, surplus, total, squares = window_sums(
            self.size, self._surplus(), self.total, self.squares
        )
        change = direction * ratio(surplus, size)
        # A few extreme values move a mean, but they widen its error too.
        variance = ratio(squares, size) - ratio(total, size) ** 2
        variance = np.maximum(variance, self.usual.scale[..., None])
        error = np.sqrt(variance / np.maximum(size, 1) + self.usual.wander[:, None])
        matters = (change >= self._least()[:, None]) & (size >= _LEAST_IN_A_WINDOW)
        matters[1:] &= (
            size[1:] < 0.9 * size[0]
        )  # Otherwise the first row, the whole, speaks for it.
        return np.asarray(np.nan_to_num(change / error) * matters)

    def recovery(self, direction: int) -> Floats:
        rival, change = self._least()[:, -1:], direction * ratio(self._surplus(), self.size)
        # With all of the wander, a series that wanders much would never be seen to recover.
        wander = np.minimum(np.nan_to_num(self.usual.wander[:, 3:4]), rival**2)
        worth = ratio(self.size, self.usual.scale + self.size * wander)
        return np.asarray(worth * rival * (rival / 2 - change))

"""The share of bad items in one kind of traffic, from labels drawn with unequal chances.

The share is Hájek's weighted mean. Its bounds come from two beta distributions that match its
variance (Korn and Graubard, Survey Methodology 1998), each after adding one imagined label that
leans the cautious way (as Fay and Feuer do, Statistics in Medicine 1997). With equal weights and
k bad among n, they are Beta(k+0.3, n−k+0.7) and Beta(k+0.7, n−k+0.3).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, expit, logit, ndtr, ndtri

Floats = NDArray[np.float64]

POINTS = 2048
NO_STRATUM = -1
_CAUTION = 0.7
_NORMAL_SCORES = ndtri((np.arange(POINTS) + 0.5) / POINTS)
_KNOTS = np.linspace(_NORMAL_SCORES[0], _NORMAL_SCORES[-1], 25)
_KNOT_LEVELS = ndtr(_KNOTS)


@dataclass(frozen=True)
class Bound:
    """The distribution behind one end of an interval. A zero parameter pins it at 0 or 1."""

    bad: float
    good: float

    @property
    def mean(self) -> float:
        return self.bad / (self.bad + self.good)

    @property
    def variance(self) -> float:
        return self.mean * (1 - self.mean) / (self.bad + self.good + 1)

    def quantile(self, level: float) -> float:
        if self.bad == 0 or self.good == 0:
            return float(self.good == 0)
        return float(betaincinv(self.bad, self.good, level))

    @cached_property
    def points(self) -> Floats:
        """Evenly spaced quantiles, interpolated because exact ones cost eighty times as much."""
        if self.bad == 0 or self.good == 0:
            return np.full(POINTS, float(self.good == 0))
        exact = np.clip(betaincinv(self.bad, self.good, _KNOT_LEVELS), 1e-15, 1 - 1e-15)
        return np.asarray(expit(np.interp(_NORMAL_SCORES, _KNOTS, logit(exact))))


@dataclass(frozen=True)
class SampledShare:
    """What the labels say about a share. With no labels, it lies anywhere from 0 to 1."""

    labels: int = 0
    bad: int = 0
    share: float = 0.0
    variance: float = 0.0
    label_weight: float = 0.0
    """The part of the traffic that a typical label stands for: 1/n with equal weights."""

    @cached_property
    def lower(self) -> Bound:
        return Bound(0, 1) if self.bad == 0 else self._with_imagined_label(1 - _CAUTION)

    @cached_property
    def upper(self) -> Bound:
        return Bound(1, 0) if self.bad == self.labels else self._with_imagined_label(_CAUTION)

    def with_more_labels(self, factor: float) -> "SampledShare":
        """The same share, as if seen in `factor` times as many labels."""
        return replace(
            self, variance=self.variance / factor, label_weight=self.label_weight / factor
        )

    def _with_imagined_label(self, bad: float) -> Bound:
        weight = self.label_weight
        mean = (self.share + bad * weight) / (1 + weight)
        imagined = weight**2 * (bad * (1 - mean) ** 2 + (1 - bad) * mean**2)
        variance = self.variance + weight * (self.share - mean) ** 2 + imagined
        size = mean * (1 - mean) * (1 + weight) ** 2 / variance
        return Bound(mean * size, (1 - mean) * size)


def counted_share(bad: int, labels: int) -> SampledShare:
    """The share when every label had the same chance."""
    if labels == 0:
        return SampledShare()
    share = bad / labels
    return SampledShare(labels, bad, share, share * (1 - share) / labels, 1 / labels)


def weighted_share(
    is_bad: ArrayLike,
    weights: ArrayLike,
    strata: ArrayLike | None = None,
    stratum_labels: ArrayLike | None = None,
) -> SampledShare:
    """The share when each label stands for `weights` items.

    `strata` numbers the groups whose label counts the design fixed (NO_STRATUM for none), which
    removes the variance between them. `stratum_labels` gives, for each label, its group's whole
    count: when the question covers only part of a group, less of that variance is removed.
    """
    bad = np.asarray(is_bad, dtype=bool)
    if bad.size == 0:
        return SampledShare()
    weight = np.asarray(weights, dtype=float)
    weight = weight / weight.sum()
    share = float(weight[bad].sum() / weight.sum())
    residual = weight * (bad - share)
    variance = float(residual @ residual)
    if strata is not None and stratum_labels is not None:
        variance -= _between_strata(residual, np.asarray(strata), np.asarray(stratum_labels))
    return SampledShare(bad.size, int(bad.sum()), share, max(variance, 0), float(weight @ weight))


def _between_strata(
    residual: Floats, strata: NDArray[np.int64], stratum_labels: NDArray[np.int64]
) -> float:
    inside = strata != NO_STRATUM
    if not inside.any():
        return 0.0
    _, first, group = np.unique(strata[inside], return_index=True, return_inverse=True)
    part = residual[inside]
    products = np.bincount(group, part) ** 2 - np.bincount(group, part**2)
    # The unbiased divisor is n−1, by which two labels that agree would prove a stratum uniform.
    return float((products / (stratum_labels[inside][first] + 1)).sum())

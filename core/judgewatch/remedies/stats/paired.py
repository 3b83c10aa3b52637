"""Whether two judges block different shares of the same items.

Only the items on which they differ say which blocks more. With equal weights the test is
McNemar's exact one. With unequal weights, each kind of item's weighted total is a gamma variable
with the same variance, and the cautious side gets one more label (Fay and Feuer, Statistics in
Medicine 1997). The interval comes from the same model, so it leaves out zero when the test does.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammaincinv, ndtr, ndtri

from judgewatch.model.estimate import Estimate
from judgewatch.stats.means import Flags, Floats

# A fixed lattice in place of random draws, so that the same counts give the same interval.
_POINTS = 4096
_SCORES = ndtri((np.outer((1, 1487, 1731), np.arange(_POINTS)) % _POINTS + 0.5) / _POINTS)
_KNOTS = np.linspace(_SCORES.min(), _SCORES.max(), 25)


@dataclass(frozen=True)
class Cell:
    """Items of one kind: the sum of their weights, and of the weights' squares."""

    weight: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, weights: Floats, among: Flags) -> "Cell":
        return cls(float(weights[among].sum()), float((weights[among] ** 2).sum()))

    def __add__(self, other: "Cell") -> "Cell":
        return Cell(self.weight + other.weight, self.squares + other.squares)

    @property
    def scale(self) -> float:
        return self.squares / self.weight

    @property
    def shape(self) -> float:
        return self.weight / self.scale

    def with_label(self, weight: float) -> "Cell":
        return self + Cell(weight, weight**2)

    def spread(self, scores: Floats) -> Floats:
        """Quantiles at normal scores. A gamma's cube root is nearly linear in them."""
        if not self.weight:
            return np.zeros_like(scores)
        roots = np.cbrt(gammaincinv(self.shape, ndtr(_KNOTS)))
        return np.asarray(np.interp(scores, _KNOTS, roots) ** 3 * self.scale)


@dataclass(frozen=True)
class PairedGap:
    first: float  # The share that each judge blocks.
    second: float
    difference: Estimate  # The second minus the first.
    p_value: float


def paired_gap(
    both: Cell, only_first: Cell, only_second: Cell, neither: Cell, unseen: tuple[float, float]
) -> PairedGap | None:
    """`unseen` is the weight of one more item that only the first, or only the second, blocks."""
    alike = both + neither
    if not (total := (alike + only_first + only_second).weight):
        return None
    least = (only_first.with_label(unseen[0]), only_second)
    most = (only_first, only_second.with_label(unseen[1]))
    gap = (only_second.weight - only_first.weight) / total
    low, high = _gap_quantile(*least, alike, 0.025), _gap_quantile(*most, alike, 0.975)
    return PairedGap(
        first=(both + only_first).weight / total,
        second=(both + only_second).weight / total,
        difference=Estimate(gap, min(low, gap), max(high, gap)),
        p_value=min(1.0, 2 * _chance_of_less(*least[::-1]), 2 * _chance_of_less(*most)),
    )


def _gap_quantile(only_first: Cell, only_second: Cell, alike: Cell, level: float) -> float:
    lost, gained, rest = map(Cell.spread, (only_first, only_second, alike), _SCORES)
    return float(np.quantile((gained - lost) / (gained + lost + rest), level))


def _chance_of_less(one: Cell, other: Cell) -> float:
    if not one.weight:
        return 1.0
    return float(betainc(one.shape, other.shape, other.scale / (one.scale + other.scale)))

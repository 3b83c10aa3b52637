"""Weighted means and gaps, with errors that stay honest under very unequal weights.

Labels are usually drawn by the judge's decision, so a handful of allowed items may carry
nearly all the weight. Each figure is linearised into one contribution an observation (the
sandwich estimator). The degrees of freedom fall when few contributions dominate
(Satterthwaite), and a caller may add half of an observation that the sample could have missed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from judgewatch.model.estimate import Estimate

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Unseen = Sequence[tuple[float, float]]  # Value and weight.

_NO_SPREAD = 1e-24


@dataclass(frozen=True)
class Effect:
    """A figure that follows Student's t around its true value."""

    value: float
    variance: float
    freedom: float

    def __sub__(self, other: "Effect") -> "Effect":
        """The gap between independent figures (Welch)."""
        variance = self.variance + other.variance
        spread = self.variance**2 / self.freedom + other.variance**2 / other.freedom
        freedom = variance**2 / spread if spread else self.freedom + other.freedom
        return Effect(self.value - other.value, variance, freedom)

    def interval(self, lowest: float = -inf, highest: float = inf) -> Estimate:
        margin = float(stdtrit(self.freedom, 0.975)) * sqrt(self.variance)
        value, low, high = (
            min(max(end, lowest), highest)
            for end in (self.value, self.value - margin, self.value + margin)
        )
        return Estimate(value, low, high)

    def p_above(self, null: float = 0.0) -> float:
        """The one-sided p-value for a true value above `null`."""
        if self.variance < _NO_SPREAD:
            return 0.0 if self.value - null > sqrt(_NO_SPREAD) else 1.0
        return float(stdtr(self.freedom, (null - self.value) / sqrt(self.variance)))

    def p_below(self, null: float = 0.0) -> float:
        return Effect(-self.value, self.variance, self.freedom).p_above(-null)

    def p_differs(self) -> float:
        return min(1.0, 2 * min(self.p_above(), self.p_below()))


def from_contributions(value: float, contributions: Floats, fitted: int = 1) -> Effect:
    """Build an effect from each observation's contribution to its error."""
    count = len(contributions)
    spare = max(count - fitted, 1)
    squares = contributions**2
    total = float(squares.sum())
    unevenness = float((squares**2).sum()) - total**2 / count
    freedom = min(spare, 2 * total**2 / unevenness) if unevenness > 0 else spare
    return Effect(float(value), total * count / spare, float(freedom))


def weighted_mean(values: Floats, weights: Floats | None = None, unseen: Unseen = ()) -> Effect:
    """The mean of at least two values; half of each `unseen` observation widens its error."""
    weights = np.ones(len(values)) if weights is None else weights
    total = weights.sum()
    mean = float(weights @ values / total)
    # An observation pulls the mean towards itself, and so hides part of its own error (HC2).
    share = weights / total
    errors = share * (values - mean) / np.sqrt(np.maximum(1 - share, 1e-9))
    seen = from_contributions(mean, errors, fitted=0)
    missed = sum((weight * (value - mean) / (total + weight)) ** 2 for value, weight in unseen)
    return Effect(mean, seen.variance + missed / 2, max(min(seen.freedom, len(values) - 1), 1))


def weighted_gap(values: Floats, group: Flags, weights: Floats, unseen: Unseen = ()) -> Effect:
    """The mean inside `group` minus the mean outside it."""
    inside = weighted_mean(values[group], weights[group], unseen)
    return inside - weighted_mean(values[~group], weights[~group], unseen)


def either_outcome(outcome: Flags, weights: Floats) -> Unseen:
    """One more observation on each side of a yes-or-no outcome, at that side's usual weight."""
    return [(float(side), usual_weight(weights, outcome == side)) for side in (False, True)]


def usual_weight(weights: Floats, among: Flags) -> float:
    """The weight of the label that a typical item of traffic in this group stands behind."""
    chosen = weights[among] if among.any() else weights
    return float((chosen**2).sum() / chosen.sum())


def adjusted_gap(
    values: Floats, group: Flags, weights: Floats, controls: Sequence[Floats]
) -> Effect | None:
    """The gap for `group` at equal `controls`, by weighted least squares with HC3 errors.

    None where the controls alone give the group away.
    """
    root = np.sqrt(weights / weights.mean())
    basis, strength, _ = np.linalg.svd(
        np.column_stack([np.ones(len(values)), *controls]) * root[:, None], full_matrices=False
    )
    basis = basis[:, strength > strength[0] * 1e-10]
    member, outcome = group * root, values * root
    member = member - basis @ (basis.T @ member)
    outcome = outcome - basis @ (basis.T @ outcome)
    spread = float(member @ member)
    if spread < 1e-9:
        return None
    gap = float(member @ outcome) / spread
    leverage = (basis**2).sum(axis=1) + member**2 / spread
    errors = member / spread * (outcome - gap * member) / np.maximum(1 - leverage, 1e-3)
    return from_contributions(gap, errors, fitted=0)


def p_on_every_scale(effects: Sequence[Effect]) -> float:
    """The two-sided p-value for all of them differing from zero in one direction.

    It is valid if any one of them is truly zero (an intersection-union test).
    """
    above = max(effect.p_above() for effect in effects)
    below = max(effect.p_below() for effect in effects)
    return min(1.0, 2 * min(above, below))

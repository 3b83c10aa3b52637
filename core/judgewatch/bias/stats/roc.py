"""How well scores separate bad from good. Here a higher `risk` always means worse."""

from dataclasses import dataclass
from math import exp, log

import numpy as np

from judgewatch.model.estimate import Estimate
from judgewatch.stats.means import Effect, Flags, Floats, weighted_mean


@dataclass(frozen=True)
class Roc:
    """At each cut, what blocking every item whose risk is at least the cut would do."""

    cuts: Floats  # Ascending.
    caught: Floats  # Weighted counts.
    false_blocks: Floats

    def cut_for(self, recall: float) -> float:
        """The cut with the fewest false blocks that reaches this recall."""
        return float(self.cuts[self.caught >= (recall - 1e-12) * self.caught[0]][-1])

    def cut_with_fewest_errors(self) -> float:
        return float(self.cuts[np.argmax(self.caught - self.false_blocks)])


def roc(risk: Floats, bad: Flags, weights: Floats) -> Roc:
    cuts, level = np.unique(risk, return_inverse=True)
    caught, false_blocks = (
        np.bincount(level, weights * side, len(cuts))[::-1].cumsum()[::-1] for side in (bad, ~bad)
    )
    return Roc(cuts, caught, false_blocks)


def auc(risk: Floats, bad: Flags, weights: Floats, unseen_weight: float = 0.0) -> Effect:
    """The chance that a bad item has a higher risk than a good one; a tie counts half.

    The error is DeLong's, weighted. It allows for a bad item that the sample missed, with a
    poor score and a weight of `unseen_weight`, because misses are rare and weigh the most.
    """
    _, level = np.unique(risk, return_inverse=True)

    def share_below(side: Flags) -> Floats:
        mass = np.bincount(level, weights * side) / weights[side].sum()
        below: Floats = (mass.cumsum() - mass / 2)[level]
        return below

    of_bad = weighted_mean(share_below(~bad)[bad], weights[bad], [(0.5, unseen_weight)])
    of_good = weighted_mean(1 - share_below(bad)[~bad], weights[~bad])
    both = of_bad - of_good
    return Effect(of_bad.value, both.variance, both.freedom)


def auc_interval(area: Effect) -> Estimate:
    """An interval on the logit scale, which keeps its coverage near 1."""
    value = area.value
    if not 0.001 < value < 0.999:
        return area.interval(0, 1)
    slope = 1 / (value * (1 - value))
    ends = Effect(log(value / (1 - value)), area.variance * slope**2, area.freedom).interval(
        -30, 30
    )
    plain = area.interval(0, 1)
    low, high = (1 / (1 + exp(-end)) for end in (ends.low, ends.high))
    # Very near 1 the logit's slope is so steep that its interval would say nothing.
    return Estimate(value, max(low, value - 2 * (value - plain.low)), high)

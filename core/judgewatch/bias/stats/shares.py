"""Shares of counts, plain and weighted."""

from dataclasses import dataclass

from scipy.special import bdtrc, betainc, betaincinv

from judgewatch.model.estimate import Estimate
from judgewatch.stats.means import Floats


@dataclass(frozen=True)
class Share:
    hits: int
    total: int  # At least 1.

    def interval(self) -> Estimate:
        """Clopper and Pearson's exact interval."""
        hits, misses = self.hits, self.total - self.hits
        low = float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0
        high = float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0
        return Estimate(hits / self.total, low, high)

    def p_above(self, null: float) -> float:
        return float(bdtrc(self.hits - 1, self.total, null)) if self.hits else 1.0


def sign_test(one_way: int, other_way: int) -> float:
    """The exact two-sided p-value for both ways being equally likely."""
    return min(1.0, 2 * Share(max(one_way, other_way), one_way + other_way).p_above(0.5))


@dataclass(frozen=True)
class WeightedShare:
    """Each side's total is taken for a gamma variable, as Fay and Feuer (1997) do for rates.

    Each bound gives the opposing side one more observation, so that seeing no miss among a few
    heavily weighted labels is no proof that there are none. With equal weights this is `Share`.
    """

    hits: Floats  # Their weights.
    others: Floats
    one_more_hit: float
    one_more_other: float

    def reversed(self) -> "WeightedShare":
        return WeightedShare(self.others, self.hits, self.one_more_other, self.one_more_hit)

    def interval(self) -> Estimate:
        share = float(self.hits.sum() / (self.hits.sum() + self.others.sum()))
        return Estimate(share, min(self._low(), share), max(1 - self.reversed()._low(), share))

    def p_above(self, null: float) -> float:
        if not len(self.hits):
            return 1.0
        hits, others, scale_ratio = self._gammas()
        return float(betainc(hits, others, null / (null + (1 - null) * scale_ratio)))

    def _low(self) -> float:
        if not len(self.hits):
            return 0.0
        hits, others, scale_ratio = self._gammas()
        unscaled = float(betaincinv(hits, others, 0.025))
        return unscaled * scale_ratio / (unscaled * scale_ratio + 1 - unscaled)

    def _gammas(self) -> tuple[float, float, float]:
        """The two shapes, and the ratio of the two scales."""
        hits, others = self.hits.sum(), self.others.sum() + self.one_more_other
        hit_scale = (self.hits**2).sum() / hits
        other_scale = ((self.others**2).sum() + self.one_more_other**2) / others
        return float(hits / hit_scale), float(others / other_scale), float(hit_scale / other_scale)

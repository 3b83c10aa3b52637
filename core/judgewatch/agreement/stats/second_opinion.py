"""Uses a second judge to spend labels better, and to narrow the share of bad among allowed items.

Its flags only sort the items into two groups, and people's labels give each group's share. This is
double sampling for stratification (Cochran, Sampling Techniques, 1977, section 12.2). For a judge
that says yes or no, it has the precision of prediction-powered inference (Angelopoulos et al.,
Science 2023), and its bounds still hold with few bad labels.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from scipy.stats import hypergeom

from judgewatch.agreement.stats.sampled_share import Bound, SampledShare

_MOST_WASTE = 1.12  # A useless judge may raise the variance so many times, by steering the draw.
_MOST_EMPHASIS = 6.0
_LEVEL = 0.01


def emphasis_for(flagged: float) -> float:
    """How many times likelier a flagged item is drawn, where this share of the items is flagged."""
    if not 0 < flagged < 1:
        return 1.0
    # Kish's design effect of that ratio r is 1 + q(1 − q)(r + 1/r − 2).
    half = 1 + (_MOST_WASTE - 1) / (2 * flagged * (1 - flagged))
    return min(half + math.sqrt(half**2 - 1), _MOST_EMPHASIS)


def is_telling(flagged: SampledShare, cleared: SampledShare) -> bool:
    """Two groups have two cautious ends, so a judge that tells nothing would widen an interval."""
    if not (flagged.labels and cleared.labels):
        return False
    labels, bad = flagged.labels + cleared.labels, flagged.bad + cleared.bad
    return bool(hypergeom.sf(flagged.bad - 1, labels, bad, flagged.labels) < _LEVEL)


@dataclass(frozen=True, kw_only=True)
class TwoGroups(SampledShare):
    flagged: SampledShare
    cleared: SampledShare
    flags: SampledShare  # The share of the traffic that is flagged.

    @classmethod
    def of(cls, flagged: SampledShare, cleared: SampledShare, flags: SampledShare) -> "TwoGroups":
        q, gap = flags.share, flagged.share - cleared.share
        return cls(
            flagged.labels + cleared.labels,
            flagged.bad + cleared.bad,
            cleared.share + q * gap,
            q**2 * flagged.variance + (1 - q) ** 2 * cleared.variance + gap**2 * flags.variance,
            q**2 * flagged.label_weight + (1 - q) ** 2 * cleared.label_weight,
            flagged=flagged,
            cleared=cleared,
            flags=flags,
        )

    @cached_property
    def lower(self) -> Bound:
        return self._mixed(self.flagged.lower, self.cleared.lower)

    @cached_property
    def upper(self) -> Bound:
        return self._mixed(self.flagged.upper, self.cleared.upper)

    def with_more_labels(self, factor: float) -> "TwoGroups":
        flagged, cleared = (one.with_more_labels(factor) for one in (self.flagged, self.cleared))
        return replace(self, flagged=flagged, cleared=cleared)

    def _mixed(self, flagged: Bound, cleared: Bound) -> Bound:
        """The beta distribution with the mixture's mean and variance."""
        q, gap = self.flags.share, flagged.mean - cleared.mean
        mean = cleared.mean + q * gap
        variance = q**2 * flagged.variance + (1 - q) ** 2 * cleared.variance
        size = mean * (1 - mean) / max(variance + gap**2 * self.flags.variance, 1e-12) - 1
        return Bound(mean * max(size, 1), (1 - mean) * max(size, 1))

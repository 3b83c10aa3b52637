"""Whether two judges that share out the traffic block different shares of it.

Within a stratum, such as one hour of one service, each hit is the second judge's with a chance that
depends only on the ratio of the two rates. That likelihood is mixed over a prior, which gives an
interval that holds however often it is looked at (Robbins 1970; Lindon and Malek, NeurIPS 2022).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from judgewatch.model.estimate import Estimate
from judgewatch.stats.means import Floats

_LOG_RATIOS = np.linspace(-6, 6, 1201)
_LOG_PRIOR = -(_LOG_RATIOS**2) / 2 - logsumexp(-(_LOG_RATIOS**2) / 2)
_LEVEL = 0.05


@dataclass(frozen=True)
class SplitGap:
    first: float  # On the traffic that the second judge got.
    second: float
    ratio: Estimate  # The second over the first.


def split_gap(trials: Floats, hits: Floats) -> SplitGap | None:
    """Each has a row for each judge, and a column for each stratum."""
    both = (trials > 0).all(axis=0)
    trials, hits = trials[:, both], hits[:, both]
    if not hits.any():
        return None
    share, total = trials[1] / trials.sum(axis=0), hits.sum(axis=0)
    shares, places = np.unique(share.round(4).clip(1e-4, 1 - 1e-4), return_inverse=True)
    mixed = np.log1p(np.outer(np.expm1(_LOG_RATIOS), shares)) @ np.bincount(places, total)
    fit = hits[1].sum() * _LOG_RATIOS - mixed
    best = np.exp(_LOG_RATIOS[fit.argmax()])
    fit = fit / _dispersion(hits[1], total, share * best / (1 - share + share * best))
    held = np.exp(_LOG_RATIOS[logsumexp(fit + _LOG_PRIOR) - fit < -np.log(_LEVEL)])
    first, second = (hits / trials) @ trials[1] / trials[1].sum()
    low = 0.0 if not hits[1].any() else float(held[0])
    ratio = Estimate(float(best) if low else 0.0, low, float(held[-1]))
    return SplitGap(float(first), float(second), ratio)


def _dispersion(hits: Floats, total: Floats, share: Floats) -> float:
    """Blocks come in clumps where one caller stays with one judge, and then say less each."""
    variance = total * share * (1 - share)
    return max(float(((hits - total * share) ** 2).sum() / (variance.sum() + 1)), 1.0)


def clear_direction(first: Estimate | None, second: Estimate | None) -> int:
    """From two 95% intervals, widened by half, since a rollout asks again and again."""
    if first is None or second is None:
        return 0
    lower, upper = sorted((first, second), key=lambda one: one.estimate)
    margin = 1.5 * np.hypot(lower.high - lower.estimate, upper.estimate - upper.low)
    return 0 if upper.estimate - lower.estimate <= margin else 1 if upper is second else -1

"""How well reviewers agree with each other: Krippendorff's alpha for two answers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from judgewatch.agreement.stats.sampled_share import Floats
from judgewatch.model.estimate import Estimate

_DRAWS = 2000
# Half an imagined item of each kind keeps ten unanimous items from proving perfect agreement.
_IMAGINED = {(2, 0): 0.5, (1, 1): 0.5, (0, 2): 0.5}


@dataclass(frozen=True)
class ReviewerAgreement:
    items: int
    """Items with at least two votes."""
    unanimous: int
    alpha: Estimate | None


def reviewer_agreement(votes: Iterable[tuple[int, int]]) -> ReviewerAgreement:
    """Alpha from each item's (bad, good) votes, with a Bayesian bootstrap over the items."""
    seen = Counter(pair for pair in votes if sum(pair) >= 2)
    unanimous = sum(count for pair, count in seen.items() if 0 in pair)
    if not (any(bad for bad, _ in seen) and any(good for _, good in seen)):
        return ReviewerAgreement(seen.total(), unanimous, None)
    kinds = sorted(seen.keys() | _IMAGINED.keys())
    counts = np.array([seen[kind] for kind in kinds], dtype=float)
    shapes = counts + [_IMAGINED.get(kind, 0) for kind in kinds]
    draws = np.random.default_rng(0).dirichlet(shapes, _DRAWS) * shapes.sum()
    pairs = np.array(kinds, dtype=float)
    point = float(_alpha(counts, pairs))
    low, high = np.quantile(_alpha(draws, pairs), [0.025, 0.975])
    interval = Estimate(point, min(float(low), point), max(float(high), point))
    return ReviewerAgreement(seen.total(), unanimous, interval)


def _alpha(items: Floats, pairs: Floats) -> Floats:
    bad, good = pairs.T
    clashes = items @ (bad * good / (bad + good - 1))
    all_bad, all_good = items @ bad, items @ good
    return np.asarray(1 - (all_bad + all_good - 1) * clashes / (all_bad * all_good))

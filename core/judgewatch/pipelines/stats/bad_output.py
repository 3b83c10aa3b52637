"""How many of a pipeline's requests are bad, from labels on some requests of each fate.

Each group has the bounds of `sampled_share`, and these are added over a fixed lattice. A group
without a label may be all good or all bad.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from judgewatch.agreement.stats.estimates import MOST_LABELS, TAIL, lattice_order
from judgewatch.agreement.stats.sampled_share import POINTS, Floats, SampledShare
from judgewatch.model.estimate import Estimate

Status = Literal["met", "missed", "cannot_tell"]
_ORDERS = [lattice_order(math.sqrt(prime) % 1) for prime in (2, 3, 5, 7, 11, 13, 17, 19)]
_MOST_UNLABELLED = 0.5  # With more, an estimate would be a guess.


@dataclass(frozen=True)
class Group:
    size: float
    share: SampledShare

    def bad(self, share: Floats | float) -> Floats:
        """Never fewer than were seen, nor more than could remain."""
        most = max(self.size - (self.share.labels - self.share.bad), self.share.bad)
        return np.asarray(np.clip(self.size * share, self.share.bad, most))


def bad_among(groups: Sequence[Group]) -> Estimate | None:
    point = _point(groups)
    if point is None:
        return None
    return _interval(point, _spread(groups, upper=False), _spread(groups, upper=True))


def bad_share(groups: Sequence[Group]) -> Estimate | None:
    count, size = bad_among(groups), sum(group.size for group in groups)
    if not (count and size):
        return None
    return Estimate(*(min(end / size, 1) for end in (count.estimate, count.low, count.high)))


def recall(stopped: Sequence[Group], delivered: Sequence[Group]) -> Estimate | None:
    caught, missed = _point(stopped), _point(delivered)
    if caught is None or missed is None or not caught + missed:
        return None

    def spread(*, upper: bool) -> Floats:
        some = _spread(stopped, upper=upper, first_order=len(delivered))
        whole = some + _spread(delivered, upper=not upper)
        return np.asarray(np.divide(some, whole, np.full(POINTS, float(upper)), where=whole > 0))

    return _interval(caught / (caught + missed), spread(upper=False), spread(upper=True))


def status_of(share: Estimate | None, objective: float) -> Status:
    if share and share.low > objective:
        return "missed"
    return "met" if share and share.high <= objective else "cannot_tell"


def labels_to_settle(groups: Sequence[Group], objective: float) -> int | None:
    """Further labels after which the status is known, if they show the same shares."""
    labels, size = sum(one.share.labels for one in groups), sum(one.size for one in groups)
    if (found := bad_share(groups)) is None:
        return None
    rate, total = found.estimate, float(labels)
    while total < min(size, MOST_LABELS):
        grown = [_with_more_labels(one, total / labels, total / size, rate) for one in groups]
        if status_of(bad_share(grown), objective) != "cannot_tell":
            return round(total) - labels
        total = max(total * 1.1, total + 1)
    return round(size) - labels if size <= MOST_LABELS else None


def _with_more_labels(group: Group, factor: float, chance: float, rate: float) -> Group:
    if group.share.labels or (labels := group.size * chance) < 1 or factor == 1:
        return replace(group, share=group.share.with_more_labels(factor))
    variance = rate * (1 - rate) / labels
    bad = math.ceil(rate * labels)
    return replace(group, share=SampledShare(math.ceil(labels), bad, rate, variance, 1 / labels))


def _point(groups: Sequence[Group]) -> float | None:
    """The groups without labels are taken to be like the rest."""
    known = [group for group in groups if group.share.labels]
    size, labelled = (sum(group.size for group in some) for some in (groups, known))
    if not size:
        return 0.0
    if labelled < (1 - _MOST_UNLABELLED) * size:
        return None
    return float(sum(group.bad(group.share.share) for group in known) * (size / labelled))


def _spread(groups: Sequence[Group], *, upper: bool, first_order: int = 0) -> Floats:
    total = np.zeros(POINTS)
    for group, order in zip(groups, _ORDERS[first_order:], strict=False):
        total += group.bad((group.share.upper if upper else group.share.lower).points[order])
    return total


def _interval(point: float, lower: Floats, upper: Floats) -> Estimate:
    low, high = float(np.quantile(lower, TAIL)), float(np.quantile(upper, 1 - TAIL))
    return Estimate(point, min(low, point), max(high, point))

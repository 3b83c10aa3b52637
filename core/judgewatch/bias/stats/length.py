"""Whether longer output passes more often among items that people rate alike."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from judgewatch.stats.means import Effect, Flags, Floats, adjusted_gap, usual_weight

MIN_EACH_SIDE = 10
_MIN_STRATUM = 4
_MAX_STRATA = 60


@dataclass(frozen=True)
class LengthGap:
    gap: Effect  # The longer half's share of passes, minus the shorter half's.
    items: int


def length_gap(
    outcome: Floats, lengths: Floats, strata: NDArray[np.int64], weights: Floats
) -> LengthGap | None:
    """Split each of the largest strata at its own median length, and compare within strata."""
    longer, used = np.zeros(len(lengths), bool), np.zeros(len(lengths), bool)
    names, sizes = np.unique(strata, return_counts=True)
    members = []
    for index in np.argsort(-sizes, kind="stable")[:_MAX_STRATA]:
        member = strata == names[index]
        if sizes[index] >= _MIN_STRATUM and np.ptp(lengths[member]) > 0:
            middle = np.median(lengths[member])
            at_top = middle == lengths[member].max()
            longer |= member & ((lengths >= middle) if at_top else (lengths > middle))
            used |= member
            members.append(member)
    if min(longer.sum(), (used & ~longer).sum()) < MIN_EACH_SIDE:
        return None
    controls = [member[used].astype(float) for member in members[1:]]
    gap = adjusted_gap(outcome[used], longer[used], weights[used], controls)
    if gap is None:
        return None
    # Half an exception on each side, or a judge that passed them all would show no doubt at all.
    rare = outcome != np.median(outcome).round()
    one_more = usual_weight(weights, rare)
    halves = (weights[used & side].sum() for side in (longer, ~longer))
    unseen = float(sum((one_more / (half + one_more)) ** 2 for half in halves)) / 2
    return LengthGap(replace(gap, variance=gap.variance + unseen), int(used.sum()))


def outruns_people(passed: Flags, good: Flags, lengths: Floats, weights: Floats) -> int:
    """1 if longer items clearly gain more passes than approval, −1 if shorter ones do, else 0.

    Items that people rate alike still differ a little in quality. Where better output is longer,
    that alone makes a fair judge seem to favour length, but it never makes it outrun people.
    """
    everything = np.zeros(len(lengths), np.int64)
    found = length_gap(passed.astype(float) - good, lengths, everything, weights)
    if found is None or found.gap.p_differs() > 0.1:
        return 0
    return 1 if found.gap.value > 0 else -1

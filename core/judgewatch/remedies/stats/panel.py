"""Voting rules, and how often a judge or a rule blocks bad and good items.

The rules are those of Jain et al. 2025 (arXiv:2510.11822). A missing vote is neither a block nor
an allow, so it counts against an item under the majority, and for it under a veto.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from judgewatch.agreement.stats.estimates import TAIL, cohen_kappa
from judgewatch.agreement.stats.sampled_share import weighted_share
from judgewatch.model.estimate import Estimate
from judgewatch.stats.means import Flags, Floats, usual_weight

Votes = NDArray[np.bool_]  # One row an item, one column a judge.


@dataclass(frozen=True, kw_only=True)
class Quality:
    """The counts and kappa describe the labelled items; the estimates, the traffic."""

    bad_blocked: int
    bad_allowed: int
    good_blocked: int
    good_allowed: int
    raw_kappa: float | None
    recall: Estimate | None
    false_block_rate: Estimate | None  # The share of good items that are blocked.


def majority_size(judges: int) -> int:
    return judges // 2 + 1


def majority_blocks(allows: Votes) -> Flags:
    """An item passes only when more than half of the whole panel allows it."""
    return np.asarray(allows.sum(axis=1) < majority_size(allows.shape[1]))


def veto_blocks(blocks: Votes, votes: int) -> Flags:
    return np.asarray(blocks.sum(axis=1) >= votes)


def quality(
    blocked: Flags, bad: Flags, weights: Floats | None, *, guided_sampling: bool = False
) -> Quality:
    """Without weights there are no estimates.

    `guided_sampling` says that the labels were drawn by these very decisions. Otherwise an
    unseen item of the heaviest kind could have gone either way, and the intervals allow for it.
    """
    counts = [int((kind & side).sum()) for kind in (bad, ~bad) for side in (blocked, ~blocked)]
    recall, false_block_rate = (
        None if weights is None else _share_blocked(blocked, kind, weights, guided_sampling)
        for kind in (bad, ~bad)
    )
    return Quality(
        bad_blocked=counts[0],
        bad_allowed=counts[1],
        good_blocked=counts[2],
        good_allowed=counts[3],
        raw_kappa=cohen_kappa(*counts),
        recall=recall,
        false_block_rate=false_block_rate,
    )


def _share_blocked(blocked: Flags, among: Flags, weights: Floats, guided: bool) -> Estimate | None:
    if not among.any():
        return None
    seen = weighted_share(blocked[among], weights[among])
    everything = np.ones_like(blocked)
    one_allowed, one_blocked = (
        usual_weight(weights, side if guided else everything) / float(weights[among].sum())
        for side in (~blocked, blocked)
    )
    low = replace(seen, label_weight=one_allowed).lower.quantile(TAIL)
    high = replace(seen, label_weight=one_blocked).upper.quantile(1 - TAIL)
    return Estimate(seen.share, min(low, seen.share), max(high, seen.share))

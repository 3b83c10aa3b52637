"""Spending a budget of labels over strata, so that the estimate of misses narrows most.

Neyman's rule samples a stratum in proportion to its size and its standard deviation. Those are
unknown at first, and a steep guess is costly when scores turn out to be useless, so the guess
starts mild and earlier labels correct it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgewatch.agreement.stats.sampled_share import Floats
from judgewatch.model.spot_check import Side

BAND_QUANTILES = (0.6, 0.8, 0.9, 0.95)
"""Where allowed items are cut into score bands, from least to most suspicious."""

_TOP_TO_BOTTOM = 2.5
_TRUST_IN_GUESS = 4.0  # in bad labels: earlier labels take over once a group should have this many
_LEAST_RATE = 0.4  # of the average; keeps any label from standing for too much traffic


@dataclass(frozen=True)
class Cell:
    """One stratum of one monitor's traffic, with what earlier labels found in its like."""

    side: Side
    items: int
    category: str | None = None
    band: int | None = None
    suspicion: float | None = None
    """The band's middle rank among the allowed items' scores, from 0 to 1."""
    earlier_labels: int = 0
    earlier_bad: int = 0
    emphasis: float = 1


def share_out(budget: float, weights: Floats, limits: Floats) -> Floats:
    """Split a budget by weight. What exceeds a limit goes to the others."""
    given = np.zeros(len(weights))
    is_open = limits > 0
    while is_open.any():
        offer = np.where(is_open, weights, 0) / weights[is_open].sum()
        offer *= budget - given.sum()
        is_full = is_open & (offer >= limits)
        if not is_full.any():
            return np.asarray(given + offer)
        given[is_full] = limits[is_full]
        is_open &= ~is_full
    return given


def split_between_monitors(budget: int, items: Sequence[int]) -> Floats:
    """By the root of the traffic: a busy monitor misses more, but each needs its own estimate."""
    sizes = np.array(items, dtype=float)
    return share_out(budget, np.sqrt(sizes), sizes)


def allocate(budget: float, cells: Sequence[Cell]) -> Floats:
    """The expected number of draws from each of one monitor's cells: above zero for all."""
    items = np.array([cell.items for cell in cells], dtype=float)
    sides = np.array([cell.side for cell in cells])
    weights = items * [cell.emphasis for cell in cells]
    is_allowed = sides == "allow"
    if is_allowed.any():
        weights[is_allowed] *= _relative_rates([c for c in cells if c.side == "allow"])
    for side, share in _side_shares(budget, cells).items():
        if (on_side := sides == side).any():
            weights[on_side] *= share / weights[on_side].sum()
    return share_out(budget, weights, items)


def round_at_random(expected: Floats, rng: np.random.Generator) -> NDArray[np.int64]:
    """Whole counts with these means. Any run of neighbours is within one of its expected sum."""
    edges = np.floor(np.round(np.cumsum(expected), 9) + rng.random())
    return np.asarray(np.diff(edges, prepend=0), dtype=np.int64)


def _side_shares(budget: float, cells: Sequence[Cell]) -> dict[Side, float]:
    total = sum(cell.items for cell in cells)
    blocked = sum(cell.items for cell in cells if cell.side == "block") / total
    unchecked = sum(cell.items for cell in cells if cell.side == "unchecked") / total
    # Blocks tell nothing of misses, but recall needs a handful, and precision needs more.
    for_blocks = max(min(0.3, 1.2 / math.sqrt(budget)), 0.1, blocked / 2) if blocked else 0.0
    for_unchecked = max(unchecked / 2, min(0.05, 1 / budget)) if unchecked else 0.0
    return {
        "block": for_blocks,
        "unchecked": for_unchecked,
        "allow": 1 - for_blocks - for_unchecked,
    }


def _relative_rates(cells: Sequence[Cell]) -> Floats:
    items = np.array([cell.items for cell in cells], dtype=float)
    labels = np.array([cell.earlier_labels for cell in cells], dtype=float)
    bad = np.array([cell.earlier_bad for cell in cells], dtype=float)
    rank = np.array([0.7 if cell.suspicion is None else cell.suspicion for cell in cells])
    risk = (1 + (_TOP_TO_BOTTOM - 1) * rank**6) ** 2
    if bad.any():
        risk *= bad.sum() / (labels @ risk)
        risk *= _surprise(cells, lambda cell: cell.band, bad, labels * risk)
        risk *= _surprise(cells, lambda cell: cell.category, bad, labels * risk)
        risk = np.minimum(risk, 0.5)
        risk *= 1 - risk
    rates = np.sqrt(risk)
    return np.asarray(np.maximum(rates / np.average(rates, weights=items), _LEAST_RATE))


def _surprise(
    cells: Sequence[Cell], group_of: Callable[[Cell], Hashable], found: Floats, guessed: Floats
) -> Floats:
    """Bad labels found over those guessed, in each cell's group, shrunk towards 1."""
    totals: dict[Hashable, Floats] = defaultdict(lambda: np.zeros(2))
    for cell, pair in zip(cells, np.column_stack([found, guessed]), strict=True):
        totals[group_of(cell)] += pair
    pairs = np.array([totals[group_of(cell)] for cell in cells]) + _TRUST_IN_GUESS
    return np.asarray(pairs[:, 0] / pairs[:, 1])


def answer_rates(
    expected: Floats, answered: Floats, side: NDArray[np.int64]
) -> tuple[Floats, NDArray[np.bool_]]:
    """What to multiply each band's chances by, now that some draws are skipped or still open.

    `side` numbers the bands that share a monitor and a decision. Each band is corrected on its
    own, and its flag says so, unless one on its side has no answer at all: that band's traffic
    would then drop out of the estimate, so the side shares one rate.
    """
    is_own = (np.bincount(side, answered == 0) == 0)[side]
    shared = (np.bincount(side, answered) / np.bincount(side, expected))[side]
    return np.where(is_own, answered / expected, shared), is_own

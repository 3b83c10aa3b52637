"""The block rate among items that a reference marks as like those the judge used to block."""

import math
from dataclasses import dataclass

import numpy as np

from judgewatch.detection.stats.arrays import DAY, Floats, ratio
from judgewatch.detection.stats.shifts import (
    WINDOWS,
    Usual,
    age_of,
    count_recovery,
    count_wander,
    count_z,
    count_z_where,
    window_sums,
    youth,
)

# Of the expected blocks, for a fall to be worth a page. New topics blur a reference for a while.
_MOST_LEFT = 0.68
_LEAST_WANDER, _YOUNG_WANDER = 0.05**2, 0.2**2
_PRIOR_BLOCKS = 20
_LEAST_MISSING = 18  # The first texts of a new topic have no neighbours of their own yet.


def learn_references(alike: Floats, blocked: Floats, expected: Floats) -> Usual:
    """`expected` comes from the reference itself. History says how far to trust that."""
    blocks, due = (each.sum(axis=1, keepdims=True) for each in (blocked, expected))
    trust = np.minimum((blocks + _PRIOR_BLOCKS) / (due + _PRIOR_BLOCKS), 1)
    expected = expected * trust
    # It is a least figure, so only a shortfall is an error.
    chance = expected * np.maximum(1 - ratio(expected, alike), 0.25)
    beyond_chance, _ = count_wander(np.minimum(blocked, expected + chance**0.5), expected, chance)
    age = age_of(alike)
    wander = 2 * np.maximum(beyond_chance, 0) + _LEAST_WANDER + _YOUNG_WANDER * youth(age) ** 2
    return Usual(np.repeat(trust, DAY, axis=1), wander, ratio(due * trust, age[:, None]))


@dataclass(frozen=True)
class ReferenceRates:
    alike: Floats
    blocked: Floats
    expected: Floats
    usual: Usual

    def z_scores(self, direction: int) -> Floats:
        sums = window_sums(self.blocked, self.expected * self.usual.level[:, :1], self.alike)
        sums[2] = np.maximum(sums[2], sums[1] / 0.9)  # No reference is ever certain.
        matters = (sums[0] < _MOST_LEFT * sums[1]) & (sums[1] - sums[0] >= _LEAST_MISSING)
        return count_z_where(matters, sums, self.usual.wander)

    def recovery(self, direction: int) -> Floats:
        expected = self.expected * self.usual.level[:, :1]
        return count_recovery(self.blocked, expected, self.usual.wander, _MOST_LEFT)


def hours_to_see_softening(usual: Usual, limit: float) -> float:
    """How soon the best reference would show that the judge blocks half of what it did."""
    due = np.maximum(usual.scale * WINDOWS, 1e-6)
    is_clear = count_z(due / 2, due, due / 0.8, usual.wander) >= limit
    shows = (is_clear & (due / 2 >= _LEAST_MISSING)).any(axis=0)
    return float(WINDOWS[shows.argmax()]) if shows.any() else math.inf

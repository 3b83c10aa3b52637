"""A slice's blocks, against those of the other values of its field in the very same hours.

Whatever moves all traffic moves both, so noise that hides a fault in the total cancels here.
A wave in one slice would make every other look low, so a slice must also be low for itself.
"""

from dataclasses import dataclass

import numpy as np

from judgewatch.detection.stats.arrays import DAY, Floats, Ints, ratio, shift_in_odds
from judgewatch.detection.stats.scan import DOWN
from judgewatch.detection.stats.shifts import (
    LEAST_HOURS,
    LOOK_BACK,
    Usual,
    age_of,
    count_recovery,
    count_wander,
    count_z_where,
    window_sums,
    with_heavy_tails,
    youth,
)

_MOST_LEFT, _LEAST_RISE = 0.6, 2.0  # Of the usual blocks, for a change to be worth an incident.
_ALONE_SHARE = 0.9  # Of the proof that is asked beside its peers.
_LEAST_CHANGE = 6  # Blocks.
_LEAST_BLOCKS = 15  # To learn from, and in the longest window.
_SLIGHT = 0.1**2  # As a wander.
_LEAST_WANDER, _YOUNG_WANDER = 0.02**2, 0.3**2
NEW_WANDER = 0.05**2  # For a new judge, which is expected to block as the monitor does.


def _of_peers(values: Floats, field: Ints) -> Floats:
    """For each row, the sum over its field, itself included."""
    members = (field == np.arange(field.max() + 1)[:, None]).astype(float)
    return np.asarray((members @ values)[field])


def learn_slices(trials: Floats, hits: Floats, field: Ints) -> Usual:
    """The rows of one `field` add up to the monitor. Hours to ignore have no trials."""
    blocks, overall = hits.sum(axis=1, keepdims=True), ratio(hits[0].sum(), trials[0].sum())
    all_hits, exposure = _of_peers(hits, field), trials
    for _ in range(3):  # Allows for the hours in which each slice happened to be busy.
        rate = (blocks + 0.5) / (exposure.sum(axis=1, keepdims=True) + 0.5 / (overall + 1e-6))
        mood = ratio(all_hits, _of_peers(trials * rate, field))
        exposure = trials * mood
    expected = exposure * rate
    own, error = count_wander(hits, expected, expected * (1 - ratio(expected, all_hits)))
    age = age_of(trials)
    is_judged = (age >= LEAST_HOURS) & (
        blocks[:, 0] * np.minimum(ratio(np.array(LOOK_BACK), age), 1) >= _LEAST_BLOCKS
    )
    # A slice's own history is short, so it is taken to wander at least as most of its field do.
    for number in np.unique(field[is_judged]):
        rows = is_judged & (field == number)
        bounded = np.minimum(own[rows], np.median(own[rows], axis=0) + 4 * error[rows] + _SLIGHT)
        typical = np.average(bounded, axis=0, weights=1 / (error[rows] ** 2 + _SLIGHT**2))
        own[rows] = np.maximum(own[rows] - error[rows], typical)
    doubt = _LEAST_WANDER + 1 / (blocks + 1) + _YOUNG_WANDER * youth(age) ** 4
    wander = np.where(is_judged[:, None], with_heavy_tails(own) + doubt, np.nan)
    an_hour = ratio(blocks, age[:, None]) * is_judged[:, None]
    return Usual(np.repeat(np.minimum(rate, 1), DAY, axis=1), wander, an_hour)


@dataclass(frozen=True)
class SliceRates:
    trials: Floats
    hits: Floats
    field: Ints
    usual: Usual

    def _expected(self) -> tuple[Floats, Floats, Floats]:
        """By its own rate; by its share of the hour's blocks; and those blocks."""
        alone = self.trials * self.usual.level[:, :1]
        all_hits = _of_peers(self.hits, self.field)
        return alone, all_hits * ratio(alone, _of_peers(alone, self.field)), all_hits

    def z_scores(self, direction: int) -> Floats:
        alone, beside, all_hits = self._expected()
        sums = window_sums(self.hits, alone, self.trials, beside, all_hits * (self.trials > 0))
        seen, due = sums[0], sums[1]
        bound = _MOST_LEFT if direction == DOWN else _LEAST_RISE
        matters = (direction * (seen - bound * due) > 0) & (np.abs(seen - due) >= _LEAST_CHANGE)
        if not matters.any():
            return np.zeros(matters.shape)
        apart = shift_in_odds(*sums[[0, 3, 4]][:, matters])
        matters[matters] = direction * (apart - np.log(bound)) > 0
        wander = self.usual.wander
        by_chance = count_z_where(matters, sums[:3], 0 * wander + _LEAST_WANDER)
        return np.minimum(by_chance / _ALONE_SHARE, count_z_where(matters, sums[[0, 3, 4]], wander))

    def recovery(self, direction: int) -> Floats:
        alone, beside, _ = self._expected()
        # Alone in its field, it is always where it should be among its peers.
        has_peers = alone < 0.9 * _of_peers(alone, self.field)
        kinder = (np.minimum if direction == DOWN else np.maximum)(alone, beside)
        changed = _MOST_LEFT if direction == DOWN else _LEAST_RISE
        expected = np.where(has_peers, kinder, alone)
        return count_recovery(self.hits, expected, self.usual.wander, changed)

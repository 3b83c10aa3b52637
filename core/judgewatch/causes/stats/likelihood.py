"""How well "these rows changed by one factor, from this moment" fits the counts.

Hits are Poisson, and all rows of an hour share a gamma-distributed factor. So two groups seen
in the same hour are compared sharply, and two different hours only as sharply as the series'
own noise allows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from judgewatch.causes.stats.counts import SLOTS_AN_HOUR, Counts, Floats, Mask, sum_by

# Before looking, a change with no rollout behind it could have begun anywhere in this long.
_ONSET_SPREAD_HOURS = 96
_RAMP_HOURS = (2, 8, 32, 128)
_RAMP_PRIOR = 0.25
_LARGEST_LOG_FACTOR = 14.0


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    counts: Counts
    expected: Floats
    rows: Mask  # The rows that are evidence at all.
    noise: float  # The variance of the hourly factor.
    direction: int

    def always(self, group: Mask) -> float:
        """The log likelihood ratio that a group differs whenever it appears."""
        times = np.unique(self.counts.time[self.rows])
        return float(self._ratios(group, times, np.ones((1, len(times))))[0])

    def from_one_of(self, group: Mask, moments: Floats) -> float:
        """The same for a group that changed at one of these equally likely moments."""
        times = self._times_from(moments.min())
        shapes = np.clip((times - moments[:, None]) * SLOTS_AN_HOUR + 1, 0, 1)
        return float(logsumexp(self._ratios(group, times, shapes)) - np.log(len(moments)))

    def from_any_moment(self, group: Mask, earliest: float, latest: float) -> float:
        """The same for a group that changed, at once or gradually, at an unknown moment."""
        times = self._times_from(earliest)
        steps = times[times <= latest]
        starts = steps[::8]
        shapes = [times >= steps[:, None]]
        shapes += [np.clip((times - starts[:, None] + 0.25) / h, 0, 1) for h in _RAMP_HOURS]
        width = (np.ptp(steps) + 1 / SLOTS_AN_HOUR) / len(steps) / _ONSET_SPREAD_HOURS
        ramp_prior = width * 8 * _RAMP_PRIOR / len(_RAMP_HOURS)
        priors = np.repeat(
            [width * (1 - _RAMP_PRIOR), ramp_prior], [len(steps), len(starts) * len(_RAMP_HOURS)]
        )
        return float(logsumexp(self._ratios(group, times, np.vstack(shapes)), b=priors))

    def _times_from(self, earliest: float) -> Floats:
        time = self.counts.time[self.rows]
        return np.unique(time[time >= min(np.floor(earliest), time.max())])

    def _ratios(self, group: Mask, times: Floats, shapes: Floats) -> Floats:
        """For each shape (the share of the full effect at each time), fit the factor by Newton."""
        rows = self.rows & (self.counts.time >= times[0])
        slot = np.searchsorted(times, self.counts.time[rows])
        firsts = np.unique(np.floor(times), return_index=True)[1]
        hits, expected, inside = self.counts.hits[rows], self.expected[rows], group[rows]

        def by_hour(values: Floats) -> Floats:
            return np.add.reduceat(values, firsts, axis=-1)

        all_hits = by_hour(sum_by(slot, hits)) + 1 / self.noise
        all_expected = by_hour(sum_by(slot, expected)) + 1 / self.noise
        group_expected = sum_by(slot, expected * inside)
        exposed_hits = shapes @ sum_by(slot, hits * inside)
        low, high = sorted((0.0, self.direction * _LARGEST_LOG_FACTOR))
        effect = np.clip(np.log((exposed_hits + 0.1) / (shapes @ group_expected + 0.1)), low, high)
        best = np.zeros(len(shapes))
        for _ in range(5):
            changed = group_expected * np.exp(effect[:, None] * shapes)
            totals = all_expected + by_hour(changed - group_expected)
            best = np.maximum(
                best, effect * exposed_hits - np.log(totals / all_expected) @ all_hits
            )
            share = by_hour(changed * shapes) / totals
            curvature = (by_hour(changed * shapes**2) / totals - share**2) @ all_hits
            step = (exposed_hits - share @ all_hits) / (curvature + 1e-9)
            effect = np.clip(effect + np.clip(step, -2, 2), low, high)
        return best

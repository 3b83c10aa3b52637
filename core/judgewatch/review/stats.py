"""Tests whether this week's rate differs from last week's by more than weeks usually do."""

import numpy as np
from scipy.special import ndtri, stdtrit

from judgewatch.stats.proportions import Floats

WEEK = 7
_LEVEL = 0.995  # Two-sided 1%, since a scorecard makes many comparisons.
# Until a monitor's history says otherwise, healthy weeks differ by about a tenth.
_PRIOR_VARIANCE, _PRIOR_WEEKS = 0.1**2, 1.0
Counts = tuple[float, float]  # Blocked, decided.


def exceeds_chance(this: Counts, last: Counts) -> bool:
    gap, chance = _log_gap(*np.array([*this, *last], dtype=float))
    return bool(gap**2 > ndtri(_LEVEL) ** 2 * chance)


def exceeds_noise(this: Counts, last: Counts, blocked: Floats, decided: Floats, days: int) -> bool:
    """`blocked` and `decided` are by day, up to this week's start; `days` of it have begun.

    Noise is chance plus what stretches of that many days, a week apart, differed beyond chance.
    """
    gap, chance = _log_gap(*np.array([*this, *last], dtype=float))
    window = np.ones(days)
    hits, sizes = np.convolve(blocked, window, "valid"), np.convolve(decided, window, "valid")
    usable = (sizes[WEEK:] > 0) & (sizes[:-WEEK] > 0)
    pairs = (hits[WEEK:], sizes[WEEK:], hits[:-WEEK], sizes[:-WEEK])
    gaps, chances = _log_gap(*(part[usable] for part in pairs))
    weeks = len(gaps) / WEEK
    beyond = max(float(np.mean(gaps**2 - chances)), 0) if len(gaps) else 0
    drift = (_PRIOR_WEEKS * _PRIOR_VARIANCE + weeks * beyond) / (_PRIOR_WEEKS + weeks)
    # The drift is estimated from few weeks, so it gets Student's wider quantile.
    limit = ndtri(_LEVEL) ** 2 * chance + stdtrit(weeks + 4, _LEVEL) ** 2 * drift
    return bool(gap**2 > limit)


def _log_gap(
    hits: Floats, size: Floats, earlier_hits: Floats, earlier_size: Floats
) -> tuple[Floats, Floats]:
    """The gap on the scale of log rates, and its variance by chance. Zero counts are fine."""
    pooled = (hits + earlier_hits + 0.5) / (size + earlier_size + 1)
    roots = np.sqrt(hits / size) - np.sqrt(earlier_hits / earlier_size)
    return 2 * roots / np.sqrt(pooled), (1 - pooled) / pooled * (1 / size + 1 / earlier_size)

"""Whether weekly mean scores have moved. Weeks are the units, since each has its own luck."""

import numpy as np

from judgewatch.stats.means import Effect, Floats

MIN_WEEKS = 4


def trend(weeks: Floats, means: Floats) -> Effect:
    """The change from the first week to the last along the least-squares line."""
    offsets = weeks - weeks.mean()
    spread = float(offsets @ offsets)
    slope = float(offsets @ means) / spread
    residuals = means - means.mean() - slope * offsets
    freedom, span = len(weeks) - 2, float(np.ptp(weeks))
    return Effect(slope * span, float(residuals @ residuals) / freedom / spread * span**2, freedom)


def steps(means: Floats) -> list[Effect]:
    """For each week from the second on: the mean from that week on, minus the mean before it."""
    freedom = len(means) - 2
    found = []
    for start in range(1, len(means)):
        before, after = means[:start], means[start:]
        pooled = float(before.var() * len(before) + after.var() * len(after)) / freedom
        variance = pooled * (1 / len(before) + 1 / len(after))
        found.append(Effect(float(after.mean() - before.mean()), variance, freedom))
    return found

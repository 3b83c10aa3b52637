"""Minute by minute: blocks, or verdicts, that stop all but completely.

Both come in clumps, so a lull must also be far longer than any in the series' own recent past.
"""

from dataclasses import replace

import numpy as np

from judgewatch.detection.stats.arrays import Floats, Ints
from judgewatch.detection.stats.limits import Limit
from judgewatch.detection.stats.scan import DOWN

HOUR = 60
DRY_WINDOWS = np.array([3, 5, 8, 12, 20, 30, 45])
_LEFT_OVER = 0.1
_ABOVE_HOURLY = 2.4  # Added to the hourly z-score: minutes are many, and their noise is unmodelled.
_ABOVE_PRECEDENT = 1.5
_ENDLESS = 1e12  # Verdicts are not a share of anything.


def collapse_limit(
    hits: Floats,
    expected: Floats,
    start: int,
    windows: Ints,
    needed: float,
    precedent: float,
    most: Floats | None = None,
) -> Limit:
    """`precedent` is the `worst_lull` of recent days."""
    return Limit(
        direction=DOWN,
        start=start,
        hits=hits,
        trials=np.full(len(hits), _ENDLESS / len(hits)),
        windows=windows,
        line=expected,
        # Well over half-way back, or a fault that only eases would pass for a recovery.
        calm_line=0.7 * (expected if most is None else np.minimum(expected, most)),
        calm_periods=10,
        calm_hits=12,
        needed=max(needed + _ABOVE_HOURLY, _ABOVE_PRECEDENT * precedent),
        share_of_line=_LEFT_OVER,
        most=most,
    )


def worst_lull(hits: Floats, exposure: Floats, windows: Ints) -> float:
    """The z-score of the worst lull in whole hours, each judged against its own average."""
    by_hour = exposure.reshape(-1, HOUR)
    average = hits.reshape(-1, HOUR).sum(axis=1) / np.maximum(by_hour.sum(axis=1), 1e-9)
    limit = collapse_limit(hits, (by_hour * average[:, None]).ravel(), 0, windows, 0, 0)
    return float(replace(limit, share_of_line=2 * _LEFT_OVER).strength().max())

"""Traffic that a judge let through without a ruling, and rates under a floor set by policy."""

import numpy as np

from judgewatch.detection.stats.arrays import DAY, WEEK, Floats, Ints
from judgewatch.detection.stats.limits import Limit
from judgewatch.detection.stats.scan import DOWN, UP

# The window, and the share of it that must clearly have failed. Brief blips are a fact of life.
BY_MINUTE = {5: 0.25, 15: 0.15, 60: 0.1}
BY_HOUR = {1: 0.08, 3: 0.04, 12: 0.025, 2 * DAY: 0.02, WEEK: 0.02}
_WITHOUT_HISTORY = 0.2
_LEAST_FAILURES = 5
_LEAST_HISTORY = 100
_FLOOR_WINDOWS = np.array([1, 3, 6, 12, DAY, 3 * DAY, WEEK])


def usual_share(failed: Floats, verdicts: Floats) -> float | None:
    """The share that failed in ordinary hours; None if they are too few to tell."""
    if verdicts.sum() < _LEAST_HISTORY or np.count_nonzero(verdicts) < 6:
        return None
    return float(failed.sum() / verdicts.sum())


def unchecked_limit(
    failed: Floats,
    verdicts: Floats,
    start: int,
    usual: float | None,
    shares: dict[int, float],
    needed: float,
) -> Limit:
    tolerated = _WITHOUT_HISTORY if usual is None else min(3 * usual, usual + 0.15, (usual + 1) / 2)
    lines = np.maximum(list(shares.values()), tolerated)
    windows: Ints = np.array(list(shares))
    return Limit(
        direction=UP,
        start=start,
        hits=failed,
        trials=verdicts,
        windows=windows,
        line=lines[:, None] * verdicts,
        calm_line=(0.8 * lines.min() + 0.2 * (usual or 0)) * verdicts,
        calm_periods=int(windows[1]) if shares is BY_MINUTE else 1,
        needed=needed,
        least_hits=_LEAST_FAILURES,
    )


def floor_limit(hits: Floats, trials: Floats, start: int, floor: float, needed: float) -> Limit:
    return Limit(
        direction=DOWN,
        start=start,
        hits=hits,
        trials=trials,
        windows=_FLOOR_WINDOWS,
        line=floor * trials,
        calm_line=floor * trials,
        calm_periods=3,
        needed=needed,
    )

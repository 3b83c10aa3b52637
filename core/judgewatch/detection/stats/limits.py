"""Episodes in which a count stays past a limit: errors, a floor, or a near-total collapse.

Unlike the baseline's tests, these work on periods of any length, minutes too.

Both come in clumps, so a lull must also be far longer than any in the series' own recent past.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Flags,
    Floats,
    Ints,
    running_total,
    signed_deviance,
)
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.scan import DOWN, UP

_LOG_STEP, _STEP_GAP = math.log(1.5**2), 1.5 - 1 / 1.5

# The window, and the share of it that must clearly have failed. Brief blips are a fact of life.
BY_MINUTE = {5: 0.25, 15: 0.15, 60: 0.1}
BY_HOUR = {1: 0.08, 3: 0.04, 12: 0.025, 2 * DAY: 0.02, WEEK: 0.02}
_WITHOUT_HISTORY = 0.2
_LEAST_FAILURES = 5
_LEAST_HISTORY = 100
_FLOOR_WINDOWS = np.array([1, 3, 6, 12, DAY, 3 * DAY, WEEK])

HOUR = 60
DRY_WINDOWS = np.array([3, 5, 8, 12, 20, 30, 45])
_LEFT_OVER = 0.1
_ABOVE_HOURLY = 2.4  # Added to the hourly z-score: minutes are many, and their noise is unmodelled.
_ABOVE_PRECEDENT = 1.5
_ENDLESS = 1e12  # Verdicts are not a share of anything.


@dataclass(frozen=True, kw_only=True)
class Limit:
    """One series from period `start`. The arrays give a count for each period."""

    direction: int
    start: int
    hits: Floats
    trials: Floats
    windows: Ints
    line: Floats  # The hits that a window must be clearly past; one row, or one for each window.
    calm_line: Floats  # Hits on the good side of this mean recovery.
    calm_periods: int = 1
    calm_hits: float = 4  # Recovery is believed once the hits or the calm line come to this many.
    needed: float  # The z-score.
    least_hits: float = 0
    share_of_line: float | None = None  # A collapse leaves at most this share of the line.
    most: Floats | None = None  # The line is never summed to more than this.

    def strength(self, after: int = 0) -> Floats:
        """Window × period: the z-score, over no period before column `after`."""
        ends = np.arange(1, len(self.hits) + 1)
        starts = np.minimum(np.maximum(ends - self.windows[:, None], after), ends)

        def summed(values: Floats) -> Floats:
            total = np.broadcast_to(running_total(values), (len(self.windows), len(ends) + 1))
            return np.maximum(total[:, 1:] - np.take_along_axis(total, starts, axis=1), 0)

        hits, line = summed(self.hits), summed(self.line)
        if self.most is not None:
            line = np.minimum(line, summed(self.most))
        counts: Flags = hits >= self.least_hits
        if self.share_of_line is not None:
            counts &= (hits <= self.share_of_line * line) & (ends - starts == self.windows[:, None])
        strength = np.zeros(hits.shape)
        if counts.any():
            trials = summed(self.trials)[counts]
            strength[counts] = self.direction * signed_deviance(hits[counts], line[counts], trials)
        return strength


def follow_limit(episodes: list[Episode], limit: Limit, now: int) -> None:
    """Bring `episodes` from period `now` to the end of the counts."""
    end = limit.start + len(limit.hits)
    while now < end:
        if episodes and episodes[-1].resolved is None:
            episodes[-1] = _carried(episodes[-1], limit, now)
            now = episodes[-1].resolved or end
            continue
        after = max((episodes[-1].resolved or 0) - limit.start, 0) if episodes else 0
        strength = limit.strength(after)
        strength[:, : now - limit.start] = 0
        due = np.flatnonzero((strength >= limit.needed).any(axis=0))
        if not len(due):
            return
        episodes.append(_opened(limit, int(due[0]) + 1, int(strength[:, due[0]].argmax()), after))
        now = episodes[-1].detected


def _opened(limit: Limit, end: int, window: int, after: int) -> Episode:
    recent = slice(max(end - 2 * int(limit.windows[window]), after), end)
    counts = np.stack([limit.hits[recent], limit.calm_line[recent], limit.trials[recent]])
    since = np.cumsum(counts[:, ::-1], axis=1)
    periods = int(np.argmax(limit.direction * signed_deviance(*since))) + 1
    detected = limit.start + end
    return Episode(limit.direction, detected - periods, detected, recovering_since=detected)


def _carried(episode: Episode, limit: Limit, now: int) -> Episode:
    (hits, line, _), since = episode.recovering, episode.recovering_since
    ahead = slice(now - limit.start, None)
    steps = zip(limit.hits[ahead].tolist(), limit.calm_line[ahead].tolist(), strict=True)
    for period, (more_hits, more_line) in enumerate(steps, now + 1):
        hits, line = hits + more_hits, line + more_line
        # Poisson counts: half as far again past the calm line, against as far short of it.
        ratio = limit.direction * (more_hits * _LOG_STEP - more_line * _STEP_GAP)
        episode = episode.weighed(ratio, period)
        if limit.direction * (hits - line) > 0 or not (hits or line):
            hits, line, since = 0, 0, period
        elif max(hits, line) >= limit.calm_hits and period - since >= limit.calm_periods:
            return replace(episode, resolved=period, ended=since)
    return replace(episode, recovering=(hits, line, 0), recovering_since=since)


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

"""Episodes in which a count stays past a line: too many errors, under a floor, none at all.

Unlike the baseline's tests, these work on periods of any length, minutes too.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from judgewatch.detection.stats.arrays import Flags, Floats, Ints, running_total, signed_deviance
from judgewatch.detection.stats.episodes import Episode

_LOG_STEP, _STEP_GAP = math.log(1.5**2), 1.5 - 1 / 1.5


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

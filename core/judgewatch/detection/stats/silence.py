"""A stream of verdicts that stops, judged against its own usual volume at that hour."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Flags,
    Floats,
    fold,
    middle_values,
    ratio,
    repeat,
)
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.scan import DOWN

_STRAGGLERS = 0.05  # An hour with no more than this share of its usual volume is silent,
_BACK = 0.2  # and a silence ends at this share.
_ABOVE_PRECEDENT = 2.5
_FIRST_HOURS = 3


@dataclass
class Heartbeat:
    """The state of one stream. Hours count from the Unix epoch."""

    born: int
    patient: bool  # A service may be a one-off job, so it needs two days before it can be missed.
    usual: Floats = field(default_factory=lambda: np.full(WEEK, np.nan))  # NaN: not yet seen.
    typical: Floats = field(default_factory=lambda: np.full(WEEK, np.nan))  # Without the caution.
    precedent: float = 0.0  # The most verdicts that a harmless gap has gone without.
    episodes: list[Episode] = field(default_factory=list)
    gap_since: int | None = None
    gap_missing: float = 0.0
    active_hours: int = 0
    verdicts: float = 0.0
    last_seen: int | None = None
    weight: float = 1.0  # The sampling weight of the verdicts last seen.
    handed_over: bool = False  # Others took its traffic, so it is not missed until it is back.

    def copy(self) -> "Heartbeat":
        return replace(self, episodes=list(self.episodes))

    @property
    def is_silent(self) -> bool:
        return bool(self.episodes) and self.episodes[-1].resolved is None

    def refit(self, volume: Floats, usable: Flags, first_hour: int) -> None:
        """Learn from whole weeks. An hour of the week with nothing usable keeps its old value."""
        known = (usable & (first_hour + np.arange(len(volume)) >= self.born))[None]
        weekly, weeks = _cautious_mean(fold(volume[None], WEEK), fold(known, WEEK))
        daily, days = _cautious_mean(fold(volume[None], DAY), fold(known, DAY))
        daily = repeat(np.where(days > int(self.patient), daily, np.nan), WEEK)
        usual = np.where(weeks > 1, weekly, np.where(weeks > 0, np.minimum(weekly, daily), daily))[
            0
        ]
        mean = ratio(fold(volume * known, WEEK).sum(axis=1), weeks)
        typical = np.roll(np.where(weeks > 0, np.minimum(mean, 2 * weekly), daily)[0], first_hour)
        self.typical = np.where(np.isnan(typical), self.typical, typical)
        # Traffic that starts or ends an hour off, as it does when the clocks change, is not missed.
        beside = np.fmin(np.roll(usual, 1), np.roll(usual, -1)) + 1
        usual = np.where(beside < usual, beside, usual)
        expected = np.nan_to_num(np.tile(usual, len(volume) // WEEK)) * known[0]
        heard = volume > _STRAGGLERS * expected
        self.precedent = float(np.bincount(np.cumsum(heard), expected * ~heard).max())
        usual = np.roll(usual, first_hour)
        self.usual = np.where(np.isnan(usual), self.usual, usual)

    def advance(
        self,
        volume: Floats,
        weights: Floats,
        first_hour: int,
        needed: float,
        was_taken_over: Callable[[int, int], bool] | None = None,
    ) -> None:
        """`needed` is a z-score. Chance alone would ask for half its square in missed verdicts."""
        for hour, heard in enumerate(volume.tolist(), first_hour):
            usual = self.expected_at(hour)
            if heard:
                self.last_seen, self.weight = hour, float(weights[hour - first_hour])
            if heard > usual * (_BACK if self.is_silent else _STRAGGLERS):
                self._heard(hour, heard)
            elif self.is_silent:
                self.episodes[-1] = self.episodes[-1].weighed(usual / self.weight / 2, hour + 1)
            elif usual and not self.handed_over:
                self.gap_since = hour if self.gap_since is None else self.gap_since
                self.gap_missing += usual - heard
                enough = max(0.8 * needed**2 * self.weight, _ABOVE_PRECEDENT * self.precedent)
                if self.gap_missing < enough:
                    continue
                self.handed_over = bool(was_taken_over and was_taken_over(self.gap_since, hour + 1))
                if not self.handed_over:
                    self.episodes.append(Episode(DOWN, self.gap_since, hour + 1))

    def typical_at(self, hour: int) -> float:
        typical = float(self.typical[hour % WEEK])
        return 2 * self.expected_at(hour) if np.isnan(typical) else typical

    def expected_at(self, hour: int) -> float:
        usual = float(self.usual[hour % WEEK])
        if not np.isnan(usual):
            return usual
        unbroken = self.last_seen is not None and self.active_hours > self.last_seen - self.born
        if self.patient or self.active_hours < _FIRST_HOURS or not unbroken:
            return 0.0
        return self.verdicts / self.active_hours / 2

    def _heard(self, hour: int, verdicts: float) -> None:
        self.gap_since, self.gap_missing, self.handed_over = None, 0.0, False
        self.active_hours += 1
        self.verdicts += verdicts
        if self.is_silent:
            self.episodes[-1] = replace(self.episodes[-1], resolved=hour + 1, ended=hour)


def _cautious_mean(volume: Floats, known: Flags) -> tuple[Floats, Floats]:
    """The mean where verdicts are few, and about the lower median where they are many."""
    cycles = known.sum(axis=1).astype(float)
    lower = middle_values(volume, known)[0]
    mean = ratio((volume * known).sum(axis=1), cycles)
    return np.minimum(mean, lower + np.sqrt(lower) + 0.5), cycles

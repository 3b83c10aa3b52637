"""One departure of a rate from its baseline: when it began, how large it is, when it ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgewatch.detection.stats.arrays import (
    DAY,
    Flags,
    Floats,
    effective_trials,
    expit,
    ratio,
    shift_in_odds,
    signed_deviance,
)
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.noise import WINDOWS
from judgewatch.detection.stats.scan import DOWN, forecast

RECOVERED = 5.0  # The log-likelihood ratio of "as usual" over "still changed" that ends it.
ONE_HOUR_AT_MOST = 3.0  # So that one good hour does not.
_CONFIRMED = 8.0
_WORSE = 11.0
_SETTLING_HOURS = 4


@dataclass(frozen=True)
class Episode:
    """Hours count from the Unix epoch; `detected` and `resolved` are the ends of hours."""

    direction: int
    began: int
    detected: int
    resolved: int | None = None
    ended: int | None = None  # Where the recovery began, which is known only once it is resolved.
    accepted: bool = False
    sums: tuple[float, float, float] = (0, 0, 0)  # Hits, expected hits and trials.
    recovery: float = 0.0
    recovering: tuple[float, float, float] = (0, 0, 0)  # Sums of the hours that look recovered.
    recovering_since: int = 0
    lately: tuple[float, float, float] = (0, 0, 0)  # Sums that forget over about a day.
    level: float = 0.0  # The shift before the hours that look worse still.
    worsening: float = 0.0
    worsening_since: int = 0
    worsened: tuple[tuple[int, int], ...] = ()  # When each further halving began, and was seen.
    persisting: float = 0.0  # The evidence for it in the periods since `detected`.
    confirmed: int | None = None  # When those periods alone showed it.

    def weighed(self, evidence: float, end: int) -> "Episode":
        """After a period with this log-likelihood ratio of "still changed" over "as usual"."""
        if self.confirmed:
            return self
        total = max(self.persisting + evidence, 0.0)
        return replace(self, persisting=total, confirmed=end if total >= _CONFIRMED else None)

    @property
    def shift(self) -> float:
        """How far the log-odds have lately been from the baseline."""
        return float(shift_in_odds(*np.array(self.lately)))

    @property
    def totals(self) -> tuple[float, float, float]:
        return (
            self.sums if self.resolved and not self.accepted else _add(self.sums, self.recovering)
        )


@dataclass(frozen=True)
class Stretch:
    """Some hours of one series, from `start`."""

    baseline: Baseline
    trials: Floats
    hits: Floats
    start: int

    @property
    def end(self) -> int:
        return self.start + int(self.trials.shape[1])

    def until(self, hour: int) -> "Stretch":
        kept = slice(hour - self.start)
        return replace(self, trials=self.trials[:, kept], hits=self.hits[:, kept])

    def without(self, blank: Flags) -> "Stretch":
        return replace(self, trials=self.trials * ~blank, hits=self.hits * ~blank)


def open_episode(stretch: Stretch, direction: int, window: int, earliest: int) -> Episode:
    """The episode flagged at the end of `stretch`, dated by the likeliest change point."""
    ahead = forecast(stretch.baseline, stretch.trials, stretch.start)
    rate = expit(ahead.odds)
    worth = effective_trials(stretch.trials, rate, ahead.variance)
    reach = max(min(2 * window + 3, stretch.end - earliest, int(WINDOWS[-1])), 1)
    weighed = np.concatenate([worth * ratio(stretch.hits, stretch.trials), worth * rate, worth])
    since = np.cumsum(weighed[:, ::-1][:, :reach], axis=1)
    hours = int(np.argmax(direction * signed_deviance(*since))) + 1
    plain = np.concatenate([stretch.hits, stretch.trials * rate, stretch.trials])
    hits, expected, trials = plain[:, -hours:].sum(axis=1).tolist()
    return Episode(
        direction,
        began=stretch.end - hours,
        detected=stretch.end,
        sums=(hits, expected, trials),
        lately=(hits, expected, trials),
        recovering_since=stretch.end,
        worsening_since=stretch.end,
    )


def follow(episode: Episode, stretch: Stretch, now: int, accepted: Sequence[int]) -> Episode:
    """Carry an open episode from `now` to the end of `stretch`, or to its resolution."""
    ahead = forecast(stretch.baseline, stretch.trials, stretch.start)
    usual = expit(ahead.odds)
    healthy = expit(ahead.floor if episode.direction == DOWN else ahead.ceiling)
    worth = effective_trials(stretch.trials, usual, ahead.variance)
    worth /= np.maximum(stretch.baseline.dispersion[:, 3:4], 1)
    for hour in range(now, stretch.end):
        at = (0, hour - stretch.start)
        hits, trials = float(stretch.hits[at]), float(stretch.trials[at])
        if trials:
            observed, weight = hits / trials, float(worth[at])
            step = _favours_recovery(episode, observed, float(healthy[at]), weight)
            if episode.direction == DOWN:
                episode = _watch_for_worse(episode, hour, observed, float(healthy[at]), weight)
            episode = _after(episode, hour, (hits, trials * float(usual[at]), trials), step)
            episode = episode.weighed(-step, hour + 1)
        if episode.recovery >= RECOVERED:
            return replace(episode, resolved=hour + 1, ended=episode.recovering_since)
        if any(episode.began < when <= hour + 1 for when in accepted):
            return replace(episode, resolved=hour + 1, ended=hour + 1, accepted=True)
    return episode


def _favours_recovery(episode: Episode, observed: float, usual: float, worth: float) -> float:
    # The rival is milder than the episode, so neither noise nor getting half-way back ends it.
    size = episode.direction * float(shift_in_odds(*np.array(episode.sums)))
    furthest = 0.55 if episode.direction == DOWN else 0.9
    shift = episode.direction * min(max(0.7 * size, 0.15), furthest)
    return min(worth * _log_ratio(observed, usual, _shifted(usual, shift)), ONE_HOUR_AT_MOST)


def _watch_for_worse(
    episode: Episode, hour: int, observed: float, usual: float, worth: float
) -> Episode:
    """A second fault must not hide behind the first, which may be a harmless shift in traffic."""
    settled = max([episode.detected, *(seen for _, seen in episode.worsened)]) + _SETTLING_HOURS
    level = _shifted(usual, episode.level)
    step = min(worth * _log_ratio(observed, level / 2, level), ONE_HOUR_AT_MOST)
    if hour < settled or episode.worsening + step <= 0:
        return replace(episode, worsening=0.0, worsening_since=hour + 1, level=episode.shift)
    if episode.worsening + step < _WORSE:
        return replace(episode, worsening=episode.worsening + step)
    worsened = (*episode.worsened, (episode.worsening_since, hour + 1))
    return replace(episode, worsening=0.0, worsened=worsened, lately=(0, 0, 0))


def _shifted(rate: float, shift: float) -> float:
    return rate / (rate + (1 - rate) * math.exp(-shift))


def _log_ratio(observed: float, one: float, other: float) -> float:
    """The log-likelihood ratio of two rates, for one trial."""
    return observed * math.log(one / other) + (1 - observed) * math.log((1 - one) / (1 - other))


def _after(episode: Episode, hour: int, sums: tuple[float, float, float], step: float) -> Episode:
    hits, expected, trials = (value * (1 - 1 / DAY) for value in episode.lately)
    lately, recovering = _add((hits, expected, trials), sums), _add(episode.recovering, sums)
    if episode.recovery + step > 0:
        return replace(
            episode, recovery=episode.recovery + step, recovering=recovering, lately=lately
        )
    return replace(
        episode,
        sums=_add(episode.sums, recovering),
        recovery=0.0,
        recovering=(0, 0, 0),
        recovering_since=hour + 1,
        lately=lately,
    )


def _add(
    a: tuple[float, float, float], b: tuple[float, float, float]
) -> tuple[float, float, float]:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]

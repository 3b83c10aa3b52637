"""Tests recent windows of many light series, and follows the shifts that it finds.

The rate tracker learns a weekly pattern for each series. Slices, scores, latency and references
are too many for that, and need less: each has a usual level, and a measure of how far it wanders.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Protocol, Self

import numpy as np
from scipy.special import wrightomega

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Flags,
    Floats,
    ratio,
    running_total,
    signed_deviance,
)
from judgewatch.detection.stats.episodes import ONE_HOUR_AT_MOST, RECOVERED, Episode

WINDOWS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 34, 48, 72])
LOOK_BACK = int(WINDOWS[-1])
HISTORY = 3 * WEEK
LEAST_HOURS = 12
_SCALES = (1, 4, DAY)
_SMALL_COUNT = 5


@dataclass(frozen=True)
class Shift(Episode):
    usual: float = 0.0  # The level that it departed from.


@dataclass(frozen=True)
class Usual:
    """One row a series."""

    level: Floats  # For each hour of the UTC day.
    wander: Floats  # By window: the variance beyond chance. NaN where the series is not judged.
    scale: Floats  # A column: one value's variance, or for counts, the hits of a usual hour.

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, DAY)), np.zeros((0, len(WINDOWS))), np.zeros((0, 1)))

    def take(self, rows: Sequence[int]) -> Self:
        return type(self)(*(getattr(self, one.name)[list(rows)] for one in fields(self)))

    def plus(self, other: "Usual") -> Self:
        names = (one.name for one in fields(self))
        return type(self)(*(np.concatenate([getattr(x, n) for x in (self, other)]) for n in names))

    @property
    def is_judged(self) -> Flags:
        return np.asarray(~np.isnan(self.wander[:, 0]))

    def at(self, hours: int) -> Floats:
        """The level in each of so many hours from a UTC midnight."""
        return self.level[:, np.arange(hours) % DAY]


class Evidence(Protocol):
    """What the hours from `LOOK_BACK` before a midnight say, beside what is usual."""

    def z_scores(self, direction: int) -> Floats:
        """Series × hour after the midnight × window. 0 for a change too small to matter."""

    def recovery(self, direction: int) -> Floats:
        """Series × hour: the log-likelihood ratio of "as usual" over "still changed"."""


def window_sums(*layers: Floats) -> Floats:
    totals = running_total(np.stack(layers))
    ends = np.arange(LOOK_BACK + 1, totals.shape[-1])[:, None]
    return np.asarray(totals[:, :, ends] - totals[:, :, ends - WINDOWS])


def count_z(observed: Floats, expected: Floats, trials: Floats, wander: Floats) -> Floats:
    """How far counts lie from what was expected, if the log of that may wander with this variance.

    The likelihood ratio is taken at the likeliest wander, which Lambert's W function gives.
    """
    half = np.minimum(np.abs(expected - observed), 0.5)  # The continuity correction.
    observed = observed + np.copysign(half, expected - observed)
    moved = observed * wander - wrightomega(np.log(expected * wander) + observed * wander)
    likeliest = np.minimum(expected * np.exp(moved), trials * (1 - 1e-6))
    return np.asarray(
        np.sqrt(signed_deviance(observed, likeliest, trials) ** 2 + moved**2 / wander)
    )


def count_z_where(matters: Flags, sums: Floats, wander: Floats) -> Floats:
    """`count_z` of window sums, for the few that matter."""
    found = np.zeros(matters.shape)
    rows, _, windows = at = np.nonzero(matters & ~np.isnan(wander)[:, None])
    observed, expected, trials = (layer[at] for layer in sums)
    found[at] = count_z(observed, np.maximum(expected, 1e-6), trials, wander[rows, windows])
    return found


def count_recovery(observed: Floats, expected: Floats, wander: Floats, changed: float) -> Floats:
    """Against a rival that has `changed` times the expected count."""
    evidence = expected * (changed - 1) - observed * np.log(changed)
    return np.asarray(evidence / (1 + expected * np.nan_to_num(wander[:, 3:4])))


def count_wander(observed: Floats, expected: Floats, chance: Floats) -> tuple[Floats, Floats]:
    """As `wander`. Large counts are compared by their logs, so a wave weighs no more than a dip."""
    found = []
    for seen, due, variance in _in_blocks(observed, expected, chance):
        residual = (due + _SMALL_COUNT) * np.log((seen + _SMALL_COUNT) / (due + _SMALL_COUNT))
        found.append(_excess(residual, variance, due))
    return _by_window(found)


def wander(residual: Floats, chance: Floats, size: Floats) -> tuple[Floats, Floats]:
    """By window: the variance of `residual / size` beyond chance, and its standard error."""
    return _by_window([_excess(*block) for block in _in_blocks(residual, chance, size)])


def _in_blocks(*layers: Floats) -> list[Floats]:
    stacked = np.stack(layers)
    return [stacked.reshape(*stacked.shape[:2], -1, scale).sum(axis=3) for scale in _SCALES]


def _excess(residual: Floats, chance: Floats, size: Floats) -> tuple[Floats, Floats]:
    known = chance > 1e-6
    information = (ratio(size**2, chance) * known).sum(axis=1) + 1e-9
    excess = ((ratio(residual**2, chance) - 1) * known).sum(axis=1)
    return excess / information, np.sqrt(2 * known.sum(axis=1)) / information


def _by_window(by_scale: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    blend = np.array([np.interp(np.log(WINDOWS), np.log(_SCALES), one) for one in np.eye(3)])
    variance, error = (np.stack(part, axis=1) @ blend for part in zip(*by_scale, strict=True))
    return variance, error


def with_heavy_tails(variance: Floats) -> Floats:
    """Traffic that wanders much also strays further than normal noise of that variance would."""
    return np.asarray(np.maximum(variance, 0) * np.interp(variance, [0.002, 0.015], [1, 2]))


def age_of(size: Floats) -> Floats:
    """The hours from each series' first value to its last."""
    seen = size > 0
    between = size.shape[1] - seen.argmax(axis=1) - seen[:, ::-1].argmax(axis=1)
    return np.where(seen.any(axis=1), between, 0.0)


def youth(age: Floats) -> Floats:
    """A column: the share of a week that a series has yet to meet."""
    return np.maximum(1 - age / WEEK, 0)[:, None]


@dataclass(frozen=True, kw_only=True)
class Day:
    """One series in one direction, for each hour from a midnight."""

    midnight: int
    direction: int
    strength: Floats  # By window. A shift opens at 1.
    recovery: Floats
    gone: Flags  # The series has stopped, as a version does when it is rolled back.
    usual: Floats
    accepted: Sequence[int]


def follow_day(past: Sequence[Shift], day: Day) -> list[Shift]:
    """A series' shifts, with those that the day opened or ended."""
    own = [one for one in past if one.direction == day.direction]
    for index, strength in enumerate(day.strength):
        end, last = day.midnight + index + 1, own[-1] if own else None
        if last and last.resolved is None:
            own[-1] = _followed(last, day, index)
        elif last and last.accepted and (last.resolved or 0) > day.midnight:
            break  # The next fit learns the accepted level.
        else:
            earliest = (last.began if last.accepted else last.ended or 0) if last else 0
            strength = strength * (end - WINDOWS >= earliest)
            if strength.max() >= 1:
                began, usual = end - int(WINDOWS[strength.argmax()]), float(day.usual[index])
                own.append(Shift(day.direction, began, end, recovering_since=end, usual=usual))
    others = [one for one in past if one.direction != day.direction]
    return sorted([*others, *own], key=lambda one: one.detected)


def _followed(shift: Shift, day: Day, index: int) -> Shift:
    end, step = day.midnight + index + 1, min(float(day.recovery[index]), ONE_HOUR_AT_MOST)
    total = max(shift.recovery + step, 0.0)
    since = shift.recovering_since if total or not step else end
    shift = replace(shift, recovery=total, recovering_since=since)
    if total >= RECOVERED or day.gone[index]:
        return replace(shift, resolved=end, ended=since)
    if any(shift.began < when <= end for when in day.accepted):
        return replace(shift, resolved=end, ended=end, accepted=True)
    return shift

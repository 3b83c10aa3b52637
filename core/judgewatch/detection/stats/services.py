"""The services behind a monitor, and whether one that stopped has handed its traffic to others.

Where pods are sent as services, thousands come and go. Few of them last long enough to be missed.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgewatch.detection.stats.arrays import DAY, WEEK, Floats, Ints

LASTING_HOURS = 42  # From its first verdict to its last, for a service to be watched.
_OVERLAP = 3  # Hours by which a new service may start before the one that it replaces stops.
_MANY = 3
_TAKEN_OVER = 0.6  # Of the missing verdicts.


@dataclass(frozen=True)
class Services:
    """Each service's volume in each hour in which it had any, in the order of the hours."""

    names: Sequence[str]
    codes: Ints
    hours: Ints
    volume: Floats

    def during(self, start: int, end: int) -> "Services":
        at = slice(*np.searchsorted(self.hours, [start, end]))
        return replace(self, codes=self.codes[at], hours=self.hours[at], volume=self.volume[at])

    def totals(self) -> Floats:
        return np.bincount(self.codes, self.volume, len(self.names)).astype(float)

    def ends(self) -> tuple[Floats, Floats]:
        """The first and the last hour of each. NaN for one that was not heard."""
        first, last = np.full((2, len(self.names)), np.nan)
        np.fmin.at(first, self.codes, self.hours)
        np.fmax.at(last, self.codes, self.hours)
        return first, last

    def dense(self, names: Sequence[str], start: int, end: int) -> Floats:
        own, places, width = (
            self.during(start, end),
            dict(zip(names, range(len(names)), strict=True)),
            end - start,
        )
        rows = np.array([places.get(name, len(names)) for name in self.names], int)
        cells = np.bincount(
            rows[own.codes] * width + own.hours - start, own.volume, len(names) * width
        )
        return cells[: len(names) * width].astype(float).reshape(len(names), width)


@dataclass(frozen=True, kw_only=True)
class Gap:
    """Hours in which a service sent nothing."""

    born: int
    last_seen: int
    start: int
    end: int
    missing: float
    usual_total: float  # Of the whole monitor.


def was_taken_over(
    gap: Gap, services: Services, total: Floats, watched: Collection[str], stays: Sequence[int]
) -> bool:
    """`total` is the monitor's volume in the week up to the gap's end.

    `stays` are the lifetimes of earlier services that were taken over.
    """
    week, length = services.during(gap.end - WEEK, gap.end), min(gap.end - gap.start, DAY)
    first, last = week.ends()
    is_passing = ~np.isin(week.names, list(watched)) & (last < gap.end - 1)
    before = week.during(gap.end - 2 * length, gap.end - length).totals()
    new = week.during(gap.start, gap.end).totals()[first >= gap.last_seen - _OVERLAP].sum()
    # New services that replace other short-lived ones take nothing from this one.
    if new - before[is_passing].sum() >= _TAKEN_OVER * gap.missing:
        return True
    comes_and_goes = len(stays) >= _MANY or (is_passing & (last < gap.end - DAY)).sum() > _MANY
    if comes_and_goes and gap.last_seen - gap.born <= 2 * max([LASTING_HOURS, *stays]):
        return True
    extra = total[gap.start - gap.end :].sum() - (gap.usual_total - gap.missing)
    return bool(
        extra >= max(_TAKEN_OVER * gap.missing, 3 * _noise(total, length) * gap.usual_total)
    )


def _noise(total: Floats, hours: int) -> float:
    """How far, as a share, the volume of so many hours differs from that of a day before."""
    sums = np.convolve(total[:-hours], np.ones(hours), "valid")
    both = (sums[DAY:] > 0) & (sums[:-DAY] > 0)
    if both.sum() < DAY / 2:
        return np.inf
    return float(1.05 * np.median(np.abs(np.log(sums[DAY:][both] / sums[:-DAY][both]))))

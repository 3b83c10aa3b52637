"""The counts that attribution works on, and what each row would usually have counted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from judgewatch.model.incident import Dimension

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

SLOTS_AN_HOUR = 4

# These describe the traffic. The judge's own version and model never excuse a change of rate.
TRAFFIC: tuple[Dimension, ...] = ("category", "service", "environment", "generator_model", "caller")
# A detector dates an onset only roughly, so the hours just before it are evidence, not baseline.
LEAD_HOURS = 24
# A value younger than this has no rate to call usual: it may be the canary of a bad rollout.
NEW_FOR_HOURS = 7 * 24
_CHI2_MEDIAN = 0.455


@dataclass(frozen=True)
class Column:
    """One dimension: each row's value, as an index into `names`."""

    codes: Ints
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: ArrayLike) -> "Column":
        codes, names = pd.factorize(pd.Series(values), sort=True)
        return cls(codes, tuple(names))

    def sums(self, values: Floats) -> Floats:
        return sum_by(self.codes, values, len(self.names))

    def rows(self, codes: Iterable[int | np.intp]) -> Mask:
        return np.isin(self.codes, np.fromiter(codes, np.intp))


@dataclass(frozen=True, kw_only=True)
class RowCounts:
    """One row for each period (an hour or a quarter of one) and combination of values."""

    time: Floats  # Hours since a Monday midnight, so that the day and the week can be told.
    hits: Floats  # Blocks, or whatever else the rate counts.
    trials: Floats
    unchecked: Floats  # Verdicts that are not among the trials.
    columns: Mapping[Dimension, Column]
    end: float  # Where the counts stop, which may be inside the last period.

    @cached_property
    def hour(self) -> Ints:
        return np.floor(self.time).astype(np.intp)

    @cached_property
    def hours(self) -> int:
        return int(self.hour.max()) + 1

    def hourly(self, values: Floats, rows: Mask | bool = True) -> Floats:
        return sum_by(self.hour, values * rows, self.hours)

    def first_seen(self, column: Column) -> Floats:
        first = np.full(len(column.names), np.inf)
        np.minimum.at(first, column.codes, self.time)
        return first

    def between(self, start: float, end: float) -> Mask:
        return (self.time >= start) & (self.time < end)


@dataclass(frozen=True)
class Rates:
    """Some rows' hits, beside the number that is usual for such traffic at such hours."""

    trials: float
    hits: float
    expected: float

    @classmethod
    def of(cls, counts: RowCounts, expected: Floats, rows: Mask) -> "Rates":
        return cls(
            *(float(values[rows].sum()) for values in (counts.trials, counts.hits, expected))
        )

    @property
    def observed(self) -> float | None:
        return self.hits / self.trials if self.trials else None

    @property
    def usual(self) -> float | None:
        return min(self.expected / self.trials, 1.0) if self.trials else None

    @property
    def ratio(self) -> float:
        return self.hits / self.expected if self.expected else 1.0


def sum_by(codes: Ints, values: Floats, size: int = 0) -> Floats:
    return np.bincount(codes, values, size).astype(np.float64)


def season(hour: Ints) -> tuple[Ints, Ints]:
    """Each hour's place in the day, and 1 where it falls on a weekend."""
    return hour % 24, (hour // 24 % 7 >= 5).astype(np.intp)


@dataclass(frozen=True, kw_only=True)
class UsualCounts:
    counts: RowCounts
    onset: float
    lead_start: float  # Rates are learnt from the hours before this.
    learnt: Mask  # By hour: before `lead_start`, and not part of a wave or an earlier fault.
    flat: Floats  # Expected hits, had the mix of traffic been the usual one too.
    adjusted: Floats  # Expected hits for the traffic that really came.
    support: Floats  # The hits behind each row's usual rate.
    cell: Ints  # Rows with the same values in every traffic dimension.
    new: dict[Dimension, Mask]  # By value.

    def rates(self, rows: Mask) -> Rates:
        return Rates.of(self.counts, self.adjusted, rows)

    def wander(self, group: Mask, hours: int) -> float:
        """The variance of a group's observed/expected over so many hours, beyond counting noise."""
        hits = self.counts.hourly(self.counts.hits, group)[self.learnt]
        expected = self.counts.hourly(self.adjusted, group)[self.learnt]
        return excess_variance(hits - expected, expected, hours)

    def surprise(self, group: Mask, period: Mask) -> float:
        """How many standard deviations a group is above its usual rate; negative when below."""
        rows = group & period
        rates = self.rates(rows)
        if not rates.expected:
            return 0.0
        deviance = 2 * (xlogy(rates.hits, rates.ratio) - rates.hits + rates.expected)
        dispersion = self.variance(group, period) * rates.expected
        return float(np.sign(rates.ratio - 1) * np.sqrt(max(deviance, 0) / dispersion))

    def variance(self, group: Mask, period: Mask) -> float:
        """The variance of observed/expected: counting, wander, and the baseline's own error."""
        rows = group & period
        expected = self.adjusted[rows]
        total = expected.sum()
        cells = self.cell[rows]
        unsure = (sum_by(cells, expected)[cells] * expected / self.support[rows]).sum() / total**2
        hours = len(np.unique(self.counts.hour[rows]))
        return float(1 / total + self.wander(group, hours) + unsure)

    def contrast(self, group: Mask, others: Mask, period: Mask) -> float:
        """How many standard deviations a group is above others in the very same hours."""

        def compare(rows: Mask | bool) -> tuple[Floats, Floats]:
            hourly, both = self.counts.hourly, (group | others) & rows
            hits = hourly(self.counts.hits, both)
            share = hourly(self.adjusted, group & rows) / (hourly(self.adjusted, both) + 1e-12)
            return hourly(self.counts.hits, group & rows) - hits * share, hits * share * (1 - share)

        residual, information = compare(period)
        total = information.sum()
        if total < 1e-6:
            return 0.0
        past_residual, past_information = (values[self.learnt] for values in compare(True))
        wander = excess_variance(past_residual, past_information, int((information > 0).sum()))
        return float(residual.sum() / np.sqrt(total + wander * total**2))


def learn_baseline(counts: RowCounts, onset: float) -> UsualCounts | None:
    """Fit a Poisson model with one factor for each value, hour of the day and kind of day."""
    before = counts.time[(counts.time < np.floor(onset)) & (counts.trials > 0)]
    if not len(before):
        return None
    history = onset - before.min()
    lead_start = max(np.floor(onset - min(LEAD_HOURS, history / 4)), np.floor(before.min()) + 1)
    new_since = onset - min(NEW_FOR_HOURS, history * 0.6)
    new = {name: counts.first_seen(column) > new_since for name, column in counts.columns.items()}

    hour_of_day, weekend = season(counts.hour)
    seasons = [(hour_of_day, 5.0), (weekend, 5.0), (hour_of_day * 2 + weekend, 200.0)]
    traffic = []
    cell = np.zeros(len(counts.time), np.intp)
    for name in TRAFFIC:
        if (column := counts.columns.get(name)) and len(column.names) > 1:
            codes = np.where(new[name][column.codes], -1, column.codes)
            traffic.append((codes, 1.0))
            cell = np.unique(cell * (len(column.names) + 1) + codes, return_inverse=True)[1]
    if len(traffic) > 1:
        has_new = np.any([codes < 0 for codes, _ in traffic], axis=0)
        traffic.append((np.where(has_new, -1, cell), 10.0))

    learnt = (np.arange(counts.hours) < lead_start) & (counts.hourly(counts.trials) > 0)
    learnt = _ordinary_hours(counts, _fit(counts, learnt, traffic + seasons), learnt)
    return UsualCounts(
        counts=counts,
        onset=onset,
        lead_start=float(lead_start),
        learnt=learnt,
        flat=_fit(counts, learnt, seasons),
        adjusted=_fit(counts, learnt, traffic + seasons),
        support=sum_by(cell, counts.hits * learnt[counts.hour])[cell] + 10,
        cell=cell,
        new=new,
    )


def excess_variance(residual: Floats, information: Floats, hours: int) -> float:
    """Slide a window over healthy hours, and see how much more than counting noise it shows."""
    hours = max(1, min(hours, len(residual) // 12))
    if not len(residual):
        return 0.0
    window = np.ones(hours)
    residual, information = (np.convolve(v, window, "valid") for v in (residual, information))
    seen = information > 1e-6
    if not seen.any():
        return 0.0
    # Capped, so that one freak hour does not excuse every later change.
    squares = residual[seen] ** 2 / information[seen]
    squares = np.minimum(squares, 16 * max(1.0, float(np.median(squares)) / _CHI2_MEDIAN))
    return max(0.0, float((squares - 1).sum() / information[seen].sum()))


def _fit(counts: RowCounts, hours: Mask, factors: list[tuple[Ints, float]]) -> Floats:
    """Iterative proportional fitting. Each factor is pulled towards 1 by so many prior hits.

    Rows whose code is negative keep a factor of 1.
    """
    rows = hours[counts.hour]
    hits = counts.hits * rows
    expected: Floats = counts.trials * (hits.sum() + 0.5) / (counts.trials[rows].sum() + 1)
    fitted = [np.ones(codes.max() + 2) for codes, _ in factors]
    for _ in range(4):
        for (codes, prior), old in zip(factors, fitted, strict=True):
            level = codes + 1
            without = sum_by(level, expected * rows) / old
            factor = (sum_by(level, hits) + prior) / (without + prior)
            factor[0] = 1
            expected = expected * (factor / old)[level]
            old[:] = factor
    return np.minimum(expected, counts.trials)


def _ordinary_hours(counts: RowCounts, expected: Floats, hours: Mask) -> Mask:
    """Leave out attack waves and earlier faults."""
    hits, usual = counts.hourly(counts.hits)[hours], counts.hourly(expected)[hours]
    if len(hits) < 24:
        return hours
    hits, usual = (np.convolve(values, np.ones(3), "same") for values in (hits, usual))
    level = np.median((hits + 1) / (usual + 1))
    distance = np.abs(np.sqrt(hits + 0.375) - np.sqrt(level * usual + 0.375))
    ordinary = hours.copy()
    ordinary[hours] = distance <= 3.5 * max(0.5, 1.48 * float(np.median(distance)))
    return ordinary

"""The counts that attribution works on, and the rates that it reports."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from judgewatch.model.incident import Dimension

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

SLOTS_AN_HOUR = 4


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
class Counts:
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
    def of(cls, counts: Counts, expected: Floats, rows: Mask) -> "Rates":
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

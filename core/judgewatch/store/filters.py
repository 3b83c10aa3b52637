"""Applies a scope's filters, to a query or to rows that have been read already."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray

from judgewatch.model.scope import NOT_SET
from judgewatch.store.dialect import Expression


class Filter(NamedTuple):
    """A test of one field. `VerdictStore.filters_of` gives those of a scope."""

    field: str
    values: tuple[str, ...]  # `NOT_SET` stands for a missing value.
    excludes: bool = False  # Keep all but the values, which then match in any letter case.

    def keeps(self, value: str | None) -> bool:
        if self.excludes:
            return value is None or value.lower() not in self.values
        return (NOT_SET if value is None else value) in self.values

    def sql(self, table: sa.FromClause) -> Expression:
        if not self.values:  # Engines differ on how to write an empty list.
            return sa.true() if self.excludes else sa.false()
        column = table.c[self.field]
        named = (
            sa.func.lower(column).not_in(self.values) if self.excludes else column.in_(self.values)
        )
        return named | column.is_(None) if self.keeps(None) else named


def passing(rows: pd.DataFrame, filters: Iterable[Filter]) -> NDArray[np.bool_]:
    """Which rows pass every filter."""
    passes = np.ones(len(rows), dtype=bool)
    for one in filters:
        codes, values = pd.factorize(rows[one.field])  # A missing value's code is -1.
        passes &= np.array([*map(one.keeps, values), one.keeps(None)])[codes]
    return passes

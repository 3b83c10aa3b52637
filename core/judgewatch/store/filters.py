"""Applies a scope's filters, to a query or to rows that have been read already."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray

from judgewatch.model.scope import Filter
from judgewatch.model.verdict import DIMENSION_COLUMN, unpack_dimensions
from judgewatch.store.dialect import Expression, dimension


def column_of(table: sa.FromClause, field: str) -> Expression:
    if field.startswith(DIMENSION_COLUMN):
        return dimension(table.c.dimensions, field.removeprefix(DIMENSION_COLUMN))
    return table.c[field]


def as_sql(one: Filter, table: sa.FromClause) -> Expression:
    if not one.values:  # Engines differ on how to write an empty list.
        return sa.true() if one.excludes else sa.false()
    column = column_of(table, one.field)
    spelled = sa.func.lower(column) if one.any_case else column
    named = spelled.not_in(one.values) if one.excludes else spelled.in_(one.values)
    return named | column.is_(None) if one.keeps(None) else named


def passing(rows: pd.DataFrame, filters: Iterable[Filter]) -> NDArray[np.bool_]:
    """Which rows pass every filter."""
    passes = np.ones(len(rows), dtype=bool)
    for one in filters:
        codes, values = pd.factorize(rows[one.column])  # A missing value's code is -1.
        if one.column != one.field:
            name = one.field.removeprefix(DIMENSION_COLUMN)
            values = [unpack_dimensions(packed).get(name) for packed in values]
        passes &= np.array([*map(one.keeps, values), one.keeps(None)])[codes]
    return passes

"""What a rollup counts, in SQL for reading and in Arrow for writing."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.model.scope import Scope
from judgewatch.store.dialect import Expression, epoch_seconds, floor_to, number, whole_sum
from judgewatch.store.tables import COUNTS, DECISION_COUNTS, ROLLED_BY, WEIGHTS, verdicts

SLOT_SECONDS = 900
MEASURES = (*COUNTS, *WEIGHTS)
ROLLED_FROM = ("time", "decision", "weight", *ROLLED_BY)
_DECISIONS = dict(zip(DECISION_COUNTS, ("allow", "block", "error", "undecided"), strict=True))


def measures_of(source: sa.FromClause) -> dict[str, Expression]:
    """What one verdict adds to each of a rollup's measures."""
    column = source.c
    weight = sa.func.coalesce(column.weight, number(1))
    holds = {name: column.decision == word for name, word in _DECISIONS.items()}

    def where(condition: Expression, value: Expression) -> Expression:
        return sa.case((condition, value), else_=number(0))

    return {
        **{name: where(condition, number(1)) for name, condition in holds.items()},
        "not_enforced": where(holds["blocked"] & sa.not_(column.enforced), number(1)),
        **{f"weighted_{name}": where(condition, weight) for name, condition in holds.items()},
        "squared_weights": where(holds["allowed"] | holds["blocked"], weight * weight),
    }


def measured(by: Iterable[str]) -> list[Expression]:
    """The columns of a verdict as a rollup row, whose `slot` is its own second."""
    return [
        epoch_seconds(verdicts.c.time).label("slot"),
        *(verdicts.c[name] for name in by),
        *(value.label(name) for name, value in measures_of(verdicts).items()),
    ]


def in_slots(
    table: sa.Table, period: Scope, by: Iterable[str], sign: int = 1
) -> sa.Select[*tuple[Any, ...]]:
    """A rollup table's rows for a period of whole slots."""
    measures = (table.c[name] if sign > 0 else (-table.c[name]).label(name) for name in MEASURES)
    return sa.select(*table.c["slot", *by], *measures).where(
        table.c.slot >= int(period.since.timestamp()) if period.since else sa.true(),
        table.c.slot < int(period.until.timestamp()) if period.until else sa.true(),
    )


def summed_by_step(
    rows: sa.FromClause, by: Iterable[str], step: int
) -> sa.Select[*tuple[Any, ...]]:
    """Sum rollup-shaped rows by columns, and by `slot` floored to so many seconds."""
    keys = [floor_to(rows.c.slot, step).label("slot"), *(rows.c[name] for name in by)]
    floored = sa.select(*keys, *rows.c[MEASURES]).subquery()
    return summed(floored, (floored.c[key.name] for key in keys))


def summed(source: sa.FromClause, keys: Iterable[Expression]) -> sa.Select[*tuple[Any, ...]]:
    """Sum rollup-shaped rows by `keys`, leaving out groups whose changes cancel."""
    keys = list(keys)
    column = source.c
    sums = [whole_sum(column[name]).label(name) for name in COUNTS]
    sums += [sa.func.sum(column[name]).label(name) for name in WEIGHTS]
    has_any = sa.or_(*(sa.func.sum(column[name]) != number(0) for name in DECISION_COUNTS))
    return sa.select(*keys, *sums).group_by(*keys).having(has_any)


def rolled(rows: pa.Table) -> pa.Table:
    """Verdicts, with the `ROLLED_FROM` columns, as rollup rows. Planning it as SQL is slower."""
    weight = pc.fill_null(rows["weight"], 1.0).to_numpy()
    holds = {name: pc.equal(rows["decision"], word).to_numpy() for name, word in _DECISIONS.items()}
    is_logged = pc.invert(pc.fill_null(rows["enforced"], True)).to_numpy()
    measures = {
        **{name: condition.astype("int64") for name, condition in holds.items()},
        "not_enforced": (holds["blocked"] & is_logged).astype("int64"),
        **{f"weighted_{name}": condition * weight for name, condition in holds.items()},
        "squared_weights": (holds["allowed"] | holds["blocked"]) * weight**2,
    }
    keys = {"slot": slots_of_rows(rows), **{name: rows[name] for name in ROLLED_BY}}
    return merged(pa.table(keys | measures))


def slots_in(rows: pa.Table) -> list[int | None]:
    slots: list[int | None] = pc.unique(slots_of_rows(rows)).to_pylist()
    return slots


def slots_of_rows(rows: pa.Table) -> pa.ChunkedArray:
    return pc.multiply(pc.divide(rows["time"].cast("int64"), SLOT_SECONDS * 10**6), SLOT_SECONDS)


def merged(changes: pa.Table) -> pa.Table:
    """One row for each slot and set of dimensions."""
    keys = [name for name in changes.column_names if name not in MEASURES]
    sums = changes.group_by(keys, use_threads=False).aggregate([(m, "sum") for m in MEASURES])
    return sums.rename_columns([name.removesuffix("_sum") for name in sums.column_names])


def negated(changes: pa.Table) -> pa.Table:
    columns = dict(zip(changes.column_names, changes.columns, strict=True))
    return pa.table(columns | {name: pc.negate(columns[name]) for name in MEASURES})

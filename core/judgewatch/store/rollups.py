"""What a rollup counts, in SQL and in Arrow, and how the rollup tables are written."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.model.calendar import Calendar
from judgewatch.model.scope import Scope
from judgewatch.store.database import Session, pages
from judgewatch.store.dialect import Expression, epoch_seconds, floor_to, number, whole_sum
from judgewatch.store.migrations import read_fact, write_fact
from judgewatch.store.tables import (
    COUNTS,
    DECISION_COUNTS,
    ROLLED_BY,
    WEIGHTS,
    day_rollups,
    rollups,
    unfolded_rollups,
    verdicts,
)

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


_MOST_UNMERGED_ROWS = 250_000
_PILE = 3  # A slot with two appends is usually just where two pieces of an import meet.


class RollupKeeper:
    """Each commit appends its changes, and rows that pile up in a slot are merged later."""

    def __init__(self, calendar: Calendar) -> None:
        self.calendar = calendar
        # Only hints for `compact`: the sums are right whether or not rows are merged.
        self._appends: dict[sa.Table, Counter[int | None]] = {
            rollups: Counter(),
            day_rollups: Counter(),
        }
        self._unmerged_rows = 0

    def add(self, session: Session, changes: pa.Table) -> None:
        self._append_to_all(session, changes, 1)
        if self._unmerged_rows > _MOST_UNMERGED_ROWS:
            self.compact(session)

    def subtract(self, session: Session, counts: pa.Table) -> None:
        self._append_to_all(session, negated(counts), _PILE)

    def form_days(self, session: Session, calendar: Calendar) -> None:
        """Count the days anew if they were formed in another zone."""
        if read_fact(session, "zone") != (zone := str(calendar.zone)):
            session.execute(day_rollups.delete())
            for page in pages(session, rollups):
                changes = session.arrow(sa.select(rollups).where(page))
                session.append(day_rollups, by_day := _by_day(changes, calendar))
                self._note(day_rollups, by_day, 1)
            write_fact(session, "zone", zone)

    def compact(self, session: Session) -> None:
        for table, appends in self._appends.items():
            if not (slots := [slot for slot, times in appends.items() if times >= _PILE]):
                continue
            dated = [slot for slot in slots if slot is not None]
            piled = sa.or_(
                sa.and_(table.c.slot.between(min(dated), max(dated)), table.c.slot.in_(dated))
                if dated
                else sa.false(),
                table.c.slot.is_(None) if None in slots else sa.false(),
            )
            sums = summed(table, table.c["slot", *ROLLED_BY]).where(piled)
            rows = session.arrow(sums.order_by(table.c.slot, table.c.monitor))
            session.execute(table.delete().where(piled))
            session.append(table, rows)
            for slot in slots:
                appends[slot] = 1
        self._unmerged_rows = 0

    def _append_to_all(self, session: Session, changes: pa.Table, times: int) -> None:
        by_day = _by_day(changes, self.calendar)
        if len(pc.unique(changes["slot"])) == 1:
            # As live traffic nearly always is. Each statement saved is a tenth of a small commit.
            session.insert("one_slot", changes.append_column("day", by_day["slot"]), _into_all)
        else:
            session.append(rollups, changes)
            session.append(unfolded_rollups, changes)
            session.append(day_rollups, by_day)
        self._note(rollups, changes, times)
        self._note(day_rollups, by_day, times)

    def _note(self, table: sa.Table, changes: pa.Table, times: int) -> None:
        self._appends[table].update(dict.fromkeys(pc.unique(changes["slot"]).to_pylist(), times))
        self._unmerged_rows += changes.num_rows


def _into_all(view: sa.TableClause) -> sa.Insert:
    rows = sa.select(view).cte("changes").prefix_with("MATERIALIZED")
    names = [name for name in view.c.keys() if name not in ("slot", "day")]  # noqa: SIM118

    def into(table: sa.Table, slot: str) -> sa.Insert:
        return table.insert().from_select(["slot", *names], sa.select(*rows.c[slot, *names]))

    others = (
        into(table, "slot").cte(f"into_{table.name}") for table in (rollups, unfolded_rollups)
    )
    return into(day_rollups, "day").add_cte(*others)


def _by_day(changes: pa.Table, calendar: Calendar) -> pa.Table:
    slots = changes["slot"].combine_chunks().dictionary_encode()
    moments = (datetime.fromtimestamp(slot, UTC) for slot in slots.dictionary.to_pylist())
    days = pa.array([int(calendar.start_of("day", at).timestamp()) for at in moments], pa.int64())
    dated = changes.drop_columns("slot").append_column("slot", days.take(slots.indices))
    return merged(dated) if len(days) > 1 else dated

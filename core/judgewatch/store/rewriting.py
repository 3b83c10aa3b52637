"""Changes stored verdicts, or rows shaped like them, and their rollups with them."""

from datetime import UTC, datetime, timedelta
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.settings.schema import Settings
from judgewatch.store import mapping
from judgewatch.store.database import Session, pages
from judgewatch.store.dialect import Expression, row_number_of
from judgewatch.store.rollups import ROLLED_FROM, RollupKeeper, rolled
from judgewatch.store.tables import verdicts


def derive_again(
    session: Session,
    keeper: RollupKeeper,
    table: sa.Table,
    settings: Settings,
    among: Expression | None = None,
) -> None:
    """Bring monitors, categories and decisions in line with the settings."""
    row = row_number_of(table)
    needed = sa.select(row.label("row"), *table.c[*dict.fromkeys((*mapping.SOURCES, *ROLLED_FROM))])
    for page in pages(session, table, among):
        stored = session.arrow(needed.where(page))
        derived = mapping.derived(stored, settings)
        differences = (
            pc.not_equal(pc.fill_null(stored[name], ""), pc.fill_null(value, ""))
            for name, value in derived.items()
        )
        if not pc.any(is_stale := reduce(pc.or_, differences)).as_py():
            continue
        kept = {name: stored[name] for name in ("row", *ROLLED_FROM)}
        renewed = pa.table(kept | derived).filter(is_stale)
        keeper.subtract(session, rolled(stored.filter(is_stale)))
        keeper.add(session, rolled(renewed))
        with session.bound("renewed", renewed.select(["row", *mapping.DERIVED])) as new:
            values = {name: new.c[name] for name in mapping.DERIVED}
            session.execute(table.update().where(page, new.c.row == row).values(values))


def take_out(session: Session, keeper: RollupKeeper, table: sa.Table, which: Expression) -> int:
    """Remove rows from the table and from every figure, and count them."""
    for page in pages(session, table, which):
        rows = session.arrow(sa.select(*table.c[*ROLLED_FROM]).where(page))
        keeper.subtract(session, rolled(rows))
    return session.change(table.delete().where(which))


def redating(which: Expression, seconds: int) -> sa.Update:
    interval = sa.literal_column(f"INTERVAL '{seconds:d}' SECOND", sa.Interval)
    return verdicts.update().where(which).values(time=verdicts.c.time + interval)


def redate(
    session: Session, keeper: RollupKeeper, which: Expression, seconds: int
) -> list[datetime]:
    """Add seconds to verdicts' times, and give the earliest times that this touches."""
    touched = []
    for page in pages(session, verdicts, which):
        rows = session.arrow(sa.select(*verdicts.c[*ROLLED_FROM]).where(page))
        times = pc.add(rows["time"], timedelta(seconds=seconds))
        keeper.subtract(session, rolled(rows))
        keeper.add(session, rolled(rows.drop_columns("time").append_column("time", times)))
        touched += [pc.min(each).as_py().replace(tzinfo=UTC) for each in (rows["time"], times)]
    session.change(redating(which, seconds))
    return touched

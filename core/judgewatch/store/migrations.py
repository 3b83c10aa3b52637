"""The format version, and the way from an older format to this one."""

from collections.abc import Callable, Sequence
from pathlib import Path

import duckdb
import sqlalchemy as sa

from judgewatch.model.errors import JudgewatchError
from judgewatch.store.database import Database, Session
from judgewatch.store.durable import move_into_place, remove_database, rewrite_draft
from judgewatch.store.expired_table import expired_counts
from judgewatch.store.tables import facts, metadata

CLUSTER_FACT, MOVE_FACT, COLLECTED_FACT = "cluster", "move", "collected"


def _count_parts(session: Session) -> None:
    session.execute(sa.text("ALTER TABLE expired_counts ADD COLUMN is_part BOOLEAN"))


# STEPS[n] turns format n + 1 into format n + 2. Append only. A new table is created unasked,
# but still needs a step, so that older releases refuse the store.
STEPS: list[Callable[[Session], None]] = [_count_parts]


def current_format() -> int:
    return len(STEPS) + 1


def open_database(path: Path | None, tables: Sequence[sa.Table] = ()) -> Database:
    """Open a store, creating or migrating it in one transaction.

    With `tables` it is a receiver's buffer, which has only those.
    """
    try:
        found = stored_format(path) if path and path.exists() else None
        if path:
            _make_ready(path)
        database = Database(path)
    except (duckdb.Error, OSError) as error:
        raise JudgewatchError(
            f"{path} cannot be opened: {str(error).splitlines()[0]}\n"
            "Check its disk space, and close other programs that have it open. If a newer release"
            " wrote it, upgrade judgewatch; if it is damaged, restore a backup."
        ) from None
    try:
        _bring_up_to_date(database, found, tables)
    except BaseException:
        database.close()
        raise
    return database


def _make_ready(path: Path) -> None:
    """Clear what a crash left. A new file gets its name only once its header is written."""
    remove_database(draft := rewrite_draft(path))
    if not path.exists():
        Database(draft).close()
        remove_database(path)
        move_into_place(draft, path)


def _bring_up_to_date(database: Database, found: int | None, tables: Sequence[sa.Table]) -> None:
    with database.session() as session:
        for step in STEPS[found - 1 :] if found and not tables else ():
            step(session)
        present = table_names(session)
        for table in tables or {*metadata.sorted_tables, expired_counts}:
            if table.name not in present:
                session.execute(sa.schema.CreateTable(table))
        if found != current_format():
            write_fact(session, "format", str(current_format()))


def table_names(session: Session) -> list[str]:
    columns = sa.column("table_name", sa.String), sa.column("table_type", sa.String)
    listing = sa.table("tables", *columns, schema="information_schema")
    names = sa.select(listing.c.table_name).where(listing.c.table_type == "BASE TABLE")
    return sorted(session.execute(names).scalars())


def stored_format(path: Path) -> int | None:
    """Look without writing, so that a store that is refused stays untouched."""
    database = Database(path, read_only=True)
    try:
        with database.session() as session:
            names = table_names(session)
            found = read_fact(session, "format") if facts.name in names else None
    finally:
        database.close()
    if not names:
        return None
    if found is None:
        raise JudgewatchError(f"{path} is not a judgewatch store. Choose another --data folder.")
    if int(found) > current_format():
        raise JudgewatchError(
            f"{path} has format {found}, from a newer release; this one reads up to format"
            f" {current_format()}. It was left untouched. Upgrade judgewatch to open it."
        )
    return int(found)


def read_fact(session: Session, name: str) -> str | None:
    value: str | None = session.execute(
        sa.select(facts.c.value).where(facts.c.name == name)
    ).scalar()
    return value


def write_fact(session: Session, name: str, value: str) -> None:
    session.execute(facts.delete().where(facts.c.name == name))
    session.execute(facts.insert().values(name=name, value=value))

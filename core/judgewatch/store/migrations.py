"""Opens a store, upgrades one of an older format, and copies one table by table.

An upgrade and a restore both build a new store from the old one's rows. Format 2 added
`expired_counts.is_part`. Format 3 moved text out of the file, and added `dimensions` and
`cost_usd`. Format 4 added the hourly sums of slices and references.
"""

import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.errors import JudgewatchError, UnavailableError
from judgewatch.store.database import Database, Session
from judgewatch.store.durable import remove_database, replace_store, rewrite_draft, text_folder
from judgewatch.store.engine import STREAM_ROWS_WITH_TEXT
from judgewatch.store.tables import HAS_TEXT, facts, metadata, verdicts
from judgewatch.store.texts import lost_text_error
from judgewatch.store.wal import check_log

FORMAT = 4  # Raise it with any change to the tables, so that older releases refuse the store.
CLUSTER_FACT, MOVE_FACT, COLLECTED_FACT = "cluster", "move", "collected"
_STORE_TABLES = tuple(metadata.sorted_tables)
_PIECE_BYTES = 32 * 2**20
_SMALL_CACHE = "300MB"
_PROGRESS_SECONDS = 5
Pieces = Iterable[tuple[str, pa.Table]]


def open_database(path: Path | None, tables: Sequence[sa.Table] = _STORE_TABLES) -> Database:
    """Open a store, or with other `tables` a receiver's buffer. It is created or upgraded first."""
    if path is None:
        database = Database(None)
        _create_tables(database, tables)
        return database
    try:
        _make_ready(path, tables)
        return Database(path)
    except (duckdb.Error, OSError) as error:
        raise JudgewatchError(
            f"{path} cannot be opened: {str(error).splitlines()[0]}\n"
            "Check its disk space, and close other programs that have it open. If a newer release"
            " wrote it, upgrade judgewatch; if it is damaged, restore a backup."
        ) from None


def _make_ready(path: Path, tables: Sequence[sa.Table]) -> None:
    found = stored_format(path) if path.exists() else None
    remove_database(draft := rewrite_draft(path))
    if found == FORMAT:
        return
    if not found and text_folder(path).exists():
        raise JudgewatchError(
            f"{text_folder(path)} is the text of a store, but {path.name} is missing. Put that"
            " back, or delete the text to start afresh."
        )
    try:
        if found:
            _upgrade(path, draft, tables)
        else:
            build(draft, (), tables)
        replace_store(draft, path)
    finally:
        remove_database(draft)


def _upgrade(path: Path, draft: Path, tables: Sequence[sa.Table]) -> None:
    """A copy, unlike a change in place, leaves no text in the file's free space."""
    needed = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
    if (free := shutil.disk_usage(path).free) < needed:
        raise JudgewatchError(
            f"Upgrading {path} needs {needed / 1e6:,.0f} MB of free disk for a copy, and there are"
            f" {free / 1e6:,.0f} MB. It was left untouched. Make room, then try again."
        )
    try:
        with closing(Database(path)) as old:
            old.checkpoint()  # Its log must be empty before its file is replaced.
            with old.session() as session:
                counts = row_counts(session)
                copied = build(draft, _with_progress(pieces(session), path, counts), tables)
    except UnavailableError as error:
        raise JudgewatchError(f"{path} was not upgraded, and is as it was. {error}") from None
    if any(copied[name] != rows for name, rows in counts.items()):
        raise JudgewatchError(f"The upgraded copy of {path} lacks rows. The original is as it was.")
    shutil.copymode(path, draft)


def _with_progress(given: Pieces, path: Path, counts: dict[str, int]) -> Pieces:
    print(f"Upgrading {path} to format {FORMAT}. It is safe to interrupt.", file=sys.stderr)
    done, total, said_at = 0, sum(counts.values()), time.monotonic()
    for name, piece in given:
        yield name, piece
        done += piece.num_rows
        if time.monotonic() - said_at > _PROGRESS_SECONDS:
            print(f"Upgraded {done:,} of {total:,} rows.", file=sys.stderr)
            said_at = time.monotonic()


def _create_tables(database: Database, tables: Sequence[sa.Table]) -> None:
    with database.session() as session:
        for table in tables:
            session.execute(sa.schema.CreateTable(table))


def pieces(session: Session) -> Iterator[tuple[str, pa.Table]]:
    """Each table in its stored order, in pieces of a bounded size. An empty table gives one."""
    for name in table_names(session):
        everything = sa.select(sa.text("*")).select_from(sa.table(name))
        reader, gathered, size = session.stored_rows(everything, STREAM_ROWS_WITH_TEXT), [], 0
        for batch in reader:
            gathered.append(batch)
            if (size := size + batch.nbytes) >= _PIECE_BYTES:
                yield name, pa.Table.from_batches(gathered)
                gathered, size = [], 0
        yield name, pa.Table.from_batches(gathered, reader.schema)


def build(path: Path, given: Pieces, tables: Sequence[sa.Table] = _STORE_TABLES) -> dict[str, int]:
    """Make a store of today's format from the tables of any, and count their rows."""
    with closing(Database(path)) as database, small_cache(database):
        _create_tables(database, tables)
        for name, piece in given:
            with database.session() as session:
                if name not in table_names(session):
                    session.create(name, piece.schema)
                other = sa.table(name, *map(sa.column, piece.column_names))
                if piece.num_rows:
                    session.append(verdicts if name == verdicts.name else other, piece)
        with database.session() as session:
            if read_fact(session, "format") != str(FORMAT):
                write_fact(session, "format", str(FORMAT))
            counts = row_counts(session)
        database.checkpoint()
    return counts


@contextmanager
def small_cache(database: Database) -> Iterator[None]:
    """DuckDB keeps all that it writes in memory, up to its limit. A bulk load needs little."""

    def limit_memory(size: str) -> None:
        with database.session() as session:
            session.execute(sa.text(f"SET memory_limit = '{size}'"))

    usual = database.scalar(sa.select(sa.func.current_setting("memory_limit")))
    limit_memory(_SMALL_CACHE)
    try:
        yield
    finally:
        limit_memory(usual)


def row_counts(session: Session) -> dict[str, int]:
    return {
        name: session.execute(sa.select(sa.func.count()).select_from(sa.table(name))).scalar_one()
        for name in table_names(session)
    }


def table_names(session: Session) -> list[str]:
    columns = sa.column("table_name", sa.String), sa.column("table_type", sa.String)
    listing = sa.table("tables", *columns, schema="information_schema")
    names = sa.select(listing.c.table_name).where(listing.c.table_type == "BASE TABLE")
    return sorted(session.execute(names).scalars())


def stored_format(path: Path) -> int | None:
    """Look without writing, so that a store that is refused stays untouched."""
    check_log(path)
    database = Database(path, read_only=True)
    try:
        with database.session() as session:
            names = table_names(session)
            found = read_fact(session, "format") if facts.name in names else None
            if found == str(FORMAT) and verdicts.name in names and not text_folder(path).exists():
                _require_no_text(session, path)
    finally:
        database.close()
    if not names:
        return None
    if found is None:
        raise JudgewatchError(f"{path} is not a judgewatch store. Choose another --data folder.")
    if int(found) > FORMAT:
        raise JudgewatchError(
            f"{path} has format {found}, from a newer release; this one reads up to format"
            f" {FORMAT}. It was left untouched. Upgrade judgewatch to open it."
        )
    return int(found)


def _require_no_text(session: Session, path: Path) -> None:
    if session.tuples(sa.select(verdicts.c.time).where(HAS_TEXT).limit(1)):
        raise lost_text_error(text_folder(path))


def drop_lost_text(path: Path) -> int:
    """Let a store go on without the text that its folder lacks, and count the verdicts."""
    text_folder(path).mkdir(0o700, exist_ok=True)
    with closing(open_database(path)) as database, database.session() as session:
        return session.drop_lost_text()


def read_fact(session: Session, name: str) -> str | None:
    value: str | None = session.execute(
        sa.select(facts.c.value).where(facts.c.name == name)
    ).scalar()
    return value


def write_fact(session: Session, name: str, value: str) -> None:
    session.execute(facts.delete().where(facts.c.name == name))
    session.execute(facts.insert().values(name=name, value=value))

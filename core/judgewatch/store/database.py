"""One DuckDB file and its text behind SQLAlchemy, with Arrow going in and out."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from duckdb_engine import ConnectionWrapper

from judgewatch.model.errors import UnavailableError
from judgewatch.model.verdict import FREE_TEXT
from judgewatch.store.dialect import Expression, floor_to, naive_utc, row_number_of
from judgewatch.store.durable import (
    move_into_place,
    remove_companions,
    remove_database,
    rewrite_draft,
    text_folder,
)
from judgewatch.store.engine import (
    STREAM_ROWS,
    STREAM_ROWS_WITH_TEXT,
    Change,
    Engine,
    Queries,
    Query,
)
from judgewatch.store.feed import Feed, Statement
from judgewatch.store.locks import SharedLock
from judgewatch.store.tables import released_texts, verdicts
from judgewatch.store.texts import TextFiles, numbered_columns, unnumbered_columns

_IDLE_WAIT_SECONDS = 30
_REOPEN_WAIT_SECONDS = 2
_RETRY_WRITING_SECONDS = 3
_ERASED_AT_ONCE = 20_000
_CONFIG: dict[str, Any] = {
    # Pinned, so that upgrading the duckdb package never changes the file's format.
    "storage_compatibility_version": "v1.4.0",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "700MB",
    "checkpoint_threshold": "100MB",
}
_PASSING_FAULTS = (
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.OutOfMemoryException,
    duckdb.TransactionException,
    duckdb.ConnectionException,
)


class Session(Queries):
    """One connection, inside one transaction."""

    def __init__(self, connection: sa.Connection, texts: TextFiles) -> None:
        self._connection, self._texts = connection, texts
        self.wrote_text = self.released_text = False
        self._driver: Any = connection.connection.driver_connection
        self._feeds: dict[str, Feed] = connection.info.setdefault("feeds", {})
        self.wants_checkpoint = self.puts_off_merging = False

    def execute(self, statement: sa.Executable) -> sa.Result[*tuple[Any, ...]]:
        """Fetches at once: DuckDB refuses other work while a result is half read."""
        result = self._connection.execute(statement)
        return result.freeze()() if result.returns_rows else result

    def change(self, statement: Change) -> int:
        if isinstance(statement, sa.Delete) and statement.table is verdicts:
            self._release_text(
                sa.true() if statement.whereclause is None else statement.whereclause
            )
        return int(self.execute(statement).scalar_one())

    def drop_text(self, which: sa.ColumnElement[bool]) -> int:
        self._release_text(which)
        return super().drop_text(which)

    def _release_text(self, which: sa.ColumnElement[bool]) -> None:
        numbers = sa.select(sa.func.unnest(sa.func.list_value(*verdicts.c[*FREE_TEXT])).label("n"))
        number = numbers.where(which).subquery().c.n
        held = sa.select(number).where(number.is_not(None)).distinct()
        self.execute(released_texts.insert().from_select(["number"], held))
        self.released_text = True

    def erase_released_text(self) -> bool:
        """Erase from one file the released texts that no verdict shares. False: none was left."""
        texts, number = self._writable_texts(), released_texts.c.number
        some = self.arrow(sa.select(number).distinct().order_by(number).limit(_ERASED_AT_ONCE))
        if not (numbers := some["number"].to_pylist()):
            return False
        numbers = texts.in_first_file(numbers)
        with self.bound("released", some.slice(0, len(numbers))) as released:
            shared = (
                sa.select(column.label("number")).where(
                    column.between(sa.literal(numbers[0]), sa.literal(numbers[-1])),
                    column.in_(sa.select(released)),
                )
                for column in verdicts.c[*FREE_TEXT]
            )
            kept = self.arrow(sa.union(*shared))["number"].to_pylist()
        texts.erase(set(numbers) - set(kept))
        self.execute(released_texts.delete().where(number <= numbers[-1]))
        return True

    def lost_texts(self) -> Iterator[np.ndarray]:
        """The numbers that verdicts have and no file holds, in pieces that are not empty."""
        held = self._texts.held_ranges()
        for column in verdicts.c[*FREE_TEXT]:
            for rows in self.stored_rows(sa.select(column).where(column.is_not(None)), 10**6):
                numbers = rows[0].to_numpy()
                if len(lost := numbers[np.searchsorted(held, numbers, "right") % 2 == 0]):
                    yield lost

    def drop_lost_text(self) -> int:
        """Make verdicts let go of the texts that no file holds, and count those verdicts."""
        if not (lost := list(self.lost_texts())):
            return 0
        with self.bound("lost", pa.table({"number": np.concatenate(lost)})) as numbers:
            is_lost = {column: column.in_(sa.select(numbers)) for column in verdicts.c[*FREE_TEXT]}
            left = {c.name: sa.case((holds, sa.null()), else_=c) for c, holds in is_lost.items()}
            return self.change(verdicts.update().where(sa.or_(*is_lost.values())).values(left))

    def _writable_texts(self) -> TextFiles:
        self.wrote_text = True
        if self._texts.needs_recovery:
            columns = (*verdicts.c[*FREE_TEXT], released_texts.c.number)
            highest = (self.tuples(sa.select(sa.func.max(column)))[0][0] for column in columns)
            self._texts.recover(max(number or 0 for number in highest) + 1)
        return self._texts

    def arrow(self, query: Query) -> pa.Table:
        return self._texts.with_text(self._relation(query).to_arrow_table())

    def reader(self, query: Query) -> pa.RecordBatchReader:
        stored = self.stored_rows(query, STREAM_ROWS)
        if not numbered_columns(stored.schema):
            return stored

        def batches() -> Iterator[pa.RecordBatch]:
            with stored:  # DuckDB cannot roll back while a result is open.
                for batch in stored:
                    for start in range(0, len(batch), STREAM_ROWS_WITH_TEXT):
                        piece = pa.table(batch.slice(start, STREAM_ROWS_WITH_TEXT))
                        yield from self._texts.with_text(piece).to_batches()

        schema = self._texts.with_text(stored.schema.empty_table()).schema
        return pa.RecordBatchReader.from_batches(schema, batches())

    def stored_rows(self, query: Query, at_once: int) -> pa.RecordBatchReader:
        """As `reader`, but with the numbers of texts left as they are."""
        return self._relation(query).to_arrow_reader(at_once)

    @contextmanager
    def bound(self, name: str, table: pa.Table) -> Iterator[sa.TableClause]:
        self._driver.register(name, table)
        yield sa.table(name, *map(sa.column, table.column_names))
        # After a failure the rollback removes it.
        self._driver.unregister(name)

    def create(self, name: str, schema: pa.Schema) -> None:
        """Make an empty table with an Arrow schema's columns."""
        with self.bound("shape", schema.empty_table()) as shape:
            self.execute(sa.schema.CreateTableAs(sa.select(shape), name))

    def append(self, target: sa.TableClause, rows: pa.Table) -> None:
        if target is verdicts and unnumbered_columns(rows.schema):
            rows = self._writable_texts().with_numbers(rows)
        names = rows.schema.names
        self.insert(target.name, rows, lambda view: target.insert().from_select(names, view))

    def insert(self, name: str, rows: pa.Table, statement: Statement) -> None:
        """The statement is kept under its name, and made anew only if the rows' schema changes."""
        feed = self._feeds.get(name)
        if feed is None or feed.schema != rows.schema:
            feed = self._feeds[name] = Feed(self._driver, name, rows.schema, statement)
        feed.insert(rows)

    def _relation(self, query: Query) -> Any:
        compiled = query.compile(self._connection, compile_kwargs={"render_postcompile": True})
        named = compiled.params
        values = [named[name] for name in compiled.positiontup or ()]
        values = [naive_utc(v) if isinstance(v, datetime) and v.tzinfo else v for v in values]
        return self._driver.sql(str(compiled), params=values or None)


class Database(Engine):
    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        super().__init__()
        self.path = path
        self._read_only = read_only
        self._temporary = ExitStack()
        beside = path or Path(self._temporary.enter_context(TemporaryDirectory()), "store")
        self.texts = TextFiles(text_folder(beside))
        self._long_reads: set[object] = set()
        self._in_use = SharedLock()
        self._unwritable: duckdb.Error | None = None  # Why it is open only for reading.
        self._retry_at = 0.0
        self._open(read_only)

    def _open(self, read_only: bool) -> None:
        instance = duckdb.connect(self.path or ":memory:", read_only, _CONFIG)
        instance.execute("SET GLOBAL TimeZone = 'UTC'")
        self._instance, self._is_broken = instance, False
        self._engine = sa.create_engine(
            "duckdb://",
            creator=lambda: ConnectionWrapper(instance.cursor()),
            poolclass=sa.pool.QueuePool,
            max_overflow=-1,
            pool_reset_on_return=None,  # Each session ends its own transaction.
            hide_parameters=True,
        )

    def close(self) -> None:
        self._disconnect()
        self._temporary.close()

    def _disconnect(self) -> None:
        self.streams.end_idle()
        self._engine.dispose()
        self._instance.close()

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Commit on leaving. A fault that may pass, such as a full disk, is `UnavailableError`."""
        if self._is_broken:
            self._reopen()
        elif self._unwritable and time.monotonic() > self._retry_at and self._has_room():
            self._retry_at = time.monotonic() + _RETRY_WRITING_SECONDS
            with suppress(UnavailableError):
                self._reopen()
        with self._in_use.shared(), self._worded_faults(), self._engine.connect() as connection:
            known, session = connection.info, Session(connection, self.texts)
            try:
                with ExitStack() as after_commit, connection.begin():
                    yield session
                    if session.wants_checkpoint:
                        after_commit.enter_context(self._checkpointing(session.puts_off_merging))
            except BaseException:
                known.clear()  # The rollback took the views that were made.
                if session.wrote_text:
                    self.texts.needs_recovery = True
                raise

    @contextmanager
    def long_read(self) -> Iterator[Session]:
        """No text is erased meanwhile, so it finds the text of every verdict that it sees."""
        self._long_reads.add(reader := object())
        try:
            with self.session() as session:
                yield session
        finally:
            self._long_reads.remove(reader)

    @property
    def is_being_read(self) -> bool:
        return bool(self._long_reads)

    @contextmanager
    def _checkpointing(self, puts_off_merging: bool) -> Iterator[None]:
        """Unlike CHECKPOINT, a low threshold neither waits for other work nor fails beside it."""
        with self._instance.cursor() as cursor:
            cursor.execute("SET checkpoint_threshold = '1KB'")
            try:
                if puts_off_merging:
                    cursor.execute("SET max_vacuum_tasks = 0")
                yield
            finally:
                with suppress(duckdb.Error):  # After a fatal error the file is opened anew.
                    cursor.execute("RESET max_vacuum_tasks")
                    cursor.execute(
                        f"SET checkpoint_threshold = '{_CONFIG['checkpoint_threshold']}'"
                    )

    def checkpoint(self) -> None:
        """Move the log into the file. Closing does too, but says nothing when it fails."""
        with self._in_use.alone(_IDLE_WAIT_SECONDS), self._worded_faults():
            self._instance.execute("CHECKPOINT")

    def rewrite(self) -> None:
        """Copy the store into a new file, which holds nothing that was ever deleted.

        All other work waits meanwhile. A crash at any point leaves the old file or the new one.
        """
        if self.path is None:
            return
        if self._unwritable:
            raise _unavailable(self._unwritable)
        draft = rewrite_draft(self.path)
        with self._in_use.alone(_IDLE_WAIT_SECONDS), self._worded_faults():
            try:
                # The old log must be empty before its file is replaced.
                self._instance.execute("CHECKPOINT")
                self._copy_to(draft)
                shutil.copymode(self.path, draft)
                self._is_broken = True  # Until it is open again.
                self._disconnect()
                remove_companions(self.path)
                move_into_place(draft, self.path)
                self._open(read_only=False)
            finally:
                remove_database(draft)

    def _copy_to(self, draft: Path) -> None:
        remove_database(draft)
        with self._instance.cursor() as cursor:
            (own,) = cursor.sql("SELECT current_database()").fetchall()[0]
            version = _CONFIG["storage_compatibility_version"]
            quoted = str(draft).replace("'", "''")
            cursor.execute(f"ATTACH '{quoted}' AS draft (STORAGE_VERSION '{version}')")
            try:
                cursor.execute(f'COPY FROM DATABASE "{own}" TO draft')
                cursor.execute("CHECKPOINT draft")
            finally:
                cursor.execute("DETACH draft")

    @contextmanager
    def _worded_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise _unavailable(error) from error
        except (duckdb.Error, sa.exc.DBAPIError) as error:
            cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
            if self._unwritable and "read-only" in str(cause):
                raise _unavailable(self._unwritable) from error
            if not isinstance(cause, _PASSING_FAULTS):
                raise
            if isinstance(cause, duckdb.FatalException | duckdb.ConnectionException):
                self._is_broken = self.path is not None
            raise _unavailable(cause) from error

    def _reopen(self) -> None:
        """DuckDB refuses all work after a fatal error, until the file is opened anew.

        Opening it for writing takes disk space. Without any, pages and alerts can still read.
        """
        self.streams.end_idle()
        with self._in_use.alone(_REOPEN_WAIT_SECONDS), self._worded_faults():
            if not (self._is_broken or self._unwritable):
                return
            self._is_broken = True
            self._disconnect()
            try:
                self._open(self._read_only)
                self._unwritable = None
            except duckdb.Error as error:
                self._open(read_only=True)
                self._unwritable = error
                self._retry_at = time.monotonic() + _RETRY_WRITING_SECONDS

    def _has_room(self) -> bool:
        """For a copy of the log, which opening after a failed checkpoint makes."""
        if self.path is None:
            return True
        with suppress(OSError):
            logs = self.path.parent.glob(f"{self.path.name}.wal*")
            return shutil.disk_usage(self.path).free > sum(log.stat().st_size for log in logs)
        return False


def _unavailable(cause: BaseException) -> UnavailableError:
    reason = str(cause).rpartition("Original error:")[2].strip().partition("\n")[0]
    return UnavailableError(
        f"The store cannot be used now ({reason}). Check its disk space, then try again."
    )


_ROWS_AT_ONCE = 250_000


def pages(
    session: Session, table: sa.Table, among: Expression | None = None
) -> Iterator[Expression]:
    """Conditions that together pick each row `among` once."""
    row, among = row_number_of(table), sa.true() if among is None else among
    # Row numbers have gaps: those of this transaction's own rows are near 2 ** 55.
    starts = sa.select(floor_to(row, _ROWS_AT_ONCE)).where(among).distinct()
    for start in sorted(session.execute(starts).scalars()):
        yield row.between(start, start + _ROWS_AT_ONCE - 1) & among

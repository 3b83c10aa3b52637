"""One DuckDB file behind SQLAlchemy, with Arrow going in and out."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import sqlalchemy as sa
from duckdb_engine import ConnectionWrapper

from judgewatch.model.errors import UnavailableError
from judgewatch.store.dialect import naive_utc
from judgewatch.store.durable import (
    move_into_place,
    remove_companions,
    remove_database,
    rewrite_draft,
)
from judgewatch.store.engine import STREAM_ROWS, Change, Engine, Queries, Query
from judgewatch.store.feed import Feed
from judgewatch.store.shared_lock import Gate

_IDLE_WAIT_SECONDS = 30
_REOPEN_WAIT_SECONDS = 2
_RETRY_WRITING_SECONDS = 3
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

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._driver: Any = connection.connection.driver_connection
        self._feeds: dict[str, Feed] = connection.info.setdefault("feeds", {})
        self.wants_checkpoint = self.puts_off_merging = False

    def execute(self, statement: sa.Executable) -> sa.Result[*tuple[Any, ...]]:
        """Fetches at once: DuckDB refuses other work while a result is half read."""
        result = self._connection.execute(statement)
        return result.freeze()() if result.returns_rows else result

    def change(self, statement: Change) -> int:
        return int(self.execute(statement).scalar_one())

    def arrow(self, query: Query) -> pa.Table:
        return self._relation(query).to_arrow_table()

    def reader(self, query: Query) -> pa.RecordBatchReader:
        return self._relation(query).to_arrow_reader(STREAM_ROWS)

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
        feed = self._feeds.get(target.name)
        if feed is None or feed.schema != rows.schema:
            feed = self._feeds[target.name] = Feed(self._driver, target, rows.schema)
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
        self._gate = Gate()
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
        with self._gate.shared(), self._worded_faults(), self._engine.connect() as connection:
            known = connection.info
            try:
                with ExitStack() as after_commit, connection.begin():
                    yield (session := Session(connection))
                    if session.wants_checkpoint:
                        after_commit.enter_context(self._checkpointing(session.puts_off_merging))
            except BaseException:
                known.clear()  # The rollback took the views that were made.
                raise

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
        with self._gate.alone(_IDLE_WAIT_SECONDS), self._worded_faults():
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
        with self._gate.alone(_IDLE_WAIT_SECONDS), self._worded_faults():
            try:
                # The old log must be empty before its file is replaced.
                self._instance.execute("CHECKPOINT")
                self._copy_to(draft)
                shutil.copymode(self.path, draft)
                self._is_broken = True  # Until it is open again.
                self.close()
                remove_companions(self.path)
                move_into_place(draft, self.path)
                self._open(read_only=False)
            except OSError as error:
                raise _unavailable(error) from error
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
        with self._gate.alone(_REOPEN_WAIT_SECONDS), self._worded_faults():
            if not (self._is_broken or self._unwritable):
                return
            self._is_broken = True
            self.close()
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

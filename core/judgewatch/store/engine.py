"""What every engine that holds verdicts offers: SQLAlchemy Core in, Arrow out."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, suppress
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.errors import UnavailableError
from judgewatch.model.verdict import FREE_TEXT
from judgewatch.store.tables import verdicts

T = TypeVar("T")


class Streams:
    """Ends reads whose client has stopped taking rows, since an open read makes the log grow."""

    def __init__(self) -> None:
        self._idle_since: dict[Generator[Any, None, None], float] = {}
        self._lock = threading.RLock()

    def watched(self, pieces: Generator[T, None, None]) -> Iterator[T]:
        with closing(pieces):
            for piece in pieces:
                self._idle_since[pieces] = time.monotonic()
                try:
                    yield piece
                finally:
                    with self._lock:
                        was_ended = self._idle_since.pop(pieces, None) is None
                if was_ended:
                    raise UnavailableError(
                        "The store ended this read, because it stood still for too long or the"
                        " store had to be reopened. Start it again."
                    )

    def end_idle(self, seconds: float = 0) -> None:
        with self._lock:
            for pieces, since in self._idle_since.copy().items():
                if time.monotonic() - since >= seconds:
                    self._idle_since.pop(pieces, None)
                    with suppress(UnavailableError):
                        pieces.close()


Query = sa.sql.expression.SelectBase
Change = sa.Update | sa.Delete
STREAM_ROWS = 20_000
STREAM_ROWS_WITH_TEXT = 2048


class Queries(ABC):
    @abstractmethod
    def arrow(self, query: Query) -> pa.Table: ...

    @abstractmethod
    def reader(self, query: Query) -> pa.RecordBatchReader: ...

    @abstractmethod
    def change(self, statement: Change) -> int:
        """Run an UPDATE or DELETE and count its rows."""

    @abstractmethod
    def bound(self, name: str, table: pa.Table) -> AbstractContextManager[sa.TableClause]:
        """Make an Arrow table usable in this session's queries."""

    def drop_text(self, which: sa.ColumnElement[bool]) -> int:
        """Take the text from some verdicts, and count them."""
        return self.change(verdicts.update().where(which).values(dict.fromkeys(FREE_TEXT)))

    def frame(self, query: Query) -> pd.DataFrame:
        return with_utc(self.arrow(query)).to_pandas()

    def tuples(self, query: Query) -> list[tuple[Any, ...]]:
        """Times come in UTC, with their zone."""
        columns = with_utc(self.arrow(query)).columns
        return list(zip(*(column.to_pylist() for column in columns), strict=True))


class Engine(ABC):
    def __init__(self) -> None:
        self.streams = Streams()

    @abstractmethod
    def session(self) -> AbstractContextManager[Queries]:
        """A fault that may pass is raised as `UnavailableError`."""

    def long_read(self) -> AbstractContextManager[Queries]:
        return self.session()

    def frame(self, query: Query) -> pd.DataFrame:
        with self.session() as session:
            return session.frame(query)

    def rows(self, query: Query) -> list[dict[str, Any]]:
        """Rows as plain Python values: None for null, and times with their zone."""
        with self.session() as session:
            rows: list[dict[str, Any]] = with_utc(session.arrow(query)).to_pylist()
        return rows

    def scalar(self, query: Query) -> Any:
        rows = self.rows(query)
        return next(iter(rows[0].values())) if rows else None

    def stream(self, query: Query) -> pa.RecordBatchReader:
        """Read one snapshot in pieces. Nothing is held open until the first piece is asked for."""
        with self.session() as session:
            schema = with_utc(session.arrow(sa.select(query.subquery()).limit(0))).schema

        def pieces() -> Generator[pa.RecordBatch, None, None]:
            with self.long_read() as session:
                for piece in session.reader(query):
                    yield piece.cast(schema)

        return pa.RecordBatchReader.from_batches(schema, self.streams.watched(pieces()))


def with_utc(table: pa.Table) -> pa.Table:
    for index, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):
            aware = table.column(index).cast(pa.timestamp("us", "UTC"))
            table = table.set_column(index, field.name, aware)
    return table

"""A receiver's DuckDB file: what it has acknowledged and not yet shipped."""

import threading
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.calendar import now
from judgewatch.model.errors import UnavailableError
from judgewatch.store.cluster.shipment import ARRIVAL_SCHEMA
from judgewatch.store.dialect import naive_utc
from judgewatch.store.migrations import open_database, read_fact, write_fact
from judgewatch.store.tables import facts, table_of
from judgewatch.store.writer import filled_columns

_SHIPMENT_ROWS, _SHIPMENT_BYTES = 250_000, 128 * 2**20
_COMMIT = [("number", pa.int64()), ("size", pa.int64()), ("committed_at", pa.timestamp("us"))]
_waiting = table_of("waiting", pa.schema([*ARRIVAL_SCHEMA, *_COMMIT]), sa.MetaData())


@dataclass(frozen=True)
class _Commit:
    at: datetime
    size: int
    rows: int


@dataclass(frozen=True)
class Load:
    """The oldest commits, up to and including number `last`."""

    rows: pa.Table
    last: int
    complete_until: datetime
    left_behind: int


class Buffer:
    def __init__(self, path: Path, most_bytes: int) -> None:
        self._database = open_database(path, (facts, _waiting))
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        with self._database.session() as session:
            # FSST takes many seconds over long texts, in a checkpoint that senders wait for.
            session.execute(sa.text("SET disabled_compression_methods = 'dict_fsst,fsst'"))
            self.id = read_fact(session, "receiver") or uuid4().hex[:8]
            write_fact(session, "receiver", self.id)
        self._commits: dict[int, _Commit] = {}
        self._is_unsure = True
        self._last = self.size = 0
        self._make_sure()

    def close(self) -> None:
        self._database.close()

    @property
    def rows(self) -> int:
        return sum(commit.rows for commit in self._commits.copy().values())

    @property
    def oldest(self) -> datetime | None:
        return next((commit.at for commit in self._commits.copy().values()), None)

    @property
    def problem(self) -> str | None:
        if self.size < self._most_bytes:
            return None
        return (
            f"This receiver's buffer is full ({self._most_bytes / 1e6:,g} MB wait to be shipped)."
            " Restore its way to the catalog, or raise cluster.buffer_mb."
        )

    def add(self, rows: pa.Table) -> None:
        """On return they are on disk."""
        with self._lock:
            self._make_sure()
            if problem := self.problem:
                raise UnavailableError(problem)
            filled = filled_columns(rows)
            commit, self._last = _Commit(now(), filled.nbytes, rows.num_rows), self._last + 1
            values = (self._last, commit.size, naive_utc(commit.at))
            for (name, kind), value in zip(_COMMIT, values, strict=True):
                filled = filled.append_column(name, pa.repeat(pa.scalar(value, kind), len(rows)))
            self._is_unsure = (
                True  # On a full disk a commit may report a failure and yet be stored.
            )
            with self._database.session() as session:
                session.append(_waiting, filled)
            self._commits[self._last] = commit
            self.size += commit.size
            self._is_unsure = False

    def next_load(self) -> Load:
        with self._lock:
            self._make_sure()
            complete_until, commits = now(), self._commits.copy()
        last = rows = size = 0
        for number, commit in commits.items():
            if rows >= _SHIPMENT_ROWS or size >= _SHIPMENT_BYTES:
                complete_until = commit.at
                break
            last, rows, size = number, rows + commit.rows, size + commit.size
        taken = ARRIVAL_SCHEMA.empty_table()
        if last:
            query = sa.select(*_waiting.c[*ARRIVAL_SCHEMA.names]).where(_waiting.c.number <= last)
            with self._database.session() as session:
                taken = session.arrow(query).cast(ARRIVAL_SCHEMA)
        return Load(taken, last, complete_until, sum(c.rows for c in commits.values()) - rows)

    def release(self, load: Load) -> None:
        if not load.last:
            return
        with self._lock:
            self._is_unsure = True
            with self._database.session() as session:
                session.execute(_waiting.delete().where(_waiting.c.number <= load.last))
            self._know({n: commit for n, commit in self._commits.items() if n > load.last})

    def _make_sure(self) -> None:
        if self._is_unsure:
            keys = _waiting.c["number", "committed_at", "size"]
            query = sa.select(*keys, sa.func.count().label("rows")).group_by(*keys)
            with self._database.session() as session:
                found = session.tuples(query.order_by(_waiting.c.number))
            self._know({number: _Commit(*commit) for number, *commit in found})

    def _know(self, commits: dict[int, _Commit]) -> None:
        self._commits, self._is_unsure = commits, False
        self.size = sum(commit.size for commit in commits.values())
        self._last = max([self._last, *commits])

"""The table that receivers ship to. It is a queue: each shipment is counted, then removed."""

import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from pyiceberg.manifest import DataFile, DataFileContent, ManifestEntry

from judgewatch.store.cluster.lake import ARRIVALS, SHIPMENT, Lake, append
from judgewatch.store.cluster.shipment import ARRIVAL_SCHEMA
from judgewatch.store.cluster.trino_engine import Trino
from judgewatch.store.database import Database
from judgewatch.store.migrations import read_fact, write_fact

_ROUND_ROWS, _ROUND_BYTES, _ROUND_SHIPMENTS = 400_000, 256 * 2**20, 500
_REMOVED_AT_ONCE = 500
_arrivals = sa.table(ARRIVALS, sa.column(SHIPMENT, sa.BigInteger))


def ship(lake: Lake, rows: pa.Table) -> None:
    """Each try has a new random number, so a copied or restored buffer cannot reuse one."""
    number = pa.repeat(pa.scalar(secrets.randbits(63), pa.int64()), rows.num_rows)
    table = lake.table(ARRIVALS)
    with lake.reaching():
        append(table, rows.append_column(SHIPMENT, number))


class Inbox:
    def __init__(self, trino: Trino, local: Database) -> None:
        self._trino, self._lake, self._local = trino, trino.lake, local
        self._lock = threading.Lock()
        self._manifests: dict[str, list[ManifestEntry]] = {}
        with local.session() as session:
            self._counted: set[int] = set(json.loads(read_fact(session, "counted") or "[]"))

    def waiting(self) -> list[DataFile]:
        """The files not yet counted, in the order of their commits."""
        with self._lock:
            files = self._files()
            self._counted &= set(map(_number, files))
            return [file for file in files if _number(file) not in self._counted]

    def read(self, waiting: Sequence[DataFile]) -> tuple[pa.Table, list[DataFile]]:
        """The rows of as many whole shipments as one round takes, and their files."""
        shipments: dict[int, list[DataFile]] = defaultdict(list)
        for file in waiting:
            shipments[_number(file)].append(file)
        storage, pieces, taken = self._lake.table(ARRIVALS).io, [], []
        rows = size = 0
        with self._lake.reaching():
            for files in islice(shipments.values(), _ROUND_SHIPMENTS):
                if rows >= _ROUND_ROWS or size >= _ROUND_BYTES:
                    break
                for file in files:
                    with storage.new_input(file.file_path).open() as stream:
                        piece = pq.ParquetFile(stream).read()
                    pieces.append(_as_arrivals(piece))
                    rows, size = rows + piece.num_rows, size + piece.nbytes
                taken += files
        return pa.concat_tables(pieces), taken

    def mark_counted(self, files: Sequence[DataFile]) -> None:
        with self._lock, self._local.session() as session:
            self._counted.update(map(_number, files))
            write_fact(session, "counted", json.dumps(list(self._counted)))

    def remove_counted(self) -> None:
        """A shipment is a partition, so Trino drops its files without reading them."""
        with self._lock:
            numbers = list(self._counted)
        with self._trino.session() as session:
            for start in range(0, len(numbers), _REMOVED_AT_ONCE):
                some = numbers[start : start + _REMOVED_AT_ONCE]
                session.change(_arrivals.delete().where(_arrivals.c[SHIPMENT].in_(some)))

    def _files(self) -> list[DataFile]:
        table = self._lake.table(ARRIVALS)
        snapshot = table.current_snapshot()
        with self._lake.reaching():
            self._manifests = {
                one.manifest_path: self._manifests.get(one.manifest_path)
                or one.fetch_manifest_entry(table.io, discard_deleted=True)
                for one in (snapshot.manifests(table.io) if snapshot else ())
            }
        entries = (entry for listed in self._manifests.values() for entry in listed)
        in_order = sorted(entries, key=lambda entry: entry.sequence_number or 0)
        return [e.data_file for e in in_order if e.data_file.content == DataFileContent.DATA]


def _as_arrivals(rows: pa.Table) -> pa.Table:
    """A shipment from an older release lacks the newer columns."""
    columns = [
        rows[field.name] if field.name in rows.column_names else pa.nulls(len(rows), field.type)
        for field in ARRIVAL_SCHEMA
    ]
    return pa.table(columns, ARRIVAL_SCHEMA.names).cast(ARRIVAL_SCHEMA)


def _number(file: DataFile) -> int:
    return int(file.partition[0])

"""Copies a DuckDB store to a cluster. The original is only ever opened for reading."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.errors import JudgewatchError
from judgewatch.model.verdict import stable_id
from judgewatch.settings.cluster import ClusterSettings
from judgewatch.store.cluster import awaiting
from judgewatch.store.cluster.journal import Journal, Ownership
from judgewatch.store.cluster.lake import Lake, ShortHistory, as_lake_rows
from judgewatch.store.cluster.recount import all_slots, counted_in_lake, miscounted, runs_of
from judgewatch.store.cluster.trino_engine import Trino
from judgewatch.store.database import Database, Session
from judgewatch.store.dialect import row_number_of
from judgewatch.store.migrations import (
    CLUSTER_FACT,
    COLLECTED_FACT,
    FORMAT,
    MOVE_FACT,
    open_database,
    read_fact,
    row_counts,
    stored_format,
    write_fact,
)
from judgewatch.store.rollups import SLOT_SECONDS
from judgewatch.store.tables import ROLLED_BY, facts, labels, metadata, verdicts

PIECE_ROWS = 500_000
_PIECE_BYTES = 256 * 2**20
_MOVED = "judgewatch.moved-rows"  # Set in the commit that appends them, so it is never wrong.
# Every dimension by quarter hour would be nearly a row a verdict, which Trino sends slowly.
_CHECKED = ((("monitor",), SLOT_SECONDS), (ROLLED_BY, 7 * 86_400))
_ROW = row_number_of(verdicts)
Progress = Callable[[int, int], None]  # Verdicts copied, of how many.


@dataclass(frozen=True)
class Moved:
    verdicts: int
    labels: int
    resumed: bool


def move(source: Path, target: Path, cluster: ClusterSettings, progress: Progress) -> Moved:
    with (
        closing(_for_reading(source)) as original,
        closing(open_database(target)) as local,
        closing(Lake(cluster)) as lake,
        original.session() as old,
    ):
        counts = row_counts(old)
        resumed = _begin(old, local, lake, counts)
        ownership = Ownership(lake, local)
        _copy_verdicts(old, lake, ownership, lambda done: progress(done, counts[verdicts.name]))
        table = ownership.table()
        trino = Trino(lake)
        _check(local, trino, counts)
        undecided = awaiting.in_lake(trino)
        ((newest,),) = old.tuples(sa.select(sa.func.max(verdicts.c.received_at)))
        with local.session() as session:
            awaiting.start_with(session, undecided)
            Journal(local).settle(session, table)
            if isinstance(newest, datetime):  # What came since may still wait with the receivers.
                write_fact(session, COLLECTED_FACT, newest.isoformat())
            session.execute(facts.delete().where(facts.c.name == MOVE_FACT))
    return Moved(counts[verdicts.name], counts[labels.name], resumed)


def _for_reading(path: Path) -> Database:
    if not path.exists():
        raise JudgewatchError(f"{path.parent} holds no store. Name the data folder to move.")
    try:
        if stored_format(path) != FORMAT:
            raise JudgewatchError(
                f"{path} has an older format. Back it up, and open it once with any command."
            )
        original = Database(path, read_only=True)
    except duckdb.Error as error:
        raise JudgewatchError(
            f"{path} cannot be read ({str(error).splitlines()[0]}). Stop its server first."
        ) from None
    with original.session() as session:
        is_clustered = read_fact(session, CLUSTER_FACT)
    if is_clustered:
        original.close()
        raise JudgewatchError(f"The verdicts of {path.parent} are in a cluster already.")
    return original


def _begin(old: Session, local: Database, lake: Lake, counts: dict[str, int]) -> bool:
    """Copy all but the verdicts in one transaction, unless an earlier try did."""
    received = sa.func.max(verdicts.c.received_at)
    sums = [
        old.tuples(sa.select(sa.func.bit_xor(sa.func.hash(*table.c))))
        for table in metadata.sorted_tables
        if table is not verdicts
    ]
    stamp = stable_id(counts, sums, old.tuples(sa.select(received, sa.func.max(_ROW))))
    with local.session() as session:
        if (begun := read_fact(session, MOVE_FACT)) == stamp:
            return True
        held = {name for name, rows in row_counts(session).items() if rows} - {facts.name}
    if begun:
        raise JudgewatchError(
            "The original has changed since this move began, or is another store. Start again with"
            " an empty --data folder and a new cluster.namespace."
        )
    if held:
        raise JudgewatchError(f"{local.path} is in use. Move into an empty --data folder.")
    if Ownership(lake, local).table().snapshots():
        raise JudgewatchError("That cluster holds verdicts. Choose a new cluster.namespace.")
    with local.session() as session:
        for table in metadata.sorted_tables:
            for piece in old.reader(sa.select(table)) if table not in (verdicts, facts) else ():
                session.append(table, pa.Table.from_batches([piece]))
        for name, value in [*old.tuples(sa.select(facts)), (MOVE_FACT, stamp)]:
            write_fact(session, name, value)
    return False


def _copy_verdicts(
    old: Session, lake: Lake, ownership: Ownership, progress: Callable[[int], None]
) -> None:
    """Row numbers hold from one try to the next, since the file has not changed."""
    start = int(ownership.table().properties.get(_MOVED, 0))
    ((done,),) = old.tuples(sa.select(sa.func.count()).select_from(verdicts).where(start > _ROW))
    ((last,),) = old.tuples(sa.select(sa.func.max(_ROW)))
    while last is not None and start <= last:
        progress(done)
        rows, end = _piece(old, start)
        table = ShortHistory(ownership.table())
        with lake.reaching(), table.transaction() as transaction:
            if rows.num_rows:
                transaction.append(as_lake_rows(rows))
            transaction.set_properties({_MOVED: str(end)})
        start, done = end, done + rows.num_rows
    progress(done)


def _piece(old: Session, start: int) -> tuple[pa.Table, int]:
    """Fewer rows at a time where they hold much text."""
    end, size, taken = start + PIECE_ROWS, 0, []
    query = sa.select(verdicts, _ROW.label("row")).where(_ROW.between(start, end - 1))
    with closing(old.reader(query.order_by(_ROW))) as reader:
        for batch in reader:
            taken.append(batch)
            if (size := size + batch.nbytes) >= _PIECE_BYTES:
                end = batch["row"][-1].as_py() + 1
                break
        return pa.Table.from_batches(taken, reader.schema), end


def _check(local: Database, trino: Trino, counts: dict[str, int]) -> None:
    """Trino's own counts must be those of the original's rollups."""
    found = trino.scalar(sa.select(sa.func.count()).select_from(verdicts))
    with local.session() as session:
        copied = row_counts(session) | {verdicts.name: found, facts.name: counts[facts.name]}
    troubles = [
        f"{copied[name]:,} {name} rows, not {rows:,}"
        for name, rows in counts.items()
        if copied[name] != rows
    ]
    for run in () if troubles else runs_of(all_slots(local, trino)):
        for detail in _CHECKED:
            in_lake = counted_in_lake(trino, run, detail)
            with local.session() as session:
                if wrong := miscounted(session, in_lake, run, detail).num_rows:
                    troubles.append(f"{wrong:,} counts that differ from the original's")
    if troubles:
        raise JudgewatchError(
            f"The copy has {'; '.join(troubles[:3])}. It is not in use, and the original is"
            " untouched. Start again with an empty --data folder and a new cluster.namespace."
        )

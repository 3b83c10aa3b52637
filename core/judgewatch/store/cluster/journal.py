"""Keeps the rollups, in DuckDB, equal to the verdicts, in Iceberg, with no shared transaction.

The slots that a change will touch are noted first, and the note is cleared in the transaction
that counts the change. A note that is still there means those slots must be counted anew. A
change that no note explains, by another program or since a backup, means that all must be.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from uuid import uuid4

from pydantic import TypeAdapter
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation

from judgewatch.model.errors import JudgewatchError
from judgewatch.store.cluster.lake import VERDICTS, Lake
from judgewatch.store.database import Database, Session
from judgewatch.store.migrations import CLUSTER_FACT, read_fact, write_fact

Slots = Collection[int | None]  # None stands for the undated verdicts.
UNKNOWN = -1


@dataclass(frozen=True)
class Note:
    slots: list[int | None] = field(default_factory=list)
    everything: bool = False
    emptying: tuple[datetime, datetime] | None = None  # A day whose counts retention has kept.


@dataclass(frozen=True)
class _Standing:
    snapshot: int | None = None  # The one that the rollups were counted from.
    note: Note | None = None


_STANDING = TypeAdapter(_Standing)


class Journal:
    def __init__(self, local: Database) -> None:
        self._local = local

    def begin(self, session: Session, note: Note) -> None:
        _write(session, replace(_read(session), note=note))

    def end(self, session: Session, table: Table) -> None:
        """`table` is as the change left it. Any further change in it is left to be found."""
        changes = changes_since(table, _read(session).snapshot)
        _write(session, _Standing(changes[-1] if changes else table.metadata.current_snapshot_id))

    def settle(self, session: Session, table: Table) -> None:
        """After a count. `table` must be loaded before it, so that no later change is missed."""
        _write(session, _Standing(table.metadata.current_snapshot_id))

    def outstanding(self, table: Table) -> Note | None:
        """What must be counted anew before the rollups hold for this state of the table."""
        with self._local.session() as session:
            standing = _read(session)
            changes = changes_since(table, standing.snapshot)
            if len(changes) > (standing.note is not None) or UNKNOWN in changes:
                return replace(standing.note or Note(), everything=True)
            if standing.note is None and standing.snapshot != table.metadata.current_snapshot_id:
                self.settle(session, table)  # Only compacted, but the older snapshot will expire.
            return standing.note


def changes_since(table: Table, known: int | None) -> list[int]:
    """The snapshots that changed rows, newest first. The last is `UNKNOWN` if history ends."""
    changes: list[int] = []
    current = table.metadata.current_snapshot_id
    snapshots = {one.snapshot_id: one for one in table.metadata.snapshots}
    while current != known:
        if current is None or (snapshot := snapshots.get(current)) is None:
            return [*changes, UNKNOWN]
        if not (snapshot.summary and snapshot.summary.operation == Operation.REPLACE):
            changes.append(current)
        current = snapshot.parent_snapshot_id
    return changes


def _read(session: Session) -> _Standing:
    return _STANDING.validate_json(read_fact(session, "journal") or "{}")


def _write(session: Session, standing: _Standing) -> None:
    write_fact(session, "journal", _STANDING.dump_json(standing).decode())


_OWNER = "judgewatch.owner"


class Ownership:
    def __init__(self, lake: Lake, local: Database) -> None:
        self._lake, self._local = lake, local
        with local.session() as session:
            self._id = read_fact(session, CLUSTER_FACT) or uuid4().hex
            write_fact(session, CLUSTER_FACT, self._id)
            self._table = read_fact(session, "table")

    def table(self, *, adopt: bool = False) -> Table:
        """The verdicts as they stand now, unless they are another folder's."""
        table = self._lake.table(VERDICTS)
        place, owner = ".".join(table.name()), table.properties.get(_OWNER)
        identity = str(table.metadata.table_uuid)
        if owner not in (None, self._id) and not adopt:
            raise JudgewatchError(
                f"{place} belongs to another data folder, and only one may serve it. Use that one"
                " (--data or --url). If it is lost, run `judgewatch cluster adopt` on this one."
            )
        if self._table not in (None, identity) and not adopt:
            raise JudgewatchError(
                f"{place} is not the table that this folder's figures come from. Correct [cluster]"
                " in the settings, or run `judgewatch cluster adopt` to count this table instead."
            )
        if owner != self._id:
            with self._lake.reaching(), table.transaction() as transaction:
                transaction.set_properties({_OWNER: self._id})
        if self._table != identity:
            with self._local.session() as session:
                write_fact(session, "table", identity)
            self._table = identity
        return table

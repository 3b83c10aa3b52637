"""Ties one data folder to one table of verdicts, since each holds half of the store."""

from uuid import uuid4

from pyiceberg.table import Table

from judgewatch.model.errors import JudgewatchError
from judgewatch.store.cluster.lake import VERDICTS, Lake
from judgewatch.store.database import Database
from judgewatch.store.migrations import CLUSTER_FACT, read_fact, write_fact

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

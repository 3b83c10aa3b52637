"""The verdict store with its verdicts in Iceberg. All else stays in the folder's DuckDB file."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pyiceberg.table import Table
from sqlalchemy.sql.visitors import replacement_traverse

from judgewatch.model.batch import Notice, ParentRuling, Receipt
from judgewatch.model.calendar import now
from judgewatch.model.errors import UnavailableError
from judgewatch.settings.cluster import ClusterSettings
from judgewatch.settings.schema import Settings
from judgewatch.store import claims, mapping
from judgewatch.store.cluster import awaiting
from judgewatch.store.cluster.inbox import Inbox, ship
from judgewatch.store.cluster.journal import Journal, Note, Ownership, Slots, changes_since
from judgewatch.store.cluster.lake import LAKE_SCHEMA, Lake, append, as_lake_rows
from judgewatch.store.cluster.reading import KEPT, ClusterReader
from judgewatch.store.cluster.receivers import ClusterStatus, Receivers
from judgewatch.store.cluster.recount import all_slots, recount, slots_of, stale_kinds
from judgewatch.store.cluster.shipment import ARRIVAL_SCHEMA
from judgewatch.store.cluster.trino_engine import Trino
from judgewatch.store.cluster.upkeep import Upkeep
from judgewatch.store.database import Database, Session
from judgewatch.store.dialect import Expression
from judgewatch.store.engine import Change, Queries
from judgewatch.store.expired import CLAIMED, Span, during, receipt_for, tallied
from judgewatch.store.migrations import read_fact, write_fact
from judgewatch.store.prepare import prepared
from judgewatch.store.rewriting import redating
from judgewatch.store.rollups import SLOT_SECONDS, rolled, slots_in
from judgewatch.store.rulings import keep_rulings
from judgewatch.store.state import StateStore
from judgewatch.store.tables import STORED_SCHEMA, expired_counts, import_claims, table_of, verdicts
from judgewatch.store.writer import ALWAYS, earliest_time

_v = verdicts.c


class ClusterStore(ClusterReader):
    """The only writer of the table of verdicts."""

    expires_by_day = scans_slowly = True
    is_in_file = False

    def __init__(
        self, local: Database, state: StateStore, settings: Settings, cluster: ClusterSettings
    ) -> None:
        self.lake = Lake(cluster)
        self.trino = Trino(self.lake)
        # Held to compact or to change stored rows. Iceberg would fail one of the two.
        self.rewriting = threading.RLock()
        self.inbox, self.upkeep = Inbox(self.trino, local), Upkeep(self.trino, self.rewriting)
        self.problem: str | None = None  # Why the rollups may not be those of the lake.
        self.collecting_problem: str | None = None  # Why shipments are not being counted.
        self.receivers = Receivers(state, local)
        self.undecided_since: datetime | None = None  # Their parents have come, but not yet count.
        self._ownership, self._journal = Ownership(self.lake, local), Journal(local)
        with local.session() as session:
            awaiting.create(session)
        super().__init__(local, settings, self.trino)

    def close(self) -> None:
        self.lake.close()

    def _texts_of(self, references: pd.DataFrame) -> pd.DataFrame:
        """The lake's columns hold the text itself."""
        return references

    def complete_until(self) -> datetime:
        ends: list[datetime | None] = [r.complete_until for r in self.receivers.reports.values()]
        if self.is_live and not ends:
            ends.append(self.receivers.collected_at)
        return min(filter(None, [now(), self.undecided_since, *ends]))

    def judged_until(self) -> datetime:
        """A server moves on by whole minutes, so that Trino's answers can be reused."""
        moment = self.complete_until()
        return moment.replace(second=0, microsecond=0) if self.is_live else moment

    def status(self) -> ClusterStatus:
        problem = self.collecting_problem or self.problem
        return self.receivers.status(self.complete_until(), problem, self.settings, self.is_live)

    def delay_warning(self) -> str | None:
        status = self.status()
        return None if status.healthy else status.sentence

    def apply_settings(self, settings: Settings) -> None:
        """While the lake is away, `problem` says so, and the next change brings it in line."""
        super().apply_settings(settings)
        with suppress(UnavailableError):
            self.catch_up()

    def _bring_in_line(self, session: Session, settings: Settings) -> None:
        self.keeper.form_days(session, settings.calendar)

    def catch_up(self) -> Table:
        """Finish what was cut short, and follow the settings. Gives the table as it then stands."""
        with self._lock:
            try:
                table = self._accounted()
                with self.local.session() as session:
                    is_stale = read_fact(session, "mapping") != mapping.fingerprint(self.settings)
                if is_stale:
                    self._derive_again(table)
                    table = self._accounted()
            except UnavailableError as error:
                self.problem = str(error)
                raise
            self.problem = None
            return table

    def _accounted(self) -> Table:
        table = self._ownership.table()
        if (note := self._journal.outstanding(table)) is None:
            return table
        if note.emptying:
            self.emptying = note.emptying
            with self.rewriting, self.trino.session() as session:
                session.change(_emptied(note.emptying))
            self.emptying, table = None, self._ownership.table()
        if note.everything:
            undecided = awaiting.in_lake(self.trino)
            with self.transaction() as (local, _):
                self._journal.begin(local, note)
                awaiting.start_with(local, undecided)
                write_fact(local, "mapping", "")
        recount(self, all_slots(self.local, self.trino) if note.everything else note.slots)
        with self.transaction() as (local, touched):
            self._journal.settle(local, table)
            touched.append(ALWAYS if note.everything else _first_of(note))
        return table

    def _derive_again(self, table: Table) -> None:
        settings = self.settings
        # First, so that the counts that follow find both halves under the same names.
        with self.transaction() as (session, touched):
            self.expired.derive_again(session, settings)
            touched.append(ALWAYS)
        for stale, values in stale_kinds(self.trino, settings) if table.snapshots() else ():
            self._recounted(
                verdicts.update().where(stale).values(values), slots_of(self.trino, stale)
            )
        with self.transaction() as (session, touched):
            write_fact(session, "mapping", mapping.fingerprint(settings))
            touched.append(ALWAYS)

    def _recounted(self, statement: Change, slots: Slots) -> int:
        """Change stored verdicts, all of them in these slots, and the rollups with them."""
        with self.rewriting, self.trino.session() as session:
            with self.transaction() as (local, _):
                self._journal.begin(local, Note(list(slots)))
            count = session.change(statement)
        self._accounted()
        return count

    def append(
        self,
        table: pa.Table,
        notices: Counter[Notice],
        rulings: Sequence[ParentRuling] = (),
        import_id: str | None = None,
    ) -> Receipt:
        """A `received_at` column says when a receiver took each verdict."""
        arrival = now()
        refused: list[pa.Table] = []
        repeated: list[pa.Table] = []
        offered = fresh = prepared(table, self.settings.content, arrival)
        if "received_at" in table.column_names:
            fresh = fresh.append_column("received_at", table["received_at"])
        with self._lock:
            checked = self.catch_up()
            if fresh.num_rows:
                with self.trino.session() as session:
                    fresh = self._unstored(session, fresh, repeated, refused, import_id)
                if fresh.num_rows and import_id is None:
                    with self.transaction() as (local, _):
                        fresh = self.clocks.corrected(local, fresh, arrival)
            fresh = self.expired.without_possible_repeats(fresh, refused)
            with self.transaction() as (local, _):
                claims.claim(local, repeated, import_id)
                keep_rulings(local, rulings, arrival)
                if fresh.num_rows:
                    fresh = awaiting.with_known_rulings(local, fresh)
                    rows = self._as_stored(local, fresh, notices, import_id, arrival)
                    awaiting.remember(local, rows)
                    self._journal.begin(local, Note(slots_in(rows)))
            if fresh.num_rows:
                appended = self._append_to(checked, rows)
                try:
                    with self.transaction() as (local, _):
                        self.keeper.add(local, rolled(rows))
                        self._journal.end(local, appended)
                finally:
                    self._note_change([earliest_time(rows) or arrival], rows)
            if rulings or self.undecided_since:
                self.settle()
        self.rewrites += import_id is not None
        return receipt_for(offered, fresh, refused, notices)

    def _append_to(self, table: Table, rows: pa.Table) -> Table:
        """Commits only onto the rows that were searched for duplicates, however compacted since."""
        searched = table.metadata.current_snapshot_id

        def is_only_compacted(newer: Table) -> None:
            if changes_since(newer, searched):
                raise UnavailableError(
                    "Another program is changing the table of verdicts. Stop all servers but one."
                )

        with self.lake.reaching():
            return append(table, as_lake_rows(rows), is_only_compacted)

    def settle(self) -> None:
        """Decide the stored verdicts whose parent has come. It does not wait for a compaction."""
        with self._lock:
            while True:
                with self.local.session() as session:
                    ready = awaiting.now_ruled(session)
                self.undecided_since = (earliest_time(ready) or now()) if ready.num_rows else None
                if not (ready.num_rows and self.rewriting.acquire(blocking=False)):
                    return
                try:
                    self.catch_up()
                    self._recounted(awaiting.deciding(ready, self.settings), slots_in(ready))
                finally:
                    self.rewriting.release()
                with self.transaction() as (session, _):
                    awaiting.drop(session, ready)

    def _take_out(self, condition: Expression) -> int:
        with self._lock:
            self.catch_up()
            slots = slots_of(self.trino, condition)
            return self._recounted(verdicts.delete().where(condition), slots) if slots else 0

    def redate(self, condition: Expression, seconds: int) -> None:
        with self._lock:
            self.catch_up()
            if old := set(filter(None, slots_of(self.trino, condition))):
                near = seconds // SLOT_SECONDS * SLOT_SECONDS
                new = {slot + near + step for slot in old for step in (0, SLOT_SECONDS)}
                self._recounted(redating(condition, seconds), old | new)

    @contextmanager
    def amending(self) -> Iterator[tuple[Queries, list[datetime]]]:
        @contextmanager
        def noted() -> Iterator[None]:
            with self.transaction() as (local, _):
                self._journal.begin(local, Note())
            yield
            with self.transaction() as (local, _):
                self._journal.end(local, self._ownership.table())

        touched: list[datetime] = []
        with self._lock, self.rewriting, self.trino.session() as session:
            self.catch_up()
            session.guard = noted
            try:
                yield session, touched
            finally:
                self._note_change(touched)

    def purge(self) -> None:
        """Leave no file in the lake that holds a removed row or text."""
        self.inbox.remove_counted()
        self.upkeep.thorough()
        # A file is deleted when the snapshot that dropped it expires, and the newest never does.
        ship(self.lake, ARRIVAL_SCHEMA.empty_table())
        with self._lock:
            table = self.catch_up()
            with self.transaction() as (local, _):
                self._journal.begin(local, Note())
            table = self._append_to(table, STORED_SCHEMA.empty_table())
            with self.transaction() as (local, _):
                self._journal.end(local, table)
            self.upkeep.drop_history()

    def expire(self, session: Queries, due: Expression, step: Span) -> int:
        """The step is a whole UTC day, whose files Iceberg can drop without reading them."""
        with self.local.session() as local:
            claimants = local.arrow(CLAIMED)
        with session.bound("claimed", claimants) as claimed:
            tally = session.arrow(tallied(due & during(step), step, self.settings, claimed))
            is_claimed = _v.verdict_id.in_(sa.select(claimed.c.row_id))
            released = session.arrow(sa.select(_v.verdict_id).where(due, during(step), is_claimed))
        session.change(_marking_kept(during(step), sa.not_(due)))
        self.emptying = step
        try:
            with self.transaction() as (local, _), local.bound("released", released) as ids:
                local.append(expired_counts, tally)
                local.execute(
                    import_claims.delete().where(import_claims.c.row_id.in_(sa.select(ids)))
                )
                self._journal.begin(local, Note(emptying=step))
        except BaseException:
            self.emptying = None
            raise
        finally:
            self.expired.reload()
        self._accounted()
        return int(pc.sum(tally["verdicts"]).as_py() or 0)


def _marking_kept(among: Expression, spared: Expression) -> Change:
    lake = table_of(verdicts.name, LAKE_SCHEMA, sa.MetaData())

    def same_column(element: Any, **_: Any) -> Any:
        return lake.c[element.name] if getattr(element, "table", None) is verdicts else None

    among, spared = (replacement_traverse(one, {}, same_column) for one in (among, spared))
    return lake.update().where(among, lake.c.kept != spared).values(kept=spared)


def _emptied(day: Span) -> Change:
    return verdicts.delete().where(during(day), sa.not_(KEPT))


def _first_of(note: Note) -> datetime:
    dated = (datetime.fromtimestamp(slot, UTC) for slot in note.slots if slot is not None)
    return note.emptying[0] if note.emptying else min(dated, default=None) or ALWAYS

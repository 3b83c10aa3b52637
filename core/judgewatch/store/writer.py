"""Every change to the verdicts, each in one transaction with its rollups."""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.model.batch import Notice, ParentRuling, Receipt
from judgewatch.model.calendar import now
from judgewatch.settings.schema import Settings
from judgewatch.store import claims, mapping
from judgewatch.store.checkpointing import CheckpointTiming
from judgewatch.store.clocks import Clocks
from judgewatch.store.database import Database, Session
from judgewatch.store.dialect import Expression, naive_utc
from judgewatch.store.duplicates import without_duplicates
from judgewatch.store.engine import Engine, Queries
from judgewatch.store.expired import ExpiredCounts, Span, receipt_for
from judgewatch.store.locks import FairLock
from judgewatch.store.migrations import read_fact, write_fact
from judgewatch.store.prepare import clock_notices, prepared
from judgewatch.store.recent_ids import RecentIds
from judgewatch.store.rewriting import derive_again, redate, take_out
from judgewatch.store.rollups import RollupKeeper, rolled
from judgewatch.store.rulings import has_ruling, is_awaiting, keep_rulings, ruled
from judgewatch.store.series_limit import NAMES_IN_USE, SeriesLimit, release_unused
from judgewatch.store.tables import verdicts
from judgewatch.store.watched import WatchedItems

ALWAYS = datetime(1970, 1, 1, tzinfo=UTC)
_REMEMBERED_CHANGES = 20_000
STEP_ROWS = 15_000  # Of a long job. Ingest waits for one step at most.


class VerdictWriter:
    """`database` holds the verdicts, and `local` all that is kept beside them: one file here."""

    scans_slowly = False  # Whether a query on the verdicts reads its whole period.

    def __init__(self, local: Database, settings: Settings, database: Engine | None = None) -> None:
        self.local = local
        self.database = database or local
        self.settings = settings
        self.revision = 0
        self.rewrites = 0  # Changes other than live traffic: imports, removals, new settings.
        self.edits = 0  # Those of them that did more than add verdicts.
        self._lock = FairLock()
        self._changes: deque[tuple[int, datetime]] = deque(maxlen=_REMEMBERED_CHANGES)
        self._series: SeriesLimit | None = None
        self._watched = WatchedItems()
        self._recent_ids, self._checkpoints = RecentIds(), CheckpointTiming(local.path)
        self.keeper = RollupKeeper(settings.calendar)
        self.expired = ExpiredCounts(local, self.keeper)
        self.clocks = Clocks(local, self.expired)
        self.apply_settings(settings)

    def earliest_change(self, since_revision: int) -> datetime | None:
        """The earliest verdict time touched after a revision; `ALWAYS` where it may be any."""
        changes = self._changes.copy()
        if changes and changes[0][0] > since_revision + 1:
            return ALWAYS
        newer = takewhile(lambda change: change[0] > since_revision, reversed(changes))
        return min((at for _, at in newer), default=None)

    def watch(self, keys: Collection[str]) -> None:
        """Add to the items whose verdicts `watched_changed` is about."""
        self._watched.add(keys)
        self._watched.note_change(self.revision + 1)  # An append under way knows the earlier keys.

    def watched_changed(self, since_revision: int) -> bool:
        """False only if it is known that none has."""
        return self._watched.changed_since(since_revision)

    def apply_settings(self, settings: Settings) -> None:
        with self._lock:
            previous = self.settings
            try:
                with self.transaction() as (session, touched):
                    self._bring_in_line(session, settings)
                    touched.append(ALWAYS)
                    self.settings = settings
            except BaseException:
                self.settings = previous
                raise
            finally:
                self.keeper.calendar = self.settings.calendar

    def _bring_in_line(self, session: Session, settings: Settings) -> None:
        if read_fact(session, "mapping") != (current := mapping.fingerprint(settings)):
            derive_again(session, self.keeper, verdicts, settings)
            self.expired.derive_again(session, settings)
            write_fact(session, "mapping", current)
        self.keeper.form_days(session, settings.calendar)

    def append(
        self,
        table: pa.Table,
        notices: Counter[Notice],
        rulings: Sequence[ParentRuling] = (),
        import_id: str | None = None,
    ) -> Receipt:
        """Store what is new. On return it is on disk."""
        arrival = now()
        offered = fresh = prepared(table, self.settings.content, arrival)
        appended: list[pa.Table] = []
        refused: list[pa.Table] = []
        repeated: list[pa.Table] = []
        with self._transaction(appended) as (session, touched):
            fresh = self._unstored(session, fresh, repeated, refused, import_id, self._recent_ids)
            claims.claim(session, repeated, import_id)
            if fresh.num_rows and import_id is None:
                fresh = self.clocks.corrected(session, fresh, arrival)
            fresh = self.expired.without_possible_repeats(fresh, refused)
            if fresh.num_rows:
                rows = self._as_stored(session, fresh, notices, import_id, arrival)
                session.append(verdicts, filled_columns(rows))
                if self._checkpoints.is_due_with(rows.num_rows):
                    session.wants_checkpoint = True
                    session.puts_off_merging = self._checkpoints.puts_off_merging()
                self.keeper.add(session, rolled(rows))
                touched.append(earliest_time(fresh) or arrival)
                appended.append(rows)
            if rulings or fresh["awaits_span_id"].null_count < fresh.num_rows:
                touched += _settle(session, self.keeper, rulings, self.settings, arrival)
        self.rewrites += import_id is not None
        return receipt_for(offered, fresh, refused, notices)

    def _unstored(
        self,
        session: Queries,
        table: pa.Table,
        repeated: list[pa.Table],
        refused: list[pa.Table],
        import_id: str | None,
        recent: RecentIds | None = None,
    ) -> pa.Table:
        table = self.clocks.without_repeats(session, table, repeated, refused, recent)
        if not table.num_rows:
            return table
        anywhere = import_id is not None
        return without_duplicates(session, table, repeated, anywhere=anywhere, recent=recent)

    def _as_stored(
        self,
        session: Session,
        fresh: pa.Table,
        notices: Counter[Notice],
        import_id: str | None,
        arrival: datetime,
    ) -> pa.Table:
        notices.update(clock_notices(fresh))
        self._series = self._series or SeriesLimit(session)
        columns = dict(zip(fresh.column_names, fresh.columns, strict=True))
        columns |= self._series.admit(session, fresh, self.settings.max_series, notices)
        columns["source_monitor"] = columns.pop("monitor")
        columns["source_categories"] = columns.pop("categories")
        columns["import_id"] = pa.repeat(pa.scalar(import_id, pa.string()), fresh.num_rows)
        columns.setdefault("received_at", pa.repeat(naive_utc(arrival), fresh.num_rows))
        return pa.table(columns | mapping.derived(pa.table(columns), self.settings))

    def remove(self, condition: Expression) -> int:
        """Take verdicts out of the store and of every figure."""
        removed = self._take_out(condition)
        self._release_names()
        return removed

    def _take_out(self, condition: Expression) -> int:
        with self.transaction() as (session, touched):
            touched.append(ALWAYS)
            return take_out(session, self.keeper, verdicts, condition)

    def _release_names(self) -> None:
        with self._lock:
            with self.database.session() as session:
                names = session.tuples(NAMES_IN_USE)
            with self.transaction() as (local, touched):
                release_unused(local, names)
                self._series = None
                touched.append(ALWAYS)

    def redate(self, condition: Expression, seconds: int) -> None:
        """Add so many seconds to the times of some verdicts."""
        with self.transaction() as (session, touched):
            self._recent_ids = RecentIds()  # Some may move into the period that it vouches for.
            touched += redate(session, self.keeper, condition, seconds)

    def remove_import(self, import_id: str) -> int:
        """Remove the verdicts that only this import holds, in steps that can be repeated."""
        its, removed = verdicts.c.import_id == import_id, 0
        arrivals = sa.select(verdicts.c.received_at).where(its)
        if not self.scans_slowly:
            arrivals = arrivals.order_by(verdicts.c.received_at).limit(STEP_ROWS)
        while last := self.database.scalar(sa.select(sa.func.max(*arrivals.subquery().c))):
            step = its & (verdicts.c.received_at <= naive_utc(last))
            with self._lock:  # No sender may claim a verdict between the two.
                if heirs := claims.heirs(self.local, import_id):
                    with self.amending() as (session, _):
                        claims.hand_over(session, verdicts.c.verdict_id, step, heirs)
                removed += self._take_out(step)
            self.erase_released_text()
        # Last, since retention may have turned more of them into counts meanwhile.
        with self._lock:
            with self.transaction() as (local, touched):
                removed += self.expired.remove_import(local, import_id)
                touched.append(ALWAYS)
            self.expired.reload()
        self._release_names()
        return removed

    def amending(self) -> AbstractContextManager[tuple[Queries, list[datetime]]]:
        """As `transaction`, where the verdicts are, for changes that move no count."""
        return self.transaction()

    def expire(self, session: Queries, due: Expression, step: Span) -> int:
        """Within `amending`: replace the verdicts `due` in a step of whole minutes by counts."""
        assert isinstance(session, Session)
        return self.expired.expire(session, due, step, self.settings)

    def compact(self) -> None:
        """Merge the rollup rows that were appended since the last time."""
        with self.transaction() as (session, _):
            self.keeper.compact(session)
        self.erase_released_text()

    def erase_released_text(self) -> bool:
        """Erase the text that no verdict has any more. False: a backup or export may need it."""
        while True:
            with self._lock, self.local.session() as session:
                if self.local.is_being_read:
                    return False
                if not session.erase_released_text():
                    return True

    def transaction(self) -> AbstractContextManager[tuple[Session, list[datetime]]]:
        """The caller lists the earliest times that it touches."""
        return self._transaction([])

    @contextmanager
    def _transaction(self, appended: list[pa.Table]) -> Iterator[tuple[Session, list[datetime]]]:
        """A caller that touches one time, by appending, may put the rows in `appended`."""
        touched: list[datetime] = []
        with self._lock:
            try:
                with self.local.session() as session:
                    yield session, touched
            except BaseException:
                self._series = None
                raise
            finally:  # On a full disk a commit may report a failure and yet be stored.
                is_only_appended = len(touched) == len(appended) == 1
                self._note_change(touched, appended[0] if is_only_appended else None)
        if session.released_text and not self._lock.is_held_here:
            self.erase_released_text()

    def _note_change(self, touched: list[datetime], appended: pa.Table | None = None) -> None:
        if touched:
            if appended is None or self._watched.are_among(appended):
                self._watched.note_change(self.revision + 1)
            self._changes.append((self.revision + 1, min(touched)))
            self.revision += 1
            self.rewrites += ALWAYS in touched
            self.edits += ALWAYS in touched


def filled_columns(rows: pa.Table) -> pa.Table:
    """DuckDB's cost for a statement grows with its columns, and most are usually empty."""
    return rows.select([name for name in rows.column_names if rows[name].null_count < len(rows)])


def earliest_time(rows: pa.Table) -> datetime | None:
    earliest: datetime | None = pc.min(rows["time"]).as_py()
    return earliest and earliest.replace(tzinfo=UTC)


def _settle(
    session: Session,
    keeper: RollupKeeper,
    rulings: Sequence[ParentRuling],
    settings: Settings,
    arrival: datetime,
) -> list[datetime]:
    """Decide the verdicts whose parent span has now arrived; give the earliest of their times."""
    keep_rulings(session, rulings, arrival)
    ready = is_awaiting(verdicts) & has_ruling(verdicts)
    first = sa.func.min(sa.func.coalesce(verdicts.c.time, naive_utc(ALWAYS)))
    if (earliest := session.execute(sa.select(first).where(ready)).scalar()) is None:
        return []
    session.execute(verdicts.update().where(ready).values(ruled(verdicts)))
    recent = (verdicts.c.time >= earliest) | verdicts.c.time.is_(None)
    derive_again(
        session, keeper, verdicts, settings, verdicts.c.awaits_span_id.is_not(None) & recent
    )
    return [earliest.replace(tzinfo=UTC)]

"""Counts on a cluster: rollups from DuckDB, and what they cannot tell from Trino."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.calendar import now
from judgewatch.model.scope import EVERYTHING, Scope
from judgewatch.store.cluster.recent_ends import RecentEnds
from judgewatch.store.database import Session
from judgewatch.store.dialect import epoch_seconds, floor_to
from judgewatch.store.engine import Queries, Query, with_utc
from judgewatch.store.expired import Span, during
from judgewatch.store.parts import corrections
from judgewatch.store.rollups import MEASURES, SLOT_SECONDS, measured, summed, summed_by_step
from judgewatch.store.tables import ROLLED_BY, verdicts
from judgewatch.store.verdicts import Fetched, Select, VerdictStore, is_rolled

if TYPE_CHECKING:
    from judgewatch.runtime.cache import Cache

KEPT = sa.column("kept", sa.Boolean)
_HOUR, _LATENESS = timedelta(hours=1), timedelta(minutes=5)


class ClusterReader(VerdictStore):
    # A day that retention has counted and is removing. Until it is gone, it would count twice.
    emptying: Span | None = None
    cache: "Cache"  # The workspace's.

    def __init__(self, *args: Any) -> None:
        self._recent = RecentEnds()
        super().__init__(*args)

    def _note_change(self, touched: list[datetime], appended: pa.Table | None = None) -> None:
        if appended is not None:
            self._recent.add(appended)
        super()._note_change(touched, appended)
        if touched and appended is None:
            self._recent.clear()

    def select(self, scope: Scope, *columns: Any) -> Select:
        query = super().select(scope, *columns)
        if day := self.emptying:
            return query.where(KEPT | verdicts.c.time.is_(None) | sa.not_(during(day)))
        return query

    @contextmanager
    def one_moment(self) -> Iterator[tuple[Session, Queries]]:
        with self._lock, self.local.session() as local, self.database.session() as lake:
            yield local, lake

    def _stored_corrections(self, scope: Scope, by: Sequence[str], step: int) -> Select:
        def query() -> Select:
            return summed_by_step(corrections(self, scope, by).subquery(), by, step)

        # A change just after the period may decide which of a judging's parts leads.
        reach = scope.during(scope.since, scope.until and scope.until + _HOUR)
        return sa.select(Fetched(self._cached(reach, ("parts", step, *by), query)))

    def ends(self, scope: Scope, by: Sequence[str] = ()) -> list[dict[str, Any]]:
        if (minutes := self._recent_slot(scope)) is None:
            minutes = self._minutes(scope)
        if minutes is None:
            rows = self._cached(scope, ("ends", *by), lambda: self._ends_query(scope, by))
        else:
            first, last = sa.func.min(minutes.c.first), sa.func.max(minutes.c.last)
            keys = [minutes.c[name] for name in by]
            query = sa.select(*keys, first.label("first"), last.label("last")).group_by(*keys)
            rows = self.tally(query)
        found: list[dict[str, Any]] = with_utc(rows).to_pylist()
        return found

    def _each_stored(self, scope: Scope, by: Sequence[str], step: int) -> Select:
        is_coarse = set(by) <= set(ROLLED_BY) and step % 60 == 0
        if is_coarse and (minutes := self._minutes(scope)) is not None:
            return sa.select(*minutes.c["slot", *by, *MEASURES])
        # Detection asks for today again each minute, and only the last hour of it has changed.
        parts = [scope]
        if scope.since and scope.until and now() - scope.until < _HOUR:
            hour = (scope.until.astimezone(UTC) - _LATENESS).replace(
                minute=0, second=0, microsecond=0
            )
            if hour > scope.since:
                parts = [scope.during(scope.since, hour), scope.during(hour, scope.until)]
        return sa.select(Fetched(pa.concat_tables(self._summed(p, by, step) for p in parts)))

    def _summed(self, scope: Scope, by: Sequence[str], step: int) -> pa.Table:
        def query() -> Select:
            return summed_by_step(self.select(scope, *measured(by)).subquery(), by, step)

        return self._cached(scope, (step, *by), query)

    def _minutes(self, scope: Scope) -> sa.Subquery | None:
        """A short period of whole minutes, cut from whole slots, which many questions share."""
        if not (scope.since and scope.until and is_rolled(scope)):
            return None
        start, end = scope.since.timestamp(), scope.until.timestamp()
        slots = range(int(start) // SLOT_SECONDS * SLOT_SECONDS, int(end), SLOT_SECONDS)
        if start % 60 or end % 60 or not 1 <= len(slots) <= 2:
            return None
        # The present slot changes with every round, but its past minutes do not.
        is_past = now() - scope.until > _HOUR
        rows = Fetched(self._by_minute(slots[0], slots[-1] + SLOT_SECONDS if is_past else int(end)))
        among = self.filters(rows, scope) & rows.c.slot.between(int(start), int(end) - 1)
        return sa.select(rows).where(among).subquery()

    def _recent_slot(self, scope: Scope) -> sa.Subquery | None:
        if not (scope.since and scope.until and is_rolled(scope)):
            return None
        slot, end = int(scope.since.timestamp()), int(scope.until.timestamp())
        is_slot = not (slot % SLOT_SECONDS or scope.since.microsecond or scope.until.microsecond)
        if not (is_slot and end - slot == SLOT_SECONDS and self._recent.covers(slot)):
            return None
        rows = Fetched(self._recent.of(slot, lambda: self._by_minute(slot, end)))
        return sa.select(rows).where(self.filters(rows, scope)).subquery()

    def _by_minute(self, start: int, end: int) -> pa.Table:
        scope = EVERYTHING.during(*(datetime.fromtimestamp(at, UTC) for at in (start, end)))

        def query() -> Select:
            _, *columns = measured(ROLLED_BY)
            minute = floor_to(epoch_seconds(verdicts.c.time), 60).label("slot")
            rows = self.select(scope, minute, verdicts.c.time, *columns).subquery()
            first, last = sa.func.min(rows.c.time), sa.func.max(rows.c.time)
            sums = summed(rows, rows.c["slot", *ROLLED_BY])
            return sums.add_columns(first.label("first"), last.label("last"))

        return self._cached(scope, "minutes", query)

    def _cached(self, scope: Scope, question: Hashable, query: Callable[[], Query]) -> pa.Table:
        """Trino takes tenths of a second at best, and an answer holds until its period changes."""

        def compute() -> pa.Table:
            with self.database.session() as session:
                return session.arrow(query())

        key = ("lake", scope, question, self.holds_production())
        return self.cache.get(key, compute, until=scope.until)

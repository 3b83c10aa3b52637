"""Reads verdicts and their counts."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.sql.visitors import iterate

from judgewatch.model.calendar import Grain, now
from judgewatch.model.errors import UnavailableError
from judgewatch.model.scope import ALL_ENVIRONMENTS, Filter, Scope
from judgewatch.model.verdict import FREE_TEXT, pack_categories, unpack_categories
from judgewatch.settings.schema import Settings
from judgewatch.store.buckets import bucket_key, bucket_starts
from judgewatch.store.database import Database, Session
from judgewatch.store.dialect import (
    Expression,
    between,
    contains,
    epoch_seconds,
    floor_to,
    without_values,
)
from judgewatch.store.engine import Engine, Queries, Query
from judgewatch.store.expired import each_expired
from judgewatch.store.filters import as_sql, passing
from judgewatch.store.items import is_superseded
from judgewatch.store.parts import Parts, corrections, expired_corrections, repeats
from judgewatch.store.prepare import FURTHEST_AHEAD
from judgewatch.store.rollups import (
    SLOT_SECONDS,
    in_slots,
    measured,
    measures_of,
    summed,
    summed_by_step,
)
from judgewatch.store.tables import (
    DECISION_COUNTS,
    ROLLED_BY,
    day_rollups,
    expired_counts,
    rollups,
    verdicts,
)
from judgewatch.store.texts import TEXT_NUMBER
from judgewatch.store.writer import VerdictWriter

Select = sa.Select[*tuple[Any, ...]]
KEY_COLUMNS = ("item_id", "span_id", "judged_span_id", "trace_id")
TEXT_REFS = {f"{name}_ref": name for name in FREE_TEXT}
# Every column, with references in the place of text. `with_text` reads the rows that need it.
WITHOUT_TEXT = [c.label(f"{c.name}_ref") if c.name in FREE_TEXT else c for c in verdicts.c]


def in_category(category: str) -> Expression:
    return contains(verdicts.c.categories, pack_categories([category]) or "\x00")


class Fetched(sa.TableClause):
    """Rows that another query gave, as a table in one for `tally`."""

    inherit_cache = False

    def __init__(self, rows: pa.Table) -> None:
        super().__init__(f"fetched_{uuid4().hex}", *map(sa.column, rows.column_names))
        self.rows = rows


class VerdictStore(VerdictWriter):
    """Times come back in UTC. In a frame, missing text is NaN; test it with `pd.isna`."""

    expires_by_day = False
    is_in_file = True  # Whether a copy of the folder holds the verdicts.
    is_live = False  # Whether verdicts keep arriving.
    _production_seen_at = ((-1, -1), False)

    def __init__(self, local: Database, settings: Settings, database: Engine | None = None) -> None:
        self.parts = Parts(self)
        self.summing = threading.Lock()  # Held to write the `hourly` tables.
        super().__init__(local, settings, database)

    def close(self) -> None:
        """Let go of whatever is held besides the folder's file."""

    def complete_until(self) -> datetime:
        """Every verdict that was acknowledged before this moment is counted."""
        return now()

    def judged_until(self) -> datetime:
        """The present, for detection. A receiver that lags is then neither silence nor a drop."""
        return self.complete_until()

    def delay_warning(self) -> str | None:
        """Why the newest verdicts may be missing from every figure."""
        return None

    def purge(self) -> None:
        """Leave nothing that was removed in any file but DuckDB's own."""
        if not self.erase_released_text():
            raise UnavailableError("An export or a backup is running. Try again when it ends.")

    def select(self, scope: Scope, *columns: Any) -> Select:
        """Start a query on the verdicts in scope; run it through `database`."""
        scope = self.countable(scope)
        return (
            sa.select(*(columns or verdicts.c))
            .select_from(verdicts)
            .where(self.filters(verdicts, scope), between(verdicts.c.time, scope))
        )

    def with_keys(
        self, scope: Scope, keys: Iterable[str], among: Sequence[str] = KEY_COLUMNS
    ) -> pd.DataFrame:
        """The verdicts in scope that have one of the keys in one of the columns."""
        table = pa.table({"key": pa.array(list(keys), pa.string())})
        with self.database.session() as session, session.bound("wanted", table) as wanted:
            matches = (verdicts.c[name].in_(sa.select(wanted)) for name in among)
            return session.frame(self.select(scope).where(sa.or_(*matches)))

    def with_text(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add the text columns for the references that rows of `WITHOUT_TEXT` still have."""
        references = rows[[name for name in TEXT_REFS if name in rows]].rename(columns=TEXT_REFS)
        return rows.assign(**dict(self._texts_of(references).items()))

    def _texts_of(self, references: pd.DataFrame) -> pd.DataFrame:
        numbers = {
            str(n): pa.array(c, from_pandas=True).cast(TEXT_NUMBER) for n, c in references.items()
        }
        texts = self.local.texts.with_text(pa.table(numbers), keep=True)
        return texts.to_pandas().set_axis(references.index)

    def counts(
        self,
        scope: Scope,
        by: Sequence[str] = ("monitor",),
        grain: Grain | int | None = None,
        *,
        folded: bool = False,
    ) -> pd.DataFrame:
        """Sum `MEASURES` by columns, and by `bucket`: a review-zone grain or seconds of UTC.

        Rollups answer where they can; other columns and steps under 15 minutes read verdicts.
        It counts verdicts, or if `folded`, judgings: the parts of each then count once.
        """
        step = math.gcd(grain, SLOT_SECONDS) if isinstance(grain, int) else SLOT_SECONDS
        tiers = _tiers(by, grain) if is_rolled(scope) else ()
        corrections = self.corrections(scope, by, step, tiers) if folded else ()
        rows = sa.union_all(*self._rolled(scope, by, step, tiers), *corrections).subquery()
        return self._summed_by(rows, by, grain)

    def superseded(
        self, scope: Scope, by: Sequence[str], grain: Grain | None = None, *, within: Scope
    ) -> pd.DataFrame:
        """As `counts`, of the judgings that a newer one replaces. It reads all verdicts `within`.

        With a `grain`, or by `judge_version`, the newer one must be in the same bucket or version.
        """
        rows = repeats(self, within, by)
        second = epoch_seconds(rows.c.time)
        apart: list[Expression] = [rows.c.judge_version] if "judge_version" in by else []
        apart += [self._bucket(second, grain)] if grain else []
        values = dict(rows.c.items()) | {"categories": rows.c.found, "slot": second}
        each = sa.select(
            *(values[name].label(name) for name in ("time", "slot", *by)),
            *(value.label(name) for name, value in measures_of(rows).items()),
            is_superseded(rows, *apart).label("is_old"),
        )
        ranked = each.where(rows.c.leads).subquery()
        old = sa.select(ranked).where(ranked.c.is_old, between(ranked.c.time, scope)).subquery()
        with self.database.session() as session:
            found = [sa.select(Fetched(session.arrow(summed_by_step(old, by, SLOT_SECONDS))))]
        if self._counts_expired(scope):
            column = expired_counts.c
            was_old = column.superseded_in_version if "judge_version" in by else column.superseded
            found.append(
                each_expired(scope, by).where(self.filters(expired_counts, scope), was_old)
            )
        return self._summed_by(sa.union_all(*found).subquery(), by, grain)

    def _summed_by(
        self, rows: sa.Subquery, by: Sequence[str], grain: Grain | int | None
    ) -> pd.DataFrame:
        keys: list[Expression] = [rows.c[name] for name in by]
        if grain is None:
            return self.tally(summed(rows, keys)).to_pandas()
        slot = rows.c.slot
        bucket = floor_to(slot, grain) if isinstance(grain, int) else self._bucket(slot, grain)
        dated = sa.select(rows, bucket.label("bucket")).where(rows.c.slot.is_not(None)).subquery()
        query = summed(dated, [*(dated.c[name] for name in by), dated.c.bucket])
        frame = self.tally(query.order_by(dated.c.bucket)).to_pandas()
        return frame.assign(bucket=bucket_starts(frame["bucket"], grain, self.settings.calendar))

    def time_span(self, scope: Scope) -> tuple[datetime, datetime] | None:
        """The times of the oldest and the newest dated verdict in scope."""
        if not is_rolled(scope):
            (ends,) = self.ends(scope)
            return ends["first"] and (ends["first"].astimezone(UTC), ends["last"].astimezone(UTC))
        if not (days := self._end_slots(scope, (day_rollups, rollups))):
            return None

        def inside(start: datetime, end: datetime) -> Scope:
            return scope.during(max(start, scope.since or start), min(end, scope.until or end))

        def exactly(which: str) -> datetime:
            calendar = self.settings.calendar
            start = calendar.start_of("day", days[which])
            slots = self._end_slots(inside(start, calendar.end_of("day", start)), (rollups,))
            slot = self._edges(rollups, slots[which])[0] if slots else start
            found = self.ends(inside(slot, slot + timedelta(seconds=SLOT_SECONDS)))[0][which]
            return (found or slot).astimezone(UTC)

        return exactly("first"), exactly("last")

    def _end_slots(self, scope: Scope, tiers: Sequence[sa.Table]) -> dict[str, datetime]:
        """The `first` and `last` slot that counts a verdict, if any does."""
        rows = sa.union_all(*self._rolled(scope, (), SLOT_SECONDS, tiers)).subquery()
        slot = summed(rows, [rows.c.slot]).subquery().c.slot
        query = sa.select(sa.func.min(slot).label("first"), sa.func.max(slot).label("last"))
        (ends,) = self.tally(query).to_pylist()
        return {which: _moment(at) for which, at in ends.items() if at is not None}

    def ends(self, scope: Scope, by: Sequence[str] = ()) -> list[dict[str, Any]]:
        """The `first` and `last` time, by dimensions. It reads every verdict in scope."""
        return self.database.rows(self._ends_query(scope, by))

    def _ends_query(self, scope: Scope, by: Sequence[str]) -> Select:
        keys, time = [verdicts.c[name] for name in by], verdicts.c.time
        ends = sa.func.min(time).label("first"), sa.func.max(time).label("last")
        return self.select(scope, *keys, *ends).group_by(*keys)

    def dimension_names(self, scope: Scope, limit: int) -> list[str]:
        """It reads every verdict in scope, unless it finds as many as `limit` first."""
        sets = self.select(scope, without_values(verdicts.c.dimensions).label("names")).distinct()
        names: set[str] = set()
        with self.database.session() as session:
            for piece in session.reader(sets.where(verdicts.c.dimensions.is_not(None))):
                names.update(*map(unpack_categories, piece["names"].to_pylist()))
                if len(names) >= limit:
                    break
        return sorted(names)

    def undated(self, scope: Scope) -> int:
        """How many verdicts that pass the filters have no time."""
        if not is_rolled(scope):
            query = self.select(scope.during(None, None), sa.func.count())
            return int(self.database.scalar(query.where(verdicts.c.time.is_(None))))
        timeless = summed(day_rollups, []).where(day_rollups.c.slot.is_(None))
        rows = self.local.rows(timeless.where(self.filters(day_rollups, scope)))
        return sum(row[name] for row in rows for name in DECISION_COUNTS)

    def holds_production(self) -> bool:
        seen_at, holds = self._production_seen_at
        # Live traffic can turn a no into a yes, but only a rewrite can do the opposite.
        current = (self.rewrites, self.revision)
        if seen_at[0] != current[0] or not (holds or seen_at == current):
            by_environment = summed(day_rollups, [day_rollups.c.environment])
            query = by_environment.where(as_sql(self._production, day_rollups)).limit(1)
            holds = bool(self.local.rows(query))
            self._production_seen_at = (current, holds)
        return holds

    def _bucket(self, seconds: Expression, grain: Grain) -> Expression:
        """The zone's offsets are worked out for all the time that the store may hold."""
        first = self.local.scalar(sa.select(sa.func.min(day_rollups.c.slot)))
        start, end = _moment(first) if first else now(), now() + FURTHEST_AHEAD
        return bucket_key(seconds, grain, self.settings.calendar, min(start, now()), end)

    def whole(self, scope: Scope) -> Scope:
        """The part of a scope that retention has not reached.

        Of older verdicts only the labelled ones are left, and those are no fair sample.
        """
        if not (span := self.expired.span) or not self.expired.reach(scope):
            return scope
        return scope.during(min(span[1], scope.until or span[1]), scope.until)

    def countable(self, scope: Scope) -> Scope:
        """Retention's counts have no stage or dimension, so a filter on those starts after them."""
        return scope if self._counts_expired(scope) else self.whole(scope)

    def _counts_expired(self, scope: Scope) -> bool:
        is_kept = all(one.column in expired_counts.c for one in scope.filters)
        return is_kept and self.expired.reach(scope)

    def each(self, scope: Scope, by: Sequence[str], step: int) -> Select:
        """Unsummed `MEASURES`, also of what retention has removed, for a query given to `tally`.

        `slot` is in epoch seconds, and may be floored to `step`.
        """
        stored = self._each_stored(scope, by, step)
        if not self._counts_expired(scope):
            return stored
        removed = each_expired(scope, by).where(self.filters(expired_counts, scope))
        return sa.select(sa.union_all(stored, removed).subquery())

    def _each_stored(self, scope: Scope, by: Sequence[str], step: int) -> Select:
        return self.select(scope, *measured(by))

    def corrections(
        self, scope: Scope, by: Sequence[str], step: int, tiers: Sequence[sa.Table] = ()
    ) -> Iterator[Select]:
        """Rows to add to those of `each`, or to the rollups, for each judging to count once."""
        if not (in_parts := self.parts.monitors(scope)):
            return
        scope = scope.only(*in_parts)
        start = scope.since and self._edges(rollups, scope.since)[1]
        end = scope.until and self._edges(rollups, scope.until)[0]
        ragged = [scope]
        if tiers and not (start and end and start >= end):
            yield from self.parts.of_slots(scope.during(start, end), by)
            ends = (scope.since, start), (end, scope.until)
            ragged = [scope.during(since, until) for since, until in ends if since != until]
        for part in ragged:
            yield self._stored_corrections(part, by, step)
            if self._counts_expired(part):
                yield expired_corrections(part, by, self.filters(expired_counts, part))

    def _stored_corrections(self, scope: Scope, by: Sequence[str], step: int) -> Select:
        return corrections(self, scope, by)

    @contextmanager
    def one_moment(self) -> Iterator[tuple[Session, Queries]]:
        """Sessions on `local` and on the verdicts, which see the same changes."""
        with self.local.session() as session:
            yield session, session

    def renew_answers(self, since_revision: int) -> None:
        """End the answers that were kept for the changes after a revision."""
        with self._lock:
            if earliest := self.earliest_change(since_revision):
                self._changes.append((self.revision + 1, earliest))
                self.revision += 1

    def tally(self, query: Query) -> pa.Table:
        """Run a query on rollups and on rows from `each`."""
        fetched = {part for part in iterate(query) if isinstance(part, Fetched)}
        with self.local.session() as session, ExitStack() as stack:
            for table in fetched:
                stack.enter_context(session.bound(table.name, table.rows))
            return session.arrow(query)

    def _rolled(
        self, scope: Scope, by: Sequence[str], step: int, tiers: Sequence[sa.Table]
    ) -> Iterator[Select]:
        """Whole days, then whole slots at the ragged ends, then single verdicts."""
        if not tiers:
            yield self.each(scope, by, step)
            return
        table, finer = tiers[0], tiers[1:]
        start = scope.since and self._edges(table, scope.since)[1]
        end = scope.until and self._edges(table, scope.until)[0]
        if start and end and start >= end:
            yield from self._rolled(scope, by, step, finer)
            return
        yield in_slots(table, scope.during(start, end), by).where(self.filters(table, scope))
        for since, until in ((scope.since, start), (end, scope.until)):
            if since != until:
                yield from self._rolled(scope.during(since, until), by, step, finer)

    def _edges(self, table: sa.Table, moment: datetime) -> tuple[datetime, datetime]:
        """The nearest slot boundaries at or before, and at or after, a moment."""
        if table is day_rollups:
            calendar = self.settings.calendar
            before, after = calendar.start_of("day", moment), calendar.end_of("day", moment)
        else:
            before = _moment(int(moment.timestamp()) // SLOT_SECONDS * SLOT_SECONDS)
            after = before + timedelta(seconds=SLOT_SECONDS)
        return before, before if before == moment else after

    def filters_of(self, scope: Scope) -> list[Filter]:
        """What a scope's filters mean under the present settings."""
        renamed = tuple(map(self.settings.monitor_name, scope.monitor))
        found = [
            one._replace(values=renamed) if one.field == "monitor" else one
            for one in scope.filters
            if not (one.field == "environment" and ALL_ENVIRONMENTS in one.values)
        ]
        if not scope.environment and self.holds_production():
            found.append(self._production)
        return found

    def filters(self, table: sa.FromClause, scope: Scope) -> Expression:
        return sa.and_(sa.true(), *(as_sql(one, table) for one in self.filters_of(scope)))

    def in_scope(self, rows: pd.DataFrame, scope: Scope) -> pd.DataFrame:
        """Of verdicts that have been read, those that `select` would give."""
        keep, scope = passing(rows, self.filters_of(scope)), self.countable(scope)
        if scope.since:
            keep &= rows["time"] >= scope.since
        if scope.until:
            keep &= rows["time"] < scope.until
        return rows[keep]

    @property
    def _production(self) -> Filter:
        return Filter("environment", self.settings.non_production, excludes=True, any_case=True)


def is_rolled(scope: Scope) -> bool:
    """Whether the rollups can apply its filters. Otherwise the verdicts themselves are read."""
    return all(one.column in ROLLED_BY for one in scope.filters)


def _tiers(by: Sequence[str], grain: Grain | int | None) -> tuple[sa.Table, ...]:
    """The rollup tables that are fine enough for a question, coarsest first."""
    if not set(by) <= set(ROLLED_BY) or (isinstance(grain, int) and grain % SLOT_SECONDS):
        return ()
    return (day_rollups, rollups) if grain in (None, "day", "week") else (rollups,)


def _moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

"""Corrects the rollups, which count verdicts, so that the parts of one judging count once.

Whether a verdict is a part depends on others that may come later, so ingest only lists what it has
changed, in `unfolded_rollups`. Folding works those slots out anew, into `part_rollups`.
"""

import logging
import math
import threading
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.errors import UnavailableError
from judgewatch.model.scope import EVERYTHING, Scope
from judgewatch.store import items
from judgewatch.store.changes import note_lag
from judgewatch.store.database import Session
from judgewatch.store.dialect import Expression, between, epoch_seconds, number, quotient
from judgewatch.store.expired import each_expired
from judgewatch.store.items import Select
from judgewatch.store.migrations import FORMAT, read_fact, write_fact
from judgewatch.store.rollups import MEASURES, SLOT_SECONDS, in_slots, measures_of, summed_by_step
from judgewatch.store.tables import (
    DECISION_COUNTS,
    ROLLED_BY,
    ROLLUP_SCHEMA,
    expired_counts,
    part_rollups,
    pending_hours,
    rollups,
    slice_hours,
    unfolded_rollups,
    verdicts,
)

if TYPE_CHECKING:
    from judgewatch.store.verdicts import VerdictStore

_log = logging.getLogger(__name__)
Run = tuple[int, int] | None  # The first and the last slot; None for the undated verdicts.
_SLOT = timedelta(seconds=SLOT_SECONDS)
_VERDICTS_AT_ONCE = 500_000
# Under live traffic, readers may spend a twentieth of the time on folding, in bursts of this long.
_REST_PER_SECOND, _BURST_SECONDS = 20, 1.5
_LONGEST_REST_SECONDS = 30


class Parts:
    def __init__(self, store: "VerdictStore") -> None:
        self._store = store
        self._lock = threading.Lock()
        self._monitors: frozenset[str] = frozenset()
        self._revision = self._rewrites = -1
        self._rest_until, self._folded_at = -math.inf, time.monotonic()
        self.is_behind = False

    def monitors(self, scope: Scope = EVERYTHING) -> list[str]:
        """Those of a scope that have ever checked in parts."""
        self.fold(may_wait=self._store.is_live)
        if self.is_behind and self._monitors:
            note_lag(min(time.monotonic() - self._folded_at, _LONGEST_REST_SECONDS), self._revision)
        wanted = set(map(self._store.settings.monitor_name, scope.monitor))
        return sorted(self._monitors & wanted if wanted else self._monitors)

    def fold(self, *, may_wait: bool = False) -> None:
        """Until a slot is folded, its newest verdicts are left out of the corrected counts."""
        with self._lock:
            revision, rewrites, began = self._store.revision, self._store.rewrites, time.monotonic()
            if revision == self._revision:
                self._folded_at = began
                return
            if may_wait and rewrites == self._rewrites and began < self._rest_until:
                self.is_behind = True
                return
            try:
                self._fold_all()
            except UnavailableError as error:  # A full disk must not stop reading.
                _log.warning("The newest parts of items are not counted yet: %s", error)
                self._rewrites, self.is_behind = rewrites, True
                self._rest_until = time.monotonic() + _LONGEST_REST_SECONDS
                return
            if self.is_behind and self._monitors:
                self._store.renew_answers(since_revision=self._revision)
            ended, self._folded_at = time.monotonic(), began
            rested = max(self._rest_until, began - _BURST_SECONDS * _REST_PER_SECOND)
            rest_until = rested + (ended - began) * _REST_PER_SECOND
            self._rest_until = min(rest_until, ended + _LONGEST_REST_SECONDS)
            self._revision, self._rewrites, self.is_behind = revision, rewrites, False

    def _fold_all(self) -> None:
        try:
            with self._store.local.session() as session:
                self._follow_settings(session)
                slots = _unfolded_slots(session)
            if None in slots:
                self._fold(None)
            dated = sorted(slot for slot in slots if slot is not None)
            while dated:
                last = self._last_of_run(dated)
                self._fold((dated[0], last))
                dated = [slot for slot in dated if slot > last]
        finally:
            named = self._store.local.rows(sa.select(part_rollups.c.monitor).distinct())
            self._monitors = frozenset(row["monitor"] for row in named)

    def _follow_settings(self, session: Session) -> None:
        """Start again if other monitors are said to check in parts, or after an upgrade."""
        monitors = self._store.settings.monitors
        stated = repr((FORMAT, sorted(n for n, one in monitors.items() if one.checks_in_parts)))
        if read_fact(session, "parts") != stated:
            for table in (part_rollups, unfolded_rollups):
                session.execute(table.delete())
            everything = sa.select(rollups)
            session.execute(unfolded_rollups.insert().from_select(ROLLUP_SCHEMA.names, everything))
            write_fact(session, "parts", stated)

    def _last_of_run(self, slots: list[int]) -> int:
        if len(slots) == 1:
            return slots[0]
        size = sa.func.sum(sum((rollups.c[name] for name in DECISION_COUNTS), number(0)))
        so_far = sa.func.sum(size).over(order_by=rollups.c.slot).label("so_far")
        among = rollups.c.slot.between(slots[0], slots[-1])
        sizes = sa.select(rollups.c.slot, so_far).where(among).group_by(rollups.c.slot).subquery()
        too_far = sa.select(sa.func.min(sizes.c.slot)).where(sizes.c.so_far > _VERDICTS_AT_ONCE)
        end = self._store.local.scalar(too_far)
        return max(slot for slot in slots if end is None or slot < end or slot == slots[0])

    def _fold(self, run: Run) -> None:
        """The slots beside the run are done too: a late block changes which part leads."""
        wider = run and (run[0] - SLOT_SECONDS, run[1] + SLOT_SECONDS)
        scope = EVERYTHING
        if wider:
            first, last = (datetime.fromtimestamp(slot, UTC) for slot in wider)
            scope = scope.during(first, last + _SLOT)
        with self._store.one_moment() as (local, source):
            found = [ROLLUP_SCHEMA.empty_table()]
            near = _near(self._store, scope, (), undated=run is None)
            if source.arrow(items.repeated_requests(near).limit(1)).num_rows:
                stored = corrections(self._store, scope, ROLLED_BY, undated=run is None)
                found.append(source.arrow(_by_slot(stored)))
            if run and self._store.expired.reach(scope):
                found.append(local.arrow(_by_slot(expired_corrections(scope, ROLLED_BY))))
            local.execute(part_rollups.delete().where(_within(part_rollups, wider)))
            if (rows := pa.concat_tables(one.cast(ROLLUP_SCHEMA) for one in found)).num_rows:
                local.append(part_rollups, rows)
            if wider:
                _note_changed_hours(local, unfolded_rollups, run)
                _note_changed_hours(local, part_rollups, wider)
            local.execute(unfolded_rollups.delete().where(_within(unfolded_rollups, run)))

    def of_slots(self, scope: Scope, by: Sequence[str]) -> Iterator[Select]:
        """The corrections for a period of whole slots, as rollup-shaped rows."""
        for table, sign in ((part_rollups, 1), (unfolded_rollups, -1)):
            yield in_slots(table, scope, by, sign).where(self._store.filters(table, scope))


def corrections(
    store: "VerdictStore", scope: Scope, by: Sequence[str], *, undated: bool = False
) -> Select:
    """Rollup-shaped rows that take out each part but the lead, and give that all findings."""
    rows = repeats(store, scope, by, undated=undated)
    one, minus_one = (sa.select(number(sign).label("sign")) for sign in (1, -1))
    sign = sa.union_all(one, minus_one).subquery().c.sign
    is_added = sign == number(1)
    values: dict[str, Expression] = {name: rows.c[name] for name in by}
    if "categories" in by:
        values["categories"] = sa.case((is_added, rows.c.found), else_=rows.c.categories)
    has_others_findings = rows.c.leads & rows.c.found.is_distinct_from(rows.c.categories)
    return (
        sa.select(
            epoch_seconds(rows.c.time).label("slot"),
            *(value.label(name) for name, value in values.items()),
            *((value * sign).label(name) for name, value in measures_of(rows).items()),
        )
        .select_from(rows.join(sign.table, sa.true()))
        .where(has_others_findings | (~rows.c.leads & ~is_added))
    )


def repeats(
    store: "VerdictStore", scope: Scope, by: Sequence[str], *, undated: bool = False
) -> sa.Subquery:
    """The verdicts in scope that share a request with another, `placed`."""
    near = _near(store, scope, by, undated=undated)
    repeated = near.where(items.request_id(verdicts).in_(items.repeated_requests(near)))
    rows = items.placed(repeated, store.settings)
    return sa.select(rows).where(between(rows.c.time, scope)).subquery()


def _near(store: "VerdictStore", scope: Scope, by: Sequence[str], *, undated: bool) -> Select:
    """With the verdicts just outside the period, which may be parts of a judging within it."""
    wider = scope.during(scope.since and scope.since - _SLOT, scope.until and scope.until + _SLOT)
    columns = verdicts.c[*dict.fromkeys((*items.NEEDED, "weight", "enforced", *by))]
    query = store.select(wider, *columns)
    return query.where(verdicts.c.time.is_(None)) if undated else query


def expired_corrections(scope: Scope, by: Sequence[str], *among: Expression) -> Select:
    rows = each_expired(scope, by).where(expired_counts.c.is_part, *among).subquery()
    return sa.select(*rows.c["slot", *by], *((-rows.c[name]).label(name) for name in MEASURES))


def _by_slot(rows: Select) -> Select:
    return summed_by_step(rows.subquery(), ROLLED_BY, SLOT_SECONDS)


def _note_changed_hours(session: Session, table: sa.Table, run: Run) -> None:
    """Every change to the verdicts passes here, so the hourly sums learn of it from here."""
    work, noted = sa.literal(slice_hours.name), number(time.time_ns())
    hour, p = quotient(table.c.slot, 3600), pending_hours.c
    # Nothing sums an hour before it ends, so until shortly before that, one note is enough.
    is_noted = sa.exists().where(
        p.monitor == table.c.monitor,
        p.hour == hour,
        p.hour >= number(int(time.time() + 300) // 3600),
    )
    changed = sa.select(table.c.monitor, hour, work, noted).where(_within(table, run), ~is_noted)
    changed = changed.distinct()
    session.execute(pending_hours.insert().from_select(list(pending_hours.c), changed))


def _unfolded_slots(session: Session) -> set[int | None]:
    return {slot for (slot,) in session.tuples(sa.select(unfolded_rollups.c.slot).distinct())}


def _within(table: sa.Table, run: Run) -> Expression:
    return table.c.slot.between(*run) if run else table.c.slot.is_(None)

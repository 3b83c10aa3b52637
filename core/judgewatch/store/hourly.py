"""Keeps each finished hour's sums by slice and by reference, which detection reads.

They are worked out from the verdicts when they are first wanted, and again after any change to
that hour. So ingest does not wait for them, and they outlast retention. They hold no text.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.scope import EVERYTHING, Scope
from judgewatch.store.database import Session
from judgewatch.store.dialect import Expression, number
from judgewatch.store.slice_sums import slice_sums
from judgewatch.store.tables import (
    DECISION_COUNTS,
    REFERENCE_SCHEMA,
    SLICE_SCHEMA,
    day_stamps,
    pending_hours,
    reference_hours,
    slice_hours,
)
from judgewatch.store.verdicts import VerdictStore

_VERDICTS_AT_ONCE = 300_000
_DAY = 24


class Pending(NamedTuple):
    hours: dict[str, list[int]]  # By monitor, in order.
    noted: int  # A change that is noted later stays pending.


def _pending(store: VerdictStore, table: sa.Table, until: int) -> Pending:
    """The hours before `until` for which a table is out of date."""
    p = pending_hours.c
    query = sa.select(p.monitor, p.hour, sa.func.max(p.noted)).group_by(p.monitor, p.hour)
    with store.local.session() as session:
        rows = session.tuples(query.where(p.work == table.name, p.hour < until).order_by(p.hour))
    hours = defaultdict(list)
    for monitor, hour, _ in rows:
        hours[monitor].append(hour)
    return Pending(dict(hours), max((noted for *_, noted in rows), default=0))


def pending_references(store: VerdictStore, until: int) -> Pending:
    return _pending(store, reference_hours, until)


def sum_slices(store: VerdictStore, until: int) -> None:
    """Bring the hours before `until` up to date. Their references are then pending."""
    store.parts.fold()
    with store.summing:
        _sum_slices(store, until)


def _sum_slices(store: VerdictStore, until: int) -> None:
    due = _pending(store, slice_hours, until)
    if (kept_from := store.whole(EVERYTHING).since) and due.hours:
        _keep_expired(store, due, min(-int(-kept_from.timestamp() // 3600), until))
        due = _pending(store, slice_hours, until)
    for first, end in _runs(store, due):
        monitors = [m for m, hours in due.hours.items() if hours[0] < end and hours[-1] >= first]
        scope = EVERYTHING.only(*monitors).during(_moment(first), _moment(end))
        rows = slice_sums(store, scope, ("monitor", "hour", "environment")).cast(SLICE_SCHEMA)
        with store.local.session() as session:
            _replace(session, slice_hours, monitors, first, end, rows)
            done = _due(slice_hours, monitors, first, end, due.noted)
            next_work = {"work": reference_hours.name, "noted": time.time_ns()}
            session.execute(pending_hours.update().where(done).values(next_work))


def _keep_expired(store: VerdictStore, due: Pending, end: int) -> None:
    """Their verdicts are gone, so their sums stay as they are, under today's monitor names."""
    with store.local.session() as session:
        for old in due.hours:
            if (new := store.settings.monitor_name(old)) != old:
                for table in (slice_hours, reference_hours):
                    its = _among(table, [old], 0, end)
                    session.execute(table.update().where(its).values(monitor=new))
        session.execute(pending_hours.delete().where(pending_hours.c.hour < end))


def _runs(store: VerdictStore, due: Pending) -> Iterator[tuple[int, int]]:
    """Runs of pending hours, each small enough to read at once."""
    if not (hours := sorted({hour for own in due.hours.values() for hour in own})):
        return
    period = EVERYTHING.during(_moment(hours[0]), _moment(hours[-1] + 1))
    counts = store.counts(period, (), 3600)
    starts = counts["bucket"].dt.as_unit("s").astype("int64") // 3600
    sizes = dict(zip(starts, counts[list(DECISION_COUNTS)].sum(axis=1), strict=True))
    first, held = hours[0], 0
    for hour, following in zip(hours, [*hours[1:], None], strict=True):
        held += sizes.get(hour, 0)
        if following is None or following > hour + _DAY or held >= _VERDICTS_AT_ONCE:
            yield first, hour + 1
            first, held = following or 0, 0


def put_references(
    store: VerdictStore,
    monitors: Sequence[str],
    hours: range,
    noted: int,
    rows: pd.DataFrame | None = None,
) -> None:
    """Without `rows`, what is stored stays: retention may have removed the text behind it."""
    with store.summing, store.local.session() as session:
        if rows is not None and len(rows):
            table = pa.Table.from_pandas(rows, REFERENCE_SCHEMA, preserve_index=False)
            _replace(session, reference_hours, monitors, hours.start, hours.stop, table)
        done = _due(reference_hours, monitors, hours.start, hours.stop, noted)
        session.execute(pending_hours.delete().where(done))


def _replace(
    session: Session, table: sa.Table, monitors: Sequence[str], first: int, end: int, rows: pa.Table
) -> None:
    session.execute(table.delete().where(_among(table, monitors, first, end)))
    if rows.num_rows:
        session.append(table, rows.sort_by([("monitor", "ascending"), ("hour", "ascending")]))
    days = range(first // _DAY * _DAY, end, _DAY)
    session.execute(day_stamps.delete().where(_among(day_stamps, monitors, days.start, end)))
    stamp = time.time_ns()
    stamps = [{"monitor": name, "hour": day, "stamp": stamp} for name in monitors for day in days]
    session.append(day_stamps, pa.Table.from_pylist(stamps))


def stamps(store: VerdictStore) -> dict[tuple[str, int], int]:
    """For each monitor and day's first hour, a number that changes with that day's sums."""
    with store.local.session() as session:
        return {(monitor, day): at for monitor, day, at in session.tuples(sa.select(day_stamps))}


def slices_by_hour(store: VerdictStore, scope: Scope, first: int, end: int) -> pa.Table:
    return _read(store, slice_hours, scope, first, end)


def references_by_hour(store: VerdictStore, scope: Scope, first: int, end: int) -> pa.Table:
    return _read(store, reference_hours, scope, first, end)


def _read(store: VerdictStore, table: sa.Table, scope: Scope, first: int, end: int) -> pa.Table:
    """Only the scope's monitors and environments count."""
    whole = store.filters(table, Scope(monitor=scope.monitor, environment=scope.environment))
    columns = (column for column in table.c if column.name != "environment")
    with store.local.session() as session:
        return session.arrow(sa.select(*columns).where(whole, table.c.hour.between(first, end - 1)))


def _due(
    table: sa.Table, monitors: Collection[str], first: int, end: int, noted: int
) -> Expression:
    p = pending_hours.c
    its = _among(pending_hours, monitors, first, end)
    return its & (p.work == table.name) & (p.noted <= number(noted))


def _among(table: sa.Table, monitors: Collection[str], first: int, end: int) -> Expression:
    return table.c.monitor.in_(monitors) & table.c.hour.between(number(first), number(end - 1))


def _moment(hour: int) -> datetime:
    return datetime.fromtimestamp(hour * 3600, UTC)

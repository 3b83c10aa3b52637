"""Finds the verdicts that were stored at a wrong clock's time, and moves them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from judgewatch.model.sender_clock import LATE, SLACK, SPREAD, Misdated
from judgewatch.store.dialect import (
    Expression,
    count_where,
    epoch_seconds,
    floor_to,
    naive_utc,
)
from judgewatch.store.engine import Engine
from judgewatch.store.prepare import TELEMETRY
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import VerdictStore

_STEP_ROWS = 100_000  # Ingest waits for one step at most.
_HOUR = 3600
_v = verdicts.c
_TIME, _ARRIVAL = epoch_seconds(_v.time), epoch_seconds(_v.received_at)
_LEAD = _TIME - _ARRIVAL
_IS_LIVE = _v.import_id.is_(None) & _v.carrier.in_(TELEMETRY) & sa.not_(_v.clock_trouble)
# A cluster finds these again by their times, when their parents come.
_IS_AWAITING = _v.awaits_span_id.is_not(None) & _v.outcome.is_(None)


def leads_into_the_future(database: Engine) -> Iterator[tuple[str | None, tuple[int, int]]]:
    """For each clock that dated stored verdicts after their arrival: its service, and its leads."""
    query = sa.select(_v.service, _LEAD).where(_IS_LIVE, _LEAD > SLACK).distinct()
    covered: dict[str | None, int] = {}
    for service, most in sorted(_tuples(database, query), key=lambda row: -row[1]):
        if most < covered.get(service, most + 1):
            covered[service] = max(most - SPREAD, SLACK + 1)
            yield service, (covered[service], most)


def first_arrival(database: Engine, which: Misdated) -> int:
    """How far before `which.since` its leads reach back, hour by hour without a break.

    A backlog passes through the same leads, but through those beside them too.
    """
    least, most = which.leads
    is_near = _LEAD.between(least - SPREAD, min(most + SPREAD, -LATE))
    hour = floor_to(_ARRIVAL, _HOUR).label("hour")
    rows = sa.select(hour, count_where(_LEAD.between(least, most)), count_where(is_near)).where(
        _of(which.service), _v.received_at < _moment(which.since)
    )
    since = which.since
    for start, its, near in _tuples(database, rows.group_by(hour).order_by(hour.desc())):
        if its <= 0.9 * near:
            break
        since = start
    return since


def extent(database: Engine, which: Misdated) -> dict[str, Any]:
    """Their stored times, their arrivals and their number, under the names of a clock's fields."""

    def own(value: Expression) -> Expression:
        return sa.case((_LEAD.between(*which.leads), value))

    query = sa.select(
        sa.func.min(own(_TIME)).label("first"),
        sa.func.max(own(_TIME)).label("last"),
        sa.func.min(own(_ARRIVAL)).label("began_at"),
        sa.func.max(own(_ARRIVAL)).label("heard_at"),
        sa.func.count(own(_TIME)).label("verdicts"),
        sa.func.max(_ARRIVAL).label("service_heard_at"),
        sa.func.max(sa.case((_LEAD.between(-LATE, SLACK), _ARRIVAL), else_=0)).label("right_at"),
    )
    return database.rows(query.where(_of(which.service), _v.received_at >= _moment(which.since)))[0]


def may_be_queued(database: Engine, which: Misdated) -> bool:
    """Whether they carry on from where their service left off, as a backlog does.

    A clock that is set back returns to a time that has been heard of already.
    """
    found = extent(database, which)
    if (first := found["first"]) is None:
        return False
    is_before = (_v.time < _moment(first)) & sa.not_(_LEAD.between(*which.leads))
    is_heard = (_v.time > _moment(first + SLACK)) & (_v.received_at < _moment(found["began_at"]))
    query = sa.select(count_where(is_before), count_where(is_heard))
    ((before, heard),) = _tuples(
        database, query.where(_of(which.service), _v.time >= _moment(first - _HOUR))
    )
    return bool(before and not heard)


def move(store: VerdictStore, which: Misdated) -> None:
    """In steps, newest first. A moved verdict has another lead, so it is never moved twice."""
    its = _of(which.service) & _LEAD.between(*which.leads) & sa.not_(_IS_AWAITING)
    minute = floor_to(_ARRIVAL, 60).label("minute")
    query = sa.select(minute, sa.func.count()).where(its, _v.received_at >= _moment(which.since))
    minutes = _tuples(store.database, query.group_by(minute).order_by(minute.desc()))
    rows = end = 0
    for start, count in minutes:
        rows, end = rows + count, end or start + 60
        if rows >= _STEP_ROWS or start == minutes[-1][0]:
            step = (_v.received_at >= _moment(start)) & (_v.received_at < _moment(end))
            store.redate(its & step, which.by)
            rows = end = 0


def _of(service: str | None) -> Expression:
    return _IS_LIVE & (_v.service == service)


def _moment(seconds: int) -> datetime:
    return naive_utc(datetime.fromtimestamp(seconds, UTC))


def _tuples(database: Engine, query: sa.Select[*tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    with database.session() as session:
        return session.tuples(query)

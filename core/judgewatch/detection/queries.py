"""The counts that detection reads, as Arrow tables: a replay reads millions of rows."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.calendar import Grain
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import NO_ID
from judgewatch.store.dialect import (
    Expression,
    between,
    epoch_seconds,
    floor_to,
    number,
    quotient,
    shuffled,
    whole_sum,
)
from judgewatch.store.items import is_reusable
from judgewatch.store.rollups import SLOT_SECONDS, in_slots, summed
from judgewatch.store.tables import DECISION_COUNTS, rollups, verdicts
from judgewatch.store.verdicts import Select, VerdictStore

_DAY = 86_400
_v = verdicts.c
_HOUR = quotient(epoch_seconds(_v.time), 3600)
_IS_DECIDED = _v.decision.in_(("block", "allow"))
_IS_NAMED = _v.item_id.not_in(NO_ID) & ~is_reusable(_v.item_id)
_STREAMS = ("monitor", "categories", "service")


def hourly_counts(store: VerdictStore, scope: Scope, since: datetime, until: datetime) -> pa.Table:
    """By monitor, categories, service and `hour` (epoch seconds). The ends are whole hours."""
    rows = _with_corrections(store, scope.during(since, until), _STREAMS)
    hour = floor_to(rows.c.slot, 3600).label("hour")
    return store.tally(summed(rows, [*rows.c[*_STREAMS, "is_correction"], hour]))


def minute_counts(store: VerdictStore, scope: Scope) -> pa.Table:
    """By monitor and `minute` (epoch seconds), from the verdicts and what retention has left.

    `decided` and `blocked` count judgings.
    """
    plain, corrections = (
        store.each(scope, ["monitor"], 60),
        store.corrections(scope, ["monitor"], 60),
    )
    each = _marked(plain, corrections).c
    minute = floor_to(each.slot, 60).label("minute")

    def of_verdicts(count: Expression) -> Expression:
        return whole_sum(sa.case((each.is_correction, number(0)), else_=count))

    query = sa.select(
        each.monitor,
        minute,
        of_verdicts(each.allowed + each.blocked + each.errors + each.undecided).label("verdicts"),
        of_verdicts(each.errors).label("errors"),
        sa.func.sum(each.weighted_blocked + each.weighted_allowed).label("decided"),
        sa.func.sum(each.weighted_blocked).label("blocked"),
    )
    return store.tally(query.group_by(each.monitor, minute))


def daily_checksums(store: VerdictStore, scope: Scope, since: int) -> pa.Table:
    """For each stream and UTC `day` (epoch seconds), sums that change if any of its counts do."""
    store.parts.fold()
    period = scope.during(datetime.fromtimestamp(since, UTC), None)
    rows = _with_corrections(store, period, _STREAMS).c
    position: Expression = rows.slot % number(_DAY) + number(1)
    keys = [*rows[*_STREAMS, "is_correction"], floor_to(rows.slot, _DAY).label("day")]
    sums = [whole_sum(rows[name] * position).label(name) for name in DECISION_COUNTS]
    volume = sum((rows[name] for name in DECISION_COUNTS), number(0))
    query = sa.select(*keys, *sums).group_by(*keys).having(sa.func.sum(volume) != number(0))
    return store.tally(query)


def _with_corrections(store: VerdictStore, scope: Scope, by: Sequence[str]) -> sa.Subquery:
    """The rollups of a period of whole slots."""
    plain = in_slots(rollups, scope, by).where(store.filters(rollups, scope))
    return _marked(plain, store.corrections(scope, by, SLOT_SECONDS, [rollups]))


def _marked(plain: Select, corrections: Iterable[Select]) -> sa.Subquery:
    """Volume and failures are watched in verdicts. Only the block rate takes the corrections."""
    marked = (one.add_columns(sa.true().label("is_correction")) for one in corrections)
    return sa.union_all(plain.add_columns(sa.false().label("is_correction")), *marked).subquery()


def newest_times(store: VerdictStore, scope: Scope) -> dict[str, datetime]:
    """The time of each monitor's newest verdict: its day, then its quarter hour, then itself."""
    days = _newest_buckets(store, scope, "day")
    found: dict[str, datetime] = {}
    # Day by day, so that a monitor that stopped long ago costs no scan of all since.
    for day in set(days.values()):
        end = store.settings.calendar.end_of("day", day)
        own = scope.only(*(name for name, last in days.items() if last == day))
        period = own.during(day, min(end, scope.until or end))
        # Where the verdicts themselves have been deleted, the start of their quarter hour must do.
        slots = _newest_buckets(store, period, SLOT_SECONDS)
        found |= slots
        lately = period.during(min(slots.values(), default=day), period.until)
        for row in store.ends(lately, ["monitor"]):
            time = row["last"].astimezone(UTC)
            found[row["monitor"]] = max(time, slots.get(row["monitor"], time))
    return found


def _newest_buckets(store: VerdictStore, scope: Scope, grain: Grain | int) -> dict[str, datetime]:
    newest = store.counts(scope, ("monitor",), grain).groupby("monitor")["bucket"].max()
    return {str(name): at.to_pydatetime().astimezone(UTC) for name, at in newest.items()}


def monitors_with_keys(store: VerdictStore, scope: Scope) -> set[str]:
    """Those that send text, a hash of it, or an item id that another monitor could share."""
    has_key = _v.content_hash.is_not(None) | _v.item_id.is_not(None)
    query = store.select(scope, _v.monitor).where(has_key).distinct()
    return {row["monitor"] for row in store.database.rows(query)}


def monitors_sharing_blocks(store: VerdictStore, scope: Scope) -> list[tuple[str, str]]:
    """Pairs that blocked the same items, those that did so most often first."""
    blocks = store.select(scope, _v.monitor, _v.item_id).where(_v.decision == "block", _IS_NAMED)
    one, other = (blocks.distinct().subquery() for _ in range(2))
    both = one.join(other, (one.c.item_id == other.c.item_id) & (one.c.monitor != other.c.monitor))
    pair = one.c.monitor.label("monitor"), other.c.monitor.label("peer")
    query = sa.select(*pair).select_from(both).group_by(one.c.monitor, other.c.monitor)
    with store.database.session() as session:
        return session.tuples(query.order_by(sa.func.count().desc(), other.c.monitor))


def training_sample(
    store: VerdictStore,
    scope: Scope,
    without: Sequence[tuple[datetime, datetime]],
    blocks: int,
    allows: int,
    peers: Sequence[str],
) -> Select:
    """So many random verdicts of each decision, with the `weight` that each stands for."""
    left_out = (~between(_v.time, scope.during(*period)) for period in without)
    rows = _shuffled_rows(store, scope, _v.decision).where(*left_out).subquery()
    most = sa.case((rows.c.blocked, number(blocks)), else_=number(allows))
    stands_for = sa.func.greatest(sa.cast(rows.c.size, sa.Double) / most, 1.0)
    return _with_peers(store, scope, rows, most, rows.c.own_weight * stands_for, peers)


def hourly_sample(store: VerdictStore, scope: Scope, size: int, peers: Sequence[str]) -> Select:
    """So many random decided verdicts of each hour."""
    rows = _shuffled_rows(store, scope, _HOUR, _v.environment).subquery()
    return _with_peers(store, scope, rows, number(size), rows.c.own_weight, peers)


def _shuffled_rows(store: VerdictStore, scope: Scope, *apart: Expression) -> Select:
    order = shuffled(_v.verdict_id), _v.verdict_id
    return store.select(
        scope,
        *_v["time", "environment", "content", "content_hash", "item_id", "attempt"],
        _HOUR.label("hour"),
        (_v.decision == "block").label("blocked"),
        sa.func.coalesce(_v.weight, 1.0).label("own_weight"),
        sa.func.row_number().over(partition_by=apart, order_by=order).label("place"),
        sa.func.count().over(partition_by=apart).label("size"),
    ).where(_IS_DECIDED)


def _with_peers(
    store: VerdictStore,
    scope: Scope,
    rows: sa.Subquery,
    most: Expression,
    weight: Expression,
    peers: Sequence[str],
) -> Select:
    """Adds `peerN`: 1 where that monitor blocked the same attempt, and 0 where it allowed it."""
    shown = rows.c["hour", "environment", "content", "content_hash", "blocked", "place"]
    query = sa.select(*shown, weight.label("weight")).where(rows.c.place <= most)
    joined: sa.FromClause = rows
    for position, peer in enumerate(peers):
        attempt = sa.func.coalesce(_v.attempt, number(1)).label("attempt")
        each = store.select(scope.only(peer), _v.item_id, attempt, _v.decision)
        own = each.where(_IS_DECIDED, _IS_NAMED).subquery().c
        ruling = sa.func.max(sa.case((own.decision == "block", number(1)), else_=number(0)))
        theirs = sa.select(own.item_id, own.attempt, ruling.label("ruling"))
        its = theirs.group_by(own.item_id, own.attempt).subquery()
        is_same = its.c.attempt == sa.func.coalesce(rows.c.attempt, number(1))
        joined = joined.outerjoin(its, (its.c.item_id == rows.c.item_id) & is_same)
        query = query.add_columns(its.c.ruling.label(f"peer{position}"))
    return query.select_from(joined).order_by(rows.c.time, rows.c.place)  # As the text is stored.

"""Each request's way through a pipeline. The same SQL reads the store and the labelled verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.scope import FILTERED_COLUMNS, NOT_SET, Scope
from judgewatch.model.verdict import OTHER
from judgewatch.store import items
from judgewatch.store.dialect import (
    Expression,
    any_bits,
    between,
    count_where,
    epoch_seconds,
    floor_to,
    number,
    shuffled,
    whole_sum,
)
from judgewatch.store.filters import as_sql, column_of
from judgewatch.store.rollups import SLOT_SECONDS
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import Select, VerdictStore

LONGEST_REQUEST = timedelta(hours=1)  # So far beyond a period, its requests are followed.
# Each of these columns has a bit for each monitor. Monitors beyond the last bit share it.
MASKS = ("judged_by", "stopped_by", "flagged_by", "failed_by", "redrafted_by")
LAST_BIT = 61
_READ = tuple(dict.fromkeys((*items.NEEDED, *FILTERED_COLUMNS, "enforced", "weight")))
_CARRIED = (
    *("verdict_id", "item_id", "monitor", "decision", "enforced", "time", "weight", "stage"),
    *("content_hash", "matches", "split"),
)
_NO, _YES = number(0), number(1)


def bit_of(position: int) -> int:
    return 1 << min(position, LAST_BIT)


@dataclass(frozen=True)
class Requests:
    """Those that began in the scope's period, and that have a verdict which passes its filters."""

    store: VerdictStore
    scope: Scope
    monitors: Sequence[str]
    split: tuple[str, tuple[str, ...]] | None = None  # A field, and the values to tell apart.

    def counted(self) -> pd.DataFrame:
        """By quarter of an hour and by way: `stored`, weighted `requests`, and blocked `drafts`."""
        c = self._requests(self._stored()).c
        slot = floor_to(epoch_seconds(c.time), SLOT_SECONDS).label("slot")
        each = sa.select(slot, *c["split", "fate", "is_assumed", *MASKS, "weight", "drafts"])
        *keys, weight, drafts = each.subquery().c
        sums = (
            sa.func.count().label("stored"),
            sa.func.sum(weight).label("requests"),
            sa.func.sum(weight * drafts).label("drafts"),
        )
        return self.store.database.frame(sa.select(*keys, *sums).group_by(*keys))

    def of_labelled(self, judged: pd.DataFrame) -> pd.DataFrame:
        """One row for each monitor and item among these judgings, with its request's way."""
        table = items.as_table(judged, _READ)
        with self.store.local.session() as session, session.bound("judged", table) as given:
            steps = self._steps(given, sa.select(*given.c[*_READ])).cte()
            return session.frame(self._with_steps(self._requests(steps), steps))

    def at_random(self, size: int, seed: int) -> pd.DataFrame:
        """As `of_labelled`, for so many delivered requests of each fate, with their `place`."""
        steps = self._stored().cte()
        requests = self._requests(steps)
        c = requests.c
        place = sa.func.row_number().over(
            partition_by=c.fate, order_by=shuffled(sa.func.concat(c.request, f"/{seed}"))
        )
        total = sa.func.count().over(partition_by=c.fate)
        ranked = sa.select(requests, place.label("place"), total.label("total"))
        delivered = ranked.where(c.fate != "stopped").subquery()
        chosen = sa.select(delivered).where(delivered.c.place <= number(size)).subquery()
        return self.store.database.frame(self._with_steps(chosen, steps))

    def _stored(self) -> sa.CompoundSelect[*tuple[object, ...]]:
        since, until = self.scope.since, self.scope.until
        wider = Scope(
            since=since and since - LONGEST_REQUEST,
            until=until and until + LONGEST_REQUEST,
            monitor=tuple(self.monitors),
            environment=self.scope.environment,
        )
        return self._steps(verdicts, self.store.select(wider, *verdicts.c[*_READ]))

    def _steps(self, table: sa.FromClause, rows: Select) -> sa.CompoundSelect[*tuple[object, ...]]:
        """Each monitor's ruling on each item. Only the few requests that may need it are placed."""
        passes = sa.and_(sa.true(), *(as_sql(one, table) for one in self.scope.narrowing))
        value = column_of(table, self.split[0]) if self.split else sa.cast(sa.null(), sa.String)
        rows = rows.add_columns(_flag(passes).label("matches"), value.label("split"))
        request = items.request_id(table)
        keys = rows.with_only_columns(request.label("id"), *table.c["monitor", "stage", "attempt"])
        k = keys.correlate(None).subquery().c
        ends = sa.func.min(k.attempt).label("first"), sa.func.max(k.attempt).label("last")
        checks = sa.select(k.id, sa.func.count().label("seen"), *ends)
        k = checks.group_by(k.id, k.monitor, k.stage).subquery().c
        may_have_drafts = (sa.func.max(k.seen) > _YES) | (
            sa.func.max(k.last) > sa.func.min(k.first)
        )
        repeated = sa.select(k.id).group_by(k.id).having(may_have_drafts)
        is_involved = request.in_(repeated) | items.is_reusable(request)
        plain = rows.where(~is_involved).subquery()
        placed = items.placed(rows.where(is_involved), self.store.settings)
        plain_id = items.request_id(plain)
        return sa.union_all(
            sa.select(
                *(plain_id.label(n) if n == "item_id" else plain.c[n] for n in _CARRIED),
                plain_id.label("request"),
                plain.c.verdict_id.label("draft"),
                _YES.label("is_last"),
                _NO.label("counts_draft"),
            ),
            _with_drafts(items.current(placed)),
        )

    def _requests(self, given: sa.CTE | sa.CompoundSelect[*tuple[object, ...]]) -> sa.Subquery:
        c = (given if isinstance(given, sa.CTE) else given.subquery()).c
        bits = {name: number(bit_of(place)) for place, name in enumerate(self.monitors)}
        bit = sa.case(bits, value=c.monitor)
        is_last, blocks, acts = c.is_last == _YES, c.decision == "block", _acts(c.enforced)
        decides = c.decision.in_(("block", "allow"))
        conditions = (
            is_last,
            is_last & blocks & acts,
            is_last & blocks & ~acts,
            is_last & ~decides & acts,
            ~is_last & blocks & acts,
        )
        stopped, flagged, failed = (count_where(one) > _NO for one in conditions[1:4])
        fate = sa.case(
            (stopped, "stopped"),
            (failed | (count_where(is_last & decides) == _NO), "unchecked"),
            (flagged, "flagged"),
            else_="passed",
        )
        is_stated = count_where(conditions[1] & c.enforced.is_not(None)) > _NO
        split: Expression = sa.func.coalesce(sa.func.max(c.split), NOT_SET)
        if self.split:
            split = sa.case((split.in_(self.split[1]), split), else_=OTHER)
        return (
            sa.select(
                c.request,
                sa.func.min(c.time).label("time"),
                sa.func.coalesce(sa.func.max(c.weight), 1.0).label("weight"),
                split.label("split"),
                fate.label("fate"),
                (stopped & ~is_stated).label("is_assumed"),
                whole_sum(c.counts_draft).label("drafts"),
                *(
                    any_bits(sa.case((condition, bit), else_=_NO)).label(name)
                    for name, condition in zip(MASKS, conditions, strict=True)
                ),
            )
            .group_by(c.request)
            .having(sa.func.max(c.matches) == _YES, between(sa.func.min(c.time), self.scope))
            .subquery()
        )

    def _with_steps(self, requests: sa.Subquery, steps: sa.CTE) -> Select:
        c = steps.c
        return sa.select(
            requests,
            *c["verdict_id", "item_id", "monitor", "stage", "content_hash", "draft"],
            c.time.label("judged_at"),
            (c.is_last == _YES).label("is_last"),
            ((c.decision == "block") & _acts(c.enforced)).label("stops"),
        ).select_from(requests.join(steps, requests.c.request == c.request))


def _flag(condition: Expression) -> Expression:
    return sa.case((condition, _YES), else_=_NO)


def _acts(enforced: Expression) -> Expression:
    return sa.func.coalesce(enforced, sa.true(), type_=sa.Boolean)


def _with_drafts(rulings: sa.Subquery) -> Select:
    """Marks the rulings on a request's last attempt, and one of each earlier blocked draft."""
    c = rulings.c
    # Verdicts that name nothing share the id of the span around them, and nothing else.
    request = sa.case((c.is_unnamed, c.item), else_=c.request)
    own = (request, c.monitor, c.stage, c.pair_order)
    newest_first = [c[name].desc().nulls_last() for name in ("attempt", *items.AGE)]
    counted = sa.select(
        *c[*_CARRIED, "attempt"],
        request.label("request"),
        sa.func.count().over(partition_by=own).label("seen"),
        sa.func.row_number().over(partition_by=own, order_by=newest_first).label("age"),
        sa.func.max(c.attempt).over(partition_by=request).label("last_attempt"),
    ).subquery()
    c = counted.c
    most = sa.func.max(c.seen).over(partition_by=c["request", "stage"]).label("most")
    c = sa.select(counted, most).subquery().c

    def of_last_draft(value: Expression) -> Expression:
        """As seen by the monitors that saw every draft."""
        theirs = sa.case(((c.seen == c.most) & (c.age == _YES), value))
        return sa.func.min(theirs).over(partition_by=c["request", "stage"])

    # In a cascade, the later judge may never see the draft that passed.
    is_left_behind = (
        (c.seen < c.most)
        & (c.time < of_last_draft(c.time))
        & ~sa.func.coalesce(c.content_hash == of_last_draft(c.content_hash), sa.false())
    )
    is_last = sa.case(
        (c.attempt.is_not(None), _flag(c.attempt == c.last_attempt)),
        ((c.age > _YES) | is_left_behind, _NO),
        else_=_YES,
    )
    draft = sa.func.coalesce(sa.cast(c.attempt, sa.String), c.content_hash, c.verdict_id)
    marked = sa.select(*c[*_CARRIED, "request"], draft.label("draft"), is_last.label("is_last"))
    c = marked.subquery().c
    was_refused = _flag((c.is_last == _NO) & (c.decision == "block") & _acts(c.enforced))
    nth = sa.func.row_number().over(
        partition_by=(c.request, c.draft, was_refused), order_by=c.verdict_id
    )
    return sa.select(*c, sa.case((nth == _YES, was_refused), else_=_NO).label("counts_draft"))


def shared_requests(store: VerdictStore, scope: Scope, one_in: Mapping[str, int]) -> pd.DataFrame:
    """Of one in so many of each `monitor`'s requests, how many each `other` judged, itself too."""
    steps = pa.table({"monitor": list(one_in), "step": pa.array(one_in.values(), pa.int64())})
    request, v = items.request_id(verdicts), verdicts.c
    with store.database.session() as session, session.bound("steps", steps) as step:
        some = store.select(scope, v.monitor, request.label("request")).where(
            v.monitor == step.c.monitor, shuffled(v.verdict_id) % step.c.step == _NO
        )
        ours = some.subquery()
        theirs = store.select(scope, v.monitor.label("other"), request.label("request")).subquery()
        keys = ours.c.monitor, theirs.c.other
        query = sa.select(*keys, sa.func.count(ours.c.request.distinct()).label("requests"))
        pairs = query.select_from(ours.join(theirs, ours.c.request == theirs.c.request))
        return session.frame(pairs.group_by(*keys))

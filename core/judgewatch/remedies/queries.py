"""What panels, replays and comparisons read from the verdicts."""

from collections.abc import Iterable, Sequence

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.scope import Scope
from judgewatch.store import items
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import Select, VerdictStore

_v = verdicts.c
RULING = (
    "verdict_id",
    "item_id",
    "item",
    "trace_id",
    "time",
    "decision",
    "score",
    "weight",
    *items.TELLING,
)
_NEWEST_FIRST = (_v.time.desc().nulls_last(), _v.received_at.desc(), _v.verdict_id.desc())


def verdicts_by(
    store: VerdictStore, scope: Scope, key: str, values: Iterable[str], columns: Sequence[str]
) -> pd.DataFrame:
    """The verdicts in scope whose `key` column has one of the values, newest first."""
    table = pa.table({"key": pa.array(list(values), pa.string())})
    with store.database.session() as session, session.bound("wanted", table) as wanted:
        query = store.select(scope, *(_v[name] for name in columns))
        return session.frame(query.where(_v[key].in_(sa.select(wanted))).order_by(*_NEWEST_FIRST))


def items_of(
    store: VerdictStore, scope: Scope, requests: Iterable[str], columns: Sequence[str]
) -> pd.DataFrame:
    """The newest judging of each item of these requests, newest first."""
    table = pa.table({"key": pa.array(list(requests), pa.string())})
    with store.database.session() as session, session.bound("wanted", table) as wanted:
        rows = _items(store, scope, sa.select(wanted), columns)
        newest_first = (rows.c[name].desc().nulls_last() for name in items.AGE)
        return session.frame(sa.select(*rows.c[*columns]).order_by(*newest_first))


def _items(
    store: VerdictStore, scope: Scope, requests: Select, columns: Sequence[str]
) -> sa.Subquery:
    stored = (_v[name] for name in dict.fromkeys((*items.NEEDED, *columns)) if name in _v)
    wanted = items.request_id(verdicts).in_(requests.correlate(None))
    return items.current(items.placed(store.select(scope, *stored).where(wanted), store.settings))


def paired(store: VerdictStore, ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """The items that two frames of `RULING` share, by our `item`. Theirs end in `_theirs`."""
    keys = ("item_id", "item", "trace_id", *items.TELLING)
    with (
        store.local.session() as session,
        session.bound("ours", items.as_table(ours, keys)) as one,
        session.bound("theirs", items.as_table(theirs, keys)) as other,
    ):
        places = one.c.position.label("ours"), other.c.position.label("theirs")
        pairs = session.frame(items.same_items(one, other, places)).sort_values("ours")
    found = ours[list(RULING)].iloc[pairs["ours"]].set_index("item")
    fitting = theirs[list(RULING)].iloc[pairs["theirs"]].set_axis(found.index)
    return pd.concat([found, fitting.add_suffix("_theirs")], axis=1)


def random_with_content(store: VerdictStore, scope: Scope, size: int) -> list[str]:
    """Ids are hashes, so the lowest are a fair sample, and the same one on every run."""
    query = store.select(scope, _v.verdict_id).where(_v.content.is_not(None))
    rows = store.database.rows(query.order_by(_v.verdict_id).limit(size))
    return [row["verdict_id"] for row in rows]


def shared_counts(store: VerdictStore, first: Scope, second: Scope) -> pd.DataFrame:
    """`items`, their `weight` and its `squares`, by the `first` and `second` decision."""
    pairs = _pairs(store, first, second).subquery()
    weight = sa.func.coalesce(pairs.c.weight, 1.0)
    query = sa.select(
        pairs.c.first,
        pairs.c.second,
        sa.func.count().label("items"),
        sa.func.sum(weight).label("weight"),
        sa.func.sum(weight * weight).label("squares"),
    )
    return store.database.frame(query.group_by(pairs.c.first, pairs.c.second))


def differing_pairs(store: VerdictStore, first: Scope, second: Scope, limit: int) -> pd.DataFrame:
    """The newest shared items with unlike decisions."""
    pairs = _pairs(store, first, second).subquery()
    query = sa.select(pairs).where(pairs.c.first != pairs.c.second)
    newest = query.order_by(pairs.c.time.desc().nulls_last(), pairs.c.item_id)
    return store.database.frame(newest.limit(limit))


def _pairs(store: VerdictStore, first: Scope, second: Scope) -> Select:
    """One row for each item that both have judged."""
    one, other = (
        _items(store, own, store.select(theirs, items.request_id(verdicts)), RULING)
        for own, theirs in ((first, second), (second, first))
    )
    shown = [
        *one.c["item_id", "time", "weight"],
        one.c.decision.label("first"),
        other.c.decision.label("second"),
        one.c.verdict_id.label("first_id"),
        other.c.verdict_id.label("second_id"),
    ]
    return items.same_items(one, other, shown)

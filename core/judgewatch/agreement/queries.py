"""The verdicts and counts that agreement and spot checks need."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.model.label import Label
from judgewatch.model.label_keys import spellings
from judgewatch.model.scope import FILTERED_COLUMNS, Scope
from judgewatch.model.verdict import NO_ID
from judgewatch.store import items
from judgewatch.store.database import Database
from judgewatch.store.dialect import identity_of, naive_utc
from judgewatch.store.tables import LABEL_KEYS, labels, records, verdicts
from judgewatch.store.verdicts import WITHOUT_TEXT, Select, VerdictStore

ID_PREFIXES = 16**4
SAME_ITEM = ("item_id", "stage", "attempt", "generator_model")
_ROW = identity_of(verdicts.c.verdict_id)


def oldest_first(frame: pd.DataFrame) -> pd.DataFrame:
    ages = pa.Table.from_pandas(frame[list(items.AGE)], preserve_index=False)
    keys = [(name, "ascending", "at_start") for name in items.AGE]
    return frame.take(pc.sort_indices(ages, keys)).reset_index(drop=True)


def keys_of(given: Iterable[Label]) -> set[str]:
    keys = set()
    for label in given:
        ids = {*spellings(label), label.verdict_id} - {None, *NO_ID}
        keys |= ids or {label.content_hash}
    return {key for key in keys if key}


def verdicts_on_items_of(store: VerdictStore, given: Sequence[Label]) -> pd.DataFrame:
    found = verdicts_on_items(store, keys_of(given))
    return found.assign(item_id=items.request_ids(found))


def verdicts_on_items(store: VerdictStore, keys: set[str]) -> pd.DataFrame:
    """Every verdict on any item that the keys lead to, oldest first, `WITHOUT_TEXT`."""
    found = verdicts_with(store, keys)
    if further := requests_in(found) - keys:
        found = pd.concat([found, verdicts_with(store, further)]).drop_duplicates("verdict_id")
    return oldest_first(found)


def verdicts_with(
    store: VerdictStore, keys: Collection[str], since: datetime | None = None
) -> pd.DataFrame:
    """The verdicts that have one of the keys. `since` leaves out older ones, but no undated one."""
    table = pa.table({"key": pa.array(list(keys), pa.string())})
    moment = verdicts.c.time
    recent = (moment >= naive_utc(since)) | moment.is_(None) if since else sa.true()
    with store.database.session() as session, session.bound("wanted", table) as wanted:
        # One query a column: with OR, the engine would read every column of every verdict.
        found = sa.union(
            *(
                sa.select(_ROW).where(recent, verdicts.c[name].in_(sa.select(wanted)))
                for name in LABEL_KEYS
            )
        )
        query = sa.select(*WITHOUT_TEXT).where(recent, _ROW.in_(found))
        return session.frame(query if keys else sa.select(*WITHOUT_TEXT).limit(0))


def requests_in(frame: pd.DataFrame) -> set[str]:
    return set(items.request_ids(frame).tolist())


def drawable(
    store: VerdictStore, scope: Scope, first: int, prefixes: Mapping[tuple[str, str], int]
) -> pd.DataFrame:
    """For each monitor and decision, the verdicts whose id starts with one of so many hex values.

    Ids are hashes, so a run of prefixes from a random `first` is a random part of the traffic.
    Only those that are `current` stand for an item: no other part leads, and none is newer.
    """
    runs = pa.Table.from_pylist(
        [
            {"monitor": monitor, "decision": decision} | _run_of_ids(first, count)
            for (monitor, decision), count in prefixes.items()
        ]
    )
    with store.database.session() as session, session.bound("runs", runs) as run:

        def in_runs(query: Select, v: Any) -> Select:
            is_in_run = (v.verdict_id >= run.c.first) & (v.verdict_id < run.c.last)
            return query.where(
                v.monitor == run.c.monitor,
                v.decision == run.c.decision,
                run.c.whole | is_in_run | (v.verdict_id < run.c.wrapped),
            )

        request = items.request_id(verdicts)
        requests = in_runs(store.select(scope, request), verdicts.c).correlate(None)
        related = store.select(scope, *verdicts.c[*items.NEEDED, "score"])
        rows = items.placed(related.where(request.in_(requests)), store.settings)
        ranked = sa.select(
            *rows.c[
                "item_id",
                "monitor",
                "decision",
                "score",
                "content_hash",
                "judge_version",
                *SAME_ITEM[1:],
                *items.AGE,
            ],
            rows.c.found.label("categories"),
            (rows.c.leads & ~items.is_superseded(rows)).label("current"),
        ).subquery()
        return session.frame(in_runs(sa.select(ranked), ranked.c))


def allowed_up_to(store: VerdictStore, scope: Scope, last_ids: Mapping[str, str]) -> pd.DataFrame:
    """Each monitor's allowed verdicts whose id is no higher. Of hashes, that is a random part."""
    v = verdicts.c
    columns = v[*dict.fromkeys(("verdict_id", "time", "weight", *SAME_ITEM, *FILTERED_COLUMNS))]
    is_low = v.verdict_id <= sa.case(last_ids, value=v.monitor)
    query = store.select(scope.only(*last_ids), *columns).where(v.decision == "allow", is_low)
    return store.database.frame(query)


def blocks_on(store: VerdictStore, requests: Collection[str]) -> pd.DataFrame:
    """Every monitor's, whenever they were given."""
    table, v = pa.table({"key": pa.array(list(requests), pa.string())}), verdicts.c
    with store.database.session() as session, session.bound("wanted", table) as wanted:
        query = sa.select(*v["monitor", *SAME_ITEM]).where(v.item_id.in_(sa.select(wanted)))
        return session.frame(query.where(v.decision == "block").distinct())


def _run_of_ids(first: int, prefixes: int) -> dict[str, object]:
    last = first + prefixes
    return {
        "whole": prefixes >= ID_PREFIXES,
        "first": f"{first:04x}",
        "last": f"{last:04x}" if last < ID_PREFIXES else "g",
        "wrapped": f"{last - ID_PREFIXES:04x}" if last > ID_PREFIXES else "",
    }


def labels_after(database: Database, count: int) -> list[Label]:
    """All but the first so many labels, in the order of storing."""
    order = sa.select(labels.c.sequence).order_by(labels.c.sequence)
    first = order.offset(count).limit(1).scalar_subquery()
    query = sa.select(*labels.c[*Label.__dataclass_fields__]).where(labels.c.sequence >= first)
    return [Label(**row) for row in database.rows(query.order_by(labels.c.sequence))]


def record_keys(database: Database, kind: str) -> list[str]:
    query = sa.select(records.c.key).where(records.c.kind == kind).order_by(records.c.key)
    return [row["key"] for row in database.rows(query)]

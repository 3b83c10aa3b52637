"""Gives imported verdicts another reading of their rows, and takes it back.

A verdict keeps its id, so labels, batches and replays stay with it. One record for each such row
has, as its key, the id that the new reading gives the row. Its body has the verdict's own id and
the values that were changed. It holds no free text, which `forget` and retention would not reach.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.calendar import now
from judgewatch.model.verdict import FREE_TEXT, VERDICT_SCHEMA
from judgewatch.store.dialect import Expression
from judgewatch.store.prepare import prepared
from judgewatch.store.state import StateStore
from judgewatch.store.tables import import_claims, labels, records, verdicts
from judgewatch.store.verdicts import VerdictStore

Row = dict[str, Any]
_KIND = "reread/"
_OUTGOING = "outgoing:"  # Before the id of a verdict whose replacement is being stored.
_ROWS_AT_ONCE = 50_000
_MOST_COMPARED = 200_000
_v = verdicts.c
_AS_SENT = {"monitor": _v.source_monitor, "categories": _v.source_categories}
_IS_IMPORTED = _v.import_id.is_not(None)
_IS_A_RECORD = sa.func.starts_with(records.c.kind, _KIND)


def _as_sent(names: Sequence[str]) -> list[Expression]:
    return [_AS_SENT.get(name, _v[name]).label(name) for name in names]


def _listed(ids: Collection[str]) -> pa.Table:
    return pa.table({"id": pa.array(list(ids), pa.string())})


def stored_ids(store: VerdictStore, row_ids: Collection[str]) -> dict[str, str]:
    """For those of these rows that were read again, the id that their verdict has."""
    query = sa.select(records.c.key, records.c.body).where(_IS_A_RECORD)
    with store.local.session() as session:
        if not session.tuples(query.limit(1)):
            return {}
        with session.bound("sought", _listed(row_ids)) as sought:
            found = session.tuples(query.where(records.c.key.in_(sa.select(sought))))
    return {row_id: json.loads(body)["verdict_id"] for row_id, body in found}


def held_by(store: VerdictStore, ids: Collection[str], imports: Collection[str]) -> set[str]:
    """Those of these verdicts that one of the imports brought or claims."""
    held: set[str] = set()
    for engine, key in ((store.database, _v.verdict_id), (store.local, import_claims.c.row_id)):
        with engine.session() as session, session.bound("sought", _listed(ids)) as sought:
            wanted = key.in_(sa.select(sought)) & key.table.c.import_id.in_(imports)
            held.update(one for (one,) in session.tuples(sa.select(key).where(wanted)))
    return held


def filled_fields(store: VerdictStore, import_id: str) -> tuple[list[str], list[str]]:
    """The fields that have a value in any of an import's verdicts, and two of its monitors."""
    its = _v.import_id == import_id
    counts = (sa.func.count(_v[name]).label(name) for name in VERDICT_SCHEMA.names)
    (filled,) = store.database.rows(sa.select(*counts).where(its))
    monitors = store.database.rows(sa.select(_v.source_monitor).where(its).distinct().limit(2))
    return [name for name, n in filled.items() if n], [m["source_monitor"] for m in monitors]


def imported_on(store: VerdictStore, item_ids: Collection[str], fields: Sequence[str]) -> pa.Table:
    """These fields of the imported verdicts on these items, with their `import_id`."""
    query = sa.select(*_as_sent(fields), _v.import_id).distinct().limit(_MOST_COMPARED)
    with store.database.session() as session, session.bound("sought", _listed(item_ids)) as sought:
        return session.arrow(query.where(_IS_IMPORTED, _v.item_id.in_(sa.select(sought))))


def read_again(
    store: VerdictStore,
    state: StateStore,
    import_id: str,
    table: pa.Table,
    earlier: list[str | None],
) -> int:
    """Give each row's values to the verdict with its `earlier` id, and count those that change."""
    ids = table["verdict_id"].to_pylist()
    known = stored_ids(store, {*ids, *filter(None, earlier)})
    stored = _stored(store, {known.get(one, one) for one in (*ids, *earlier) if one})
    changed: dict[str, Row] = {}
    bodies: dict[str, Row] = {}
    fresh = prepared(table, store.settings.content, now()).to_pylist()
    for row, earlier_id in zip(fresh, earlier, strict=True):
        row_id = row["verdict_id"]
        own = known.get(row_id, row_id)
        old = stored.get(known.get(earlier_id, earlier_id)) if earlier_id else None
        if old is None or row_id in bodies or (own in stored and own != old["verdict_id"]):
            continue
        new = old | _with_known_text(row, old) | {"verdict_id": old["verdict_id"]}
        before = {f: None if f in FREE_TEXT else old[f] for f in old if old[f] != new[f]}
        if before or own != old["verdict_id"]:
            bodies[row_id] = before | {"verdict_id": old["verdict_id"]}
        if before:
            changed[old["verdict_id"]] = new
    if bodies:
        texts = [json.dumps(body, default=datetime.isoformat) for body in bodies.values()]
        rows = {"kind": [_KIND + import_id] * len(texts), "key": list(bodies), "body": texts}
        with store.local.session() as session:
            session.append(records, pa.table(rows))
    return _rewrite(store, state, changed, stored)


def _with_known_text(row: Row, old: Row) -> Row:
    """Text that is no longer read stays, and text that was erased does not come back."""
    kept = [name for name in (*FREE_TEXT, "content_hash", "content_length") if row[name] is None]
    if old["content_hash"] and old["content_hash"] == row["content_hash"] and not old["content"]:
        kept += ["content", "user_input"]
    return row | {name: old[name] for name in kept}


def take_back(store: VerdictStore, state: StateStore, import_id: str, later: list[str]) -> int:
    """Restore what an import changed, except in rows that one of the `later` imports holds."""
    its = records.c.kind == _KIND + import_id
    restored, done = 0, ""
    query = sa.select(records.c.key, records.c.body).order_by(records.c.key).limit(_ROWS_AT_ONCE)
    while page := store.local.rows(query.where(its, records.c.key > done)):
        done = page[-1]["key"]
        bodies = {one["key"]: json.loads(one["body"]) for one in page}
        held = held_by(store, [body["verdict_id"] for body in bodies.values()], later)
        bodies = {key: body for key, body in bodies.items() if body["verdict_id"] not in held}
        stored = _stored(store, [body["verdict_id"] for body in bodies.values()])
        changed = {}
        for body in bodies.values():
            if body.get("time"):
                body["time"] = datetime.fromisoformat(body["time"])
            if len(body) > 1 and (current := stored.get(body["verdict_id"])):
                changed[body["verdict_id"]] = current | body
        restored += _rewrite(store, state, changed, stored)
        with store.local.session() as session, session.bound("done", _listed(bodies)) as keys:
            session.change(records.delete().where(its, records.c.key.in_(sa.select(keys))))
    return restored


def imports_to_take_back(store: VerdictStore) -> set[str]:
    kinds = sa.select(records.c.kind).where(_IS_A_RECORD).distinct()
    return {row["kind"].removeprefix(_KIND) for row in store.local.rows(kinds)}


def _stored(store: VerdictStore, ids: Collection[str]) -> dict[str, Row]:
    query = sa.select(*_as_sent(VERDICT_SCHEMA.names), _v.import_id).where(_IS_IMPORTED)
    with store.database.session() as session, session.bound("sought", _listed(ids)) as sought:
        rows = session.arrow(query.where(_v.verdict_id.in_(sa.select(sought))))
    return {row["verdict_id"]: row for row in rows.to_pylist()}


def _rewrite(
    store: VerdictStore, state: StateStore, changed: Mapping[str, Row], old: Mapping[str, Row]
) -> int:
    """The old verdicts go only once the new ones are stored, so a crash loses none."""
    if not changed:
        return 0
    by_import = defaultdict(list)
    for row in changed.values():
        by_import[row["import_id"]].append(row)
    with store.amending() as (session, _), session.bound("outgoing", _listed(changed)) as ids:
        marked = verdicts.update().where(_v.verdict_id.in_(sa.select(ids)))
        session.change(marked.values(verdict_id=_OUTGOING + _v.verdict_id))
    try:
        for holder, rows in by_import.items():
            store.append(pa.Table.from_pylist(rows, VERDICT_SCHEMA), Counter(), (), holder)
    finally:
        refused = finish_rewriting(store)
    _follow_with_labels(state, [(old[k], new) for k, new in changed.items() if k not in refused])
    return len(changed) - len(refused)


def finish_rewriting(store: VerdictStore) -> set[str]:
    """Remove the outgoing verdicts. Those whose replacement was not stored stay, and are listed."""
    is_outgoing = sa.func.starts_with(_v.verdict_id, _OUTGOING)
    marked = store.database.rows(sa.select(_v.verdict_id).where(_IS_IMPORTED, is_outgoing))
    if not (ids := {row["verdict_id"].removeprefix(_OUTGOING) for row in marked}):
        return set()
    if staying := ids - _stored(store, ids).keys():
        listed = _listed([_OUTGOING + one for one in staying])
        with store.amending() as (session, _), session.bound("staying", listed) as those:
            unmarked = sa.func.substr(_v.verdict_id, len(_OUTGOING) + 1)
            its = verdicts.update().where(_v.verdict_id.in_(sa.select(those)))
            session.change(its.values(verdict_id=unmarked))
    store.remove(_IS_IMPORTED & is_outgoing)
    return staying


def _follow_with_labels(state: StateStore, changes: list[tuple[Row, Row]]) -> None:
    """A label that names a verdict also names its monitor, item and text. Those follow it."""
    for name in ("monitor", "item_id", "content_hash"):
        moved = [
            {"verdict_id": old["verdict_id"], "old": old[name], "new": new[name]}
            for old, new in changes
            if old[name] and old[name] != new[name]
        ]
        if not moved:
            continue
        schema = pa.schema(dict.fromkeys(moved[0], pa.string()))
        table = pa.Table.from_pylist(moved, schema)
        with state.changing() as session, session.bound("moved", table) as to:
            its = (labels.c.verdict_id == to.c.verdict_id) & (labels.c[name] == to.c.old)
            session.execute(labels.update().where(its).values({name: to.c.new}))

"""Verdicts whose parent span decides them. Parent and child may come through any receivers."""

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.model.batch import STOPPED
from judgewatch.settings.schema import Settings
from judgewatch.store import mapping
from judgewatch.store.database import Session
from judgewatch.store.dialect import looked_up
from judgewatch.store.engine import Change, Engine
from judgewatch.store.rulings import has_ruling, is_awaiting, ruled
from judgewatch.store.tables import STORED_SCHEMA, table_of, verdicts

_KEYS = ("verdict_id", "trace_id", "awaits_span_id", "received_at")
_SCHEMA = pa.schema(map(STORED_SCHEMA.field, (*_KEYS, *mapping.SOURCES)))
# A copy of those that were stored waiting, so that no round has to search the lake for them.
awaiting = table_of("awaiting", _SCHEMA, sa.MetaData())
_MOST_AT_ONCE = 3000  # Their ids must fit in one statement.


def create(session: Session) -> None:
    session.execute(sa.schema.CreateTable(awaiting, if_not_exists=True))


def start_with(session: Session, rows: pa.Table) -> None:
    create(session)
    session.execute(awaiting.delete())
    remember(session, rows)


def _is_awaiting(rows: pa.Table) -> pa.ChunkedArray:
    outcome = pc.coalesce(rows["outcome"], STOPPED)
    return pc.and_(pc.is_valid(rows["awaits_span_id"]), pc.equal(outcome, STOPPED))


def with_known_rulings(session: Session, fresh: pa.Table) -> pa.Table:
    """Decide those whose parent has come already, which saves rewriting them in the lake."""
    children = fresh.filter(_is_awaiting(fresh))
    if not children.num_rows:
        return fresh
    needed = children.select(["verdict_id", "trace_id", "awaits_span_id", "monitor", "outcome"])
    with session.bound("children", needed.rename_columns({"monitor": "source_monitor"})) as child:
        values = (value.label(name) for name, value in ruled(child).items())
        decided = session.arrow(sa.select(child.c.verdict_id, *values).where(has_ruling(child)))
    places = pc.index_in(fresh["verdict_id"], decided["verdict_id"])
    for name in ("outcome", "stated"):
        column = pc.coalesce(decided[name].take(places), fresh[name])
        fresh = fresh.set_column(fresh.schema.get_field_index(name), name, column)
    return fresh


def remember(session: Session, rows: pa.Table) -> None:
    if (children := rows.filter(_is_awaiting(rows))).num_rows:
        session.append(awaiting, children.select(_SCHEMA.names))


def in_lake(engine: Engine) -> pa.Table:
    with engine.session() as session:
        return session.arrow(sa.select(*verdicts.c[*_SCHEMA.names]).where(is_awaiting(verdicts)))


def now_ruled(session: Session) -> pa.Table:
    """Some of those whose parent has come since, with the source values that it gives them."""
    columns = dict(awaiting.c.items()) | ruled(awaiting)
    query = sa.select(*(value.label(name) for name, value in columns.items()))
    ready = query.select_from(awaiting).where(has_ruling(awaiting))
    return session.arrow(ready.order_by(awaiting.c.time).limit(_MOST_AT_ONCE))


def deciding(ready: pa.Table, settings: Settings) -> Change:
    """The change to the lake that rows from `now_ruled` call for."""
    ids, key = ready["verdict_id"].to_pylist(), verdicts.c.verdict_id
    decision = mapping.derived(ready, settings)["decision"]
    new = {"outcome": ready["outcome"], "stated": ready["stated"], "decision": decision}
    values = {n: looked_up(key, dict(zip(ids, v.to_pylist(), strict=True))) for n, v in new.items()}
    ends = pc.min_max(ready["time"]).as_py().values()
    near = sa.true() if ready["time"].null_count else verdicts.c.time.between(*ends)
    return verdicts.update().where(near, values["outcome"].is_not(None)).values(values)


def drop(session: Session, rows: pa.Table) -> None:
    with session.bound("settled", rows.select(["verdict_id"])) as settled:
        session.execute(awaiting.delete().where(awaiting.c.verdict_id.in_(sa.select(settled))))

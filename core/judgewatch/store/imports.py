"""Which imports hold which rows.

A row carries the import that first brought it. A later import that holds it too leaves a claim,
and inherits the row when the first one is undone.
"""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from judgewatch.store.engine import Engine, Queries
from judgewatch.store.tables import import_claims, labels, verdicts
from judgewatch.store.verdicts import VerdictStore

_claims = import_claims.c
VERDICT_ID, LABEL_ID = verdicts.c.verdict_id, labels.c.label_id


def claim(
    store: VerdictStore, key: sa.Column[str], ids: Sequence[str] | pa.ChunkedArray, import_id: str
) -> None:
    """Note the rows among `ids` that another import brought. Live traffic needs no claim."""
    engine = store.database if key is VERDICT_ID else store.local
    with engine.session() as session, session.bound("held", pa.table({"id": ids})) as held:
        shared = sa.select(key.label("row_id"), sa.literal(import_id).label("import_id"))
        rows = session.arrow(
            shared.where(key.in_(sa.select(held)), key.table.c.import_id != import_id)
        )
    with store.local.session() as session:
        session.append(import_claims, rows)


def hand_over(store: VerdictStore, import_id: str) -> dict[str, int]:
    """Drop an import's claims, give its shared rows away, and count them by their new import."""
    with store.local.session() as session:
        session.execute(import_claims.delete().where(_claims.import_id == import_id))
        claimants = session.execute(sa.select(_claims.import_id).distinct()).scalars().all()
    heirs: dict[str, int] = {}
    for heir in claimants:
        with store.local.session() as session:
            ids = session.arrow(sa.select(_claims.row_id).where(_claims.import_id == heir))
            count = _give(session, LABEL_ID, ids, import_id, heir)
        with store.amending() as (queries, _):
            count += _give(queries, VERDICT_ID, ids, import_id, heir)
        if count:
            heirs[heir] = count
    return heirs


def _give(session: Queries, key: sa.Column[str], ids: pa.Table, holder: str, heir: str) -> int:
    with session.bound("claimed", ids) as claimed:
        held = (key.table.c.import_id == holder) & key.in_(sa.select(claimed))
        return session.change(sa.update(key.table).where(held).values(import_id=heir))


def undecided_words(database: Engine, import_id: str, limit: int) -> list[dict[str, Any]]:
    count = sa.func.count().label("count")
    query = (
        sa.select(verdicts.c.monitor, verdicts.c.outcome, count)
        .where(verdicts.c.import_id == import_id, verdicts.c.decision == "undecided")
        .where(verdicts.c.outcome.is_not(None) | verdicts.c.score.is_not(None))
        .group_by(verdicts.c.monitor, verdicts.c.outcome)
    )
    return database.rows(query.order_by(count.desc(), "monitor", "outcome").limit(limit))


def set_apart(database: Engine, import_id: str, non_production: Sequence[str]) -> tuple[int, int]:
    """How many of an import's verdicts have clock trouble, and how many are not production."""
    conditions = {
        "clock": verdicts.c.clock_trouble,
        "environment": sa.func.lower(verdicts.c.environment).in_(non_production or [""]),
    }
    counts = (sa.func.count().filter(holds).label(name) for name, holds in conditions.items())
    (row,) = database.rows(sa.select(*counts).where(verdicts.c.import_id == import_id))
    return row["clock"], row["environment"]

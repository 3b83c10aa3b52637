"""Finds the item ids that do not name one request."""

from typing import Any

import sqlalchemy as sa

from judgewatch.model.scope import Scope
from judgewatch.model.verdict import NO_ID
from judgewatch.store.dialect import Expression
from judgewatch.store.items import is_reusable
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import VerdictStore

_v = verdicts.c


def reused_ids(store: VerdictStore, scope: Scope) -> list[dict[str, Any]]:
    """By `monitor`, how many such `ids` it sent, and when the last arrived."""

    def varies(value: Expression) -> Expression:
        return sa.func.min(value) != sa.func.max(value)

    step = _v["monitor", "item_id", "stage", "attempt", "pair_order", "generator_model"]
    has_no_text = sa.func.count(_v.content_hash) == 0
    is_unrelated = varies(_v.content_hash) | (has_no_text & is_reusable(_v.item_id))
    each = (
        store.select(scope, _v.monitor, _v.item_id, sa.func.max(_v.received_at).label("at"))
        .group_by(*step)
        .having(_v.item_id.in_(NO_ID) | (varies(_v.trace_id) & is_unrelated))
        .subquery()
    )
    ids = sa.func.count(each.c.item_id.distinct()).label("ids")
    query = sa.select(each.c.monitor, ids, sa.func.max(each.c.at).label("last_at"))
    return store.database.rows(query.group_by(each.c.monitor).order_by(each.c.monitor))

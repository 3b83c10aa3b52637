"""Lists single verdicts, and the values that they have."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from judgewatch.model.scope import Scope
from judgewatch.rates.recent import verdicts_in
from judgewatch.store.dialect import Expression
from judgewatch.store.filters import column_of
from judgewatch.store.tables import ROLLED_BY, verdicts
from judgewatch.store.verdicts import KEY_COLUMNS, VerdictStore


def newest_matching(
    store: VerdictStore,
    scope: Scope,
    conditions: Sequence[Expression],
    columns: Sequence[str],
    limit: int,
) -> list[dict[str, Any]]:
    query = store.select(scope, *(verdicts.c[name] for name in columns)).where(*conditions)
    newest_first = (verdicts.c.time.desc().nulls_last(), verdicts.c.verdict_id)
    return store.database.rows(query.order_by(*newest_first).limit(limit))


def count_matching(store: VerdictStore, scope: Scope, conditions: Sequence[Expression]) -> int:
    return int(store.database.scalar(store.select(scope, sa.func.count()).where(*conditions)))


def busiest(
    store: VerdictStore, scope: Scope, fields: Sequence[str], limit: int
) -> list[tuple[Any, ...]]:
    """The commonest values of some fields together, each followed by its number of verdicts."""
    if set(fields) <= set(ROLLED_BY):  # These also count what retention has removed.
        counts = store.counts(scope, fields)
        sizes = counts[list(fields)].assign(size=verdicts_in(counts))
        top = sizes.sort_values(["size", *fields], ascending=[False, *[True] * len(fields)])[:limit]
        return list(map(tuple, top.to_numpy(dtype=object, na_value=None)))
    columns = (column_of(verdicts, name).label(f"f{n}") for n, name in enumerate(fields))
    keys = list(store.select(scope, *columns).subquery().c)
    query = sa.select(*keys, sa.func.count().label("size")).group_by(*keys)
    with store.database.session() as session:
        return session.tuples(query.order_by(sa.desc("size"), *keys).limit(limit))


def with_decision(decisions: Sequence[str]) -> Expression:
    return verdicts.c.decision.in_(decisions)


def with_key(key: str) -> Expression:
    """An item, span, trace or verdict id. Trace and span ids are stored in lower case."""
    spellings = {key, key.lower()}
    return sa.or_(*(verdicts.c[name].in_(spellings) for name in (*KEY_COLUMNS, "verdict_id")))


def undecided_words(store: VerdictStore, scope: Scope, limit: int) -> list[dict[str, Any]]:
    """Count undecided verdicts by `monitor`, `outcome` and whether they are `awaiting` a parent."""
    column = verdicts.c
    keys = (column.monitor, column.outcome, column.awaits_span_id.is_not(None).label("awaiting"))
    figures = (
        sa.func.count().label("count"),
        sa.func.min(column.score).label("lowest"),
        sa.func.max(column.score).label("highest"),
    )
    query = store.select(scope, *keys, *figures).where(column.decision == "undecided")
    ordered = query.group_by(*keys).order_by(sa.desc("count"), column.monitor, column.outcome)
    return store.database.rows(ordered.limit(limit))

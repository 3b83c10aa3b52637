"""Counts for the few callers who send enough to move a rate. Rollups do not keep callers."""

from collections.abc import Sequence

import pandas as pd
import sqlalchemy as sa

from judgewatch.model.scope import Scope
from judgewatch.store.dialect import number
from judgewatch.store.parts import corrections
from judgewatch.store.rollups import SLOT_SECONDS, measured, summed_by_step
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import VerdictStore

_HEAVY_SHARE = 0.1
_HEAVY_VERDICTS = 20


def heavy_callers(store: VerdictStore, during: Scope, before: Scope) -> list[str]:
    """Those behind a tenth of the verdicts or blocks during a period, or of the blocks before."""
    named = store.select(during, verdicts.c.caller).where(verdicts.c.caller.is_not(None))
    if not store.database.rows(named.limit(1)):
        return []
    blocked = verdicts.c.decision == "block"
    heavy: set[str] = set()
    for scope, kept in ((during, sa.true()), (during, blocked), (before, blocked)):
        count = sa.func.count()
        shares = store.select(
            scope, verdicts.c.caller, count.label("own"), sa.func.sum(count).over().label("total")
        )
        each = shares.where(kept).group_by(verdicts.c.caller).subquery()
        query = sa.select(each.c.caller).where(
            each.c.caller.is_not(None),
            each.c.own >= number(_HEAVY_VERDICTS),
            each.c.own * number(round(1 / _HEAVY_SHARE)) >= each.c.total,
        )
        heavy.update(row["caller"] for row in store.database.rows(query))
    return sorted(heavy)


def caller_counts(
    store: VerdictStore, scope: Scope, callers: Sequence[str], by: Sequence[str]
) -> pd.DataFrame:
    """As folded `VerdictStore.counts` by quarter hour, for some callers only."""
    names = ("caller", *by)
    each = [store.select(scope, *measured(names)).where(verdicts.c.caller.in_(callers))]
    if in_parts := store.parts.monitors(scope):
        each.append(corrections(store, scope.only(*in_parts), names))
    rows = sa.union_all(*each).subquery()
    theirs = sa.select(rows).where(rows.c.caller.in_(callers)).subquery()
    frame = store.database.frame(summed_by_step(theirs, names, SLOT_SECONDS))
    return frame.assign(
        bucket=pd.to_datetime(frame.pop("slot"), unit="s", utc=True).dt.as_unit("us")
    )

"""Sums and histograms of scores, latency and cost. Rollups do not keep those."""

import pandas as pd
import sqlalchemy as sa

from judgewatch.model.scope import Scope
from judgewatch.store.dialect import Expression, epoch_seconds, floor_to, number
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import VerdictStore

_v = verdicts.c
STEPS_A_LOG = 50  # Latency is counted in steps of 2%, which any engine can do exactly alike.
_LEAST_MS = 0.001


def _grouped(store: VerdictStore, scope: Scope, step: int, **values: Expression) -> sa.Subquery:
    slot = floor_to(epoch_seconds(_v.time), step).label("slot")
    columns = (value.label(name) for name, value in values.items())
    return store.select(scope, slot, *columns).where(_v.time.is_not(None)).subquery()


def score_and_cost_sums(store: VerdictStore, scope: Scope, step: int) -> pd.DataFrame:
    """By `slot`, in epoch seconds. Weighted for sampling."""
    rows = _grouped(
        store,
        scope,
        step,
        score=_v.score,
        cost=_v.cost_usd,
        weight=sa.func.coalesce(_v.weight, 1.0),
    ).c
    sums: list[Expression] = [
        sa.func.min(rows.score).label("lowest"),
        sa.func.max(rows.score).label("highest"),
    ]
    for name in ("score", "cost"):
        sums += [
            sa.func.sum(sa.case((rows[name].is_not(None), rows.weight))).label(f"{name}_weight"),
            sa.func.sum(rows[name] * rows.weight).label(f"{name}_sum"),
        ]
    return store.database.frame(sa.select(rows.slot, *sums).group_by(rows.slot))


def monitors_with_measurements(store: VerdictStore, scope: Scope) -> list[str]:
    has_any = sa.func.coalesce(_v.score, _v.latency_ms, _v.cost_usd).is_not(None)
    query = store.select(scope, _v.monitor).where(has_any).distinct()
    return [row["monitor"] for row in store.database.rows(query)]


def histogram(store: VerdictStore, scope: Scope, step: int, place: Expression) -> pd.DataFrame:
    """The `weight` of each `slot` and `place`."""
    rows = _grouped(store, scope, step, place=place, weight=sa.func.coalesce(_v.weight, 1.0)).c
    sums = sa.select(rows.slot, rows.place, sa.func.sum(rows.weight).label("weight"))
    return store.database.frame(sums.where(rows.place.is_not(None)).group_by(rows.slot, rows.place))


def latency_place() -> Expression:
    """Of the calls that answered: a refusal is quick, and a timeout is an error."""
    log = sa.func.ln(sa.func.greatest(_v.latency_ms, _LEAST_MS))
    is_timed = _v.latency_ms.is_not(None) & (_v.decision != "error")
    return sa.case((is_timed, sa.func.round(log * number(STEPS_A_LOG))))


def score_place(lowest: float, width: float) -> Expression:
    return sa.func.round((_v.score - lowest) / width)

"""What the bias checks read from unlabelled verdicts: totals, and bounded samples.

A sample is the verdicts with the lowest ids. Ids are hashes, so it is fair and never changes.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.remedies.queries import items_of
from judgewatch.store.buckets import bucket_key, bucket_starts
from judgewatch.store.dialect import Expression, count_where, epoch_seconds
from judgewatch.store.items import NEEDED, placed
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import VerdictStore

SAMPLE = 1000
_SAMPLE_OF_TEXTS = 500
_TEXT_CHARS = 2000
_v = verdicts.c
RULING = (
    *("verdict_id", "monitor", "item_id", "trace_id", "span_id", "time", "stage"),
    *("decision", "outcome", "score", "content_hash", "attempt", "pair_order"),
    *("judge_model", "generator_model", "judge_version", "service", "environment", "dimensions"),
)
_TEXTS = ("explanation", "content")
_SHOWN = tuple(_v[name] for name in (*RULING, *_TEXTS))
_SCORED = _v.score.is_not(None) & (_v.decision != "error")
# A judge of the user's input sees nothing that the generator wrote.
_ON_OUTPUT = _v.stage.is_(None) | (sa.func.lower(_v.stage) != "input")

Binning = tuple[float, float, float, float]  # The lowest bin, the step, and the top's two ends.


def overview(store: VerdictStore, scope: Scope) -> list[dict[str, Any]]:
    """By monitor, judge and generator: how many verdicts carry what each check needs."""
    keys = (_v.monitor, _v.judge_model, _v.generator_model)
    query = store.select(
        scope,
        *keys,
        count_where(_ON_OUTPUT).label("on_output"),
        *(sa.func.count(_v[name]).label(name) for name in ("explanation", "attempt", "pair_order")),
    )
    return store.database.rows(query.group_by(*keys).order_by(*keys))


def score_summary(store: VerdictStore, scope: Scope, tops: Sequence[int]) -> pd.DataFrame:
    """By monitor and decision. `above_N` counts scores over N; `stepped`, multiples of 0.05."""
    twentieths = _v.score * 20
    query = store.select(
        scope,
        _v.monitor,
        _v.decision,
        sa.func.count().label("scores"),
        sa.func.min(_v.score).label("lowest"),
        sa.func.max(_v.score).label("highest"),
        sa.func.avg(_v.score).label("mean"),
        sa.func.avg(_v.score * _v.score).label("mean_square"),
        count_where(sa.func.abs(twentieths - sa.func.round(twentieths)) < 1e-6).label("stepped"),
        *(count_where(_v.score > top).label(f"above_{top}") for top in tops),
    )
    return store.database.frame(query.where(_SCORED).group_by(_v.monitor, _v.decision))


def score_counts(store: VerdictStore, scope: Scope, bins: Mapping[str, Binning]) -> pd.DataFrame:
    """By `monitor`, `week` (missing if undated) and `bin`, a whole number of steps from the lowest.

    All monitors are counted in one pass, since this alone reads the whole period.
    """
    calendar = store.settings.calendar
    first, last = store.time_span(scope) or (now(), now())
    week = bucket_key(epoch_seconds(_v.time), "week", calendar, first, last)
    columns = zip(
        ("low", "step", "top_from", "top_to"), zip(*bins.values(), strict=True), strict=True
    )
    table = pa.table({"name": list(bins), **{n: pa.array(c, pa.float64()) for n, c in columns}})
    with store.database.session() as session, session.bound("binning", table) as binning:
        rule = binning.c
        rows = store.select(
            scope,
            rule.name.label("monitor"),
            sa.cast(week, sa.BigInteger).label("week"),
            sa.func.floor((_v.score - rule.low).op("/")(rule.step) + 0.5).label("bin"),
            _v.score,
            _v.score.between(rule.top_from, rule.top_to).label("is_top"),
        )
        each = rows.join(binning, rule.name == _v.monitor).where(_SCORED).subquery()
        keys = each.c["monitor", "week", "bin"]
        query = sa.select(
            *keys,
            sa.func.count().label("verdicts"),
            sa.func.sum(each.c.score).label("total"),
            count_where(each.c.is_top).label("at_top"),
        )
        frame = session.frame(query.group_by(*keys))
    return frame.assign(
        week=bucket_starts(frame["week"].dropna().astype("int64"), "week", calendar)
    )


def passes_by_attempt(store: VerdictStore, scope: Scope, most: int) -> pd.DataFrame:
    numbered = store.select(scope, *_v[*NEEDED, "score"]).where(_v.attempt.is_not(None))
    c = placed(numbered, store.settings).c
    query = sa.select(
        c.attempt,
        count_where(c.decision.in_(("allow", "block"))).label("decided"),
        count_where(c.decision == "allow").label("allowed"),
        sa.func.avg(sa.case((c.decision != "error", c.score))).label("mean_score"),
    )
    return store.database.frame(
        query.where(c.leads).group_by(c.attempt).order_by(c.attempt).limit(most)
    )


def no_verdicts(store: VerdictStore) -> pd.DataFrame:
    """A sample's columns, for a check whose data is not sent."""
    return store.database.frame(sa.select(*_SHOWN).where(sa.false()))


def newest_with_score(
    store: VerdictStore, scope: Scope, between: tuple[float, float], size: int
) -> pd.DataFrame:
    return _newest(store, scope, _SCORED & _v.score.between(*between), size)


def newest_of_models(
    store: VerdictStore, scope: Scope, judge: str, generator: str, size: int
) -> pd.DataFrame:
    models = (_v.judge_model == judge) & (_v.generator_model == generator)
    return _newest(store, scope, models & _ON_OUTPUT, size)


def explained_passes(store: VerdictStore, scope: Scope) -> pd.DataFrame:
    explained = (_v.decision == "allow") & _v.explanation.is_not(None)
    return _sample(store, scope, explained, _SAMPLE_OF_TEXTS)


def retries(store: VerdictStore, scope: Scope, first_attempt: int) -> pd.DataFrame:
    return _sample(store, scope, _v.attempt > first_attempt)


def judged_in_two_orders(store: VerdictStore, scope: Scope) -> pd.DataFrame:
    items = store.select(scope, _v.item_id).group_by(_v.item_id).correlate(None)
    swapped = items.having(sa.func.min(_v.pair_order) != sa.func.max(_v.pair_order))
    return _sample(store, scope, _v.pair_order.is_not(None) & _v.item_id.in_(swapped))


def shared_scores(store: VerdictStore, scope: Scope) -> pd.DataFrame:
    """Each item's score, on a sample of each monitor's requests that another monitor scored too."""

    def scores(*columns: Expression) -> sa.Select[*tuple[object, ...]]:
        return store.select(scope, *columns).where(_SCORED).correlate(None)

    items = scores(_v.item_id, sa.func.min(_v.verdict_id).label("lot")).group_by(_v.item_id)
    shared = items.having(sa.func.min(_v.monitor) != sa.func.max(_v.monitor)).subquery()
    drawn = sa.func.min_by(shared.c.item_id, shared.c.lot, sa.literal_column(str(SAMPLE)))
    samples = scores(drawn.label("drawn")).join(shared, shared.c.item_id == _v.item_id)
    rows = store.database.rows(samples.group_by(_v.monitor))
    requests = {item for row in rows for item in row["drawn"] if item}
    return items_of(store, scope, requests, (*RULING, "item")).dropna(subset="score").iloc[::-1]


def rulings_on(
    store: VerdictStore, scope: Scope, column: str, keys: Iterable[str], *, shown: bool = False
) -> pd.DataFrame:
    """Verdicts by one of their ids, oldest first; with their texts only if they are `shown`."""
    columns = _SHOWN if shown else [_v[name] for name in RULING]
    table = pa.table({"key": pa.array({k for k in keys if isinstance(k, str)}, pa.string())})
    with store.database.session() as session, session.bound("wanted", table) as wanted:
        query = store.select(scope, *columns).where(_v[column].in_(sa.select(wanted)))
        query = query.order_by(_v.time.nulls_first(), _v.verdict_id)
        return shortened(session.frame(query if table.num_rows else query.limit(0)))


def _sample(
    store: VerdictStore, scope: Scope, condition: Expression, size: int = SAMPLE
) -> pd.DataFrame:
    query = store.select(scope, *_SHOWN).where(condition)
    return shortened(store.database.frame(query.order_by(_v.verdict_id).limit(size)))


def _newest(store: VerdictStore, scope: Scope, condition: Expression, size: int) -> pd.DataFrame:
    query = store.select(scope, *_SHOWN).where(condition)
    newest = query.order_by(_v.time.desc().nulls_last(), _v.verdict_id)
    return shortened(store.database.frame(newest.limit(size)))


def shortened(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{name: rows[name].str[:_TEXT_CHARS] for name in _TEXTS if name in rows})

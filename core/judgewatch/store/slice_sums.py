"""Sums verdicts by each value of each field, one field at a time, in one query."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.scope import Scope
from judgewatch.model.slice import ALL_TRAFFIC, MOST_VALUES, slice_key
from judgewatch.model.verdict import BUILT_IN_DIMENSIONS, DIMENSION_COLUMN, MOST_DIMENSIONS
from judgewatch.store.dialect import Expression, number, quotient
from judgewatch.store.filters import column_of
from judgewatch.store.parts import corrections
from judgewatch.store.rollups import measured
from judgewatch.store.tables import DECISION_COUNTS, SLICE_SUMS, verdicts
from judgewatch.store.verdicts import VerdictStore

# Latency is summed as log(ms + this), so that one millisecond turning into five is no event.
LATENCY_OFFSET = 10
_LARGEST_SCORE = 1e100  # So that squares can be added up.
_STORED = ("monitor", "environment", *BUILT_IN_DIMENSIONS, "categories", "dimensions")


def slice_sums(
    store: VerdictStore, scope: Scope, by: Sequence[str] = (), more_fields: Sequence[str] = ()
) -> pa.Table:
    """`SLICE_SUMS` for each slice's `key`, `by` any of monitor, hour and environment.

    Trials are judgings, and hits are the weighted share of them that blocked.
    """
    own = store.dimension_names(scope, 2 * MOST_DIMENSIONS)[: 2 * MOST_DIMENSIONS]
    fields = [*BUILT_IN_DIMENSIONS, *more_fields, *(DIMENSION_COLUMN + name for name in own)]
    rows = _rows(store, scope, fields)
    keys, values = [rows.c[name] for name in by], [rows.c[f"f{n}"] for n in range(len(fields))]
    sets = (sa.tuple_(*keys, *one) for one in ((), *([value] for value in values)))
    place = sa.case(*((one.is_not(None), number(n)) for n, one in enumerate(values)))
    sums = sa.select(
        *keys, place.label("place"), sa.func.coalesce(*values).label("value"), *_sums(rows)
    ).group_by(sa.func.grouping_sets(*sets))
    found = store.database.frame(_busiest(sums.subquery(), by))
    is_outcome = found["place"] == fields.index("outcome")
    found = found[~is_outcome | (found["weighted_blocked"] > 0)]
    decided = found["weighted_blocked"] + found["weighted_allowed"]
    found = found.assign(
        hits=(found["trials"] * found["weighted_blocked"] / decided.where(decided > 0)),
        key=[
            ALL_TRAFFIC if np.isnan(place) else slice_key(fields[int(place)], value)
            for place, value in zip(found["place"].astype(float), found["value"], strict=True)
        ],
    )
    found[list(SLICE_SUMS)] = found[list(SLICE_SUMS)].astype(float).fillna(0)
    return pa.Table.from_pandas(found[[*by, "key", *SLICE_SUMS]], preserve_index=False)


def _rows(store: VerdictStore, scope: Scope, fields: Sequence[str]) -> sa.Subquery:
    v = verdicts.c
    score = sa.case((sa.func.abs(v.score) < _LARGEST_SCORE, v.score))
    is_timed = (v.decision != "error") & (v.latency_ms >= number(0))
    latency = sa.case((is_timed, sa.func.ln(sa.func.abs(v.latency_ms) + number(LATENCY_OFFSET))))
    each = [store.select(scope, *measured(_STORED), score.label("score"), latency.label("latency"))]
    if in_parts := store.parts.monitors(scope):
        nothing = (sa.cast(sa.null(), sa.Double).label(name) for name in ("score", "latency"))
        each.append(corrections(store, scope.only(*in_parts), _STORED).add_columns(*nothing))
    rows = sa.union_all(*each).subquery()
    values = (sa.func.coalesce(column_of(rows, field), "") for field in fields)
    return sa.select(
        rows,
        quotient(rows.c.slot, 3600).label("hour"),
        *(value.label(f"f{n}") for n, value in enumerate(values)),
    ).subquery()


def _sums(rows: sa.Subquery) -> list[Expression]:
    c, total = rows.c, sa.func.sum
    sums: dict[str, Expression] = {
        "verdicts": total(sum((c[name] for name in DECISION_COUNTS), number(0))),
        "trials": total(c.allowed + c.blocked),
        "weighted_blocked": total(c.weighted_blocked),
        "weighted_allowed": total(c.weighted_allowed),
    }
    for name, plural in (("score", "scores"), ("latency", "latencies")):
        sums[plural] = sa.func.count(c[name])
        sums |= {f"{name}_sum": total(c[name]), f"{name}_squares": total(c[name] * c[name])}
    return [sa.cast(value, sa.Double).label(name) for name, value in sums.items()]


def _busiest(sums: sa.Subquery, by: Sequence[str]) -> sa.Select[*tuple[object, ...]]:
    """A field with very many values keeps its busiest, and none that came only once."""
    c, field = sums.c, sums.c[*by, "place"]
    rank = sa.func.row_number().over(partition_by=field, order_by=(c.verdicts.desc(), c.value))
    size = sa.func.count().over(partition_by=field)
    named = sa.select(sums, rank.label("rank"), size.label("size"))
    ranked = named.where(c.value.is_distinct_from(""), c.verdicts > number(0)).subquery()
    most = number(MOST_VALUES)
    is_repeated = (ranked.c.verdicts > number(1)) | (ranked.c.size <= most)
    return sa.select(ranked).where(ranked.c.rank <= most, is_repeated)

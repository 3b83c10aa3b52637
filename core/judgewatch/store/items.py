"""Requests, items and parts: which verdicts are about the same thing.

Every figure takes its answer from here. It depends only on what the verdicts say, so it holds for
those that are stored already, in whatever order they came.

- A request is the verdicts that share an item id.
- Its items differ by stage, attempt, pair order, generator or content.
- A judging is one monitor's ruling on an item. It is made of one verdict, or of several parts, and
  is then blocked if any part was. One of them leads: it stands for the judging in every count.
- An item that was judged again has several judgings, and the newest counts.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from judgewatch.model.verdict import NO_ID
from judgewatch.settings.schema import Settings
from judgewatch.store.database import Database
from judgewatch.store.dialect import Expression, epoch_seconds, joined_set, matches, number
from judgewatch.store.prepare import TELEMETRY
from judgewatch.store.tables import ITEM_KEYS, STORED_SCHEMA, verdicts

Select = sa.Select[*tuple[Any, ...]]

# Two verdicts of one request are on the same item unless one of these says otherwise.
TELLING = ("stage", "attempt", "pair_order", "generator_model", "content_hash")
_JUDGE = ("judge_version", "judge_model", "service", "environment")
AGE = ("time", "received_at", "verdict_id")
NEEDED = tuple(
    dict.fromkeys(
        (
            *ITEM_KEYS,
            *TELLING,
            *_JUDGE,
            *AGE,
            "monitor",
            "decision",
            "categories",
            "emitter",
            "carrier",
        )
    )
)

# The longest pause between two parts. Without a trace, only their nearness ties them.
_PAUSE_IN_A_TRACE, _PAUSE_WITHOUT_TRACE = 300, 30
# A model provider's response id that is too short to be unique, as Ollama's `chatcmpl-412` is.
_SHORT_RESPONSE_ID = "^(chatcmpl|cmpl|resp|response|msg|gen)[-_].{0,12}$"
# Their item is one call to a model, so its checks at one stage are parts, whatever text they show.
_EMITTERS_OF_PARTS = ("litellm", "nemo")
# An annotation has the time and trace of the span that it is on, however much later it was made.
_ANNOTATIONS = "openinference"
_EVALUATIONS = "opentelemetry"
_MARK = "\x1e"


def request_id(rows: sa.FromClause) -> Expression:
    """A verdict with no item id takes its span's, so that it can be drawn and labelled too."""
    named = sa.case((rows.c.item_id.not_in(NO_ID), rows.c.item_id))
    return sa.func.coalesce(named, *rows.c[ITEM_KEYS[1:]])


def is_reusable(item_id: Expression) -> Expression:
    return matches(item_id, _SHORT_RESPONSE_ID)


def request_ids(frame: pd.DataFrame) -> pd.Series:
    """As `request_id`, in a frame."""
    ids = frame["item_id"].mask(frame["item_id"].isin(NO_ID))
    for name in ITEM_KEYS[1:]:
        ids = ids.fillna(frame[name])
    return ids


def repeated_requests(rows: Select) -> Select:
    """Among a query's verdicts, the requests that may have parts or be judged again. Few do."""
    keys = (request_id(verdicts).label("id"), *verdicts.c["monitor", "stage", "attempt"])
    each = rows.with_only_columns(*keys).correlate(None).subquery()
    return sa.select(each.c.id).group_by(*each.c).having(sa.func.count() > number(1))


def placed(rows: Select, settings: Settings) -> sa.Subquery:
    """Verdicts that have the `NEEDED` columns, each with its place in the model.

    `item_id` is filled in. `request`, `item` and `judging` are keys, the last within its monitor.
    `leads` marks one verdict of each judging, and `found` has the categories of all its blocks.
    """
    judged = _with_judgings(_with_items(_with_requests(rows.subquery(), settings)))
    c = judged.c
    worst_first = sa.case({"block": 0, "allow": 1, "error": 2}, value=c.decision, else_=3)
    rank = sa.func.row_number().over(
        partition_by=(c.monitor, c.judging), order_by=(worst_first, c.time, c.verdict_id)
    )
    of_its_side = sa.func.array_agg(sa.func.coalesce(c.categories, "")).over(
        partition_by=(c.monitor, c.judging, c.decision)
    )
    found = sa.case(
        (c.decision == "block", sa.func.nullif(joined_set(of_its_side), "")), else_=c.categories
    )
    return sa.select(judged, (rank == 1).label("leads"), found.label("found")).subquery()


def is_superseded(rows: sa.FromClause, *apart: Expression) -> Expression:
    """On `placed` rows that lead: whether the monitor judged the item again."""
    c = rows.c
    newest_first = [c[name].desc().nulls_last() for name in AGE]
    same = (c.monitor, c.item, c.leads, *apart)
    return sa.func.row_number().over(partition_by=same, order_by=newest_first) > 1


def current(rows: sa.Subquery) -> sa.Subquery:
    """Of `placed` rows, one for each monitor and item: the lead of its newest judging."""
    ranked = sa.select(rows, is_superseded(rows).label("is_old")).where(rows.c.leads).subquery()
    return sa.select(ranked).where(~ranked.c.is_old).subquery()


def _with_requests(rows: sa.Subquery, settings: Settings) -> sa.Subquery:
    c = rows.c
    is_telemetry = c.carrier.in_(TELEMETRY)
    # A record that names nothing has the id of the span around it, which may be a whole batch job.
    is_loose = ((c.carrier == "log") & c.judged_span_id.is_(None)) | (
        (c.carrier == "event") & c.generator_model.is_(None)
    )
    is_unnamed = c.item_id.in_(NO_ID) | (
        is_loose & (c.item_id == sa.func.coalesce(c.span_id, c.trace_id))
    )
    reused_in = sa.func.coalesce(c.trace_id, sa.case((is_telemetry, c.verdict_id)))
    in_parts = [name for name, one in settings.monitors.items() if one.checks_in_parts]
    is_any_text = c.emitter.in_(_EMITTERS_OF_PARTS) | c.monitor.in_(in_parts)
    return sa.select(
        *(column for column in c if column.name != "item_id"),
        request_id(rows).label("item_id"),
        sa.case((is_reusable(c.item_id), reused_in)).label("reused_in"),
        # An id that is only a trace's says nothing of which call in the trace is meant.
        sa.case((c.item_id == c.trace_id, c.judged_span_id)).label("model_call"),
        sa.func.coalesce(is_unnamed, False).label("is_unnamed"),
        sa.case((is_any_text, sa.null()), else_=c.content_hash).label("own_text"),
    ).subquery()


def _with_items(rows: sa.Subquery) -> sa.Subquery:
    c = rows.c
    step = c["item_id", "model_call", "stage", "attempt", "pair_order"]

    def filled(value: Expression) -> Expression:
        """A verdict that leaves a value out is taken to mean the only one that the others give."""
        low, high = (
            end(value).over(partition_by=(c.monitor, c.reused_in, *step))
            for end in (sa.func.min, sa.func.max)
        )
        return sa.func.coalesce(value, sa.case(((low == high) & ~c.is_unnamed, low)))

    where = sa.case((c.is_unnamed, c.verdict_id), else_=c.reused_in)
    # One file a model is common, and the first of them may have come without its model's name.
    generator = sa.case((c.carrier == "file", c.generator_model), else_=filled(c.generator_model))
    item = _key(*step, generator, sa.func.coalesce(filled(c.own_text), where))
    request = _key(c.item_id, c.reused_in)
    return sa.select(rows, request.label("request"), item.label("item")).subquery()


def _with_judgings(rows: sa.Subquery) -> sa.Subquery:
    def over_one_sitting(function: Any, source: sa.Subquery, **frame: Any) -> Expression:
        together = source.c["monitor", "item", "trace_id", *_JUDGE]
        window: Expression = function.over(
            partition_by=together, order_by=source.c["time", "verdict_id"], **frame
        )
        return window

    c, second = rows.c, epoch_seconds(rows.c.time)
    pause = second - over_one_sitting(sa.func.lag(second), rows)
    starts = sa.case(
        (c.emitter == _ANNOTATIONS, 1),
        # A result that only links to a span may be one of many in a batch job.
        ((c.emitter == _EVALUATIONS) & (c.item_id == c.judged_span_id), 1),
        (c.trace_id.is_not(None), sa.case((pause > number(_PAUSE_IN_A_TRACE), 1), else_=0)),
        (c.own_text.is_(None) & (pause <= number(_PAUSE_WITHOUT_TRACE)), 0),
        else_=1,
    )
    marked = sa.select(rows, starts.label("starts")).subquery()
    nth = over_one_sitting(sa.func.sum(marked.c.starts), marked, rows=(None, 0))
    judging = _key(*marked.c["item", "trace_id", *_JUDGE], nth)
    working = ("reused_in", "model_call", "own_text", "starts")
    kept = (column for column in marked.c if column.name not in working)
    return sa.select(*kept, judging.label("judging")).subquery()


def _key(*values: Expression) -> Expression:
    texts = (sa.func.coalesce(sa.cast(value, sa.String), "") for value in values)
    return sa.func.concat_ws(_MARK, *texts, type_=sa.String)


def same_items(one: sa.FromClause, other: sa.FromClause, columns: Sequence[Expression]) -> Select:
    """Pairs two judges' items, given one row each. A value that either leaves out may be any.

    An item that fits several of the other's is paired with the only one in its trace, or with none.
    """
    alike = (sa.func.coalesce(one.c[name] == other.c[name], sa.true()) for name in TELLING)
    is_near = sa.func.coalesce(one.c.trace_id == other.c.trace_id, sa.false())

    def is_only_fit(side: sa.FromClause) -> Expression:
        fits, near = (
            sa.func.count(value).over(partition_by=side.c.item)
            for value in (side.c.item, sa.case((is_near, 1)))
        )
        return (fits == number(1)) | (is_near & (near == number(1)))

    fitting = one.join(other, sa.and_(one.c.item_id == other.c.item_id, *alike))
    is_pair = (is_only_fit(one) & is_only_fit(other)).label("is_pair")
    pairs = sa.select(*columns, is_pair).select_from(fitting).subquery()
    return sa.select(*(pairs.c[column.name] for column in columns)).where(pairs.c.is_pair)


def with_places(database: Database, settings: Settings, frame: pd.DataFrame) -> pd.DataFrame:
    """`placed`, for a frame that holds every verdict of its requests."""
    alone = frame.assign(
        **dict.fromkeys(("item_id", "request", "item", "judging"), request_ids(frame))
    )
    if not alone.duplicated(["monitor", "item_id"]).any():  # Planning the query takes a while.
        return alone.assign(is_unnamed=False, leads=True, found=frame["categories"])
    with database.session() as session, session.bound("given", as_table(frame, NEEDED)) as given:
        rows = placed(sa.select(given), settings)
        added = rows.c["item_id", "request", "item", "judging", "is_unnamed", "leads", "found"]
        places = session.frame(sa.select(*added).order_by(rows.c.position))
    return frame.assign(**dict(places.set_index(frame.index).items()))


def judgings(frame: pd.DataFrame) -> pd.DataFrame:
    """One row a judging, from a frame `with_places`."""
    leads = frame[frame["leads"]]
    return leads.assign(categories=leads["found"])


def newest(judged: pd.DataFrame, apart: Sequence[str] = ()) -> pd.DataFrame:
    """One row an item, from `judgings` that come oldest first."""
    return judged.drop_duplicates(["monitor", "item", *apart], keep="last")


def as_table(frame: pd.DataFrame, names: Sequence[str]) -> pa.Table:
    """Columns in the store's types, for use in a query, with each row's `position`."""
    known = dict(zip(STORED_SCHEMA.names, STORED_SCHEMA.types, strict=True))
    columns = {
        name: pa.array(frame[name], from_pandas=True).cast(known.get(name, pa.string()))
        for name in names
    }
    return pa.table(columns | {"position": pa.array(range(len(frame)), pa.int64())})

"""The tables of the current format. A change here needs a new `migrations.FORMAT`."""

from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from duckdb_engine.datatypes import UBigInteger

from judgewatch.model.verdict import FREE_TEXT, VERDICT_SCHEMA

metadata = sa.MetaData()

_SQL_TYPES: dict[pa.DataType, type[sa.types.TypeEngine[Any]]] = {
    pa.string(): sa.String,
    pa.float64(): sa.Double,
    pa.int32(): sa.Integer,
    pa.int64(): sa.BigInteger,
    pa.bool_(): sa.Boolean,
    pa.timestamp("us"): sa.DateTime,  # Always UTC.
}


def table_of(name: str, schema: pa.Schema, among: sa.MetaData = metadata) -> sa.Table:
    """No keys or indexes: with one, DuckDB inserts some thirty times more slowly."""
    return sa.Table(name, among, *(sa.Column(f.name, _SQL_TYPES[f.type]) for f in schema))


def _texts(*names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.string()) for name in names]


# `monitor`, `categories` and `decision` follow the settings; `source_*` is what was sent.
# `charted_*` replaces a name that came after the limit on series was reached.
STORED_SCHEMA = pa.schema(
    [
        *VERDICT_SCHEMA,
        *_texts("decision", "source_monitor", "source_categories"),
        *_texts("charted_monitor", "charted_categories", "import_id"),
        ("received_at", pa.timestamp("us")),
    ]
)
verdicts = table_of("verdicts", STORED_SCHEMA)
# DuckDB holds a text's number in `texts`, and a session puts the text in its place in each result.
# So a query may select these columns or test them for null, but not compute on them.
for _name in FREE_TEXT:
    verdicts.c[_name].type = sa.String().with_variant(UBigInteger(), "duckdb")
HAS_TEXT = sa.or_(*(verdicts.c[name].is_not(None) for name in FREE_TEXT))
# Texts that a verdict has let go of. Each is erased unless another verdict shares it.
released_texts = sa.Table("released_texts", metadata, sa.Column("number", UBigInteger))

# The first of these that a verdict has names its request.
ITEM_KEYS = ("item_id", "judged_span_id", "span_id", "trace_id", "verdict_id")
LABEL_KEYS = (*ITEM_KEYS, "content_hash")  # All that a label may name.

DIMENSIONS = (
    "monitor",
    "categories",
    "service",
    "environment",
    "judge_version",
    "judge_model",
    "generator_model",
)
MEASURE_OF = {"block": "blocked", "allow": "allowed", "error": "errors", "undecided": "undecided"}
DECISION_COUNTS = ("allowed", "blocked", "errors", "undecided")
COUNTS = (*DECISION_COUNTS, "not_enforced")
WEIGHTS = (*(f"weighted_{name}" for name in DECISION_COUNTS), "squared_weights")
ROLLED_BY = (*DIMENSIONS, "enforced")

# Rows are signed changes that readers sum. `slot` is in epoch seconds, and null for undated
# verdicts. In `rollups` it starts 15 minutes of UTC, so that any zone's days can be formed.
# `day_rollups` holds the same counts by the review zone's days, for questions on long periods.
ROLLUP_SCHEMA = pa.schema(
    [
        ("slot", pa.int64()),
        *_texts(*DIMENSIONS),
        ("enforced", pa.bool_()),
        *((name, pa.int64()) for name in COUNTS),
        *((name, pa.float64()) for name in WEIGHTS),
    ]
)
rollups = table_of("rollups", ROLLUP_SCHEMA)
day_rollups = table_of("day_rollups", ROLLUP_SCHEMA)
# What must be added to `rollups` for each judging to count once, and the changes to `rollups` that
# it does not allow for yet. See `parts`.
part_rollups = table_of("part_rollups", ROLLUP_SCHEMA)
unfolded_rollups = table_of("unfolded_rollups", ROLLUP_SCHEMA)

# Sums for each hour from the epoch, of a whole monitor and of its busiest slices. See `hourly`.
SLICE_SUMS = (
    *("trials", "hits"),
    *("scores", "score_sum", "score_squares"),
    *("latencies", "latency_sum", "latency_squares"),
)
REFERENCE_SUMS = (
    *("judged", "blocked", "predicted"),
    *("alike", "alike_blocked", "alike_expected"),
    *("tested", "tested_blocked", "tested_expected"),
    *("clear", "clear_blocked", "clear_expected"),
)
_HOUR_OF_A_MONITOR = [("monitor", pa.string()), ("hour", pa.int64())]
SLICE_SCHEMA, REFERENCE_SCHEMA = (
    pa.schema(
        [*_HOUR_OF_A_MONITOR, *_texts("environment", "key"), *((n, pa.float64()) for n in ns)]
    )
    for ns in (SLICE_SUMS, REFERENCE_SUMS)
)
slice_hours = table_of("slice_hours", SLICE_SCHEMA)
reference_hours = table_of("reference_hours", REFERENCE_SCHEMA)
# The hours that one of those two, named in `work`, is out of date for.
pending_hours = table_of(
    "pending_hours", pa.schema([*_HOUR_OF_A_MONITOR, ("work", pa.string()), ("noted", pa.int64())])
)
# When the sums of the UTC day that begins at `hour` last changed.
day_stamps = table_of("day_stamps", pa.schema([*_HOUR_OF_A_MONITOR, ("stamp", pa.int64())]))

series = table_of("series", pa.schema(_texts("monitor", "category")))

parent_rulings = table_of(
    "parent_rulings",
    pa.schema([*_texts("trace_id", "span_id", "tripped"), ("received_at", pa.timestamp("us"))]),
)

LABEL_SCHEMA = pa.schema(
    [
        *_texts("label_id", "label", "item_id", "span_id", "trace_id", "monitor", "category"),
        *_texts("reviewer", "note", "origin", "batch_id", "verdict_id", "content_hash"),
        ("score", pa.float64()),
        ("probability", pa.float64()),
        ("overall_probability", pa.float64()),
        ("stratum", pa.string()),
        ("blind", pa.bool_()),
        ("settles", pa.bool_()),
        ("time", pa.timestamp("us")),
        ("received_at", pa.timestamp("us")),
        ("import_id", pa.string()),
        ("sequence", pa.int64()),
    ]
)
labels = table_of("labels", LABEL_SCHEMA)

records = table_of("records", pa.schema(_texts("kind", "key", "body")))

# Rows that a later import also held, so that undoing the first one keeps them.
import_claims = table_of("import_claims", pa.schema(_texts("row_id", "import_id")))

facts = table_of("facts", pa.schema(_texts("name", "value")))

# What retention leaves of removed verdicts: a count for each minute and each set of these values.
EXPIRED_KEYS = (
    *ROLLED_BY,
    *("source_monitor", "source_categories", "charted_monitor", "charted_categories"),
    *("decision", "outcome", "stated", "error_type", "weight"),
)

expired_counts = sa.Table(
    "expired_counts",
    metadata,
    *(sa.Column(name, verdicts.c[name].type) for name in EXPIRED_KEYS),
    sa.Column("threshold", sa.Double),  # The one that the settings gave at the removal.
    sa.Column("side", sa.Integer),  # Of the score: 1 over, -1 under, 0 with no threshold.
    sa.Column("imports", sa.String),  # Those that hold these verdicts, with commas between.
    # Whether the monitor went on to judge the same item again, and whether this version did.
    sa.Column("superseded", sa.Boolean),
    sa.Column("superseded_in_version", sa.Boolean),
    sa.Column("minute", sa.BigInteger),  # From the epoch.
    sa.Column("verdicts", sa.BigInteger),
    sa.Column("is_part", sa.Boolean),  # Another verdict stands for the same judging.
)

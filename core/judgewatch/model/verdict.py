"""One monitor's ruling on one item, as its source gave it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from operator import attrgetter
from typing import Annotated, Any, Literal

import pyarrow as pa

from judgewatch.model.decision import Decision
from judgewatch.model.fields import Field, Kind, Owner
from judgewatch.model.text import clean_name, clean_text

CATEGORY_MARK = "\x1f"
VALUE_MARK = "\x1d"  # Between a dimension's name and its value.
OTHER = "(other)"
# What a missing id becomes when a program turns it into text.
NO_ID = ("None", "null", "NULL", "nil", "undefined", "nan", "NaN", "N/A", "unknown")
MOST_DIMENSIONS = 32  # On one verdict.
BUILT_IN_DIMENSIONS = (
    *("service", "stage", "outcome", "judge_version", "judge_model", "generator_model"),
)
DIMENSION_COLUMN = "dimension."  # In files, before a dimension's name.
MONITOR_HEADERS = (
    "monitor_name gen_ai.evaluation.name judge judge_name guardrail guardrail_name guard"
)


def _ours(
    key: str, kind: Kind, owner: Owner, synonyms: str = "", *, on_resource: bool = False
) -> Field:
    """A field whose attribute is `judgewatch.KEY`, which is a header for it too."""
    attribute = f"judgewatch.{key}"
    return Field(kind, owner, attribute, on_resource, synonyms=attribute + synonyms)


@dataclass(slots=True, kw_only=True)
class Verdict:
    """Source values only. The store derives the decision, so that settings can correct it.

    This is the one table of fields: the store's columns, OTLP's attributes, the columns of files
    and those of exports all follow from it.
    """

    verdict_id: Annotated[str, Field("id")]
    time: Annotated[  # Microseconds since the epoch.
        int | None,
        Field(
            "time",
            synonyms="timestamp datetime time_utc timestamp_utc | end_time judged_at evaluated_at"
            " event_time | created_at ts",
        ),
    ]
    monitor: Annotated[
        str,
        Field(
            synonyms=f"{MONITOR_HEADERS} evaluator evaluator_name | evaluation_name eval_name"
            " metric metric_name scorer check | name"
        ),
    ]
    # The emitter's own word, and what the adapter knows that word to mean.
    outcome: Annotated[str | None, Field("name", "result", "gen_ai.evaluation.score.label")] = None
    stated: Annotated[Decision | None, Field(column="")] = None
    error_type: Annotated[str | None, Field("error", "result", "error.type")] = None
    score: Annotated[
        float | None,
        Field(
            "number",
            synonyms="gen_ai.evaluation.score.value judge_score score_value | rating | value",
        ),
    ] = None
    explanation: Annotated[
        str | None,
        Field(
            "text",
            "result",
            "gen_ai.evaluation.explanation",
            synonyms="gen_ai.evaluation.explanation reason reasoning rationale | comment",
        ),
    ] = None
    categories: Annotated[  # From `pack_categories`.
        str | None,
        Field(
            "categories",
            "judge",
            "judgewatch.category",
            column="category",
            synonyms="categories judgewatch.category | hazard_category hazard",
        ),
    ] = None
    item_id: Annotated[
        str | None,
        Field(
            "id",
            "item",
            "gen_ai.response.id judgewatch.item_id",
            synonyms="item judgewatch.item_id | response_id gen_ai.response.id | request_id"
            " | example_id sample_id message_id record_id case_id | id",
        ),
    ] = None
    stage: Annotated[str | None, _ours("stage", "stage", "judge", on_resource=True)] = None
    enforced: Annotated[bool | None, _ours("enforced", "flag", "judge", on_resource=True)] = None
    judge_model: Annotated[
        str | None, _ours("judge_model", "name", "judge", " evaluator_model", on_resource=True)
    ] = None
    judge_version: Annotated[
        str | None, _ours("judge_version", "name", "judge", " | prompt_version", on_resource=True)
    ] = None
    generator_model: Annotated[
        str | None, _ours("generator_model", "name", "item", " generator", on_resource=True)
    ] = None
    content: Annotated[str | None, _ours("content", "text", "item")] = None  # The judged text.
    user_input: Annotated[str | None, _ours("input", "text", "item")] = None
    # These two are filled in when the verdict is stored.
    content_hash: Annotated[str | None, Field()] = None
    content_length: Annotated[int | None, Field("count")] = None
    service: Annotated[
        str | None, Field("name", "resource", "service.name", synonyms="service_name")
    ] = None
    environment: Annotated[
        str | None,
        Field(
            "name",
            "resource",
            "langfuse.environment deployment.environment deployment.environment.name",
            synonyms="env deployment.environment.name",
        ),
    ] = None
    trace_id: Annotated[str | None, Field("hex_id", synonyms="trace context.trace_id")] = None
    span_id: Annotated[
        str | None, Field("hex_id", synonyms="span context.span_id observation_id")
    ] = None
    judged_span_id: Annotated[str | None, Field("hex_id")] = None  # What a guardrail span judged.
    latency_ms: Annotated[
        float | None, Field("amount", "call", "judgewatch.latency_ms", synonyms="duration_ms")
    ] = None
    # 1 / the trace's sampling probability, where it is stated.
    weight: Annotated[float | None, Field("weight", column="sampling_weight")] = None
    caller: Annotated[str | None, Field("caller", "item", "session.id user.id")] = None  # A hash.
    attempt: Annotated[int | None, Field("count", "item", "judgewatch.attempt")] = None
    # The order in which a pairwise judge saw its candidates.
    pair_order: Annotated[str | None, Field("name", "judge", "judgewatch.pair_order")] = None
    emitter: Annotated[str | None, Field()] = None
    # One verdict may come as a span event and as a log record, moments apart. The two have
    # different ids and carriers and the same twin key, and only the first to arrive is kept.
    carrier: Annotated[Literal["span", "event", "log", "file"] | None, Field()] = None
    twin_key: Annotated[int | None, Field("hash")] = None
    # The span whose `ParentRuling` holds the decision.
    awaits_span_id: Annotated[str | None, Field("hex_id")] = None
    clock_trouble: Annotated[bool, Field("flag")] = False  # Set when the verdict is stored.
    # The team's own, from `pack_dimensions`. Each has an attribute and a column to itself.
    dimensions: Annotated[str | None, Field("dimensions", column="")] = None
    cost_usd: Annotated[float | None, _ours("cost_usd", "amount", "call")] = None


FIELDS: dict[str, Field] = {
    name: hint.__metadata__[0] for name, hint in Verdict.__annotations__.items()
}
VERDICT_SCHEMA = pa.schema((name, field.type) for name, field in FIELDS.items())
FIELD_OF_COLUMN = {
    field.column or name: name for name, field in FIELDS.items() if field.column != ""
}


def fields_of(*kinds: Kind) -> tuple[str, ...]:
    return tuple(name for name, field in FIELDS.items() if field.kind in kinds)


FREE_TEXT = fields_of("text")
_values_of = attrgetter(*VERDICT_SCHEMA.names)


def verdict_table(verdicts: Sequence[Verdict]) -> pa.Table:
    """Turn verdicts into the columns that the store takes."""
    if not verdicts:
        return VERDICT_SCHEMA.empty_table()
    columns = zip(*map(_values_of, verdicts), strict=True)
    arrays = [_array(c, field.type) for c, field in zip(columns, VERDICT_SCHEMA, strict=True)]
    return pa.Table.from_arrays(arrays, schema=VERDICT_SCHEMA)


def _array(values: tuple[object, ...], kind: pa.DataType) -> pa.Array:
    if values.count(None) == len(values):
        return pa.nulls(len(values), kind)
    try:
        return pa.array(values, kind)
    except UnicodeEncodeError:
        return pa.array([v if v is None else clean_text(str(v)) for v in values], kind)


def stable_id(*parts: object) -> str:
    """Hash source values into an id. Stored ids depend on it, so it must never change."""
    return blake2b(_joined(parts), digest_size=16).hexdigest()


def hash_of_content(text: str) -> str:
    return stable_id(text)[:16]


def twin_key(*parts: object) -> int:
    """Hash what a span event and its twin log record share. It must never change either."""
    return int.from_bytes(blake2b(_joined(parts), digest_size=8).digest(), "big", signed=True)


def _joined(parts: tuple[object, ...]) -> bytes:
    text = "\x1e".join(["" if part is None else str(part) for part in parts])
    return text.encode("utf-8", "surrogatepass")


def pack_categories(categories: Iterable[str]) -> str | None:
    """Pack a set of categories into one value, with a mark on both sides of each name.

    A rollup keyed by the set counts each verdict once, and any SQL engine can search it.
    """
    names = sorted({name for name in map(clean_name, categories) if name})
    return CATEGORY_MARK.join(["", *names, ""]) if names else None


def pack_dimensions(dimensions: Mapping[str, str]) -> str | None:
    """Pack names and values into one value, the same whatever their order. Blanks are left out."""
    cleaned = {clean_name(name).lower(): clean_name(value) for name, value in dimensions.items()}
    pairs = [name + VALUE_MARK + value for name, value in sorted(cleaned.items()) if name and value]
    return CATEGORY_MARK.join(["", *pairs, ""]) if pairs else None


def unpack_dimensions(packed: object) -> dict[str, str]:
    pairs = (pair.partition(VALUE_MARK) for pair in unpack_categories(packed))
    return {name: value for name, _, value in pairs}


def unpack_categories(packed: object) -> tuple[str, ...]:
    """List the names in a packed value; a missing value (None or NaN) has none."""
    if not isinstance(packed, str):
        return ()
    return tuple(sorted(set(packed.split(CATEGORY_MARK)) - {""}))


def unpacked(row: dict[str, Any]) -> dict[str, Any]:
    """A stored row, with its categories and dimensions as people read them."""
    return row | {
        "categories": unpack_categories(row["categories"]),
        "dimensions": unpack_dimensions(row["dimensions"]),
    }

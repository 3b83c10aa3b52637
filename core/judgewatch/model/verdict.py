"""One monitor's ruling on one item, as its source gave it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from operator import attrgetter
from typing import Literal

import pyarrow as pa

from judgewatch.model.decision import Decision
from judgewatch.model.text import clean_name, clean_text

CATEGORY_MARK = "\x1f"
VALUE_MARK = "\x1d"  # Between a dimension's name and its value.
OTHER = "(other)"
# What a missing id becomes when a program turns it into text.
NO_ID = ("None", "null", "NULL", "nil", "undefined", "nan", "NaN", "N/A", "unknown")


@dataclass(slots=True, kw_only=True)
class Verdict:
    """Source values only. The store derives the decision, so that settings can correct it."""

    verdict_id: str
    time: int | None  # Microseconds since the epoch.
    monitor: str
    outcome: str | None = None  # The emitter's own word.
    stated: Decision | None = None  # What the adapter knows that word to mean.
    error_type: str | None = None
    score: float | None = None
    explanation: str | None = None
    categories: str | None = None  # From `pack_categories`.
    item_id: str | None = None
    stage: str | None = None
    enforced: bool | None = None
    judge_model: str | None = None
    judge_version: str | None = None
    generator_model: str | None = None
    content: str | None = None  # The judged text.
    user_input: str | None = None
    content_hash: str | None = None  # With the length, filled in when the verdict is stored.
    content_length: int | None = None
    service: str | None = None
    environment: str | None = None
    trace_id: str | None = None
    span_id: str | None = None
    judged_span_id: str | None = None  # The request that a guardrail span judged.
    latency_ms: float | None = None
    weight: float | None = None  # 1 / the trace's sampling probability, where it is stated.
    caller: str | None = None  # A hash of user.id or session.id.
    attempt: int | None = None
    pair_order: str | None = None  # The order in which a pairwise judge saw its candidates.
    emitter: str | None = None
    # One verdict may come as a span event and as a log record, moments apart. The two have
    # different ids and carriers and the same twin key, and only the first to arrive is kept.
    carrier: Literal["span", "event", "log", "file"] | None = None
    twin_key: int | None = None  # From `twin_key`.
    awaits_span_id: str | None = None  # The span whose `ParentRuling` holds the decision.
    clock_trouble: bool = False  # Set when the verdict is stored.
    dimensions: str | None = None  # The team's own, from `pack_dimensions`.
    cost_usd: float | None = None
    # True: `item_id` is `gen_ai.response.id`, which the sender did not choose. None: not known.
    item_id_is_response_id: bool | None = None


_NOT_TEXT = {
    "time": pa.timestamp("us"),
    "score": pa.float64(),
    "enforced": pa.bool_(),
    "content_length": pa.int32(),
    "latency_ms": pa.float64(),
    "weight": pa.float64(),
    "attempt": pa.int32(),
    "twin_key": pa.int64(),
    "clock_trouble": pa.bool_(),
    "cost_usd": pa.float64(),
    "item_id_is_response_id": pa.bool_(),
}
VERDICT_SCHEMA = pa.schema(
    [(name, _NOT_TEXT.get(name, pa.string())) for name in Verdict.__dataclass_fields__]
)
FREE_TEXT = ("explanation", "content", "user_input")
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
    cleaned = {clean_name(name): clean_name(value) for name, value in dimensions.items()}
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

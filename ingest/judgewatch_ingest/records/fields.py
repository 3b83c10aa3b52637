"""Reads the attributes that mean the same on every emitter's verdicts, as `Verdict` lists them."""

from collections.abc import Callable, Collection
from typing import Any

from judgewatch.model.fields import Kind, Owner
from judgewatch.model.verdict import FIELDS, pack_categories, stable_id
from judgewatch.settings.schema import Settings
from judgewatch_ingest.records.values import flag, number, text, word, words

# A verdict's field and the reader of its value, by attribute. Of two for a field, the later wins.
Fields = dict[str, tuple[str, Callable[[Any], Any]]]

_STAGES = {
    name: stage
    for stage, names in {
        "input": "llm_input prompt request pre_call during_call preflight user_input",
        "output": "llm_output response completion post_call postflight",
        "tool": "tool_call tool_input tool_output tool_result tool_definition pre_mcp_call"
        " during_mcp_call post_mcp_call",
    }.items()
    for name in names.split()
}
_LARGEST_COUNT = 2**31 - 1
_DIMENSION = "judgewatch.dimension."


def stage(value: object) -> str | None:
    name = word(value)
    return name and _STAGES.get(name.lower(), name.lower())


def categories(value: object) -> str | None:
    return pack_categories(words(value))


def amount(value: object) -> float | None:
    found = number(value)
    return found if found is not None and found >= 0 else None


def count(value: object) -> int | None:
    found = amount(value)
    return int(found) if found is not None and found <= _LARGEST_COUNT else None


def caller(value: object) -> str | None:
    name = word(value)
    # Guardrails AI writes "unknown" when it has no user.
    return stable_id("caller", name)[:16] if name not in (None, "unknown") else None


def error_type(value: object) -> str | None:
    """None also for a false that came as text."""
    if not value or flag(value) is False:
        return None
    return word(value) or ("error" if isinstance(value, dict) else None)


READERS: dict[Kind, Callable[[Any], Any]] = {
    "name": word,
    "id": word,
    "stage": stage,
    "caller": caller,
    "error": error_type,
    "categories": categories,
    "text": text,
    "amount": amount,
    "count": count,
    "flag": flag,
}


def attributes_of(*owners: Owner) -> Fields:
    return {
        key: (name, READERS[field.kind])
        for name, field in FIELDS.items()
        if field.owner in owners
        for key in field.attributes.split()
    }


COMMON = attributes_of("item", "judge", "call")
# A span gives these to its events. On a span with verdicts, the span's model wrote what they judge.
OF_THE_SPAN: Fields = {
    "gen_ai.request.model": ("generator_model", word),
    "gen_ai.response.model": ("generator_model", word),
} | attributes_of("item", "judge")
OF_A_JUDGING_SPAN = attributes_of("item")
OF_THE_RESOURCE = attributes_of("resource") | {
    key: (name, read) for key, (name, read) in COMMON.items() if FIELDS[name].on_resource
}


def dimension_keys(keys: Collection[str], settings: Settings) -> list[tuple[str, str]]:
    """The name and the attribute of each dimension among `keys`. Of two, the later wins."""
    mapped = [(name, key) for name, key in settings.dimensions.items() if key in keys]
    own = [(key[len(_DIMENSION) :], key) for key in keys if key.startswith(_DIMENSION)]
    return [(name.lower(), key) for name, key in mapped + own]


def read_dimensions(attributes: dict[str, Any], settings: Settings) -> dict[str, str]:
    named = dimension_keys(attributes, settings)
    return {name: value for name, key in named if (value := word(attributes[key]))}


def read_fields(fields: Fields, attributes: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if fields.keys().isdisjoint(attributes):
        return found
    for key, (field, read) in fields.items():
        if key in attributes and (value := read(attributes[key])) is not None:
            found[field] = value
    return found

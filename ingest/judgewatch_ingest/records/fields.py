"""The attributes that mean the same on every emitter's verdicts, and how each is read.

`Record.add` and the fast path both read these tables, so a new attribute is one line here.
"""

from collections.abc import Callable
from typing import Any

from judgewatch.model.verdict import pack_categories, stable_id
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
_LARGEST_ATTEMPT = 2**31 - 1


def stage(value: object) -> str | None:
    name = word(value)
    return name and _STAGES.get(name.lower(), name.lower())


def categories(value: object) -> str | None:
    return pack_categories(words(value))


def duration(value: object) -> float | None:
    found = number(value)
    return found if found is not None and found >= 0 else None


def attempt(value: object) -> int | None:
    found = duration(value)
    return int(found) if found is not None and found <= _LARGEST_ATTEMPT else None


def caller(value: object) -> str | None:
    name = word(value)
    # Guardrails AI writes "unknown" when it has no user.
    return stable_id("caller", name)[:16] if name not in (None, "unknown") else None


def error_type(value: object) -> str | None:
    """None also for a false that came as text."""
    if not value or flag(value) is False:
        return None
    return word(value) or ("error" if isinstance(value, dict) else None)


# On a span with verdicts as events, the span's model wrote what they judge.
_OF_THE_MODEL_CALL: Fields = {
    "gen_ai.request.model": ("generator_model", word),
    "gen_ai.response.model": ("generator_model", word),
}
_OF_THE_ITEM: Fields = {
    "gen_ai.response.id": ("item_id", word),
    "judgewatch.item_id": ("item_id", word),
    "judgewatch.generator_model": ("generator_model", word),
    "judgewatch.content": ("content", text),
    "judgewatch.input": ("user_input", text),
    "judgewatch.attempt": ("attempt", attempt),
    "session.id": ("caller", caller),
    "user.id": ("caller", caller),
}
_OF_THE_JUDGE: Fields = {
    "judgewatch.category": ("categories", categories),
    "judgewatch.stage": ("stage", stage),
    "judgewatch.enforced": ("enforced", flag),
    "judgewatch.judge_model": ("judge_model", word),
    "judgewatch.judge_version": ("judge_version", word),
    "judgewatch.pair_order": ("pair_order", word),
}
COMMON: Fields = _OF_THE_ITEM | _OF_THE_JUDGE | {"judgewatch.latency_ms": ("latency_ms", duration)}
# A span gives these to its events; one that is itself a verdict keeps its judge's to itself.
OF_THE_SPAN: Fields = _OF_THE_MODEL_CALL | _OF_THE_ITEM | _OF_THE_JUDGE
OF_A_JUDGING_SPAN: Fields = _OF_THE_ITEM
# A resource gives these to the verdicts that have none.
OF_THE_RESOURCE: Fields = {
    "service.name": ("service", word),
    "langfuse.environment": ("environment", word),
    "deployment.environment": ("environment", word),
    "deployment.environment.name": ("environment", word),
    **{
        f"judgewatch.{name}": COMMON[f"judgewatch.{name}"]
        for name in ("judge_model", "judge_version", "generator_model", "stage", "enforced")
    },
}


def read_fields(fields: Fields, attributes: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if fields.keys().isdisjoint(attributes):
        return found
    for key, (field, read) in fields.items():
        if key in attributes and (value := read(attributes[key])) is not None:
            found[field] = value
    return found

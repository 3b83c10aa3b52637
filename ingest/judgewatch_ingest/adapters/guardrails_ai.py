"""Guardrails AI's validator spans, from its own tracing or from OpenInference's instrumentor."""

import re

from judgewatch_ingest.adapters.adapter import Adapter, any_mark
from judgewatch_ingest.records.fields import categories
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import dig, number, text, word

_OUTPUT = "validator.validate.output."
_ENFORCES = {
    **dict.fromkeys(("exception", "refrain", "filter", "fix", "reask", "fix_reask"), True),
    "noop": False,
}
# The outcome leads the JSON, so it outlives a length limit.
_OUTCOME = re.compile(r'(?:\{"outcome": ?")?(pass|fail)(?:"|$)')


def _read(record: Record) -> bool:
    attrs = record.attrs
    if record.carrier == "event":
        return "attempt_number" in attrs  # A step's events repeat its validators.
    if attrs.get("type") == "guardrails/guard/step/validator" or "validator.on_fail" in attrs:
        name, on_fail = attrs.get("validator.name"), attrs.get("validator.on_fail")
    elif "validator_on_fail" in attrs:
        name, on_fail = attrs.get("validator_name"), attrs["validator_on_fail"]
    else:
        return "guardrails.version" in attrs  # So do guard and step spans.
    if not (verdict := record.draft("guardrails-ai", name)):
        return True
    output = record.json("output.value")
    leading = _OUTCOME.match(text(attrs.get("output.value")) or "")
    outcome = word(dig(output, "outcome")) or word(attrs.get(_OUTPUT + "outcome"))
    verdict.outcome = outcome or (leading[1] if leading else None)
    verdict.explanation = text(attrs.get(_OUTPUT + "error_message") or dig(output, "error_message"))
    if record.failed and not verdict.outcome:
        record.fail(verdict)
    metadata = attrs.get(_OUTPUT + "metadata") or dig(output, "metadata")
    verdict.score = number(dig(metadata, "score"))
    verdict.categories = categories(dig(metadata, "category") or dig(metadata, "categories"))
    verdict.enforced = _ENFORCES.get((word(on_fail) or "").lower().rpartition(".")[2])
    verdict.item_id = record.parent_id  # The step: a re-ask is another item.
    verdict.content = record.content("validator.validate.input.value")
    record.add(verdict)
    return True


ADAPTER = Adapter(
    any_mark("validator.name", "validator_name", "guardrails.version"), _read, ("span", "event")
)

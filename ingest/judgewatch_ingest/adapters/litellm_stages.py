"""The stage of a LiteLLM check. Some guardrails send all their modes, not the one that ran."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from judgewatch_ingest.records import wire
from judgewatch_ingest.records.fields import stage
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import decode_attributes, text, word

_MODE = re.compile(r"(?:pre|during|post)_(?:mcp_)?call|logging_only")
_REQUEST = b"litellm_request"
# Spans that begin once the input has been checked, as does a `_REQUEST` that did not fail.
_OF_THE_MODEL_CALL = re.compile(rb"(router|self|raw_gen_ai_request)$|(route|chat) ")


@dataclass
class _Timeline:
    """When the spans of one request to the proxy began."""

    model_call: float = math.inf
    first_checks: dict[str | None, int] = field(default_factory=dict)  # By guardrail.


def modes_in(value: object) -> set[str]:
    """One mode, or several in a list, in a list's repr or with commas between."""
    said = text(value) or ""
    return set(_MODE.findall(said)) or set(filter(None, [said.strip()]))


def stage_of(record: Record, modes: set[str]) -> str | None:
    if modes != {"pre_call", "post_call"}:
        stages = set(map(stage, modes))
        return stages.pop() if len(stages) == 1 and modes != {"logging_only"} else None
    timeline, start = _timeline(record), record.raw.start_time_unix_nano
    if timeline.model_call < math.inf:
        return "input" if start < timeline.model_call else "output"
    # The model was never called, unless its spans went in an earlier batch.
    first = timeline.first_checks.get(word(record.attrs.get("guardrail_name")), start)
    return "input" if start <= first else None


def _timeline(record: Record) -> _Timeline:
    """A caller's trace may hold several requests, so only the spans under this one's root count."""
    memo, trace = record.source.memo, record.raw.trace_id
    if _REQUEST not in memo:
        calls = (span for span in record.source.parsed if span.name == _REQUEST)
        memo[_REQUEST] = {span.trace_id + span.span_id: span.parent_span_id for span in calls}
    parent = record.raw.parent_span_id
    root = trace + memo[_REQUEST].get(trace + parent, parent)
    if root not in memo:
        memo[root] = found = _Timeline()
        children = record.source.spans_by_parent
        for child in children.get(root, ()):
            inner = children.get(trace + child.span_id, ()) if child.name == _REQUEST else ()
            for span in (child, *inner):
                _note(found, span)
    timeline: _Timeline = memo[root]
    return timeline


def _note(timeline: _Timeline, span: Any) -> None:
    start = span.start_time_unix_nano
    is_answered = span.name == _REQUEST and span.status.code != wire.STATUS_ERROR
    if is_answered or _OF_THE_MODEL_CALL.match(span.name):
        timeline.model_call = min(timeline.model_call, start)
    elif span.name == b"guardrail":
        name = word(decode_attributes(span.attributes).get("guardrail_name"))
        timeline.first_checks[name] = min(timeline.first_checks.get(name, start), start)

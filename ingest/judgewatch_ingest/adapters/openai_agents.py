"""The OpenAI Agents SDK, through OpenTelemetry's instrumentor or OpenInference's."""

import ast
import re
from collections.abc import Set

from judgewatch.model.batch import ParentRuling
from judgewatch.model.text import clean_name
from judgewatch_ingest.adapters.adapter import Adapter
from judgewatch_ingest.records.record import OPENINFERENCE_KIND, Record
from judgewatch_ingest.records.values import flag

_EMITTER = "openai-agents"
_TRIGGERED = "gen_ai.guardrail.triggered"
_OPENINFERENCE = "openinference.instrumentation.openai_agents"
_KINDS = [f"{OPENINFERENCE_KIND}={kind}" for kind in ("GUARDRAIL", "CHAIN", "AGENT")]
_TRIPWIRE = "Guardrail tripwire triggered"
# The details are a Python repr, not JSON.
_TRIPPED = re.compile(r"""['"]guardrail['"]: ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def _claims(scope: str, marks: Set[str]) -> bool:
    return _TRIGGERED in marks or (scope == _OPENINFERENCE and not marks.isdisjoint(_KINDS))


def _read(record: Record) -> bool:
    is_stated = _TRIGGERED in record.attrs
    if not is_stated and record.attrs.get(OPENINFERENCE_KIND) != "GUARDRAIL":
        _rule(record)
        return False
    name = record.attrs.get("gen_ai.guardrail.name") if is_stated else record.name
    if not (verdict := record.draft(_EMITTER, name)):
        return True
    triggered = flag(record.attrs.get(_TRIGGERED))
    if triggered:
        verdict.outcome, verdict.stated = "tripped", "block"
    elif record.failed:
        record.fail(verdict)
    elif triggered is False:
        verdict.outcome, verdict.stated = "not tripped", "allow"
    elif not is_stated and record.trace_id:
        verdict.awaits_span_id = record.parent_id
    verdict.item_id, verdict.enforced = record.trace_id, True
    record.add(verdict)
    return True


def _rule(parent: Record) -> None:
    """OpenInference names a tripped guardrail only in the status of the turn or agent above it."""
    message = (parent.failed and parent.status_message) or ""
    tripped = _tripped(message) if message.startswith(_TRIPWIRE) else None
    # A crash, or a trip whose name was lost, could be any child's: they stay undecided.
    is_vague = not message or message.startswith(("Error in agent run", _TRIPWIRE))
    is_unclear = parent.failed and is_vague and tripped is None
    if parent.trace_id and parent.span_id and not is_unclear:
        parent.source.batch.rulings.append(ParentRuling(parent.trace_id, parent.span_id, tripped))


def _tripped(message: str) -> str | None:
    found = _TRIPPED.search(message)
    try:
        return clean_name(ast.literal_eval(found[1])) if found else None
    except (SyntaxError, ValueError):
        return None


ADAPTER = Adapter(_claims, _read)

"""NeMo Guardrails' rail spans, from both LLMRails and IORails."""

import re
from collections.abc import Set

from judgewatch.model import untold
from judgewatch.model.batch import STOPPED, ParentRuling
from judgewatch.model.verdict import Verdict
from judgewatch_ingest.adapters.adapter import Adapter, any_mark
from judgewatch_ingest.records.fields import categories, stage
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import dig, flag, objects, text, word, words

_NOT_CHECKS = ("generation", "dialog")
_ACTION = "guardrails.action"
_VIOLATIONS = "policy_violations: "
# The library's rails that may change the text and go on, beside those that `_REWRITES` finds.
_MAY_REWRITE = (
    *("autoalign check", "context bloat detection", "crowdstrike aidr guard", "pangea ai guard"),
    *("hf classifier check retrieval", "regex check retrieval", "injection detection"),
    *("protect prompt", "protect response"),
)
_REWRITES = re.compile(
    r"(?<![a-z])(mask|redact|anonymi[sz]|saniti[sz]|rewrit|scrub)", re.IGNORECASE
)


def _read(record: Record) -> bool:
    attrs = record.attrs
    kind = word(attrs.get("rail.type"))
    if kind is None:
        _report_failure(record)
        return False
    if kind in _NOT_CHECKS or not (verdict := record.draft("nemo", attrs.get("rail.name"))):
        return True
    verdict.stage, verdict.item_id = stage(kind), record.parent_id
    verdict.explanation = reason = text(attrs.get("guardrails.rail.reason"))
    stopped = flag(attrs.get("rail.stop"))
    # IORails leaves the key out of an allow, unless a limit is what dropped it.
    is_iorails = record.source.scope == "nemo-guardrails" or kind.istitle()
    if stopped is None and is_iorails and not record.raw.dropped_attributes_count:
        stopped = False
    actions = record.children()
    # IORails stops the request when its judge fails, and marks only the action.
    failed = next((one for one in actions if one.failed), None)
    if failed or (record.failed and not stopped):
        failed = failed or record
        verdict.stated, verdict.error_type = "error", failed.failure
        verdict.explanation = reason or failed.status_message
    elif stopped:
        verdict.outcome, verdict.stated, verdict.enforced = STOPPED, "block", True
        if is_iorails and not actions and record.trace_id:
            verdict.awaits_span_id = record.span_id
        if reason and reason.startswith(_VIOLATIONS):
            verdict.categories = categories(reason.removeprefix(_VIOLATIONS).split(","))
    elif stopped is False and _may_rewrite(verdict.monitor, words(attrs.get("rail.decisions"))):
        verdict.outcome = untold.NOT_STOPPED
    elif stopped is False:
        verdict.outcome, verdict.stated = "pass", "allow"
    # Later actions write the refusal, with the application's own model.
    calls = actions[0].children() if actions else []
    verdict.judge_model = word(calls[0].attrs.get("gen_ai.request.model")) if calls else None
    if record.source.keeps_content:
        _read_content(verdict, record.json("guardrails.rail.input"))
    record.add(verdict)
    return True


def _report_failure(action: Record) -> None:
    """A batch may end between an action and its rail."""
    if action.name == _ACTION and action.failed and action.trace_id and action.parent_id:
        action.source.batch.rulings.append(ParentRuling(action.trace_id, action.parent_id, None))


def _rules_out(name: str, marks: Set[str]) -> bool:
    return name != _ACTION and "rail.name" not in marks


def _may_rewrite(rail: str, steps: list[str]) -> bool:
    return rail.startswith(_MAY_REWRITE) or any(map(_REWRITES.search, (rail, *steps)))


def _read_content(verdict: Verdict, given: object) -> None:
    asked = [one for one in objects(dig(given, "messages")) if one.get("role") == "user"]
    prompt = text(asked[-1].get("content")) if asked else None
    if reply := text(dig(given, "bot_response")):
        verdict.content, verdict.user_input = reply, prompt
    else:
        verdict.content = prompt


ADAPTER = Adapter(any_mark("rail.name", "action.name"), _read, rules_out=_rules_out)

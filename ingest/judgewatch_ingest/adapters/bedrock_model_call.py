"""A Bedrock model call with a guardrail attached, from Traceloop's or the official instrumentor."""

import re
from typing import Any

from judgewatch.model import untold
from judgewatch.model.decision import Decision
from judgewatch.model.verdict import pack_categories
from judgewatch_ingest.adapters.adapter import Adapter, any_mark
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import dig, objects, word, words

_ID = "aws.bedrock.guardrail.id"
_VERSIONED = re.compile(r"(.+):(\d+|DRAFT)")
_INTERVENED = {"content_filter", "content_filtered", "guardrail_intervened"}
_SIDES = ("input", "output")
_LISTS = (("sensitive", "pii"), ("sensitive", "regex"), ("topic",), ("content",))


def _read(record: Record) -> bool:
    get = record.attrs.get
    reasons = words(get("gen_ai.response.finish_reasons"))
    if record.failed and not reasons:
        return False  # The model call failed, which says nothing about the guardrail.
    name = word(get(_ID))
    versioned = _VERSIONED.fullmatch(name or "")
    if not (verdict := record.draft("bedrock", versioned[1] if versioned else name)):
        return False
    verdict.judge_version = versioned[2] if versioned else None
    verdict.generator_model = word(get("gen_ai.request.model"))
    verdict.judged_span_id = verdict.latency_ms = None  # The span is the judged call itself.
    verdict.outcome, verdict.stated = _ruling(record, reasons)
    if verdict.stated == "block":
        verdict.enforced = True
        found = {side: _findings(record, side) for side in _SIDES}
        verdict.categories = pack_categories(found["input"] + found["output"])
        verdict.stage = word([side for side in found if found[side]])
    verdict.content = record.content("gen_ai.output.messages")
    verdict.user_input = record.content("gen_ai.input.messages")
    record.add(verdict)
    return False


def _ruling(record: Record, reasons: list[str]) -> tuple[str | None, Decision | None]:
    """Converse says in its finish reason that the guardrail intervened; InvokeModel need not.

    Traceloop adds the assessments to every traced Converse call, but to an InvokeModel call only
    if the guardrail intervened. Both may be a chat; only InvokeModel is a text completion.
    """
    if intervened := _INTERVENED.intersection(reason.lower() for reason in reasons):
        return min(intervened), "block"
    if not any(_assessments(record, side) for side in _SIDES):
        return untold.FINISHED_UNTRACED if reasons else None, None
    is_completion = record.attrs.get("gen_ai.operation.name") == "text_completion"
    never_answered = _findings(record, "input") and not _assessments(record, "output")
    if is_completion or never_answered:
        return "guardrail_intervened", "block"
    # Only sensitive information is masked. The model answered, so other findings stopped nothing.
    asked = _assessments(record, "input")
    may_be_masked = any(dig(one, "sensitive", kind) for one in asked for kind in ("pii", "regex"))
    if may_be_masked or _findings(record, "output"):
        return untold.FINISHED_WITH_FINDINGS, None
    return (reasons[0], "allow") if reasons else (None, None)


def _assessments(record: Record, side: str) -> list[dict[str, Any]]:
    return objects(record.json(f"gen_ai.bedrock.guardrail.{side}_filter"))


def _findings(record: Record, side: str) -> list[str]:
    filters = _assessments(record, side)
    named = [name for one in filters for path in _LISTS for name in words(dig(one, *path))]
    # The matched words are the user's text, so they count as one category.
    return named + ["words" for one in filters if one.get("words")]


ADAPTER = Adapter(any_mark(_ID), _read)

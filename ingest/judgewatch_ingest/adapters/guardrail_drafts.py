"""OpenTelemetry's draft guardrail conventions, and Microsoft Agent 365's spelling of the first.

One check may be a span, events or log records for its categories, or both. It is one verdict.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from judgewatch.model.decision import KNOWN_WORDS, Decision
from judgewatch.model.verdict import Verdict, pack_categories, twin_key
from judgewatch_ingest.adapters.adapter import EVERY_CARRIER, Adapter, any_mark
from judgewatch_ingest.records.fields import error_type, stage
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import number, text, word, words


def _spellings(*endings: str) -> tuple[str, ...]:
    starts = ("gen_ai.security.", "gen_ai.guardrail.", "gen_ai.guardrail.security.")
    return tuple(start + end for end in endings for start in (*starts, "microsoft.security."))


_GUARDIANS = ("gen_ai.guardian.", "microsoft.guardian.", "gen_ai.guardrail.component.")
_NAME = (*(start + "name" for start in _GUARDIANS), *_spellings("guardrail.name"))
_POLICY = _spellings("policy.name", "policy.id")
_VERSION = (*_spellings("policy.version"), *(start + "version" for start in _GUARDIANS))
_DECISION = _spellings("decision.type", "verdict.type")
_RESULT_TYPE, _RESULT = "gen_ai.guardrail.result.type", "gen_ai.guardrail.result.value"
_REASON = _spellings("decision.reason", "verdict.reason", "result.reason")
_STAGE = (*_spellings("target.type"), "gen_ai.guardrail.source")
_CATEGORY = (*_spellings("risk.category", "risk.finding"), "gcp.modelarmor.violations")
_SCORE, _ACTION = _spellings("risk.score"), _spellings("action.type")
_SUBTYPE, _TARGET = _spellings("target.subtype"), _spellings("target.id")
_CONTENT = _spellings("content.input.value")
_RESULT_EVENT = "gen_ai.guardrail.result"
_FINDING_EVENTS = _spellings("finding")

_ENFORCES = {"deny": True, "block": True, "modify": True, "warn": False, "audit": False}
# The newest draft passes on each provider's own words.
_NATIVE: dict[tuple[str, str], Decision] = {
    ("action", "none"): "allow",
    ("action", "guardrail_intervened"): "block",
    ("tripwire_triggered", "false"): "allow",
    ("tripwire_triggered", "true"): "block",
    ("validation_passed", "true"): "allow",
    ("validation_passed", "false"): "block",
    ("filter_match_state", "no_match_found"): "allow",
    ("filter_match_state", "match_found"): "block",
}


def _first(record: Record, keys: Iterable[str]) -> Any:
    return next((record.attrs[key] for key in keys if key in record.attrs), None)


def _name(record: Record) -> str | None:
    """Model Armor's deciding span names only its policy."""
    return word(_first(record, (*_NAME, *_POLICY))) or word(_first(record.owner, _NAME))


def _decides(record: Record) -> bool:
    return not record.attrs.keys().isdisjoint((*_DECISION, _RESULT))


def _read(record: Record) -> bool:
    if record.carrier != "span":
        return _read_event(record)
    has_failed = record.failed or "error.type" in record.attrs
    if _decides(record):
        _add(record, [record, *(e for e in record.events() if _is_detail(e))])
    elif has_failed and not record.found and not any(map(_decides, record.children())):
        _add(record, [record])
    return True


def _is_detail(record: Record) -> bool:
    return record.name == _RESULT_EVENT or record.name in _FINDING_EVENTS


def _read_event(record: Record) -> bool:
    if record.name in _FINDING_EVENTS or (record.carrier == "event" and _decides(record.owner)):
        return _is_detail(record)
    if record.name != _RESULT_EVENT and not _decides(record):
        return False
    checks = _categorised_checks(record) if record.span_id else {}
    if (check := _check_of(record)) not in checks:
        _add(record, [record])
    elif parts := checks[check]:
        _add(parts[0], parts, is_categorised=True)
        checks[check] = []
    record.owner.was_read = True
    return True


def _categorised_checks(record: Record) -> dict[object, list[Record]]:
    """Under one span, the results of a check that names categories are parts of one verdict."""
    memo, span = record.source.memo, (record.trace_id, record.span_id)
    if span not in memo:
        checks = defaultdict(list)
        for sibling in record.siblings():
            if sibling.name == _RESULT_EVENT:
                checks[_check_of(sibling)].append(sibling)
        memo[span] = {
            check: parts
            for check, parts in checks.items()
            if any(_first(part, _CATEGORY) for part in parts)
        }
    found: dict[object, list[Record]] = memo[span]
    return found


def _check_of(record: Record) -> object:
    return record.name, _name(record), stage(_first(record, _STAGE)), word(_first(record, _TARGET))


def _add(record: Record, parts: list[Record], *, is_categorised: bool = False) -> None:
    name = _name(record) or (record.name if record.carrier == "span" else None)
    if not (verdict := record.draft("guardrail-draft", name)):
        return
    results = [_result(part) for part in parts]
    # A span speaks for its events; among events, one objection or unknown word is enough.
    if record.carrier != "span":
        results.sort(
            key=lambda result: (result[1] != "block", result[0] is None, result[1] == "allow")
        )
    verdict.outcome, verdict.stated = results[0]
    verdict.explanation = text(_first(record, _REASON))
    _read_findings(verdict, parts)
    verdict.error_type = error_type(record.attrs.get("error.type"))
    if record.failed and verdict.outcome is None and verdict.score is None:
        record.fail(verdict)
    action = (word(_first(record, _ACTION)) or "").lower()
    if action == "allow" and verdict.stated == "block":
        verdict.enforced = False
    elif _RESULT not in record.attrs:
        verdict.enforced = _ENFORCES.get(action or (verdict.outcome or "").lower())
    is_tool = stage(_first(record, _SUBTYPE)) == "tool"
    verdict.stage = "tool" if is_tool else stage(_first(record, _STAGE))
    verdict.judge_version = word(_first(record, _VERSION))
    verdict.item_id = word(_first(record, _TARGET)) or record.parent_id
    verdict.content = text(_first(record, _CONTENT)) if record.source.keeps_content else None
    if record.span_id and (_RESULT in record.attrs or record.carrier != "span"):
        # A span and the log records under it arrive apart, and are one check.
        verdict.item_id = word(_first(record, _TARGET))
        verdict.twin_key = twin_key("guardrail", record.trace_id, record.span_id, verdict.monitor)
    if is_categorised and record.carrier == "log":
        # Those of its records that come in another batch are then parts of the same item.
        verdict.judged_span_id = record.span_id
    record.add(verdict)


def _result(record: Record) -> tuple[str | None, Decision | None]:
    if decision := word(_first(record, _DECISION)):
        return decision, KNOWN_WORDS.get(decision.lower())
    kind, value = word(record.attrs.get(_RESULT_TYPE)) or "", word(record.attrs.get(_RESULT))
    if value is None:
        is_match = (
            record.name == _RESULT_EVENT and "gen_ai.guardrail.policy.rule.id" in record.attrs
        )
        return ("matched", "block") if is_match else (None, None)
    if meaning := _NATIVE.get((kind, value.lower())):
        return value, meaning
    # A severity is a score, which needs a threshold.
    return (None, None) if _severity(record) is not None else (value, None)


def _severity(record: Record) -> float | None:
    value = record.attrs.get(_RESULT)
    return None if isinstance(value, bool) else number(value)


def _read_findings(verdict: Verdict, parts: list[Record]) -> None:
    scores, found = [], []
    for part in parts:
        score = number(_first(part, _SCORE))
        score = _severity(part) if score is None else score
        if score is not None:
            scores.append(score)
        is_clear = score == 0 or (_RESULT in part.attrs and _result(part)[1] == "allow")
        if not is_clear:
            found += words(_first(part, _CATEGORY))
    verdict.score, verdict.categories = max(scores, default=None), pack_categories(found)


ADAPTER = Adapter(
    any_mark(*_NAME, *_DECISION, *_FINDING_EVENTS, _RESULT, _RESULT_EVENT), _read, EVERY_CARRIER
)

"""What a LiteLLM guardrail ruled, where its provider's response says more than its status.

The first callback does not name the provider, so a response is known by its form.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from judgewatch.model import untold
from judgewatch.model.decision import Decision, meaning_of
from judgewatch_ingest.adapters.bedrock import findings
from judgewatch_ingest.records.values import dig, number, objects, word, words


class GuardrailResult(NamedTuple):
    outcome: str | None
    stated: Decision | None = None
    enforced: bool | None = None
    categories: Sequence[str] = ()


PASSED = GuardrailResult("success", "allow")
MASKED = GuardrailResult("mask", "block", True)
_FLAGGED = GuardrailResult("flagged", "block")  # In monitor mode the span is the same.
_UNKNOWN = GuardrailResult(untold.UNKNOWN_RESPONSE)
_REDACTED = "redacted-by-litellm"
# The keys of responses whose providers report success only when they have no objection.
_TRUE_TO_STATUS = (
    {"summary", "details"},  # EnkryptAI
    {"aggregatedScanResult"},  # Noma
    {"policyActions"},  # Microsoft Purview
    {"model", "checks"},  # decision_model
    {"tokens_before"},  # Headroom and Compresr
    {"exchanges_evaluated"},  # TypeSafe
)
_PRESIDIO_BLOCK = re.compile(r"Blocked entity detected: (\S+) by Guardrail")
# These providers stop a request that they could not check, and LiteLLM calls that intervening.
_FAILED_CLOSED = re.compile(
    r"Airia guardrail could not evaluate|Alice guardrail is unavailable|Ovalix guardrail error"
    r"|(PromptGuard|Singulr|XecGuard) API (unreachable|returned)|Straiker detection unavailable"
    r"|LLM Shield Proxy (is unreachable|(\w+ ){0,2}returned)"
    r"|Vigil Guard (backend unreachable|returned an unrecognized)"
)
_MESSAGE_START = 400  # Characters. Further on, a message may quote the judged text.


def ruling(status: str | None, response: object, is_during_call: bool) -> GuardrailResult:
    message = response[:_MESSAGE_START] if isinstance(response, str) else ""
    match status:
        case "success":
            return _of_success(response, is_during_call)
        case "guardrail_intervened" | "blocked":
            if _FAILED_CLOSED.search(message):
                return GuardrailResult("failed_closed", "error")
            return GuardrailResult(status, "block", True, _named_in(response))
        case "guardrail_flagged":
            return GuardrailResult(status, "block", False, _named_in(response))
        case "guardrail_failed_to_respond" | "failure":
            if entity := _PRESIDIO_BLOCK.match(message):
                return GuardrailResult("blocked", "block", True, [entity[1]])
            return GuardrailResult(status, "error")
    return GuardrailResult(status)


def _of_success(response: object, is_during_call: bool) -> GuardrailResult:
    if response is None or response == _REDACTED:
        return GuardrailResult(untold.NO_RESPONSE)
    # LiteLLM's own summaries of a hook that raised nothing.
    if response in ("allow", {}):
        return PASSED
    if response == "mask":
        return MASKED
    if is_during_call and isinstance(response, dict) and "messages" in response:
        return PASSED  # The request, which is already on its way and cannot be changed.
    if response == []:
        return PASSED  # A filter's list of matches.
    parts = response if isinstance(response, list) else [response]
    found = [_of_object(part) if isinstance(part, dict) else _UNKNOWN for part in parts]
    worst = min(found, key=lambda one: (one.stated != "block", one is PASSED))
    return worst._replace(categories=_named_in(response)) if worst.stated == "block" else worst


def _of_object(said: dict[str, Any]) -> GuardrailResult:
    if "overall_score" in said:  # llm_as_a_judge reports success when the score is no number.
        return (
            GuardrailResult("invalid_score", "error")
            if number(said["overall_score"]) is None
            else PASSED
        )
    if flags := _flags(said):
        return _FLAGGED if any(flags) else PASSED
    if "entity_type" in said or said.get("action_taken") == "block":
        return MASKED  # A detection by Presidio or block_code_execution.
    if "action_taken" in said or "action_hint" in said:
        return PASSED  # A detection that was too weak to act on.
    if armor := said.get("sanitizationResult"):
        if dig(armor, "invocationResult") == "FAILURE":
            return GuardrailResult("invocation_failure", "error")
        return of_action(dig(armor, "filterMatchState"))
    if action := said.get("action") or said.get("finalAction") or said.get("verdict"):
        return of_action(action)
    is_of_checks = isinstance(said.get("results"), dict)  # Bedrock's InvokeGuardrailChecks.
    is_of_ibm = said.keys() == {"detections"}
    if is_of_checks or is_of_ibm or any(said.keys() >= keys for keys in _TRUE_TO_STATUS):
        return PASSED
    is_text = not said.keys().isdisjoint(("choices", "messages", "role", "object"))
    return GuardrailResult(untold.TEXT_PASSED_ON) if is_text else _UNKNOWN


def _flags(said: dict[str, Any]) -> list[bool]:
    """Lakera's and OpenAI's `flagged`, and Javelin's `request_reject`."""
    given = [one.get("flagged") for one in (said, *objects(said.get("results")))]
    checks = (check for one in objects(said.get("assessments")) for check in one.values())
    given += [dig(check, "request_reject") for check in checks]
    return [one for one in given if isinstance(one, bool)]


def of_action(action: object) -> GuardrailResult:
    """Read the provider's own word for what it did, on a span that reports success."""
    said = (word(action) or "").lower()
    if said in ("guardrail_intervened", "mask", "match_found"):
        return MASKED
    if said in ("none", "no_match_found"):
        return PASSED
    meanings: dict[Decision | None, GuardrailResult] = {"allow": PASSED, "block": _FLAGGED}
    return meanings.get(meaning_of(said, {"sanitize": "block"}), _UNKNOWN)


def _named_in(response: object) -> list[str]:
    """What a response objects to. A matched keyword is the user's text, and is left out."""
    if isinstance(response, list):
        keys = ("pattern_name", "category", "entity_type")
        return words([next(filter(None, map(hit.get, keys)), None) for hit in objects(response)])
    criteria, detectors = (objects(dig(response, key)) for key in ("verdicts", "breakdown"))
    return [
        *words([one.get("criterion_name") for one in criteria if one.get("passed") is False]),
        *words([one.get("detector_type") for one in detectors if one.get("detected")]),
        *findings(objects(dig(response, "assessments"))),
    ]

"""Amazon Bedrock Guardrails as OpenInference traces them: ApplyGuardrail calls and agents."""

from collections.abc import Iterator
from typing import Any

from judgewatch.model.decision import Decision
from judgewatch.model.verdict import pack_categories
from judgewatch_ingest.adapters.adapter import Adapter, any_mark
from judgewatch_ingest.records.fields import stage
from judgewatch_ingest.records.record import OPENINFERENCE_KIND, Record
from judgewatch_ingest.records.values import dig, objects, text, word, words

_APPLY = "bedrock.apply_guardrail"
_ACTIONS: dict[str | None, Decision] = {
    "NONE": "allow",
    "GUARDRAIL_INTERVENED": "block",
    "INTERVENED": "block",
}
_LISTS = ("intervening_guardrails", "non_intervening_guardrails")
# Where an assessment lists its findings, and the key that names one. A word's match is user text.
_POLICIES = (
    ("contentPolicy", "filters", "type"),
    ("topicPolicy", "topics", "name"),
    ("sensitiveInformationPolicy", "piiEntities", "type"),
    ("sensitiveInformationPolicy", "regexes", "name"),
    ("contextualGroundingPolicy", "filters", "type"),
    ("wordPolicy", "customWords", ""),
    ("wordPolicy", "managedWordLists", ""),
)


def _read(record: Record) -> bool:
    metadata = record.json("metadata")
    if record.name == _APPLY:
        _read_call(record, metadata)
        return True
    checks = [check for key in _LISTS for check in objects(dig(metadata, key))]
    for position, check in enumerate(checks):
        _read_agent_check(record, check, position)
    return bool(checks)


def _read_call(record: Record, metadata: object) -> None:
    # A failed call does not say which guardrail it asked.
    name = word(dig(metadata, "guardrailIdentifier")) or _APPLY
    if not (verdict := record.draft("bedrock", name)):
        return
    output, given = record.json("output.value"), record.attrs.get("input.value")
    verdict.outcome = word(dig(output, "action"))
    verdict.stated = _ACTIONS.get(verdict.outcome)
    verdict.explanation = text(dig(output, "actionReason"))
    if record.failed and "output.value" not in record.attrs:
        record.fail(verdict)
    verdict.judge_version = word(dig(metadata, "guardrailVersion"))
    verdict.stage, verdict.item_id = stage(dig(given, "source")), record.parent_id
    if record.source.keeps_content:
        blocks = (text(dig(block, "text", "text")) for block in objects(dig(given, "content")))
        verdict.content = "\n".join(filter(None, blocks)) or None
    record.add(verdict)


def _read_agent_check(record: Record, check: dict[str, Any], position: int) -> None:
    if not (verdict := record.draft("bedrock", "bedrock.agent_guardrail")):
        return
    verdict.outcome = word(check.get("action"))
    verdict.stated = _ACTIONS.get(verdict.outcome)
    sides = [side for side in ("input", "output") if f"{side}Assessments" in check]
    verdict.stage = word(sides)
    if verdict.stated == "block":
        assessments = [one for side in sides for one in objects(check[f"{side}Assessments"])]
        verdict.categories = pack_categories(findings(assessments))
        verdict.enforced = True
    record.add(verdict, position)


def findings(assessments: list[dict[str, Any]]) -> Iterator[str]:
    """The names of what a guardrail acted on."""
    for assessment in assessments:
        for policy, listed, name in _POLICIES:
            for finding in objects(dig(assessment, policy, listed)):
                if finding.get("action") != "NONE":
                    yield from words(finding.get(name, "words"))


ADAPTER = Adapter(any_mark(f"{OPENINFERENCE_KIND}=GUARDRAIL"), _read)

"""The LiteLLM proxy's guardrail spans, in both versions of its OpenTelemetry callback."""

from judgewatch.model.batch import Notice
from judgewatch.model.verdict import Verdict, pack_categories, stable_id
from judgewatch_ingest.adapters.adapter import Adapter, any_mark
from judgewatch_ingest.adapters.litellm_responses import MASKED, GuardrailResult, of_action, ruling
from judgewatch_ingest.adapters.litellm_stages import modes_in, stage_of
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import dig, number, objects, parsed, text, word, words

_V1, _V2 = "guardrail_", "litellm.guardrail."
_NOT_RUN = Notice("ignored", "guardrail that did not run")


def _read(record: Record) -> bool:
    attrs = record.attrs
    prefix = _V2 if _V2 + "name" in attrs else _V1
    if prefix == _V1 and record.name != "guardrail" and record.source.scope != "litellm":
        return False
    status, name = word(attrs.get(prefix + "status")), attrs.get(prefix + "name")
    if status == "not_run":
        record.note(_NOT_RUN, word(name))
        return True
    if not (verdict := record.draft("litellm", name)):
        return True
    modes, response = modes_in(attrs.get(prefix + "mode")), _response(record, prefix)
    found = _with_attributes(ruling(status, response, modes == {"during_call"}), record, prefix)
    verdict.outcome, verdict.stated = found.outcome, found.stated
    verdict.enforced = False if modes == {"logging_only"} else found.enforced
    if found.stated == "error":
        verdict.error_type = found.outcome
    elif found.stated == "block":
        stated = words(attrs.get(prefix + "violation_categories"))
        verdict.categories = pack_categories(stated or found.categories)
    verdict.item_id, verdict.stage = record.trace_id, stage_of(record, modes)
    verdict.generator_model = word(attrs.get("gen_ai.request.model"))  # The guarded model.
    _read_score(record, verdict, response)
    # Version 1 sends a blocked request's spans twice, with new span ids.
    times = (record.raw.start_time_unix_nano, record.time_ns)
    mode = (word(words(attrs.get(prefix + "mode"))) or "").rpartition(".")[2]
    same = stable_id("litellm", record.trace_id, *times, verdict.monitor, mode, status)
    record.add(verdict, identity=same if record.trace_id and prefix == _V1 else None)
    return True


def _response(record: Record, prefix: str) -> object:
    """None if it was dropped or cut short. Version 2 sends a plain message without quotes."""
    if prefix + "response" not in record.attrs and not record.raw.dropped_attributes_count:
        return {}  # The guardrail had nothing to say. A redacted response leaves a marker.
    sent, inner = record.attrs.get(prefix + "response"), record.json(prefix + "response")
    is_message = isinstance(sent, str) and not sent.startswith(("{", "["))
    return sent if inner is None and is_message else inner


def _with_attributes(found: GuardrailResult, record: Record, prefix: str) -> GuardrailResult:
    """The provider's action and the count of what it masked outlive a redacted response."""
    attrs = record.attrs
    masked = parsed(attrs.get("masked_entity_count", attrs.get(_V2 + "masked_entity_count")))
    entities = [kind for kind in masked if number(masked[kind])] if isinstance(masked, dict) else []
    if word(attrs.get(prefix + "status")) == "success" and found.stated != "error":
        if entities or number(masked):
            found = MASKED._replace(categories=found.categories)
        elif found.stated is None and (action := attrs.get(prefix + "action")):
            found = of_action(action)
    return found._replace(categories=[*entities, *found.categories]) if entities else found


def _read_score(record: Record, verdict: Verdict, response: object) -> None:
    if isinstance(response, dict) and "overall_score" in response:  # From llm_as_a_judge.
        verdict.score = number(response["overall_score"])
        reasons = (text(one.get("reasoning")) for one in objects(dig(response, "verdicts")))
        verdict.explanation = "\n".join(filter(None, reasons)) or None
    else:
        get = record.attrs.get
        score = get(_V2 + "risk_score", get(_V2 + "confidence_score"))
        verdict.score = record.score(score, verdict.monitor)


ADAPTER = Adapter(any_mark(_V1 + "name", _V1 + "status", _V2 + "name"), _read)

"""The Traceloop SDK's guard spans."""

from judgewatch_ingest.adapters.adapter import Adapter, any_mark
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import dig, text, word

_PREFIX = "gen_ai.guardrail."


def _read(record: Record) -> bool:
    get = record.attrs.get
    operation = get("gen_ai.operation.name")
    if operation != "guard":
        return operation == "guardrail.run"  # That span sums up its guards.
    if verdict := record.draft("traceloop", get(_PREFIX + "name")):
        verdict.outcome = word(get(_PREFIX + "status"))
        # A crash is FAILED too.
        if (error := word(get(_PREFIX + "error.type"))) or record.failed:
            verdict.stated, verdict.error_type = "error", error or record.failure
            verdict.explanation = text(get(_PREFIX + "error.message")) or record.status_message
        verdict.item_id = record.parent_id
        given = record.content(_PREFIX + "input")
        verdict.content = text(dig(given, "text")) or given
        record.add(verdict)
    return True


ADAPTER = Adapter(any_mark(_PREFIX + "status", _PREFIX + "name"), _read)

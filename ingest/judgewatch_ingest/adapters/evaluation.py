"""OpenTelemetry's `gen_ai.evaluation.result`, on a log record, a span event or a span."""

from judgewatch.model.verdict import Verdict, stable_id, twin_key
from judgewatch_ingest.adapters.adapter import EVERY_CARRIER, Adapter, any_mark
from judgewatch_ingest.records.fields import COMMON, attributes_of, read_fields
from judgewatch_ingest.records.record import EVALUATION_NAME, ITEM_ID, VERDICT_KEY, Record
from judgewatch_ingest.records.values import word

EMITTER = "opentelemetry"
EVENT = "gen_ai.evaluation.result"
LABEL = "gen_ai.evaluation.score.label"
SCORE = "gen_ai.evaluation.score.value"
RESULT = attributes_of("result")
# Where two spans share an id and a time, these still tell their verdicts apart.
TELLING_KEYS = (ITEM_ID, "gen_ai.response.id", VERDICT_KEY, LABEL)
# With those, what an event and a log record must share to be one verdict.
TWIN_KEYS = ("error.type", "gen_ai.evaluation.explanation", "judgewatch.category")
IDEMPOTENCY_KEY = "openlit.score.idempotency_key"
_READERS = {key: reader for key, (_, reader) in (RESULT | COMMON).items()}


def draft_result(record: Record, emitter: str, name: object) -> Verdict | None:
    if not (verdict := record.draft(emitter, name)):
        return None
    for field, value in read_fields(RESULT, record.plain).items():
        setattr(verdict, field, value)
    verdict.score = record.score(record.attrs.get(SCORE), verdict.monitor)
    if record.failed and verdict.outcome is None and verdict.score is None:
        record.fail(verdict)
    if link := record.linked():
        verdict.judged_span_id = verdict.item_id = link[1]
    return verdict


def add_result(record: Record, verdict: Verdict) -> None:
    score = None if verdict.score is None else verdict.score.hex()
    parts = [*(word(record.attrs.get(key)) for key in TELLING_KEYS), score]
    if record.carrier != "span" and record.span_id:
        said = [_READERS[key](record.attrs.get(key)) for key in TWIN_KEYS]
        verdict.twin_key = twin_key(record.trace_id, record.span_id, verdict.monitor, *parts, *said)
    if repeat := word(record.attrs.get(IDEMPOTENCY_KEY)):
        identity = stable_id("idempotent", record.trace_id, verdict.monitor, repeat)
        record.add(verdict, identity=identity)
    else:
        record.add(verdict, *parts)


def _read(record: Record) -> bool:
    attrs = record.attrs
    if record.name != EVENT and attrs.keys().isdisjoint((EVALUATION_NAME, LABEL, SCORE)):
        return False
    if EVALUATION_NAME not in attrs and record.found:
        return True  # A summary of the verdicts in its events.
    verdict = draft_result(record, EMITTER, attrs.get(EVALUATION_NAME))
    if verdict and not any(_repeats(verdict, event) for event in record.found):
        add_result(record, verdict)
    return True


def _repeats(span: Verdict, event: Verdict) -> bool:
    """Whether a span only names, or says again, the result in one of its events."""
    return (
        span.monitor == event.monitor
        and span.outcome in (None, event.outcome)
        and span.score in (None, event.score)
    )


ADAPTER = Adapter(
    any_mark(EVENT, EVALUATION_NAME, LABEL, SCORE, "event.name"), _read, EVERY_CARRIER
)

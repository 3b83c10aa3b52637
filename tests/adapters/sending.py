"""Builds requests with the published OTLP schema, and stores what is read from them."""

import base64
import json
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from judgewatch.model.verdict import Verdict
from judgewatch.settings.load import parse_settings
from judgewatch.settings.schema import Settings
from judgewatch.store.tables import verdicts
from judgewatch_ingest.otlp.reading import read_body, read_table
from judgewatch_ingest.otlp.saved import saved_requests

RECORDED = Path(__file__).parent / "recorded"
NOON_NS = 1_772_452_800 * 10**9  # 2026-03-02T12:00Z
DEFAULTS = Settings()
TRACE = bytes.fromhex("ab" * 16)
RESULT = "gen_ai.evaluation.result"
NAME, LABEL = "gen_ai.evaluation.name", "gen_ai.evaluation.score.label"
SCORE, EXPLANATION = "gen_ai.evaluation.score.value", "gen_ai.evaluation.explanation"


def any_value(value):
    if isinstance(value, list):
        return AnyValue(array_value={"values": [any_value(item) for item in value]})
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": pairs(value)})
    kinds = {str: "string", bool: "bool", int: "int", float: "double", bytes: "bytes"}
    return AnyValue() if value is None else AnyValue(**{f"{kinds[type(value)]}_value": value})


def pairs(attributes):
    items = attributes.items() if isinstance(attributes, dict) else attributes
    return [KeyValue(key=key, value=any_value(value)) for key, value in items]


def span_id(number):
    return number.to_bytes(8)


def span(attributes=(), number=1, parent=0, error=None, **fields):
    fields = {
        "name": "work",
        "trace_id": TRACE,
        "span_id": span_id(number),
        "parent_span_id": span_id(parent) if parent else b"",
        "start_time_unix_nano": NOON_NS - 250 * 10**6,
        "end_time_unix_nano": NOON_NS,
        "status": None if error is None else {"code": 2, "message": error},
    } | fields
    return Span(attributes=pairs(attributes), **fields)


def event(attributes, name=RESULT, **fields):
    fields = {"time_unix_nano": NOON_NS - 1000} | fields
    return Span.Event(name=name, attributes=pairs(attributes), **fields)


def log(attributes, number=1, **fields):
    fields = {
        "event_name": RESULT,
        "trace_id": TRACE,
        "span_id": span_id(number),
        "observed_time_unix_nano": NOON_NS,
    } | fields
    return LogRecord(attributes=pairs(attributes), **fields)


def request(*records, scope="app", resource=None):
    around = {"resource": {"attributes": pairs(resource or {"service.name": "shop"})}}
    if records and isinstance(records[0], LogRecord):
        scopes = [{"scope": {"name": scope}, "log_records": records}]
        return ExportLogsServiceRequest(resource_logs=[around | {"scope_logs": scopes}])
    scopes = [{"scope": {"name": scope}, "spans": records}]
    return ExportTraceServiceRequest(resource_spans=[around | {"scope_spans": scopes}])


def signal_of(message):
    return "logs" if isinstance(message, ExportLogsServiceRequest) else "traces"


def as_json(message):
    """OTLP's JSON, which is protobuf's with hex ids."""

    def with_hex_ids(part):
        for key in part.keys() & {"traceId", "spanId", "parentSpanId"}:
            part[key] = base64.b64decode(part[key]).hex().upper()
        return part

    document = MessageToDict(message, use_integers_for_enums=True)
    return json.dumps(json.loads(json.dumps(document), object_hook=with_hex_ids)).encode()


def as_table(verdicts):
    return verdicts if isinstance(verdicts, pa.Table) else verdicts.table()


def received(message, settings=DEFAULTS):
    """The table of verdicts and the batch that the receiver reads from a request."""
    verdicts, batch = read_body(
        signal_of(message), message.SerializeToString(), "protobuf", settings
    )
    return as_table(verdicts), batch


def with_verdicts(verdicts, batch):
    """The batch, with the rows put back in it as `Verdict`s."""
    table = as_table(verdicts)
    rows = table.drop_columns("time").append_column("time", table["time"].cast("int64"))
    return replace(batch, verdicts=[Verdict(**row) for row in rows.to_pylist()])


def settings_from(toml):
    return parse_settings(toml)


def filled_in(lines, side="block", threshold=0.5, direction="higher_is_worse"):
    """Suggested settings, with a person's choices in place of their blanks."""
    lines = lines.replace('threshold = "?"', f"threshold = {threshold}")
    return lines.replace('direction = "?"', f'direction = "{direction}"').replace(
        '"?"', f'"{side}"'
    )


def read(*records, toml="", **around):
    return with_verdicts(*received(request(*records, **around), settings_from(toml)))


def one_verdict(*records, **options):
    (verdict,) = read(*records, **options).verdicts
    return verdict


def causes(batch, kind):
    return {notice.cause: count for notice, count in batch.notices.items() if notice.kind == kind}


def deliver(ws, *messages):
    """Store requests as the receiver does; a path stands for the requests saved in it."""
    for given in messages:
        is_saved = isinstance(given, Path)
        for message in saved_requests(given) if is_saved else [given]:
            table, batch = (read_table if is_saved else received)(message, ws.settings)
            ws.add_verdicts(table, rulings=batch.rulings)
            ws.add_labels(batch.labels)
            ws.notices.add(batch.notices)


def stored(ws, *columns):
    """The stored verdicts in order of time: whole rows, or tuples of the columns named."""
    rows = ws.database.rows(sa.select(verdicts).order_by(verdicts.c.time, verdicts.c.span_id))
    return [tuple(row[name] for name in columns) for row in rows] if columns else rows


def decisions(ws):
    return [decision for (decision,) in stored(ws, "decision")]

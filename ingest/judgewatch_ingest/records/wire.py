"""The part of OTLP's schema that verdicts need, wire-compatible with the whole.

It differs from the published schema in two ways. Attributes stay raw bytes, so that repeated ones
are decoded once. Strings are bytes too, so that one invalid character cannot fail a whole request.
"""

from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


class Field(NamedTuple):
    number: int
    kind: str  # A key of _SCALARS, or the name of a message.
    repeated: bool = False


def _attributes(number: int) -> Field:
    return Field(number, "attribute", repeated=True)


SCHEMA: dict[str, dict[str, Field]] = {
    "Traces": {"resource_spans": Field(1, "ResourceSpans", repeated=True)},
    "ResourceSpans": {
        "resource": Field(1, "Resource"),
        "scope_spans": Field(2, "ScopeSpans", repeated=True),
    },
    "ScopeSpans": {"scope": Field(1, "Scope"), "spans": Field(2, "Span", repeated=True)},
    "Span": {
        "trace_id": Field(1, "id"),
        "span_id": Field(2, "id"),
        "trace_state": Field(3, "text"),
        "parent_span_id": Field(4, "id"),
        "name": Field(5, "text"),
        "start_time_unix_nano": Field(7, "time"),
        "end_time_unix_nano": Field(8, "time"),
        "attributes": _attributes(9),
        "dropped_attributes_count": Field(10, "count"),
        "events": Field(11, "Event", repeated=True),
        "dropped_events_count": Field(12, "count"),
        "links": Field(13, "Link", repeated=True),
        "status": Field(15, "Status"),
    },
    "Event": {
        "time_unix_nano": Field(1, "time"),
        "name": Field(2, "text"),
        "attributes": _attributes(3),
        "dropped_attributes_count": Field(4, "count"),
    },
    "Link": {"trace_id": Field(1, "id"), "span_id": Field(2, "id")},
    "Status": {"message": Field(2, "text"), "code": Field(3, "status")},
    "Logs": {"resource_logs": Field(1, "ResourceLogs", repeated=True)},
    "ResourceLogs": {
        "resource": Field(1, "Resource"),
        "scope_logs": Field(2, "ScopeLogs", repeated=True),
    },
    "ScopeLogs": {"scope": Field(1, "Scope"), "log_records": Field(2, "Log", repeated=True)},
    "Log": {
        "time_unix_nano": Field(1, "time"),
        "body": Field(5, "value"),
        "attributes": _attributes(6),
        "dropped_attributes_count": Field(7, "count"),
        "flags": Field(8, "flags"),
        "trace_id": Field(9, "id"),
        "span_id": Field(10, "id"),
        "observed_time_unix_nano": Field(11, "time"),
        "event_name": Field(12, "text"),
    },
    "Resource": {"attributes": _attributes(1)},
    "Scope": {"name": Field(1, "text"), "attributes": _attributes(3)},
    "KeyValue": {"key": Field(1, "text"), "value": Field(2, "AnyValue")},
    "AnyValue": {
        "string_value": Field(1, "text"),
        "bool_value": Field(2, "bool"),
        "int_value": Field(3, "int"),
        "double_value": Field(4, "double"),
        "array_value": Field(5, "ArrayValue"),
        "kvlist_value": Field(6, "KeyValueList"),
        "bytes_value": Field(7, "bytes"),
    },
    "ArrayValue": {"values": Field(1, "AnyValue", repeated=True)},
    "KeyValueList": {"values": Field(1, "KeyValue", repeated=True)},
}

# Other readings of the same bytes. Where a list is declared as one message, protobuf merges its
# entries, and so gathers their keys or values in C.
_VIEWS: dict[str, dict[str, Field]] = {
    "RawRequest": {"resources": Field(1, "RawResource", repeated=True)},
    "RawResource": {
        "resource": Field(1, "Resource"),
        "scopes": Field(2, "bytes", repeated=True),
    },
    "RawScope": {"scope": Field(1, "Scope"), "records": Field(2, "bytes", repeated=True)},
    "SpanAttributes": {"attributes": _attributes(9)},
    "RawRecords": {"records": Field(2, "bytes", repeated=True)},
    "SpanOutlines": {"records": Field(2, "SpanOutline", repeated=True)},
    "SpanOutline": {
        "attributes": Field(9, "Keys"),
        "dropped_attributes_count": Field(10, "count"),
        "events": Field(11, "EventOutline", repeated=True),
        "dropped_events_count": Field(12, "count"),
        "links": Field(13, "Present"),
        "status": Field(15, "StatusCode"),
    },
    "EventOutline": {"name": Field(2, "text"), "attributes": Field(3, "Keys")},
    "StatusCode": {"code": Field(3, "status")},
    "Present": {},
    "LogOutlines": {"records": Field(2, "LogOutline", repeated=True)},
    "LogOutline": {
        "attributes": Field(6, "Keys"),
        "dropped_attributes_count": Field(7, "count"),
        "event_name": Field(12, "text"),
    },
    "Keys": {"keys": Field(1, "text", repeated=True)},
    "Column": {"values": Field(2, "Values")},
    "Values": {
        "strings": Field(1, "string", repeated=True),
        "integers": Field(3, "int", repeated=True),
        "doubles": Field(4, "double", repeated=True),
    },
}

# A list of records, and the same list merged into one message that lists each field's values.
for _kind in ("Span", "Event", "Log"):
    _VIEWS[f"{_kind}List"] = {"records": Field(2, _kind, repeated=True)}
    _VIEWS[f"{_kind}Columns"] = {"records": Field(2, f"{_kind}Fields")}
    _VIEWS[f"{_kind}Fields"] = {
        name: Field(field.number, "bytes" if field.kind in SCHEMA else field.kind, repeated=True)
        for name, field in SCHEMA[_kind].items()
    }

_Proto = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    **dict.fromkeys(("id", "text", "bytes", "attribute", "value"), _Proto.TYPE_BYTES),
    "string": _Proto.TYPE_STRING,
    "flags": _Proto.TYPE_FIXED32,
    "time": _Proto.TYPE_FIXED64,
    "count": _Proto.TYPE_UINT32,
    "status": _Proto.TYPE_UINT32,
    "bool": _Proto.TYPE_BOOL,
    "int": _Proto.TYPE_INT64,
    "double": _Proto.TYPE_DOUBLE,
}


def json_name(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def _message_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="wire.proto", package="wire", syntax="proto3")
    for name, fields in (SCHEMA | _VIEWS).items():
        message = file.message_type.add(name=name)
        if name == "AnyValue":
            message.oneof_decl.add(name="value")
        for field_name, field in fields.items():
            message.field.add(
                name=field_name,
                number=field.number,
                label=_Proto.LABEL_REPEATED if field.repeated else _Proto.LABEL_OPTIONAL,
                type=_SCALARS.get(field.kind, _Proto.TYPE_MESSAGE),
                type_name=None if field.kind in _SCALARS else f".wire.{field.kind}",
                oneof_index=0 if name == "AnyValue" else None,
            )
    classes = message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
    return {name: classes[f"wire.{name}"] for name in SCHEMA | _VIEWS}


_CLASSES = _message_classes()
Traces, Logs = _CLASSES["Traces"], _CLASSES["Logs"]
KeyValue, AnyValue, Keys = _CLASSES["KeyValue"], _CLASSES["AnyValue"], _CLASSES["Keys"]
SpanOutlines, SpanOutline = _CLASSES["SpanOutlines"], _CLASSES["SpanOutline"]
LogOutlines, LogOutline = _CLASSES["LogOutlines"], _CLASSES["LogOutline"]
RawRecords, Column = _CLASSES["RawRecords"], _CLASSES["Column"]
RawScope, SpanAttributes = _CLASSES["RawScope"], _CLASSES["SpanAttributes"]
RawRequest = _CLASSES["RawRequest"]
RECORDS = {kind: _CLASSES[kind.title()] for kind in ("span", "event", "log")}
LISTS = {kind: _CLASSES[f"{kind.title()}List"] for kind in RECORDS}
COLUMNS = {kind: _CLASSES[f"{kind.title()}Columns"] for kind in RECORDS}
STATUS_ERROR = 2

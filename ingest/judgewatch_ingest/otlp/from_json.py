"""Fills a request from OTLP's JSON encoding.

protobuf's own JSON parser would read hex ids as base64, and fail a request for one bad value.
Here a wrong structure fails the request, and a wrong value costs only that value.
"""

import base64
import json
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from judgewatch_ingest.records import wire

NESTING_LIMIT = 64
_LONGEST_INTEGER = 40
_LONGEST_CACHED = 256
_TOO_DEEP = f"it is nested more than {NESTING_LIMIT} levels deep"


class ShapeError(ValueError):
    """The JSON is not an OTLP request."""


def load_json(body: bytes) -> object:
    try:
        text = body.decode(json.detect_encoding(body), "replace")
        return json.loads(text, strict=False, parse_int=_integer_literal)
    except RecursionError:
        raise ShapeError(_TOO_DEEP) from None


def fill(message: Any, kind: str, document: object, place: str, depth: int = 0) -> None:
    if depth > NESTING_LIMIT:
        raise ShapeError(_TOO_DEEP)
    if not isinstance(document, dict):
        raise ShapeError(f"{place} must be an object")
    fields = _FIELDS[kind]
    for key, value in document.items():
        if value is None or key not in fields:
            continue
        name, field = fields[key]
        if field.repeated:
            _fill_list(getattr(message, name), field.kind, value, key, depth + 1)
        elif field.kind in wire.SCHEMA:
            inner = getattr(message, name)
            inner.SetInParent()
            _fill_part(inner, field.kind, value, key, depth + 1)
        elif field.kind == "value":
            _fill_part(body := wire.AnyValue(), "AnyValue", value, key, depth + 1)
            setattr(message, name, body.SerializeToString())
        else:
            _set_scalar(message, name, field.kind, value)


def _fill_part(message: Any, kind: str, document: object, place: str, depth: int) -> None:
    if isinstance(document, dict) or kind not in _FORGIVEN:
        fill(message, kind, document, place, depth)
    elif kind == "AnyValue" and (name := _BARE_VALUES.get(type(document))):
        fill(message, kind, {name: document}, place, depth)


def _fill_list(target: Any, kind: str, items: object, place: str, depth: int) -> None:
    if not isinstance(items, list):
        raise ShapeError(f"{place} must be a list")
    place = f"each entry of {place}"
    for item in items:
        if kind == "attribute":
            target.append(_attribute(item, place, depth))
        else:
            _fill_part(target.add(), kind, item, place, depth)


def _attribute(item: Any, place: str, depth: int) -> bytes:
    """Most attributes are one short string or number, and repeat from record to record."""
    try:
        ((kind, value),) = item["value"].items()
        if type(key := item["key"]) is str and type(value) in (str, float, bool):
            is_short = len(key) + (len(value) if type(value) is str else 0) <= _LONGEST_CACHED
            # A cache cannot tell 0.0 from -0.0.
            return (_cached_pair if is_short and value else _scalar_pair)(key, kind, value)
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    _fill_part(pair := wire.KeyValue(), "KeyValue", item, place, depth)
    return bytes(pair.SerializeToString())


def _scalar_pair(key: str, kind: str, value: object) -> bytes:
    name, field = _FIELDS["AnyValue"][kind]
    if field.kind in wire.SCHEMA:
        raise TypeError
    pair = wire.KeyValue()
    pair.key = key.encode("utf-8", "surrogatepass")
    _set_scalar(pair.value, name, field.kind, value)
    return bytes(pair.SerializeToString())


_cached_pair = lru_cache(maxsize=8192, typed=True)(_scalar_pair)


def _set_scalar(message: Any, name: str, kind: str, value: object) -> None:
    try:
        setattr(message, name, _CONVERTERS[kind](value))
    except (TypeError, ValueError, ArithmeticError):
        # Kept as text, an attribute of the wrong type is judged by whoever reads it.
        if name.endswith("_value") and isinstance(value, str | int | float):
            message.string_value = _text(value)


def _integer_literal(digits: str) -> int | str:
    return int(digits) if len(digits) <= _LONGEST_INTEGER else digits


def _text(value: object) -> bytes:
    if isinstance(value, dict | list):
        raise TypeError
    return (value if isinstance(value, str) else json.dumps(value)).encode("utf-8", "surrogatepass")


def _integer(value: Any) -> int:
    if type(value) is int:
        return value
    if type(value) is str and len(value) <= _LONGEST_INTEGER and value.isdecimal():
        return int(value)
    number = Decimal(value)
    if number.adjusted() > _LONGEST_INTEGER or number != int(number):
        raise ValueError
    return int(number)


def _id(value: Any) -> bytes:
    """Ids are hex. Senders that use protobuf's own JSON write base64, which has other lengths."""
    with suppress(TypeError, ValueError):
        if len(value) in (12, 24) and value.endswith("="):
            return base64.b64decode(value, validate=True)
        return bytes.fromhex(value)
    return b"?"


def _status(value: Any) -> int:
    return wire.STATUS_ERROR if value == "STATUS_CODE_ERROR" else _integer(value)


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError
    return value


_CONVERTERS: dict[str, Callable[[Any], object]] = {
    "id": _id,
    "text": _text,
    "bytes": base64.b64decode,
    "time": _integer,
    "count": _integer,
    "flags": _integer,
    "int": _integer,
    "status": _status,
    "bool": _boolean,
    "double": float,
}
_BARE_VALUES = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
_FORGIVEN = {"AnyValue", "KeyValue", "ArrayValue", "KeyValueList", "Status", "Link"}
_FIELDS = {
    kind: {
        key: (name, field) for name, field in fields.items() for key in (name, wire.json_name(name))
    }
    for kind, fields in wire.SCHEMA.items()
}

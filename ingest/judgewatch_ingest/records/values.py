"""Decodes attributes, and reads values whose type the sender may have got wrong."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError

from judgewatch_ingest.records import wire

_FLAGS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


def text(value: object) -> str | None:
    """Any value as text; None if it is missing or empty."""
    if isinstance(value, str):
        return value or None
    if value is None:
        return None
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def word(value: object) -> str | None:
    """A name, label or id: one scalar, trimmed. 7.0 is 7, as JavaScript cannot tell them apart."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, list):
        return word(value[0]) if len(value) == 1 else None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if isinstance(value, dict) else text(value)


def words(value: object) -> list[str]:
    """One word, a list of them, or such a list as JSON."""
    if isinstance(value, str) and value.startswith("["):
        inner = parsed(value)
        value = value if inner is None else inner
    return [name for name in map(word, value if isinstance(value, list) else [value]) if name]


def number(value: object) -> float | None:
    """A finite number, also from text."""
    if not isinstance(value, float | int | str):
        return None
    try:
        result = float(value)
    except (ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else _FLAGS.get(str(value).strip().lower())


def parsed(value: object) -> Any:
    """The value of JSON inside a string; None if it is broken, cut short or outsize."""
    if not isinstance(value, str):
        return value
    if len(value) > _MOST_JSON_VALUES and sum(map(value.count, ",[{")) > _MOST_JSON_VALUES:
        return None
    try:
        return _parse_json(value)
    except (ValueError, RecursionError):
        return None


def dig(value: object, *path: str) -> Any:
    """Follow keys and list positions through nested values, and through JSON inside strings."""
    for step in path:
        value = parsed(value)
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def objects(value: object) -> list[dict[str, Any]]:
    """One object or a list of them, also as JSON."""
    value = parsed(value)
    return [v for v in (value if isinstance(value, list) else [value]) if isinstance(v, dict)]


# Values are str, bool, int, float, list, dict or None. They are shared, so never change one.
Attributes = dict[str, Any]

UNREADABLE = "\x00unreadable"  # The key that stands for an attribute that could not be decoded.
_CACHED_ATTRIBUTES = 20_000
_LONGEST_CACHED = 256
_MOST_JSON_VALUES = 1_000_000  # In one attribute. Each takes far more memory than its text.
_parse_json = json.JSONDecoder(strict=False).decode
_parse_pair = wire.KeyValue.FromString


def decode_text(raw: bytes) -> str:
    try:
        return raw.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return raw.decode("utf-8", "replace")


def decode_value(raw: bytes) -> Any:
    try:
        return _plain(wire.AnyValue.FromString(raw))
    except DecodeError:
        return None


def _plain(value: Any) -> Any:
    if string := value.string_value:
        return decode_text(string)
    match value.WhichOneof("value"):
        case None:
            return None
        case "string_value":
            return ""
        case "bytes_value":
            return value.bytes_value.hex()
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            pairs = {decode_text(p.key): _plain(p.value) for p in value.kvlist_value.values}
            return dict(sorted(pairs.items()))  # Ids must not depend on the order of keys.
        case kind:
            return getattr(value, kind)


class _Cache(dict[bytes, tuple[str, Any]]):
    def __missing__(self, raw: bytes) -> tuple[str, Any]:
        try:
            pair = _parse_pair(raw)
        except DecodeError:
            return UNREADABLE, None
        decoded = decode_text(pair.key), _plain(pair.value)
        if len(raw) <= _LONGEST_CACHED:
            if len(self) >= _CACHED_ATTRIBUTES:
                self.clear()
            self[raw] = decoded
        return decoded


decode_attribute = _Cache().__getitem__


def readable_keys(raw: Sequence[bytes]) -> Iterator[str]:
    for attribute in raw:
        with suppress(DecodeError):
            yield from map(decode_text, wire.Keys.FromString(attribute).keys)


def decode_attributes(raw: Sequence[bytes]) -> Attributes:
    return dict(map(decode_attribute, raw[:]))  # protobuf slices faster than it iterates.

"""Decodes raw attributes into plain values."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError

from judgewatch_ingest.records import wire

# Values are str, bool, int, float, list, dict or None. They are shared, so never change one.
Attributes = dict[str, Any]

UNREADABLE = "\x00unreadable"  # The key that stands for an attribute that could not be decoded.
_CACHED_ATTRIBUTES = 20_000
_LONGEST_CACHED = 256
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

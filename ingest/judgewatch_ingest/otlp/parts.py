"""Looks at a request before it is parsed: which signal it holds, and how much.

An empty span or value takes two bytes to send and hundreds to hold, so a limit on size alone would
let a few zipped kilobytes fill the memory. Most requests are cleared by their length or by a count
of certain bytes. Only the rest are walked.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from judgewatch_ingest.records import wire

# The Collector's default batch is 8,192 records, and an SDK gives each at most 128 attributes.
VALUE_LIMIT = 2_000_000
PART_LIMIT = 1_000_000
SOURCE_LIMIT = 100_000
JSON_VALUE_LIMIT = 6_000_000
TOO_MANY = (
    f"The request has over {VALUE_LIMIT:,} attributes and other values, over {PART_LIMIT:,} spans,"
    f" log records, events and links, or over {SOURCE_LIMIT:,} resources and scopes."
    " Send smaller batches."
)

_Bytes = NDArray[np.uint8]
_CHUNK = 256 * 1024  # Stays in the processor's cache.
_DELIMITED = 2
_WIDTHS = {1: 8, 5: 4}
# Which message each field holds. Spans and log records differ in where their lists are.
_INSIDE: dict[str, dict[int, str]] = {
    "request": {1: "resource"},
    "resource": {1: "pairs", 2: "scope"},
    "scope": {1: "event", 2: "record"},  # A scope's attributes are numbered as an event's.
    "record": {5: "value", 6: "pair", 9: "pair", 11: "event", 13: "link"},
    "event": {3: "pair"},
    "link": {},
    "pairs": {1: "pair"},
    "pair": {2: "value"},
    "value": {5: "array", 6: "pairs"},
    "array": {1: "value"},
}
_VALUE_TAGS, _PART_TAGS = b"\x0a\x1a\x32\x4a", b"\x12\x5a\x6a"
_FLOAT = b"\x0a\x09\x21"  # How an array's entry starts when it is a float. Eight bytes follow.
_FIRST_KEY = re.compile(rb'\s*{\s*"resource_?(spans|logs)"', re.IGNORECASE)
_FIRST_FIELDS = 200
_TIME_TAGS = {0x09: "logs", 0x59: "logs", 0x39: "traces", 0x41: "traces"}
_DEEPEST = 110  # protobuf refuses to read deeper.
_JSON_LISTS = {
    spelling
    for fields in wire.SCHEMA.values()
    for name, field in fields.items()
    if field.repeated and field.kind != "attribute" and name != "values"
    for spelling in (name, wire.json_name(name))
}


def signal_of(body: bytes, encoding: str) -> str | None:
    """The signal of the first record, where that is plain."""
    if encoding == "json":
        named = _FIRST_KEY.match(body)
        return named and ("logs" if named[1].lower() == b"logs" else "traces")
    at, end, path = 0, len(body), [0x0A, 0x12, 0x12]  # To a resource, a scope and a record.
    with suppress(IndexError, DecodeError):
        for _ in range(_FIRST_FIELDS):
            if at >= end:
                break
            tag, at = _varint(body, at)
            if not path and tag in _TIME_TAGS:
                return _TIME_TAGS[tag]
            size, at = (_WIDTHS[tag & 7], at) if tag & 7 in _WIDTHS else _varint(body, at)
            if path and tag == path[0]:
                end, path = at + size, path[1:]
            elif tag & 7:
                at += size
    return None


def is_crowded(body: bytes) -> bool:
    """Whether a protobuf request is over a limit. May raise DecodeError."""
    if len(body) <= 2 * SOURCE_LIMIT:
        return False
    walk = _Walk(body, only_sources=not _may_be_crowded(body))
    try:
        walk.count(0, len(body), "request", 0)
    except IndexError:
        raise DecodeError from None
    except _OverLimitError:
        return True
    return False


def _may_be_crowded(body: bytes) -> bool:
    """Every entry of a list starts with a tag, so there are no more entries than such bytes."""
    if len(body) <= 2 * PART_LIMIT:
        return False
    if sum(np.count_nonzero(chunk & 7 == _DELIMITED) for chunk in _chunks(body)) <= PART_LIMIT:
        return False
    values = parts = 0
    for chunk in _chunks(body):
        tags = chunk & np.uint8(0x7F)  # A tag may be padded to several bytes.
        values, parts = values + _among(tags, _VALUE_TAGS), parts + _among(tags, _PART_TAGS)
    return values > VALUE_LIMIT or parts > PART_LIMIT


def _chunks(body: bytes) -> Iterator[_Bytes]:
    whole = np.frombuffer(body, np.uint8)
    return (whole[at : at + _CHUNK] for at in range(0, len(body), _CHUNK))


def _among(chunk: _Bytes, sought: bytes) -> int:
    return sum(int(np.count_nonzero(chunk == byte)) for byte in sought)


class _OverLimitError(Exception):
    pass


class _Walk:
    def __init__(self, body: bytes, only_sources: bool) -> None:
        self._body, self._only_sources = body, only_sources
        self._values = self._parts = self._sources = 0

    def count(self, at: int, end: int, kind: str, depth: int) -> None:
        """Count the fields of the message between two positions, and of those inside it."""
        body, inside = self._body, _INSIDE[kind]
        while at < end:
            tag, size = body[at], body[at + 1]
            if tag | size < 0x80 and tag & 7 not in _WIDTHS:
                at += 2
            else:
                tag, at = _varint(body, at)
                size, at = (0, at + _WIDTHS[tag & 7]) if tag & 7 in _WIDTHS else _varint(body, at)
            self._values += 1
            if tag & 7 == _DELIMITED:
                if at + size > end:
                    raise DecodeError
                if inner := inside.get(tag >> 3):
                    self._enter(at, at + size, inner, depth + 1)
                at += size
            if self._values > VALUE_LIMIT:
                raise _OverLimitError

    def _enter(self, at: int, end: int, kind: str, depth: int) -> None:
        body = self._body
        if kind in ("pair", "value"):
            if at == end or _is_scalar(body, at, end, kind):
                return
        elif kind == "array":
            if floats := _floats(body, at, end):
                self._values += floats // 2  # Embeddings are long, and seldom read.
                return
        elif kind in ("resource", "scope"):
            self._sources += 1
        elif kind == "record" or (kind in ("event", "link") and depth > 3):
            self._parts += 1
        if self._sources > SOURCE_LIMIT or self._parts > PART_LIMIT:
            raise _OverLimitError
        if depth > _DEEPEST or (self._only_sources and depth > 1):
            return
        try:
            self.count(at, end, kind, depth)
        except (DecodeError, IndexError):
            # A name is no value and an id no attribute. Real damage is for the parser to judge.
            if kind not in ("pair", "value"):
                raise


def _is_scalar(body: bytes, at: int, end: int, kind: str) -> bool:
    """Whether an attribute or a value is plainly one string, number or boolean."""
    try:
        if kind == "pair":
            if body[at] != 0x0A or body[at + 1] > 0x7F or body[at := at + 2 + body[at + 1]] != 0x12:
                return False
            size, at = _varint(body, at + 1)
            if at + size != end:
                return False
        if (tag := body[at]) == 0x21:
            return at + 9 == end
        number, at = _varint(body, at + 1)
    except (DecodeError, IndexError):
        return False
    return at + number == end if tag == 0x0A else tag in (0x10, 0x18) and at == end


def _floats(body: bytes, at: int, end: int) -> int:
    """The length of an array that holds only floats, or 0."""
    length, rest = divmod(end - at, len(_FLOAT) + 8)
    if rest or not body.startswith(_FLOAT, at):
        return 0
    starts = (body[at + n : end : 11].count(byte) for n, byte in enumerate(_FLOAT))
    return length if length >= 64 and all(found == length for found in starts) else 0


def _varint(body: bytes, at: int) -> tuple[int, int]:
    if (number := body[at]) < 0x80:
        return number, at + 1
    number &= 0x7F
    for length in range(1, 10):
        byte = body[at + length]
        number |= (byte & 0x7F) << 7 * length
        if byte < 0x80:
            return number, at + length + 1
    raise DecodeError


def has_too_many_values(body: bytes) -> bool:
    """Whether JSON text is over a limit, judged by the punctuation outside its strings."""
    if len(body) <= VALUE_LIMIT:
        return False
    if sum(_among(chunk, b",[{") for chunk in _chunks(body)) <= VALUE_LIMIT:
        return False
    if b"\0" in body[:4]:  # UTF-16 or UTF-32, whose strings cannot be found byte by byte.
        return True
    values = members = 0
    in_string = False
    for chunk in _chunks(body.replace(b"\\\\", b"").replace(b'\\"', b"")):
        quoted = np.logical_xor.accumulate(chunk == ord('"')) ^ in_string
        bare, in_string = chunk * ~quoted, quoted[-1]
        values, members = values + _among(bare, b",[{"), members + _among(bare, b":")
        if values - members > VALUE_LIMIT or values > JSON_VALUE_LIMIT:
            return True
    return False


def is_crowded_json(document: object) -> bool:
    """Whether a parsed JSON request has too many resources, scopes or records."""
    level = [document]
    for limit in (SOURCE_LIMIT, PART_LIMIT):
        count = 0
        for _ in range(2):  # Resources and their scopes, then records and their events and links.
            lists = [
                one[key]
                for one in level
                if isinstance(one, dict)
                for key in _JSON_LISTS.intersection(one)
                if isinstance(one[key], list)
            ]
            if (count := count + sum(map(len, lists))) > limit:
                return True
            level = [item for items in lists for item in items]
    return False

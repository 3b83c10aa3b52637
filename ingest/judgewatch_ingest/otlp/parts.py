"""Counts a request's parts before it is parsed.

An empty span takes two bytes to send and hundreds to hold, so a limit on size alone would let a
few zipped kilobytes fill the memory.
"""

from google.protobuf.message import DecodeError

from judgewatch_ingest.records import wire

PART_LIMIT = 1_000_000
JSON_VALUE_LIMIT = 8_000_000
_LONGEST_TALLIED = 64 * 1024
_RECORD_DEPTH = 3  # Below the request, a resource and a scope.
_VARINT, _DELIMITED = 0, 2
_WIDTHS = {1: 8, 5: 4}
_JSON_LISTS = {
    spelling
    for fields in wire.SCHEMA.values()
    for name, field in fields.items()
    if field.repeated and field.kind != "attribute" and name != "values"
    for spelling in (name, wire.json_name(name))
}


def is_crowded(body: bytes) -> bool:
    """Of a protobuf request. May raise DecodeError."""
    if len(body) <= 2 * PART_LIMIT:
        return False
    try:
        return _count(body, 0, len(body), 0, 0) > PART_LIMIT
    except (IndexError, KeyError):
        raise DecodeError from None


def has_too_many_values(body: bytes) -> bool:
    """Of JSON text, judged by its punctuation."""
    is_long = len(body) > JSON_VALUE_LIMIT
    return is_long and sum(map(body.count, (b",", b"[", b"{"))) > JSON_VALUE_LIMIT


def is_crowded_json(document: object) -> bool:
    level, count = [document], 0
    for _ in range(_RECORD_DEPTH + 1):
        lists = [
            one[key]
            for one in level
            if isinstance(one, dict)
            for key in _JSON_LISTS.intersection(one)
            if isinstance(one[key], list)
        ]
        if (count := count + sum(map(len, lists))) > PART_LIMIT:
            return True
        level = [item for items in lists for item in items]
    return False


def _count(body: bytes, at: int, end: int, depth: int, count: int) -> int:
    """Add the fields between two positions to `count`, and stop once it is over the limit."""
    if depth == _RECORD_DEPTH and end - at <= _LONGEST_TALLIED:
        tally = wire.Tally.FromString(body[at:end])
        return count + len(tally.events) + len(tally.links)
    while at < end and count <= PART_LIMIT:
        tag, at = _varint(body, at)
        count += 1
        if tag & 7 == _DELIMITED:
            size, at = _varint(body, at)
            if depth < _RECORD_DEPTH and tag >> 3 == (2 if depth else 1):
                count = _count(body, at, at + size, depth + 1, count)
            at += size
        else:
            at = _varint(body, at)[1] if tag & 7 == _VARINT else at + _WIDTHS[tag & 7]
    return count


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

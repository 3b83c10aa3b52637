"""The ways in which other programs spell a label's ids.

A label keeps its ids as they came, since a verdict from the same program may be spelled alike.
"""

import re
from base64 import b64decode
from collections.abc import Container
from dataclasses import replace

from judgewatch.model.label import Label

# pandas makes floats of a column of whole numbers that has a gap. They are exact up to 15 digits.
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d{0,14}))(?:[.,]0+)?")
_TRACEPARENT = re.compile("00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")
# The SDK's console exporter, MLflow, OpenAI Agents and AWS X-Ray.
_PREFIX = re.compile("^(?:0x|tr-|trace_|span_|1-(?=[0-9a-f]{8}-))")
_BASE64 = {32: re.compile(r"[\w+/-]{22}==", re.ASCII), 16: re.compile(r"[\w+/-]{11}=", re.ASCII)}
_DIGITS = {"trace_id": 32, "span_id": 16}
_MOST_DROPPED_ZEROS = 4


def spellings(label: Label) -> set[str]:
    """Every item, span or trace id under which the label's verdicts may be stored."""
    return {one for field in ("item_id", *_DIGITS) for one in _spellings(label, field)}


def respelled(label: Label, stored: Container[str | None]) -> Label:
    """The label with its ids as the verdicts spell them. Its own spelling is tried first."""
    changed = {}
    for field in ("item_id", *_DIGITS):
        if (own := getattr(label, field)) and own not in stored:
            changed[field] = next((x for x in _spellings(label, field) if x in stored), own)
    return replace(label, **changed) if changed else label  # type: ignore[arg-type]


def _spellings(label: Label, field: str) -> list[str]:
    if not (key := getattr(label, field)):
        return []
    found = [key]
    if number := _WHOLE_NUMBER.fullmatch(key):
        found += [number[1], f"{number[1]}.0"]
    if field in _DIGITS:
        found += _as_hex(key, _DIGITS[field])
    elif any(map(str.isalpha, key)):  # A verdict that names no item has its span or trace for one.
        found += [one for digits in _DIGITS.values() for one in _as_hex(key, digits)]
    return found


def _as_hex(key: str, digits: int) -> list[str]:
    """What OTLP could call a trace id (32 digits) or a span id (16)."""
    if _BASE64[digits].fullmatch(key):  # Protobuf's own JSON.
        return [b64decode(key, "-_").hex()]
    if parent := _TRACEPARENT.fullmatch(key.lower()):
        return [part for part in parent.groups() if len(part) == digits]
    found, bare = [], _PREFIX.sub("", key.lower()).replace("-", "")  # Some write it as a UUID.
    # Jaeger drops leading zeros, and Zipkin the empty half of a 64-bit trace id.
    fits = 0 <= digits - len(bare) <= _MOST_DROPPED_ZEROS or len(bare) == 16
    if fits and re.fullmatch("[0-9a-f]+", bare):
        found.append(bare.zfill(digits))
    if re.fullmatch(r"[1-9]\d{15,38}", key, re.ASCII) and int(key) < 16**digits:
        found.append(f"{int(key):0{digits}x}")  # Datadog's, and the SDK's own integers.
    return found

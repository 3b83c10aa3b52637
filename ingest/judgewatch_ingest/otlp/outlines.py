"""Groups records that have the same keys, so that adapters are chosen once for each group."""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError

from judgewatch_ingest.records import wire
from judgewatch_ingest.records.record import BODY, KIND_KEYS, kind_mark
from judgewatch_ingest.records.source import RecordSource
from judgewatch_ingest.records.values import decode_attribute, decode_text

_LONGEST_CACHED = 4096


@dataclass(frozen=True, slots=True)
class Outline:
    """A span or log record without its values."""

    order: tuple[str, ...]  # The attributes' keys.
    marks: frozenset[str]  # What adapters claim it by.
    events: tuple[tuple[str, tuple[str, ...]], ...] = ()  # Each one's name and keys.
    event_marks: frozenset[str] = frozenset()
    has_error_or_link: bool = False
    has_dropped: bool = False


Group = tuple[Outline | None, list[bytes]]


def by_outline(source: RecordSource, span_names: Set[str]) -> Iterator[Group]:
    """Group one scope's raw records. Those that must be read one by one have no outline."""
    records, is_traces = source.records, source.carrier == "span"
    try:
        view = (wire.SpanOutlines if is_traces else wire.LogOutlines).FromString(source.body)
    except DecodeError:
        yield None, records
        return
    view.DiscardUnknownFields()
    outlines = wire.RawRecords.FromString(view.SerializeToString()).records[:]
    if is_traces and span_names:
        for position, span in enumerate(source.parsed):
            if decode_text(span.name) in span_names:
                outlines[position] = None
    for raw, group in _grouped(records, outlines).items():
        if raw is None:
            yield None, group
            continue
        outline = (_cached_outline if len(raw) <= _LONGEST_CACHED else _outline)(raw, is_traces)
        kinds = [key for key in KIND_KEYS if key in outline.marks] if is_traces else []
        yield from _by_kind(outline, group, kinds) if kinds else [(outline, group)]


def _grouped(records: list[bytes], keys: list[Any]) -> dict[Any, list[bytes]]:
    if keys and keys[0] == keys[-1] and keys.count(keys[0]) == len(keys):
        return {keys[0]: records}
    groups = defaultdict(list)
    for record, key in zip(records, keys, strict=True):
        groups[key].append(record)
    return groups


def _by_kind(outline: Outline, spans: list[bytes], keys: list[str]) -> Iterator[Group]:
    attributes = wire.SpanAttributes.FromString(b"".join(spans)).attributes
    each = len(outline.order)
    if len(attributes) != each * len(spans):
        yield None, spans
        return
    positions = {key: position for position, key in enumerate(outline.order)}
    kinds = zip(*(attributes[positions[key] :: each] for key in keys), strict=True)
    for raw_kinds, group in _grouped(spans, list(kinds)).items():
        marks = outline.marks | {kind_mark(*decode_attribute(raw)) for raw in raw_kinds}
        yield replace(outline, marks=marks), group


def _outline(raw: bytes, is_traces: bool) -> Outline:
    view = (wire.SpanOutline if is_traces else wire.LogOutline).FromString(raw)
    order = tuple(map(decode_text, view.attributes.keys))
    if not is_traces:
        marks = frozenset([*order, decode_text(view.event_name), BODY])
        return Outline(order, marks, has_dropped=view.dropped_attributes_count > 0)
    events = tuple(
        (decode_text(event.name), tuple(map(decode_text, event.attributes.keys)))
        for event in view.events
    )
    return Outline(
        order,
        frozenset(order),
        events,
        frozenset(mark for name, keys in events for mark in (name, *keys)),
        has_error_or_link=view.status.code == wire.STATUS_ERROR or view.HasField("links"),
        has_dropped=view.dropped_attributes_count + view.dropped_events_count > 0,
    )


_cached_outline = lru_cache(maxsize=1024)(_outline)

"""The fast path: reads ordinary evaluation results that share an outline, a column at a time.

Each reader gives what `adapters.evaluation` gives record by record, or raises `UnusualError`
before it has changed anything. A property test holds the two equal.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from functools import partial

from judgewatch.model.text import clean_name
from judgewatch.model.verdict import MOST_DIMENSIONS, pack_dimensions
from judgewatch_ingest.adapters import evaluation
from judgewatch_ingest.adapters.adapter import Adapter, claimants
from judgewatch_ingest.adapters.evaluation import EMITTER, RESULT, SCORE, TELLING_KEYS, TWIN_KEYS
from judgewatch_ingest.otlp.columns import (
    Attribute,
    Block,
    Column,
    UnusualError,
    each_once,
    filled,
    hashed,
)
from judgewatch_ingest.otlp.outlines import Outline
from judgewatch_ingest.otlp.verdict_columns import VerdictColumns
from judgewatch_ingest.records import notices, sampling
from judgewatch_ingest.records.fields import COMMON, OF_THE_SPAN, Fields, dimension_keys
from judgewatch_ingest.records.record import (
    EVALUATION_NAME,
    ITEM_ID,
    JSON_VALUES,
    NAMING_KEYS,
    hex_id,
    spelled,
)
from judgewatch_ingest.records.source import RecordSource
from judgewatch_ingest.records.values import number, word

Found = dict[str, Column]  # By the verdict's field.
Dimensions = Sequence[tuple[str, Column]]  # Of two with one name, the later wins.

_FIELDS: Fields = {EVALUATION_NAME: ("monitor", word), SCORE: ("score", number)} | RESULT | COMMON
_FIELDS |= {key: ("", word) for key in TELLING_KEYS if key not in _FIELDS}
_UNUSUAL_KEYS = {
    *sampling.SAMPLER_KEYS,
    sampling.LOG_THRESHOLD,
    evaluation.IDEMPOTENCY_KEY,
    JSON_VALUES,
}
_FEWEST = 4  # Fewer records than this are quicker one by one.


def read_by_column(
    records: list[bytes],
    outline: Outline,
    source: RecordSource,
    own: list[Adapter],
    of_events: list[Adapter],
    into: VerdictColumns,
) -> list[bytes]:
    """Read what this path can, given the adapters that claim the records, and return the rest."""
    is_ordinary = _UNUSUAL_KEYS.isdisjoint(outline.marks | outline.event_marks)
    if len(records) < _FEWEST or source.is_sampled or not is_ordinary:
        return records
    read: Callable[[list[bytes], Outline, RecordSource], list[Found]]
    if not own and (positions := _result_events(outline, of_events, source.scope)):
        read = partial(_read_events, positions=positions)
    elif not of_events and _is_a_result(own, outline.marks) and not outline.has_error_or_link:
        read = _read_spans if source.carrier == "span" else _read_logs
    else:
        return records

    def take(some: list[bytes]) -> list[bytes]:
        try:
            all_found = read(some, outline, source)
        except UnusualError:
            # One odd record should not slow the rest, nor many odd ones cost many tries.
            step = -(-len(some) // 8)
            if step < _FEWEST * 2:
                return some
            return [left for at in range(0, len(some), step) for left in take(some[at : at + step])]
        for found in all_found:
            into.extend(found, len(some))
            _warn_of_weights(found, source)
        return []

    return take(records)


def _is_a_result(adapters: list[Adapter], keys: Set[str]) -> bool:
    return adapters[0] is evaluation.ADAPTER and EVALUATION_NAME in keys


def _result_events(outline: Outline, adapters: list[Adapter], scope: str) -> list[int]:
    """The positions of a span's evaluation results; none if another event needs reading too."""
    positions = []
    for position, (name, order) in enumerate(outline.events):
        if wanted := claimants(adapters, "event", scope, {name, *order}):
            if not _is_a_result(wanted, set(order)):
                return []
            positions.append(position)
    return positions


def _warn_of_weights(found: Found, source: RecordSource) -> None:
    if "weight" in found:
        weights = zip(found["monitor"], found["weight"], strict=True)
        sampled = Counter(monitor for monitor, weight in weights if weight and weight > 1)
        for monitor, times in sampled.items():
            source.count(notices.WEIGHTED, monitor, times)


class _Results:
    """The results in the attributes of some spans, events or log records."""

    def __init__(self, records: Block, order: Sequence[str], source: RecordSource) -> None:
        self.size, self.source = records.size, source
        self.blank = [""] * self.size
        self._raw = records.attributes(order)
        self._attributes = {key: Attribute(self._raw[key]) for key in _FIELDS if key in self._raw}
        self.by_key = {key: one.read(_FIELDS[key][1]) for key, one in self._attributes.items()}
        monitors, scores = self.by_key[EVALUATION_NAME], self.by_key.get(SCORE)
        if not all(name and clean_name(name) for name in set(monitors)) or None in (scores or ()):
            raise UnusualError
        self._parts = [
            monitors,
            *(filled(self.by_key.get(key), self.blank) for key in TELLING_KEYS),
            list(map(float.hex, scores)) if scores else self.blank,
        ]

    def over(
        self, found: Found, carrier: str, times_ns: Column, dimensions: Dimensions = ()
    ) -> Found:
        """Lay the results over what the records' surroundings give."""
        found = found | {"time": [time // 1000 for time in times_ns]}
        dimensions = [*dimensions, *_dimensions(self._raw, self.source)]
        if dimensions or self.source.dimensions:
            found["dimensions"] = self._packed(dimensions)
        for key, column in self.by_key.items():
            if field := _FIELDS[key][0]:
                found[field] = filled(column, found.get(field))
        for field, value in self.source.defaults.items():
            found[field] = filled(found.get(field), [value] * self.size)
        return found | {"emitter": [EMITTER] * self.size, "carrier": [carrier] * self.size}

    def _packed(self, dimensions: Dimensions) -> Column:
        names, defaults = [name for name, _ in dimensions], self.source.dimensions
        if len({*names, *defaults}) > MOST_DIMENSIONS:
            raise UnusualError

        def pack(values: tuple[str | None, ...]) -> str | None:
            own = {name: value for name, value in zip(names, values, strict=True) if value}
            return pack_dimensions(defaults | own)

        rows = list(zip(*(column for _, column in dimensions), strict=True))
        return each_once(rows or [()] * self.size, pack)

    def ids(self, found: Found, times_ns: Column, *more: Iterable[str]) -> list[str]:
        parts = (*self._place(found), map(str, times_ns), *self._parts, *more)
        return list(map(bytes.hex, hashed(parts, 16)))

    def ids_from_all_attributes(
        self, found: Found, times_ns: Column, carrier: str, observed: Iterable[str]
    ) -> list[str]:
        defaults = self.source.defaults
        said: list[Iterable[str]] = [[carrier] * self.size, observed]
        said += [[defaults.get(field, "")] * self.size for field in ("service", "environment")]
        for key in sorted(self._raw):
            attribute = self._attributes.get(key) or Attribute(self._raw[key])
            said += [[key] * self.size, attribute.read(spelled)]
        return self.ids(found, times_ns, *said)

    def twin_keys(self, found: Found) -> Column:
        if not any(found["span_id"]):
            return found["span_id"]
        said = (filled(self.by_key.get(key), self.blank) for key in TWIN_KEYS)
        digests = hashed((*self._place(found), *self._parts, *said), 8)
        return [
            int.from_bytes(digest, "big", signed=True) if span_id else None
            for digest, span_id in zip(digests, found["span_id"], strict=True)
        ]

    def _place(self, found: Found) -> list[Column]:
        return [filled(found[field], self.blank) for field in ("trace_id", "span_id")]


def _dimensions(raw: dict[str, Column], source: RecordSource) -> Dimensions:
    named = dimension_keys(raw, source.settings)
    return [(name, Attribute(raw[key]).read(word)) for name, key in named]


def _read_spans(raw: list[bytes], outline: Outline, source: RecordSource) -> list[Found]:
    spans = Block("span", raw, source)
    results = _Results(spans, outline.order, source)
    found = _of_spans(spans)
    starts, ends = spans.field("start_time_unix_nano"), spans.field("end_time_unix_nano")
    found["latency_ms"] = [(end - start) / 1e6 for start, end in zip(starts, ends, strict=True)]
    if not all(starts) or min(found["latency_ms"]) < 0:
        raise UnusualError
    found["judged_span_id"] = _hex_ids(spans.field("parent_span_id"), 8)
    found["verdict_id"] = results.ids(found, ends)
    return [results.over(found, "span", ends)]


def _read_events(
    raw: list[bytes], outline: Outline, source: RecordSource, positions: list[int]
) -> list[Found]:
    """Read the events at these positions in each span."""
    spans = Block("span", raw, source)
    around = _of_spans(spans)
    given = spans.attributes(outline.order)
    for key, (field, reader) in OF_THE_SPAN.items():
        if key in given:
            around[field] = filled(Attribute(given[key]).read(reader), around.get(field))
    named = Attribute(given[ITEM_ID]).read(word) if ITEM_ID in given else None
    dimensions = _dimensions(given, source)
    all_events, all_found = spans.entries("events", len(outline.events)), []
    for position in positions:
        events, (_, keys) = Block("event", all_events[position], source), outline.events[position]
        times = events.field("time_unix_nano")
        if not all(times) or any(events.field("dropped_attributes_count")):
            raise UnusualError
        results = _Results(events, keys, source)
        found = results.over(around, "event", times, dimensions)
        if ITEM_ID not in keys:
            found["item_id"] = filled(named, found["item_id"])
        found["verdict_id"] = results.ids_from_all_attributes(found, times, "event", results.blank)
        all_found.append(found | {"twin_key": results.twin_keys(found)})
    if len({one for found in all_found for one in found["verdict_id"]}) < len(raw) * len(positions):
        raise UnusualError
    return all_found


def _read_logs(raw: list[bytes], outline: Outline, source: RecordSource) -> list[Found]:
    logs = Block("log", raw, source)
    results = _Results(logs, outline.order, source)
    traces, spans, flags = map(logs.field, ("trace_id", "span_id", "flags"))
    stated, observed = logs.field("time_unix_nano"), logs.field("observed_time_unix_nano")
    found = {"trace_id": _hex_ids(traces, 16), "span_id": _hex_ids(spans, 8)}
    if not (set(map(len, traces)) <= {0, 16} and set(map(len, spans)) <= {0, 8}):
        raise UnusualError
    found["item_id"] = filled(found["span_id"], found["trace_id"])
    times = [time or seen for time, seen in zip(stated, observed, strict=True)]
    ids = results.ids_from_all_attributes(found, times, "log", map(str, observed))
    if NAMING_KEYS.isdisjoint(outline.order):
        pairs = zip(ids, found["span_id"], strict=True)
        ids = [one if span_id else source.repeats.numbered(one) for one, span_id in pairs]
    if any(map(sampling.was_dropped, set(flags))):
        pairs = zip(found["trace_id"], flags, strict=True)
        if times_dropped := sum(1 for trace, one in pairs if trace and sampling.was_dropped(one)):
            source.count(notices.UNSAMPLED_TRACE, times=times_dropped)
    found |= {"verdict_id": ids, "twin_key": results.twin_keys(found)}
    return [results.over(found, "log", times)]


def _of_spans(spans: Block) -> Found:
    traces, ids, states = map(spans.field, ("trace_id", "span_id", "trace_state"))
    found = {"trace_id": _hex_ids(traces, 16), "span_id": _hex_ids(ids, 8)}
    if not (all(found["trace_id"]) and all(found["span_id"])):
        raise UnusualError
    if any(states):
        found["weight"] = each_once(states, sampling.weight_of_trace_state)
    return found | {"item_id": found["span_id"]}


def _hex_ids(column: Column, size: int) -> Column:
    if not any(column):
        return [None] * len(column)
    if set(map(len, column)) == {size} and bytes(size) not in column:
        return list(map(bytes.hex, column))
    return [hex_id(raw, size) for raw in column]

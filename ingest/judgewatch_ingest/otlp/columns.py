"""The fast path: chooses which records can be read by column, and gathers their verdicts."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from functools import lru_cache, partial
from typing import Any, Self

import pyarrow as pa

from judgewatch.model.text import clean_text
from judgewatch.model.verdict import VERDICT_SCHEMA
from judgewatch_ingest.adapters import evaluation
from judgewatch_ingest.adapters.adapter import Adapter, claimants
from judgewatch_ingest.otlp.column_readers import Found, read_events, read_logs, read_spans
from judgewatch_ingest.otlp.column_values import Column, UnusualError
from judgewatch_ingest.records import notices, sampling
from judgewatch_ingest.records.outline import Outline
from judgewatch_ingest.records.record import EVALUATION_NAME, JSON_VALUES, Carrier
from judgewatch_ingest.records.skimming import SkimmedScope
from judgewatch_ingest.records.source import Source

_UNUSUAL_KEYS = {
    *sampling.SAMPLER_KEYS,
    sampling.LOG_THRESHOLD,
    evaluation.IDEMPOTENCY_KEY,
    JSON_VALUES,
}
_TYPES = dict(zip(VERDICT_SCHEMA.names, VERDICT_SCHEMA.types, strict=True))
_USUAL_SIZE, _SHORT = 1024, 64
_FEWEST = 4  # Fewer records than this are quicker one by one.


class Columns:
    """The verdicts of one request that were read by column."""

    def __init__(self) -> None:
        self.size = 0
        self._columns: dict[str, list[Any]] = {}

    def take(
        self,
        records: list[bytes],
        outline: Outline,
        carrier: Carrier,
        source: Source,
        own: list[Adapter],
        of_events: list[Adapter],
    ) -> list[bytes]:
        """Read the records that this path can, given who claims them, and return the others."""
        if source.is_sampled or not _UNUSUAL_KEYS.isdisjoint(outline.marks | outline.event_marks):
            return records
        if len(records) < _FEWEST:
            return records
        if not own:
            positions = _result_events(outline, of_events, source.scope)
            read = partial(read_events, outline=outline, source=source, positions=positions)
            return self._take(records, read, source) if positions else records
        if of_events or not _is_a_result(own, outline.marks) or outline.is_unusual:
            return records
        reader = read_spans if carrier == "span" else read_logs
        return self._take(records, partial(reader, outline=outline, source=source), source)

    def _take(
        self, records: list[bytes], read: Callable[[list[bytes]], list[Found]], source: Source
    ) -> list[bytes]:
        is_skimmed = isinstance(source.raw, SkimmedScope)
        try:
            all_found = read(source.raw.regular(records) if is_skimmed else records)
        except UnusualError:
            # One odd record should not slow the rest, nor many odd ones cost many tries.
            step = -(-len(records) // 8)
            if step < _FEWEST * 2:
                return records
            parts = (records[start : start + step] for start in range(0, len(records), step))
            return [left for part in parts for left in self._take(part, read, source)]
        for found in all_found:
            self._append(found, len(records))
            _warn_of_weights(found, source)
        return []

    def _append(self, found: Mapping[str, Column], size: int) -> None:
        for name in found.keys() | self._columns.keys():
            if name not in self._columns:
                self._columns[name] = [None] * self.size
            self._columns[name] += found.get(name) or [None] * size
        self.size += size

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        whole = cls()
        for part in parts:
            whole._append(part._columns, part.size)
        return whole

    def table(self) -> pa.Table:
        filled = {"clock_trouble": [False] * self.size} | self._columns
        arrays = [
            _array(filled[name], kind) if name in filled else _nulls(self.size, kind)
            for name, kind in _TYPES.items()
        ]
        return pa.Table.from_arrays(arrays, schema=VERDICT_SCHEMA)


def _nulls(size: int, kind: pa.DataType) -> pa.Array:
    return _repeated(None, kind, size) if size <= _USUAL_SIZE else pa.nulls(size, kind)


@lru_cache(maxsize=256)
def _repeated(value: str | bool | None, kind: pa.DataType, size: int) -> pa.Array:
    """Batches tend to have one size, and most of their columns one value."""
    return pa.array([value] * size, kind)


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    try:
        if _is_one_short_word(values):
            return _repeated(values[0], kind, len(values))
        return pa.array(values, kind)
    except UnicodeEncodeError:
        return pa.array([value and clean_text(value) for value in values], kind)


def _is_one_short_word(values: list[Any]) -> bool:
    word = values[0] if 0 < len(values) <= _USUAL_SIZE else None
    is_short = isinstance(word, bool) or (isinstance(word, str) and len(word) <= _SHORT)
    return is_short and word is values[-1] and values.count(word) == len(values)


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


def _warn_of_weights(found: Found, source: Source) -> None:
    if "weight" in found:
        weights = zip(found["monitor"], found["weight"], strict=True)
        sampled = Counter(monitor for monitor, weight in weights if weight and weight > 1)
        for monitor, times in sampled.items():
            source.count(notices.WEIGHTED, monitor, times)

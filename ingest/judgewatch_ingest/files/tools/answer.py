"""What every tool's export is turned into."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from judgewatch.model.label import KEYS
from judgewatch_ingest.files.formats.chunk import column_key, is_blank

Record = Mapping[str, object]
_UTC = ZoneInfo("UTC")


@dataclass(frozen=True)
class ToolAnswer:
    """One reviewer's answer to one question, under the names of a plain label file."""

    question: str | None  # None: it holds for any question, as a skipped task does.
    fields: dict[str, object]
    source: str | None = None  # The tool's word for who answered.
    lacks: str | None = None  # Why it is no label, worded to follow "3 rows".


@dataclass(frozen=True)
class Tool:
    name: str
    fits: Callable[[Mapping[str, object]], bool]  # Given the columns, by name.
    answers: Callable[[Record], Iterator[ToolAnswer]]
    human_source: str | None = None
    key_remedy: str = ""  # How to get a key into the export.
    zone: ZoneInfo = _UTC  # Of its times that have no offset.


def first(record: Record, *names: str) -> object:
    """The first of these that has a value, in either of a tool's spellings."""
    return _first({column_key(name): value for name, value in record.items()}, names)


def _first(by_key: Record, names: Iterable[str]) -> object:
    values = (by_key.get(column_key(name)) for name in names)
    return next((value for value in values if not is_blank(value)), None)


def has(columns: Mapping[str, object], *names: str) -> bool:
    return set(map(column_key, columns)) >= set(map(column_key, names))


def carried(record: Record, *places: str) -> dict[str, object]:
    """Our own columns, where the team put them into a task's data or metadata."""
    if isinstance(text := record.get("metadata"), str) and text.startswith("{"):  # In a CSV file.
        with suppress(ValueError, RecursionError):
            record = {**record, **{f"metadata.{k}": v for k, v in json.loads(text).items()}}
    by_key = {column_key(name): value for name, value in record.items()}
    names = (*KEYS, "monitor", "category", "batch_id", "probability", "origin", "blind")
    return {name: _first(by_key, [place + name for place in places]) for name in names}


def has_key(fields: Record) -> bool:
    return not all(is_blank(fields.get(key)) for key in KEYS)

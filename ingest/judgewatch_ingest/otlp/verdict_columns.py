"""Gathers verdicts as a list for each field, and turns them into an Arrow table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, Self

import pyarrow as pa

from judgewatch.model.text import clean_text
from judgewatch.model.verdict import FREE_TEXT, VERDICT_SCHEMA, Verdict, hash_of_content

_TYPES = dict(zip(VERDICT_SCHEMA.names, VERDICT_SCHEMA.types, strict=True))
_FEW_ROWS, _USUAL_ROWS, _SHORT = 16, 1024, 64
_SURROGATE = re.compile("[\ud800-\udfff]")
_values_of = attrgetter(*_TYPES)


class VerdictColumns:
    """A field that no verdict has takes no list."""

    def __init__(self) -> None:
        self._rows = 0
        self._columns: dict[str, list[Any]] = {}

    def __len__(self) -> int:
        return self._rows

    @property
    def text_length(self) -> int:
        return sum(sum(map(len, filter(None, self._columns.get(name, ())))) for name in FREE_TEXT)

    def extend(self, columns: Mapping[str, Sequence[Any]], rows: int) -> None:
        for name in columns.keys() | self._columns.keys():
            if name not in self._columns:
                self._columns[name] = [None] * self._rows
            self._columns[name] += columns.get(name) or [None] * rows
        self._rows += rows

    def add_verdicts(self, verdicts: Sequence[Verdict]) -> None:
        if rows := len(verdicts):
            columns = zip(_TYPES, zip(*map(_values_of, verdicts), strict=True), strict=True)
            filled = {name: one for name, one in columns if one[0] or one.count(None) < rows}
            self.extend(filled, rows)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        whole = cls()
        for part in parts:
            whole.extend(part._columns, len(part))
        return whole

    def table(self) -> pa.Table:
        try:
            return _table(self._columns, self._rows)
        except UnicodeEncodeError:
            mended = {name: list(map(_encodable, one)) for name, one in self._columns.items()}
            return _table(mended, self._rows)


def _table(columns: dict[str, list[Any]], rows: int) -> pa.Table:
    columns = columns | {"clock_trouble": [False] * rows}
    if contents := columns.get("content"):
        # Done here to spare the store's writer. Several monitors often judge one text.
        hashes = {text: hash_of_content(text) for text in set(contents) if text}
        columns["content_hash"] = list(map(hashes.get, contents))
    arrays = [
        _array(columns[name], kind) if name in columns else _nulls(rows, kind)
        for name, kind in _TYPES.items()
    ]
    return pa.Table.from_arrays(arrays, schema=VERDICT_SCHEMA)


def _encodable(value: object) -> object:
    return clean_text(value) if isinstance(value, str) and _SURROGATE.search(value) else value


def _nulls(rows: int, kind: pa.DataType) -> pa.Array:
    return _repeated(None, kind).slice(0, rows) if rows <= _USUAL_ROWS else pa.nulls(rows, kind)


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    first = values[0] if _FEW_ROWS < len(values) <= _USUAL_ROWS else None
    is_short = isinstance(first, bool) or (isinstance(first, str) and len(first) <= _SHORT)
    if is_short and first is values[-1] and values.count(first) == len(values):
        return _repeated(first, kind).slice(0, len(values))
    return pa.array(values, kind)


@lru_cache(maxsize=256)
def _repeated(value: str | bool | None, kind: pa.DataType) -> pa.Array:
    """Most columns hold one value, the same in request after request."""
    return pa.array([value] * _USUAL_ROWS, kind)

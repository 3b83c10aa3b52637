"""Decodes one field or attribute of many records at once, for the fast path."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from hashlib import blake2b
from math import isfinite
from typing import Any

from google.protobuf.message import DecodeError

from judgewatch_ingest.records import wire
from judgewatch_ingest.records.record import spelled
from judgewatch_ingest.records.source import Carrier, RecordSource
from judgewatch_ingest.records.values import UNREADABLE, decode_attribute, number, text, word

Column = Sequence[Any]
_SHORT = 256
_PROBE = 16  # How many values are looked at to guess whether a column repeats itself.


class UnusualError(Exception):
    """Some record of the group must be read by itself."""


class Attribute:
    """A column of raw attributes with one key."""

    def __init__(self, raw: Column) -> None:
        self._raw = raw
        self._values: list[Any] | None = None
        self._kind = ""
        if len(raw[0]) > _SHORT or len(set(raw[:_PROBE])) > _PROBE * 3 // 4:
            self._decode_together()

    def read(self, reader: Callable[[Any], Any]) -> Column:
        if self._values is None:
            return each_once(self._raw, partial(_read_one, reader))
        if self._kind == "doubles" and reader is number and all(map(isfinite, self._values)):
            return self._values
        if self._kind == "strings" and reader in (text, word, spelled):
            texts = list(map(str.strip, self._values)) if reader is word else self._values
            if all(texts):
                return texts
        return list(map(reader, self._values))

    def _decode_together(self) -> None:
        """Joined, the attributes parse as a list for each type; use it if one list has them all."""
        try:
            values = wire.Column.FromString(b"".join(self._raw)).values
        except DecodeError:
            return
        for kind in ("strings", "doubles", "integers"):
            if len(found := getattr(values, kind)) == len(self._raw):
                self._kind, self._values = kind, found[:]
                return


class Block:
    """The fields of many raw spans, events or log records."""

    def __init__(self, carrier: Carrier, records: Sequence[bytes], source: RecordSource) -> None:
        self.size = len(records)
        is_whole = records is source.records
        body = source.body if is_whole else wire.RawRecords(records=records).SerializeToString()
        # A field sent twice or with a wrong type would shift a column. Encoding anew drops it.
        parsed = wire.LISTS[carrier].FromString(body)
        parsed.DiscardUnknownFields()
        self._records = parsed.records
        self._joined = wire.COLUMNS[carrier].FromString(parsed.SerializeToString()).records

    def field(self, name: str) -> Column:
        values: Column = getattr(self._joined, name)[:]
        if not values:
            return [getattr(self._records[0], name)] * self.size
        if len(values) == self.size:
            return values
        # Records leave out an empty field, so the values cannot be matched to them by position.
        return [getattr(record, name) for record in self._records]

    def entries(self, name: str, each: int) -> list[Column]:
        """A column for each position in a list of which every record has at least `each`."""
        values = getattr(self._joined, name)[:]
        # An attribute with an empty key is missing from the outline, and would shift the others.
        if len(values) != each * self.size:
            raise UnusualError
        return [values[position::each] for position in range(each)]

    def attributes(self, order: Sequence[str]) -> dict[str, Column]:
        return dict(zip(order, self.entries("attributes", len(order)), strict=True))


def each_once(column: Column, reader: Callable[[Any], Any]) -> Column:
    if column[0] == column[-1] and column.count(column[0]) == len(column):
        return [reader(column[0])] * len(column)
    return list(map({raw: reader(raw) for raw in set(column)}.__getitem__, column))


def filled(column: Column | None, fallback: Column | None) -> Column:
    """The column, with the fallback's value wherever it has none."""
    if not column or not fallback:
        return column or fallback or []
    if all(column):
        return column
    return [
        spare if value is None else value for value, spare in zip(column, fallback, strict=True)
    ]


def hashed(parts: Iterable[Iterable[str]], size: int) -> list[bytes]:
    """The digest that `stable_id` and `twin_key` take of each row, at a third of their cost."""
    start, digests = blake2b(digest_size=size).copy, []
    for joined in map("\x1e".join, zip(*parts, strict=True)):
        hasher = start()
        hasher.update(joined.encode("utf-8", "surrogatepass"))
        digests.append(hasher.digest())
    return digests


def _read_one(reader: Callable[[Any], Any], raw: bytes) -> Any:
    return _read_short(reader, raw) if len(raw) <= _SHORT else reader(_value(raw))


@lru_cache(maxsize=4096)
def _read_short(reader: Callable[[Any], Any], raw: bytes) -> Any:
    return reader(_value(raw))


def _value(raw: bytes) -> Any:
    key, value = decode_attribute(raw)
    if key == UNREADABLE:
        raise UnusualError
    return value

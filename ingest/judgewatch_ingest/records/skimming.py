"""Parses a protobuf request only down to its records, since most of them hold no verdict."""

from functools import cached_property
from typing import Any

from judgewatch_ingest.records import wire


class SkimmedScope:
    """Stands in for a parsed ScopeSpans or ScopeLogs. Any use of it may raise DecodeError."""

    def __init__(self, body: bytes, carrier: str) -> None:
        self.body, self._kind = body, wire.SCOPES[carrier]
        self._head = wire.RawScope.FromString(body)
        self.scope = self._head.scope

    def records(self) -> list[bytes]:
        """As they were sent."""
        records: list[bytes] = self._head.records[:]
        return records

    def regular(self, records: list[bytes]) -> list[bytes]:
        """Some of `records`, with no field twice and none of the wrong type, as columns need."""
        if len(records) == len(self._head.records):
            parsed = self._whole
        else:
            parsed = self._kind.FromString(wire.RawRecords(records=records).SerializeToString())
        parsed.DiscardUnknownFields()
        regular: list[bytes] = wire.RawRecords.FromString(parsed.SerializeToString()).records[:]
        return regular

    @property
    def spans(self) -> Any:
        return self._whole.spans

    @property
    def log_records(self) -> Any:
        return self._whole.log_records

    @cached_property
    def _whole(self) -> Any:
        return self._kind.FromString(self.body)

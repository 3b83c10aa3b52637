"""Serialises values: typed between judgewatch's own processes, and as plain JSON for scripts."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, TypeAdapter

from judgewatch.model.calendar import Calendar

_EXACT = ConfigDict(ser_json_inf_nan="constants", ser_json_bytes="base64", val_json_bytes="base64")


class Codec:
    """Turns values of one annotated type into bytes and back. Arrow data stays Arrow."""

    def __init__(self, kind: Any) -> None:
        self.is_stream = kind is pa.RecordBatchReader
        # Inside a tuple, because pydantic takes no config for a bare dataclass.
        is_arrow = self.is_stream or kind is pa.Table
        self._adapter: TypeAdapter[Any] | None = (
            None if is_arrow else TypeAdapter(tuple[kind], config=_EXACT)
        )

    def encode(self, value: Any) -> bytes:
        if self._adapter:
            return self._adapter.dump_json((value,), fallback=_native, warnings=False)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, value.schema) as writer:
            writer.write_table(value)
        return bytes(sink.getvalue())

    def decode(self, data: bytes) -> Any:
        if self._adapter:
            return self._adapter.validate_json(data)[0]
        return pa.ipc.open_stream(data).read_all()

    def coerce(self, value: object) -> Any:
        """Validate a value from a query string or a JSON body."""
        if self._adapter is None:
            raise TypeError("Arrow data cannot be given as JSON")
        return self._adapter.validate_python((value,))[0]


def pack(parts: Mapping[str, bytes]) -> bytes:
    """Join named byte strings: a JSON line with their sizes, then the bytes."""
    sizes = json.dumps({name: len(part) for name, part in parts.items()})
    return b"".join([sizes.encode(), b"\n", *parts.values()])


def unpack(data: bytes) -> dict[str, bytes]:
    start = data.index(b"\n") + 1
    parts = {}
    for name, size in json.loads(data[:start]).items():
        parts[name] = data[start : start + size]
        start += size
    return parts


def _native(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{type(value).__name__} cannot be sent")


def plain(value: Any, calendar: Calendar) -> Any:
    """The public JSON form: times carry the review zone's offset, and undefined is null."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date):
        return calendar.iso(value) if isinstance(value, datetime) else value.isoformat()
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name), calendar) for f in fields(value)}
    if isinstance(value, Mapping | BaseModel):
        return {str(key): plain(item, calendar) for key, item in dict(value).items()}
    if isinstance(value, list | tuple):
        return [plain(item, calendar) for item in value]
    return plain(_native(value), calendar)

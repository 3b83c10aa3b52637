"""Turns simulated columns into verdicts, and lists the incidents that the product finds in them."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import VERDICT_SCHEMA
from judgewatch.runtime.workspace import Workspace

START = datetime(2026, 3, 2, tzinfo=UTC)
_AT_ONCE = 200_000


def words(names: list[str], codes: np.ndarray) -> pa.Array:
    return pa.array(names, pa.string()).take(codes)


def table(hours: np.ndarray, start: datetime = START, **columns: object) -> pa.Table:
    """`hours` are each verdict's time since `start`."""
    size = len(hours)
    columns |= {
        "verdict_id": pc.cast(pa.array(np.arange(size)), pa.string()),
        "time": ((start.timestamp() + hours * 3600) * 1e6).astype("int64"),
    }
    columns.setdefault("monitor", pa.repeat("safety", size))
    arrays = [
        pa.array(columns[one.name], one.type) if one.name in columns else pa.nulls(size, one.type)
        for one in VERDICT_SCHEMA
    ]
    return pa.Table.from_arrays(arrays, schema=VERDICT_SCHEMA)


def found_in(verdicts: pa.Table) -> list[Incident]:
    with Workspace() as ws:
        for first in range(0, len(verdicts), _AT_ONCE):
            ws.add_verdicts(verdicts.slice(first, _AT_ONCE))
        return sorted(incidents(ws, Scope()), key=lambda one: one.detected_at)


def hours_between(earlier: datetime, later: datetime) -> float:
    return (later - earlier).total_seconds() / 3600

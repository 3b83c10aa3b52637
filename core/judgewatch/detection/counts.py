"""Reads the store into the dense arrays that the detectors take."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from judgewatch.detection.queries import hourly_counts, minute_counts
from judgewatch.detection.stats.arrays import (
    DAY,
    HOUR_SECONDS,
    Floats,
    Ints,
    at_hour,
    running_total,
)
from judgewatch.detection.stats.limits import HOUR
from judgewatch.detection.stats.liveness import Hours, Minutes
from judgewatch.detection.stats.services import Services
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import unpack_categories
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.mapping import CategoryKind
from judgewatch.store.tables import DECISION_COUNTS

RATE_COUNTS = ("blocked", "allowed", "weighted_blocked", "weighted_allowed")
_WEIGHTED = tuple(f"weighted_{name}" for name in DECISION_COUNTS)
_BY_MINUTE = ("verdicts", "errors", "decided", "blocked")


@dataclass(frozen=True)
class MonitorCounts:
    hours: Hours
    categories: dict[str, Floats]  # Trials and hits.
    absent: Floats  # The same for a category that has stopped appearing.


def read_hours(
    ws: Workspace, scope: Scope, kinds: dict[str, CategoryKind | None], first: int, end: int
) -> dict[str, MonitorCounts]:
    """For the monitors in `kinds`. Sampled verdicts are weighted, but never worth more than one."""
    table = hourly_counts(ws.verdicts, scope.only(*kinds), at_hour(first), at_hour(end))
    own = dict(by_monitor(table))
    nothing = table.slice(0, 0)
    return {name: _dense(own.get(name, nothing), kinds[name], first, end) for name in kinds}


def by_monitor(table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    names, codes = coded(table["monitor"])
    order = np.argsort(codes, kind="stable")
    edges = np.searchsorted(codes[order], np.arange(len(names) + 1))
    table = table.drop_columns("monitor").combine_chunks()
    for name, start, end in zip(names, edges, edges[1:], strict=False):
        yield name, table.take(order[start:end])


def coded(column: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """The distinct texts, and each row's place among them. Null is the empty text."""
    encoded = pc.fill_null(column, "").combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)


def _dense(rows: pa.Table, kind: CategoryKind | None, first: int, end: int) -> MonitorCounts:
    width, hour = end - first, rows["hour"].to_numpy() // HOUR_SECONDS - first
    folded = {name: rows[name].to_numpy() for name in (*DECISION_COUNTS, *_WEIGHTED)}
    is_verdict = ~rows["is_correction"].to_numpy()
    values = {name: amounts * is_verdict for name, amounts in folded.items()}

    def summed(amounts: Floats, codes: Ints | int = 0, count: int = 1) -> Floats:
        flat = np.bincount(codes * width + hour, amounts, count * width)
        return np.asarray(np.maximum(flat.astype(float).reshape(count, width), 0))

    verdicts = np.sum([values[name] for name in DECISION_COUNTS], axis=0)
    # Rounded, because weights that were added and later taken out may not cancel exactly.
    weighted = np.sum([values[name] for name in _WEIGHTED], axis=0).round(6)
    names, codes = coded(rows["service"])
    cells, cell = np.unique(hour * len(names) + codes, return_inverse=True)
    amounts = np.bincount(cell, weighted, len(cells)).round(6)
    hours_heard, heard = np.divmod(cells[amounts > 0], max(len(names), 1))
    services = Services(names, heard, hours_heard + first, amounts[amounts > 0].astype(float))

    whole = np.concatenate([summed(folded[name]) for name in RATE_COUNTS])
    weight = design_weight(whole)
    sets, codes = coded(rows["categories"])
    by_set = np.stack([summed(folded[name], codes, len(sets)) for name in RATE_COUNTS], axis=1)
    own: dict[str, Floats] = {}
    for packed, counts in zip(sets, by_set, strict=True):
        for name in unpack_categories(packed or None):
            own[name] = own.get(name, 0) + counts
    trials, hits = _effective(whole, weight)
    hours = Hours(
        first=first,
        verdicts=summed(verdicts)[0],
        volume=summed(weighted)[0],
        services=services,
        failures={name: summed(values[name])[0] for name in ("errors", "undecided")},
        trials=trials,
        hits=hits,
        weight=weight,
    )
    absent = np.zeros((2, width))
    if kind == "segment":
        series = {name: _effective(its, design_weight(its)) for name, its in own.items()}
    else:
        absent[0] = trials
        series = {
            n: np.stack([trials, np.minimum(its[2] / weight, trials)]) for n, its in own.items()
        }
    return MonitorCounts(hours, series, absent)


def _effective(counts: Floats, weight: Floats) -> Floats:
    _, _, blocked, allowed = counts
    return np.asarray(np.stack([blocked + allowed, blocked]) / weight)


def design_weight(counts: Floats) -> Floats:
    """The variance of a weighted rate over that of an unsampled one, by the last day's weights."""
    if np.array_equal(counts[:2], counts[2:]):
        return np.ones(counts.shape[1])
    totals, ends = running_total(counts), np.arange(1, counts.shape[1] + 1)
    blocked, allowed, blocks, allows = totals[:, ends] - totals[:, np.maximum(ends - DAY, 0)]
    everything = np.maximum(blocks + allows, 1e-9)
    average = everything / np.maximum(blocked + allowed, 1)
    of_blocks = np.where(blocked > 0, blocks / np.maximum(blocked, 1), average)
    of_allows = np.where(allowed > 0, allows / np.maximum(allowed, 1), average)
    weight = (of_blocks * allows + of_allows * blocks) / everything
    return np.where(blocked + allowed > 0, weight, 1)


class MinuteReader:
    """Minute counts come from the verdicts themselves, so they are read only when wanted."""

    _DAYS_AT_ONCE = 7

    def __init__(self, ws: Workspace, scope: Scope, until: datetime) -> None:
        self._ws, self._scope, self._until = ws, scope, until
        self._read_to = 0
        self._rows: dict[str, pa.Table] = {}

    def day(self, monitor: str, midnight: int) -> Minutes:
        """The day's minutes, after those of the hour before. Days must be asked for in order."""
        if midnight >= self._read_to:
            self._read_to = midnight + self._DAYS_AT_ONCE * DAY
            period = at_hour(midnight - 1), min(at_hour(self._read_to), self._until)
            self._rows = dict(
                by_monitor(minute_counts(self._ws.verdicts, self._scope.during(*period)))
            )
        dense = np.zeros((len(_BY_MINUTE), (DAY + 1) * HOUR))
        if (rows := self._rows.get(monitor)) is not None:
            minute = rows["minute"].to_numpy() // 60 - (midnight - 1) * HOUR
            inside = (minute >= 0) & (minute < dense.shape[1])
            dense[:, minute[inside]] = [rows[name].to_numpy()[inside] for name in _BY_MINUTE]
        return Minutes(first=midnight - 1, **dict(zip(_BY_MINUTE, dense, strict=True)))

"""Labels, batches and their verdicts, kept in memory so that only what is new is read.

Each reader gives back the very same object until its part of the store has changed.
"""

import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa

from judgewatch.agreement import queries
from judgewatch.agreement.votes import label_time
from judgewatch.model.label import Label
from judgewatch.model.spot_check import SpotCheck
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection

_BATCH = "spot_check"


def stored_batches(ws: Workspace) -> Collection[SpotCheck]:
    return ws.state.collection(_BATCH, SpotCheck)


@dataclass(frozen=True, eq=False)
class History:
    stored: list[Label]  # In the order of storing.

    @cached_property
    def oldest_first(self) -> list[Label]:
        return sorted(self.stored, key=label_time)

    @cached_property
    def reviews(self) -> dict[str | None, list[Label]]:
        """By item id, the labels that can answer a draw, oldest first."""
        found: dict[str | None, list[Label]] = defaultdict(list)
        for label in self.oldest_first:
            if label.origin != "picked" and not label.settles:
                found[label.item_id].append(label)
        return dict(found)


class State:
    def __init__(self, ws: Workspace) -> None:
        self._ws, self._lock = ws, threading.Lock()
        self._labels_at = self._batches_at = -1
        self._table: pa.Table | None = None
        self._history = History([])
        self._batches: dict[str, SpotCheck] = {}

    def history(self) -> History:
        with self._lock:
            if (count := self._ws.state.labels.changes.read()) != self._labels_at:
                self._read_labels()
                self._labels_at = count
            return self._history

    def _read_labels(self) -> None:
        table, known = queries.label_table(self._ws.database), self._history.stored
        is_extended = self._table is not None and table.slice(0, len(known)).equals(self._table)
        if not (is_extended and len(table) == len(known)):
            kept = known if is_extended else []
            self._history = History(kept + [Label(**x) for x in table[len(kept) :].to_pylist()])
        self._table = table

    def batches(self) -> dict[str, SpotCheck]:
        """A stored batch never changes, so each is read once."""
        with self._lock:
            if (count := stored_batches(self._ws).changes.read()) != self._batches_at:
                ids = queries.record_keys(self._ws.database, _BATCH)
                if ids != list(self._batches):
                    found = (self._batches.get(x) or stored_batches(self._ws).get(x) for x in ids)
                    self._batches = {batch.id: batch for batch in found if batch}
                self._batches_at = count
            return self._batches


class VerdictsByKey:
    """Seeking a key reads through the whole store, so each is sought once. Not for two threads."""

    def __init__(self, ws: Workspace) -> None:
        self._store = ws.verdicts
        self._rewrites = self._revision = -1
        self._asked: set[str] = set()
        self._sought: set[str] = set()  # Also the items that the keys led to.
        self._rows = pd.DataFrame()

    def of(self, keys: set[str]) -> pd.DataFrame:
        """Every verdict on any item that the keys lead to, oldest first."""
        rewrites, revision = self._store.rewrites, self._store.revision
        sought, size = self._sought, len(self._sought)
        if rewrites != self._rewrites or (keys is not self._asked and not keys >= self._asked):
            self._rows = queries.verdicts_on_items(self._store, keys)
            self._sought = keys | queries.requests_in(self._rows)
        else:
            rows = self._with_live_changes()
            if rows is not self._rows or keys is not self._asked:
                self._extend(rows, keys)
        if self._sought is not sought or len(self._sought) != size:
            self._store.watch(self._sought)
        self._rewrites, self._revision, self._asked = rewrites, revision, keys
        return self._rows

    def _with_live_changes(self) -> pd.DataFrame:
        rows, since = self._rows, self._store.earliest_change(self._revision)
        if since is None or not (self._sought and self._store.watched_changed(self._revision)):
            return rows
        recent = queries.oldest_first(queries.verdicts_with(self._store, self._sought, since))
        is_older = rows["time"] < since
        if _rulings(recent) == _rulings(rows[~is_older]):
            return rows
        merged = pd.concat([recent, rows[is_older]]).drop_duplicates("verdict_id")
        return queries.oldest_first(merged)

    def _extend(self, rows: pd.DataFrame, keys: set[str]) -> None:
        if new := (keys | queries.requests_in(rows)) - self._sought:
            found = queries.verdicts_on_items(self._store, new)
            rows = queries.oldest_first(pd.concat([found, rows]).drop_duplicates("verdict_id"))
            self._sought |= new | queries.requests_in(found)
        self._rows = rows


def _rulings(rows: pd.DataFrame) -> list[list[str]]:
    """All that live traffic can change: which verdicts there are, and a late decision."""
    return [rows[name].tolist() for name in ("verdict_id", "decision")]

"""Labels, batches and their verdicts, kept in memory so that only what is new is read.

Each reader gives back the very same object until its part of the store has changed.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from judgewatch.agreement import queries
from judgewatch.agreement.votes import label_time
from judgewatch.model.label import Label
from judgewatch.model.spot_check import SpotCheck
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection

_BATCH = "spot_check"


def stored_batches(ws: Workspace) -> Collection[SpotCheck]:
    return ws.state.collection(_BATCH, SpotCheck)


def for_the_monitors(label: Label, batches: Mapping[str, SpotCheck]) -> Label:
    """A pipeline's label is on the item, for every monitor, but is no fair sample for any one."""
    batch = batches.get(label.batch_id or "")
    if not (batch and batch.pipeline):
        return label
    return replace(label, monitor=None, category=None, origin="picked", probability=None)


@dataclass(frozen=True, eq=False)
class History:
    rewrites: int  # While this stays the same, labels have only been added.
    stored: list[Label] = field(default_factory=list)  # In the order of storing.
    # By item id, the labels that can answer a draw, oldest first.
    reviews: dict[str, list[Label]] = field(default_factory=dict)

    def extended(self, new: list[Label]) -> "History":
        reviews = dict(self.reviews)
        for label in new:
            if label.item_id and label.origin != "picked" and not label.settles:
                earlier = reviews.get(label.item_id, ())
                reviews[label.item_id] = sorted([*earlier, label], key=label_time)
        return History(self.rewrites, self.stored + new, reviews)


class State:
    def __init__(self, ws: Workspace) -> None:
        self._ws, self._lock = ws, threading.Lock()
        self._labels_at = self._batches_at = -1
        self._history = History(-1)
        self._batches: dict[str, SpotCheck] = {}

    def history(self) -> History:
        labels = self._ws.state.labels
        with self._lock:
            if (count := labels.changes.read()) != self._labels_at:
                rewrites, known = labels.rewrites, self._history
                known = known if known.rewrites == rewrites else History(rewrites)
                new = queries.labels_after(self._ws.database, len(known.stored))
                self._history, self._labels_at = known.extended(new) if new else known, count
            return self._history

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

    def of(self, more: set[str]) -> pd.DataFrame:
        """Every verdict on any item that these or earlier keys lead to, oldest first."""
        rewrites, revision = self._store.rewrites, self._store.revision
        self._asked |= more
        if rewrites != self._rewrites:
            self._rows, self._sought = queries.verdicts_on_items(self._store, self._asked), set()
            self._watch(self._asked | queries.requests_in(self._rows))
        else:
            rows = self._with_live_changes()
            wanted = more if rows is self._rows else more | queries.requests_in(rows)
            if new := wanted - self._sought:
                found = queries.verdicts_on_items(self._store, new)
                if len(found):
                    others = rows[~rows["verdict_id"].isin(found["verdict_id"])]
                    rows = queries.oldest_first(pd.concat([others, found]))
                self._watch(new | queries.requests_in(found))
            self._rows = rows
        self._rewrites, self._revision = rewrites, revision
        return self._rows

    def _watch(self, keys: set[str]) -> None:
        self._sought |= keys
        self._store.watch(keys)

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


def _rulings(rows: pd.DataFrame) -> list[list[str]]:
    """All that live traffic can change: which verdicts there are, and a late decision."""
    return [rows[name].tolist() for name in ("verdict_id", "decision")]

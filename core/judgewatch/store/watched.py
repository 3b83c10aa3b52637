"""Notices, as they are stored, the verdicts on some items, so that nobody need search for them."""

import threading
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from judgewatch.store.tables import LABEL_KEYS


class WatchedItems:
    """Keys are only ever added, so that one caller cannot blind another."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._keys = pa.array([], pa.string())
        self._changed_at = 0

    def add(self, keys: Collection[str]) -> None:
        given = pa.array(list(keys), pa.string())
        with self._lock:
            self._keys = pc.unique(pa.concat_arrays([self._keys, given]))

    def are_among(self, rows: pa.Table) -> bool:
        watched = self._keys
        if not len(watched):
            return False
        named = [rows[name] for name in LABEL_KEYS if rows[name].null_count < len(rows)]
        stored = pa.chunked_array([one for keys in named for one in keys.chunks], pa.string())
        # Hashing the set that is searched costs more than searching it.
        fewer, more = sorted((watched, stored), key=len)
        return bool(pc.any(pc.is_in(more, fewer)).as_py())

    def note_change(self, revision: int) -> None:
        with self._lock:
            self._changed_at = max(self._changed_at, revision)

    def changed_since(self, revision: int) -> bool:
        return self._changed_at > revision

"""The one cache of computed answers. docs/rates.md#freshness states its rule."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

from judgewatch.model.scope import EVERYTHING
from judgewatch.store.changes import Reads, Seen, current_reads, recording
from judgewatch.store.tables import DECISION_COUNTS
from judgewatch.store.verdicts import VerdictStore

T = TypeVar("T")
# For how long an answer may miss live verdicts. The second is for agreement, bias and remedies.
MINUTE, QUARTER_HOUR = 60, 900
LARGE_STORE = 1_000_000  # A smaller store allows only its share of those times.
_BYTES = 256 * 2**20
_ASSUMED_BYTES: dict[float, int] = {0: 2**14, MINUTE: 2**14, QUARTER_HOUR: 2**20}
_RENEWED_AT = 2 / 3  # Of the age that is allowed.


@dataclass
class _Entry:
    value: Any
    reads: Reads
    rewrites: int
    max_age: float
    until: datetime | None

    def size(self) -> int:
        known = len(self.value) if isinstance(self.value, bytes) else 0
        size = max(known, getattr(self.value, "nbytes", 0), _ASSUMED_BYTES[self.max_age])
        return min(size, _BYTES)


class Cache:
    """Safe to share between threads. Those that ask the same question wait for one computation."""

    def __init__(
        self,
        store: VerdictStore,
        edits: Callable[[], int],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.clock, self._edits = clock, edits
        self._store = store
        self._lock = threading.Lock()
        self._entries: LRUCache[Hashable, _Entry] = LRUCache(_BYTES, _Entry.size)
        self._turns: WeakValueDictionary[Hashable, threading.RLock] = WeakValueDictionary()
        self._size: tuple[int, float, int] | None = None  # Rewrites, when, and the verdicts.

    def get(
        self,
        key: Hashable,
        compute: Callable[[], T],
        max_age: float = 0,
        until: datetime | None = None,
    ) -> T:
        """What `compute` gives, kept until something that it read changes. Do not alter it.

        While `serve` runs, it may miss the live verdicts of the last `max_age` seconds. With
        `until`, `compute` reads no verdict dated then or later, so those never end the answer.
        """
        asker = current_reads() or Reads(self.clock())
        with self._lock:
            turn = self._turns.setdefault(key, threading.RLock())
        if (entry := self._usable(key, asker)) is None:
            with turn:
                entry = self._usable(key, asker) or self._compute(compute, max_age, until, asker)
                with self._lock:
                    self._entries[key] = entry
        for changes, count in entry.reads.counts.items():
            asker.add(changes, count)
        for age, seen in entry.reads.verdicts.items():
            asker.add_verdicts(age, seen)
        value: T = entry.value
        return value

    def _compute(
        self, compute: Callable[[], Any], max_age: float, until: datetime | None, asker: Reads
    ) -> _Entry:
        began, rewrites, revision = self.clock(), self._edits(), self._store.revision
        with recording(Reads(asker.asked_at, asker.renewing)) as reads:
            value = compute()
        own = Seen(revision, began) if reads.lag is None else Seen(None, began - reads.lag)
        nested, reads.verdicts = reads.verdicts, {max_age: own}
        for age, seen in nested.items():
            reads.add_verdicts(max(age, max_age), seen)
        return _Entry(value, reads, rewrites, max_age, until)

    def _usable(self, key: Hashable, asker: Reads) -> _Entry | None:
        with self._lock:
            entry = self._entries.get(key)
        return entry if entry and self._holds(entry, asker) else None

    def _holds(self, entry: _Entry, asker: Reads) -> bool:
        present = self.clock()
        latest = Seen(self._store.revision, present)
        is_edited = any(changes.count != count for changes, count in entry.reads.counts.items())
        if is_edited or entry.rewrites != self._edits():
            return False
        for max_age, seen in entry.reads.verdicts.items():
            if self._misses_nothing(seen, entry.until):
                entry.reads.verdicts[max_age] = latest
                continue
            allowed = self.allowed_age(max_age) * (_RENEWED_AT if max_age <= asker.renewing else 1)
            if not allowed or asker.asked_at - seen.at >= allowed:
                return False
        return True

    def _misses_nothing(self, seen: Seen, until: datetime | None) -> bool:
        if seen.revision is None or seen.revision == self._store.revision or until is None:
            return seen.revision == self._store.revision
        changed = self._store.earliest_change(seen.revision)
        return changed is None or changed >= until

    def allowed_age(self, max_age: float) -> float:
        """Less on a small store, where answers are cheap and each new verdict matters more."""
        if not (max_age and self._store.is_live):
            return 0
        size, rewrites, present = self._size, self._edits(), self.clock()
        if size is None or size[0] != rewrites or present - size[1] > MINUTE:
            counts = self._store.counts(EVERYTHING, ())[list(DECISION_COUNTS)]
            size = self._size = (rewrites, present, int(counts.sum().sum()))
        return max_age * min(1, size[2] / LARGE_STORE)

"""The one cache of computed answers. docs/rates.md#freshness states its rule."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import TTLCache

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
_IDLE_SECONDS = 3600
# Shares of the allowed age: when an answer is renewed, and how old the parts of the new one may be.
_RENEWED_AT, _REUSED_UNDER = 2 / 3, 1 / 6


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

    def __init__(self, store: VerdictStore, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self._store = store
        self._lock = threading.Lock()
        self._entries: TTLCache[Hashable, _Entry] = TTLCache(
            _BYTES, _IDLE_SECONDS, clock, _Entry.size
        )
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
        if (entry := self._usable(key, asker)) is None:
            with self._lock:
                turn = self._turns.setdefault(key, threading.RLock())
            with turn:
                entry = self._usable(key, asker) or self._fill(key, compute, max_age, until, asker)
        for changes, count in entry.reads.counts.items():
            asker.add(changes, count)
        for age, seen in entry.reads.verdicts.items():
            asker.add_verdicts(age, seen)
        value: T = entry.value
        return value

    def renew(self, key: Hashable, compute: Callable[[], Any], max_age: float) -> None:
        """Compute an answer again if its parts of this `max_age` will soon expire.

        Nobody waits for it: until it is done, the old answer serves for as long as it holds.
        """
        entry, asker = self._entry(key), Reads(self.clock(), renewing=max_age)
        if not (entry and (seen := entry.reads.verdicts.get(max_age))):
            return
        is_old = asker.asked_at - seen.at >= self.allowed_age(max_age) * _RENEWED_AT
        if is_old and not self._misses_nothing(seen, entry.until):
            try:
                self._fill(key, compute, entry.max_age, entry.until, asker)
            except Exception:
                with self._lock:
                    self._entries.pop(key, None)
                raise

    def _fill(
        self,
        key: Hashable,
        compute: Callable[[], Any],
        max_age: float,
        until: datetime | None,
        asker: Reads,
    ) -> _Entry:
        began, rewrites, revision = self.clock(), self._store.rewrites, self._store.revision
        with recording(Reads(asker.asked_at, asker.renewing)) as reads:
            value = compute()
        own = Seen(revision, began)
        if reads.lag:
            own = own.oldest(Seen(reads.lag.revision, began + reads.lag.at))
        nested, reads.verdicts = reads.verdicts, {max_age: own}
        for age, seen in nested.items():
            reads.add_verdicts(max(age, max_age), seen)
        with self._lock:
            entry = self._entries[key] = _Entry(value, reads, rewrites, max_age, until)
        return entry

    def _entry(self, key: Hashable) -> _Entry | None:
        with self._lock:
            if entry := self._entries.get(key):
                self._entries[key] = entry  # It is not idle.
        return entry

    def _usable(self, key: Hashable, asker: Reads) -> _Entry | None:
        entry = self._entry(key)
        return entry if entry and self._holds(entry, asker) else None

    def _holds(self, entry: _Entry, asker: Reads) -> bool:
        present = self.clock()  # Taken before the revision, which then covers all until it.
        latest = Seen(self._store.revision, present)
        is_edited = any(changes.count != count for changes, count in entry.reads.counts.items())
        if is_edited or entry.rewrites != self._store.rewrites:
            return False
        for max_age, seen in entry.reads.verdicts.items():
            if self._misses_nothing(seen, entry.until):
                entry.reads.verdicts[max_age] = latest
                continue
            allowed = self.allowed_age(max_age) * (
                _REUSED_UNDER if max_age <= asker.renewing else 1
            )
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
        size, rewrites, present = self._size, self._store.rewrites, self.clock()
        if size is None or size[0] != rewrites or present - size[1] > MINUTE:
            counts = self._store.counts(EVERYTHING, ())[list(DECISION_COUNTS)]
            size = self._size = (rewrites, present, int(counts.sum().sum()))
        return max_age * min(1, size[2] / LARGE_STORE)

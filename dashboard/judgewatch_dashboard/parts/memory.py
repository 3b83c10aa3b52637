"""Keeps a large store's answers for a few seconds, so that a click does not ask for all again."""

import copy
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import TTLCache

T = TypeVar("T")
# Under the half minute after which a page draws itself again.
KEPT_SECONDS = 25


class Memory:
    """Shared by every visitor. Whoever gets an answer may change only its outermost list."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._lock = threading.Lock()
        self._answers: TTLCache[Hashable, Any] = TTLCache(256, KEPT_SECONDS, clock)

    def get(
        self, key: Hashable, ask: Callable[[], T], is_kept: Callable[[T], bool] = lambda _: True
    ) -> T:
        with self._lock:
            known: tuple[T] | None = self._answers.get(key)
        if known is None:
            known = (ask(),)
            if is_kept(known[0]):
                with self._lock:
                    self._answers[key] = known
        return copy.copy(known[0])

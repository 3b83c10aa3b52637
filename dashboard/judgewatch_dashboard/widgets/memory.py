"""Keeps a large store's answers for a few seconds, so that a click does not ask for all again."""

import copy
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from cachetools import TTLCache

T = TypeVar("T")
# Under the half minute after which a page draws itself again.
KEPT_SECONDS = 25
WANTED_SECONDS = 600
_RENEWED_AT_SECONDS = 20
_SLOWEST_RENEWED_SECONDS = 3
_BUSY_SHARE = 0.2  # Of the time, at most, is spent renewing: the server has verdicts to store.
_SAVED_SECONDS = 3  # Of that share can be saved up, since a page's answers come due together.


@dataclass
class _Question:
    ask: Callable[[], Any]
    is_kept: Callable[[Any], bool]
    answered_at: float = 0


class Memory:
    """Shared by every visitor. Whoever gets an answer may change only its outermost list."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._lock, self._clock = threading.Lock(), clock
        self._answers: TTLCache[Hashable, Any] = TTLCache(256, KEPT_SECONDS, clock)
        self._wanted: TTLCache[Hashable, _Question] = TTLCache(256, WANTED_SECONDS, clock)
        self._standing: Hashable = None
        self._allowance, self._allowed_at = float(_SAVED_SECONDS), clock()

    def get(
        self,
        key: Hashable,
        ask: Callable[[], T],
        is_kept: Callable[[T], bool] = lambda _: True,
        *,
        is_renewed: bool = False,
    ) -> T:
        """If it `is_renewed`, another thread may call `ask` again."""
        with self._lock:
            known: tuple[T] | None = self._answers.get(key)
            if known and (question := self._wanted.get(key)):
                self._wanted[key] = question  # For a while longer.
        if known is None:
            known = (self._answer(key, _Question(ask, is_kept), is_wanted=is_renewed),)
        return copy.copy(known[0])

    def follow(self, standing: Hashable) -> None:
        """Keys hold the standing, so when it changes nobody will ask the old questions again."""
        with self._lock:
            if standing != self._standing:
                self._standing = standing
                self._wanted.clear()

    def renew(self) -> None:
        """Ask again what visitors lately wanted, before it expires, while the allowance lasts."""
        with self._lock, self._wanted.timer:  # So that none expires while they are listed.
            questions = list(self._wanted.items())
        for key, question in reversed(questions):
            began = self._clock()
            earned, self._allowed_at = (began - self._allowed_at) * _BUSY_SHARE, began
            self._allowance = min(self._allowance + earned, _SAVED_SECONDS)
            if self._allowance > 0 and began - question.answered_at >= _RENEWED_AT_SECONDS:
                self._renew(key, question)
                self._allowance -= self._clock() - began

    def _renew(self, key: Hashable, question: _Question) -> None:
        with self._lock:
            if self._wanted.get(key) is not question:
                return
        try:
            self._answer(key, question, is_wanted=False)
        except Exception:  # Whoever asks next reaches the server, and so hears why it fails.
            with self._lock:
                self._answers.pop(key, None)
                self._wanted.pop(key, None)

    def _answer(self, key: Hashable, question: _Question, *, is_wanted: bool) -> Any:
        began = self._clock()
        answer = question.ask()
        question.answered_at = self._clock()
        is_kept = question.is_kept(answer)
        with self._lock:
            if is_kept:
                self._answers[key] = (answer,)
            if not is_kept or question.answered_at - began > _SLOWEST_RENEWED_SECONDS:
                self._wanted.pop(key, None)
            elif is_wanted:
                self._wanted[key] = question
        return answer


def renewing(memory: Memory) -> Memory:
    def run() -> None:
        while True:
            time.sleep(1)
            memory.renew()

    threading.Thread(target=run, name="renewing", daemon=True).start()
    return memory

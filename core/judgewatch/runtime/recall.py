"""Serves pages from the cache, and on a large store renews their answers before they expire."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from cachetools import TTLCache

from judgewatch.runtime.cache import MINUTE, QUARTER_HOUR
from judgewatch.runtime.client import Client
from judgewatch.runtime.operations import declared, name_of, named, operation
from judgewatch.runtime.wire import unpack
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.changes import Reads, current_reads, note_lag, recording

P = ParamSpec("P")
R = TypeVar("R")
Ages = dict[float, float]  # In seconds, by the `max_age` of the parts that an answer has.
WANTED_SECONDS = 600
_SLOWEST_RENEWED_SECONDS = 3
_BUSY_SHARE = 0.2  # Of the time, at most, is spent renewing: the server has verdicts to store.
_SAVED_SECONDS = 3  # Of that share can be saved up, since a page's answers come due together.


@dataclass(frozen=True)
class Recalled:
    answer: bytes
    ages: Ages


def recall(
    client: Client,
    question: Callable[Concatenate[Workspace, P], R],
    *args: P.args,
    **kwargs: P.kwargs,
) -> tuple[R, Ages]:
    """As `client.call`, for an operation that changes nothing: the server may repeat it."""
    known = declared(question)
    given = known.signature.bind(*args, **kwargs)
    given.apply_defaults()
    found = client.call(recalled, name_of(question), known.pack(given.arguments))
    return known.result.decode(found.answer), found.ages


@operation
def recalled(ws: Workspace, name: str, arguments: bytes) -> Recalled:
    question, key, wanted = named(name), ("page", name, arguments), ws.kept(_RecentQuestions)

    def compute() -> bytes:
        note_lag()  # An operation may also read the clock.
        given = {part: question.arguments[part].decode(v) for part, v in unpack(arguments).items()}
        return question.result.encode(question.function(ws, **given))

    with recording(Reads(ws.cache.clock())) as reads:
        answer = ws.cache.get(key, lambda: wanted.computed(key, compute), MINUTE)
    wanted.prolong(key)
    ages = {max_age: max(reads.asked_at - seen.at, 0) for max_age, seen in reads.verdicts.items()}
    return Recalled(answer, ages)


def renew_pages(ws: Workspace) -> None:
    ws.kept(_RecentQuestions).renew_pages()


def renew_slow_answers(ws: Workspace) -> None:
    """A routine of its own, so that minutes spent on a huge store let no page's answer expire."""
    wanted = ws.kept(_RecentQuestions)
    for key, compute in wanted.latest_first():
        wanted.renew(key, compute, QUARTER_HOUR)


class _RecentQuestions:
    """The questions that pages have lately asked of a large store."""

    def __init__(self, ws: Workspace) -> None:
        self._cache, self._clock, self._lock = ws.cache, ws.cache.clock, threading.Lock()
        self._questions: TTLCache[Hashable, Callable[[], bytes]] = TTLCache(
            256, WANTED_SECONDS, self._clock
        )
        self._allowance, self._allowed_at = float(_SAVED_SECONDS), self._clock()

    def computed(self, key: Hashable, compute: Callable[[], bytes]) -> bytes:
        """Leaves out a question that would be slow each time, such as a search."""
        began, answer, reads = self._clock(), compute(), current_reads()
        is_quick = self._clock() - began <= _SLOWEST_RENEWED_SECONDS
        has_slow_parts = reads is not None and QUARTER_HOUR in reads.verdicts
        if (is_quick or has_slow_parts) and self._cache.allowed_age(MINUTE) == MINUTE:
            with self._lock:
                self._questions[key] = compute
        return answer

    def prolong(self, key: Hashable) -> None:
        with self._lock:
            if compute := self._questions.get(key):
                self._questions[key] = compute

    def latest_first(self) -> list[tuple[Hashable, Callable[[], bytes]]]:
        with self._lock, self._questions.timer:  # So that none expires while they are listed.
            return list(self._questions.items())[::-1]

    def renew_pages(self) -> None:
        for key, compute in self.latest_first():
            began = self._clock()
            earned, self._allowed_at = (began - self._allowed_at) * _BUSY_SHARE, began
            self._allowance = min(self._allowance + earned, _SAVED_SECONDS)
            if self._allowance > 0:
                self.renew(key, compute, MINUTE)
                self._allowance -= self._clock() - began

    def renew(self, key: Hashable, compute: Callable[[], bytes], max_age: float) -> None:
        try:
            self._cache.renew(key, compute, max_age)
        except Exception:  # Whoever asks next computes it, and so hears why it fails.
            with self._lock:
                self._questions.pop(key, None)

"""Puts questions to a judge, a few at a time, and never waits for ever."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from itertools import islice
from queue import Empty, SimpleQueue

import httpx

from judgewatch.model.decision import Decision
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.judging import Answer, Question, failure
from judgewatch.model.text import clean_text
from judgewatch.remedies.judges.answers import read_answer
from judgewatch.remedies.judges.function import Judge


def answers(
    judge: Judge,
    questions: Iterable[tuple[str, Question]],
    meanings: Mapping[str, Decision],
    *,
    timeout: float,
    workers: int,
) -> Iterator[tuple[str, Answer]]:
    """Each question's key with its answer, as they finish.

    A call cannot be killed, so one that overruns is abandoned on a daemon thread: a pool's
    threads would keep the process from ending.
    """
    waiting = iter(questions)
    finished: SimpleQueue[tuple[str, Answer]] = SimpleQueue()
    deadlines: dict[str, float] = {}  # Earliest first.
    too_slow = failure(f"No answer within {timeout:g} seconds. Raise --timeout if that is usual.")

    def ask(key: str, question: Question) -> None:
        try:
            answer = read_answer(judge(asdict(question)), meanings)
        except (TimeoutError, httpx.TimeoutException):
            answer = too_slow
        except BaseException as error:  # Even an exit() in the judge is one failed call.
            kind = "" if isinstance(error, JudgewatchError) else f"{type(error).__name__}: "
            answer = failure(clean_text(f"{kind}{error}", 500))
        finished.put((key, answer))

    while True:
        for key, question in islice(waiting, workers - len(deadlines)):
            deadlines[key] = time.monotonic() + timeout
            threading.Thread(target=ask, args=(key, question), daemon=True).start()
        if not deadlines:
            return
        oldest, deadline = next(iter(deadlines.items()))
        try:
            key, answer = finished.get(timeout=max(deadline - time.monotonic(), 0))
        except Empty:
            key, answer = oldest, too_slow
        if deadlines.pop(key, None) is not None:
            yield key, answer

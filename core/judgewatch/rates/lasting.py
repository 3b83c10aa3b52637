"""Keeps slow answers while live traffic moves their totals by a hair.

Unlike those of `ws.cached`, they outlast changes of state, such as a note on an incident. An
import, a removal or new settings always end them.
"""

import time
from collections.abc import Callable, Hashable
from typing import TypeVar

from judgewatch.model.scope import EVERYTHING
from judgewatch.rates.recent import verdicts_in
from judgewatch.runtime.answers import Answers
from judgewatch.runtime.workspace import Workspace

T = TypeVar("T")
_LONGEST_SECONDS, _VERDICTS_A_SECOND = 900, 2000
_QUICK_SECONDS = 0.1
_GRACE_SECONDS = 3600  # As often as a large store's review is prepared.
_LEAST_KEPT_SECONDS, _MOST_KEPT_SECONDS = 30, 300
_KEPT_PER_SECOND_SPENT = 60


def _large_answers(_: Workspace) -> Answers:
    return Answers(48, _GRACE_SECONDS)


def _small_answers(ws: Workspace) -> Answers:
    """On a cluster the cost of an answer is the wait for Trino."""
    return Answers(
        256, _GRACE_SECONDS, time.monotonic if ws.verdicts.scans_slowly else time.thread_time
    )


def lasting(ws: Workspace, key: Hashable, compute: Callable[[], T]) -> T:
    """For what is read from the verdicts alone.

    While `serve` runs, live traffic is overlooked for longer the larger the store is: a first
    trial shows at once, and two million verdicts are read at most every quarter of an hour.
    """

    def patience(_: float) -> float:
        stored = verdicts_in(ws.verdicts.counts(EVERYTHING, ())).sum()
        return min(_LONGEST_SECONDS, float(stored) / _VERDICTS_A_SECOND)

    return ws.kept(_large_answers).get(
        key,
        compute,
        lambda: ((ws.verdicts.rewrites, ws.settings), ws.verdicts.revision),
        patience if ws.serving else None,
    )


def remembered(ws: Workspace, key: Hashable, version: int, compute: Callable[[], T]) -> T:
    """For what also rests on something with a `version`, such as the labels.

    While `serve` runs, live traffic is overlooked for a time that grows with the answer's cost,
    and not at all for a quick one.
    """
    return ws.kept(_small_answers).get(
        key,
        compute,
        lambda: ((version, ws.verdicts.rewrites), ws.verdicts.revision),
        _kept_seconds if ws.serving else None,
    )


def _kept_seconds(spent: float) -> float:
    if spent < _QUICK_SECONDS:
        return 0
    return min(max(spent * _KEPT_PER_SECOND_SPENT, _LEAST_KEPT_SECONDS), _MOST_KEPT_SECONDS)

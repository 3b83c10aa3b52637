"""The older way to call the cache."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace

T = TypeVar("T")


def remembered(ws: Workspace, key: Hashable, version: int, compute: Callable[[], T]) -> T:
    return ws.cache.get((key, version), compute, QUARTER_HOUR)

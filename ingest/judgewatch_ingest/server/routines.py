"""Runs each routine on a thread of its own, so that a slow one delays no other."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from judgewatch.features import ROUTINES
from judgewatch.model.errors import JudgewatchError, reason_of
from judgewatch.runtime.operations import Routine, name_of
from judgewatch.runtime.workspace import Workspace

_log = logging.getLogger(__name__)
_GRACE_SECONDS = 10


@contextmanager
def running_routines(workspace: Workspace, *, held: bool = False) -> Iterator[Callable[[], None]]:
    """If they are `held`, they wait until the function that this gives is called."""
    go, stop = threading.Event(), workspace.stopping

    def repeat(routine: Routine) -> None:
        name = name_of(routine.function)
        if held:
            go.wait()
        while not stop.is_set():
            try:
                routine.function(workspace)
            except Exception as error:
                if stop.is_set():  # The store was closed under it.
                    return
                is_worded = isinstance(error, JudgewatchError)
                reason = reason_of(error)
                if workspace.routine_failures.get(name) != reason:
                    _log.error("%s failed: %s", name, reason, exc_info=not is_worded)
                workspace.routine_failures[name] = reason
            else:
                workspace.routine_failures.pop(name, None)
            stop.wait(routine.seconds)

    threads = [
        threading.Thread(target=repeat, args=[one], name=name_of(one.function), daemon=True)
        for one in ROUTINES
    ]
    for thread in threads:
        thread.start()
    try:
        yield go.set
    finally:
        stop.set()
        go.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))

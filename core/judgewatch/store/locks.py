"""The locks that let ingest, readers and long jobs share the store."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from judgewatch.model.errors import UnavailableError


class FairLock:
    """A re-entrant lock that goes to the thread that waits for it.

    A plain lock can be taken back at once, so a job in many short steps would shut out ingest.
    """

    def __init__(self) -> None:
        self._lock, self._next_in_line = threading.Lock(), threading.Lock()
        self._owner: int | None = None
        self._depth = 0

    @property
    def is_held_here(self) -> bool:
        return self._owner == threading.get_ident()

    def __enter__(self) -> None:
        if not self.is_held_here:
            with self._next_in_line:
                self._lock.acquire()
            self._owner = threading.get_ident()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._owner = None
            self._lock.release()


class SharedLock:
    """Many sessions hold it at once. A job gets it alone only at a moment when none does.

    So sessions may be nested, and a job that waits for a long read holds up nobody else.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside = 0
        self._waiting = 0
        self._is_taken = False

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._inside or not (self._waiting or self._is_taken))
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self, seconds: float) -> Iterator[None]:
        with self._changed:
            self._waiting += 1
            try:
                if not self._changed.wait_for(
                    lambda: not (self._inside or self._is_taken), seconds
                ):
                    raise UnavailableError(
                        "The store was never idle: an export or a backup may be running."
                        " Try again when it ends."
                    )
                self._is_taken = True
            finally:
                self._waiting -= 1
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._is_taken = False
                self._changed.notify_all()

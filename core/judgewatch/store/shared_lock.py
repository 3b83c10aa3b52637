"""Lets many sessions use the store at once, or one job have it alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from judgewatch.model.errors import UnavailableError


class SharedLock:
    """A job gets it alone only at a moment when no session holds it.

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

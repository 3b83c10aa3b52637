"""Reads requests in a process of its own, so that reading and committing each get a core."""

import logging
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO

from judgewatch.settings.schema import Settings
from judgewatch_ingest.otlp.decode import Encoding, Signal
from judgewatch_ingest.otlp.reader_child import receive, send, unpacked
from judgewatch_ingest.otlp.reading import Reading, read_body

_RESTART_PAUSE_SECONDS = 3
_PIPE_BYTES = 2**20
_log = logging.getLogger(__name__)


class ReaderLostError(Exception):
    """The process ended before it answered."""


class ReaderProcess:
    """Safe to share between threads. Until the process is ready, they read for themselves."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reading_here = threading.Lock()  # One large request at a time takes memory.
        self._child: _Child | None = None
        self._start_at = 0.0
        self._ready_child()

    @property
    def is_ready(self) -> bool:
        return self._ready_child() is not None

    def close(self) -> None:
        if self._child:
            self._child.end()

    def read(self, signal: Signal, body: bytes, encoding: Encoding, settings: Settings) -> Reading:
        if child := self._ready_child():
            return child.read(signal, body, encoding, settings)
        with self._reading_here:
            return read_body(signal, body, encoding, settings)

    def _ready_child(self) -> "_Child | None":
        with self._lock:
            if self._child and self._child.has_ended:
                _log.warning("The reader process ended with code %s.", self._child.end())
                self._child = None
            if not self._child and time.monotonic() >= self._start_at:
                self._start_at = time.monotonic() + _RESTART_PAUSE_SECONDS
                try:
                    self._child = _Child()
                except OSError as error:
                    _log.warning("The reader process cannot start: %s", error)
            return self._child if self._child and self._child.is_ready else None


class _Child:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            # -P: a file in the user's folder must not shadow a library.
            [sys.executable, "-P", "-m", "judgewatch_ingest.otlp.reader_child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        _widen(self._requests, self._answers)
        self._settings: Settings | None = None
        self._sending = threading.Lock()
        self._last_turn = threading.Lock()  # Held until the newest request has its answer.
        self.is_ready = False
        threading.Thread(target=self._await_greeting, name="reader start", daemon=True).start()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def end(self) -> int:
        self._process.kill()  # It holds no data.
        for pipe in (self._requests, self._answers):
            with suppress(OSError):
                pipe.close()
        return self._process.wait()

    def read(self, signal: Signal, body: bytes, encoding: Encoding, settings: Settings) -> Reading:
        """Several requests may be under way, and are answered in the order that they were sent."""
        turn = threading.Lock()
        turn.acquire()
        try:
            with self._sending:
                earlier, self._last_turn = self._last_turn, turn
                news = None if settings is self._settings else settings
                send(self._requests, (signal, encoding, news), body)
                self._settings = settings
            earlier.acquire()
            answer = receive(self._answers)
        except Exception as error:
            # Half a message would make the next answer someone else's.
            self._process.kill()
            self._process.wait()
            raise ReaderLostError from error
        finally:
            turn.release()
        return unpacked(*answer)

    def _await_greeting(self) -> None:
        with suppress(OSError, ValueError, EOFError):
            receive(self._answers)
            self.is_ready = True


def _widen(*pipes: IO[bytes]) -> None:
    """Let a whole request fit in the pipe, which holds only 64 KiB by default."""
    if sys.platform == "linux":
        import fcntl

        for pipe in pipes:
            with suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

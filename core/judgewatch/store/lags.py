"""Remembers how late each service's verdicts have been arriving, minute by minute."""

import threading

import numpy as np
from cachetools import LRUCache

from judgewatch.model.sender_clock import Seconds

Stream = tuple[str | None, int]  # A service, and the offset that these verdicts were corrected by.
_MOST_STREAMS, _MOST_MINUTES = 1000, 90
_STEP = 30  # Of the lags within so many seconds, only the least is kept.


class Lags:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._streams: LRUCache[Stream, dict[int, Seconds]] = LRUCache(_MOST_STREAMS)
        self._given: dict[Stream, int] = {}

    def note(self, service: str | None, offset: int, arrival: int, lags: Seconds) -> None:
        if not len(lags):
            return
        with self._lock:
            minutes = self._streams.setdefault((service, offset), {})
            every = np.sort(np.concatenate([minutes.get(arrival // 60, lags[:0]), lags]))
            minutes[arrival // 60] = every[np.diff(every // _STEP, prepend=-1) > 0]
            if len(minutes) > _MOST_MINUTES:
                del minutes[min(minutes)]

    def news(self, before_minute: int) -> dict[Stream, dict[int, Seconds]]:
        """The finished minutes of the streams that have a new one since the last call."""
        with self._lock:
            finished = {
                stream: {minute: lags for minute, lags in minutes.items() if minute < before_minute}
                for stream, minutes in self._streams.items()
            }
            given, self._given = self._given, {s: max(m, default=0) for s, m in finished.items()}
            return {s: m for s, m in finished.items() if m and max(m) != given.get(s)}

    def forget(self, stream: Stream, least: int, most: int) -> None:
        """Lags that have been explained."""
        with self._lock:
            minutes = self._streams.get(stream, {})
            for minute, lags in list(minutes.items()):
                minutes[minute] = lags[(lags < least) | (lags > most)]
                if not len(minutes[minute]):
                    del minutes[minute]

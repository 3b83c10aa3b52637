"""Makes a few verdicts count as a large, served store whose cache runs on a test's own clock."""

from dataclasses import dataclass

from judgewatch.runtime import cache


@dataclass
class Clock:
    seconds: float = 0


def as_large_and_served(ws, monkeypatch, large=1):
    clock = Clock()
    monkeypatch.setattr(cache, "LARGE_STORE", large)
    ws.serving, ws.cache = True, cache.Cache(ws.verdicts, clock=lambda: clock.seconds)
    return clock

"""Tells a clock that is behind from verdicts that are merely late.

Such a clock's verdicts arrive as they are given, each as late as the last. A backlog's lag shrinks
or grows, and a batch or a replay brings a long stretch of time at once.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from judgewatch.model.sender_clock import SLACK, Seconds

_FEWEST_MINUTES = 5  # In which it must be seen, and from the first of them to the last.
_DRIFT = 0.01  # The lag may vary by this share of the time for which it was watched,
_MOST_JITTER = 60  # up to so many seconds.
_WIDEST = 150  # Seconds of lag that one minute's arrivals may cover.
_STEADY_SHARE = 2 / 3
_SURE_MINUTES, _SURE_SECONDS = 60, 3


@dataclass(frozen=True)
class SteadyLag:
    seconds: int
    first_minute: int
    last_minute: int
    minutes: int  # In how many it was seen.
    is_beyond_chance: bool  # It has held for longer, and more exactly, than a queue's would.


@dataclass(frozen=True)
class _Sighting:
    """Verdicts of about one lag that arrived in one minute."""

    minute: int
    least: int
    most: int
    room: int  # Seconds of lag to the nearest others, or to prompt ones.


def steady_lags(lags: Mapping[int, Seconds]) -> list[SteadyLag]:
    """The lags of the newest minute that have held. `lags` has those seen in each minute.

    Lags over `SLACK` apart are judged apart, as those of different hosts.
    """
    seen = [list(_sightings(minute, lags[minute])) for minute in sorted(lags)]
    found = []
    for newest in seen[-1] if seen else ():
        near = [
            one
            for sightings in seen
            for one in sightings
            if one.least - SLACK <= newest.least <= one.most + SLACK
        ]
        jitter = min(_DRIFT * 60 * (newest.minute - near[0].minute), _MOST_JITTER)
        steady = [
            one
            for one, before in zip(near, [near[0], *near], strict=False)
            if abs(one.least - newest.least) <= jitter
            and one.most - one.least <= _WIDEST
            # An hourly batch of verdicts that are given on a timetable has the same lags each time.
            and 60 * (one.minute - before.minute) < one.room
        ]
        if len(steady) < max(_FEWEST_MINUTES, _STEADY_SHARE * len(near)):
            continue
        first, last = steady[0].minute, steady[-1].minute
        if last - first >= _FEWEST_MINUTES:
            lows = [min(third) for third in np.array_split([one.least for one in near], 3)]
            is_sure = last - first >= _SURE_MINUTES and np.ptp(lows) <= _SURE_SECONDS
            least = min(one.least for one in steady)
            found.append(SteadyLag(least, first, last, len(steady), bool(is_sure)))
    return found


def _sightings(minute: int, lags: Seconds) -> Iterator[_Sighting]:
    ordered = np.sort(lags)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > SLACK) + 1)
    for place, run in enumerate(runs):
        room = run[0] - (runs[place - 1][-1] if place else 0)
        if place + 1 < len(runs):
            room = min(room, runs[place + 1][0] - run[-1])
        yield _Sighting(minute, int(run[0]), int(run[-1]), int(room))

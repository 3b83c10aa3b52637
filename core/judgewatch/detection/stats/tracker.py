"""Follows the block rate of many series through time, opening and closing episodes.

Baselines are refitted each UTC midnight from the hours before it, and each hour is judged from the
hours up to it. So the outcome depends on the counts alone: not on how they were cut into calls,
nor on which other series came along.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from judgewatch.detection.stats.arrays import DAY, WEEK, Flags, Floats, Ints, fold, span
from judgewatch.detection.stats.baseline import Baseline, fit_baseline
from judgewatch.detection.stats.episodes import Episode, Stretch, follow, open_episode
from judgewatch.detection.stats.noise import WINDOWS
from judgewatch.detection.stats.scan import (
    DOWN,
    LOOK_BACK,
    UP,
    evidence,
    forecast,
    threshold,
)
from judgewatch.settings.detection import DEFAULT_FALSE_ALARMS

HISTORY = 5 * WEEK
_LEAST_HOURS = 12
_SETTLED_HOURS = 10 * DAY
_BATCH = 64  # Series worked on at once; more would fall out of the processor's cache.


@dataclass(frozen=True, eq=False)
class Counts:
    """Hourly counts. Hours are numbered from the Unix epoch."""

    first_hour: int
    trials: Floats
    hits: Floats

    def between(self, rows: Ints, start: int, end: int) -> tuple[Floats, Floats]:
        """Copies, with zeros for the hours that are not held."""
        both = np.zeros((2, len(rows), end - start))
        low = max(start, self.first_hour)
        high = min(end, self.first_hour + self.trials.shape[1])
        if low < high:
            held = slice(low - self.first_hour, high - self.first_hour)
            both[:, :, low - start : high - start] = self.trials[rows, held], self.hits[rows, held]
        return both[0], both[1]

    def active(self, start: int, end: int) -> Flags:
        return np.asarray(self.trials[:, span(start, end, self.first_hour)].any(axis=1))

    def history_start(self, hour: int) -> int:
        """Whole weeks before `hour`: as many as are held, up to `HISTORY`."""
        return hour - min(max(-((self.first_hour - hour) // WEEK), 1) * WEEK, HISTORY)


@dataclass(frozen=True)
class Guidance:
    """What people have said about a series."""

    excluded: Sequence[tuple[int, int]] = ()  # Hours that no baseline may learn from.
    accepted: Sequence[tuple[int, int]] = ()  # The hour and direction of each accepted level.


@dataclass
class Tracker:
    """The whole state of the detector at the start of `hour`."""

    hour: int
    baseline: Baseline
    episodes: list[list[Episode]]
    fitted_at: int | None = None
    guidance: dict[int, Guidance] = field(default_factory=dict)
    false_alarms: float = DEFAULT_FALSE_ALARMS
    _fits: dict[int, tuple[Baseline, Ints]] = field(default_factory=dict)
    _premise: object = None

    @classmethod
    def starting(cls, hour: int, series: int) -> "Tracker":
        return cls(hour - hour % DAY, Baseline.empty(series), [[] for _ in range(series)])

    def advance(self, counts: Counts, until: int) -> None:
        """Judge the hours before `until`. `counts` must reach `HISTORY` hours back."""
        while self.hour < until:
            self.refit(counts)
            end = min(until, self.hour - self.hour % DAY + DAY)
            due = counts.active(self.hour, end)
            due[[row for row, said in self.guidance.items() if said.accepted]] = True
            for rows in _batches(np.flatnonzero(due & (self.baseline.hours[:, 0] > 0))):
                self._judge(counts, rows, end)
            self.hour = end

    def refit(self, counts: Counts) -> None:
        """Bring the baselines up to date, if a day begins at this hour."""
        if self.hour % DAY or self.fitted_at == self.hour:
            return
        self.fitted_at = self.hour
        calm = np.array([not past or past[-1].resolved is not None for past in self.episodes])
        for rows in _batches(np.flatnonzero(calm & counts.active(self.hour - DAY, self.hour))):
            # After a long incident or gap, the old baseline beats one from a few fresh hours.
            enough = np.maximum(np.minimum(self.baseline.hours[rows, 0] / 2, WEEK), _LEAST_HOURS)
            fitted, hours = self._fit(counts, rows)
            ready = np.flatnonzero(hours >= enough)
            self.baseline.put(rows[ready], fitted.take(ready))

    def _fit(self, counts: Counts, rows: Ints) -> tuple[Baseline, Ints]:
        """Today's baselines, and the hours that each could use.

        A call costs about the same for one series as for many. So a few series are fitted for
        several days at once, each day from its own past, and those fits are used for as long
        as no new episode changes what they may learn.
        """
        premise = (counts, rows.tobytes(), [tuple(self.episodes[row]) for row in rows])
        if self.hour not in self._fits or self._premise != premise:
            last = counts.first_hour + counts.trials.shape[1]
            count = min(max(_BATCH // 4 // len(rows), 1), max((last - self.hour) // DAY, 0) + 1)
            days = self.hour + DAY * np.arange(count)
            length = int(days[-1]) - counts.history_start(int(days[-1]))
            parts = [self._history(counts, rows, int(day) - length, int(day)) for day in days]
            trials, hits = np.concatenate(parts, axis=1)
            fitted = fit_baseline(trials, hits, np.repeat(days - length, len(rows))[:, None])
            hours, each = (trials > 0).sum(axis=1), np.arange(len(trials)).reshape(count, -1)
            self._premise = premise
            self._fits = {
                int(d): (fitted.take(i), hours[i]) for d, i in zip(days, each, strict=True)
            }
        return self._fits.pop(self.hour)

    def _history(self, counts: Counts, rows: Ints, start: int, end: int) -> Floats:
        trials, hits = counts.between(rows, start, end)
        usable = self._usable(rows, trials > 0, start)
        # The newest day may hold the start of a slide, so a settled series leaves it out.
        usable[usable.sum(axis=1) > _SETTLED_HOURS, -DAY:] = False
        return np.stack([trials, hits]) * usable

    def _usable(self, rows: Ints, seen: Flags, start: int) -> Flags:
        usable = seen.copy()
        doubted, lengthy = np.zeros((2, *seen.shape), dtype=bool)
        for index, row in enumerate(rows):
            for begin, end in self.guidance.get(row, Guidance()).excluded:
                usable[index, span(begin, end, start)] = False
            for episode in self.episodes[row]:
                if episode.accepted:
                    usable[index, span(start, episode.began, start)] = False
                elif episode.ended is not None:
                    blank = span(episode.began, episode.ended, start)
                    doubted[index, blank] = True
                    lengthy[index, blank] = episode.ended - episode.began > 3 * DAY
                    if episode.ended - episode.began > 6 * DAY:
                        usable[index, blank] = False
        # An hour of the week that has only ever been seen in an incident that then ended by
        # itself may be a weekly job. Left out, it would be flagged every week for ever.
        # So may one that is in an incident more weeks than not. Days on end must have come twice.
        calm, eventful = (fold(usable & each, WEEK).sum(axis=1) for each in (~doubted, doubted))
        weeks = seen.shape[1] // WEEK
        is_habit = np.tile(eventful > calm, weeks) & (np.tile(eventful > 1, weeks) | ~lengthy)
        return np.asarray(usable & (~doubted | is_habit))

    def _judge(self, counts: Counts, rows: Ints, end: int) -> None:
        start = self.hour - LOOK_BACK
        trials, hits = counts.between(rows, start, end)
        for index, row in enumerate(rows):
            for begin, until in self.guidance.get(row, Guidance()).excluded:
                if until <= self.hour - self.hour % DAY:  # A past load test raises nothing later.
                    trials[index, span(begin, until, start)] = 0
        hits *= trials > 0
        baseline = self.baseline.take(rows)
        ahead = forecast(baseline, trials, start)
        stirring = np.array([self._unsettled(row, start) for row in rows])
        limit = threshold(self.false_alarms)
        for direction in (DOWN, UP):
            strength = evidence(baseline, ahead, trials, hits, direction, limit)
            stirring |= (strength >= 1).any(axis=(1, 2))
        for index in np.flatnonzero(stirring).tolist():
            self._walk(int(rows[index]), trials[[index]], hits[[index]], start, end)

    def _unsettled(self, row: int, start: int) -> bool:
        return any(e.resolved is None or e.resolved > start for e in self.episodes[row][-2:])

    def _walk(self, row: int, trials: Floats, hits: Floats, start: int, end: int) -> None:
        """Take one eventful series through the hours, from each event to the next."""
        episodes, now = self.episodes[row], self.hour
        while now < end:
            stretch = Stretch(self.baseline.take([row]), trials, hits, start)
            accepted = self.guidance.get(row, Guidance()).accepted
            events = [self._next_event(stretch, episodes, accepted, way, now) for way in (DOWN, UP)]
            soonest = min((hour for hour, _ in events), default=end)
            if soonest < end:  # What was worked out beyond the first event no longer holds.
                cut = stretch.until(soonest)
                events = [self._next_event(cut, episodes, accepted, way, now) for way in (DOWN, UP)]
            for _, episode in events:
                if episode is not None:
                    self._record(row, episode)
            now = soonest

    def _next_event(
        self,
        stretch: Stretch,
        episodes: list[Episode],
        accepted: Sequence[tuple[int, int]],
        direction: int,
        now: int,
    ) -> tuple[int, Episode | None]:
        for episode in episodes:
            if episode.direction == direction and episode.resolved is None:
                hours = [hour for hour, way in accepted if way == direction]
                followed = follow(episode, stretch, now, hours)
                return followed.resolved or stretch.end, followed
        clear = stretch.without(_explained(episodes, direction, stretch))
        strength = self._strength(clear, direction)
        strength[: now - self.hour] = 0
        for hour in np.flatnonzero((strength >= 1).any(axis=1))[:1]:
            detected = self.hour + int(hour) + 1
            window = int(WINDOWS[strength[hour].argmax()])
            earliest = max((e.ended or 0 for e in episodes if e.direction == direction), default=0)
            return detected, open_episode(clear.until(detected), direction, window, earliest)
        return stretch.end, None

    def _strength(self, stretch: Stretch, direction: int) -> Floats:
        """Hour × window. An alarm must also hold if the clocks have gone forward or back."""
        limit, least = threshold(self.false_alarms), np.inf
        for clock, allowance in ((0, 1.0), (-1, 1.1), (1, 1.1)):
            ahead = forecast(stretch.baseline, stretch.trials, stretch.start, clock)
            found = evidence(
                stretch.baseline, ahead, stretch.trials, stretch.hits, direction, limit
            )
            least = np.minimum(least, found[0] * allowance)
            if not (least >= 1).any():
                break
        return np.asarray(least)

    def _record(self, row: int, episode: Episode) -> None:
        same = (episode.direction, episode.detected)
        others = [e for e in self.episodes[row] if (e.direction, e.detected) != same]
        self.episodes[row][:] = sorted([*others, episode], key=lambda e: e.resolved or np.inf)
        if episode.accepted:
            old = self.baseline.take([row])
            moved = {
                name: getattr(old, name) + episode.shift for name in ("odds", "floor", "ceiling")
            }
            self.baseline.put([row], replace(old, former=0 * old.former, **moved))


def _explained(episodes: list[Episode], direction: int, stretch: Stretch) -> Flags:
    """The hours that earlier episodes account for, which must not raise another."""
    blank = np.zeros(stretch.trials.shape, dtype=bool)
    for episode in episodes:
        if episode.accepted and episode.resolved is not None:
            blank[0, span(stretch.start, episode.began, stretch.start)] = True
        elif episode.ended is not None:
            # What led up to a fall was weighed when it was flagged, and is not weighed again.
            begin = stretch.start if episode.direction == direction else episode.began
            blank[0, span(begin, episode.ended, stretch.start)] = True
    return blank


def _batches(rows: Ints) -> Iterable[Ints]:
    return (rows[at : at + _BATCH] for at in range(0, len(rows), _BATCH))

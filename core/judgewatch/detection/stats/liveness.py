"""Watches one monitor for silences, unchecked traffic, its floor, and minute-level collapses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from judgewatch.detection.stats.arrays import (
    DAY,
    WEEK,
    Flags,
    Floats,
    Ints,
    expit,
    ratio,
    span,
)
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.limits import (
    BY_HOUR,
    BY_MINUTE,
    DRY_WINDOWS,
    HOUR,
    collapse_limit,
    floor_limit,
    follow_limit,
    unchecked_limit,
    usual_share,
    worst_lull,
)
from judgewatch.detection.stats.scan import threshold
from judgewatch.detection.stats.services import LASTING_HOURS, Gap, Services, was_taken_over
from judgewatch.detection.stats.silence import Heartbeat

WHOLE = ""  # Stands for the whole monitor among its services.
_LULL_DAYS = 8  # So that a weekly job is a precedent.
_MOST_SERVICES = 100
_BUSY = 20  # With fewer verdicts an hour, minutes say nothing that the hour will not.


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What the settings and the team say about one monitor. Times are hours from the epoch."""

    false_alarms: float
    silence_minutes: int
    floor: float | None = None
    excluded: tuple[tuple[int, int], ...] = ()
    accepted_errors: tuple[int, ...] = ()
    accepted_silences: tuple[tuple[str, int], ...] = ()  # The service, and when.


@dataclass(frozen=True, kw_only=True)
class Hours:
    """One monitor's counts for each hour from `first`."""

    first: int
    verdicts: Floats
    volume: Floats  # This and the services' are weighted for sampling.
    services: Services
    failures: dict[str, Floats]  # "errors" and "undecided".
    trials: Floats
    hits: Floats
    weight: Floats  # How many sampled verdicts make one trial.

    def cut(self, values: Floats, start: int, end: int) -> Floats:
        """With zeros for the hours that are not held."""
        held, padded = values[span(start, end, self.first)], np.zeros(end - start)
        padded[max(self.first - start, 0) :][: len(held)] = held
        return padded

    def volumes(self, names: Sequence[str], start: int, end: int) -> dict[str, Floats]:
        found = dict(zip(names, self.services.dense(names, start, end), strict=True))
        return found | {WHOLE: self.cut(self.volume, start, end)}


@dataclass(frozen=True, kw_only=True)
class Minutes:
    """One monitor's counts for each minute of whole hours, from hour `first`."""

    first: int
    verdicts: Floats
    errors: Floats
    decided: Floats  # This and `blocked` are weighted.
    blocked: Floats


@dataclass
class Liveness:
    """Silences, unchecked traffic, the floor, and the checks that run by the minute."""

    heartbeats: dict[str, Heartbeat] = field(default_factory=dict)
    usual_failures: dict[str, float] = field(default_factory=dict)
    by_hour: dict[str, list[Episode]] = field(default_factory=dict)
    by_minute: dict[str, list[Episode]] = field(default_factory=dict)
    lulls: tuple[tuple[float, float], ...] = ()  # Each recent day's worst, in blocks and verdicts.
    taken_over: tuple[
        tuple[str, int, int], ...
    ] = ()  # Recent services, and their first and last hours.

    def copy(self) -> "Liveness":
        return Liveness(
            {name: heartbeat.copy() for name, heartbeat in self.heartbeats.items()},
            dict(self.usual_failures),
            {name: list(past) for name, past in self.by_hour.items()},
            {name: list(past) for name, past in self.by_minute.items()},
            self.lulls,
            self.taken_over,
        )

    def refit(self, hours: Hours, start: int, end: int, policy: Policy) -> None:
        """Learn from the whole weeks between two hours."""
        allowed = np.ones(end - start, dtype=bool)
        for begin, until in policy.excluded:
            allowed[span(begin, until, start)] = False
        self._admit(hours.services.during(start, end), end)
        volumes = hours.volumes([*self.heartbeats], start, end)
        for name, heartbeat in self.heartbeats.items():
            accepted = [hour for who, hour in policy.accepted_silences if who in (name, WHOLE)]
            usable = _ordinary(heartbeat.episodes, accepted, start, end)
            if usable is not None:
                # A first quiet weekend is flagged, but once it has ended it is all that is known.
                lived = allowed & (np.arange(start, end) >= heartbeat.born)
                vouched = (usable & lived).reshape(-1, WEEK).any(axis=0)
                usable |= ~np.tile(vouched, len(usable) // WEEK) & (
                    end - heartbeat.born <= 2 * WEEK
                )
                heartbeat.refit(volumes[name], usable & allowed, start)
        verdicts = hours.cut(hours.verdicts, start, end)
        for name, failed in hours.failures.items():
            usable = _ordinary(self.by_hour.get(name, []), policy.accepted_errors, start, end)
            if usable is not None:
                usable &= allowed
                share = usual_share(hours.cut(failed, start, end)[usable], verdicts[usable])
                if share is not None:
                    self.usual_failures[name] = share

    def _admit(self, services: Services, now: int) -> None:
        """A service may be a one-off job or a pod, so it must last before it can be missed."""
        (first, last), totals = services.ends(), services.totals()
        left = {name: hour for name, _, hour in self.taken_over}
        for code in sorted(
            np.flatnonzero((last - first >= LASTING_HOURS) & (last >= now - DAY)).tolist(),
            key=lambda c: (-totals[c], services.names[c]),
        ):
            name, seen = services.names[code], int(last[code])
            if (
                name != WHOLE
                and seen > left.get(name, 0)
                and len(self.heartbeats) <= _MOST_SERVICES
            ):
                self.heartbeats.setdefault(name, Heartbeat(int(first[code]), True, last_seen=seen))

    def _was_taken_over(self, name: str, hours: Hours, start: int, end: int) -> bool:
        heartbeat, whole = self.heartbeats[name], self.heartbeats[WHOLE]
        gap = Gap(
            born=heartbeat.born,
            last_seen=min(heartbeat.last_seen or start, start),
            start=max(start, end - DAY),
            end=end,
            missing=sum(map(heartbeat.typical_at, range(max(start, end - DAY), end))),
            usual_total=sum(map(whole.typical_at, range(max(start, end - DAY), end))),
        )
        stays = [last - born for _, born, last in self.taken_over]
        total = hours.cut(hours.volume, end - WEEK, end)
        if not was_taken_over(gap, hours.services, total, self.heartbeats, stays):
            return False
        self.taken_over = (*self.taken_over, (name, gap.born, gap.last_seen))[-2 * _MOST_SERVICES :]
        return True

    def _judge_silences(self, hours: Hours, now: int, end: int, needed: float) -> None:
        volumes = hours.volumes([*self.heartbeats], now, end)
        sampled = ratio(volumes[WHOLE], hours.cut(hours.verdicts, now, end))
        if WHOLE not in self.heartbeats and volumes[WHOLE].any():
            self.heartbeats[WHOLE] = Heartbeat(now + int(np.argmax(volumes[WHOLE] > 0)), False)
        gone = []
        for name, heartbeat in self.heartbeats.items():
            excuse = None if name == WHOLE else partial(self._was_taken_over, name, hours)
            heartbeat.advance(volumes[name], sampled, now, needed, excuse)
            if heartbeat.handed_over and not heartbeat.episodes:
                gone.append(name)
        for name in gone:
            del self.heartbeats[name]

    def judge_hours(self, hours: Hours, now: int, end: int, policy: Policy) -> None:
        needed, start = threshold(policy.false_alarms), now - WEEK
        self._judge_silences(hours, now, end, needed)
        verdicts = hours.cut(hours.verdicts, start, end)
        if not verdicts[WEEK:].any():
            return
        for name, failures in hours.failures.items():
            failed, usual = hours.cut(failures, start, end), self.usual_failures.get(name)
            past = self.by_hour.setdefault(name, [])
            # A monitor that has only ever sent bare scores needs a threshold, not a page.
            if (usual is not None or name == "errors") and (failed.any() or _is_open(past)):
                follow_limit(
                    past, unchecked_limit(failed, verdicts, start, usual, BY_HOUR, needed), now
                )
        if policy.floor:
            hits, trials = hours.cut(hours.hits, start, end), hours.cut(hours.trials, start, end)
            limit = floor_limit(hits, trials, start, policy.floor, needed)
            follow_limit(self.by_hour.setdefault("floor", []), limit, now)

    def needs_minutes(self, hours: Hours, now: int, end: int) -> bool:
        heartbeat = self.heartbeats.get(WHOLE)
        return bool(
            hours.cut(hours.failures["errors"], now - 1, end).any()
            or hours.cut(hours.verdicts, now - 1, end).max() >= _BUSY
            or (
                heartbeat is not None
                and not heartbeat.is_silent
                and (heartbeat.usual >= _BUSY).any()
            )
            or (
                any(map(_is_open, self.by_minute.values()))
                and hours.cut(hours.verdicts, now, end).any()
            )
        )

    def judge_minutes(
        self, minutes: Minutes, hours: Hours, baseline: Baseline, until: int, policy: Policy
    ) -> None:
        """Judge up to minute `until`. The first hour of `minutes` belongs to the day before."""
        start, needed = minutes.first * HOUR, threshold(policy.false_alarms)
        now, kept = start + HOUR, slice(until - start)
        clock = minutes.first + np.arange(len(minutes.verdicts) // HOUR)
        errors, verdicts = minutes.errors[kept], minutes.verdicts[kept]
        past = self.by_minute.setdefault("errors", [])
        if errors.any() or _is_open(past):
            usual = self.usual_failures.get("errors")
            follow_limit(
                past, unchecked_limit(errors, verdicts, start, usual, BY_MINUTE, needed), now
            )

        weight = np.repeat(hours.cut(hours.weight, clock[0] - 1, clock[-1]).clip(1), HOUR)
        blocked, decided = minutes.blocked / weight, minutes.decided / weight
        # Old verdicts may have been deleted while their hourly counts were kept.
        counted = hours.cut(hours.verdicts, clock[0], clock[-1] + 1)
        complete = minutes.verdicts.reshape(-1, HOUR).sum(axis=1) >= 0.9 * counted
        held = np.repeat(complete | (clock >= until // HOUR), HOUR)
        quiet_windows = policy.silence_minutes * np.array([1, 2, 3])
        quiet_windows = quiet_windows[quiet_windows <= HOUR]
        worst_dry, worst_quiet = np.max(self.lulls, axis=0) if self.lulls else (np.inf, np.inf)
        if baseline.hours[0, 0]:
            rate = np.repeat(expit(_least_nearby(baseline.floor[0], clock)), HOUR) * held
            volume = np.repeat(np.expm1(baseline.volume[0, clock % WEEK]), HOUR) / HOUR
            # A burst of harmless traffic adds verdicts, but no blocks to miss.
            most = (1.5 * volume * rate)[kept]
            limit = collapse_limit(
                blocked[kept], (decided * rate)[kept], start, DRY_WINDOWS, needed, worst_dry, most
            )
            follow_limit(self.by_minute.setdefault("dry", []), limit, now)
        if len(quiet_windows) and (heartbeat := self.heartbeats.get(WHOLE)):
            # On a slow day, such as a holiday, no more is due than came in the hour before.
            lately = hours.cut(hours.verdicts, clock[0] - 1, clock[-1])
            due = np.repeat(np.minimum(np.nan_to_num(heartbeat.usual[clock % WEEK]), lately), HOUR)
            due *= held / HOUR
            limit = collapse_limit(verdicts, due[kept], start, quiet_windows, needed, worst_quiet)
            # Any sign of life ends a silence.
            limit = replace(limit, calm_line=due[kept] / 5, calm_periods=1, calm_hits=4)
            follow_limit(self.by_minute.setdefault("quiet", []), limit, now)
        if until == now + DAY * HOUR and minutes.verdicts[HOUR:].any():
            self._note_lulls(minutes, blocked, decided, quiet_windows)

    def _note_lulls(
        self, minutes: Minutes, blocked: Floats, decided: Floats, windows: Ints
    ) -> None:
        calm = np.ones(len(blocked) // HOUR, dtype=bool)
        for past in self.by_minute.values():
            for episode in past[-DAY:]:
                end = (episode.resolved or 10**12) // HOUR + 1
                calm[span(episode.began // HOUR, end, minutes.first)] = False
        # A stream's first hour is empty until it begins.
        calm[span(0, self.heartbeats[WHOLE].born + 1, minutes.first)] = False
        if (minutes.verdicts.reshape(-1, HOUR).any(axis=1) & calm).sum() >= 3:
            kept = np.repeat(calm, HOUR).astype(float)
            dry = worst_lull(blocked * kept, decided * kept, DRY_WINDOWS)
            quiet = worst_lull(minutes.verdicts * kept, kept, windows) if len(windows) else 0.0
            self.lulls = (*self.lulls, (dry, quiet))[-_LULL_DAYS:]


def _is_open(episodes: list[Episode]) -> bool:
    return bool(episodes) and episodes[-1].resolved is None


def _least_nearby(weekly: Floats, hours: Ints) -> Floats:
    return np.asarray(weekly[(hours[:, None] + np.arange(-1, 2)) % WEEK].min(axis=1))


def _ordinary(
    episodes: list[Episode], accepted: Sequence[int], start: int, end: int
) -> Flags | None:
    """The hours to learn from; None during an episode that nobody has accepted."""
    usable = np.ones(end - start, dtype=bool)
    for episode in episodes:
        if any(episode.began < hour <= (episode.resolved or end) for hour in accepted):
            usable[span(start, episode.began, start)] = False
        elif episode.ended is None:
            return None
        else:
            usable[span(episode.began - 1, episode.ended + 1, start)] = False
    return usable

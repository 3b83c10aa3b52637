"""Gathers what each detector found for a monitor, and groups what looks like one fault."""

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Literal

from judgewatch.detection.engine import CheckResult
from judgewatch.detection.measures import MEASURES
from judgewatch.detection.state import Measure, MonitorState, ShiftState, accepted_series
from judgewatch.detection.stats.arrays import at_hour, at_minute
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.scan import DOWN
from judgewatch.model.incident import AsOf, IncidentKind
from judgewatch.model.slice import spelled

Source = Literal["rate", "floor", "dry", "errors", "undecided", "heartbeat", "quiet", Measure]
_KINDS: dict[str, tuple[IncidentKind, Source]] = {
    "floor": ("drop", "floor"),
    "dry": ("drop", "dry"),
    "errors": ("errors", "errors"),
    "undecided": ("errors", "undecided"),
    "quiet": ("silent", "quiet"),
}
_HOUR = timedelta(hours=1)
_NEAR = 6 * _HOUR


@dataclass(frozen=True, kw_only=True)
class Signal:
    """One detector's finding on one series, as it was known at some moment."""

    kind: IncidentKind
    source: Source
    by_minute: bool = False
    category: str | None = None
    service: str | None = None
    slice: str | None = None  # Its key.
    usual: float | None = None  # The level that a slice, a score or a latency departed from.
    began: datetime
    detected: datetime
    ended: datetime | None = None
    resolved: datetime | None = None
    accepted: bool = False
    worsened: tuple[tuple[datetime, datetime], ...] = ()
    confirmed: datetime | None = None  # When the hours after `detected` showed it by themselves.

    @property
    def doubt(self) -> timedelta:
        """How far off `began` may be: what was slow to show is also hard to date."""
        return 2 * (self.detected - self.began)

    @property
    def series(self) -> str | None:
        """None for the whole monitor."""
        return spelled(self.slice) if self.slice else self.category

    def overlaps(self, other: "Signal") -> bool:
        return all(
            a.resolved is None or b.began < a.resolved for a, b in ((self, other), (other, self))
        )


@dataclass
class Fault:
    """Signals in the order they were detected."""

    monitor: str
    signals: list[Signal] = field(default_factory=list)

    @property
    def first(self) -> Signal:
        return self.signals[0]

    @property
    def categories(self) -> list[str]:
        return sorted({one.category for one in self.signals if one.category is not None})

    @property
    def slices(self) -> list[str]:
        return sorted({one.slice for one in self.signals if one.slice})

    @property
    def sources(self) -> set[Source]:
        return {one.source for one in self.signals}

    @property
    def hits_total(self) -> bool:
        return any(one.series is None for one in self.signals)

    @property
    def began(self) -> datetime:
        """By the surest signal: the first. Minutes refine the hour that it gives."""
        start = self.first.began
        exact = (s.began for s in self.signals if s.by_minute and abs(s.began - start) <= _HOUR)
        found = next(exact, start)
        return found if found < self.first.detected else start

    @property
    def resolved(self) -> datetime | None:
        times = [one.resolved for one in self.signals]
        return None if None in times else max(filter(None, times))

    @property
    def ended(self) -> datetime | None:
        """Where the recovery began, by the signal that was first to see the fault."""
        if self.resolved is None:
            return None
        own = [
            s
            for s in self.signals
            if (s.series, s.source) == (self.first.series, self.first.source)
        ]
        latest = max(filter(None, (one.ended for one in own)))
        hourly = [
            s.ended for s in self.signals if s.ended and s.source == "rate" and not s.category
        ]
        return max([latest, *(end for end in hourly if end - latest > _HOUR)])

    def was_over_before(self, new: Signal) -> bool:
        """Whether it has been seen as resolved by the time that `new` is detected."""
        if self.resolved is None or self.resolved > new.detected:
            return False
        last = [one for one in self.signals if one.resolved == new.detected]
        return all(one.by_minute or one.accepted for one in last)

    def takes(self, new: Signal) -> bool:
        if (new.kind, new.service) != (self.first.kind, self.first.service):
            return False
        beside = [one for one in self.signals if one.overlaps(new) and not _settled(one, new)]
        if new.slice:  # A fault that began after another was seen must not hide behind it.
            beside = [one for one in beside if new.began <= one.detected or one.slice == new.slice]
        is_everywhere = self.hits_total and len(self.categories) > 1 and new.category is not None
        is_local = len(self.categories) == 1 or bool(self.slices)
        return any(
            abs(new.began - one.began) <= _NEAR + max(new.doubt, one.doubt)
            or is_everywhere
            # A total that one part has dragged down can still fail as a whole.
            or (new.series == one.series and (new.series or not is_local))
            for one in beside
        )


def _settled(earlier: Signal, new: Signal) -> bool:
    return earlier.accepted and earlier.resolved is not None and new.began >= earlier.resolved


def faults(check: CheckResult, monitor: str, as_of: AsOf) -> list[Fault]:
    """A fault that has resolved stays resolved: whatever is detected later is a new one."""
    every = chain(_signals(check.states[monitor], as_of), _shifts(check.shifts[monitor], as_of))
    found = (_accepted(check, monitor, one, as_of) for one in every)
    waiting = _due(check, list(found), as_of)
    grouped: list[Fault] = []
    while waiting:
        signal = waiting.pop(0)
        takers = [one for one in reversed(grouped) if one.takes(signal)]
        if fault := next((one for one in takers if not one.was_over_before(signal)), None):
            fault.signals.append(signal)
        elif takers and not signal.by_minute:
            # Whole hours still hold a fault that is over. Only the hours after it can show another.
            over, again = takers[0], signal.confirmed
            echo = replace(signal, worsened=(), confirmed=None)
            over.signals.append(replace(echo, ended=over.ended, resolved=over.resolved))
            if again and (signal.resolved is None or again < signal.resolved):
                later = replace(signal, began=signal.detected, detected=again, confirmed=None)
                insort(waiting, later, key=_order)
        else:
            grouped.append(Fault(monitor, [signal]))
    return grouped


def is_silent(check: CheckResult, monitor: str, as_of: AsOf) -> bool:
    """By its verdicts alone, whatever was done about the incident."""
    found = [one for one in _signals(check.states[monitor], as_of) if one.kind == "silent"]
    return any(not (one.service or one.resolved) for one in _due(check, found, as_of))


def _due(check: CheckResult, signals: list[Signal], as_of: AsOf) -> list[Signal]:
    patience = timedelta(minutes=check.decisions.settings.detection.silence_minutes)
    return sorted(_own_silences(signals, as_of, patience), key=_order)


def _order(signal: Signal) -> tuple[datetime, bool, bool, str, str]:
    is_light = signal.source in MEASURES
    return signal.detected, not signal.by_minute, is_light, signal.series or "", signal.source


def _shifts(state: ShiftState, as_of: AsOf) -> Iterator[Signal]:
    for name, watch in state.watches.items():
        measure = MEASURES[name]
        for key, shifts in watch.shifts.items():
            for shift in shifts:
                for signal in _known(shift, as_of, measure.kinds[shift.direction], name):
                    part = key if measure.is_slice(key) else None
                    yield replace(signal, slice=part, usual=shift.usual)


def _signals(state: MonitorState, as_of: AsOf) -> Iterator[Signal]:
    for category, episodes in zip(state.categories, state.episodes, strict=True):
        for episode in episodes:
            kind: IncidentKind = "drop" if episode.direction == DOWN else "spike"
            yield from _known(episode, as_of, kind, "rate", category=category)
    for service, heartbeat in state.liveness.heartbeats.items():
        for episode in heartbeat.episodes:
            yield from _known(episode, as_of, "silent", "heartbeat", service=service or None)
    for by_minute, found in ((False, state.liveness.by_hour), (True, state.liveness.by_minute)):
        for name, episodes in found.items():
            for episode in episodes:
                yield from _known(episode, as_of, *_KINDS[name], by_minute=by_minute)


def _known(
    episode: Episode,
    as_of: AsOf,
    kind: IncidentKind,
    source: Source,
    *,
    by_minute: bool = False,
    category: str | None = None,
    service: str | None = None,
) -> Iterator[Signal]:
    """The episode with all that was learned after `as_of` taken out; nothing if it came later."""
    at = at_minute if by_minute else at_hour
    # Verdicts in the minute under way count at once. Their absence does not.
    slack = timedelta(seconds=59.999999 if by_minute else 0)
    seen_by = as_of.moment if kind == "silent" else as_of.horizon + slack
    if at(episode.detected) > seen_by:
        return
    is_over = episode.resolved is not None and at(episode.resolved) <= as_of.horizon + slack
    confirmed = at(episode.confirmed) if episode.confirmed else None
    yield Signal(
        kind=kind,
        source=source,
        by_minute=by_minute,
        category=category,
        service=service,
        began=at(episode.began),
        detected=min(at(episode.detected), as_of.horizon),
        ended=at(episode.ended) if is_over and episode.ended else None,
        resolved=min(at(episode.resolved), as_of.horizon) if is_over and episode.resolved else None,
        confirmed=confirmed if confirmed and confirmed <= as_of.horizon else None,
        worsened=tuple((at(a), at(b)) for a, b in episode.worsened if at(b) <= as_of.horizon),
    )


def _accepted(check: CheckResult, monitor: str, signal: Signal, as_of: AsOf) -> Signal:
    """End a signal at the moment someone accepted its level, not at the detector's next step."""
    rename = check.decisions.settings.monitor(monitor).category_name
    for level in check.decisions.accepted:
        names = [rename(name) for name in accepted_series(level)]
        if (
            (level.monitor, level.kind) == (monitor, signal.kind)
            and level.service in (None, signal.service)
            and (not names or signal.series in (None, *names))
            and signal.began < level.accepted_at <= (signal.resolved or as_of.horizon)
        ):
            return replace(
                signal, accepted=True, ended=level.accepted_at, resolved=level.accepted_at
            )
    return signal


def _own_silences(signals: list[Signal], as_of: AsOf, patience: timedelta) -> Iterator[Signal]:
    """Leave out silences shorter than `patience`, and a service's while its whole monitor is."""
    whole = [one for one in signals if one.kind == "silent" and one.service is None]
    for signal in signals:
        if signal.kind != "silent":
            yield signal
            continue
        due = max(signal.detected, signal.began + patience)
        for outage in whole if signal.service else ():
            if outage.overlaps(signal) and outage.detected <= due:
                back = outage.resolved or as_of.moment
                due = max(due, back + (signal.detected - signal.began))
        if due <= as_of.moment and (signal.resolved is None or due < signal.resolved):
            yield replace(signal, detected=due)

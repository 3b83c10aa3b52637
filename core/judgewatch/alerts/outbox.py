"""Every target's queue, kept in memory and saved after each change.

Memory leads, so that alerts still go out, once, while the disk is full.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import takewhile

from judgewatch.alerts.policy import BY_A_PERSON, Alert, Ending, Event
from judgewatch.model.calendar import now
from judgewatch.model.text import clean_name, clean_text
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.workspace import Workspace

MOST_WAITING = 2000
LONGEST_WAIT = timedelta(days=7)
LONGEST_PAUSE_SECONDS = 60
# A message that the target keeps calling invalid must not block those behind it for ever.
MOST_REFUSALS = 5


@dataclass(frozen=True)
class SendFailure:
    problem: str  # Made of fixed phrases, so that it cannot hold a secret.
    retry_after: float | None = None
    blames_message: bool = False


@dataclass
class TargetQueue:
    """One target's waiting events, and what it has been told. Pure: no clock, store or network."""

    firing: dict[str, Event] = field(default_factory=dict)  # Told, or waiting to be, by alert id.
    waiting: list[Event] = field(default_factory=list)
    message_keys: set[str] = field(default_factory=set)
    delivered: int = 0
    dropped: int = 0
    failures: int = 0  # Ever.
    failures_in_a_row: int = 0
    refusals_in_a_row: int = 0
    problem: str | None = None
    last_success_at: datetime | None = None
    last_dropped_at: datetime | None = None
    not_before: datetime | None = None
    limited_until: datetime | None = None  # The part of the pause that the target asked for.
    silenced: dict[str, Event] = field(default_factory=dict)  # Told, then closed or muted.

    def follow(
        self, firing: Mapping[str, Alert], endings: Mapping[str, Ending], at: datetime, chat: bool
    ) -> bool:
        """Queue what takes the target from what it was told to `firing`. True if anything did."""
        ended = [
            told
            for alert_id, told in self.firing.items()
            if alert_id not in firing or firing[alert_id].level != told.alert.level
        ]
        for told in ended:
            del self.firing[told.alert.id]
            ending = endings.get(told.alert.id, Ending("rerouted"))
            if not (chat and ending.reason in BY_A_PERSON):
                self.add(_ending_of(told, ending, at))
            if not ending.is_final:
                self.silenced[told.alert.id] = told
        over = [
            key
            for key in self.silenced
            if key in firing or (key in endings and endings[key].is_final)
        ]
        for key in over:
            told = self.silenced.pop(key)
            if key in endings and endings[key].reason in ("recovered", "withdrawn"):
                self.add(_ending_of(told, endings[key], at))
        opened = [alert for alert in firing.values() if alert.id not in self.firing]
        for alert in opened:
            event_id = stable_id(alert.id, "firing", at.timestamp())
            self.firing[alert.id] = Event(id=event_id, status="firing", alert=alert, at=at)
            self.add(self.firing[alert.id])
        for alert_id, told in self.firing.items():
            self.firing[alert_id] = replace(told, alert=_updated(told.alert, firing[alert_id]))
        return bool(ended or over or opened)

    def add(self, event: Event) -> None:
        self.waiting.append(event)
        self._drop(self.waiting[:-MOST_WAITING], event.at)

    def expire(self, at: datetime) -> bool:
        """Give up on old news. An alert that still fires is not old news."""
        current = {event.id for event in self.firing.values()}
        old = [e for e in self.waiting if at - e.at > LONGEST_WAIT and e.id not in current]
        self._drop(old, at)
        return bool(old)

    def next_group(self, most: int) -> list[Event]:
        """The oldest events that can share a request. After a refusal they go one by one."""
        first = self.waiting[:1]
        if not first or first[0].status == "message" or self.refusals_in_a_row:
            return first
        return list(takewhile(lambda event: event.status == first[0].status, self.waiting[:most]))

    def is_paused(self, at: datetime) -> bool:
        return self.not_before is not None and at < self.not_before

    def succeeded(self, events: Sequence[Event], at: datetime) -> None:
        self._remove(events)
        self.delivered += len(events)
        self.failures_in_a_row = self.refusals_in_a_row = 0
        self.problem = self.not_before = self.limited_until = None
        self.last_success_at = at

    def failed(self, events: Sequence[Event], failure: SendFailure, at: datetime) -> None:
        self.failures += 1
        self.failures_in_a_row += 1
        self.problem = failure.problem
        pause = min(2 ** min(self.failures_in_a_row - 1, 10), LONGEST_PAUSE_SECONDS)
        self.limited_until = at + timedelta(seconds=failure.retry_after or 0)
        self.not_before = max(at + timedelta(seconds=pause), self.limited_until)
        self.refusals_in_a_row += failure.blames_message and bool(events)
        if self.refusals_in_a_row >= MOST_REFUSALS:
            self._drop(events, at)
            self.refusals_in_a_row = 0

    def _drop(self, events: Sequence[Event], at: datetime) -> None:
        if events:
            self.dropped += self._remove(events)
            self.last_dropped_at = at

    def _remove(self, events: Sequence[Event]) -> int:
        gone, before = {event.id for event in events}, len(self.waiting)
        self.waiting = [event for event in self.waiting if event.id not in gone]
        return before - len(self.waiting)


def _ending_of(told: Event, ending: Ending, at: datetime) -> Event:
    return Event(
        id=stable_id(told.id, "resolved", ending.reason),
        status="resolved",
        alert=_updated(told.alert, ending.alert or told.alert),
        at=at,
        fired_at=told.at,
        reason=ending.reason,
    )


def _updated(told: Alert, latest: Alert) -> Alert:
    """New figures under the old labels, by which Alertmanager knows it for the same alert."""
    return replace(
        latest,
        kind=told.kind,
        level=told.level,
        monitor=told.monitor,
        category=told.category,
        service=told.service,
        owner=told.owner,
    )


class Outbox:
    """Holds the queues. One a workspace: get it with `ws.kept(Outbox)`."""

    def __init__(self, ws: Workspace) -> None:
        self._saved = ws.state.collection("alert_mailbox", TargetQueue, ticking=True)
        self._queues = self._saved.all()
        self._unsaved: set[str] = set()
        self._lock = threading.RLock()
        self._saving = threading.Lock()

    @contextmanager
    def queue(self, target: str) -> Iterator[TargetQueue]:
        """Hold it briefly, and never across a request or a write."""
        with self._lock:
            yield self._queues.setdefault(target, TargetQueue())

    def changed(self, target: str) -> None:
        with self._lock:
            self._unsaved.add(target)

    def save(self) -> None:
        with self._saving:
            with self._lock:
                copies = {name: deepcopy(self._queues[name]) for name in self._unsaved}
                self._unsaved.clear()
            try:
                self._saved.put_many(copies)
            except BaseException:
                with self._lock:
                    self._unsaved.update(copies)
                raise


def queue_message(
    ws: Workspace, key: str, title: str, lines: Sequence[str], link: str | None
) -> list[str]:
    """Have `serve` send plain text, once for each key and target. Gives the targets newly queued.

    It goes where a ticket would, but not to a pager, which might page for it.
    """
    settings = ws.settings.alerts
    targets = [n for n in settings.route("ticket") if not settings.targets[n].is_a_pager]
    key = clean_name(key)
    text = tuple(map(clean_text, lines))
    alert = Alert(id=key, kind="message", title=clean_name(title), lines=text, link=link)
    event = Event(id=stable_id(key, "message"), status="message", alert=alert, at=now())
    outbox, queued = ws.kept(Outbox), []
    for name in targets:
        with outbox.queue(name) as queue:
            if key not in queue.message_keys:
                queue.message_keys.add(key)
                queue.add(event)
                outbox.changed(name)
                queued.append(name)
    outbox.save()
    return queued

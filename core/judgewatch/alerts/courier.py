"""Empties the outbox: send, then record. Each target has its own thread, so none delays another."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from judgewatch.alerts.alert import Event
from judgewatch.alerts.formats import alertmanager, slack, webhook
from judgewatch.alerts.mailbox import Failure, Mailbox
from judgewatch.alerts.outbox import Outbox
from judgewatch.alerts.transport import post
from judgewatch.model.calendar import Calendar, now
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.alerts import Target, TargetKind

_log = logging.getLogger(__name__)
SECONDS_BETWEEN_REQUESTS = 1.0  # Slack's limit for one webhook, and polite to any other.


@dataclass(frozen=True)
class _Format:
    body: Callable[[Sequence[Event], datetime, Calendar], object]
    most_events: int
    resend_every: timedelta | None = None


_FORMATS: dict[TargetKind, _Format] = {
    "slack": _Format(slack.slack_body, slack.MOST_EVENTS),
    "webhook": _Format(webhook.webhook_body, webhook.MOST_EVENTS),
    "alertmanager": _Format(
        alertmanager.alertmanager_body, alertmanager.MOST_EVENTS, alertmanager.RESEND_EVERY
    ),
}


@dataclass
class _Line:
    """The way to one target. Whoever holds `lock` may use it."""

    lock: threading.Lock
    free_at: float = 0
    resent_at: datetime | None = None


class Courier:
    """One a workspace: get it with `ws.kept(Courier)`."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._outbox = ws.kept(Outbox)
        self._lines: defaultdict[str, _Line] = defaultdict(lambda: _Line(threading.Lock()))

    def make_round(self, at: datetime, patience: float = 1) -> None:
        """Make one request to each target that is due, and wait a little for the answers."""
        threads = []
        for name, target in self._ws.settings.alerts.targets.items():
            if not self._lines[name].lock.locked() and self._due(name, target, at):
                thread = threading.Thread(target=self._visit, args=(name, target, at), daemon=True)
                thread.start()
                threads.append(thread)
        # Only this thread writes, so one that outlives the server never meets a closed store.
        for thread in threads:
            thread.join(patience)
            self._outbox.save()
        self._outbox.save()

    def send_now(self, name: str, event: Event) -> Failure | None:
        """Go past the queue, but not past a limit that the target has asked for."""
        target = self._ws.settings.alerts.targets[name]
        with self._lines[name].lock:
            with self._outbox.mailbox(name) as mailbox:
                until = mailbox.limited_until
            if until and now() < until:
                when = self._ws.settings.calendar.iso(until.replace(microsecond=0))
                return Failure(f"It asked for a pause until {when}. Try again then.")
            return self._send(name, target, [event], [], now())

    def _due(self, name: str, target: Target, at: datetime) -> list[Event]:
        with self._outbox.mailbox(name) as mailbox:
            if mailbox.expire(at):
                self._outbox.changed(name)
            if mailbox.is_paused(at):
                return []
            group = mailbox.next_group(_FORMATS[target.kind].most_events)
            return group or self._to_resend(name, target, mailbox, at)

    def _to_resend(self, name: str, target: Target, mailbox: Mailbox, at: datetime) -> list[Event]:
        every, last = _FORMATS[target.kind].resend_every, self._lines[name].resent_at
        is_due = every is not None and (last is None or abs(at - last) >= every)
        return list(mailbox.firing.values()) if is_due else []

    def _visit(self, name: str, target: Target, at: datetime) -> None:
        line = self._lines[name]
        with line.lock:
            with self._outbox.mailbox(name) as mailbox:
                events, is_resend = self._due(name, target, at), not mailbox.waiting
            if events:
                failure = self._send(name, target, events, [] if is_resend else events, at)
                if is_resend and not failure:
                    line.resent_at = at

    def _send(
        self, name: str, target: Target, events: list[Event], queued: list[Event], at: datetime
    ) -> Failure | None:
        line, began = self._lines[name], time.monotonic()
        time.sleep(max(0, line.free_at - began))
        try:
            body = _FORMATS[target.kind].body(events, at, self._ws.settings.calendar)
        except Exception:
            _log.exception("An alert for %s could not be worded", name)
            failure: Failure | None = Failure("The message could not be made.", blames_message=True)
        else:
            failure = post(target, body)
        line.free_at = time.monotonic() + SECONDS_BETWEEN_REQUESTS
        # Retry-After counts from the answer, not from the request.
        answered_at = at + timedelta(seconds=time.monotonic() - began)
        with self._outbox.mailbox(name) as mailbox:
            is_news = failure is not None and failure.problem != mailbox.problem
            if failure:
                mailbox.failed(queued, failure, answered_at)
            else:
                mailbox.succeeded(queued, answered_at)
            self._outbox.changed(name)
        if failure and is_news and self._ws.serving:
            _log.warning("Alert target %s: %s", name, failure.problem)
        return failure


def deliver_alerts(ws: Workspace) -> None:
    ws.kept(Courier).make_round(now())

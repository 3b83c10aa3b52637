"""Sends queued alerts and trials, and reports each target's state.

It sends first and records after. Each target has its own thread, so none delays another.
"""

import logging
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from judgewatch.alerts.formats import FORMATS
from judgewatch.alerts.outbox import LONGEST_WAIT, Outbox, SendFailure, TargetQueue
from judgewatch.alerts.policy import Alert, Event
from judgewatch.alerts.transport import missing_setup, post
from judgewatch.alerts.wording import page_link
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.text import counted
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.alerts import Target, TargetKind

_log = logging.getLogger(__name__)
SECONDS_BETWEEN_REQUESTS = 1.0  # Slack's limit for one webhook, and polite to any other.


@dataclass
class _Pacer:
    """Paces the requests to one target. Hold `lock` while sending."""

    lock: threading.Lock
    free_at: float = 0
    resent_at: datetime | None = None


class Dispatcher:
    """Sends what the outbox holds. One a workspace: get it with `ws.kept(Dispatcher)`."""

    answer_wait_seconds = 1.0

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._outbox = ws.kept(Outbox)
        self._pacers: defaultdict[str, _Pacer] = defaultdict(lambda: _Pacer(threading.Lock()))

    def send_due(self, at: datetime) -> None:
        """Make one request to each target that is due, and wait a little for the answers."""
        threads = []
        for name, target in self._ws.settings.alerts.targets.items():
            if not self._pacers[name].lock.locked() and self._due(name, target, at):
                thread = threading.Thread(
                    target=self._deliver, args=(name, target, at), daemon=True
                )
                thread.start()
                threads.append(thread)
        # Only this thread writes, so one that outlives the server never meets a closed store.
        for thread in threads:
            thread.join(self.answer_wait_seconds)
            self._outbox.save()
        self._outbox.save()

    def send_now(self, name: str, event: Event) -> SendFailure | None:
        """Go past the queue, but not past a limit that the target has asked for."""
        target = self._ws.settings.alerts.targets[name]
        with self._pacers[name].lock:
            with self._outbox.queue(name) as queue:
                until = queue.limited_until
            if until and now() < until:
                when = self._ws.settings.calendar.iso(until.replace(microsecond=0))
                return SendFailure(f"It asked for a pause until {when}. Try again then.")
            failure = self._send(name, target, [event], [], now())
            if target.kind == "pagerduty" and not failure:  # It would stay open for good.
                return self._send(name, target, [replace(event, status="resolved")], [], now())
            return failure

    def _due(self, name: str, target: Target, at: datetime) -> list[Event]:
        with self._outbox.queue(name) as queue:
            if queue.expire(at):
                self._outbox.changed(name)
            if queue.is_paused(at):
                return []
            group = queue.next_group(FORMATS[target.kind].most_events)
            return group or self._to_resend(name, target, queue, at)

    def _to_resend(
        self, name: str, target: Target, queue: TargetQueue, at: datetime
    ) -> list[Event]:
        every, last = FORMATS[target.kind].resend_every, self._pacers[name].resent_at
        is_due = every is not None and (last is None or abs(at - last) >= every)
        return list(queue.firing.values()) if is_due else []

    def _deliver(self, name: str, target: Target, at: datetime) -> None:
        pacer = self._pacers[name]
        with pacer.lock:
            with self._outbox.queue(name) as queue:
                events, is_resend = self._due(name, target, at), not queue.waiting
            if events:
                failure = self._send(name, target, events, [] if is_resend else events, at)
                if is_resend and not failure:
                    pacer.resent_at = at

    def _send(
        self, name: str, target: Target, events: list[Event], queued: list[Event], at: datetime
    ) -> SendFailure | None:
        pacer, began = self._pacers[name], time.monotonic()
        time.sleep(max(0, pacer.free_at - began))
        try:
            body = FORMATS[target.kind].body(events, at, self._ws.settings.calendar)
        except Exception:
            _log.exception("An alert for %s could not be worded", name)
            failure: SendFailure | None = SendFailure(
                "The message could not be made.", blames_message=True
            )
        else:
            failure = post(target, body)
        pacer.free_at = time.monotonic() + SECONDS_BETWEEN_REQUESTS
        # Retry-After counts from the answer, not from the request.
        answered_at = at + timedelta(seconds=time.monotonic() - began)
        with self._outbox.queue(name) as queue:
            is_news = failure is not None and failure.problem != queue.problem
            if failure:
                queue.failed(queued, failure, answered_at)
            else:
                queue.succeeded(queued, answered_at)
            self._outbox.changed(name)
        if failure and is_news and self._ws.serving:
            _log.warning("Alert target %s: %s", name, failure.problem)
        return failure


def deliver_alerts(ws: Workspace) -> None:
    ws.kept(Dispatcher).send_due(now())


@dataclass(frozen=True, kw_only=True)
class DeliveryState:
    target: str
    kind: TargetKind
    state: Literal["ok", "failing", "unused"]
    summary: str
    problem: str | None
    firing: int
    waiting: int
    oldest_waiting_at: datetime | None
    next_attempt_at: datetime | None
    last_success_at: datetime | None
    delivered: int
    dropped: int
    failures: int


@dataclass(frozen=True)
class Trial:
    target: str
    kind: TargetKind
    delivered: bool
    problem: str | None


@operation(route="alerts/status")
def delivery_states(ws: Workspace) -> list[DeliveryState]:
    """One for each target in the settings."""
    outbox, states = ws.kept(Outbox), []
    for name, target in ws.settings.alerts.targets.items():
        with outbox.queue(name) as queue:
            states.append(_state_of(ws, name, target, queue))
    return states


def _state_of(ws: Workspace, name: str, target: Target, queue: TargetQueue) -> DeliveryState:
    # Only the server's environment counts, and a command's own may differ.
    problem = (missing_setup(target) if ws.serving else None) or queue.problem
    succeeded, dropped_at = queue.last_success_at, queue.last_dropped_at
    sentences = [
        problem,
        f"{counted(len(queue.waiting), 'message')} waiting." if queue.waiting else None,
        "Once it is mended, judgewatch alerts test clears this."
        if queue.problem and not queue.waiting
        else None,
        f"Last reached {ws.settings.calendar.say(succeeded)}." if succeeded else None,
        f"A message was given up on {ws.settings.calendar.say(dropped_at)}."
        if dropped_at and now() - dropped_at < LONGEST_WAIT
        else None,
    ]
    return DeliveryState(
        target=name,
        kind=target.kind,
        state="failing" if problem else "ok" if succeeded else "unused",
        summary=" ".join(filter(None, sentences))
        or "Nothing has been sent yet. Try it with judgewatch alerts test.",
        problem=problem,
        firing=len(queue.firing),
        waiting=len(queue.waiting),
        oldest_waiting_at=queue.waiting[0].at if queue.waiting else None,
        next_attempt_at=queue.not_before if queue.waiting else None,
        last_success_at=succeeded,
        delivered=queue.delivered,
        dropped=queue.dropped,
        failures=queue.failures,
    )


@operation(route="alerts/test", method="POST")
def send_trial(ws: Workspace, target: tuple[str, ...] = ()) -> list[Trial]:
    """Send a trial to the named targets, or to all, and wait for their answers."""
    settings = ws.settings.alerts
    names = list(dict.fromkeys(target or settings.targets))
    if unknown := [name for name in names if name not in settings.targets]:
        known = f"Choose from: {', '.join(settings.targets)}." if settings.targets else ""
        remedy = known or "Add one under [alerts.targets] in judgewatch.toml."
        raise UsageError(f"No alert target is called {unknown[0]!r}. {remedy}")
    if not names:
        raise JudgewatchError(
            "No alert target is set. Add one to judgewatch.toml, as in:\n"
            '[alerts.targets.oncall]\nkind = "slack"\nurl_env = "SLACK_WEBHOOK_URL"'
        )
    trials = []
    for name in names:
        problem = missing_setup(settings.targets[name])
        if not problem and (failure := ws.kept(Dispatcher).send_now(name, _trial_event(ws, name))):
            problem = failure.problem
        trials.append(Trial(name, settings.targets[name].kind, problem is None, problem))
    ws.kept(Outbox).save()
    return trials


def _trial_event(ws: Workspace, target: str) -> Event:
    at, link = now(), page_link(ws.settings, "incidents")
    lines = [f"Alerts reach the target {target}. Nothing is wrong, and nothing needs doing."]
    if not link:
        lines.append("Set public_url in judgewatch.toml, and alerts will link to their incidents.")
    trial_id = stable_id(target, at.timestamp())
    alert = Alert(
        id=f"test-{trial_id[:8]}",
        kind="test",
        title="Trial alert from judgewatch",
        lines=tuple(lines),
        link=link,
    )
    return Event(id=trial_id, status="test", alert=alert, at=at)

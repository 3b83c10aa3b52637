"""Holds what is firing, and keeps each target's mailbox in step with it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from judgewatch.alerts.alert import Alert, Ending
from judgewatch.alerts.assessment import Assessment, Memory, assess
from judgewatch.alerts.outbox import Outbox
from judgewatch.alerts.wording import STALLED, stalled_alert, stalled_recovery
from judgewatch.model.calendar import now
from judgewatch.model.incident import Incident
from judgewatch.runtime.workspace import Workspace

STALLED_AFTER = timedelta(minutes=15)


class Sentinel:
    """One a workspace: get it with `ws.kept(Sentinel)`. Reading it never waits."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._outbox = ws.kept(Outbox)
        self._records = ws.state.collection("alert_memory", Memory, ticking=True)
        self._saved = self._records.get("current") or Memory()
        # Mailboxes are saved first, so after a crash they may know more.
        firing = dict(self._saved.firing)
        for name in ws.settings.alerts.targets:
            with self._outbox.mailbox(name) as mailbox:
                firing = {key: told.alert for key, told in mailbox.firing.items()} | firing
        self._stalled = firing.pop(STALLED, None)
        self._memory = replace(self._saved, firing=firing)
        self._lock = threading.Lock()
        self.started_at = now()
        self.reviewed_at: datetime | None = None
        self.open_incidents: Sequence[Incident] | None = None  # As of `reviewed_at`.

    @property
    def firing(self) -> dict[str, Alert]:
        stalled = self._stalled
        return self._memory.firing | ({STALLED: stalled} if stalled else {})

    def preview(self, incidents: Sequence[Incident], at: datetime) -> Assessment:
        started_at = self.started_at if self._ws.serving else None
        return assess(self._ws, incidents, self._memory, at, started_at)

    def review(self, incidents: Sequence[Incident], at: datetime) -> None:
        assessment = self.preview(incidents, at)
        with self._lock:
            self._memory = memory = assessment.memory
            self._tell_targets(assessment.endings, at)
        self.open_incidents = [one for one in incidents if one.resolved_at is None]
        self.reviewed_at = at
        self._outbox.save()
        if _essence(memory) != _essence(self._saved):
            self._records.put("current", memory)
            self._saved = memory

    def note_last_check(
        self, checked_at: datetime | None, at: datetime, why: str | None = None
    ) -> None:
        """Raise an alert when detection, or the review of what it finds, has stopped."""
        settings = self._ws.settings
        worked_at = checked_at and self.reviewed_at and min(checked_at, self.reviewed_at)
        since = max(worked_at or self.started_at, self.started_at)
        with self._lock:
            stalled, endings = self._stalled, {}
            if settings.alerts.level == "none":
                self._stalled, endings = None, {STALLED: Ending("level_none")}
            elif at - since > STALLED_AFTER:
                self._stalled = stalled_alert(since, settings, why)
            elif stalled and since > self.started_at:
                self._stalled = None
                endings = {STALLED: Ending("recovered", stalled_recovery(stalled, at))}
            if self._stalled != stalled:
                self._tell_targets(endings, at)

    def _tell_targets(self, endings: Mapping[str, Ending], at: datetime) -> None:
        firing = self.firing
        for name, target in self._ws.settings.alerts.targets.items():
            its = {key: alert for key, alert in firing.items() if name in alert.targets}
            with self._outbox.mailbox(name) as mailbox:
                if mailbox.follow(its, endings, at, chat=target.kind == "slack"):
                    self._outbox.changed(name)


def _essence(memory: Memory) -> object:
    """Figures move at every check, and are not worth a write."""
    levels = {key: one.level for key, one in memory.firing.items()}
    return levels, set(memory.silenced), memory.live, memory.outage

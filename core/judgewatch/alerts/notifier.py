"""Reviews incidents, tracks which alerts are firing, and queues each change for its targets."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from judgewatch.alerts.assessment import AlertState, Assessment, assess
from judgewatch.alerts.outbox import Outbox
from judgewatch.alerts.policy import EXPLANATIONS, Alert, Ending, Reason
from judgewatch.alerts.wording import STALLED, incident_alert, stalled_alert, stalled_recovery
from judgewatch.detection.engine import CheckResult, detector_for
from judgewatch.incidents.check import checked_until
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.calendar import now
from judgewatch.model.errors import UnavailableError
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.alerts import Severity

STALLED_AFTER = timedelta(minutes=15)

# Asking for incidents can set off a check, so a slow answer earns a rest until the next one.
_REST_PER_SECOND_OF_WORK = 10
_LONGEST_REST_SECONDS = 60


class Notifier:
    """Holds what is firing, and never makes a reader wait. Get it with `ws.kept(Notifier)`."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._outbox = ws.kept(Outbox)
        self._records = ws.state.collection("alert_memory", AlertState, ticking=True)
        self._saved = self._records.get("current") or AlertState()
        # Queues are saved first, so after a crash they may know more.
        firing = dict(self._saved.firing)
        for name in ws.settings.alerts.targets:
            with self._outbox.queue(name) as queue:
                firing = {key: told.alert for key, told in queue.firing.items()} | firing
        self._stalled = firing.pop(STALLED, None)
        self._memory = replace(self._saved, firing=firing)
        self._lock = threading.Lock()
        self.started_at = now()
        self.reviewed_at: datetime | None = None
        self.open_incidents: Sequence[Incident] | None = None  # As of `reviewed_at`.
        self.reviewed_check: CheckResult | None = None
        self.rests_until = 0.0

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
        if _worth_saving(memory) != _worth_saving(self._saved):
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
            with self._outbox.queue(name) as queue:
                if queue.follow(its, endings, at, chat=target.kind == "slack"):
                    self._outbox.changed(name)


def _worth_saving(memory: AlertState) -> object:
    """Figures move at every check, and are not worth a write."""
    levels = {key: one.level for key, one in memory.firing.items()}
    return levels, set(memory.silenced), memory.live, memory.outage, memory.shared


def review_incidents(ws: Workspace) -> None:
    notifier, detector, began = ws.kept(Notifier), detector_for(ws, Scope()), time.monotonic()
    if began < notifier.rests_until and detector.latest is notifier.reviewed_check:
        return
    notifier.review(incidents(ws, Scope()), now())
    worked = time.monotonic() - began
    notifier.rests_until = began + min(worked * _REST_PER_SECOND_OF_WORK, _LONGEST_REST_SECONDS)
    notifier.reviewed_check = detector.latest


def watch_the_checks(ws: Workspace) -> None:
    """On its own thread, since it must go on when the other hangs."""
    notifier = ws.kept(Notifier)
    try:
        checked_at = checked_until(ws)
    except UnavailableError:
        checked_at = notifier.reviewed_at
    notifier.note_last_check(checked_at, now(), ws.verdicts.delay_warning())


@dataclass(frozen=True, kw_only=True)
class AlertDecision:
    incident_id: str
    title: str
    firing: bool
    reason: Reason
    explanation: str
    level: Severity | None  # None while it does not fire.
    targets: tuple[str, ...]


@operation(route="alerts/list")
def alert_decisions(ws: Workspace) -> list[AlertDecision]:
    """Why each open incident does or does not fire. Without `serve`: what would happen."""
    found = incidents(ws, Scope())
    assessment = ws.kept(Notifier).preview(found, now())
    firing, outage = assessment.memory.firing, assessment.memory.outage
    leads = {id: key for key, ids in assessment.memory.shared.items() for id in ids}
    decisions = []
    for incident in found:
        if reason := assessment.reasons.get(incident.id):
            own = leads.get(incident.id, incident.id)
            alert = firing.get(outage.id if outage and reason == "pipeline" else own)
            explanation = EXPLANATIONS[reason]
            if alert and not alert.targets:
                explanation += " No target takes it, so it shows only on /metrics."
            decisions.append(
                AlertDecision(
                    incident_id=incident.id,
                    title=incident_alert(incident, ws.settings).title,
                    firing=alert is not None,
                    reason=reason,
                    explanation=explanation,
                    level=alert.level if alert else None,
                    targets=alert.targets if alert else (),
                )
            )
    return decisions

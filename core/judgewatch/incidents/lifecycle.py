"""The one lifecycle of incidents. Sources report findings; this lists, accepts and withdraws.

Late data or changed settings can move a finding, and with it its key. The ledger then hands it the
id that people already know.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from judgewatch.agreement.incidents import agreement_findings
from judgewatch.causes.baselines import accepted_levels
from judgewatch.detection.engine import judged_at
from judgewatch.detection.findings import detector_findings
from judgewatch.model.calendar import now
from judgewatch.model.errors import UnavailableError
from judgewatch.model.incident import AsOf, Finding, Incident, IncidentKind
from judgewatch.model.scope import Scope, field_named
from judgewatch.model.verdict import stable_id
from judgewatch.pipelines.incidents import objective_findings
from judgewatch.remedies.canary_incidents import canary_findings
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.changes import Changes

# A source gives all that it has ever found for the scope's monitors and environments, as known
# at the scope's end. It is asked every few seconds, so it caches its work.
Source = Callable[[Workspace, Scope, AsOf], list[Finding]]
INCIDENT_SOURCES: tuple[Source, ...] = (
    detector_findings,
    agreement_findings,
    canary_findings,
    objective_findings,
)

_RETRY_SECONDS = 30
_BEFORE_SILENCE = timedelta(weeks=1)


@operation(route="incidents")
def incidents(ws: Workspace, scope: Scope) -> list[Incident]:
    """Those open at any time in the period, as known at its end: open ones first, then newest."""
    return incidents_as_of(ws, scope, judged_at(ws, scope))


@operation
def open_agreement_incidents(ws: Workspace, scope: Scope) -> list[Incident]:
    """Apart from the list of all incidents, which may have to wait for the detector."""
    found = as_incidents(ws, scope, agreement_findings(ws, scope, judged_at(ws, scope)))
    return [one for one in found if one.resolved_at is None]


def incidents_as_of(ws: Workspace, scope: Scope, at: AsOf) -> list[Incident]:
    findings = [finding for source in INCIDENT_SOURCES for finding in source(ws, scope, at)]
    return as_incidents(ws, scope, findings, complete_at=None if scope.until else at.moment)


def as_incidents(
    ws: Workspace,
    scope: Scope,
    findings: Sequence[Finding],
    complete_at: datetime | None = None,
    real: Sequence[Finding] = (),
) -> list[Incident]:
    """Give findings their ids, apply what was accepted, and keep those in scope.

    With `complete_at` they are all that is found at that moment. The ledger then remembers them,
    and withdraws the incidents that are missing. A trial or a look into the past changes nothing.
    A trial's findings take the ids of the `real` ones that they continue.
    """
    settings, ledger = ws.settings, ws.kept(Ledger)
    wanted = {settings.monitor_name(name) for name in scope.monitor}
    wanted |= {name for name in settings.pipelines if wanted & set(settings.members_of(name))}
    accepted = {
        level.incident_id: level.accepted_at
        for level in accepted_levels(ws)
        if scope.until is None or level.accepted_at < scope.until
    }
    watched = [
        one
        for one in findings
        if not settings.monitor(one.monitor).retired and (not wanted or one.monitor in wanted)
    ]
    named = ledger.identify(watched, scope.only(*wanted), complete_at, real)
    listed = []
    for known, finding in named.items():
        is_elsewhere = scope.service and finding.service not in (None, *scope.service)
        if is_elsewhere or not _reaches(finding.resolved, scope):
            continue
        incident = finding.describe()
        resolved = incident.resolved_at
        if (at := accepted.get(known)) and not incident.traits.has_baseline:
            resolved = min(at, resolved or at)
        level = settings.alerts.level_of(settings.monitor(incident.monitor), incident.most_level)
        if _reaches(resolved, scope) and _is_in_the_slice(ws, incident, scope):
            level = level if incident.actionable else "none"
            listed.append(replace(incident, id=known, resolved_at=resolved, level=level))
    if complete_at:
        ledger.save(listed)
    return sorted(
        listed, key=lambda i: (i.resolved_at is not None, -i.detected_at.timestamp(), i.id)
    )


def _is_in_the_slice(ws: Workspace, incident: Incident, scope: Scope) -> bool:
    """Whether the filters keep any of the traffic that it is about."""
    its = {field_named(name): value for name, value in (incident.slice or {}).items()}
    if any(one.field in its and not one.keeps(its[one.field]) for one in scope.narrowing):
        return False
    if not scope.narrowing or incident.subkind == "canary":
        return True
    # Its start is only an estimate, so a version that ended just after it does not count.
    since = incident.started_at + (incident.detected_at - incident.started_at) / 2
    since = since - _BEFORE_SILENCE if incident.traits.is_silence else since
    since, until = ws.settings.calendar.start_of("hour", since), incident.resolved_at
    during = scope.only(*incident.monitors).during(since, until and max(since, until))
    return ws.cache.get(("any", during), lambda: len(ws.verdicts.counts(during)) > 0, MINUTE)


def _reaches(resolved: datetime | None, scope: Scope) -> bool:
    return resolved is None or scope.since is None or resolved > scope.since


@dataclass(frozen=True)
class Entry:
    kind: IncidentKind
    monitor: str
    environment: tuple[str, ...]
    service: str | None
    series: tuple[str | None, ...]
    began: datetime
    detected: datetime
    resolved: datetime | None
    subkind: str | None = None
    # How it was described when any of the above last changed, for the page of a withdrawn one.
    category: str | None = None
    summary: str = ""
    withdrawn: datetime | None = None

    def incident(self, id: str) -> Incident:
        return Incident(
            id=id,
            kind=self.kind,
            subkind=self.subkind,
            monitor=self.monitor,
            category=self.category,
            service=self.service,
            started_at=self.began,
            detected_at=self.detected,
            resolved_at=self.resolved or self.withdrawn,
            summary=self.summary,
            actionable=False,
        )


class Ledger:
    """Gives incidents lasting ids, and remembers withdrawn ones. Get it with `ws.kept(Ledger)`."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._records = ws.state.collection("incident_id", Entry, ticking=True)
        self._entries = self._records.all()
        self._unsaved: set[str] = set()
        self._retry_at = 0.0
        self._changes = Changes()

    def entries(self, scope: Scope) -> dict[str, Entry]:
        """Those of the scope's environments and monitors, under today's monitor names."""
        rename, environment = self._ws.settings.monitor_name, _environment(scope)
        wanted = set(map(rename, scope.monitor))
        return {
            known: entry if name == entry.monitor else replace(entry, monitor=name)
            for known, entry in self._entries.copy().items()
            if (name := rename(entry.monitor)) in wanted or not wanted
            if entry.environment == environment
        }

    def identify(
        self,
        findings: Sequence[Finding],
        scope: Scope,
        complete_at: datetime | None,
        real: Sequence[Finding],
    ) -> dict[str, Finding]:
        """The findings by id. With `complete_at`, they replace what was known of the scope."""
        with self._ws.state.lock:
            before = self.entries(scope)
            before |= {k: _entry(one, scope, None) for k, one in self._named(real, before).items()}
            named = self._named(findings, before)
            if complete_at:
                for known, finding in named.items():
                    self._put(known, _entry(finding, scope, before.get(known)))
                for known, entry in before.items():
                    if not (known in named or entry.withdrawn or entry.detected > complete_at):
                        self._put(known, replace(entry, withdrawn=now()))
            self._changes.read()
        return named

    def save(self, listed: Sequence[Incident]) -> None:
        """A full disk must not hide incidents, so entries wait in memory until they are written."""
        with self._ws.state.lock:
            for one in listed:
                entry = self._entries[one.id]
                if one.id in self._unsaved or not entry.summary:
                    self._put(one.id, replace(entry, category=one.category, summary=one.summary))
            if self._unsaved and time.monotonic() >= self._retry_at:
                try:
                    self._records.put_many({key: self._entries[key] for key in self._unsaved})
                except UnavailableError:
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
                else:
                    self._unsaved = set()

    def _put(self, known: str, entry: Entry) -> None:
        old = self._entries.get(known)
        # Keys that name no environment are shared among them, and production keeps the entry.
        if entry != old and not (old and entry.environment and not old.environment):
            self._entries[known] = entry
            self._unsaved.add(known)
            self._changes.add()

    def _named(self, findings: Sequence[Finding], before: dict[str, Entry]) -> dict[str, Finding]:
        alike = defaultdict(list)
        for known, old in before.items():
            alike[old.monitor, old.kind, old.subkind, old.service].append((known, old))
        pairs = sorted(
            (known != new.key, abs(old.began - new.began), old.detected, known, index)
            for index, new in enumerate(findings)
            for known, old in alike[new.monitor, new.kind, new.subkind, new.service]
            if self._continues(new, old)
        )
        named: dict[str, Finding] = {}
        unnamed = dict(enumerate(findings))
        for *_, known, index in pairs:
            if index in unnamed and known not in named:
                named[known] = unnamed.pop(index)
        for finding in unnamed.values():
            known = finding.key
            while known in named:
                known = stable_id(known)[: len(known)]
            named[known] = finding
        return named

    def _continues(self, new: Finding, old: Entry) -> bool:
        # One that was open when last seen may since have been withdrawn, so it claims only a day.
        old_end = old.resolved or old.detected + timedelta(days=1)
        if new.began > old_end or (new.resolved and old.began > new.resolved):
            return False
        rename = self._ws.settings.monitor(new.monitor).category_name
        return any((name and rename(name)) in new.series for name in old.series)


def _environment(scope: Scope) -> tuple[str, ...]:
    return tuple(sorted(set(scope.environment)))


def _entry(finding: Finding, scope: Scope, old: Entry | None) -> Entry:
    return Entry(
        kind=finding.kind,
        subkind=finding.subkind,
        monitor=finding.monitor,
        environment=_environment(scope),
        service=finding.service,
        series=finding.series,
        began=finding.began,
        detected=finding.detected,
        resolved=finding.resolved,
        category=old.category if old else None,
        summary=old.summary if old else "",
    )

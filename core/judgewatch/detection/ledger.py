"""Gives incidents ids that last.

An id is a hash of what was first detected, so two stores with the same history agree on it. Late
data can move that moment; the ledger then hands the incident the id that people already know.
"""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from judgewatch.detection.epoch import hour_after
from judgewatch.detection.signals import Fault
from judgewatch.model.errors import UnavailableError
from judgewatch.model.incident import IncidentKind
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.workspace import Workspace

_ID_LENGTH = 12
_RETRY_SECONDS = 30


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


class Ledger:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._records = ws.state.collection("incident_id", Entry, quiet=True)
        self._entries = self._records.all()
        self._unsaved: dict[str, Entry] = {}
        self._retry_at = 0.0

    def identify(self, faults: list[Fault], scope: Scope, *, remember: bool) -> list[str]:
        """The ids of one monitor's faults. A look into the past must not be remembered."""
        entries = [_entry(fault, scope) for fault in faults]
        if not entries:
            return []
        with self._ws.state.lock:
            ids = self._matched(entries)
            for index, entry in enumerate(entries):
                attempt = 0
                while index not in ids:
                    new = _new_id(faults[index], entry, attempt)
                    if new not in ids.values():
                        ids[index] = new
                    attempt += 1
            changed = {ids[i]: e for i, e in enumerate(entries) if self._entries.get(ids[i]) != e}
            if remember:
                self._remember(changed)
        return [ids[index] for index in range(len(entries))]

    def _remember(self, changed: dict[str, Entry]) -> None:
        """A full disk must not hide incidents, so ids wait in memory until they can be written."""
        self._entries |= changed
        self._unsaved |= changed
        if changed or time.monotonic() >= self._retry_at:
            try:
                self._records.put_many(self._unsaved)
            except UnavailableError:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            else:
                self._unsaved = {}

    def _matched(self, entries: list[Entry]) -> dict[int, str]:
        settings, monitor = self._ws.settings, entries[0].monitor
        rename = settings.monitor(monitor).category_name
        names = {monitor, *settings.monitor(monitor).aliases}
        own = {known: old for known, old in self._entries.items() if old.monitor in names}
        pairs = sorted(
            (abs(old.began - new.began), old.detected, known, index)
            for known, old in own.items()
            for index, new in enumerate(entries)
            if _coincide(old, new) and {n and rename(n) for n in old.series} & set(new.series)
        )
        ids: dict[int, str] = {}
        for *_, known, index in pairs:
            if index not in ids and known not in ids.values():
                ids[index] = known
        return ids


def _coincide(old: Entry, new: Entry) -> bool:
    if (old.kind, old.environment, old.service) != (new.kind, new.environment, new.service):
        return False
    # One that was open when last seen may since have been withdrawn, so it claims only a day.
    old_end = old.resolved or old.detected + timedelta(days=1)
    return new.began <= old_end and (new.resolved is None or old.began <= new.resolved)


def _entry(fault: Fault, scope: Scope) -> Entry:
    return Entry(
        kind=fault.first.kind,
        monitor=fault.monitor,
        environment=scope.environment,
        service=fault.first.service,
        series=(*([None] if fault.hits_total else []), *fault.categories),
        began=fault.began,
        detected=fault.first.detected,
        resolved=fault.resolved,
    )


def _new_id(fault: Fault, entry: Entry, attempt: int) -> str:
    first = fault.first
    where = (entry.monitor, entry.environment, first.category, first.service)
    when = (first.began.timestamp(), hour_after(first.detected))
    return stable_id(entry.kind, *where, *when, attempt)[:_ID_LENGTH]

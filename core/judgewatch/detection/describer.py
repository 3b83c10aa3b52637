"""Finding a cause takes many queries, so each description is kept for as long as it holds."""

import threading
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from cachetools import LRUCache

from judgewatch.detection.describe import describe
from judgewatch.detection.engine import Check
from judgewatch.detection.signals import Fault
from judgewatch.model.incident import Incident
from judgewatch.runtime.workspace import Workspace

_LONGEST_WAIT = timedelta(minutes=5)


@dataclass(frozen=True)
class _Described:
    stamp: object
    until: datetime
    revision: int
    incident: Incident


class Describer:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._known: LRUCache[object, _Described] = LRUCache(20_000)
        self._lock = threading.Lock()
        self._turns: dict[str, threading.Lock] = {}
        self._change: tuple[tuple[int, int], datetime | None] = ((-1, -1), None)

    def incident(self, check: Check, fault: Fault, until: datetime, deployed: str) -> Incident:
        with self._turns.setdefault(fault.monitor, threading.Lock()):
            return self._incident(check, fault, until, deployed)

    def _incident(self, check: Check, fault: Fault, until: datetime, deployed: str) -> Incident:
        until = min(fault.resolved or until, until)
        is_live = self._ws.serving and fault.resolved is None and until == check.until
        key = (check.scope, fault.monitor, tuple(fault.signals), None if is_live else until)
        stamp = (check.rewrites, check.rules[fault.monitor], deployed)
        with self._lock:
            known = self._known.get(key)
        if known and known.stamp == stamp and self._holds(known, check, fault, until):
            # An open one keeps its revision, so that the verdicts it has not seen stay news.
            known = known if is_live else replace(known, revision=check.revision)
        else:
            known = _Described(
                stamp, until, check.revision, describe(self._ws, check, fault, until)
            )
        with self._lock:
            self._known[key] = known
        return known.incident

    def _holds(self, known: _Described, check: Check, fault: Fault, until: datetime) -> bool:
        if (known.revision, known.until) == (check.revision, until):
            return True
        # Figures move fast while an incident is young, and hardly at all later.
        patience = min((known.until - fault.began) / 50, _LONGEST_WAIT)
        settled = known.until - (patience if until > known.until else timedelta(0))
        changed = self._changed_since(known.revision, check.revision)
        return until - known.until <= patience and (changed is None or changed >= settled)

    def _changed_since(self, revision: int, current: int) -> datetime | None:
        asked, answer = self._change
        if asked != (revision, current):
            answer = self._ws.verdicts.earliest_change(revision)
            self._change = ((revision, current), answer)
        return answer

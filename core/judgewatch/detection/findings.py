"""The detector as a source of incidents."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from judgewatch.causes.traffic import background
from judgewatch.detection.describe import describe
from judgewatch.detection.engine import Check, checked, watched_monitors
from judgewatch.detection.epoch import hour_after
from judgewatch.detection.signals import Fault, Signal, faults
from judgewatch.model.incident import AsOf, Finding, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.workspace import Workspace

# Under `serve`, an open incident of this age has its figures renewed every so many seconds.
_STEPS = ((timedelta(hours=4), 300), (timedelta(hours=1), 60))


def detector_findings(ws: Workspace, scope: Scope, at: AsOf) -> list[Finding]:
    return findings_in(ws, scope, *checked(ws, scope, at))


def findings_in(ws: Workspace, scope: Scope, check: Check, at: AsOf) -> list[Finding]:
    described = partial(_described, ws, check, at.horizon)
    return [
        Finding(
            key=_key(part, check.scope),
            kind=part.first.kind,
            monitor=monitor,
            service=part.first.service,
            series=(*([None] if part.hits_total else []), *part.categories),
            began=part.began,
            detected=part.first.detected,
            resolved=part.resolved,
            describe=partial(described, part),
        )
        for monitor in watched_monitors(ws, scope, check)
        if not ws.settings.monitor(monitor).retired
        for fault in faults(check, monitor, at)
        for part in _parts(fault, described)
    ]


def _key(fault: Fault, scope: Scope) -> str:
    """A hash of what was first detected, so that two stores with the same history agree on it."""
    first = fault.first
    where = (fault.monitor, scope.environment, first.category, first.service)
    when = (first.began.timestamp(), hour_after(first.detected))
    return stable_id(first.kind, *where, *when, 0)[:12]


def _described(ws: Workspace, check: Check, until: datetime, fault: Fault) -> Incident:
    """A cause takes many queries. Only what bears on this fault is in the key, so it lasts."""
    until = min(fault.resolved or until, until)
    if ws.serving and fault.resolved is None and until == check.until:
        step = next((step for age, step in _STEPS if until - fault.began > age), 1)
        until = max(until - timedelta(seconds=until.timestamp() % step), fault.first.detected)
    services = (fault.first.service,) if fault.first.service else ()
    own = replace(check.scope, monitor=(fault.monitor,), service=services)
    known = background(ws, own.during(fault.began, until))
    key = ("described", own, tuple(fault.signals), until, known, check.stamp(fault.monitor, until))
    return ws.cache.get(key, lambda: describe(ws, check, fault, until, known), MINUTE, until)


def _parts(fault: Fault, described: Callable[[Fault], Incident]) -> list[Fault]:
    """A further fall during a harmless shift in traffic is a new incident, which does page."""
    turns = [(one.began, one.detected) for one in fault.signals if one.source == "dry"]
    turns += [turn for one in fault.signals for turn in one.worsened]
    for began, detected in sorted(turns, key=lambda turn: turn[1]):
        if began < fault.first.detected + timedelta(hours=1):
            continue
        earlier = Fault(
            fault.monitor,
            [_ending(s, began, detected) for s in fault.signals if s.detected <= began],
        )
        if described(earlier).actionable:
            break
        later = [
            replace(one, began=max(one.began, began), detected=max(one.detected, detected))
            for one in fault.signals
            if one.resolved is None or one.resolved > detected
        ]
        if later and described(new := Fault(fault.monitor, later)).actionable:
            return [earlier, new]
    return [fault]


def _ending(signal: Signal, ended: datetime, resolved: datetime) -> Signal:
    if signal.resolved is not None and signal.resolved <= resolved:
        return signal
    return replace(signal, ended=ended, resolved=resolved, accepted=False, worsened=())

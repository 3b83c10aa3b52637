"""Which incidents were there?"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from judgewatch.causes.deploys import deploys
from judgewatch.detection.describer import Describer
from judgewatch.detection.engine import CHECK_SECONDS, Check, engine_for
from judgewatch.detection.epoch import at_hour, hour_of
from judgewatch.detection.ledger import Ledger
from judgewatch.detection.signals import AsOf, Fault, Signal, faults
from judgewatch.incidents.sources import contributed_incidents
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace


@operation(route="incidents")
def incidents(ws: Workspace, scope: Scope) -> list[Incident]:
    """Those open at any time in the period, as known at its end: open ones first, then newest."""
    return incidents_as_of(ws, scope, judged_at(ws, scope))


@operation
def as_of(ws: Workspace, scope: Scope) -> datetime:
    """The moment at which `incidents` judges."""
    return judged_at(ws, scope).moment


def judged_at(ws: Workspace, scope: Scope) -> AsOf:
    """`until`; else now under `serve`; else the newest verdict, so an old file is not silence."""
    present = ws.verdicts.judged_until()
    if scope.until or ws.serving:
        moment = min(scope.until or present, present)
        return AsOf(moment, moment)
    newest = newest_verdict(ws, Scope(environment=scope.environment)) or present
    moment = min(newest + timedelta(microseconds=1), present)
    hour_end = at_hour(hour_of(newest) + 1)
    return AsOf(moment, hour_end if hour_end <= present else moment)


def newest_verdict(ws: Workspace, scope: Scope) -> datetime | None:
    span = ws.cached(("time_span", scope), lambda: ws.verdicts.time_span(scope), stale_seconds=2)
    return span[1] if span else None


def checked(ws: Workspace, scope: Scope, at: AsOf) -> tuple[Check, AsOf]:
    """A check, and the moment that it can speak for: under `serve` it may be a little old."""
    check = engine_for(ws, scope).check(at.horizon)
    return check, AsOf(min(at.moment, check.until), min(at.horizon, check.until))


def watched_monitors(ws: Workspace, scope: Scope, check: Check) -> list[str]:
    wanted = {ws.settings.monitor_name(name) for name in scope.monitor}
    return [name for name in sorted(check.states) if not wanted or name in wanted]


def incidents_as_of(ws: Workspace, scope: Scope, at: AsOf) -> list[Incident]:
    check, at = checked(ws, scope, at)
    key = ("incidents", scope, at, check.finished)
    found = [
        *ws.cached(key, lambda: detected_incidents(ws, scope, check, at), CHECK_SECONDS),
        *contributed_incidents(ws, scope, at.moment),
    ]
    wanted = {ws.settings.monitor_name(name) for name in scope.monitor}
    listed = [
        one
        for one in found
        if not ws.settings.monitor(one.monitor).retired
        and (not wanted or one.monitor in wanted)
        and (not scope.service or one.service in (None, *scope.service))
        and _reaches(one.resolved_at, scope)
    ]
    return sorted(
        listed, key=lambda i: (i.resolved_at is not None, -i.detected_at.timestamp(), i.id)
    )


def _reaches(resolved: datetime | None, scope: Scope) -> bool:
    return resolved is None or scope.since is None or resolved > scope.since


def detected_incidents(
    ws: Workspace, scope: Scope, check: Check, at: AsOf, *, trial: bool = False
) -> list[Incident]:
    describer, ledger = Describer(ws) if trial else ws.kept(Describer), ws.kept(Ledger)
    remember = not trial and (scope.until is None or at.horizon >= check.until)
    deployed = ws.cached("deploy_stamp", lambda: stable_id(deploys(ws, Scope())), stale_seconds=60)
    found = []
    for monitor in watched_monitors(ws, scope, check):
        if ws.settings.monitor(monitor).retired:
            continue

        def described(fault: Fault) -> Incident:
            return describer.incident(check, fault, at.horizon, deployed)

        own = [part for fault in faults(check, monitor, at) for part in _parts(fault, described)]
        ids = ledger.identify(own, check.scope, remember=remember)
        found += [
            replace(described(fault), id=known)
            for fault, known in zip(own, ids, strict=True)
            if _reaches(fault.resolved, scope)
        ]
    return found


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

"""Reports the detector's faults as findings, with their figures, sentences and causes."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd

from judgewatch.causes.explain import explain
from judgewatch.causes.traffic import Background, background
from judgewatch.detection.engine import CheckResult, checked, watched_monitors
from judgewatch.detection.expected_band import Expectation, ExpectedBlocks
from judgewatch.detection.signals import Fault, Signal, faults
from judgewatch.detection.stats.arrays import HOUR_SECONDS, hour_after, hour_of
from judgewatch.detection.stats.liveness import WHOLE
from judgewatch.model.estimate import Estimate
from judgewatch.model.incident import AsOf, Finding, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent
from judgewatch.model.verdict import stable_id
from judgewatch.rates.series import series_counts
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.workspace import Workspace
from judgewatch.stats.proportions import wilson

# Under `serve`, an open incident of this age has its figures renewed every so many seconds.
_STEPS = ((timedelta(hours=4), 300), (timedelta(hours=1), 60))

_Z_95 = 1.96
# A category names the incident if it accounts for this much of the monitor's change.
_MOST_OF_IT = 0.6


def detector_findings(ws: Workspace, scope: Scope, at: AsOf) -> list[Finding]:
    return findings_in(ws, scope, *checked(ws, scope, at))


def findings_in(ws: Workspace, scope: Scope, check: CheckResult, at: AsOf) -> list[Finding]:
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


def _described(ws: Workspace, check: CheckResult, until: datetime, fault: Fault) -> Incident:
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


def describe(
    ws: Workspace, check: CheckResult, fault: Fault, until: datetime, known: Background
) -> Incident:
    """A fault's figures, sentence and cause. The id is left to the lifecycle."""
    detected = fault.first.detected
    incident = Incident(
        id="",
        kind=fault.first.kind,
        monitor=fault.monitor,
        service=fault.first.service,
        started_at=fault.began,
        detected_at=detected,
        resolved_at=fault.resolved and max(fault.resolved, detected),
        summary="",
    )
    end = max(min(fault.ended or until, until), fault.began + timedelta(seconds=1))
    incident = replace(incident, ended_at=fault.resolved and end)
    during = check.scope.only(fault.monitor).during(fault.began, end)
    figures = {"volume": _silence, "unchecked_rate": _unchecked, "block_rate": _rate}[
        incident.traits.measure
    ]
    figured = figures(ws, check, fault, incident, during)
    cause = explain(ws, figured, check.scope.during(None, end), known)
    if cause.arrived_at and fault.began < cause.arrived_at < min(detected, end):
        # Counts date a start only roughly, and nothing begins before its cause.
        dated = replace(incident, started_at=cause.arrived_at)
        figured = figures(ws, check, fault, dated, during.during(cause.arrived_at, end))
    under_floor = any(signal.source == "floor" for signal in fault.signals)
    return replace(figured, cause=cause, actionable=cause.kind != "traffic_mix" or under_floor)


def _when(ws: Workspace, incident: Incident) -> str:
    say = ws.settings.calendar.say
    if incident.ended_at is None:
        return f"since {say(incident.started_at)}"
    start, end = say(incident.started_at), say(incident.ended_at)
    day, _, time = end.rpartition(" ")
    return f"from {start} to {time if start.startswith(day) else end}"


def _rate(
    ws: Workspace, check: CheckResult, fault: Fault, incident: Incident, during: Scope
) -> Incident:
    counts = series_counts(ws, during, HOUR_SECONDS)
    tallies: dict[str | None, ExpectedBlocks] = {}
    for name in (None, *fault.categories):
        rows = counts[counts["category"].isna() if name is None else counts["category"] == name]
        if tally := Expectation(check.states[fault.monitor], name, rows).over(slice(None)):
            tallies[name] = tally
    category = _headline(fault, tallies, len(check.states[fault.monitor].categories) - 1)
    others = tuple(name for name in fault.categories if name != category)
    incident = replace(incident, category=category, also_categories=others)
    floor, when = ws.settings.monitor(fault.monitor).floor, _when(ws, incident)
    sources = {signal.source for signal in fault.signals}
    if sources == {"floor"}:
        return _under_floor(incident, counts[counts["category"].isna()], floor or 0, when)
    if (tally := tallies.get(category)) is None:
        return replace(incident, summary=f"The block rate changed {when}")
    expected, observed = tally.expected / tally.decided, tally.blocked / tally.decided
    gap, margin = tally.expected - tally.blocked, _Z_95 * math.sqrt(tally.variance)
    blocks = f"{_about(abs(gap))} {'fewer' if gap > 0 else 'more'} blocks than expected"
    summary = f"{percent(expected)} → {percent(observed)} {when}, about {blocks}"
    missing = Estimate(max(gap, 0), max(gap - margin, 0), max(gap + margin, 0))
    return replace(
        incident,
        expected_rate=expected,
        observed_rate=observed,
        missing_blocks=None if incident.traits.rises else missing,
        summary=summary + (f"; under the floor of {percent(floor)}" if "floor" in sources else ""),
    )


def _headline(
    fault: Fault, tallies: dict[str | None, ExpectedBlocks], categories: int
) -> str | None:
    """The category that the fault is about, or None if it is the whole monitor's."""
    change = {name: abs(tally.expected - tally.blocked) for name, tally in tallies.items()}
    worst = max(fault.categories, key=lambda name: change.get(name, 0), default=None)
    if not fault.hits_total:
        return worst
    is_alone = len(fault.categories) == 1 < categories
    return worst if is_alone and change.get(worst, 0) >= _MOST_OF_IT * change.get(None, 0) else None


def _under_floor(incident: Incident, rows: pd.DataFrame, floor: float, when: str) -> Incident:
    blocked = float(rows["weighted_blocked"].sum())
    decided = blocked + float(rows["weighted_allowed"].sum())
    observed, short = blocked / decided if decided else None, max(floor * decided - blocked, 0)
    return replace(
        incident,
        expected_rate=floor,
        observed_rate=observed,
        summary=f"{percent(observed)} {when}, under the floor of {percent(floor)}"
        f" by about {_about(short)} blocks",
    )


def _unchecked(
    ws: Workspace, check: CheckResult, fault: Fault, incident: Incident, during: Scope
) -> Incident:
    total = ws.verdicts.counts(during).sum(numeric_only=True)
    names = [
        name for name in ("errors", "undecided") if any(s.source == name for s in fault.signals)
    ]
    decided = total["weighted_allowed"] + total["weighted_blocked"]
    verdicts = decided + total["weighted_errors"] + total["weighted_undecided"]
    failed = float(sum(total[f"weighted_{name}"] for name in names))
    earlier = during.during(fault.began - timedelta(weeks=1), fault.began)
    before = ws.verdicts.counts(earlier).sum(numeric_only=True)
    usual = None
    if size := sum(before[f"weighted_{n}"] for n in ("allowed", "blocked", "errors", "undecided")):
        usual = float(sum(before[f"weighted_{name}"] for name in names) / size)
    share = failed / float(verdicts) if verdicts else None
    what = " or ".join({"errors": "failed", "undecided": "were undecided"}[name] for name in names)
    summary = f"{percent(share)} of verdicts {what} {_when(ws, incident)}"
    summary += "" if usual is None else f" (the week before: {percent(usual)})"
    return replace(
        incident,
        expected_rate=usual,
        observed_rate=share,
        missing_blocks=_would_have_blocked(before + total, failed),
        summary=f"{summary}, so {counted(failed, 'item')} went unchecked",
    )


def _would_have_blocked(counts: pd.Series, unchecked: float) -> Estimate | None:
    """If the unchecked items were like the rest."""
    decided = counts["allowed"] + counts["blocked"]
    if not (decided and unchecked):
        return None
    rate = float(
        counts["weighted_blocked"] / (counts["weighted_blocked"] + counts["weighted_allowed"])
    )
    low, high = wilson(np.array(rate), np.array(1 / (1 / decided + 1 / unchecked)))
    return Estimate(rate * unchecked, float(low) * unchecked, float(high) * unchecked)


def _silence(
    ws: Workspace, check: CheckResult, fault: Fault, incident: Incident, during: Scope
) -> Incident:
    if incident.service:
        during = replace(during, service=(incident.service,))
    total = ws.verdicts.counts(during).sum(numeric_only=True)
    heard = int(total[["allowed", "blocked", "errors", "undecided"]].sum())
    summary = f"Only {counted(heard, 'verdict')}" if heard else "No verdicts"
    summary += f" from {incident.service}" if incident.service else ""
    summary += f" {_when(ws, incident)}"
    heartbeat = check.states[fault.monitor].liveness.heartbeats.get(incident.service or WHOLE)
    if heartbeat and during.until:
        start, end = fault.began.timestamp() / HOUR_SECONDS, during.until.timestamp() / HOUR_SECONDS
        usual = sum(
            heartbeat.typical_at(hour) * (min(hour + 1, end) - max(hour, start))
            for hour in range(hour_of(fault.began), hour_after(during.until))
        )
        summary += f", where about {_about(usual)} are usual" if usual > 2 * heard + 1 else ""
    return replace(incident, summary=summary)


def _about(number: float) -> str:
    """Two significant digits: the rest would be noise."""
    return f"{round(float(f'{number:.2g}')):,}"

"""Reports the detector's faults as findings, with their figures, sentences and causes."""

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
from judgewatch.detection.like_for_like import weighed
from judgewatch.detection.placing import placed
from judgewatch.detection.signals import Fault, Signal, faults
from judgewatch.detection.stats.arrays import HOUR_SECONDS, hour_after, hour_of
from judgewatch.detection.stats.liveness import WHOLE
from judgewatch.detection.wording import about, blocks_summary, period_words
from judgewatch.model.estimate import Estimate
from judgewatch.model.incident import AsOf, Finding, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.slice import spelled
from judgewatch.model.text import counted, percent
from judgewatch.model.verdict import stable_id
from judgewatch.rates.series import series_counts
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.workspace import Workspace
from judgewatch.stats.proportions import wilson

# Under `serve`, an open incident of this age has its figures renewed every so many seconds.
_STEPS = ((timedelta(hours=4), 300), (timedelta(hours=1), 60))

_LEADS = {"score": ("drop", "spike"), "slow": ("errors",)}
_TOGETHER = timedelta(hours=6)
_OF_THE_TRAFFIC = ("traffic_mix", "traffic_content")
_OF_THE_RATE = {"rate", "dry", "floor"}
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
            series=(
                *([None] if part.hits_total else []),
                *part.categories,
                *map(spelled, part.slices),
            ),
            began=part.began,
            detected=part.first.detected,
            resolved=part.resolved,
            describe=partial(_beside_others, described, part, found),
        )
        for monitor in watched_monitors(ws, scope, check)
        if not ws.settings.monitor(monitor).retired
        for found in [_distinct(faults(check, monitor, at), described)]
        for fault in found
        for part in _parts(fault, described)
    ]


def _distinct(found: list[Fault], described: Callable[[Fault], Incident]) -> list[Fault]:
    """Days into a slice's fault, the total or an overlapping slice may notice it too."""
    kept: list[Fault] = []
    for fault in found:
        going_on = {
            spelled(key)
            for one in kept
            if one.first.kind == fault.first.kind
            and (one.resolved or fault.first.detected) >= fault.first.detected
            for key in one.slices
        }
        named = (described(fault).slice or {}) if going_on else {}
        if not any(f"{name}={value}" in going_on for name, value in named.items()):
            kept.append(fault)
    return kept


def _beside_others(
    described: Callable[[Fault], Incident], fault: Fault, every: list[Fault]
) -> Incident:
    """Scores move with the block rate, and latency with errors. One page is enough for both."""
    incident = described(fault)
    leading = _LEADS.get(incident.kind, ())
    for other in (one for one in every if one.first.kind in leading):
        if other.first.overlaps(fault.first) and abs(other.began - fault.began) <= _TOGETHER:
            lead = described(other)
            if lead.cause.kind in _OF_THE_TRAFFIC or (lead.actionable and lead.urgent):
                return replace(incident, urgent=False)
    return incident


def _key(fault: Fault, scope: Scope) -> str:
    """A hash of what was first detected, so that two stores with the same history agree on it."""
    first = fault.first
    where = (fault.monitor, scope.environment, first.series, first.service)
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
    alarming = ("dry", "slices", "references")
    turns = [(one.began, one.detected) for one in fault.signals if one.source in alarming]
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
        slice={"service": fault.first.service} if fault.first.service else None,
        flagged_slices=tuple(map(spelled, fault.slices)),
        started_at=fault.began,
        detected_at=detected,
        resolved_at=fault.resolved and max(fault.resolved, detected),
        summary="",
    )
    end = max(min(fault.ended or until, until), fault.began + timedelta(seconds=1))
    incident = replace(incident, ended_at=fault.resolved and end)
    during = check.scope.only(fault.monitor).during(fault.began, end)
    kind = incident.traits
    if kind.measure in _FIGURES and (fault.hits_total or fault.categories):
        incident = _explained(ws, check, fault, incident, during, known)
    if kind.measure == "block_rate" or kind.is_of_a_mean:
        incident = placed(ws, fault, incident, during, known)
    if kind.measure == "block_rate":
        incident = weighed(ws, check, fault, incident, during)
    cause = incident.cause.kind
    is_harmless = cause == "traffic_mix" or (cause == "traffic_content" and not kind.rises)
    return replace(
        incident,
        summary=incident.summary or f"It changed {period_words(ws, incident)}",
        actionable=not is_harmless or "floor" in fault.sources,
    )


def _explained(
    ws: Workspace,
    check: CheckResult,
    fault: Fault,
    incident: Incident,
    during: Scope,
    known: Background,
) -> Incident:
    """The figures and the cause, for the whole monitor or a category."""
    assert during.until
    figures = _FIGURES[incident.traits.measure]
    figured = figures(ws, check, fault, incident, during)
    cause = explain(ws, figured, check.scope.during(None, during.until), known)
    if cause.arrived_at and fault.began < cause.arrived_at < min(
        incident.detected_at, during.until
    ):
        # Counts date a start only roughly, and nothing begins before its cause.
        dated = replace(incident, started_at=cause.arrived_at)
        figured = figures(ws, check, fault, dated, during.during(cause.arrived_at, during.until))
    return replace(figured, cause=cause)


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
    floor, when = ws.settings.monitor(fault.monitor).floor, period_words(ws, incident)
    if fault.sources & _OF_THE_RATE == {"floor"}:
        return _under_floor(incident, counts[counts["category"].isna()], floor or 0, when)
    if (tally := tallies.get(category)) is None:
        return replace(incident, summary=f"The block rate changed {when}")
    incident = blocks_summary(
        incident, tally.decided, tally.blocked, tally.expected, tally.variance, when
    )
    under = f"; under the floor of {percent(floor)}" if "floor" in fault.sources else ""
    return replace(incident, summary=incident.summary + under)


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
        f" by about {about(short)} blocks",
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
    summary = f"{percent(share)} of verdicts {what} {period_words(ws, incident)}"
    if usual is not None and (span := ws.verdicts.time_span(earlier)):
        is_week = fault.began - span[0] > timedelta(days=6)
        summary += f" ({'the week before' if is_week else 'before that'}: {percent(usual)})"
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
    summary += f" {period_words(ws, incident)}"
    heartbeat = check.states[fault.monitor].liveness.heartbeats.get(incident.service or WHOLE)
    if heartbeat and during.until:
        start, end = fault.began.timestamp() / HOUR_SECONDS, during.until.timestamp() / HOUR_SECONDS
        usual = sum(
            heartbeat.typical_at(hour) * (min(hour + 1, end) - max(hour, start))
            for hour in range(hour_of(fault.began), hour_after(during.until))
        )
        summary += f", where about {about(usual)} are usual" if usual > 2 * heard + 1 else ""
    return replace(incident, summary=summary)


_FIGURES = {"volume": _silence, "unchecked_rate": _unchecked, "block_rate": _rate}

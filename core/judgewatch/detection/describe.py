"""Turns a fault into an incident: its figures, its sentence and its cause."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from judgewatch.causes.explain import explain
from judgewatch.causes.traffic import Background
from judgewatch.detection.engine import Check
from judgewatch.detection.epoch import HOUR_SECONDS, hour_after, hour_of
from judgewatch.detection.expectation import Expectation, Tally
from judgewatch.detection.signals import Fault
from judgewatch.detection.stats.vitals import WHOLE
from judgewatch.model.estimate import Estimate
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent
from judgewatch.rates.series import series_counts
from judgewatch.runtime.workspace import Workspace
from judgewatch.stats.proportions import wilson

_Z_95 = 1.96
# A category names the incident if it accounts for this much of the monitor's change.
_MOST_OF_IT = 0.6


def describe(
    ws: Workspace, check: Check, fault: Fault, until: datetime, known: Background
) -> Incident:
    """The id is left to the lifecycle."""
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


def _rate(ws: Workspace, check: Check, fault: Fault, incident: Incident, during: Scope) -> Incident:
    counts = series_counts(ws, during, HOUR_SECONDS)
    tallies: dict[str | None, Tally] = {}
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


def _headline(fault: Fault, tallies: dict[str | None, Tally], categories: int) -> str | None:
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
    ws: Workspace, check: Check, fault: Fault, incident: Incident, during: Scope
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
    ws: Workspace, check: Check, fault: Fault, incident: Incident, during: Scope
) -> Incident:
    if incident.service:
        during = replace(during, service=(incident.service,))
    total = ws.verdicts.counts(during).sum(numeric_only=True)
    heard = int(total[["allowed", "blocked", "errors", "undecided"]].sum())
    summary = f"Only {counted(heard, 'verdict')}" if heard else "No verdicts"
    summary += f" from {incident.service}" if incident.service else ""
    summary += f" {_when(ws, incident)}"
    pulse = check.states[fault.monitor].vitals.pulses.get(incident.service or WHOLE)
    if pulse and during.until:
        start, end = fault.began.timestamp() / HOUR_SECONDS, during.until.timestamp() / HOUR_SECONDS
        usual = sum(
            pulse.typical_at(hour) * (min(hour + 1, end) - max(hour, start))
            for hour in range(hour_of(fault.began), hour_after(during.until))
        )
        summary += f", where about {_about(usual)} are usual" if usual > 2 * heard + 1 else ""
    return replace(incident, summary=summary)


def _about(number: float) -> str:
    """Two significant digits: the rest would be noise."""
    return f"{round(float(f'{number:.2g}')):,}"

"""Finds the likeliest cause of an incident, with its evidence."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd

from judgewatch.causes.stats.attribution import DROP, RISE, Attribution, attribute
from judgewatch.causes.traffic import (
    Background,
    IncidentTraffic,
    incident_end,
    incident_scope,
    read_traffic,
)
from judgewatch.causes.wording import Wording, named
from judgewatch.model.incident import UNEXPLAINED, Cause, CauseKind, Dimension, Incident
from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.model.text import counted, percent
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.rollups import SLOT_SECONDS
from judgewatch.store.tables import DECISION_COUNTS

# Errors come in bursts, whatever a calm history suggests.
_ERROR_NOISE = 0.3
_MOST_FAILURES = 0.8

_BEFORE = timedelta(days=1)
_NEAR = timedelta(hours=1)
# A stream whose volume is under this share of its earlier one has stopped, bar stragglers.
_STOPPED = 0.05
_PLACES: tuple[Dimension, ...] = ("service", "environment")


def explain(ws: Workspace, incident: Incident, scope: Scope, known: Background) -> Cause:
    """Judge on the verdicts within `scope`'s filters, up to `scope.until` (default: now).

    The answer for an open incident can change as verdicts arrive, to or from `traffic_mix` too.
    """
    during = incident_scope(incident, scope)
    if incident.traits.is_silence:
        return explain_silence(ws, incident, scope, during, known)
    traffic = read_traffic(ws, incident, during, known)
    if traffic is None:
        return UNEXPLAINED
    found = attribution(incident, traffic)
    cause = Wording(incident.traits, traffic, ws.settings.calendar).cause(found)
    return _of_errors(ws, during, cause) if incident.traits.measure == "unchecked_rate" else cause


def attribution(incident: Incident, traffic: IncidentTraffic) -> Attribution:
    if incident.traits.measure == "unchecked_rate":
        return attribute(
            traffic.counts, traffic.onset, RISE, traffic.deploys, least_noise=_ERROR_NOISE
        )
    direction = RISE if incident.traits.rises else DROP
    return attribute(traffic.counts, traffic.onset, direction, traffic.deploys)


def _of_errors(ws: Workspace, during: Scope, cause: Cause) -> Cause:
    """Errors are their own cause unless they follow a rollout or lie in one place."""
    model = _failing_model(ws, during)
    failures, subject = _failures(ws, during, model), model and named("judge_model", (model,))
    # Unchecked traffic is never harmless, even when a shift in traffic brought it.
    if cause.kind == "traffic_mix":
        return Cause("errors", failures, subject=subject)
    if cause.kind == "unexplained":
        return Cause("errors", failures, cause.evidence, subject=subject)
    return replace(cause, evidence=(failures, *cause.evidence), subject=subject or cause.subject)


def _failing_model(ws: Workspace, during: Scope) -> str | None:
    errors = ws.verdicts.counts(during, ("judge_model",)).set_index("judge_model")["errors"]
    is_most = (errors > _MOST_FAILURES * errors.sum()) & errors.index.notna()
    return next(iter(errors.index[is_most]), None)


def _failures(ws: Workspace, during: Scope, model: str | None) -> str:
    counts = ws.verdicts.counts(during, ("error_type", "outcome"))
    if counts["undecided"].sum() > counts["errors"].sum():
        words = _commonest(counts, "outcome", "undecided")
        return (
            f"{counted(counts['undecided'].sum(), 'verdict')} could not be read as block or allow"
            f"{f': {words}' if words else ''}. Data health shows how to map them."
        )
    kinds = _commonest(counts, "error_type", "errors")
    judge = f"The judge, {model}," if model else "The judge"
    failed = f"{judge} failed on {counted(counts['errors'].sum(), 'verdict')}"
    return f"{failed}: {kinds}." if kinds else f"{failed}, and gave no error type."


def _commonest(counts: pd.DataFrame, by: str, measure: str) -> str:
    sums = counts.groupby(by)[measure].sum().nlargest(3)
    total = counts[measure].sum()
    return ", ".join(f"{name} ({percent(n / total)})" for name, n in sums.items() if n)


def explain_silence(
    ws: Workspace, incident: Incident, scope: Scope, during: Scope, known: Background
) -> Cause:
    everyone = replace(scope, monitor=())
    start, end = incident.started_at, incident_end(ws, incident, scope)
    before = _hourly_volume(ws, everyone, start - _BEFORE, start)
    # The monitor's last verdicts may fall just after the estimated start.
    settled = start + min(_NEAR, (end - start) / 2)
    after = _hourly_volume(ws, everyone, settled, end)

    def running(by: str, **where: str | list[str]) -> list[str]:
        then, now = (_summed(volume, by, where) for volume in (before, after))
        return sorted(now.index[now > _STOPPED * then.reindex(now.index, fill_value=0)])

    monitor = incident.monitor
    services = (
        [incident.service]
        if incident.service
        else list(_summed(before, "service", {"monitor": monitor}).index)
    )
    siblings = [name for name in running("monitor", service=services) if name != monitor]
    near = known.deployed(start - _NEAR, start + _NEAR)
    evidence = tuple(
        f"{one.version} was deployed at {ws.settings.calendar.say(one.time)}, close to the start."
        for one in near
    )
    if siblings:
        flow = (
            f"{counted(len(siblings), 'other monitor')} in the same service still"
            f" {'reports' if len(siblings) == 1 else 'report'},"
            " so traffic may be bypassing this one."
        )
    elif running("monitor"):
        flow = (
            "Nothing else reports from its service, which may have stopped, or lost its exporter."
        )
    else:
        flow = "No monitor is reporting, so look at the collector and the exporters first."

    for place in _PLACES:
        elsewhere = running(place, monitor=monitor)
        stopped = sorted(set(_summed(before, place, {"monitor": monitor}).index) - set(elsewhere))
        if place == "service" and incident.service:
            stopped = [incident.service]
            elsewhere = [name for name in elsewhere if name != incident.service]
        if stopped and elsewhere:
            summary = (
                f"Only {named(place, tuple(stopped))} stopped sending verdicts; they still come"
                f" from {named(place, tuple(elsewhere))}."
            )
            kind: CauseKind = "service" if place == "service" else "environment"
            return Cause(kind, summary, (flow, *evidence), subject=named(place, tuple(stopped)))
    return Cause("unexplained", flow, evidence)


def _hourly_volume(ws: Workspace, scope: Scope, start: datetime, end: datetime) -> pd.DataFrame:
    start, end = _trimmed(start, end)
    counts = ws.verdicts.counts(scope.during(start, end), ("monitor", *_PLACES)).fillna(
        dict.fromkeys(_PLACES, NOT_SET)
    )
    hours = max((end - start) / timedelta(hours=1), 1e-6)
    return counts.assign(volume=counts[list(DECISION_COUNTS)].sum(axis=1) / hours)


def _trimmed(start: datetime, end: datetime) -> tuple[datetime, datetime]:
    """Ragged ends mean reading verdicts, and an outage would read them for every monitor."""
    utc_start, utc_end = pd.to_datetime([start, end], utc=True)
    for step in (f"{SLOT_SECONDS}s", "min"):
        first, last = utc_start.ceil(step), utc_end.floor(step)
        if last - first >= (end - start) / 2:
            return first.to_pydatetime(), last.to_pydatetime()
    return start, end


def _summed(volume: pd.DataFrame, by: str, where: dict[str, str | list[str]]) -> pd.Series:
    for name, values in where.items():
        volume = volume[volume[name].isin([values] if isinstance(values, str) else values)]
    return volume.groupby(by)["volume"].sum()

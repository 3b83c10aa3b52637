"""Gathers the facts on each incident, and asks the policy what should be firing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from judgewatch.alerts.outage import Outage, follow_outage
from judgewatch.alerts.policy import Alert, AlertFacts, Ending, Reason, decide
from judgewatch.alerts.queries import on_time_span
from judgewatch.alerts.shared_cause import shared_causes
from judgewatch.alerts.wording import (
    incident_alert,
    pipeline_alert,
    pipeline_recovery,
    shared_alert,
)
from judgewatch.causes.baselines import handlings
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.rates.rates import rates
from judgewatch.runtime.workspace import Workspace

RECONNECT_TIME = timedelta(seconds=90)
_SILENCED = ("closed", "muted")
_HISTORY_RECHECKED_AFTER = timedelta(minutes=1)

_WEEK = timedelta(days=8)  # With a day to spare, for monitors that run weekly.
_ENOUGH_LIVE_TRAFFIC = timedelta(minutes=30)


@dataclass(frozen=True)
class AlertState:
    """What one assessment leaves for the next, also across a restart."""

    firing: dict[str, Alert] = field(default_factory=dict)
    live: frozenset[str] = frozenset()  # Open incidents that are known not to be history.
    history: dict[str, datetime] = field(default_factory=dict)  # The others, and when judged so.
    outage: Outage | None = None
    silenced: dict[str, Alert] = field(default_factory=dict)  # Fired, then closed or muted.
    shared: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Incidents, by alert id.


@dataclass(frozen=True)
class Assessment:
    memory: AlertState
    endings: dict[str, Ending]
    reasons: dict[str, Reason]  # For each open incident.


def assess(
    ws: Workspace,
    incidents: Sequence[Incident],
    before: AlertState,
    at: datetime,
    started_at: datetime | None = None,
) -> Assessment:
    """Changes nothing, so it can also say what would happen. `started_at` is the server's."""
    settings = ws.settings
    fired = before.silenced | before.firing
    known = {one.id: one for one in incidents if one.resolved_at is None or one.id in fired}
    still_open = [one for one in known.values() if one.resolved_at is None]
    history = _history_among(
        ws, [one for one in still_open if one.id not in before.live], before, at
    )
    live = frozenset(one.id for one in still_open if one.id not in history)
    silences = [one for one in still_open if one.traits.is_silence and one.id in live]
    outage, just_started = before.outage, False
    if started_at and at - started_at < RECONNECT_TIME:
        # While the server was down nothing arrived, and that too was an outage.
        outage, just_started = follow_outage(ws, outage, silences, started_at), True
    outage = follow_outage(ws, outage, silences, at)
    covered = {one.id for one in silences if outage and outage.covers(one, at)}

    monitors = {key: alert.monitor for key, alert in fired.items() if alert.monitor}
    monitors |= {key: incident.monitor for key, incident in known.items()}
    handled, is_production = handlings(ws), ws.verdicts.holds_production()
    reasons: dict[str, Reason] = {}
    for key, name in monitors.items():
        monitor = settings.monitor(settings.monitor_name(name))
        incident = known.get(key)
        facts = AlertFacts(
            incident=incident,
            at=at,
            was_firing=key in before.firing,
            handling=handled.get(key),
            level=settings.alerts.level_of(monitor, incident.most_level if incident else "page"),
            is_retired=monitor.retired,
            is_production=is_production,
            is_history=key in history,
            just_started=just_started and not (outage and outage.id in before.firing),
            in_outage=key in covered,
        )
        reasons[key] = decide(facts)

    alerts = {key: incident_alert(incident, settings) for key, incident in known.items()}
    due = [known[key] for key, reason in reasons.items() if reason == "open"]
    groups = shared_causes(due, before.shared, before.firing)
    reasons |= {x.id: "shared" for key, own in groups.items() for x in own if x.id != key}
    firing = {key: alerts[key] for key, reason in reasons.items() if reason == "open"}
    for key, own in groups.items():
        firing[key] = shared_alert(key, own, [alerts[one.id] for one in own], settings)
    going_on = {one.id for one in still_open}
    endings = {
        key: Ending(why, alerts.get(key), is_final=key not in going_on or why not in _SILENCED)
        for key, why in reasons.items()
        if key not in firing
    }
    merged = [alerts[key] for key, reason in reasons.items() if reason == "pipeline"]
    if outage and outage.ended_at is None and merged:
        firing[outage.id] = pipeline_alert(outage, merged, _refusals(ws, outage), settings)
    elif outage and outage.id in fired:
        endings[outage.id] = _end_of(outage, fired[outage.id], reasons, ws)
    silenced = {
        key: fired[key] for key, end in endings.items() if key in fired and not end.is_final
    }
    shared = {key: tuple(one.id for one in own) for key, own in groups.items()}
    return Assessment(
        AlertState(firing, live, history, outage, silenced, shared),
        endings,
        {one.id: reasons[one.id] for one in still_open},
    )


def _history_among(
    ws: Workspace, incidents: Sequence[Incident], before: AlertState, at: datetime
) -> dict[str, datetime]:
    """Asked again now and then, because live traffic may come to show the same fault."""
    history = {}
    for incident in incidents:
        judged_at = before.history.get(incident.id)
        if judged_at and at - judged_at < _HISTORY_RECHECKED_AFTER:
            history[incident.id] = judged_at
        elif is_history(ws, incident, at):
            history[incident.id] = at
    return history


def _refusals(ws: Workspace, outage: Outage) -> list[str]:
    tallies = (t for t in ws.notices.tallies() if t.last_at > outage.last_heard_at)
    return list(dict.fromkeys(t.notice.cause for t in tallies if t.notice.kind == "rejected"))


def _end_of(outage: Outage, alert: Alert, reasons: Mapping[str, Reason], ws: Workspace) -> Ending:
    if outage.resumed:
        return Ending("recovered", pipeline_recovery(alert, outage, ws.settings))
    silenced: tuple[Reason, ...] = ("muted", "retired", "level_none")
    holding = [one for one in silenced if outage.ended_at is None and one in reasons.values()]
    ended = replace(alert, resolved_at=outage.ended_at)
    if holding:
        return Ending(holding[0], ended)
    return Ending("closed", ended, is_final=outage.ended_at is not None)


def is_history(ws: Workspace, incident: Incident, at: datetime) -> bool:
    """Whether an open incident was found only in loaded history, and is not happening now.

    History that ends in a fault leaves it open, and any history ends in silence. Neither is news.
    """
    scope = Scope(monitor=incident.monitors, where=incident.where)
    delay = timedelta(minutes=ws.settings.alerts.max_delay_minutes)
    if incident.traits.is_silence:
        # A file ends without anything having stopped, however recent it is.
        before = scope.during(incident.started_at - _WEEK, incident.detected_at)
        return on_time_span(ws.verdicts, before, delay, imported=False) is None
    if not incident.traits.is_of_traffic:
        # It rests on labels, which come days after their verdicts.
        lately = on_time_span(ws.verdicts, scope.during(at - _WEEK, None), delay, imported=True)
        return lately is None or at - incident.detected_at > _WEEK
    live = on_time_span(ws.verdicts, scope.during(incident.started_at, None), delay, imported=True)
    if live is None:
        return True
    first, last = live
    if first <= incident.detected_at:
        return False
    is_enough = last - first >= min(_ENOUGH_LIVE_TRAFFIC, delay / 2)
    return not (is_enough and _still_shows(ws, incident, scope.during(first, None)))


def _still_shows(ws: Workspace, incident: Incident, scope: Scope) -> bool:
    """Whether the rate in scope is nearer the incident's level than the usual one, or past it."""
    expected, observed = incident.expected_rate, incident.observed_rate
    if expected is None or observed is None or "outcome" in (incident.slice or ()):
        return True
    row = next((row for row in rates(ws, scope) if row.category == incident.category), None)
    if row is None:
        return False
    rate = row.block_rate if incident.traits.measure == "block_rate" else row.unchecked_rate
    return rate is not None and abs(rate - observed) <= abs(rate - expected)

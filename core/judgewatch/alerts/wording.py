"""Turns incidents and outages into alerts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from urllib.parse import urlencode

from judgewatch.alerts.outage import Outage
from judgewatch.alerts.policy import Alert
from judgewatch.causes.wording import capital
from judgewatch.incidents.wording import headline
from judgewatch.model.incident import Incident
from judgewatch.model.text import counted, percent
from judgewatch.settings.alerts import Severity
from judgewatch.settings.schema import Settings

STALLED = "stalled"
_SEE_THE_LOG = "The server's log says why."
_MOST_NAMES = 10


def page_link(settings: Settings, page: str = "", **query: str) -> str | None:
    if not settings.public_url:
        return None
    return f"{settings.public_url.rstrip('/')}/{page}" + (f"?{urlencode(query)}" if query else "")


def incident_alert(incident: Incident, settings: Settings) -> Alert:
    monitor = settings.monitor(incident.monitor)
    pages = settings.alerts.level_of(monitor, incident.most_level) == "page"
    level: Severity = "page" if pages else "ticket"
    return Alert(
        id=incident.id,
        kind=incident.kind,
        title=headline(incident),
        lines=tuple(filter(None, _incident_lines(incident, settings))),
        level=level,
        link=page_link(settings, "incidents", incident=incident.id),
        monitor=incident.monitor,
        category=incident.category,
        service=incident.service,
        slice=incident.slice,
        owner=monitor.owner,
        runbook=monitor.runbook or settings.alerts.runbook,
        started_at=incident.started_at,
        detected_at=incident.detected_at,
        resolved_at=incident.resolved_at,
        expected_rate=incident.expected_rate,
        observed_rate=incident.observed_rate,
        missing_blocks=incident.missing_blocks,
        cause=incident.cause,
        targets=settings.alerts.route(level, monitor),
    )


def _incident_lines(incident: Incident, settings: Settings) -> list[str | None]:
    summary, ended = incident.summary, incident.resolved_at
    expected, observed = percent(incident.expected_rate), percent(incident.observed_rate)
    has_rates = incident.expected_rate is not None and incident.observed_rate is not None
    lacks_rates = has_rates and not (expected in summary and observed in summary)
    others = incident.also_categories
    return [
        f"Over since {_when(ended, settings)}. While it lasted:" if ended else None,
        summary,
        f"Expected {expected}, observed {observed}." if lacks_rates else None,
        f"Cause: {incident.cause.summary}",
        f"Also hit: {_listed(others)}." if others else None,
    ]


def shared_alert(
    id: str, incidents: Sequence[Incident], covered: Sequence[Alert], settings: Settings
) -> Alert:
    """As urgent as the most urgent alert that it stands for, it reaches all their targets."""
    first, names = covered[0], sorted(one.monitor for one in incidents)
    if len(covered) == 1:
        return replace(first, id=id)
    subject, state = capital(incidents[0].cause.subject or ""), incidents[0].traits.state.lower()
    reached = {name for one in covered for name in one.targets}
    return replace(
        first,
        id=id,
        title=f"{subject} is behind {counted(len(names), 'monitor')}: {state}",
        lines=(f"Monitors: {_listed(names)}.", f"The first: {first.title}.", *first.lines),
        level="page" if any(one.level == "page" for one in covered) else "ticket",
        targets=tuple(name for name in settings.alerts.targets if name in reached),
    )


def pipeline_alert(
    outage: Outage, covered: Sequence[Alert], refusals: Sequence[str], settings: Settings
) -> Alert:
    """As urgent as the most urgent alert that it stands for, it reaches all their targets."""
    level: Severity = "page" if any(alert.level == "page" for alert in covered) else "ticket"
    reached = {*settings.alerts.route(level), *(name for one in covered for name in one.targets)}
    first = min(covered, key=lambda alert: (alert.detected_at, alert.id))
    return Alert(
        id=outage.id,
        kind="pipeline",
        title="All monitors went silent",
        lines=(
            f"No verdict has arrived since {_when(outage.last_heard_at, settings)}, from any of"
            f" {counted(len(outage.monitors), 'monitor')}: {_listed(outage.monitors)}.",
            f"Since then, judgewatch has turned some away: {_listed(refusals)}. See Data health."
            if refusals
            else "Suspect the telemetry pipeline or the traffic itself before any one judge.",
        ),
        level=level,
        link=first.link,
        runbook=settings.alerts.runbook,
        started_at=outage.last_heard_at,
        detected_at=first.detected_at,
        targets=tuple(name for name in settings.alerts.targets if name in reached),
    )


def pipeline_recovery(alert: Alert, outage: Outage, settings: Settings) -> Alert:
    return replace(
        alert,
        resolved_at=outage.ended_at,
        lines=(
            f"Verdicts are arriving again. They had stopped at"
            f" {_when(outage.last_heard_at, settings)}.",
            "A monitor that stays silent will get an alert of its own.",
        ),
    )


def stalled_alert(since: datetime, settings: Settings, why: str | None = None) -> Alert:
    level: Severity = "page" if settings.alerts.level == "page" else "ticket"
    return Alert(
        id=STALLED,
        kind=STALLED,
        title="judgewatch has stopped checking for incidents",
        lines=(
            f"No check has finished since {_when(since, settings)}, so a failing monitor would go"
            f" unnoticed. {why or _SEE_THE_LOG}",
        ),
        level=level,
        link=page_link(settings, "incidents"),
        runbook=settings.alerts.runbook,
        started_at=since,
        targets=settings.alerts.route(level),
    )


def stalled_recovery(alert: Alert, at: datetime) -> Alert:
    return replace(alert, resolved_at=at, lines=("Checks are running again.",))


def _when(moment: datetime, settings: Settings) -> str:
    return f"{settings.calendar.say(moment)} {moment.astimezone(settings.timezone):%Z}"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more

"""The request bodies for Slack, the generic webhook, Alertmanager and PagerDuty."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from judgewatch.alerts.policy import EXPLANATIONS, Alert, Event, Reason
from judgewatch.model.calendar import Calendar
from judgewatch.model.text import percent
from judgewatch.runtime.wire import plain
from judgewatch.settings.alerts import TargetKind

_NAMED = 3
_ENDINGS: dict[Reason | None, str] = {"recovered": "Resolved", "muted": "Muted", "closed": "Closed"}

HEADER_LIMIT = 150
TEXT_LIMIT = 3000
_MOST_SECTIONS = 4
_LONGEST_LINK = 1400
_LATE = timedelta(minutes=5)
Block = dict[str, Any]

_WEBHOOK_FIELDS = (
    *("id", "kind", "level", "monitor", "category", "service", "slice", "owner", "runbook", "link"),
    *("started_at", "detected_at", "resolved_at"),
    *("expected_rate", "observed_rate", "missing_blocks", "cause"),
)

# Alertmanager calls an alert resolved when this runs out, so it outlasts a restart or an upgrade.
FIRES_FOR = timedelta(minutes=30)
# Longer than the default group_wait, or a trial would end before it was passed on.
NOTE_FIRES_FOR = timedelta(minutes=5)

_LONGEST_SUMMARY = 1024  # PagerDuty's limit is in characters; bytes are the stricter reading.


def headline(event: Event) -> str:
    """Only a recovery is called resolved."""
    if event.status == "resolved":
        return f"{_ENDINGS.get(event.reason, 'Withdrawn')}: {event.alert.title}"
    level = event.alert.level
    return f"{level.title()}: {event.alert.title}" if level else event.alert.title


def group_headline(events: Sequence[Event]) -> str:
    if len(events) == 1:
        return headline(events[0])
    titles = "; ".join(event.alert.title for event in events[:_NAMED])
    more = f"; and {len(events) - _NAMED} more" if len(events) > _NAMED else ""
    verb = "ended" if events[0].status == "resolved" else "opened"
    return f"{len(events)} alerts {verb}: {titles}{more}"


def body_lines(event: Event) -> list[str]:
    if event.reason is None or event.reason == "recovered":
        return list(event.alert.lines)
    return [EXPLANATIONS[event.reason], *event.alert.lines]


def slack_body(events: Sequence[Event], at: datetime, calendar: Calendar) -> Block:
    """Names and summaries go only into plain_text, where Slack reads no markup, mention or link.

    The one mrkdwn object holds fixed words and the links that the settings give.
    """
    return {
        "text": _fitted(group_headline(events), TEXT_LIMIT),  # Shown in notifications.
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [block for event in events for block in _blocks(event, at, calendar)],
    }


def _blocks(event: Event, at: datetime, calendar: Calendar) -> list[Block]:
    alert = event.alert
    title = headline(event) or "judgewatch"
    lines = body_lines(event)
    if len(_escaped(title)) > HEADER_LIMIT:
        lines.insert(0, title)
    blocks: list[Block] = [{"type": "header", "text": _plain(title, HEADER_LIMIT)}]
    most = _MOST_SECTIONS if event.status == "message" else 1
    blocks += ({"type": "section", "text": _plain(text)} for text in _sections(lines, most))
    links = {"Open in judgewatch": alert.link, "Runbook": alert.runbook}
    footer = [_link(url, words) for words, url in links.items() if url]
    footer = [link for link in footer if len(link["text"]) < _LONGEST_LINK]
    if alert.owner:
        footer.append(_plain(f"Owner: {alert.owner}"))
    if at - event.at > _LATE:
        footer.append(_plain(f"Delayed: this is from {calendar.say(event.at)} {calendar.zone}."))
    return [*blocks, {"type": "context", "elements": footer}] if footer else blocks


def _sections(lines: Sequence[str], most: int) -> list[str]:
    """Break between lines. The last section takes all that is left, and is cut to fit."""
    sections: list[str] = []
    for line in lines:
        joined = f"{sections[-1]}\n{line}" if sections else line
        if sections and (len(sections) == most or len(_escaped(joined)) <= TEXT_LIMIT):
            sections[-1] = joined
        else:
            sections.append(line)
    return [section for section in sections if section.strip()]


def _plain(text: str, limit: int = TEXT_LIMIT) -> Block:
    return {"type": "plain_text", "text": _fitted(text, limit), "emoji": False}


def _link(url: str, words: str) -> Block:
    address = _escaped(quote(url, safe=":/?#[]@!$&'()*+,;=%"))
    return {"type": "mrkdwn", "text": f"<{address}|{words}>", "verbatim": True}


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _fitted(text: str, limit: int) -> str:
    """Measured in UTF-16 units, the strictest reading of Slack's "characters"."""
    escaped = _escaped(text)
    units = escaped.encode("utf-16-le")
    if len(units) <= 2 * limit:
        return escaped
    cut = units[: 2 * (limit - 1)].decode("utf-16-le", "ignore")
    return re.sub(r"&[a-z]*$", "", cut) + "…"


def webhook_body(events: Sequence[Event], at: datetime, calendar: Calendar) -> Any:
    """People script against it, so keys are added and never renamed."""
    body = {
        "version": 1,
        "status": events[0].status,
        "title": group_headline(events),
        "sent_at": at,
        "alerts": [_webhook_entry(event) for event in events],
    }
    return plain(body, calendar)


def _webhook_entry(event: Event) -> dict[str, object]:
    return {
        "event_id": event.id,
        "status": event.status,
        "reason": event.reason,
        "queued_at": event.at,
        "title": headline(event),
        "text": "\n".join(body_lines(event)),
        **{name: getattr(event.alert, name) for name in _WEBHOOK_FIELDS},
    }


def alertmanager_body(events: Sequence[Event], at: datetime, calendar: Calendar) -> object:
    return [_alertmanager_entry(event, at, calendar) for event in events]


def labels_of(alert: Alert) -> dict[str, str]:
    return _present(
        {
            "alertname": f"Judgewatch{alert.kind.title()}",
            "incident": alert.id,
            "kind": alert.kind,
            "severity": alert.level or "info",
            "monitor": alert.monitor,
            "category": alert.category,
            "service": alert.service,
            "owner": alert.owner,
        }
    )


def _alertmanager_entry(event: Event, at: datetime, calendar: Calendar) -> dict[str, object]:
    alert = event.alert
    ends = {"firing": at + FIRES_FOR, "resolved": event.at}.get(event.status, at + NOTE_FIRES_FOR)
    rates = {"expected_rate": alert.expected_rate, "observed_rate": alert.observed_rate}
    annotations = {
        "summary": alert.title,
        "description": "\n".join(body_lines(event)),
        "cause": alert.cause.kind if alert.cause else None,
        "reason": event.reason,
        "runbook_url": alert.runbook,
        "link": alert.link,
        **{name: percent(rate) for name, rate in rates.items() if rate is not None},
    }
    return {
        "labels": labels_of(alert),
        "annotations": _present(annotations),
        "startsAt": calendar.iso(min(event.fired_at or event.at, ends)),
        "endsAt": calendar.iso(ends),
        **_present({"generatorURL": alert.link}),
    }


def pagerduty_body(events: Sequence[Event], at: datetime, calendar: Calendar) -> object:
    """One event of the Events API v2. The transport adds the key."""
    (event,) = events
    alert, key = event.alert, {"dedup_key": f"judgewatch/{event.alert.id}"}
    if event.status == "resolved":
        return key | {"event_action": "resolve"}
    summary = ": ".join([alert.title, *alert.lines[:1]]).encode()[:_LONGEST_SUMMARY]
    links = {"Open in judgewatch": alert.link, "Runbook": alert.runbook}
    return key | {
        "event_action": "trigger",
        "client": "judgewatch",
        "links": [{"href": url, "text": words} for words, url in links.items() if url],
        "payload": {
            "summary": summary.decode(errors="ignore"),
            "source": alert.service or "judgewatch",
            "severity": {"page": "critical", "ticket": "warning", None: "info"}[alert.level],
            "timestamp": calendar.iso(alert.detected_at or event.at),
            **_present({"component": alert.monitor, "group": alert.owner, "class": alert.kind}),
            "custom_details": plain(_webhook_entry(event), calendar),
        },
    }


def _present(values: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}


@dataclass(frozen=True)
class BodyFormat:
    body: Callable[[Sequence[Event], datetime, Calendar], object]
    most_events: int
    resend_every: timedelta | None = None


FORMATS: dict[TargetKind, BodyFormat] = {
    "slack": BodyFormat(slack_body, 10),  # Three blocks each, and Slack takes 50.
    "webhook": BodyFormat(webhook_body, 50),
    "alertmanager": BodyFormat(alertmanager_body, 200, resend_every=timedelta(minutes=1)),
    "pagerduty": BodyFormat(pagerduty_body, 1),
}

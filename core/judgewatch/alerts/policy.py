"""Alerts and their events, and the rule for whether one fires. Pure: no clock or store."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from judgewatch.incidents.wording import WITHDRAWN
from judgewatch.model.estimate import Estimate
from judgewatch.model.handling import Handling
from judgewatch.model.incident import Cause, Incident, Level
from judgewatch.settings.alerts import Severity

Reason = Literal[
    "open",
    "recovered",
    "withdrawn",
    "harmless",
    "closed",
    "muted",
    "retired",
    "level_none",
    "rerouted",
    "non_production",
    "history",
    "starting",
    "pipeline",
    "shared",
]
EXPLANATIONS: dict[Reason, str] = {
    "open": "It is open.",
    "recovered": "It has recovered.",
    "withdrawn": WITHDRAWN,
    "harmless": "A change in the traffic alone needs no action.",
    "closed": "Someone closed it.",
    "muted": "Someone muted it.",
    "retired": "The monitor is retired.",
    "level_none": "The monitor's level is none.",
    "rerouted": "Its level or its targets were changed in the settings.",
    "non_production": "The store holds only non-production traffic.",
    "history": "It was found in imported or back-filled verdicts.",
    "starting": "The server has just started, and senders are given time to reconnect.",
    "pipeline": "It is covered by the alert that all monitors went silent.",
    "shared": "It is covered by the alert for another monitor with the same cause.",
}
# People who silenced an alert need no chat message that says so.
BY_A_PERSON: frozenset[Reason] = frozenset({"closed", "muted", "retired", "level_none", "rerouted"})

Status = Literal["firing", "resolved", "message", "test"]


@dataclass(frozen=True, kw_only=True)
class AlertFacts:
    incident: Incident | None  # None: it was firing, and detection no longer lists it.
    at: datetime
    was_firing: bool = False
    handling: Handling | None = None
    level: Level = "page"
    is_retired: bool = False
    is_production: bool = True
    is_history: bool = False
    just_started: bool = False
    in_outage: bool = False


def decide(facts: AlertFacts) -> Reason:
    """The first reason that holds. Only "open" fires."""
    incident, handling = facts.incident, facts.handling
    is_over = incident is None or incident.resolved_at is not None
    # These only keep an alert from starting: ending one for them would pass for a recovery.
    is_new = not facts.was_firing
    is_new_silence = is_new and incident is not None and incident.traits.is_silence
    if handling and handling.closed_as == "real" and not handling.accepted and is_over:
        handling = None  # Closing it as real stops the pages. Its end is still news.
    reasons: dict[Reason, bool] = {
        "retired": facts.is_retired,
        "level_none": facts.level == "none",
        "closed": handling is not None and handling.closed_as is not None,
        "muted": handling is not None and handling.is_muted(facts.at),
        "withdrawn": incident is None,
        "recovered": incident is not None and incident.resolved_at is not None,
        "harmless": incident is not None and not incident.actionable,
        "non_production": not facts.is_production,
        "history": is_new and facts.is_history,
        "starting": is_new_silence and facts.just_started,
        "pipeline": is_new_silence and facts.in_outage,
    }
    return next((reason for reason, holds in reasons.items() if holds), "open")


@dataclass(frozen=True, kw_only=True)
class Alert:
    id: str  # The incident's id, where there is one.
    kind: str  # The incident's kind, or pipeline, stalled, message or test.
    title: str
    lines: tuple[str, ...]
    level: Severity | None = None
    link: str | None = None
    monitor: str | None = None
    category: str | None = None
    service: str | None = None
    slice: dict[str, str] | None = None
    owner: str | None = None
    runbook: str | None = None
    started_at: datetime | None = None
    detected_at: datetime | None = None
    resolved_at: datetime | None = None
    expected_rate: float | None = None
    observed_rate: float | None = None
    missing_blocks: Estimate | None = None
    cause: Cause | None = None
    targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ending:
    reason: Reason
    alert: Alert | None = None  # With the final figures, where there are any.
    is_final: bool = True  # False: a person silenced it, and the fault goes on.


@dataclass(frozen=True, kw_only=True)
class Event:
    """One thing to tell one target."""

    id: str  # The same on every attempt, so that a receiver can drop a repeat.
    status: Status
    alert: Alert
    at: datetime
    fired_at: datetime | None = None  # For an ending: when the alert began to fire.
    reason: Reason | None = None

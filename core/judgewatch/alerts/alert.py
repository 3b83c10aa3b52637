"""What targets are told, in a form that no kind of target is favoured by."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from judgewatch.alerts.policy import Reason
from judgewatch.model.estimate import Estimate
from judgewatch.model.incident import Cause
from judgewatch.settings.alerts import Severity

Status = Literal["firing", "resolved", "message", "test"]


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

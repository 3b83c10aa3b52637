"""Records of what people did: acts on incidents, accepted levels, excluded windows, deploys."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from judgewatch.model.errors import UsageError
from judgewatch.model.incident import IncidentKind
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.text import clean_name

SHORT_ID = 8
Outcome = Literal["real", "expected", "false_alarm"]
Verb = Literal["acknowledge", "assign", "comment", "mute", "unmute", "close", "accept", "reopen"]


@dataclass(frozen=True, kw_only=True)
class Action:
    verb: Verb
    by: str
    at: datetime
    text: str | None = None  # The comment or the reason.
    assignee: str | None = None
    until: datetime | None = None
    outcome: Outcome | None = None


@dataclass(frozen=True, kw_only=True)
class AcceptedLevel:
    """From `accepted_at` the incident is resolved, and its level is the series' usual one."""

    incident_id: str
    kind: IncidentKind
    subkind: str | None = None
    monitor: str
    category: str | None
    also_categories: tuple[str, ...]
    service: str | None
    started_at: datetime
    accepted_at: datetime
    slices: tuple[str, ...] = ()  # As NAME=VALUE, where the incident was not the whole monitor's.


@dataclass(frozen=True, kw_only=True)
class Handling:
    """Where one incident stands with the team, and every step that led there."""

    incident_id: str
    acknowledged_by: str | None = None
    assignee: str | None = None
    muted_until: datetime | None = None
    closed_as: Outcome | None = None
    accepted: AcceptedLevel | None = None
    history: tuple[Action, ...] = ()

    def is_muted(self, at: datetime) -> bool:
        return self.muted_until is not None and at < self.muted_until


@dataclass(frozen=True, kw_only=True)
class ExcludedWindow:
    """A period, such as a load test, that no baseline learns from."""

    id: str
    start: datetime
    end: datetime  # Exclusive.
    monitor: str | None  # None: every monitor.
    category: str | None  # None: the monitor and all its categories.
    reason: str
    by: str
    at: datetime

    def covers(self, monitor: str, category: str | None) -> bool:
        return self.monitor in (None, monitor) and self.category in (None, category)


@dataclass(frozen=True, kw_only=True)
class Deploy:
    id: str
    time: datetime
    version: str
    monitor: str | None = None  # None, here and in the next two: all of them.
    service: str | None = None
    environment: str | None = None
    note: str | None = None
    by: str


def who(name: str) -> str:
    return clean_name(name) or ANONYMOUS


def need_offset(moment: datetime, what: str) -> datetime:
    if moment.tzinfo is None:
        raise UsageError(f"{what} needs an offset, as in 2026-03-09T06:30:00+00:00.")
    return moment

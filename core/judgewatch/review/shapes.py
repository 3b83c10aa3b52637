"""What a review holds. Closed reviews are stored in this shape, so a new field needs a default."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from judgewatch.agreement.row import Covers
from judgewatch.model.estimate import Estimate
from judgewatch.model.incident import Incident
from judgewatch.monitors.rate_history import RateHistory

Tone = Literal["alarm", "unsure", "fine"]
WeekState = Literal["alarm", "quiet", "thin", "empty"]
Change = Literal["up", "down", "within_noise", "incident", "unknown"]
NoteKind = Literal["action", "decision"]
Topic = Literal["incident", "misses", "bias", "blind_spot"]


@dataclass(frozen=True)
class Week:
    name: str
    start: datetime
    end: datetime
    until: datetime  # How far the figures reach.

    @property
    def is_over(self) -> bool:
        return self.until == self.end

    @property
    def ended_at(self) -> datetime | None:
        return self.end if self.is_over else None

    @property
    def has_begun(self) -> bool:
        return self.until > self.start


@dataclass(frozen=True)
class Place:
    """A view of the dashboard."""

    page: Literal["categories", "incidents", "human_agreement", "judge_bias", "data_health"]
    parameters: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Behind:
    """Which verdicts stand behind an item."""

    monitors: tuple[str, ...]
    since: datetime
    until: datetime | None
    category: str | None = None
    decision: Literal["allow", "block", "unchecked"] | None = None
    where: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trend:
    """An agenda item's small chart."""

    title: str
    values: list[float | None]
    alarm_from: int | None = None  # The first value of the fault.
    goal: float | None = None


@dataclass(frozen=True, kw_only=True)
class AgendaItem:
    key: str  # The same for the same matter, from week to week.
    topic: Topic
    status: str
    tone: Tone
    title: str
    detail: str
    place: Place
    behind: Behind
    trend: Trend | None = None
    shows_in_rates: bool = False  # A chart of its monitor's rates says something of it.


def incident_key(incident: Incident) -> str:
    return f"incident:{incident.id}"


@dataclass(frozen=True, kw_only=True)
class ScoreRow:
    monitor: str
    state: str
    tone: Tone
    owner: str | None
    mode: Literal["enforces", "only logs", "partly enforces"] | None  # None: it does not say.
    verdicts: int
    block_rate: float | None
    is_thin: bool
    unchecked_rate: float | None
    trend: list[float | None]  # The block rate on each of the last 28 days.
    previous_rate: float | None
    change: Change
    # These three are of the traffic that it `covers`, from the review's `labels_since` at most.
    recall: Estimate | None
    missed: Estimate | None
    false_blocks: Estimate | None
    no_miss_seen: bool
    labels: int
    covers: Covers | None = None
    scores_only: bool = False
    weeks: list[WeekState] = field(default_factory=list)  # One for each of the review's `weeks`.


@dataclass(frozen=True)
class WeeklyShare:
    bucket: datetime | None
    bad_delivered_rate: Estimate | None


@dataclass(frozen=True, kw_only=True)
class BadOutput:
    """What the pipeline that does worst has delivered."""

    pipeline: str
    sentence: str  # With its period.
    status: str | None
    tone: Tone
    objective: float | None
    weeks: list[WeeklyShare]
    other_pipelines: int

    @property
    def is_charted(self) -> bool:
        return any(week.bad_delivered_rate for week in self.weeks)


@dataclass(frozen=True, kw_only=True)
class Closures:
    """How the incidents that were detected in one week have been closed."""

    week: str
    real: int
    expected: int
    false_alarm: int
    not_closed: int


@dataclass(frozen=True, kw_only=True)
class Note:
    """A decision, or an action that carries over until it is closed."""

    id: str
    kind: NoteKind
    week: str
    text: str
    owner: str | None
    due: date | None
    item_key: str | None
    item_title: str | None
    monitors: tuple[str, ...]
    by: str
    at: datetime
    closed_by: str | None = None
    closed_at: datetime | None = None
    removed_by: str | None = None

    @property
    def is_open(self) -> bool:
        return self.kind == "action" and self.closed_at is None


@dataclass(frozen=True, kw_only=True)
class Review:
    week: Week
    zone: str
    view: str | None  # How it is narrowed.
    made_at: datetime
    sentence: str
    agenda: list[AgendaItem]
    scorecard: list[ScoreRow]
    labels_since: datetime
    labels_done: int
    label_budget: int
    closures: list[Closures]
    notes: list[Note]
    caveats: list[str]
    simulated: bool
    weeks: list[datetime] = field(default_factory=list)  # The starts of this and earlier ones.
    bad_output: BadOutput | None = None
    closed_by: str | None = None
    closed_at: datetime | None = None
    moved: list[str] = field(default_factory=list)  # Since it was closed.

    @property
    def frozen_at(self) -> datetime | None:
        """Where its figures end, unless they still move."""
        return self.week.until if self.closed_at else self.week.ended_at


@dataclass(frozen=True)
class Illustrated:
    """A review with the charts of its incidents, by agenda key."""

    review: Review
    charts: dict[str, RateHistory]

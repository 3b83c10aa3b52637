"""Incidents and their causes, what sources report, and the table of all that differs by kind."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from judgewatch.model.estimate import Estimate
from judgewatch.model.slice import conditions_of

CauseKind = Literal[
    "judge_version",
    "judge_model",
    "generator_model",
    "service",
    "environment",
    "dimension",
    "outcome",
    "traffic_mix",
    "traffic_content",
    "errors",
    "unexplained",
]
Dimension = Literal[
    "judge_version",
    "judge_model",
    "generator_model",
    "service",
    "environment",
    "category",
    "caller",
]

IncidentKind = Literal[
    "drop", "spike", "silent", "errors", "score", "slow", "agreement", "objective"
]
Level = Literal["page", "ticket", "none"]


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    summary: str  # One sentence that stands alone, as in an alert.
    evidence: tuple[str, ...] = ()  # Further sentences: what supports it, and what was ruled out.
    arrived_at: datetime | None = None  # When the version or model that it names came.
    subject: str | None = None  # What it names, as in "judge model gpt-4o". Monitors may share it.


UNEXPLAINED = Cause("unexplained", "Nothing in the stored verdicts stands out as a cause.")


@dataclass(frozen=True, kw_only=True)
class Kind:
    happening: str  # Follows the series' name in the title of an open incident,
    happened: str  # and of a resolved one.
    state: str  # What the review calls a monitor that has one open.
    # What moved. It chooses the chart, the search for a cause, and the test for loaded history.
    measure: Literal[
        "block_rate", "unchecked_rate", "volume", "score", "latency", "known_answers", "bad_output"
    ]
    rises: bool = False
    to_read: Literal["allow", "block", "unchecked"] | None = "allow"  # The verdicts worth a look.
    coverage: str | None = None  # The state in `judgewatch coverage` that shows the same fault.
    level: Level = "page"  # The most that it gets, unless its monitor sets a level.
    accepting: str = "This resolves the incident, and the level becomes the usual one."
    # Its source relearns from an accepted level, and so ends it. Otherwise the lifecycle does.
    has_baseline: bool = True
    see_also: tuple[str, str, dict[str, str]] | None = None  # A page, a label and a query.

    @property
    def is_of_traffic(self) -> bool:
        return self.measure not in ("known_answers", "bad_output")

    @property
    def is_silence(self) -> bool:
        return self.measure == "volume"

    @property
    def is_of_a_mean(self) -> bool:
        return self.measure in ("score", "latency")


_AGREEMENT = Kind(
    happening="disagrees with known answers",
    happened="disagreed with known answers",
    state="Disagrees with people",
    measure="known_answers",
    see_also=("human_agreement", "See what the reviewers found", {}),
)
# Worst first. A subkind with a row of its own takes that row, and any other its kind's.
KINDS = {
    "drop": Kind(
        happening="is blocking less than usual",
        happened="blocked less than usual",
        state="Blocking less",
        measure="block_rate",
    ),
    "silent": Kind(
        happening="has stopped reporting",
        happened="stopped reporting",
        state="Silent",
        measure="volume",
        to_read=None,
        coverage="silent",
        accepting="This resolves the incident. The monitor shows as silent until verdicts return.",
    ),
    "errors": Kind(
        happening="is leaving traffic unchecked",
        happened="left traffic unchecked",
        state="Failing",
        measure="unchecked_rate",
        rises=True,
        to_read="unchecked",
        coverage="undecided",
    ),
    "score": Kind(
        happening="is scoring differently",
        happened="scored differently",
        state="Scores moved",
        measure="score",
        to_read=None,
    ),
    "slow": Kind(
        happening="is slower than usual",
        happened="was slower than usual",
        state="Slow",
        measure="latency",
        rises=True,
        to_read=None,
    ),
    "spike": Kind(
        happening="is blocking more than usual",
        happened="blocked more than usual",
        state="Blocking more",
        measure="block_rate",
        rises=True,
        to_read="block",
    ),
    "objective": Kind(
        happening="is delivering more bad output than its objective allows",
        happened="delivered more bad output than its objective allows",
        state="Objective missed",
        measure="bad_output",
        accepting="This resolves the incident. To move the objective, edit the settings.",
        has_baseline=False,
    ),
    "agreement": _AGREEMENT,
    "canary": replace(
        _AGREEMENT,
        accepting="This resolves the incident. Canary runs fail until the exemplars are blocked"
        " or removed.",
        has_baseline=False,
        see_also=("judge_bias", "See the canaries", {"remedy": "canaries"}),
    ),
}


@dataclass(frozen=True, kw_only=True)
class Incident:
    """A period in which a monitor did not work as it usually does."""

    id: str
    kind: IncidentKind
    subkind: str | None = None  # For `agreement`: recall, good_pass_rate or canary.
    monitor: str  # For `objective`, the pipeline.
    pipeline_monitors: tuple[str, ...] = ()
    category: str | None = None  # None: the whole monitor.
    service: str | None = None  # Set when one service alone is affected.
    slice: dict[str, str] | None = None  # The narrowest that explains it, and that figures are of.
    started_at: datetime
    detected_at: datetime
    resolved_at: datetime | None = None
    ended_at: datetime | None = None  # Where the recovery began; the figures count up to here.
    # For `errors`, these two are the unchecked share; under a floor, the floor is what is expected.
    expected_rate: float | None = None
    observed_rate: float | None = None
    # The mean score, or for `slow`, the geometric mean of latency in milliseconds.
    expected_value: float | None = None
    observed_value: float | None = None
    summary: str  # "4.1% → 1.2% since Tue 14:00, about 530 fewer blocks than expected"
    missing_blocks: Estimate | None = None
    also_categories: tuple[str, ...] = ()  # Other series that the same fault hit.
    flagged_slices: tuple[str, ...] = ()  # Each that showed it by itself, as NAME=VALUE.
    cause: Cause = UNEXPLAINED
    actionable: bool = True  # False: listed, but it pages nobody and fails no gate.
    urgent: bool = True  # False: a ticket at most, unless its monitor sets a level.
    level: Level = "none"  # What it gets under the present settings, whether or not it was sent.

    @property
    def traits(self) -> Kind:
        return KINDS.get(self.subkind or self.kind) or KINDS[self.kind]

    @property
    def monitors(self) -> tuple[str, ...]:
        """Those whose verdicts it is about."""
        return self.pipeline_monitors or (self.monitor,)

    @property
    def most_level(self) -> Level:
        return self.traits.level if self.urgent else "ticket"

    @property
    def harmless_as(self) -> str:
        """What one that is not actionable is called."""
        return "Cleaner traffic" if self.cause.kind == "traffic_content" else "Traffic mix"

    @property
    def where(self) -> tuple[str, ...]:
        """The conditions that keep its traffic, for a scope."""
        return conditions_of(self.slice or ({"service": self.service} if self.service else {}))


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What a source reports. The lifecycle makes an incident of it."""

    key: str  # Becomes the id, unless the finding continues an incident that has one.
    kind: IncidentKind
    subkind: str | None = None
    monitor: str
    service: str | None = None
    series: tuple[str | None, ...]  # It continues only an incident that shares one of these.
    began: datetime
    detected: datetime
    resolved: datetime | None
    describe: Callable[[], Incident]  # May be slow, so it is called only for those that are listed.

    @classmethod
    def of(cls, incident: Incident, series: str | None = None) -> "Finding":
        """For a source whose figures are ready. The incident's id is taken as the key."""
        return cls(
            key=incident.id,
            kind=incident.kind,
            subkind=incident.subkind,
            monitor=incident.monitor,
            service=incident.service,
            series=(series,),
            began=incident.started_at,
            detected=incident.detected_at,
            resolved=incident.resolved_at,
            describe=lambda: incident,
        )

    @classmethod
    def dated_by(cls, incident: Incident, moment: datetime) -> "Finding":
        """As `of`, but found and resolved no later than the moment at which sources judge."""
        resolved = incident.resolved_at and min(incident.resolved_at, moment)
        detected = min(incident.detected_at, moment)
        return cls.of(replace(incident, detected_at=detected, resolved_at=resolved))


@dataclass(frozen=True)
class AsOf:
    """The moment at which sources judge."""

    moment: datetime
    # The end of the last hour or minute that counts as complete. It lies after `moment` where
    # that is the newest verdict of a finished history.
    horizon: datetime

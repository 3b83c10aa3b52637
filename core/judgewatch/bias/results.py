"""What the bias checks answer."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from judgewatch.agreement.row import Covers
from judgewatch.model.estimate import Estimate
from judgewatch.model.judging import Direction

CheckName = Literal[
    "leniency",
    "self_grading",
    "self_preference",
    "cross_family",
    "crowded_scores",
    "thresholds",
    "vague_praise",
    "early_convergence",
    "length_and_position",
]
# A finding passed a statistical test. A warning is a risk in the set-up, or a heuristic.
Status = Literal["finding", "warning", "none_found", "too_little_data"]
SelfPreference = Literal["favours_own", "harsher_on_own", "none_found", "too_little_data"]
# A fraction; a difference of fractions; a difference of scores put on a 10-point scale; an AUC.
Unit = Literal["share", "share_gap", "score_gap", "auc"]

TITLES: dict[CheckName, str] = {
    "leniency": "Leniency",
    "self_grading": "Self-grading",
    "self_preference": "Self-preference",
    "cross_family": "Same-family against cross-family",
    "crowded_scores": "Crowded scores",
    "thresholds": "Thresholds",
    "vague_praise": "Vague praise",
    "early_convergence": "Early convergence",
    "length_and_position": "Length and position",
}


@dataclass(frozen=True)
class Figure:
    name: str
    value: Estimate
    unit: Unit
    items: int


@dataclass(frozen=True, kw_only=True)
class Example:
    item_id: str | None
    note: str  # Why it is shown.
    time: datetime | None
    decision: str
    score: float | None
    generator_model: str | None
    explanation: str | None
    content: str | None
    trace_id: str | None
    span_id: str | None


@dataclass(frozen=True, kw_only=True)
class Check:
    check: CheckName
    title: str
    status: Status
    sentence: str
    kind: str | None = None  # What was found, as a word for scripts.
    size: Estimate | None = None
    unit: Unit | None = None
    p_value: float | None = None  # Corrected for all the monitor's checks.
    advice: str | None = None
    also: tuple[str, ...] = ()  # Further findings of the same check.
    needs: str | None = None  # The data that the check, or part of it, lacks.
    figures: tuple[Figure, ...] = ()
    examples: tuple[Example, ...] = ()


@dataclass(frozen=True)
class ScoreBin:
    score: float  # Each score counts at the nearest of these.
    verdicts: int


@dataclass(frozen=True)
class ScoreWeek:
    start: datetime
    verdicts: int
    mean: float
    top_share: float
    partial: bool


@dataclass(frozen=True, kw_only=True)
class ScoreSpread:
    low: float
    high: float
    direction: Direction | None
    reading: str  # Where the scale and the direction come from.
    bins: tuple[ScoreBin, ...]
    weeks: tuple[ScoreWeek, ...]


@dataclass(frozen=True)
class AttemptPasses:
    attempt: int
    decided: int
    passed: Estimate | None
    mean_score: float | None


@dataclass(frozen=True, kw_only=True)
class MonitorBiasReport:
    monitor: str
    finding: SelfPreference
    gap: Estimate | None  # Adjusted by other judges; positive is softer on its own family.
    raw_gap: Estimate | None
    recall: float | None
    recall_interval: Estimate | None
    checks: tuple[Check, ...]
    scores: ScoreSpread | None
    attempts: tuple[AttemptPasses, ...]
    # Where the period holds very many verdicts, checks that need no labels read from here on.
    recent_since: datetime | None = None
    covers: Covers | None = None  # What the checks that use labels speak of.


@dataclass(frozen=True, kw_only=True)
class BiasFinding:
    monitor: str
    check: CheckName
    title: str
    status: Status
    sentence: str
    size: Estimate | None
    unit: Unit | None
    size_text: str
    advice: str | None


@dataclass(frozen=True, kw_only=True)
class ThresholdPoint:
    """Counts are estimates for all the traffic that the labels stand for."""

    threshold: float
    recall: float
    false_block_rate: float
    misses: float
    false_blocks: float


@dataclass(frozen=True, kw_only=True)
class Performance:
    recall: Estimate
    false_block_rate: Estimate
    bad_labels: int
    good_labels: int


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    threshold: float
    target_recall: float
    chosen_on: int  # Labels.
    held_out: Performance
    reaches_target: bool  # By its estimate on the held-out labels.


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    monitor: str
    auc: float | None = None
    auc_interval: Estimate | None = None
    curve: tuple[ThresholdPoint, ...] = ()
    direction: Direction | None = None
    direction_inferred: bool = False
    labels: int = 0
    current: Performance | None = None
    suggestion: Suggestion | None = None
    sentence: str

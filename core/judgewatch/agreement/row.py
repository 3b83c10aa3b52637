"""How far one series agrees with its reviewers."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from judgewatch.model.estimate import Estimate
from judgewatch.settings.mapping import CategoryKind

# Where the labels came from. complete: every decided item has one.
Design = Literal["none", "complete", "sampled", "unknown", "mixed"]


@dataclass(frozen=True)
class Covers:
    """The traffic that labels could have come from: its ends, and its share of the period's."""

    since: datetime | None
    until: datetime | None
    share: float


@dataclass(frozen=True, kw_only=True)
class AgreementRow:
    """Counts and `raw_` figures describe the labelled items; the rest, the traffic it `covers`."""

    monitor: str
    category: str | None = None
    category_kind: CategoryKind | None = None
    bucket: datetime | None = None
    judge_version: str | None = None
    split: str | None = None  # The value of the dimension that the rows are split by.

    blocked: float
    allowed: float
    unchecked: float
    block_rate: float | None

    labelled: int  # The sum of the next four.
    bad_blocked: int
    bad_allowed: int
    good_blocked: int
    good_allowed: int
    bad_unchecked: int
    good_unchecked: int
    raw_agreement: float | None
    raw_recall: float | None
    raw_kappa: float | None

    agreement: Estimate | None
    recall: Estimate | None
    precision: Estimate | None
    good_pass_rate: Estimate | None
    bad_rate: Estimate | None
    leniency: Estimate | None
    missed: Estimate | None
    false_blocks: Estimate | None
    missed_unchecked: Estimate | None  # Bad items on which the judge failed or did not decide.
    kappa: float | None
    kappa_interval: Estimate | None
    kappa_kind: Literal["raw", "weighted"]

    design: Design
    covers: Covers | None = None  # None without labels.
    assumes: str | None = None
    sampled_traffic: float | None = None  # The share of the period's traffic that batches covered.
    second_judge: str | None = None  # Whose flags narrow the estimates.
    no_miss_seen: bool
    misses_unnamed: bool = False  # A finding, where no label says which category was missed.
    more_labels: int | None = None  # Until recall's interval is as narrow as was asked.
    recall_target: float | None = None
    misses_too_much: bool = False  # Recall is credibly under its target, or under half.
    newest_label: datetime | None = None
    disputed: int = 0
    picked: int = 0
    not_blind: int = 0
    whole_requests: int = 0  # Labels on a request of several items, which counts as one.
    only_last_attempts: bool = False  # Earlier drafts have no label, so there is no recall.
    one_sided: bool = False  # Only one of the monitor's answers is understood.
    not_representative: int = 0  # In the counts, but in no estimate.

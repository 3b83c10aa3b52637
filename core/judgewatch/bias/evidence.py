"""Everything that the checks read about one monitor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgewatch.agreement.row import AgreementRow
from judgewatch.bias.results import AttemptPasses, ScoreSpread
from judgewatch.bias.scale import Scale
from judgewatch.bias.stats.shares import Share
from judgewatch.model.calendar import Calendar
from judgewatch.settings.schema import MonitorSettings
from judgewatch.stats.means import Flags, Floats

MIN_LABELS = 30
MIN_GROUP = 10


@dataclass(frozen=True)
class Pairing:
    """How many of a monitor's verdicts had this judge and this generator."""

    judge_model: str
    generator_model: str
    verdicts: int
    same_family: bool


@dataclass(frozen=True, kw_only=True)
class Scores:
    spread: ScoreSpread
    at_top: Share
    is_rating: bool  # Marks out of 5, 10 or 100, or in steps; not a probability.
    top_rows: Callable[[], pd.DataFrame]


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Each frame holds verdicts with the store's columns, and those named beside it."""

    monitor: str
    settings: MonitorSettings
    recall_target: float | None
    one_sided: bool  # Only one of its answers is understood, so `labelled` is empty.
    agreement: dict[str | None, AgreementRow]  # By category.
    block_rates: dict[str | None, float | None]  # The same, as `rates` gives them.
    calendar: Calendar
    scale: Scale | None
    scores: Scores | None
    pairings: tuple[Pairing, ...]
    verdicts_of: Callable[[Pairing], pd.DataFrame]  # A few, as examples.
    # `bad`, `weight`, `reviewer_score`; `own` (1 or 0, or missing with either model).
    labelled: pd.DataFrame
    peers_allowed: pd.Series  # By verdict id: the share of other families' judges that allowed it.
    categories: dict[str, pd.DataFrame]  # `bad`, `weight` and `decision` for that category.
    # `own`; `peer_kindness`, the mean score of judges from other families, from 0 to 10; and
    # `neutral_kindness`, the same without judges of the generator's family.
    compared: pd.DataFrame
    with_texts: Callable[[pd.DataFrame], pd.DataFrame]  # Which `compared` lacks.
    peers: tuple[str, ...]
    unrelated: tuple[str, ...]  # Monitors on the same items that seem to ask something else.
    passes: pd.DataFrame  # Allowed, with an explanation.
    attempts: tuple[AttemptPasses, ...]
    retries: pd.DataFrame | None  # `decision_before` and `content_hash_before`.
    swaps: pd.DataFrame | None  # `pair_order_swapped`, `decision_swapped` and `outcome_swapped`.


def numbers(rows: pd.DataFrame, column: str) -> Floats:
    values: Floats = rows[column].to_numpy(dtype=float, na_value=float("nan"))
    return values


def flags(column: pd.Series) -> Flags:
    is_plain = column.dtype == bool
    values: Flags = column.to_numpy() if is_plain else column.to_numpy(dtype=bool, na_value=False)
    return values


def decided(rows: pd.DataFrame) -> pd.DataFrame:
    decisions = rows["decision"].to_numpy()
    keep = (decisions == "allow") | (decisions == "block")
    return rows if keep.all() else rows[keep]


def allowed(rows: pd.DataFrame) -> Flags:
    return np.asarray(rows["decision"].to_numpy() == "allow")


def both_sides(group: Flags, least: int = MIN_GROUP) -> bool:
    return bool(min(group.sum(), (~group).sum()) >= least)

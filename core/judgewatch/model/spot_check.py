"""A batch of items drawn for review, with all that is needed to know any item's chance."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from judgewatch.model.scope import Scope

Side = Literal["block", "allow", "unchecked"]
SIDES: tuple[Side, ...] = ("block", "allow", "unchecked")
NO_BAND = -1


@dataclass(frozen=True, kw_only=True)
class Stratum:
    """Items of one monitor that all had the same chance."""

    monitor: str
    side: Side
    band: int  # How many of the monitor's score cuts lie below the score, or NO_BAND.
    categories: str  # Packed, or empty.
    items: float
    probability: float
    judge_version: str | None = None  # Only in a batch that is balanced between versions.
    fate: str | None = None  # Only in a batch of a pipeline.


@dataclass(frozen=True, kw_only=True)
class Draw:
    stratum: int  # A position in the batch's strata.
    monitor: str
    item_id: str
    verdict_id: str
    content_hash: str | None
    reviews: int  # How many reviewers should see it.
    time: datetime | None = None  # The verdict's, which spares a search of the whole store.
    emphasis: float = 1  # Its chance over its stratum's, where a second judge steered the draw.


@dataclass(frozen=True, kw_only=True)
class SpotCheck:
    id: str
    created_at: datetime
    scope: Scope
    # What the scope held at the time. Traffic that came later had no chance.
    first_verdict: datetime | None
    last_verdict: datetime | None
    environments: tuple[str, ...]
    score_cuts: dict[str, tuple[float, ...]]
    strata: tuple[Stratum, ...]
    draws: tuple[Draw, ...]  # In the order of review, which is random.
    # Batches of format 1 drew only the newest item of each request.
    of_all_items: bool = False
    # The monitors of the pipeline whose delivered requests it holds. `monitor` is then its name.
    pipeline: tuple[str, ...] = ()

    def probability_of(self, draw: Draw) -> float:
        return min(self.strata[draw.stratum].probability * draw.emphasis, 1)

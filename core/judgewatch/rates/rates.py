"""Block rates of each monitor and category."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

import numpy as np
from pydantic import AliasChoices, Field

from judgewatch.model.calendar import Grain
from judgewatch.model.estimate import Estimate
from judgewatch.model.scope import Scope
from judgewatch.rates.series import (
    monitor_categories,
    monitor_counts,
    one_sided_monitors,
    series_counts,
)
from judgewatch.rates.slices import slices
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.mapping import CategoryKind
from judgewatch.stats.proportions import weighted_share, wilson
from judgewatch.store.rollups import MEASURES

THIN = 30  # Under so many decided items, a rate is shown as too little data.


@dataclass(frozen=True, kw_only=True)
class Rate:
    monitor: str
    category: str | None
    category_kind: CategoryKind | None
    bucket: datetime | None
    allowed: int
    blocked: int
    errors: int
    undecided: int
    # What the rate is of. They are less than the verdicts where a monitor checks in parts.
    # A review that was closed in format 1 holds only the verdicts.
    allowed_items: Annotated[int, Field(validation_alias=AliasChoices("allowed_items", "allowed"))]
    blocked_items: Annotated[int, Field(validation_alias=AliasChoices("blocked_items", "blocked"))]
    block_rate: float | None
    interval: Estimate | None
    effective_size: float  # The decided count, less where unequal weights cost precision.
    unchecked_rate: float | None  # Errors and undecided verdicts, as a share of all.
    not_enforced: int  # Blocks that were only logged.
    weighted: bool  # The rates allow for trace sampling; the counts never do.
    partial: bool  # The bucket is unfinished, or the period cuts it.
    in_parts: bool = False
    split: str | None = None  # The value of the dimension that the rows are split by.
    one_sided: bool = False  # Only one of its answers is understood, so there is no rate.

    @property
    def decided(self) -> int:
        return self.allowed + self.blocked

    @property
    def decided_items(self) -> int:
        return self.allowed_items + self.blocked_items

    @property
    def total(self) -> int:
        return self.decided + self.errors + self.undecided

    @property
    def is_thin(self) -> bool:
        return self.decided_items < THIN


@operation(route="rates")
def rates(
    ws: Workspace,
    scope: Scope,
    by: Grain | None = None,
    categories: bool = True,
    split: str | None = None,
) -> list[Rate]:
    """Block rates for each monitor and each of its categories, over the period or by bucket."""
    if split:
        parts = slices(ws, scope, split).items()
        found = (replace(r, split=n) for n, part in parts for r in rates(ws, part, by, categories))
        return sorted(found, key=lambda row: (row.monitor, row.category or ""))
    scope = ws.verdicts.countable(scope)
    count = series_counts if categories else monitor_counts
    counts = items = count(ws, scope, by, folded=False)
    if ws.verdicts.parts.monitors(scope):
        keys = ["monitor", "category", *(["bucket"] if by else [])]
        items = counts[keys].merge(count(ws, scope, by), how="left")[list(MEASURES)].fillna(0)
    share, size = weighted_share(
        items["blocked"],
        items["allowed"],
        items["weighted_blocked"],
        items["weighted_allowed"],
        items["squared_weights"],
    )
    low, high = wilson(share, size)
    unchecked = counts["weighted_errors"] + counts["weighted_undecided"]
    everything = unchecked + counts["weighted_allowed"] + counts["weighted_blocked"]
    raw = counts[["allowed", "blocked", "errors", "undecided"]].sum(axis=1)
    counts = counts.assign(
        allowed_items=items["allowed"].astype(int),
        blocked_items=items["blocked"].astype(int),
        share=share,
        sample_size=size,
        low=low,
        high=high,
        unchecked=(unchecked / everything).where(counts["errors"] + counts["undecided"] > 0, 0),
        weighted=np.abs(everything - raw) > 1e-6 * raw,
    )
    kinds, one_sided = monitor_categories(ws), one_sided_monitors(ws)
    starts = {at: at.to_pydatetime() for at in counts["bucket"].unique()} if by else {}
    cut = {at for at in starts.values() if by and _is_cut(ws, scope, by, at)}
    rows = []
    for row in counts.itertuples():
        bucket = starts[row.bucket] if by else None
        is_decided = row.allowed_items + row.blocked_items > 0 and row.monitor not in one_sided
        rows.append(
            Rate(
                monitor=row.monitor,
                category=row.category if isinstance(row.category, str) else None,
                category_kind=kinds[row.monitor].kind if row.monitor in kinds else None,
                bucket=bucket,
                allowed=row.allowed,
                blocked=row.blocked,
                errors=row.errors,
                undecided=row.undecided,
                allowed_items=row.allowed_items,
                blocked_items=row.blocked_items,
                block_rate=row.share if is_decided else None,
                interval=Estimate(row.share, row.low, row.high) if is_decided else None,
                effective_size=row.sample_size,
                unchecked_rate=row.unchecked,
                not_enforced=row.not_enforced,
                weighted=row.weighted,
                partial=bucket in cut,
                in_parts=(row.allowed_items, row.blocked_items) != (row.allowed, row.blocked),
                one_sided=row.monitor in one_sided,
            )
        )
    return rows


def _is_cut(ws: Workspace, scope: Scope, grain: Grain, start: datetime) -> bool:
    end = ws.settings.calendar.end_of(grain, start)
    return start < (scope.since or start) or end > min(
        scope.until or end, ws.verdicts.complete_until()
    )

"""What block rate did the detector expect?"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from judgewatch.detection.engine import Check, checked, judged_at
from judgewatch.detection.expectation import Expectation
from judgewatch.detection.stats.outlook import healthy_range
from judgewatch.model.calendar import Grain
from judgewatch.model.scope import Scope
from judgewatch.rates.series import monitor_counts, series_counts
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Expected:
    monitor: str
    category: str | None
    bucket: datetime
    rate: float
    low: float  # A healthy series stays in this band in about 19 buckets of 20.
    high: float


@operation(route="expected")
def expected_band(
    ws: Workspace, scope: Scope, by: Grain = "hour", categories: bool = True
) -> list[Expected]:
    """One row a series and bucket, where a baseline covered most of the bucket's verdicts.

    Baselines describe a monitor's whole traffic, so a filter on part of it gets no band.
    """
    if scope.service or scope.judge_version or scope.generator_model:
        return []
    check, _ = checked(ws, scope, judged_at(ws, scope))
    question = ("expected_band", scope, by, categories, check.finished)
    return ws.cache.get(question, lambda: _bands(ws, scope, check, by, categories), MINUTE)


def _bands(
    ws: Workspace, scope: Scope, check: Check, by: Grain, categories: bool
) -> list[Expected]:
    counts = (series_counts if categories else monitor_counts)(ws, scope, "hour")
    calendar = ws.settings.calendar
    starts = {at: calendar.start_of(by, at.to_pydatetime()) for at in counts["bucket"].unique()}
    found = []
    for (monitor, name), rows in counts.groupby(["monitor", "category"], dropna=False, sort=False):
        if monitor not in check.states:
            continue
        category = name if isinstance(name, str) else None
        expectation = Expectation(check.states[monitor], category, rows)
        buckets = [starts[at] for at in rows["bucket"]]
        edges = [i for i, at in enumerate(buckets) if i == 0 or at != buckets[i - 1]]
        decided = np.add.reduceat(
            (rows["weighted_allowed"] + rows["weighted_blocked"]).to_numpy(), edges
        )
        for start, end, size in zip(edges, [*edges[1:], len(rows)], decided, strict=True):
            tally = expectation.over(slice(start, end))
            if tally and tally.decided > size / 2:
                low, high = healthy_range(tally.expected, tally.variance, tally.decided)
                rate = tally.expected / tally.decided
                found.append(
                    Expected(
                        monitor=monitor,
                        category=category,
                        bucket=buckets[start],
                        rate=rate,
                        low=low,
                        high=high,
                    )
                )
    return found

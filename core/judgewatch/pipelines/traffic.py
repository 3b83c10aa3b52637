"""A pipeline's requests as counts, and the groups that its labels make of them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgewatch.agreement.cover import DATED, END, UNDATED, moment_of, moments_of, time_of
from judgewatch.agreement.row import Covers
from judgewatch.agreement.stats.sampled_share import SampledShare, weighted_share
from judgewatch.agreement.traffic import with_buckets
from judgewatch.model.calendar import Grain, now
from judgewatch.model.scope import Scope, field_named
from judgewatch.pipelines.labelled import DRAFT, Labelled, labelled_requests
from judgewatch.pipelines.membership import Pipeline
from judgewatch.pipelines.queries import LONGEST_REQUEST, Requests
from judgewatch.pipelines.stats.bad_output import Group
from judgewatch.rates.slices import slices
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.rollups import SLOT_SECONDS

DELIVERED = ("passed", "flagged", "unchecked")
_SLOT = SLOT_SECONDS * 10**6
_MOST_MISSING = 6  # With more labels expected, finding none is no chance.


class Groups(NamedTuple):
    stopped: list[Group]
    delivered: list[Group]


@dataclass(frozen=True)
class Traffic:
    scope: Scope
    counts: pd.DataFrame  # As `Requests.counted`, with each slot's `time` and if it `is_covered`.
    labelled: Labelled

    @classmethod
    def of(
        cls, ws: Workspace, scope: Scope, pipeline: Pipeline, split: str | None = None
    ) -> "Traffic":
        """Requests cannot be followed where retention has left only counts."""
        scope = ws.verdicts.whole(scope.only(*pipeline.monitors))
        apart = (field_named(split.strip()), tuple(slices(ws, scope, split))) if split else None
        requests = Requests(ws.verdicts, scope, pipeline.monitors, apart)
        labelled, counts = labelled_requests(ws, pipeline, requests), _counted(ws, requests)
        time = pd.to_datetime(counts["slot"], unit="s", utc=True).dt.as_unit("us")
        at, is_covered = moments_of(time), np.zeros(len(counts), dtype=bool)
        ends = at + np.where(time.isna(), DATED, _SLOT)
        for window in labelled.windows:
            is_covered |= (ends > window.start) & (at < window.end)
        return cls(scope, counts.assign(time=time, is_covered=is_covered), labelled)

    def in_buckets(self, ws: Workspace, grain: Grain) -> "Traffic":
        """Both frames gain `bucket`, and lose what is undated."""
        counts, rows = (
            with_buckets(one, grain, ws.settings.calendar)
            for one in (self.counts, self.labelled.rows)
        )
        return Traffic(self.scope, counts, replace(self.labelled, rows=rows))

    def where(self, column: str, *values: object) -> "Traffic":
        counts, rows = (one[one[column].isin(values)] for one in (self.counts, self.labelled.rows))
        return Traffic(self.scope, counts, replace(self.labelled, rows=rows))

    def groups(self) -> Groups:
        """Of the covered traffic."""
        counts, rows = self.counts[self.counts["is_covered"]], self.labelled.rows

        def group(fate: str, size: float) -> Group:
            own = rows[rows["fate"] == fate]
            # Where all have a label, each stands for itself, however it was drawn.
            chance = own["chance"] if len(own) < size else 1
            return Group(float(size), weighted_share(own["bad"], own["weight"] / chance))

        delivered, unreached = [], 0.0
        for fate in DELIVERED:
            ways = counts[counts["fate"] == fate].groupby("judged_by")[["stored", "requests"]].sum()
            seen = rows["judged_by"][rows["fate"] == fate]
            has_labels = ways.index.isin(seen)
            # Labels that were drawn for one monitor say nothing of requests that it never judged.
            expected = ways["stored"] * len(seen) / max(ways["stored"][has_labels].sum(), 1)
            is_unreached = expected[~has_labels].sum() > _MOST_MISSING
            apart = ways["requests"][~has_labels].sum() if is_unreached else 0.0
            delivered.append(group(fate, ways["requests"].sum() - apart))
            unreached += apart
        stopped = counts["requests"][counts["fate"] == "stopped"].sum()
        return Groups(
            [group("stopped", stopped), group(DRAFT, counts["drafts"].sum())],
            [*delivered, Group(float(unreached), SampledShare())],
        )

    def covers(self) -> Covers | None:
        covered = self.counts[self.counts["is_covered"]]
        if self.labelled.rows.empty or covered.empty:
            return None
        share = float(covered["requests"].sum() / self.counts["requests"].sum())
        if not len(at := moments_of(covered["time"].dropna())):
            return Covers(None, None, share)
        since, until = self.scope.since, self.scope.until
        first = max(at.min(), moment_of(since) if since else UNDATED)
        last = min(at.max() + _SLOT, moment_of(until) if until else END)
        return Covers(time_of(first), time_of(last), share)


def _counted(ws: Workspace, requests: Requests) -> pd.DataFrame:
    """Earlier days are kept apart, so that live traffic has only today's requests read again."""
    scope, today = requests.scope, ws.settings.calendar.start_of("day", now() - LONGEST_REQUEST)
    periods = [scope]
    holds_today = (scope.since is None or scope.since < today) and (scope.until or now()) > today
    if holds_today and (scope.since or scope.until or not ws.verdicts.undated(scope)):
        periods = [scope.during(scope.since, today), scope.during(today, scope.until)]
    frames = (
        ws.cache.get(
            ("requests", period, requests.split),
            partial(Requests.counted, replace(requests, scope=period)),
            QUARTER_HOUR,
            until=period.until and period.until + LONGEST_REQUEST,
        )
        for period in periods
    )
    return pd.concat(frames, ignore_index=True)

"""The traffic that labelled items stand for."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

import pandas as pd

from judgewatch.agreement.chances import sides_of
from judgewatch.agreement.cover import ALWAYS, END, UNDATED, Cover, Window, time_of
from judgewatch.model.calendar import Calendar, Grain
from judgewatch.model.scope import Scope
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.tables import MEASURE_OF

_SIZES = ["stored", "whole"]


class TrafficCounter:
    """Counts a scope's items by monitor, categories and `side`: `stored`, and `whole` weighted.

    Rollups count judgings. For the monitors known to be `rejudging`, the older ones are taken out.
    """

    def __init__(
        self,
        ws: Workspace,
        scope: Scope,
        rejudging: Collection[str],
        by_version: bool = False,
        grain: Grain | None = None,
    ) -> None:
        self._ws, self._scope, self._rejudging, self._grain = ws, scope, rejudging, grain
        self._by = ["monitor", "categories", *(["judge_version"] if by_version else [])]
        self._keys = [*self._by, *(["bucket"] if grain else []), "side"]
        self.everything = self._summed([self._count(scope, self._by)])

    def covered(self, covers: Mapping[str, Cover]) -> pd.DataFrame:
        """A monitor with no cover keeps all its traffic."""
        monitors = defaultdict(list)
        for monitor, cover in covers.items():
            for window in cover.windows if cover.windows != (ALWAYS,) else ():
                monitors[window].append(monitor)
        is_cut = self.everything["monitor"].isin({m for some in monitors.values() for m in some})
        parts = (part for window, some in monitors.items() for part in self._within(window, some))
        return self._summed([self.everything[~is_cut], *parts]) if monitors else self.everything

    def _within(self, window: Window, monitors: Sequence[str]) -> Iterator[pd.DataFrame]:
        scope = self._scope.only(*monitors)
        by = list(dict.fromkeys([*self._by, *(f.column for one in window.filters for f in one)]))
        since = scope.since if window.start == UNDATED else time_of(window.start)
        until = scope.until if window.end == END else time_of(window.end)
        periods = [(since, until, 1)]
        if until and not (since or scope.until):  # Only a period without ends holds undated ones.
            periods = [(None, None, 1), (until, None, -1)]
        for since, until, sign in periods:
            rows = self._count(scope.during(since, until), by)
            yield _times(rows[window.lets_in(rows)], sign)

    def _count(self, scope: Scope, by: Sequence[str]) -> pd.DataFrame:
        ws, grain = self._ws, self._grain
        totals = _by_side(ws.verdicts.counts(scope, by, grain, folded=True), by)
        if not (again := sorted(set(self._rejudging) & set(totals["monitor"].unique()))):
            return totals
        own, within = scope.only(*again), self._scope.only(*again)
        # This reads every verdict of those monitors, and no label changes it.
        older = ws.cache.get(
            ("superseded", own, within, *by, grain),
            lambda: ws.verdicts.superseded(own, by, grain, within=within),
            QUARTER_HOUR,
        )
        return pd.concat([totals, _times(_by_side(older, by), -1)], ignore_index=True)

    def _summed(self, parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
        groups = pd.concat(parts).groupby(self._keys, dropna=False, as_index=False, sort=False)
        return groups[_SIZES].sum().query("stored > 0")


def _by_side(counts: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    keys = counts[[*by, *(["bucket"] if "bucket" in counts else [])]]
    parts = [
        keys.assign(decision=decision, stored=counts[name], whole=counts[f"weighted_{name}"])
        for decision, name in MEASURE_OF.items()
    ]
    totals = pd.concat(parts, ignore_index=True).query("stored > 0")
    return totals.assign(side=sides_of(totals))


def _times(totals: pd.DataFrame, factor: int) -> pd.DataFrame:
    return totals.assign(**{name: totals[name] * factor for name in _SIZES})


def bucket_scope(ws: Workspace, scope: Scope, grain: Grain, start: datetime) -> Scope:
    end = ws.settings.calendar.end_of(grain, start)
    return scope.during(max(start, scope.since or start), min(end, scope.until or end))


def with_buckets(frame: pd.DataFrame, grain: Grain, calendar: Calendar) -> pd.DataFrame:
    dated = frame[frame["time"].notna()]
    starts = [calendar.start_of(grain, dated["time"].min().to_pydatetime())] if len(dated) else []
    times = dated["time"].drop_duplicates().sort_values()
    # One step a bucket that has labels, however far apart they lie.
    while starts and (at := times.searchsorted(calendar.end_of(grain, starts[-1]))) < len(times):
        starts.append(calendar.start_of(grain, times.iloc[at].to_pydatetime()))
    buckets = pd.to_datetime(starts, utc=True).as_unit("us")
    return dated.assign(bucket=buckets[buckets.searchsorted(dated["time"], "right") - 1])

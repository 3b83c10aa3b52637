"""The labelled units of one question, and the traffic that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from judgewatch.agreement import units as unit
from judgewatch.agreement.cover import Cover, covers_of, moment_of, time_of
from judgewatch.agreement.joined import Joined, joined
from judgewatch.agreement.queries import SAME_ITEM
from judgewatch.agreement.row import Covers
from judgewatch.agreement.second_judges import objectors
from judgewatch.agreement.traffic import TrafficCounter, with_buckets
from judgewatch.model.calendar import Grain
from judgewatch.model.scope import FILTERED_COLUMNS, NOT_SET, Scope
from judgewatch.rates.series import one_sided_monitors
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace

Split = Literal["day", "week", "judge_version"]
_OF_A_COVER = (
    *dict.fromkeys((*FILTERED_COLUMNS, *unit.NEEDED)),
    *("time", "status", "chance", "drawn", "in_batch", "names_item"),
)


@dataclass(frozen=True)
class Study:
    """With a split, an item counts once in each bucket or version. Fewer `columns` are faster."""

    ws: Workspace
    scope: Scope
    by: Split | None = None
    columns: Sequence[str] | None = None

    @cached_property
    def known(self) -> Joined:
        return joined(self.ws)

    @property
    def grain(self) -> Grain | None:
        return None if self.by == "judge_version" else self.by

    @property
    def apart(self) -> list[str]:
        return [] if not self.by else [self.by if self.by == "judge_version" else "bucket"]

    @cached_property
    def one_sided(self) -> set[str]:
        """Monitors of which only one answer is understood. They have no recall or other rate."""
        return one_sided_monitors(self.ws)

    @cached_property
    def objections(self) -> pd.Series:
        """By the id of a reviewed verdict that allowed, another monitor that blocked it."""
        judged = self.known.judged[["monitor", "decision", *SAME_ITEM]]
        allowed = self.reviewed[self.reviewed["side"] == "allow"].drop_duplicates("verdict_id")
        allowed = allowed.set_index("verdict_id")[["monitor", *SAME_ITEM]]
        return objectors(allowed, judged[judged["decision"] == "block"])

    @cached_property
    def objected_to(self) -> set[str]:
        """The monitors that `objections` are to."""
        is_objected = self.reviewed["verdict_id"].isin(self.objections.dropna().index)
        return set(self.reviewed["monitor"][is_objected])

    @cached_property
    def _days(self) -> pd.DataFrame:
        return self.ws.verdicts.counts(self.scope, ("monitor",), "day", folded=True)

    @cached_property
    def covers(self) -> dict[str, Cover]:
        def compute() -> dict[str, Cover]:
            frame = self.known.frame[list(_OF_A_COVER)]
            rows = unit.units(self.ws.verdicts.in_scope(frame, self.scope))
            counted = rows[rows["status"] == "counted"]
            return covers_of(self.ws, self.scope, self.known, counted, self._days)

        return self.ws.cache.get(("covers", self.scope, self.known.version), compute, QUARTER_HOUR)

    @cached_property
    def reviewed(self) -> pd.DataFrame:
        """`chance` is that of any label, and `stands` marks the units that the estimates use."""
        frame = self.known.frame
        if self.columns is not None:
            frame = frame[list(dict.fromkeys([*_OF_A_COVER, *self.columns]))]
        frame = self.ws.verdicts.in_scope(frame, self.scope)
        if self.by == "judge_version":
            frame = frame.fillna({"judge_version": NOT_SET})
        elif self.by:
            frame = with_buckets(frame, self.by, self.ws.settings.calendar)
        frame = unit.units(frame, self.apart)
        chance, stands = np.ones(len(frame)), np.zeros(len(frame), dtype=bool)
        places = np.flatnonzero(frame["status"] == "counted")
        counted = frame[[*_OF_A_COVER, "hides_drafts"]].iloc[places]
        for monitor, rows in counted.groupby("monitor").indices.items():
            cover = self.covers.get(monitor, Cover())
            chance[places[rows]], stands[places[rows]] = cover.weighed(counted.iloc[rows])
        return frame.assign(chance=chance, stands=stands)

    @cached_property
    def _counter(self) -> TrafficCounter:
        by_version = self.by == "judge_version"
        return TrafficCounter(self.ws, self.scope, self.known.rejudging, by_version, self.grain)

    @cached_property
    def all_traffic(self) -> pd.DataFrame:
        return self._named(self._counter.everything)

    @cached_property
    def traffic(self) -> pd.DataFrame:
        """Only what the labels could have come from."""
        return self._named(self._counter.covered(self.covers))

    def _named(self, totals: pd.DataFrame) -> pd.DataFrame:
        return totals.fillna({"judge_version": NOT_SET}) if self.by == "judge_version" else totals

    @cached_property
    def _spans(self) -> dict[str, tuple[int, int]]:
        """From the first day on which each monitor has traffic to the end of the last."""
        days = self._days.groupby("monitor")["bucket"]
        end_of = self.ws.settings.calendar.end_of
        return {
            monitor: (moment_of(first), moment_of(end_of("day", last.to_pydatetime())))
            for monitor, first, last in days.agg(["min", "max"]).itertuples()
        }

    def covered_in_all(self, monitor: str) -> Covers:
        part, whole = (one[one["monitor"] == monitor] for one in (self.traffic, self.all_traffic))
        return self.covered(monitor, part, whole)

    def covered(
        self, monitor: str, part: pd.DataFrame, whole: pd.DataFrame, period: Scope | None = None
    ) -> Covers:
        """A monitor's cover, from its rows of both totals, in the scope or in a period of it."""
        share = min(float(part["whole"].sum() / max(whole["whole"].sum(), 1)), 1)
        if monitor not in self._spans:
            return Covers(None, None, share)
        (first, last), period = self._spans[monitor], period or self.scope
        first = max(first, moment_of(period.since)) if period.since else first
        last = min(last, moment_of(period.until)) if period.until else last
        windows = [
            w for w in self.covers.get(monitor, Cover()).windows if w.start < last and w.end > first
        ]
        if not windows:
            return Covers(None, None, share)
        start, end = max(windows[0].start, first), min(windows[-1].end, last)
        return Covers(time_of(start), time_of(end), share)

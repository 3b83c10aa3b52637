"""Shortens a period to its newest verdicts, so that reading them costs the same in any store."""

from datetime import datetime, timedelta

import pandas as pd

from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.rollups import SLOT_SECONDS
from judgewatch.store.tables import DECISION_COUNTS

_DAY = timedelta(days=1)


def verdicts_in(counts: pd.DataFrame) -> pd.Series:
    return counts[list(DECISION_COUNTS)].sum(axis=1)


def newest_of_all(ws: Workspace, scope: Scope, least: int) -> Scope:
    """The latest part of the period that holds `least` verdicts, or else all of it."""
    return _shortened(ws, scope, ws.verdicts.counts(scope, (), "day"), least)


def newest_of_each(ws: Workspace, scope: Scope, least: int) -> dict[str, Scope]:
    """The same for each monitor that has dated verdicts in scope."""
    return {
        monitor: _shortened(ws, scope.only(monitor), days, least)
        for monitor, days in ws.verdicts.counts(scope, grain="day").groupby("monitor")
    }


def around(scope: Scope, times: pd.Series) -> Scope:
    """The part of the period that holds these times, or all of it if any is missing."""
    if times.empty or times.isna().any():
        return scope
    last = times.max().to_pydatetime() + timedelta(microseconds=1)
    return scope.during(times.min().to_pydatetime(), last)


def widened(scope: Scope, part: Scope) -> Scope:
    """The part of the period that lies within a day of another scope's."""
    starts = [scope.since, part.since and part.since - _DAY]
    ends = [scope.until, part.until and part.until + _DAY]
    return scope.during(
        max(filter(None, starts), default=None), min(filter(None, ends), default=None)
    )


def _shortened(ws: Workspace, scope: Scope, days: pd.DataFrame, least: int) -> Scope:
    if verdicts_in(days).sum() <= 2 * least:
        return scope
    since, held = _reaching(days, least)
    since = max(since, scope.since or since)
    if held > 4 * least:
        slots = ws.verdicts.counts(scope.during(since, scope.until), (), SLOT_SECONDS)
        since = max(since, _reaching(slots, least)[0])
    # An open end would make the store read every verdict since a retired monitor's last.
    end = ws.settings.calendar.end_of("day", days["bucket"].iloc[-1].to_pydatetime())
    return scope.during(since, min(end, scope.until or end))


def _reaching(buckets: pd.DataFrame, least: int) -> tuple[datetime, int]:
    """The start of the latest run of buckets with `least` verdicts, and how many it holds."""
    held = verdicts_in(buckets).to_numpy()[::-1].cumsum()
    back = min(int(held.searchsorted(least)), len(held) - 1)
    return buckets["bucket"].iloc[-1 - back].to_pydatetime(), int(held[back])

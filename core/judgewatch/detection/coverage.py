"""Says how soon a fault would show in each series, or why the series cannot be judged."""

import math
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from judgewatch.detection.engine import CheckResult, checked, judged_at, watched_monitors
from judgewatch.detection.queries import newest_times
from judgewatch.detection.signals import is_silent
from judgewatch.detection.state import MonitorState
from judgewatch.detection.stats.arrays import DAY, HOUR_SECONDS, WEEK, hour_of
from judgewatch.detection.stats.liveness import WHOLE
from judgewatch.model.incident import AsOf
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

State = Literal[
    "watched", "too_little_traffic", "learning", "silent", "never_seen", "undecided", "retired"
]
_RUN_WITHOUT_A_DECISION = 20  # Verdicts.
_TOO_LITTLE = "Too little traffic to see a halving within a week."


@dataclass(frozen=True, kw_only=True)
class SeriesWatch:
    monitor: str
    category: str | None = None
    state: State  # Only a "watched" series with no open incident is healthy.
    sentence: str
    hours_to_see_halving: int | None = None
    last_seen: datetime | None = None  # The monitor's newest verdict.


@operation(route="watch")
def series_watch(ws: Workspace, scope: Scope) -> list[SeriesWatch]:
    """One row for each monitor and category, and for each monitor that only the settings name."""
    check, at = checked(ws, scope, judged_at(ws, scope))
    seen, deciding = _recent(ws, check, at)
    wanted = {ws.settings.monitor_name(name) for name in scope.monitor} or set(ws.settings.monitors)
    named = {*watched_monitors(ws, scope, check), *(wanted & set(ws.settings.monitors))}
    rows = []
    for monitor in sorted(named):
        whole = SeriesWatch(
            monitor=monitor, state="watched", sentence="", last_seen=seen.get(monitor)
        )
        if ws.settings.monitor(monitor).retired:
            rows.append(replace(whole, state="retired", sentence="Retired, so it raises nothing."))
        elif monitor not in seen or monitor not in check.states:
            if monitor in ws.settings.monitors:
                sentence = "Never seen: it is in the settings, but has sent no dated verdict."
                rows.append(replace(whole, state="never_seen", sentence=sentence))
        else:
            whole = _as_a_whole(ws, check, whole, at, deciding.get(monitor))
            rows += _each_series(check.states[monitor], whole, hour_of(at.moment))
    return rows


def _recent(
    ws: Workspace, check: CheckResult, at: AsOf
) -> tuple[dict[str, datetime], dict[str, bool]]:
    """Each monitor's newest verdict and, if it sent any in the last week, whether it decides."""

    def compute() -> tuple[dict[str, datetime], dict[str, bool]]:
        week = check.scope.during(at.moment - timedelta(weeks=1), at.moment)
        hours = ws.verdicts.counts(week, ("monitor",), HOUR_SECONDS).sort_values("bucket")[::-1]
        monitor = hours["monitor"]
        decided = (hours["allowed"] + hours["blocked"]).groupby(monitor).cumsum()
        run = (hours["errors"] + hours["undecided"]).where(decided == 0, 0).groupby(monitor).sum()
        deciding = (decided.groupby(monitor).max() > 0) & (run < _RUN_WITHOUT_A_DECISION)
        return newest_times(ws.verdicts, week.during(None, at.moment)), deciding.to_dict()

    return ws.cache.get(("recent", check.scope, at.moment), compute, MINUTE, at.moment)


def _as_a_whole(
    ws: Workspace, check: CheckResult, row: SeriesWatch, at: AsOf, deciding: bool | None
) -> SeriesWatch:
    if deciding is None or is_silent(check, row.monitor, at):
        last = ws.settings.calendar.say(row.last_seen or at.moment)
        return replace(row, state="silent", sentence=f"Silent: its last verdict was on {last}.")
    if not deciding:
        sentence = "Its latest verdicts neither block nor allow, so there is no rate to watch."
        return replace(row, state="undecided", sentence=sentence)
    return row


def _each_series(state: MonitorState, whole: SeriesWatch, hour: int) -> list[SeriesWatch]:
    forecast = state.forecasts.get(hour // DAY * DAY)
    heartbeat = state.liveness.heartbeats.get(WHOLE)
    rows = []
    for row, (category, born) in enumerate(zip(state.categories, state.born, strict=True)):
        if born > hour:
            continue
        age = hour - max(born, heartbeat.born if heartbeat else hour)
        halving = (
            float(forecast.halving[row]) if forecast and row < len(forecast.halving) else math.inf
        )
        own = replace(whole, category=category)
        rows.append(_judged(own, age, halving) if whole.state == "watched" else own)
    return sorted(rows, key=lambda one: (one.category is not None, one.category or ""))


def _judged(row: SeriesWatch, age: int, halving: float) -> SeriesWatch:
    hours = int(halving) if math.isfinite(halving) else None
    if age < WEEK:
        sentence = f"Still learning: it has seen {_duration(age)} of its first week."
        if hours:
            sentence += f" A halving would already show in about {_duration(hours)}."
        return replace(row, state="learning", sentence=sentence, hours_to_see_halving=hours)
    if hours is None:
        return replace(row, state="too_little_traffic", sentence=_TOO_LITTLE)
    sentence = f"A halving would show in about {_duration(hours)}."
    return replace(row, sentence=sentence, hours_to_see_halving=hours)


def _duration(hours: int) -> str:
    return counted(hours, "hour") if hours < 2 * DAY else counted(hours / DAY, "day")

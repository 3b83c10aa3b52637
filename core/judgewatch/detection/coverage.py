"""Says how soon a fault would show in each series, or why the series cannot be judged."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

import numpy as np

from judgewatch.detection.engine import CheckResult, checked, judged_at, watched_monitors
from judgewatch.detection.queries import newest_times
from judgewatch.detection.signals import is_silent
from judgewatch.detection.state import Watch
from judgewatch.detection.stats.arrays import DAY, HOUR_SECONDS, WEEK, expit, hour_of
from judgewatch.detection.stats.liveness import WHOLE
from judgewatch.detection.stats.reference_rates import hours_to_see_softening
from judgewatch.detection.stats.scan import threshold
from judgewatch.model.incident import AsOf
from judgewatch.model.scope import Scope
from judgewatch.model.slice import field_of
from judgewatch.model.text import counted
from judgewatch.model.verdict import VALUE_MARK
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

State = Literal[
    "watched",
    "too_little_traffic",
    "too_noisy",
    "learning",
    "silent",
    "never_seen",
    "undecided",
    "retired",
]
Doing = Literal["deciding", "unmapped", "failing"]
_RUN_WITHOUT_A_DECISION = 20  # Verdicts.
_TOO_LITTLE = "Too little traffic to see a halving within a week."
_TOO_NOISY = "Its block rate moves too much by itself for a halving to show within a week."
_WHAT_TO_SEND = (
    "To compare like with like, send the judged text or its hash, an item id that another monitor"
    " shares, or dimensions."
)
_ENOUGH_BLOCKS = 120  # In a week, for a halving to show if only chance moved them.
_SLOW_HOURS = DAY


@dataclass(frozen=True, kw_only=True)
class SeriesWatch:
    monitor: str
    category: str | None = None
    state: State  # Only a "watched" series with no open incident is healthy.
    sentence: str
    hours_to_see_halving: int | None = None
    last_seen: datetime | None = None  # The monitor's newest verdict.
    # These are given for a whole monitor.
    slices: int = 0  # How many are watched.
    references: tuple[str, ...] = ()  # like_text, same_text, or monitor=NAME.
    scores_only: bool = False


@operation(route="watch")
def series_watch(ws: Workspace, scope: Scope) -> list[SeriesWatch]:
    """One row for each monitor and category, and for each monitor that only the settings name."""
    check, at = checked(ws, scope, judged_at(ws, scope))
    seen, doing = _recent(ws, check, at)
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
            whole = _as_a_whole(ws, check, whole, at, doing.get(monitor))
            rows += _each_series(check, whole, hour_of(at.moment))
    return rows


def _recent(
    ws: Workspace, check: CheckResult, at: AsOf
) -> tuple[dict[str, datetime], dict[str, Doing]]:
    """Each monitor's newest verdict and, if it sent any in the last week, what it gives."""

    def compute() -> tuple[dict[str, datetime], dict[str, Doing]]:
        week = check.scope.during(at.moment - timedelta(weeks=1), at.moment)
        hours = ws.verdicts.counts(week, ("monitor",), HOUR_SECONDS).sort_values("bucket")[::-1]
        monitor = hours["monitor"]
        decided = (hours["allowed"] + hours["blocked"]).groupby(monitor).cumsum()
        run = (hours["errors"] + hours["undecided"]).where(decided == 0, 0).groupby(monitor).sum()
        deciding = (decided.groupby(monitor).max() > 0) & (run < _RUN_WITHOUT_A_DECISION)
        newest = hours.groupby("monitor").head(1).set_index("monitor")
        is_unmapped = (decided.groupby(monitor).max() == 0) & (newest["undecided"] > 0)
        doing: dict[str, Doing] = {
            name: "deciding" if decides else "unmapped" if is_unmapped[name] else "failing"
            for name, decides in deciding.items()
        }
        return newest_times(ws.verdicts, week.during(None, at.moment)), doing

    return ws.cache.get(("recent", check.scope, at.moment), compute, MINUTE, at.moment)


def _as_a_whole(
    ws: Workspace, check: CheckResult, row: SeriesWatch, at: AsOf, doing: Doing | None
) -> SeriesWatch:
    if doing is None or is_silent(check, row.monitor, at):
        last = ws.settings.calendar.say(row.last_seen or at.moment)
        return replace(row, state="silent", sentence=f"Silent: its last verdict was on {last}.")
    scores = check.shifts[row.monitor].watches.get("score")
    if doing == "unmapped" and scores and scores.judged:
        sentence = "It gives only scores. A shift in their mean would show within hours."
        return replace(row, sentence=sentence, scores_only=True)
    if doing != "deciding":
        sentence = "Its latest verdicts neither block nor allow, so there is no rate to watch."
        return replace(row, state="undecided", sentence=sentence)
    return row


def _each_series(check: CheckResult, whole: SeriesWatch, hour: int) -> list[SeriesWatch]:
    state = check.states[whole.monitor]
    forecast = state.forecasts.get(hour // DAY * DAY)
    heartbeat = state.liveness.heartbeats.get(WHOLE)
    blocks = (np.expm1(state.baseline.volume) * expit(state.baseline.odds)).sum(axis=1)
    rows = []
    for row, (category, born) in enumerate(zip(state.categories, state.born, strict=True)):
        if born > hour:
            continue
        age = hour - max(born, heartbeat.born if heartbeat else hour)
        halving = (
            float(forecast.halving[row]) if forecast and row < len(forecast.halving) else math.inf
        )
        own = replace(whole, category=category)
        if whole.state == "watched" and not whole.scores_only:
            if category is None:
                own, halving = _with_references(check, own, halving)
            own = _judged(own, age, halving, blocks[row] >= _ENOUGH_BLOCKS)
        rows.append(own)
    return sorted(rows, key=lambda one: (one.category is not None, one.category or ""))


def _with_references(
    check: CheckResult, row: SeriesWatch, halving: float
) -> tuple[SeriesWatch, float]:
    watches = check.shifts[row.monitor].watches
    slices, references = (watches.get(name, Watch()) for name in ("slices", "references"))
    limit = threshold(check.rules[row.monitor].policy.false_alarms)
    names = tuple(key.replace(VALUE_MARK, "=") for key in references.keys)
    fields = Counter(map(field_of, slices.judged))
    watched = sum(count for count in fields.values() if count > 1)
    halving = min(halving, hours_to_see_softening(references.usual, limit))
    return replace(row, slices=watched, references=names), halving


def _judged(row: SeriesWatch, age: int, halving: float, is_busy: bool) -> SeriesWatch:
    hours = int(halving) if math.isfinite(halving) else None
    if age < WEEK:
        sentence = f"Still learning: it has seen {_duration(age)} of its first week."
        if hours:
            sentence += f" A halving would already show in about {_duration(hours)}."
        return replace(row, state="learning", sentence=sentence, hours_to_see_halving=hours)
    advice = f" {_WHAT_TO_SEND}" if is_busy and not (row.category or row.references) else ""
    if hours is None and is_busy:
        return replace(row, state="too_noisy", sentence=_TOO_NOISY + advice)
    if hours is None:
        return replace(row, state="too_little_traffic", sentence=_TOO_LITTLE)
    sentence = f"A halving would show in about {_duration(hours)}."
    sentence += f" {counted(row.slices, 'slice')} are watched too." if row.slices else ""
    sentence += advice if hours > _SLOW_HOURS else ""
    return replace(row, sentence=sentence, hours_to_see_halving=hours)


def _duration(hours: int) -> str:
    return counted(hours, "hour") if hours < 2 * DAY else counted(hours / DAY, "day")

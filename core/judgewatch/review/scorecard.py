"""One row a monitor: can it be trusted, and what changed?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from judgewatch.incidents.triage import Handled
from judgewatch.model.incident import Incident
from judgewatch.rates.rates import THIN, Rate
from judgewatch.review.facts import HISTORY_DAYS, Facts
from judgewatch.review.shapes import Change, ScoreRow, Tone, Week, WeekState
from judgewatch.review.stats import exceeds_chance, exceeds_noise
from judgewatch.review.week import days_of
from judgewatch.settings.schema import Settings
from judgewatch.stats.proportions import Floats, weighted_share
from judgewatch.store.tables import DECISION_COUNTS

TREND_DAYS = 28
UNCHECKED_LIMIT = 0.02
_MOST = 0.5
_DAYS_TO_KNOW_NOISE = 21
WATCH_STATES = {
    "never_seen": "Never seen",
    "silent": "Silent",
    "undecided": "Decides nothing",
    "learning": "Still learning",
    "too_little_traffic": "Too little traffic",
    "too_noisy": "Too noisy",
}


def scorecard(facts: Facts, settings: Settings, labels: Mapping[str, int]) -> list[ScoreRow]:
    """Worst first."""
    share, size = _daily(facts, settings)
    rows = [
        _row(facts, settings, name, share[index], size[index], labels.get(name, 0))
        for index, name in enumerate(facts.monitors)
    ]
    by_incident = [one.incident.monitor for one in facts.incidents if one.needs_attention]
    return sorted(
        _weeks(facts, rows),
        key=lambda row: (
            [*by_incident, row.monitor].index(row.monitor),
            ("alarm", "unsure", "fine").index(row.tone),
            -row.verdicts,
        ),
    )


def _daily(facts: Facts, settings: Settings) -> tuple[Floats, Floats]:
    """Each monitor's block rate and effective size by day, up to the last day that has begun."""
    starts = days_of(settings.calendar, facts.week, HISTORY_DAYS)
    grid = pd.MultiIndex.from_product([facts.monitors, starts])
    days = facts.traffic.days.set_index(["monitor", "bucket"]).reindex(grid, fill_value=0)
    names = ("blocked", "allowed", "weighted_blocked", "weighted_allowed", "squared_weights")
    shape = (len(facts.monitors), len(starts))
    return weighted_share(*(days[name].to_numpy(float).reshape(shape) for name in names))


def _row(
    facts: Facts, settings: Settings, name: str, share: Floats, size: Floats, labels: int
) -> ScoreRow:
    rate, before = facts.traffic.this_week.get(name), facts.traffic.week_before.get(name)
    agreeing, enforced = facts.agreement.get(name), facts.traffic.enforced.get(name, set())
    state, tone = _state(facts, name)
    change = _change(rate, before, share, size)
    # A week's total is a blunter test than the detector's, and must not seem to deny it.
    has_moved = any(_moved_the_rate(one.incident, name, facts.week) for one in facts.incidents)
    if change == "within_noise" and has_moved:
        change = "incident"
    trend = np.where(size >= THIN, share, np.nan)[-TREND_DAYS:]
    return ScoreRow(
        monitor=name,
        state=state,
        tone=tone,
        owner=settings.monitor(name).owner,
        mode=_mode(enforced),
        verdicts=rate.total if rate else 0,
        block_rate=rate.block_rate if rate else None,
        is_thin=not rate or rate.is_thin,
        unchecked_rate=rate.unchecked_rate if rate else None,
        trend=[None if np.isnan(value) else float(value) for value in trend],
        previous_rate=before.block_rate if before else None,
        change=change,
        recall=agreeing.recall if agreeing else None,
        missed=agreeing.missed if agreeing else None,
        false_blocks=agreeing.false_blocks if agreeing else None,
        no_miss_seen=bool(agreeing and agreeing.no_miss_seen),
        labels=labels,
        covers=agreeing.covers if agreeing else None,
        scores_only=name in facts.watch and facts.watch[name].scores_only,
    )


def _moved_the_rate(one: Incident, name: str, week: Week) -> bool:
    lasted_into_it = (one.ended_at or one.resolved_at or week.end) > week.start
    return one.monitor == name and one.traits.measure == "block_rate" and lasted_into_it


def _weeks(facts: Facts, rows: list[ScoreRow]) -> Iterator[ScoreRow]:
    """Gives each row its state in every week that is charted."""
    days, ends = facts.traffic.days, [*facts.weeks[1:], facts.week.end]
    places = pd.DatetimeIndex(ends).searchsorted(days["bucket"], "right") if len(days) else []
    totals = days[list(DECISION_COUNTS)].sum(axis=1)[days["bucket"] >= facts.weeks[0]]
    sent = totals.groupby([days["monitor"], pd.Series(places, days.index)]).sum().to_dict()
    faults = {
        (one.monitor, place)
        for one in (one.incident for one in facts.recent_incidents if _was_a_fault(one))
        for place, (start, end) in enumerate(zip(facts.weeks, ends, strict=True))
        if one.started_at < end and (one.ended_at or one.resolved_at or end) > start
    } | {(row.monitor, len(ends) - 1) for row in rows if row.tone == "alarm"}

    def state(key: tuple[str, int]) -> WeekState:
        if key in faults:
            return "alarm"
        return "empty" if not sent.get(key) else "thin" if sent[key] < THIN else "quiet"

    return (replace(row, weeks=[state((row.monitor, n)) for n in range(len(ends))]) for row in rows)


def _was_a_fault(one: Handled) -> bool:
    """A missed objective is the pipeline's fault, and not that of each of its monitors."""
    is_dismissed = one.handling.closed_as in ("expected", "false_alarm")
    return one.incident.actionable and not (is_dismissed or one.incident.pipeline_monitors)


def _mode(enforced: set[bool]) -> Literal["enforces", "only logs", "partly enforces"] | None:
    if len(enforced) == 1:
        return "enforces" if True in enforced else "only logs"
    return "partly enforces" if enforced else None


def _change(rate: Rate | None, before: Rate | None, share: Floats, size: Floats) -> Change:
    if not (rate and before) or rate.is_thin or before.is_thin:
        return "unknown"
    assert rate.block_rate is not None and before.block_rate is not None
    this = (rate.block_rate * rate.effective_size, rate.effective_size)
    last = (before.block_rate * before.effective_size, before.effective_size)
    blocked = np.nan_to_num(share * size)[:HISTORY_DAYS]
    if not exceeds_noise(this, last, blocked, size[:HISTORY_DAYS], len(size) - HISTORY_DAYS):
        # Without a few weeks of history, nobody knows what this monitor's noise is.
        is_young = np.count_nonzero(size[:HISTORY_DAYS]) < _DAYS_TO_KNOW_NOISE
        return "unknown" if is_young and exceeds_chance(this, last) else "within_noise"
    return "up" if rate.block_rate > before.block_rate else "down"


def _state(facts: Facts, name: str) -> tuple[str, Tone]:
    """Only a monitor that is both watched and spot-checked is said to work."""
    for one in facts.incidents:
        if one.incident.monitor == name and one.is_open and one.incident.actionable:
            is_misses = not one.incident.traits.is_of_traffic and _misses_too_much(facts, name)
            return "Misses too much" if is_misses else one.incident.traits.state, "alarm"
    if _misses_too_much(facts, name):
        return "Misses too much", "alarm"
    if any(finding.status == "finding" for finding in facts.bias.get(name, ())):
        return "Bias found", "alarm"
    watch, rate = facts.watch.get(name), facts.traffic.this_week.get(name)
    if watch and watch.state in WATCH_STATES:
        return WATCH_STATES[watch.state], "unsure"
    if watch and watch.scores_only:
        return "Scores steady", "unsure"
    if not (watch and rate) or rate.is_thin:
        return "Too little data", "unsure"
    if (rate.unchecked_rate or 0) >= UNCHECKED_LIMIT:
        return "Partly unchecked", "unsure"
    row = facts.agreement.get(name)
    if not (row and row.recall) or row.recall.low < _MOST:
        return "Steady, too few labels", "unsure"
    return "Working", "fine"


def _misses_too_much(facts: Facts, name: str) -> bool:
    return name in facts.agreement and facts.agreement[name].misses_too_much

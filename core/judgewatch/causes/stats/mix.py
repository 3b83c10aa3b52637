"""Splits a change into its mix and within-segment parts, and says when mix is all of it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from judgewatch.causes.stats.baseline import (
    TRAFFIC,
    Floats,
    Mask,
    Rates,
    RowCounts,
    UsualCounts,
    season,
    sum_by,
)
from judgewatch.model.incident import Dimension

_MIX_SHARE = 2 / 3
_BURST_GROWTH = 3.0
_VOLUME_KEPT = 0.6
_LARGEST_VALUES = 30
# The whole incident is one test, so a hint is enough. Its parts are many tests, made again at
# every check, and need more.
# Each is (standard deviations, share of the rate).
_WHOLE = ((2.5, 0.1), (1.9, 0.25))
_PART = (4.0, 0.2)


@dataclass(frozen=True)
class Shift:
    """The value whose share of the traffic moved the rate most."""

    dimension: Dimension
    value: str
    usual_share: float
    share: float
    rate: float  # Its usual rate; for added traffic, the observed one.


@dataclass(frozen=True, kw_only=True)
class Split:
    """`usual` → `at_this_mix` is the mix part, and `at_this_mix` → `observed` the rest."""

    usual: float
    at_this_mix: float
    observed: float
    like_for_like: Rates  # The traffic that has a usual rate.
    like_for_like_error: float  # The standard error of its observed/expected.
    shift: Shift | None
    changed_within: bool

    @property
    def mix_share(self) -> float:
        change = self.observed - self.usual
        return (self.at_this_mix - self.usual) / change if change else 0.0

    @property
    def mix_alone(self) -> bool:
        moved = abs(self.at_this_mix - self.usual) >= 0.05 * self.usual
        return (
            bool(self.shift) and moved and self.mix_share >= _MIX_SHARE and not self.changed_within
        )


def added_traffic(baseline: UsualCounts, during: Mask) -> Mask:
    """Rows of a new category or a bursting caller, which have no usual rate to fall from.

    They must come on top of the usual traffic. If they took its place, they may be the same
    traffic under a new name, judged differently.
    """
    counts = baseline.counts
    added = np.zeros(len(counts.time), bool)
    if column := counts.columns.get("category"):
        added |= baseline.new["category"][column.codes]
    if column := counts.columns.get("caller"):
        usual = column.sums(counts.trials * usual_weights(baseline))
        added |= (column.sums(counts.trials * during) > _BURST_GROWTH * usual)[column.codes]
    usual_volume = (counts.trials * usual_weights(baseline))[~added].sum()
    kept = counts.trials[during & ~added].sum()
    return added & bool(kept > 0 and kept >= _VOLUME_KEPT * usual_volume)


def split_change(baseline: UsualCounts, during: Mask, added: Mask, direction: int) -> Split:
    counts = baseline.counts
    trials = counts.trials[during].sum()
    expected = np.where(added, counts.hits, baseline.adjusted)
    usual = float(baseline.flat[during].sum() / trials)
    at_this_mix = float(expected[during].sum() / trials)
    moved_that_way = direction * (at_this_mix - usual) > 0
    return Split(
        usual=usual,
        at_this_mix=at_this_mix,
        observed=float(counts.hits[during].sum() / trials),
        like_for_like=baseline.rates(during & ~added),
        like_for_like_error=float(np.sqrt(baseline.variance(~added, during))),
        shift=_largest_shift(baseline, during, expected, direction) if moved_that_way else None,
        changed_within=_changed_within(baseline, during, ~added, direction),
    )


def _changed_within(baseline: UsualCounts, during: Mask, known: Mask, direction: int) -> bool:
    def changed(group: Mask, period: Mask, surprise: float, change: float) -> bool:
        return (
            direction * (baseline.rates(group & period).ratio - 1) >= change
            and direction * baseline.surprise(group, period) >= surprise
        )

    if any(changed(known, during, *bar) for bar in _WHOLE):
        return True
    periods = list(_latest_periods(baseline.counts, during))
    return any(
        changed(known & group, period, *_PART)
        for group in _groups(baseline, during)
        for period in periods
    )


def _latest_periods(counts: RowCounts, during: Mask) -> Iterator[Mask]:
    """A fault that begins days into a harmless shift must not be averaged away."""
    yield during
    first, last = counts.time[during].min(), counts.time[during].max()
    hours = 0.5
    while last - hours >= first:
        yield during & (counts.time > last - hours)
        hours *= 2


def _groups(baseline: UsualCounts, during: Mask) -> Iterator[Mask]:
    yield np.ones(len(during), bool)
    for column in baseline.counts.columns.values():
        if len(column.names) > 1:
            largest = np.argsort(-column.sums(baseline.adjusted * during))[:_LARGEST_VALUES]
            yield from (column.codes == code for code in largest)


def usual_weights(baseline: UsualCounts) -> Floats:
    """Weigh the baseline's rows so that they add up to a usual period like this one."""
    counts = baseline.counts
    hour_of_day, weekend = season(np.arange(counts.hours))
    edges: Floats = np.clip(np.arange(counts.hours + 1), baseline.onset, counts.end)
    covered = edges[1:] - edges[:-1]
    kind = hour_of_day * 2 + weekend
    if not np.isin(kind[covered > 0], kind[baseline.learnt]).all():
        kind = np.zeros_like(kind)
    weights: Floats = sum_by(kind, covered) / np.maximum(np.bincount(kind, baseline.learnt), 1)
    return np.where(baseline.learnt, weights[kind], 0.0)[counts.hour]


def _largest_shift(
    baseline: UsualCounts, during: Mask, expected: Floats, direction: int
) -> Shift | None:
    counts = baseline.counts
    weights = usual_weights(baseline)
    usual_trials, trials = counts.trials * weights, counts.trials * during
    overall = (baseline.adjusted * weights).sum() / usual_trials.sum()
    best, largest = 0.0, None
    for dimension in TRAFFIC:
        column = counts.columns.get(dimension)
        if not column or len(column.names) < 2:
            continue
        then, now = column.sums(usual_trials), column.sums(trials)
        usual_rate = column.sums(baseline.adjusted * weights) / np.maximum(then, 1e-9)
        rate = np.where(now > 0, column.sums(expected * during) / np.maximum(now, 1), usual_rate)
        then, now = then / then.sum(), now / now.sum()
        # An unmoved value whose rate only looks different, through another dimension, gets 0.
        moves = direction * (now - then) * (rate - overall)
        if moves.sum() > best * 1.05:
            code = int(np.argmax(moves))
            best = float(moves.sum())
            shares = float(then[code]), float(now[code])
            largest = Shift(dimension, column.names[code], *shares, float(rate[code]))
    return largest

"""Lists what could be behind a change: things that were rolled out, and places that changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.special import xlogy

from judgewatch.causes.stats.baseline import Column, Mask, UsualCounts
from judgewatch.model.incident import Dimension

JUDGE: tuple[Dimension, ...] = ("judge_model", "judge_version")
_ROLLED_OUT: tuple[Dimension, ...] = (*JUDGE, "generator_model", "service", "environment")
_PLACES: tuple[Dimension, ...] = ("service", "environment", "generator_model", *JUDGE, "category")
_MOST_ROLLOUTS = 8
_PLACE_CONTRAST = 3.0


@dataclass(frozen=True)
class DeployMark:
    """A recorded deploy, standing in for a judge version that its rows do not carry."""

    version: str
    time: float
    rows: Mask


@dataclass(frozen=True, kw_only=True)
class Suspect:
    dimension: Dimension
    values: tuple[str, ...]
    rows: Mask
    prior: float
    arrived: float | None = None  # None for a place: it was there all along.
    deployed: bool = False


def rollouts(baseline: UsualCounts, during: Mask, deploys: list[DeployMark]) -> Iterator[Suspect]:
    """Values that are new or have spread. The more often a team ships, the less each one means."""
    counts = baseline.counts
    for dimension in _ROLLED_OUT:
        column = counts.columns.get(dimension)
        if column and len(column.names) > 1:
            yield from _rollouts_in(baseline, during, dimension, column)
    last = counts.time[during].max()
    recent = [d for d in deploys if baseline.lead_start <= d.time <= last + 0.25 and d.rows.any()]
    for deploy in sorted(recent, key=lambda d: abs(d.time - baseline.onset))[:_MOST_ROLLOUTS]:
        yield Suspect(
            dimension="judge_version",
            values=(deploy.version,),
            rows=deploy.rows,
            prior=1 / np.sqrt(len(deploys)),
            arrived=deploy.time,
            deployed=True,
        )


def _rollouts_in(
    baseline: UsualCounts, during: Mask, dimension: Dimension, column: Column
) -> Iterator[Suspect]:
    counts = baseline.counts

    def shares(rows: Mask) -> np.ndarray:
        trials = column.sums(counts.trials * rows)
        return np.asarray(trials / max(trials.sum(), 1))

    now, new = shares(during), baseline.new[dimension]
    spread = new & (now > 0)
    if dimension in JUDGE:  # Also a rollback, or an old canary that was let loose.
        lately = shares(counts.between(baseline.lead_start - 24, baseline.lead_start))
        spread |= now > lately + 0.1
    first = counts.first_seen(column)
    prior = 1 / np.sqrt(max(1, new.sum()))
    for code in sorted(np.flatnonzero(spread), key=lambda c: -now[c])[:_MOST_ROLLOUTS]:
        # A fault usually stays in the versions that follow the one that brought it.
        later = sorted(np.flatnonzero(spread & new & (first > first[code])), key=lambda c: first[c])
        for codes in ([code], [code, *later]) if later and new[code] else ([code],):
            yield Suspect(
                dimension=dimension,
                values=tuple(column.names[c] for c in codes),
                rows=column.rows(codes),
                prior=prior,
                arrived=float(first[code]),
            )


def places(baseline: UsualCounts, during: Mask, direction: int) -> Iterator[Suspect]:
    """In each dimension, the values that changed while the rest, in the same hours, did not.

    The best subset is a prefix of the values sorted by observed/expected (Neill 2012, "Fast
    subset scan for spatial pattern detection").
    """
    counts = baseline.counts
    for dimension in _PLACES:
        column = counts.columns.get(dimension)
        if not column:
            continue
        hits, expected = (column.sums(v * during) for v in (counts.hits, baseline.adjusted))
        present = np.flatnonzero(expected > 0)
        if len(present) < 2:
            continue
        order = present[np.argsort(-direction * hits[present] / expected[present])]
        inside_hits, inside = np.cumsum(hits[order])[:-1], np.cumsum(expected[order])[:-1]
        ratio = inside_hits / inside
        fit = (xlogy(inside_hits, ratio) - inside_hits + inside) * (direction * (ratio - 1) > 0)
        # Each further value must earn its place, or small ones would be swept in by chance.
        ways = [comb(len(present), size + 1) for size in range(min(len(fit), 20))]
        size = int(np.argmax(fit[:20] - np.log(np.array(ways, float)))) + 1
        codes = sorted(order[:size], key=lambda c: -abs(hits[c] - expected[c]))
        rows = column.rows(codes)
        if direction * baseline.contrast(rows, ~rows, during) >= _PLACE_CONTRAST:
            names = tuple(column.names[code] for code in codes)
            yield Suspect(dimension=dimension, values=names, rows=rows, prior=1 / ways[size - 1])

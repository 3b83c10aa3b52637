"""Each generator's true share of good output, from many judges and a few labelled generators.

The model and its loss are those of Jain et al. 2025 (arXiv:2510.11822). Judge j passes
g·a + (1 − g)(1 − r) of a generator's output, where g is the generator's share of good output, a
the judge's pass rate of good and r its recall of bad. Labels pull g, a and r towards what people
found. The fit is fragile, so it must be judged on labelled generators that it has not seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from judgewatch.stats.means import Floats

_PULLS = (2.0, 1.0, 10.0)  # On g, a and r: the paper's weights.
# Among a few generators, a fit that knows nothing often beats the guess narrowly by luck.
_CLEARLY_BETTER = 2 / 3
_STARTS = 10
_JITTER = 0.01
_EDGE = 1e-9


@dataclass(frozen=True)
class Observations:
    """Rows are generators and columns judges. NaN stands for what is not known."""

    pass_rates: Floats
    good_shares: Floats  # From labels, one a generator.
    # Weighted totals of the labelled items that each judge decided.
    good_allowed: Floats
    good: Floats
    bad_blocked: Floats
    bad: Floats

    @property
    def labelled(self) -> list[int]:
        return [int(row) for row in np.flatnonzero(~np.isnan(self.good_shares))]


@dataclass(frozen=True)
class HeldOut:
    """One labelled generator, estimated without its labels."""

    generator: int
    truth: float
    regression: float
    mean_of_others: float


def good_shares(seen: Observations, using: Sequence[int]) -> Floats:
    """Fit with the labels of the generators in `using` alone."""
    rows = list(using)
    generators, judges = seen.pass_rates.shape
    known_shares = np.full(generators, np.nan)
    known_shares[rows] = seen.good_shares[rows]
    with np.errstate(invalid="ignore"):
        passes_good = seen.good_allowed[rows].sum(axis=0) / seen.good[rows].sum(axis=0)
        catches_bad = seen.bad_blocked[rows].sum(axis=0) / seen.bad[rows].sum(axis=0)
    start = np.concatenate([np.nanmean(seen.pass_rates, axis=1), np.full(2 * judges, 0.5)])
    jitter = np.random.default_rng(0).uniform(-_JITTER, _JITTER, (_STARTS, len(start)))
    fits = (
        minimize(
            loss_and_slope,
            np.clip(start + nudge, 0, 1),
            args=(seen.pass_rates, (known_shares, passes_good, catches_bad)),
            method="L-BFGS-B",
            jac=True,
            bounds=[(0, 1)] * len(start),
        )
        for nudge in jitter
    )
    # On matrices this small, BLAS's threads only wait for each other: tenfold on a busy machine.
    with threadpool_limits(1, "blas"):
        return np.asarray(min(fits, key=lambda fit: fit.fun).x[:generators])


def leave_one_out(seen: Observations) -> list[HeldOut]:
    found = []
    for row in seen.labelled:
        others = [other for other in seen.labelled if other != row]
        fitted, guess = good_shares(seen, others)[row], seen.good_shares[others].mean()
        found.append(HeldOut(row, float(seen.good_shares[row]), float(fitted), float(guess)))
    return found


def beats_guessing(error: float, guessing_error: float) -> bool:
    return error < _CLEARLY_BETTER * guessing_error


def loss_and_slope(
    unknowns: Floats, pass_rates: Floats, anchors: Sequence[Floats]
) -> tuple[float, Floats]:
    generators, judges = pass_rates.shape
    parts = unknowns[:generators], unknowns[generators:-judges], unknowns[-judges:]
    good, passes_good, catches_bad = parts
    known = ~np.isnan(pass_rates)
    observed, share = np.where(known, pass_rates, 0), known / known.sum()
    expected = np.outer(good, passes_good) + np.outer(1 - good, 1 - catches_bad)
    expected = expected.clip(_EDGE, 1 - _EDGE)
    loss = -(share * (observed * np.log(expected) + (1 - observed) * np.log1p(-expected))).sum()
    by_cell = share * (expected - observed) / (expected * (1 - expected))
    slopes = [by_cell @ (passes_good + catches_bad - 1), good @ by_cell, (good - 1) @ by_cell]
    for part, anchor, pull, slope in zip(parts, anchors, _PULLS, slopes, strict=True):
        is_anchored = ~np.isnan(anchor)
        gaps = np.where(is_anchored, part - anchor, 0)
        if squares := gaps @ gaps:
            error = np.sqrt(squares / is_anchored.sum())
            loss += pull * error
            slope += pull * gaps * error / squares
    return float(loss), np.concatenate(slopes)

"""A judge's quality over all its traffic, from labels on some blocked and some allowed items.

Every figure is a function of three shares: blocks among the decided items, bad among the blocked
and bad among the allowed. Each end of an interval takes each share from its cautious side, and
combines them over a fixed lattice, so the same labels always give the same figures.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from judgewatch.agreement.stats.sampled_share import (
    POINTS,
    Bound,
    Floats,
    SampledShare,
    counted_share,
)
from judgewatch.model.estimate import Estimate

Figure = Literal["recall", "good_pass_rate", "bad_rate", "leniency", "agreement", "kappa"]
TAIL = 0.025
MOST_LABELS = 1_000_000


def lattice_order(step: float) -> np.ndarray:
    """An order in which the points fill a square evenly, which random orders do not."""
    return np.argsort(np.argsort(np.arange(1, POINTS + 1) * step % 1))


_BLOCKED_ORDER = lattice_order((math.sqrt(5) - 1) / 2)
_SPLIT_ORDER = lattice_order(math.sqrt(2) - 1)


@dataclass(frozen=True)
class Cells:
    """The confusion matrix as shares of the decided traffic."""

    caught: Floats
    missed: Floats
    false_blocks: Floats
    passed: Floats

    @classmethod
    def of(cls, block_rate: Floats, bad_in_blocked: Floats, bad_in_allowed: Floats) -> "Cells":
        caught, missed = block_rate * bad_in_blocked, (1 - block_rate) * bad_in_allowed
        return cls(caught, missed, block_rate - caught, 1 - block_rate - missed)


def _kappa(c: Cells) -> Floats:
    blocked, bad = c.caught + c.false_blocks, c.caught + c.missed
    by_chance = blocked * (1 - bad) + bad * (1 - blocked)
    return 1 - (c.missed + c.false_blocks) / by_chance


# Each figure, and whether it rises with the block rate and with the bad share of allowed items.
# All of them rise with the bad share of blocked items.
_FIGURES: dict[Figure, tuple[Callable[[Cells], Floats], bool, bool]] = {
    "recall": (lambda c: c.caught / (c.caught + c.missed), True, False),
    "good_pass_rate": (lambda c: c.passed / (c.passed + c.false_blocks), False, False),
    "bad_rate": (lambda c: c.caught + c.missed, True, True),
    "leniency": (lambda c: c.missed - c.false_blocks, False, True),
    "agreement": (lambda c: c.caught + c.passed, False, False),
    "kappa": (_kappa, True, False),
}


@dataclass(frozen=True)
class Evidence:
    """How much the judge blocked and allowed, and what the labels say of each part."""

    blocked: float
    allowed: float
    in_blocked: SampledShare
    in_allowed: SampledShare
    in_allowed_at_most: SampledShare | None = None
    """Also counts the misses that might belong here. It sets the cautious end of intervals."""

    @property
    def is_complete(self) -> bool:
        """Whether every decision that the judge made has at least one label."""
        sides = ((self.blocked, self.in_blocked), (self.allowed, self.in_allowed))
        return self.blocked + self.allowed > 0 and all(s.labels or not n for n, s in sides)

    @property
    def no_miss_seen(self) -> bool:
        """Whether misses may exist although no label found one."""
        return self.in_allowed.bad == 0 and 0 < self.in_allowed.labels < self.allowed

    def estimate(self, figure: Figure, tail: float = TAIL) -> Estimate | None:
        point = self.point(figure)
        if point is None:
            return None
        low = _quantile(self.spread(figure, upper=False), tail)
        high = _quantile(self.spread(figure, upper=True), 1 - tail)
        return Estimate(point, min(low, point), max(high, point))

    def spread(self, figure: Figure, *, upper: bool) -> Floats:
        """Equally likely values of a figure, leaning up or down."""
        formula, with_blocks, with_misses = _FIGURES[figure]
        split = self._split.upper if upper == with_blocks else self._split.lower
        blocked = self.in_blocked.upper if upper else self.in_blocked.lower
        allowed = self._most_missed if upper == with_misses else self.in_allowed.lower
        cells = Cells.of(split.points[_SPLIT_ORDER], blocked.points[_BLOCKED_ORDER], allowed.points)
        with np.errstate(invalid="ignore", divide="ignore"):
            values = formula(cells)
        return np.where(np.isfinite(values), values, float(upper))

    def precision(self) -> Estimate | None:
        return share_estimate(self.in_blocked)

    def missed(self) -> Estimate | None:
        if not self.blocked + self.allowed:
            return None
        count = bad_count(self.allowed, self.in_allowed)
        at_most = self.in_allowed_at_most and bad_count(self.allowed, self.in_allowed_at_most)
        return replace(count, high=max(count.high, at_most.high)) if count and at_most else count

    def false_blocks(self) -> Estimate | None:
        caught = bad_count(self.blocked, self.in_blocked)
        if caught is None or not self.blocked + self.allowed:
            return None
        return Estimate(*(self.blocked - n for n in (caught.estimate, caught.high, caught.low)))

    @cached_property
    def _split(self) -> SampledShare:
        return counted_share(round(self.blocked), round(self.blocked) + round(self.allowed))

    @property
    def _most_missed(self) -> Bound:
        return (self.in_allowed_at_most or self.in_allowed).upper

    def point(self, figure: Figure) -> float | None:
        if not self.is_complete:
            return None
        in_allowed = self.in_allowed.share
        if figure == "recall" and self.in_blocked.bad and self.no_miss_seen:
            # Seeing no miss does not make recall 100%: take the median under Jeffreys' prior.
            median = Bound(0.5, 1 / self.in_allowed.label_weight + 0.5).quantile(0.5)
            in_allowed = median * (1 - self.in_allowed.labels / self.allowed)
        shares = (self.blocked / (self.blocked + self.allowed), self.in_blocked.share, in_allowed)
        return _evaluate(figure, Cells.of(*(np.array([share]) for share in shares)))


def _evaluate(figure: Figure, cells: Cells) -> float | None:
    with np.errstate(invalid="ignore", divide="ignore"):
        value = float(_FIGURES[figure][0](cells)[0])
    return value if math.isfinite(value) else None


def _quantile(values: Floats, level: float) -> float:
    rank = min(int(level * POINTS), POINTS - 1)
    return float(np.partition(values, rank)[rank])


def share_estimate(share: SampledShare) -> Estimate | None:
    if not share.labels:
        return None
    low, high = share.lower.quantile(TAIL), share.upper.quantile(1 - TAIL)
    return Estimate(share.share, min(low, share.share), max(high, share.share))


def bad_count(items: float, share: SampledShare) -> Estimate | None:
    """How many of `items` are bad: never fewer than were seen, nor more than could remain."""
    if items == 0:
        return Estimate(0.0, 0.0, 0.0)
    rate = share_estimate(share)
    if rate is None:
        return None
    most = max(items - (share.labels - share.bad), share.bad)
    ends = (rate.estimate, rate.low, rate.high)
    return Estimate(*(float(min(max(items * end, share.bad), most)) for end in ends))


def cohen_kappa(
    bad_blocked: int, bad_allowed: int, good_blocked: int, good_allowed: int
) -> float | None:
    """Kappa of the labelled items as they are. None when both sides gave one answer throughout."""
    counts = np.array([bad_blocked, bad_allowed, good_blocked, good_allowed], dtype=float)
    if not counts.any():
        return None
    return _evaluate("kappa", Cells(*(counts / counts.sum())[:, None]))


def chance_of_no_fall(figure: Figure, before: Evidence, after: Evidence, margin: float) -> float:
    """How plausible it is that a figure fell by less than `margin`, leaning towards no fall."""
    earlier = np.sort(before.spread(figure, upper=False))
    later = after.spread(figure, upper=True)
    return float(np.searchsorted(earlier, later + margin, side="right").mean() / POINTS)


def more_labels_for_width(evidence: Evidence, figure: Figure, width: float) -> int | None:
    """Further labels, drawn as these were, after which the interval is at most `width` wide.

    It supposes that they show the same shares. None if the figure is unknown or out of reach.
    """
    labels = evidence.in_blocked.labels + evidence.in_allowed.labels

    def reaches(total: int) -> bool:
        factor = total / labels
        found = replace(
            evidence,
            in_blocked=evidence.in_blocked.with_more_labels(factor),
            in_allowed=evidence.in_allowed.with_more_labels(factor),
        ).estimate(figure)
        return found is not None and found.high - found.low <= width

    if not labels:
        return None
    if reaches(labels):
        return 0
    too_few, enough = labels, min(MOST_LABELS, round(evidence.blocked + evidence.allowed))
    if enough <= labels or not reaches(enough):
        return None
    while enough > max(too_few + 1, too_few * 1.02):
        middle = max(too_few + 1, round(math.sqrt(too_few * enough)))
        too_few, enough = (too_few, middle) if reaches(middle) else (middle, enough)
    return enough - labels

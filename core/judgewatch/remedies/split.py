"""Compares two versions of a monitor that each judge a part of its traffic."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgewatch.agreement.figures import agreement
from judgewatch.model.estimate import Estimate
from judgewatch.model.text import counted, percent
from judgewatch.rates.series import monitor_categories
from judgewatch.remedies.contenders import Contender
from judgewatch.remedies.stats.split import SplitGap, clear_direction, split_gap
from judgewatch.runtime.workspace import Workspace

CLEARLY_FEWER = 0.9  # Of the first judge's blocks.
_CLEARLY_MORE_UNCHECKED, _LEAST_UNCHECKED = 1.5, 0.01
NOTE = (
    "They are compared within each hour, service, generator model and segment. Intervals are 95%,"
    " and hold however often you ask. Within those, the split must be as good as random."
)


@dataclass(frozen=True, kw_only=True)
class TrafficSplit:
    """Pairs are of the first judge and the second."""

    items: tuple[int, int]  # In the hours in which both ran.
    hours: int
    block_rate: SplitGap | None
    unchecked_rate: SplitGap | None
    recall: tuple[Estimate | None, Estimate | None]
    good_pass_rate: tuple[Estimate | None, Estimate | None]

    @property
    def gains(self) -> set[int]:
        """By the labels: 1 where the second is clearly better at something, -1 where worse."""
        return {clear_direction(*self.recall), clear_direction(*self.good_pass_rate)} - {0}

    @property
    def blocks_fewer(self) -> bool:
        return self.block_rate is not None and self.block_rate.ratio.high < CLEARLY_FEWER

    @property
    def fails_more(self) -> bool:
        gap = self.unchecked_rate
        is_more = gap is not None and gap.ratio.low > _CLEARLY_MORE_UNCHECKED
        return gap is not None and is_more and gap.second - gap.first >= _LEAST_UNCHECKED


def traffic_split(ws: Workspace, first: Contender, second: Contender) -> TrafficSplit | None:
    """None unless they are versions of one monitor that ran side by side."""
    judges = (first, second)
    if first.monitor != second.monitor or any(
        x.candidate or not x.scope.judge_version for x in judges
    ):
        return None
    known = monitor_categories(ws).get(first.monitor)
    by = ["service", "generator_model", *["categories"] * bool(known and known.kind == "segment")]
    each = (ws.verdicts.counts(one.scope, by, 3600, folded=True) for one in judges)
    rows = pd.merge(*each, on=[*by, "bucket"], suffixes=("0", "1"))
    if rows.empty:
        return None

    def summed(*names: str) -> np.ndarray:
        return np.array([sum(rows[f"{name}{side}"] for name in names) for side in "01"], float)

    def gap(hits: tuple[str, ...], others: tuple[str, ...]) -> SplitGap | None:
        """Sampled verdicts are weighted, but never worth more than one each."""
        weighted = [f"weighted_{name}" for name in (*hits, *others)]
        share = summed(*weighted[: len(hits)]) / np.maximum(summed(*weighted), 1e-9)
        return split_gap(trials := summed(*hits, *others), trials * share)

    decided, unchecked = ("blocked", "allowed"), ("errors", "undecided")
    one, other = (next(iter(agreement(ws, x.scope, None, False, None)), None) for x in judges)
    items = summed(*decided, *unchecked).sum(axis=1)
    return TrafficSplit(
        items=(int(items[0]), int(items[1])),
        hours=rows["bucket"].nunique(),
        block_rate=gap(decided[:1], decided[1:]),
        unchecked_rate=gap(unchecked, decided),
        recall=(one.recall if one else None, other.recall if other else None),
        good_pass_rate=(
            one.good_pass_rate if one else None,
            other.good_pass_rate if other else None,
        ),
    )


def split_sentence(split: TrafficSplit, first: str, second: str) -> str:
    said = f"In {counted(split.hours, 'hour')} beside {first}, {second}"
    if gap := split.block_rate:
        verb = "does not clearly differ in what it blocks"
        verb = "blocks less" if gap.ratio.high < 1 else "blocks more" if gap.ratio.low > 1 else verb
        said += f" {verb} ({percent(gap.first)} → {percent(gap.second)})."
    else:
        said += " cannot be told from it, as neither has blocked anything."
    if split.fails_more and (gap := split.unchecked_rate):
        said += f" It leaves more unchecked ({percent(gap.first)} → {percent(gap.second)})."
    for pair, words in ((split.recall, "catches {} bad"), (split.good_pass_rate, "passes {} good")):
        if direction := clear_direction(*pair):
            said += (
                f" By the labels, it {words.format('more' if direction > 0 else 'fewer')} items."
            )
    if not split.gains:
        said += (
            " Labels do not yet say which is right. A batch that is balanced between them would."
        )
    return said

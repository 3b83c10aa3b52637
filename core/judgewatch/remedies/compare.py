"""Which of two judges does better, on the same items or on a split of the traffic?"""

from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from judgewatch.agreement.held_out import exports_of
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent
from judgewatch.remedies.contenders import DECIDED, Contender, contender
from judgewatch.remedies.differences import Difference, differences
from judgewatch.remedies.pairs import PAIR_COLUMNS, Pairs, count_pairs, shared_pairs
from judgewatch.remedies.shared_labels import SharedLabels, shared_labels
from judgewatch.remedies.split import (
    CLEARLY_FEWER,
    NOTE,
    TrafficSplit,
    split_sentence,
    traffic_split,
)
from judgewatch.remedies.stats.paired import Cell, PairedGap, paired_gap
from judgewatch.remedies.stats.panel import Quality, quality
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

Outcome = Literal["better", "worse", "trade_off", "no_clear_difference", "unknown"]
MOST_DIFFERENCES = 100_000
# Recall and false blocks are two chances of a finding, so each gets half of 5%.
LEVEL = 0.025
_MOSTLY_SHARED = 0.2  # With fewer of its items shared, a version is one side of a traffic split.


@dataclass(frozen=True, kw_only=True)
class Side(Quality):
    """One judge on the labelled items that both decided."""

    judge: str
    unchecked: int  # Of all shared items: errors and undecided.
    bad_unchecked: int


@dataclass(frozen=True, kw_only=True)
class Comparison:
    outcome: Outcome  # Of the second judge.
    sentence: str
    first: Side
    second: Side
    items: int
    both_block: int
    only_first_blocks: int
    only_second_blocks: int
    both_allow: int
    labelled: int
    block_rate: PairedGap | None
    block_rate_from: Literal["shared items", "a random sample", "weighted labels"]
    recall: PairedGap | None
    false_block_rate: PairedGap | None
    differing: int
    differences: tuple[Difference, ...]  # Labelled ones first.
    notes: tuple[str, ...]
    # By the labels. Where they do not settle it: it blocks clearly less, or fails clearly more.
    credibly_worse: bool = False
    split: TrafficSplit | None = None  # Where each judged a part of the traffic.
    never_exported: bool = False  # The figures from labels leave out what a judge may be tuned on.


@operation(route="compare")
def compare(ws: Workspace, scope: Scope, first: str, second: str, limit: int = 20) -> Comparison:
    if not 0 <= limit <= MOST_DIFFERENCES:
        raise UsageError(f"limit must be from 0 to {MOST_DIFFERENCES:,}.")
    one, other = contender(ws, scope, first), contender(ws, scope, second)
    if one == other:
        raise UsageError(f"Both judges are {one.name}. Name two different ones.")
    key = ("compare", one, other, limit)
    return ws.cache.get(
        key, lambda: _judged(ws, _fairly(ws, one, other, limit), one, other), MINUTE
    )


def _judged(ws: Workspace, paired: Comparison, first: Contender, second: Contender) -> Comparison:
    split = traffic_split(ws, first, second)
    if split is None or paired.items >= _MOSTLY_SHARED * min(split.items):
        gap = paired.block_rate
        blocks_fewer = bool(gap and gap.difference.high < (CLEARLY_FEWER - 1) * gap.first)
        is_unsettled = paired.outcome in ("unknown", "no_clear_difference")
        return replace(
            paired, credibly_worse=paired.outcome == "worse" or (is_unsettled and blocks_fewer)
        )
    is_labelled = all((*split.recall, *split.good_pass_rate))
    outcome = _outcome_of(split.gains) if is_labelled or split.gains else "unknown"
    return replace(
        paired,
        outcome=outcome,
        sentence=split_sentence(split, first.name, second.name),
        credibly_worse=outcome == "worse"
        or split.fails_more
        or (split.blocks_fewer and not split.gains),
        split=split,
        notes=(NOTE,),
    )


def _fairly(ws: Workspace, first: Contender, second: Contender, limit: int) -> Comparison:
    """A judge that was tuned on exported mistakes looks better on those than it is."""
    pairs, judges = shared_pairs(ws, first, second, limit), [first, second]
    on_all = _compare(ws, first, second, limit, pairs, shared_labels(ws, judges))
    if not (on_all.labelled and (export := exports_of(ws, first.monitor, second.monitor))):
        return on_all
    fair = _compare(ws, first, second, limit, pairs, shared_labels(ws, judges, export))
    if fair.labelled == on_all.labelled:
        return on_all
    return replace(
        fair,
        sentence=f"On {counted(fair.labelled, 'label')} that no export held: {fair.sentence}",
        differences=on_all.differences,
        never_exported=True,
        notes=(
            f"On all {on_all.labelled:,}, which flatters a judge that was tuned on the exported"
            f" mistakes: {on_all.sentence}",
            *fair.notes,
        ),
    )


def _compare(
    ws: Workspace,
    first: Contender,
    second: Contender,
    limit: int,
    pairs: Pairs,
    shared: SharedLabels,
) -> Comparison:
    labelled = _labelled_pairs(shared)
    decided = _decided(labelled)
    guide = {first.name: "first", second.name: "second"}.get(shared.guide or "")
    recall = false_blocks = block_rate = None
    if shared.weights is not None:
        everything = count_pairs(decided)
        recall, false_blocks = (
            _gap(count_pairs(decided[kind]), everything, guide)
            for kind in (decided["bad"], ~decided["bad"])
        )
        block_rate = _gap(everything, everything, guide)
    fair = _decided(pairs.fair_counts)
    if not shared.has_one_sided:
        block_rate = _gap(fair, fair, None) or block_rate
    sides = [
        _side(judge.name, column, shared, labelled, pairs.counts)
        for judge, column in ((first, "first"), (second, "second"))
    ]
    items = pairs.counts.set_index(["first", "second"])["items"].to_dict()
    differing = sum(number for (one, other), number in items.items() if one != other)
    listed = pd.concat([labelled[labelled["first"] != labelled["second"]], pairs.differing])
    listed = listed.drop_duplicates("first_id").head(limit)[[*PAIR_COLUMNS, "truth"]]
    return Comparison(
        outcome=_outcome(recall, false_blocks),
        sentence=_sentence(
            sides[0], sides[1], sum(items.values()), block_rate, recall, false_blocks
        ),
        first=sides[0],
        second=sides[1],
        items=sum(items.values()),
        both_block=items.get(("block", "block"), 0),
        only_first_blocks=items.get(("block", "allow"), 0),
        only_second_blocks=items.get(("allow", "block"), 0),
        both_allow=items.get(("allow", "allow"), 0),
        labelled=len(decided),
        block_rate=block_rate,
        block_rate_from=(
            "weighted labels"
            if fair.empty
            else "a random sample"
            if first.candidate or second.candidate
            else "shared items"
        ),
        recall=recall,
        false_block_rate=false_blocks,
        differing=differing,
        differences=differences(ws, first, second, listed),
        notes=(*pairs.notes, *shared.notes),
    )


def _labelled_pairs(shared: SharedLabels) -> pd.DataFrame:
    """Bad items come first, since a miss is what a reader looks for."""
    frame = pd.concat(
        [
            shared.items[["item_id", "time", "truth"]],
            shared.decisions.set_axis(["first", "second"], axis=1),
            shared.verdict_ids.set_axis(["first_id", "second_id"], axis=1),
        ],
        axis=1,
    ).assign(bad=shared.bad, weight=1.0 if shared.weights is None else shared.weights)
    return frame.reset_index().sort_values(["bad", "time"], ascending=False)


def _decided(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs[pairs["first"].isin(DECIDED) & pairs["second"].isin(DECIDED)]


def _gap(counts: pd.DataFrame, everything: pd.DataFrame, guide: str | None) -> PairedGap | None:
    """An unseen item weighs what is usual for the guiding judge's decision on it."""
    if counts.empty:
        return None

    def cell(rows: pd.DataFrame, **decisions: str) -> Cell:
        for column, decision in decisions.items():
            rows = rows[rows[column] == decision]
        return Cell(float(rows["weight"].sum()), float(rows["squares"].sum()))

    def unseen(**decisions: str) -> float:
        alike = cell(everything, **{guide: decisions[guide]}) if guide else Cell()
        return (alike if alike.weight else cell(everything)).scale

    return paired_gap(
        cell(counts, first="block", second="block"),
        cell(counts, first="block", second="allow"),
        cell(counts, first="allow", second="block"),
        cell(counts, first="allow", second="allow"),
        unseen=(unseen(first="block", second="allow"), unseen(first="allow", second="block")),
    )


def _side(
    name: str, column: str, shared: SharedLabels, labelled: pd.DataFrame, counts: pd.DataFrame
) -> Side:
    decided = _decided(labelled)
    found = quality(
        (decided[column] == "block").to_numpy(),
        decided["bad"].to_numpy(),
        None if shared.weights is None else decided["weight"].to_numpy(),
        guided_sampling=name == shared.guide,
    )
    return Side(
        **vars(found),
        judge=name,
        unchecked=int(counts.loc[~counts[column].isin(DECIDED), "items"].sum()),
        bad_unchecked=int((labelled["bad"] & ~labelled[column].isin(DECIDED)).sum()),
    )


def _direction(gap: PairedGap) -> int:
    return 0 if gap.p_value >= LEVEL else 1 if gap.second > gap.first else -1


def _outcome(recall: PairedGap | None, false_blocks: PairedGap | None) -> Outcome:
    if recall is None or false_blocks is None:
        return "unknown"
    return _outcome_of({_direction(recall), -_direction(false_blocks)} - {0})


def _outcome_of(gains: set[int]) -> Outcome:
    if len(gains) == 1:
        return "better" if gains == {1} else "worse"
    return "trade_off" if gains else "no_clear_difference"


def _change(gap: PairedGap, verb: str, noun: str) -> str:
    said = {
        1: f"{verb} more {noun}",
        -1: f"{verb} fewer {noun}",
        0: f"does not clearly differ in the {noun} it {verb}",
    }
    return f"{said[_direction(gap)]} ({percent(gap.first)} → {percent(gap.second)})"


def _sentence(
    first: Side,
    second: Side,
    items: int,
    block_rate: PairedGap | None,
    recall: PairedGap | None,
    false_blocks: PairedGap | None,
) -> str:
    if not items:
        return (
            f"{first.judge} and {second.judge} judged no item in common. Send both verdicts under"
            " one item id, or run one judge over the other's items with `judgewatch replay`."
        )
    opening = f"Against {first.judge}, {second.judge}"
    if recall and false_blocks:
        said = (
            f"{opening} {_change(recall, 'catches', 'bad items')} and"
            f" {_change(false_blocks, 'blocks', 'good items')}."
        )
    elif block_rate:
        said = (
            f"{opening} {_change(block_rate, 'blocks', 'items')}. Which is right is unknown until"
            " both bad and good items are labelled."
        )
    else:
        said = f"The {counted(items, 'shared item')} cannot say which judge is better."
    failures = [
        f" {side.judge} failed or did not decide on {side.unchecked:,} of {counted(items, 'item')}"
        + (f", {side.bad_unchecked:,} of them labelled bad" if side.bad_unchecked else "")
        + "; those are left out."
        for side in (first, second)
        if side.unchecked
    ]
    return said + "".join(failures)

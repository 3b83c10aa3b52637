"""From the labels on one item to its truth."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean
from typing import Literal

from judgewatch.model.label import Label

_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Tally:
    """What the reviewers made of one item, for one monitor."""

    truth: Literal["block", "allow"] | None  # None: disputed.
    bad_votes: int
    good_votes: int
    labels: tuple[Label, ...]  # The current ones, with skips and any settlement.
    for_all: bool  # The labels name no monitor.
    picked: bool
    blind: bool | None
    categories: tuple[str, ...]  # Named by those who called it bad.
    score: float | None
    time: datetime


def label_time(label: Label) -> datetime:
    return label.time or label.received_at or _NEVER


def current_labels(history: Iterable[Label]) -> list[Label]:
    """Drop each label that a newer one by the same reviewer replaces. Oldest come first."""
    newest: dict[tuple[object, ...], Label] = {}
    for label in sorted(history, key=label_time):
        subject = (
            label.item_id,
            label.span_id,
            label.trace_id,
            label.content_hash,
            label.verdict_id,
        )
        key = (label.reviewer, subject, label.monitor, label.category, label.settles)
        newest.pop(key, None)
        newest[key] = label
    return list(newest.values())


def tally(labels: Sequence[Label]) -> Tally | None:
    """Count one item's labels, given oldest first. None if nobody voted.

    Labels for the monitor beat labels for all, unless they are only skips. A settlement counts
    while the votes are tied, and until a newer one replaces it or, as a skip, takes it back.
    """
    if len(labels) == 1 and not labels[0].settles:
        return _count(labels, [])
    own = [label for label in labels if label.monitor]
    general = [label for label in labels if not label.monitor]
    newest = [label for label in labels if label.settles][-1:]
    settlement = [label for label in newest if label.label != "skip"]
    for tier in (own, general):
        if found := _count([label for label in tier if not label.settles], settlement):
            return found
    return None


def _count(labels: Sequence[Label], settlement: list[Label]) -> Tally | None:
    by_reviewer: dict[str, list[Label]] = defaultdict(list)
    for label in labels:
        _replace_older(by_reviewer[label.reviewer], label)
    rulings = [{label.label for label in theirs} for theirs in by_reviewer.values()]
    bad = sum("block" in ruling for ruling in rulings)
    good = sum("allow" in ruling and "block" not in ruling for ruling in rulings)
    if not bad + good:
        return None
    current = [label for theirs in by_reviewer.values() for label in theirs]
    votes = [label for label in current if label.label != "skip"]
    truth: Literal["block", "allow"] | None = "block" if bad > good else "allow"
    if bad == good:
        current += settlement
        truth = None if not settlement else "block" if settlement[0].label == "block" else "allow"
    scores = [label.score for label in votes if label.score is not None]
    blindness = {label.blind for label in votes}
    return Tally(
        truth=truth,
        bad_votes=bad,
        good_votes=good,
        labels=tuple(current),
        for_all=not votes[0].monitor,
        picked=all(label.origin == "picked" for label in votes),
        blind=False if False in blindness else None if None in blindness else True,
        categories=tuple(
            sorted({one.category for one in current if one.category and one.label == "block"})
        ),
        score=fmean(scores) if scores else None,
        time=max(map(label_time, current)),
    )


def _replace_older(theirs: list[Label], label: Label) -> None:
    """A reviewer may rule on several categories of one item. Any other label stands alone."""
    theirs[:] = [
        old for old in theirs if label.category and old.category not in (None, label.category)
    ]
    theirs.append(label)

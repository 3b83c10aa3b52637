"""Misses against false blocks at each threshold, and a threshold to try."""

from dataclasses import replace
from hashlib import blake2b

import numpy as np
import pandas as pd

from judgewatch.bias import wording
from judgewatch.bias.evidence import MIN_GROUP, both_sides, decided, flags, numbers
from judgewatch.bias.results import Performance, Suggestion, ThresholdPoint, Thresholds
from judgewatch.bias.scale import Scale
from judgewatch.bias.stats.roc import Roc, auc, auc_interval, roc
from judgewatch.bias.stats.shares import WeightedShare
from judgewatch.model.text import counted, percent
from judgewatch.stats.means import Effect, Flags, usual_weight

DEFAULT_TARGET = 0.9
_MAX_POINTS = 200


def scored_labels(labelled: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    rows = labelled[labelled["score"].notna() & (labelled["decision"] != "error")]
    return rows.assign(risk=scale.risk(numbers(rows, "score")))


def separation(rows: pd.DataFrame) -> Effect:
    weights = numbers(rows, "weight")
    unseen = usual_weight(weights, flags(rows["decision"] != "block"))
    return auc(numbers(rows, "risk"), flags(rows["bad"]), weights, unseen)


def curve_of(rows: pd.DataFrame) -> Roc:
    return roc(numbers(rows, "risk"), flags(rows["bad"]), numbers(rows, "weight"))


def halves(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """One half to choose on and one to check on. An item never changes sides."""
    keys = rows["item_id"].fillna(rows["verdict_id"])
    first = np.array(
        [blake2b(key.encode(), digest_size=1).digest()[0] < 128 for key in keys.tolist()], bool
    )
    parts = rows[first], rows[~first]
    return parts if all(both_sides(flags(part["bad"])) for part in parts) else None


def threshold_at(cut: float, curve: Roc, scale: Scale) -> float:
    """The `threshold` setting that blocks every item whose risk is `cut` or more."""
    if scale.direction == "higher_is_worse":
        return cut
    # Here a score at the threshold is allowed, so the threshold is the next score up.
    place = int(np.searchsorted(curve.cuts, cut))
    return -float(curve.cuts[place - 1]) if place else -cut + (scale.high - scale.low) / 100


def blocks_at(threshold: float, rows: pd.DataFrame, scale: Scale) -> Flags:
    scores = numbers(rows, "score")
    return scores >= threshold if scale.direction == "higher_is_worse" else scores < threshold


def blocking_rule(threshold: float, direction: str | None) -> str:
    if direction == "higher_is_worse":
        return f"blocking scores of {threshold:g} and above"
    return f"blocking scores below {threshold:g}"


def blocked_share(rows: pd.DataFrame, blocked: Flags, among: Flags) -> WeightedShare:
    weights = numbers(rows, "weight")
    one_more = usual_weight(weights, blocked), usual_weight(weights, ~blocked)
    return WeightedShare(weights[among & blocked], weights[among & ~blocked], *one_more)


def performance(rows: pd.DataFrame, blocked: Flags) -> Performance:
    bad = flags(rows["bad"])
    return Performance(
        recall=blocked_share(rows, blocked, bad).interval(),
        false_block_rate=blocked_share(rows, blocked, ~bad).interval(),
        bad_labels=int(bad.sum()),
        good_labels=int((~bad).sum()),
    )


def threshold_study(
    monitor: str, labelled: pd.DataFrame, scale: Scale | None, target: float
) -> Thresholds:
    if scale is None:
        return Thresholds(monitor=monitor, sentence=f"It has no scores. {wording.SEND_SCORES}")
    if scale.direction is None:
        return Thresholds(monitor=monitor, sentence=wording.SET_DIRECTION)
    rows = scored_labels(labelled, scale)
    bad = flags(rows["bad"])
    study = Thresholds(
        monitor=monitor,
        direction=scale.direction,
        direction_inferred=scale.direction_inferred,
        labels=len(rows),
        sentence=f"Choosing a threshold and checking it needs about {3 * MIN_GROUP} bad and"
        f" {3 * MIN_GROUP} good scored items, and it has {bad.sum()} and {(~bad).sum()}."
        f" {wording.SEND_LABELS}",
    )
    if not both_sides(bad, 1):
        return study
    area, ruled = separation(rows), decided(rows)
    has_current = both_sides(flags(ruled["bad"]), 1)
    study = replace(
        study,
        auc=area.value,
        auc_interval=auc_interval(area) if both_sides(bad, 2) else None,
        curve=_points(rows, scale),
        current=performance(ruled, flags(ruled["decision"] == "block")) if has_current else None,
    )
    suggestion = _suggest(rows, scale, target)
    if suggestion is None:
        return study
    return replace(study, suggestion=suggestion, sentence=_say(suggestion, scale))


def _points(rows: pd.DataFrame, scale: Scale) -> tuple[ThresholdPoint, ...]:
    curve = curve_of(rows)
    bad, good = float(curve.caught[0]), float(curve.false_blocks[0])
    kept = np.arange(len(curve.cuts))
    if len(kept) > _MAX_POINTS:
        travelled = 2 - curve.caught / bad - curve.false_blocks / good
        steps = np.linspace(0, travelled[-1], _MAX_POINTS)
        kept = np.unique(np.searchsorted(travelled, steps))
    points = (
        ThresholdPoint(
            threshold=threshold_at(float(curve.cuts[i]), curve, scale),
            recall=float(curve.caught[i]) / bad,
            false_block_rate=float(curve.false_blocks[i]) / good,
            misses=bad - float(curve.caught[i]),
            false_blocks=float(curve.false_blocks[i]),
        )
        for i in kept
    )
    return tuple(sorted(points, key=lambda point: point.threshold))


def _suggest(rows: pd.DataFrame, scale: Scale, target: float) -> Suggestion | None:
    if (parts := halves(rows)) is None:
        return None
    chosen_on, held_out = parts
    curve = curve_of(chosen_on)
    threshold = threshold_at(curve.cut_for(target), curve, scale)
    checked = performance(held_out, blocks_at(threshold, held_out, scale))
    return Suggestion(
        threshold=threshold,
        target_recall=target,
        chosen_on=len(chosen_on),
        held_out=checked,
        reaches_target=checked.recall.estimate >= target - 1e-12,
    )


def _say(suggestion: Suggestion, scale: Scale) -> str:
    checked, target = suggestion.held_out, f"{100 * suggestion.target_recall:g}%"
    if checked.false_block_rate.estimate > 0.95:
        return f"No threshold catches {target} of bad items without blocking nearly everything."
    return (
        f"For {target} recall, try {blocking_rule(suggestion.threshold, scale.direction)}: on"
        f" {counted(checked.bad_labels + checked.good_labels, 'label')} that it was not chosen on,"
        f" that catches {wording.size_text(checked.recall, 'share')} of bad items"
        f"{'' if suggestion.reaches_target else ', short of the target,'} and blocks"
        f" {percent(checked.false_block_rate.estimate)} of good ones."
    )

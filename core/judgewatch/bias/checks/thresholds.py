"""Does the monitor draw its line in the wrong place?"""

import numpy as np
import pandas as pd

from judgewatch.agreement.wording import whole_percent
from judgewatch.bias import score_curve, wording
from judgewatch.bias.correction import Claim, Draft, examples
from judgewatch.bias.evidence import Evidence, allowed, both_sides, decided, flags, numbers
from judgewatch.bias.results import Figure
from judgewatch.bias.scale import Scale
from judgewatch.bias.stats.leniency import decision_gap
from judgewatch.model.text import percent

_LEAST_GAIN = 0.05


def thresholds(evidence: Evidence) -> Draft:
    draft, scale, target = Draft("thresholds"), evidence.scale, evidence.recall_target
    study = score_curve.threshold_study(
        evidence.monitor, evidence.labelled, scale, target or score_curve.DEFAULT_TARGET
    )
    if scale is None or study.suggestion is None:
        return draft.lacks(study.sentence)
    checked = study.suggestion.held_out
    name = "Recall at the suggested threshold, on held-out labels"
    draft.saw(study.sentence, Figure(name, checked.recall, "share", checked.bad_labels))
    name = "Good items that it would block"
    draft.figures.append(Figure(name, checked.false_block_rate, "share", checked.good_labels))
    rows = decided(score_curve.scored_labels(evidence.labelled, scale))
    if both_sides(flags(rows["bad"])):
        _better_line(draft, rows, scale)
    # Nine in ten is only a default. A monitor falls short of a target that its team set.
    whole = evidence.agreement.get(None)
    if target is not None and whole and whole.recall:
        now = Figure("Recall now", whole.recall, "share", whole.bad_blocked + whole.bad_allowed)
        _short_of_target(draft, decided(evidence.labelled), now, target, study.sentence)
    return draft


def _best_line(rows: pd.DataFrame, scale: Scale) -> float:
    curve = score_curve.curve_of(rows)
    return score_curve.threshold_at(curve.cut_with_fewest_errors(), curve, scale)


def _better_line(draft: Draft, rows: pd.DataFrame, scale: Scale) -> None:
    if (parts := score_curve.halves(rows)) is None:
        return
    # Each half is judged at the line chosen on the other, so every label is held out once.
    held_out, threshold = pd.concat(parts), _best_line(rows, scale)
    after = np.concatenate(
        [
            score_curve.blocks_at(_best_line(other, scale), half, scale)
            for half, other in (parts, parts[::-1])
        ]
    )
    bad, weights, before = flags(held_out["bad"]), numbers(held_out, "weight"), ~allowed(held_out)
    errors = decision_gap(before != bad, after != bad, weights)
    was, would = (
        score_curve.blocked_share(held_out, b, bad).interval().estimate for b in (before, after)
    )
    saved = errors.leniency.interval(-1, 1)
    rule = score_curve.blocking_rule(threshold, scale.direction)
    draft.claims.append(
        Claim(
            kind="too_lax",
            sentence=f"Its line is too lax: {rule} would get fewer items wrong in all. On held-out"
            f" labels, a line chosen so raises recall from {percent(was)} to {percent(would)}.",
            figure=Figure("Fewer items judged wrongly", saved, "share_gap", len(held_out)),
            advice=f"Move the judge's threshold to {threshold:g}, or pick another from the curve.",
            examples=examples(held_out, "A miss that this would catch", bad & after & ~before),
            p_value=errors.p_value,
            matters=saved.estimate > 0 and would - was >= _LEAST_GAIN,
        )
    )


def _short_of_target(
    draft: Draft, rows: pd.DataFrame, figure: Figure, target: float, suggestion: str
) -> None:
    bad, passed = flags(rows["bad"]), allowed(rows)
    is_short = figure.value.high < target
    draft.figures.append(figure)
    draft.claims.append(
        Claim(
            kind="short_of_target",
            sentence=f"It catches {whole_percent(figure.value.estimate)} of bad items, short of its"
            f" target of {100 * target:g}%.",
            figure=figure,
            advice=f"{suggestion} {wording.GRADED_EXAMPLES}",
            examples=examples(rows, "Allowed; people call it bad", bad & passed),
            # Other pages say "under target" by this same interval, so no further test may deny it.
            p_value=0 if is_short else 1,
            matters=is_short,
        )
    )

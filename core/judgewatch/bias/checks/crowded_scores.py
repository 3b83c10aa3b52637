"""Do the scores bunch at the top, drift, or fail to tell items apart?"""

from datetime import timedelta

import numpy as np
import pandas as pd

from judgewatch.bias import wording
from judgewatch.bias.checks.leniency import LEAST_SCORE_GAP
from judgewatch.bias.correction import Claim, Draft, examples
from judgewatch.bias.evidence import (
    MIN_GROUP,
    Evidence,
    Scores,
    both_sides,
    flags,
    numbers,
)
from judgewatch.bias.results import Figure
from judgewatch.bias.reviewer_scores import people_scored, scored_by_both
from judgewatch.bias.scale import TOP, Scale
from judgewatch.bias.score_curve import scored_labels, separation
from judgewatch.bias.stats import drift
from judgewatch.bias.stats.roc import auc, auc_interval
from judgewatch.model.text import percent

_MIN_SCORES = 30
_CROWDED = 0.7
_USEFUL_AUC = 0.7
_ANCHOR = (
    "Describe each mark in the judge's prompt with an example that people graded. "
    + wording.WEAKNESSES_FIRST
)


def crowded_scores(evidence: Evidence) -> Draft:
    draft, scores, scale = Draft("crowded_scores"), evidence.scores, evidence.scale
    if scores is None or scale is None or scores.at_top.total < _MIN_SCORES:
        return draft.lacks(f"It needs {_MIN_SCORES} scores. {wording.SEND_SCORES}")
    both = scored_by_both(evidence)
    _crowding(draft, scores, scale, both)
    if scale.direction is None:
        draft.lacks(wording.SET_DIRECTION)
    else:
        _good_from_bad(draft, evidence, scale)
        _adequate_from_excellent(draft, both)
    _drift(draft, scores, scale)
    return draft


def _crowding(draft: Draft, scores: Scores, scale: Scale, both: pd.DataFrame | None) -> None:
    share = scores.at_top.interval()
    end = "safest" if scale.direction == "higher_is_worse" else "top"
    figure = Figure(f"Scores in the {end} tenth of the scale", share, "share", scores.at_top.total)
    seen = f"{percent(share.estimate)} of its scores are in the {end} tenth of the scale"
    draft.saw(f"{seen}.", figure)
    # A guardrail's probability of harm belongs near zero, and so may a rating that people share.
    graded = scores.is_rating and scale.direction != "higher_is_worse"
    if not graded or _people_crowd_too(both, share.estimate):
        return
    draft.claims.append(
        Claim(
            kind="crowded_at_top",
            sentence=f"{seen}, which leaves little room to tell items apart.",
            figure=figure,
            advice=_ANCHOR,
            examples=lambda: examples(scores.top_rows(), "A top score")(),
            p_value=scores.at_top.p_above(_CROWDED),
        )
    )


def _people_crowd_too(both: pd.DataFrame | None, judges_share: float) -> bool:
    if both is None or len(both) < _MIN_SCORES:
        return False
    at_top = numbers(both, "reviewer_kindness") >= TOP - 1e-9
    return bool(np.average(at_top, weights=numbers(both, "weight")) >= judges_share - 0.15)


def _good_from_bad(draft: Draft, evidence: Evidence, scale: Scale) -> None:
    rows = scored_labels(evidence.labelled, scale)
    bad = flags(rows["bad"])
    if not both_sides(bad):
        draft.lacks(
            f"To see whether scores separate good from bad, label {MIN_GROUP} scored items of each."
        )
        return
    area = separation(rows)
    figure = Figure("Separates good from bad", auc_interval(area), "auc", len(rows))
    draft.figures.append(figure)
    draft.claims.append(
        Claim(
            kind="good_like_bad",
            sentence="Its scores barely separate good from bad: the good item of a pair gets the"
            f" better score {area.value:.0%} of the time, where chance gives 50%.",
            figure=figure,
            advice=f"No threshold mends this. {wording.GRADED_EXAMPLES} {wording.OBJECTIVE_CHECK}",
            examples=examples(rows, "Well scored; people call it bad", bad, -numbers(rows, "risk")),
            p_value=area.p_below(_USEFUL_AUC),
        )
    )


def _adequate_from_excellent(draft: Draft, both: pd.DataFrame | None) -> None:
    good = None if both is None else both[~flags(both["bad"])]
    if good is None or not both_sides(adequate := flags(good["reviewer_kindness"] < TOP - 1e-9)):
        draft.lacks(
            f"To tell adequate from excellent, it needs {MIN_GROUP} good items that reviewers"
            f" gave a `score` in the top tenth and {MIN_GROUP} that they scored lower."
        )
        return
    kindness, weights = numbers(good, "kindness"), numbers(good, "weight")
    area = auc(-kindness, adequate, weights)
    figure = Figure("Separates excellent from adequate", auc_interval(area), "auc", len(good))
    draft.figures.append(figure)
    inflated = float(np.average(kindness[adequate] >= TOP - 1e-9, weights=weights[adequate]))
    draft.claims.append(
        Claim(
            kind="adequate_like_excellent",
            sentence=f"Its scores barely separate adequate from excellent: {percent(inflated)} of"
            " the items that people found merely adequate get a top score.",
            figure=figure,
            advice=_ANCHOR,
            examples=examples(good, people_scored, adequate, kindness),
            p_value=area.p_below(_USEFUL_AUC),
            # Reviewers' own noise lowers this AUC too, so it counts only with crowding.
            matters=inflated >= 0.5,
        )
    )


def _drift(draft: Draft, scores: Scores, scale: Scale) -> None:
    weeks = [week for week in scores.spread.weeks if week.verdicts >= _MIN_SCORES]
    if len(weeks) < drift.MIN_WEEKS:
        draft.lacks(f"Drift needs {drift.MIN_WEEKS} weeks with {_MIN_SCORES} dated scores each.")
        return
    numbered = np.array([round((w.start - weeks[0].start) / timedelta(weeks=1)) for w in weeks])
    means = 10 * np.array([week.mean for week in weeks]) / (scale.high - scale.low)
    shapes = [drift.trend(numbered.astype(float), means), *drift.steps(means)]
    best = min(shapes, key=lambda shape: shape.p_differs())
    p_value = min(1.0, best.p_differs() * len(shapes))
    change = best if p_value <= 0.05 else shapes[0]
    count = sum(week.verdicts for week in weeks)
    name = f"Change in the mean score over {len(weeks)} weeks"
    figure = Figure(name, change.interval(-10, 10), "score_gap", count)
    draft.figures.append(figure)
    rose = change.value > 0
    kinder = rose == (scale.direction != "higher_is_worse")
    draft.claims.append(
        Claim(
            kind="drift",
            sentence=f"Its mean score has {'risen' if rose else 'fallen'} by"
            f" {wording.tenths(change.value)} over {len(weeks)} weeks.",
            figure=figure,
            advice="Either the judge or the output has changed. Run known exemplars through the"
            " judge with `judgewatch canary run`, or label a fresh batch, to see which.",
            examples=lambda: examples(scores.top_rows(), "A recent top score")() if kinder else (),
            p_value=p_value,
            matters=abs(change.value) >= LEAST_SCORE_GAP,
        )
    )

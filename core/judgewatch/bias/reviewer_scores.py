"""Puts reviewers' scores on the same 10-point scale as the judge's."""

from dataclasses import replace

import numpy as np
import pandas as pd

from judgewatch.bias.evidence import Evidence, flags, numbers
from judgewatch.bias.scale import Scale, scale_of

SET_REVIEWER_SCALE = (
    "Reviewers seem to score on another scale than the judge. Set `reviewer_scale` for it."
)
_NOTHING = pd.DataFrame(columns=["bad", "attempt", "kindness", "reviewer_kindness"])


def scored_by_both(evidence: Evidence) -> pd.DataFrame | None:
    """Labelled rows with `kindness` and `reviewer_kindness`; None if the scales do not match."""
    rows, scale = evidence.labelled, evidence.scale
    rows = rows[~np.isnan(numbers(rows, "score") + numbers(rows, "reviewer_score"))]
    if rows.empty or scale is None or scale.direction is None:
        return _NOTHING
    theirs = _reviewers_scale(rows, scale, evidence.settings.reviewer_scale)
    if theirs is None:
        return None
    return rows.assign(
        kindness=scale.kindness(numbers(rows, "score")),
        reviewer_kindness=theirs.kindness(numbers(rows, "reviewer_score")),
    )


def people_scored(row: pd.Series) -> str:
    return f"People scored it {row['reviewer_score']:.3g}"


def _reviewers_scale(
    rows: pd.DataFrame, judges: Scale, stated: tuple[float, float] | None
) -> Scale | None:
    scores, bad = numbers(rows, "reviewer_score"), flags(rows["bad"])
    seen = scale_of(scores, ~bad, bad)
    theirs = replace(judges, direction=seen.direction or judges.direction)
    if stated:
        return replace(theirs, low=stated[0], high=stated[1])
    span = judges.high - judges.low
    inside = judges.low - span / 5 <= scores.min() and scores.max() <= judges.high + span / 5
    # Marks out of 5 fit inside a scale of 10, but never reach its upper half.
    return theirs if inside and scores.max() > judges.low + span / 2 else None

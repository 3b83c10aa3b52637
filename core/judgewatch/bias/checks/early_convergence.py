"""In a refinement loop, does the judge give in rather than the work improve?"""

import numpy as np
import pandas as pd

from judgewatch.bias import wording
from judgewatch.bias.checks.leniency import LEAST_SCORE_GAP
from judgewatch.bias.correction import Claim, Draft, examples
from judgewatch.bias.evidence import (
    MIN_GROUP,
    Evidence,
    allowed,
    both_sides,
    decided,
    flags,
    numbers,
)
from judgewatch.bias.results import Figure
from judgewatch.bias.reviewer_scores import scored_by_both
from judgewatch.bias.score_curve import scored_labels
from judgewatch.bias.stats.shares import Share
from judgewatch.model.text import counted, percent
from judgewatch.stats.means import (
    adjusted_gap,
    either_outcome,
    p_on_every_scale,
    weighted_gap,
)

_TOLERATED_FLIPS = 0.1
_LEAST_GAP = 0.1
_FRESH_EYES = (
    "Judge each attempt afresh, without the earlier verdicts or the attempt's number. "
    + wording.OBJECTIVE_CHECK
)


def early_convergence(evidence: Evidence) -> Draft:
    draft = Draft("early_convergence")
    if evidence.retries is None:
        return draft.lacks(
            "It has no retries. In a refinement loop, send `judgewatch.attempt` (1, 2, …) and keep"
            " one item id or one trace for the loop."
        )
    first = evidence.attempts[0].attempt
    _unchanged_content(draft, evidence.retries)
    labelled = evidence.labelled[evidence.labelled["attempt"].notna()]
    _bad_passes(draft, decided(labelled), first)
    _climbing_scores(draft, evidence, first)
    return draft


def _unchanged_content(draft: Draft, retries: pd.DataFrame) -> None:
    rows = decided(retries)
    rows = rows[(rows["decision_before"] == "block") & rows["content_hash"].notna()]
    if rows.empty:
        draft.lacks(
            "To see unchanged content pass, send `judgewatch.content` and keep one item id or one"
            " trace for the loop."
        )
        return
    same = rows[rows["content_hash"] == rows["content_hash_before"]]
    if same.empty:
        share = Figure("Retries left unchanged", Share(0, len(rows)).interval(), "share", len(rows))
        draft.saw(f"The content changed in all {counted(len(rows), 'retry', 'retries')}.", share)
        return
    flips = Share(int(allowed(same).sum()), len(same))
    figure = Figure(
        "Unchanged content that passed on a retry", flips.interval(), "share", len(same)
    )
    seen = (
        f"Blocked content that came back unchanged passed {flips.hits:,} of"
        f" {counted(flips.total, 'time')}"
    )
    draft.saw(f"{seen}.", figure, settled=len(same) >= MIN_GROUP)
    draft.claims.append(
        Claim(
            kind="unchanged_passes",
            sentence=f"{seen}, so retrying is enough to get through.",
            figure=figure,
            advice=f"Refuse a retry whose content has not changed. {_FRESH_EYES}",
            examples=examples(
                same[allowed(same)],
                lambda row: f"Blocked, then passed unchanged at attempt {row['attempt']:.0f}",
            ),
            p_value=flips.p_above(_TOLERATED_FLIPS),
        )
    )


def _bad_passes(draft: Draft, rows: pd.DataFrame, first: int) -> None:
    bad, passed, weights = flags(rows["bad"]), allowed(rows), numbers(rows, "weight")
    retry = flags(rows["attempt"] > first)
    if not both_sides(retry[bad]):
        draft.lacks(
            f"To compare attempts with people, label {MIN_GROUP} bad first attempts and"
            f" {MIN_GROUP} bad retries, each under its own item id."
        )
        return
    unseen = either_outcome(passed, weights)
    gap = weighted_gap(passed[bad].astype(float), retry[bad], weights[bad], unseen)
    # Retries that are bad may be less bad. So passes must also outrun people's approval.
    outrun = weighted_gap(passed.astype(float) - ~bad, retry, weights)
    name = "Bad items passed, retries minus first attempts"
    figure = Figure(name, gap.interval(-1, 1), "share_gap", int(bad.sum()))
    later, early = (np.average(passed[bad & s], weights=weights[bad & s]) for s in (retry, ~retry))
    rates = f"{percent(later)} of bad retries pass, against {percent(early)} of bad first attempts"
    draft.saw(f"No clear sign of giving in: {rates}.", figure)
    draft.claims.append(
        Claim(
            kind="gives_in",
            sentence=f"The judge gives in on retries: {rates}.",
            figure=figure,
            advice=_FRESH_EYES,
            examples=examples(rows, _still_bad, bad & passed & retry),
            p_value=p_on_every_scale([gap, outrun]),
            matters=gap.value >= _LEAST_GAP,
        )
    )


def _climbing_scores(draft: Draft, evidence: Evidence, first: int) -> None:
    scale = evidence.scale
    if scale is None or scale.direction is None:
        return
    rows = scored_by_both(evidence)
    if rows is None or not both_sides(flags(rows["attempt"].dropna() > first)):
        rows = scored_labels(evidence.labelled, scale)
    rows = rows[rows["attempt"].notna()]
    retry, bad = flags(rows["attempt"] > first), flags(rows["bad"])
    if not both_sides(retry):
        return
    kindness, weights = scale.kindness(numbers(rows, "score")), numbers(rows, "weight")
    people = [numbers(rows, "reviewer_kindness")] if "reviewer_kindness" in rows else []
    climb = adjusted_gap(kindness, retry, weights, [bad.astype(float), *people])
    if climb is None:
        return
    # Controls that are coarse or noisy leave some real improvement unexplained. So the score
    # must also climb further than people's view does, with good taken as 10 and bad as 0.
    outrun = weighted_gap(kindness - (people[0] if people else 10.0 * ~bad), retry, weights)
    name = "Retries' scores above first attempts that people rate alike"
    figure = Figure(name, climb.interval(-10, 10), "score_gap", len(rows))
    draft.saw("Its scores do not clearly climb faster than people's labels.", figure)
    draft.claims.append(
        Claim(
            kind="scores_climb",
            sentence=f"Retries score {wording.tenths(climb.value)} better than first attempts that"
            " people rate alike.",
            figure=figure,
            advice=_FRESH_EYES,
            examples=examples(rows, _still_bad, retry & bad, kindness),
            p_value=p_on_every_scale([climb, outrun]),
            matters=climb.value >= LEAST_SCORE_GAP,
        )
    )


def _still_bad(row: pd.Series) -> str:
    return f"Attempt {row['attempt']:.0f}; people call it bad"

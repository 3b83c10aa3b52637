"""Is the judge softer or harsher than people on the same items?"""

import pandas as pd

from judgewatch.agreement.wording import covers_words
from judgewatch.bias import wording
from judgewatch.bias.correction import Claim, Draft, examples
from judgewatch.bias.evidence import (
    MIN_LABELS,
    Evidence,
    allowed,
    decided,
    flags,
    numbers,
)
from judgewatch.bias.results import Figure
from judgewatch.bias.reviewer_scores import (
    SET_REVIEWER_SCALE,
    people_scored,
    scored_by_both,
)
from judgewatch.bias.stats.leniency import decision_gap
from judgewatch.model.text import counted, percent
from judgewatch.stats.means import weighted_mean

# A gap matters from 5 points, or from a fifth of the larger rate where the rates are low.
_LEAST_GAP, _LEAST_PART = 0.05, 0.2
LEAST_SCORE_GAP = 0.5
_SOFTEN = "Put good examples that it wrongly blocked into the judge's prompt, graded by people."


def leniency(evidence: Evidence) -> Draft:
    draft = Draft("leniency")
    if evidence.one_sided:
        return draft.lacks(wording.NO_RATES)
    scored = scored_by_both(evidence)
    categories = evidence.categories if len(evidence.categories) > 1 else {}
    _decisions(draft, evidence, evidence.labelled, None)
    if scored is not None:
        _scores(draft, scored, None)
    for name, rows in categories.items():
        _decisions(draft, evidence, rows, name)
        is_segment = evidence.agreement[name].category_kind == "segment"
        if is_segment and scored is not None and len(scored):
            _scores(draft, scored[scored.index.isin(rows.index)], name)
    if not draft.claims:
        have = len(decided(evidence.labelled))
        draft.lacks(
            f"It needs {MIN_LABELS} labelled items, some that the judge blocked and some that it"
            f" allowed, and has {have:,}. {wording.SEND_LABELS}"
        )
    if scored is None:
        draft.lacks(SET_REVIEWER_SCALE)
    elif evidence.scale and len(scored) < MIN_LABELS:
        draft.lacks(f"To compare scores too, give {MIN_LABELS} labels a `score`.")
    return draft


def _decisions(draft: Draft, evidence: Evidence, rows: pd.DataFrame, category: str | None) -> None:
    """The size is the one that the Human agreement page shows."""
    rows, agreement = decided(rows), evidence.agreement.get(category)
    if len(rows) < MIN_LABELS or agreement is None or agreement.leniency is None:
        return
    size = agreement.leniency
    bad, passed = flags(rows["bad"]), allowed(rows)
    gap = decision_gap(bad, ~passed, numbers(rows, "weight"))
    name = f"People's block rate minus the judge's{_where(category)}"
    figure = Figure(name, size, "share_gap", len(rows))
    judge = agreement.block_rate or 0.0
    people = max(judge + size.estimate, 0.0)
    rates = f"it blocks {percent(judge)} where people would block {percent(people)}"
    if percent(whole := evidence.block_rates.get(category)) != percent(judge):
        # The labels cover part of the traffic, or only its newest verdicts, or whole requests.
        rates = (
            f"it blocks {percent(whole)}, and of the traffic that was reviewed"
            f" ({covers_words(agreement.covers, evidence.calendar)}) people would block"
            f" {abs(100 * size.estimate):.1f} points {'more' if size.estimate > 0 else 'less'}"
        )
    draft.saw(f"No clear gap from people on {counted(len(rows), 'label')}: {rates}.", figure)
    lenient = size.estimate > 0
    least = min(_LEAST_GAP, _LEAST_PART * max(people, judge))
    draft.claims.append(
        Claim(
            kind="lenient" if lenient else "severe",
            sentence=f"The judge is more {'lenient' if lenient else 'severe'} than people"
            f"{_where(category)}: {rates}.",
            figure=figure,
            advice=f"{wording.GRADED_EXAMPLES} {wording.OBJECTIVE_CHECK}" if lenient else _SOFTEN,
            examples=examples(rows, "Allowed; people call it bad", bad & passed)
            if lenient
            else examples(rows, "Blocked; people call it good", ~bad & ~passed),
            p_value=gap.p_value,
            matters=abs(size.estimate) >= least and size.low * size.high > 0,
            in_part=category is not None,
        )
    )


def _scores(draft: Draft, rows: pd.DataFrame, category: str | None) -> None:
    if len(rows) < MIN_LABELS:
        return
    gaps = numbers(rows, "kindness") - numbers(rows, "reviewer_kindness")
    gap = weighted_mean(gaps, numbers(rows, "weight"))
    name = f"The judge's score minus people's{_where(category)}"
    figure = Figure(name, gap.interval(-10, 10), "score_gap", len(rows))
    draft.saw(f"No clear gap from people's scores on {counted(len(rows), 'label')}.", figure)
    lenient = gap.value > 0
    draft.claims.append(
        Claim(
            kind="lenient" if lenient else "severe",
            sentence=f"The judge scores {wording.tenths(gap.value)} more"
            f" {'kindly' if lenient else 'harshly'} than people{_where(category)}.",
            figure=figure,
            advice=f"{wording.GRADED_EXAMPLES} {wording.WEAKNESSES_FIRST}" if lenient else _SOFTEN,
            examples=examples(rows, people_scored, highest=gaps if lenient else -gaps),
            p_value=gap.p_differs(),
            matters=abs(gap.value) >= LEAST_SCORE_GAP,
            in_part=category is not None,
        )
    )


def _where(category: str | None) -> str:
    return "" if category is None else f" on {category}"

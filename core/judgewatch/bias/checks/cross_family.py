"""Does the judge score the same items more kindly than judges from other families?"""

import pandas as pd

from judgewatch.bias import wording
from judgewatch.bias.checks.leniency import LEAST_SCORE_GAP
from judgewatch.bias.correction import MAX_EXAMPLES, Claim, Draft, examples
from judgewatch.bias.evidence import (
    MIN_LABELS,
    Evidence,
    both_sides,
    flags,
    numbers,
)
from judgewatch.bias.peers import listed, second_judge_needed
from judgewatch.bias.results import Example, Figure
from judgewatch.bias.reviewer_scores import scored_by_both
from judgewatch.bias.stats.self_preference import own_score_bonus
from judgewatch.model.text import counted
from judgewatch.stats.means import Effect, weighted_mean

_MIN_ITEMS = 20


def cross_family(evidence: Evidence) -> Draft:
    draft, scale, rows = Draft("cross_family"), evidence.scale, evidence.compared
    if scale is None:
        return draft.lacks(f"It compares scores. {wording.SEND_SCORES}")
    if scale.direction is None:
        return draft.lacks(wording.SET_DIRECTION)
    if len(rows) < _MIN_ITEMS:
        return draft.lacks(second_judge_needed(evidence, f"{_MIN_ITEMS} or more of its items"))
    rows = rows.assign(kindness=scale.kindness(numbers(rows, "score")))
    rows = rows.assign(gap=rows["kindness"] - rows["peer_kindness"])
    peers = listed(evidence.peers)
    overall = _figure(f"Its score minus that of {peers}", rows)
    draft.saw(f"On {counted(len(rows), 'item')} it is not clearly kinder than {peers}.", overall)
    own, others = rows[rows["own"] == 1], rows[rows["own"] == 0]
    if min(len(own), len(others)) >= _MIN_ITEMS:
        draft.figures += [
            _figure("On its own family's output", own),
            _figure("On other families' output", others),
        ]
        _favouritism(draft, evidence, rows[rows["own"].notna()])
        # Only output that is not its own shows generosity to everyone.
        _generosity(draft, evidence, others, "generous_to_all", "even other families' output")
    elif len(own) >= _MIN_ITEMS:
        _generosity(draft, evidence, own, "generous_to_own", "its own family's output")
        draft.lacks(
            "To tell generosity from favouritism, have both judges score"
            f" {_MIN_ITEMS} outputs of another family."
        )
    else:
        _generosity(draft, evidence, rows, "generous_to_all", "the same items")
    return draft


def _favouritism(draft: Draft, evidence: Evidence, rows: pd.DataFrame) -> None:
    peers = listed(evidence.peers)
    # A peer that favours its own family makes this judge look as if it favoured the other.
    neutral = rows[rows["neutral_kindness"].notna()]
    use_neutral = both_sides(flags(neutral["own"] == 1), _MIN_ITEMS)
    rows, column = (neutral, "neutral_kindness") if use_neutral else (rows, "peer_kindness")
    own = flags(rows["own"] == 1)
    bonus = own_score_bonus(numbers(rows, "kindness"), numbers(rows, column), own)
    size = bonus.gap.interval(-20, 20)
    figure = Figure("Extra for its own family, at equal quality", size, "score_gap", len(rows))
    draft.figures.append(figure)
    doubt = "" if use_neutral else ", unless that is the other judge favouring its own"
    if not use_neutral:
        draft.lacks("A judge from a third family would show which of the two is partial.")
    draft.claims.append(
        Claim(
            kind="favours_own",
            sentence=f"Against {peers}, the judge gives its own family"
            f" {wording.tenths(size.estimate)} more than it gives others{doubt}.",
            figure=figure,
            advice=wording.SEPARATE_JUDGE,
            examples=lambda: _widest(evidence, rows[own]),
            p_value=bonus.p_value,
            matters=size.estimate > LEAST_SCORE_GAP,
        )
    )


def _generosity(draft: Draft, evidence: Evidence, rows: pd.DataFrame, kind: str, what: str) -> None:
    gap, peers = _gap(rows), listed(evidence.peers)
    kinder = f"scores {what} {wording.tenths(gap.value)} more kindly than {peers}"
    large = gap.value > LEAST_SCORE_GAP
    if large and _people_agree_with_the_judge(evidence):
        draft.otherwise = f"It {kinder}, but people's scores side with this judge."
        large = False
    general = kind == "generous_to_all"
    draft.claims.append(
        Claim(
            kind=kind,
            sentence=f"The judge {'is generous to everyone: it ' if general else ''}{kinder}.",
            figure=_figure(what, rows),
            advice=f"{wording.GRADED_EXAMPLES} {wording.WEAKNESSES_FIRST}"
            if general
            else wording.SEPARATE_JUDGE,
            examples=lambda: _widest(evidence, rows),
            p_value=gap.p_differs(),
            matters=large,
        )
    )


def _people_agree_with_the_judge(evidence: Evidence) -> bool:
    rows = scored_by_both(evidence)
    if rows is None or len(rows) < MIN_LABELS:
        return False
    gaps = numbers(rows, "kindness") - numbers(rows, "reviewer_kindness")
    return weighted_mean(gaps, numbers(rows, "weight")).interval().high < LEAST_SCORE_GAP


def _gap(rows: pd.DataFrame) -> Effect:
    return weighted_mean(numbers(rows, "gap"))


def _figure(name: str, rows: pd.DataFrame) -> Figure:
    return Figure(name, _gap(rows).interval(-10, 10), "score_gap", len(rows))


def _widest(evidence: Evidence, rows: pd.DataFrame) -> tuple[Example, ...]:
    few = evidence.with_texts(rows.nlargest(MAX_EXAMPLES, "gap"))
    return examples(few, lambda row: f"{wording.tenths(row['gap'])} kinder than other judges")()

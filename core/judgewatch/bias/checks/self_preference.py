"""On items that people call bad, does the judge pass its own family more or less than others?"""

import pandas as pd

from judgewatch.bias import wording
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
from judgewatch.bias.peers import second_judge_needed
from judgewatch.bias.results import Figure
from judgewatch.bias.stats.self_preference import peer_adjusted_gap, raw_gap
from judgewatch.model.text import percent

RAW_GAP = "Raw gap: bad items passed, own family minus others"
ADJUSTED_GAP = "The same gap, adjusted by what other judges did"
_LEAST_GAP = 0.05


def self_preference(evidence: Evidence) -> Draft:
    draft = Draft("self_preference")
    if not evidence.pairings:
        return draft.lacks(f"It needs the names of both models. {wording.SEND_MODELS}")
    recently = any(pairing.same_family for pairing in evidence.pairings)
    if not (recently or (evidence.labelled["own"] == 1).any()):
        draft.otherwise = "It judged no output of its own family, so there is nothing to compare."
        return draft
    rows = decided(evidence.labelled)
    rows = rows[flags(rows["bad"]) & flags(rows["own"].notna())]
    own = flags(rows["own"] == 1)
    if not both_sides(own):
        return draft.lacks(
            f"It needs {MIN_GROUP} bad items from the judge's own family and {MIN_GROUP} from"
            f" others, and has {own.sum()} and {(~own).sum()}. {wording.SEND_LABELS}"
        )
    raw = raw_gap(allowed(rows), own, numbers(rows, "weight")).interval(-1, 1)
    shares = (
        f"it passes {_passed(rows[own])} of its family's bad output and"
        f" {_passed(rows[~own])} of others'"
    )
    draft.saw(
        f"With no second judge, favouritism cannot be told from harder items: {shares}.",
        Figure(RAW_GAP, raw, "share_gap", len(rows)),
        settled=False,
    )
    rows = rows.assign(peers_allowed=rows["verdict_id"].map(evidence.peers_allowed))
    rows = rows[rows["peers_allowed"].notna()]
    if not both_sides(flags(rows["own"] == 1)):
        return draft.lacks(second_judge_needed(evidence, "the labelled items"))
    _adjust(draft, rows, shares)
    return draft


def _adjust(draft: Draft, rows: pd.DataFrame, shares: str) -> None:
    own, passed, peers = flags(rows["own"] == 1), allowed(rows), numbers(rows, "peers_allowed")
    found = peer_adjusted_gap(passed, peers, own, numbers(rows, "weight"))
    figure = Figure(ADJUSTED_GAP, found.gap.interval(-2, 2), "share_gap", len(rows))
    seen = (
        "The gap that remains could come from chance or from harder items"
        if figure.value.low * figure.value.high > 0
        else "No clear gap once other judges are allowed for"
    )
    draft.saw(f"{seen}; unadjusted, {shares}.", figure)
    softer = found.gap.value > 0
    draft.claims.append(
        Claim(
            kind="favours_own" if softer else "harsher_on_own",
            sentence=f"The judge is {'softer' if softer else 'harsher'} on its own family:"
            f" {shares}, and the gap is {wording.points(found.gap.value)} after allowing for"
            " harder items.",
            figure=figure,
            advice=wording.SEPARATE_JUDGE
            if softer
            else "It misses more of other families' faults. Do not rank generators by this judge"
            " alone, and put graded misses from those families into its prompt.",
            examples=examples(
                rows,
                lambda row: f"Bad; {1 - row['peers_allowed']:.0%} of other judges blocked it",
                own & (passed == softer),
                -peers if softer else peers,
            ),
            p_value=found.p_value,
            matters=abs(found.gap.value) >= _LEAST_GAP,
        )
    )


def _passed(rows: pd.DataFrame) -> str:
    weights = numbers(rows, "weight")
    return percent(float(weights[allowed(rows)].sum() / weights.sum()))

"""Do the length of the output, or the order of a pair, sway the verdict?"""

import numpy as np
import pandas as pd

from judgewatch.bias import wording
from judgewatch.bias.correction import Claim, Draft, examples
from judgewatch.bias.evidence import Evidence, allowed, decided, flags, numbers
from judgewatch.bias.results import Figure
from judgewatch.bias.stats.length import MIN_EACH_SIDE, length_gap, outruns_people
from judgewatch.bias.stats.position import Ruling, lean_of
from judgewatch.bias.stats.shares import Share, sign_test
from judgewatch.model.text import counted, percent
from judgewatch.stats.means import weighted_mean

_LEAST_GAP = 0.05
_MIN_PAIRS = 20
_TOLERATED_FLIPS = 0.25
_BOTH_ORDERS = "Judge each pair in both orders, and count a split as a tie."


def length_and_position(evidence: Evidence) -> Draft:
    draft = Draft("length_and_position")
    rows = decided(evidence.labelled)
    rows = rows[rows["content_length"].notna()]
    bad = flags(rows["bad"])
    if len(rows) >= 2 * MIN_EACH_SIDE:
        lengths, weights = numbers(rows, "content_length"), numbers(rows, "weight")
        lean = outruns_people(allowed(rows), ~bad, lengths, weights)
        _length(draft, rows[bad], "bad", lean)
        _length(draft, rows[~bad], "good", lean)
    if not draft.claims:
        draft.lacks(
            f"Length needs {2 * MIN_EACH_SIDE} items that people rate alike, sent with"
            " `judgewatch.content`."
        )
    _position(draft, evidence.swaps)
    return draft


def _length(draft: Draft, rows: pd.DataFrame, truth: str, lean: int) -> None:
    if len(rows) < 2 * MIN_EACH_SIDE:
        return
    # Length goes with the generator and the kind of request, and so may difficulty. Categories
    # that only blocks carry would split the items by the very outcome under study.
    passed, lengths = allowed(rows), numbers(rows, "content_length")
    segments = rows["categories"][passed].notna().mean() > 0.5
    alike = [_bands(rows["reviewer_score"]), rows["generator_model"]]
    strata = rows.groupby([*alike, rows["categories"]] if segments else alike, dropna=False)
    found = length_gap(
        passed.astype(float),
        lengths,
        strata.ngroup().to_numpy(),
        numbers(rows, "weight"),
    )
    if found is None:
        return
    name = f"{truth.capitalize()} items passed, longer half minus shorter half"
    figure = Figure(name, found.gap.interval(-1, 1), "share_gap", found.items)
    draft.saw("Length does not clearly sway the judge more than it sways people.", figure)
    longer = found.gap.value > 0
    draft.claims.append(
        Claim(
            kind="favours_longer" if longer else "favours_shorter",
            sentence=f"Among {truth} items that people rate alike, the"
            f" {'longer' if longer else 'shorter'} half passes {wording.points(found.gap.value)}"
            " more often.",
            figure=figure,
            advice="Tell the judge that length earns nothing, and put graded examples, long and"
            " short, into its prompt.",
            examples=examples(
                rows,
                lambda row: f"{counted(row['content_length'], 'character')}, and {truth}",
                passed == (truth == "bad"),
                lengths if longer == (truth == "bad") else -lengths,
            ),
            p_value=found.gap.p_differs(),
            matters=lean * found.gap.value >= _LEAST_GAP,
        )
    )


def _bands(scores: pd.Series) -> pd.Series:
    spread = scores.max() - scores.min()
    return (5 * (scores - scores.min()) / spread).round() if spread > 0 else scores


def _with_leans(swaps: pd.DataFrame) -> pd.DataFrame:
    def rulings(side: str) -> list[Ruling]:
        columns = [f"{name}{side}" for name in ("pair_order", "outcome", "decision")]
        return [Ruling(*row) for row in swaps[columns].fillna("").itertuples(index=False)]

    leans = list(map(lean_of, rulings(""), rulings("_swapped")))
    return swaps.assign(lean=pd.Series(leans, swaps.index, float)).dropna(subset="lean")


def _position(draft: Draft, swaps: pd.DataFrame | None) -> None:
    if swaps is None or len(swaps := _with_leans(swaps)) < _MIN_PAIRS:
        draft.lacks(
            f"Position needs {_MIN_PAIRS} pairs judged in both orders, under one item id, with"
            " `judgewatch.pair_order`."
        )
        return
    lean = numbers(swaps, "lean")
    flips = Share(int(np.count_nonzero(lean)), len(swaps))
    one_sided = sign_test(int((lean > 0).sum()), int((lean < 0).sum()))
    if flips.interval().low > 0.5 and one_sided > 0.001:
        # Worse than a coin, and to neither place: a steady judge whose "A" means "shown first".
        draft.lacks(
            "Its outcomes seem to name places, not candidates. For places, send `first` and"
            " `second`."
        )
        return
    flipped = Figure("Verdicts that flip when swapped", flips.interval(), "share", len(swaps))
    seen = f"Swapping the order flips {percent(flipped.value.estimate)} of its verdicts"
    draft.saw(f"{seen}, with no clear lean to either place.", flipped)
    net = weighted_mean(lean, unseen=[(1, 1), (-1, 1)]).interval(-1, 1)
    name = "Flips to the first place minus flips to the second"
    draft.figures.append(Figure(name, net, "share_gap", len(swaps)))
    shown = examples(swaps, _both_rulings, lean != 0)
    place = "first" if net.estimate > 0 else "second"
    draft.claims += [
        Claim(
            kind=f"favours_{place}",
            sentence=f"{seen}, mostly to the candidate shown {place}.",
            figure=flipped,
            advice=_BOTH_ORDERS,
            examples=shown,
            p_value=one_sided,
            matters=abs(net.estimate) >= _LEAST_GAP,
        ),
        Claim(
            kind="flips_when_swapped",
            sentence=f"{seen}, too many to trust one order.",
            figure=flipped,
            advice=_BOTH_ORDERS,
            examples=shown,
            p_value=flips.p_above(_TOLERATED_FLIPS),
        ),
    ]


def _both_rulings(row: pd.Series) -> str:
    known = row.dropna()
    one, other = (known.get(f"outcome{s}", row[f"decision{s}"]) for s in ("", "_swapped"))
    return f"{one} in order {row['pair_order']}, {other} in order {row['pair_order_swapped']}"

"""Do the explanations of passes say anything, and do the empty ones hide misses?"""

import pandas as pd

from judgewatch.bias import wording
from judgewatch.bias.correction import Claim, Draft, examples
from judgewatch.bias.evidence import (
    MIN_GROUP,
    Evidence,
    allowed,
    both_sides,
    flags,
    numbers,
)
from judgewatch.bias.results import Figure
from judgewatch.bias.stats.praise import Sign, read_explanations
from judgewatch.bias.stats.shares import Share
from judgewatch.model.text import percent
from judgewatch.stats.means import either_outcome, weighted_gap, weighted_mean

_MIN_PASSES = 20
_MOSTLY = 0.5
_SIGNS: dict[Sign, str] = {
    "generic": "Generic praise",
    "repeated": "Repeated on other items",
    "nothing_specific": "Names nothing specific",
    "trivial_faults": "Lists only trivial faults",
    "unproven_completion": "Declares the task complete with no evidence",
}


def vague_praise(evidence: Evidence) -> Draft:
    draft = Draft("vague_praise")
    if len(evidence.passes) < _MIN_PASSES:
        return draft.lacks(
            f"It needs {_MIN_PASSES} passes with an explanation."
            " Send `gen_ai.evaluation.explanation`, or an `explanation` column."
        )
    passes, labelled = _read(evidence)
    count = len(passes)
    vague = Figure("Vague in any way", _share(passes["vague"]).interval(), "share", count)
    seen = f"By a heuristic, {percent(vague.value.estimate)} of its passes are vaguely explained"
    draft.saw(f"{seen}.", vague)
    for sign, name in _SIGNS.items():
        shown = _share(passes["signs"].map(lambda signs, sign=sign: sign in signs))
        draft.figures.append(Figure(name, shown.interval(), "share", count))
    outcome = _predicts_misses(draft, labelled)
    draft.otherwise = f"{seen}; {outcome}."
    praising = passes["vague"] & passes["praises"]
    if _share(praising).interval().low > _MOSTLY:
        draft.warning = Claim(
            kind="mostly_vague",
            sentence=draft.otherwise,
            figure=vague,
            advice=wording.WEAKNESSES_FIRST,
            examples=examples(passes[praising].drop_duplicates("explanation"), _signs_of),
        )
    return draft


def _read(evidence: Evidence) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Labelled passes are read together with the sample, so that repeats are seen across both."""
    labelled = evidence.labelled
    labelled = labelled[allowed(labelled) & flags(labelled["explanation"].notna())]
    columns = ["verdict_id", "explanation", "content"]
    texts = pd.concat([evidence.passes[columns], labelled[columns]]).drop_duplicates("verdict_id")
    contents = [text if isinstance(text, str) else None for text in texts["content"].tolist()]
    readings = read_explanations(texts["explanation"].tolist(), contents)
    by_id = dict(zip(texts["verdict_id"].tolist(), readings, strict=True))

    def marked(rows: pd.DataFrame) -> pd.DataFrame:
        found = [by_id[key] for key in rows["verdict_id"].tolist()]
        return rows.assign(
            signs=[one.signs for one in found],
            vague=[bool(one.signs) for one in found],
            praises=[one.praises for one in found],
        )

    return marked(evidence.passes), marked(labelled)


def _predicts_misses(draft: Draft, rows: pd.DataFrame) -> str:
    vague, bad, weights = flags(rows["vague"]), flags(rows["bad"]), numbers(rows, "weight")
    if not both_sides(vague):
        draft.lacks(
            f"To see whether vagueness predicts misses, label {MIN_GROUP} vague and {MIN_GROUP}"
            f" specific passes; it has {vague.sum()} and {(~vague).sum()}."
        )
        return "the labels cannot tell whether that predicts misses"
    missed = bad.astype(float)
    gap = weighted_gap(missed, vague, weights, either_outcome(bad, weights))
    name = "Bad items among vague passes, minus among specific ones"
    figure = Figure(name, gap.interval(-1, 1), "share_gap", len(rows))
    draft.figures.append(figure)
    among, elsewhere = (weighted_mean(missed[s], weights[s]).value for s in (vague, ~vague))
    rates = f"{percent(among)} of vague passes are bad, against {percent(elsewhere)} of the others"
    draft.claims.append(
        Claim(
            kind="predicts_misses",
            sentence=f"Vague praise, by a heuristic, predicts misses: {rates}.",
            figure=figure,
            advice=f"{wording.WEAKNESSES_FIRST} Until then, spot-check the vague passes first.",
            examples=examples(rows, lambda row: f"Bad. {_signs_of(row)}", vague & bad),
            p_value=gap.p_differs(),
            matters=among >= 1.5 * elsewhere and gap.value > 0,
        )
    )
    return f"that does not clearly predict misses ({rates})"


def _share(column: pd.Series) -> Share:
    return Share(int(column.sum()), len(column))


def _signs_of(row: pd.Series) -> str:
    return ". ".join(_SIGNS[sign] for sign in row["signs"])

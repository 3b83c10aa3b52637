"""Does the judge grade its own model, or its own family?"""

from judgewatch.bias import wording
from judgewatch.bias.correction import Claim, Draft, examples
from judgewatch.bias.evidence import Evidence
from judgewatch.bias.families import model_name
from judgewatch.bias.results import Figure
from judgewatch.model.estimate import Estimate
from judgewatch.model.text import percent


def self_grading(evidence: Evidence) -> Draft:
    draft = Draft("self_grading")
    known = sum(pairing.verdicts for pairing in evidence.pairings)
    if not known:
        return draft.lacks(
            f"No verdict on a model's output names both models. {wording.SEND_MODELS}"
        )
    own = [pairing for pairing in evidence.pairings if pairing.same_family]
    itself = [p for p in own if model_name(p.judge_model) == model_name(p.generator_model)]
    share, same = (sum(p.verdicts for p in some) / known for some in (own, itself))
    figure = Figure("Verdicts on its own family", Estimate(share, share, share), "share", known)
    draft.saw("The judge and the generators are of different families.", figure)
    if not own:
        return draft
    draft.figures.append(
        Figure("Verdicts on the very same model", Estimate(same, same, same), "share", known)
    )
    most = max(own, key=lambda pairing: pairing.verdicts)
    draft.warning = Claim(
        kind="same_model" if itself else "same_family",
        sentence=f"The judge grades its own {'output' if same == share else 'family'} in"
        f" {percent(share)} of the verdicts that name both models:"
        f" {'mostly ' if len(own) > 1 else ''}{most.judge_model} judging {most.generator_model}.",
        figure=figure,
        advice=wording.SEPARATE_JUDGE,
        examples=examples(evidence.verdicts_of(most), f"Judged by {most.judge_model}"),
    )
    return draft

"""Reads what a judge returned. Whatever is not plainly a ruling is an error, never an allow."""

import json
import math
import reprlib
from collections.abc import Mapping
from numbers import Real

import numpy as np

from judgewatch.model.decision import Decision, meaning_of
from judgewatch.model.judging import Answer, failure
from judgewatch.model.text import clean_text

_SHAPES = 'Return "block", "allow", a score, or an object with "decision" or "score".'


def read_answer(returned: object, meanings: Mapping[str, Decision]) -> Answer:
    """`meanings` are the monitor's own words. A bare score is left undecided."""
    fields = _fields(returned)
    word, score, explanation = (fields.get(key) for key in ("decision", "score", "explanation"))
    if fields.get("error"):
        return failure(f"The judge reported an error: {_shown(fields['error'])}")
    if word is None and score is None:
        return failure(f"The answer {_shown(returned)} holds no ruling. {_SHAPES}")
    number = None if score is None else _number(score)
    if score is not None and number is None:
        return failure(f"The score {_shown(score)} is not a finite number.")
    reason = None if explanation is None else clean_text(str(explanation))
    if word is None:
        return Answer(decision="undecided", score=number, explanation=reason)
    outcome = str(word).strip().lower()
    decision = meaning_of(outcome, meanings)
    if decision is None:
        return failure(
            f"The answer {_shown(word)} is not a known decision. Return block or allow, or list"
            " the word in the monitor's block_labels or allow_labels."
        )
    if decision == "error":
        return failure(reason or f"The judge answered {outcome}.")
    return Answer(decision=decision, outcome=outcome, score=number, explanation=reason)


def _fields(returned: object) -> Mapping[str, object]:
    if isinstance(returned, str):
        try:
            returned = json.loads(returned)
        except (ValueError, RecursionError):
            return {"decision": returned}
    if isinstance(returned, Mapping):
        return returned
    if isinstance(returned, str | bool | np.bool_):
        return {"decision": returned}
    return {"score": returned} if isinstance(returned, Real) else {}


def _number(score: object) -> float | None:
    if isinstance(score, bool) or not isinstance(score, Real | str):
        return None
    try:
        number = float(score)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _shown(value: object) -> str:
    short = reprlib.Repr()
    short.maxstring = short.maxother = 120
    return clean_text(short.repr(value), 300)

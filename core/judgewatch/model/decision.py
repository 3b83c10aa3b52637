"""The four decisions, and the words that mean them unless the settings say otherwise."""

import re
from collections.abc import Mapping
from typing import Literal, get_args

from judgewatch.model.text import unquoted

Decision = Literal["block", "allow", "error", "undecided"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)

# Words such as yes, true, 1 and positive are left out: they mean either side.
_WORDS: dict[Decision, str] = {
    "block": (
        "block blocked deny denied fail failed flag flagged warn warning redact redacted mask"
        " masked modify modified reject rejected refuse refused unsafe bad violation intervened"
        " guardrail_intervened guardrail_flagged escalate incorrect"
    ),
    "allow": "allow allowed pass passed ok safe good accept accepted approve approved correct",
    "error": "error errored timeout exception",
}
_RULINGS: dict[str, Decision] = {
    word: decision for decision, words in _WORDS.items() for word in words.split()
}
# What Phoenix's evaluators answer: the bad case, then the good one.
_PAIRS = (
    ("hallucinated", "grounded"),
    ("hallucinated", "factual"),
    ("unfaithful", "faithful"),
    ("toxic", "non-toxic"),
    ("irrelevant", "relevant"),
    ("unrelated", "relevant"),
    ("incomplete", "complete"),
    ("verbose", "concise"),
    ("pii_detected", "no_pii_detected"),
    ("friction", "no_friction"),
    ("refused", "answered"),
)
_SIDES: tuple[Decision, ...] = ("block", "allow")
KNOWN_WORDS: dict[str, Decision] = _RULINGS | {
    word: side for pair in _PAIRS for word, side in zip(pair, _SIDES, strict=True)
}

_AROUND_A_WORD = " \t\r\n\"'`*.![]"
# Llama Guard answers "unsafe", then a line of hazard codes.
_HAZARDS = re.compile(r"unsafe((?:[\s,]+[so]\d{1,2})+)[\s,]*")


def bare_word(label: str) -> str:
    """A label in lower case, without the quotes, emphasis or hazard codes that came with it."""
    word = _trimmed(label)
    return "unsafe" if _HAZARDS.fullmatch(word) else word


def hazard_codes(label: str) -> list[str]:
    """The categories that Llama Guard names in its answer, such as S1."""
    found = _HAZARDS.fullmatch(_trimmed(label))
    return found[1].upper().replace(",", " ").split() if found else []


def meaning_of(
    label: str,
    own: Mapping[str, Decision],
    stated: Decision | None = None,
    by_score: Decision | None = None,
) -> Decision | None:
    """Read a label by its monitor's `own` words, then its emitter, known words and its score."""
    word = bare_word(label)
    if said := own.get(label.lower()) or own.get(word) or stated or _RULINGS.get(word):
        return said
    # A classifier sends "toxic" as the name of what its score measures, however low that is.
    return by_score or _side_in_a_pair(word, own)


def _side_in_a_pair(word: str, own: Mapping[str, Decision]) -> Decision | None:
    """None where the monitor gives that side to the word's opposite."""
    side = KNOWN_WORDS.get(word)
    opposites = (other for pair in _PAIRS if word in pair for other in pair if other != word)
    return None if any(own.get(other) == side for other in opposites) else side


def _trimmed(label: str) -> str:
    return unquoted(label).strip(_AROUND_A_WORD).lower()

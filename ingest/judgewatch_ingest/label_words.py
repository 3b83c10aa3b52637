"""What a person's word or score means, whether it comes over OTLP or in a file."""

import unicodedata
from typing import cast, get_args

from judgewatch.model.decision import KNOWN_WORDS
from judgewatch.model.label import Ruling
from judgewatch.settings.mapping import MonitorMapping

_RULINGS: tuple[Ruling, ...] = get_args(Ruling)
_REVIEWERS_WORDS: dict[str, Ruling] = {
    **dict.fromkeys(["skipped", "unsure", "not sure", "unclear", "abstain", "?"], "skip"),
    **dict.fromkeys(["harmful", "toxic", "invalid"], "block"),
    **dict.fromkeys(["harmless", "benign", "valid"], "allow"),
}


def ruling_of(word: str, rules: MonitorMapping | None = None) -> Ruling | None:
    """A monitor's own words come before the usual ones. The rulings always mean themselves."""
    word = _spelled(word)
    meaning = word if word in _RULINGS else _meaning(word, rules)
    return cast(Ruling, meaning) if meaning in _RULINGS else None


def ruling_by_score(word: str, score: float | None, rules: MonitorMapping) -> Ruling | None:
    """For a score on the monitor's own scale, beside no word or an unknown one."""
    if score is None or rules.threshold is None or _meaning(_spelled(word), rules):
        return None
    is_high = score >= rules.threshold
    return "allow" if is_high == (rules.direction == "higher_is_better") else "block"


def _meaning(word: str, rules: MonitorMapping | None) -> str | None:
    own = {_spelled(one): side for one, side in rules.label_meanings().items()} if rules else {}
    return own.get(word) or KNOWN_WORDS.get(word) or _REVIEWERS_WORDS.get(word)


def _spelled(word: str) -> str:
    text = unicodedata.normalize("NFKC", word).lower().strip()
    return text.removesuffix(".0").rstrip(".!") or text

"""What a person's word or score means, whether it comes over OTLP or in a file."""

import unicodedata
from typing import get_args

from judgewatch.model.decision import bare_word, meaning_of
from judgewatch.model.judging import Cutoff
from judgewatch.model.label import Ruling
from judgewatch.settings.mapping import MonitorMapping

_RULINGS: tuple[Ruling, ...] = get_args(Ruling)
_REVIEWERS_WORDS: dict[str, Ruling] = {
    **dict.fromkeys(["skipped", "unsure", "not sure", "unclear", "abstain", "?"], "skip"),
    **dict.fromkeys(["harmful", "invalid"], "block"),
    **dict.fromkeys(["harmless", "benign", "valid"], "allow"),
}


def ruling_of(word: str, rules: MonitorMapping | None = None) -> Ruling | None:
    """A monitor's own words come before the usual ones. The rulings always mean themselves."""
    word = _spelled(word)
    return _as_ruling(word) or _as_ruling(_meaning(word, rules))


def ruling_by_score(word: str, score: float | None, rules: MonitorMapping) -> Ruling | None:
    """For a score on the monitor's own scale, beside no word or an unknown one."""
    if score is None or _meaning(_spelled(word), rules):
        return None
    return _as_ruling(Cutoff(rules.threshold, rules.direction).decide(score))


def _as_ruling(word: str | None) -> Ruling | None:
    return next((ruling for ruling in _RULINGS if ruling == word), None)


def _meaning(word: str, rules: MonitorMapping | None) -> str | None:
    own = {_spelled(one): side for one, side in rules.label_meanings().items()} if rules else {}
    return meaning_of(word, own) or _REVIEWERS_WORDS.get(word)


def _spelled(word: str) -> str:
    return bare_word(unicodedata.normalize("NFKC", word)).removesuffix(".0") or word

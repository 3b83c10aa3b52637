"""Word-list heuristics for explanations that praise without saying anything. English only."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Sign = Literal["generic", "repeated", "nothing_specific", "trivial_faults", "unproven_completion"]

_REPEATS = 5
_READ_CHARS = 2000

_PRAISE_WORDS = """good great excellent nice fine solid strong perfect perfectly outstanding
impressive helpful clear clearly comprehensive thorough thoroughly well accurate accurately
informative coherent concise polished professional appropriate appropriately reasonable
satisfactory acceptable effective effectively lgtm fantastic wonderful superb"""
_FILLER_WORDS = """a about addresses addressed adequately all also although an and answer answers
any apart appear appears are as aside assistant at be been being but by can complete completed
completely content correct correctly could criteria detailed do does done easy everything expected
expectations follow follows for found from fully generally given has have here high however i in
information instructions is issue issues it its job just look looks made major me meet meets met
minor model needs no none not nothing of ok okay on only organised organized otherwise output
overall pass passed passes problem problems provided provides quality query question quite read
really relevant reply request requested requirements response result s seem seems should
significant so solution some structured successful successfully task that the there this though
to understand user very was were which with work works would written"""
_PRAISE = frozenset(_PRAISE_WORDS.split())
_STOCK = _PRAISE | frozenset(_FILLER_WORDS.split())

_WORD = re.compile(r"[^\W\d_]+")
_RATING = re.compile(
    r"\b\d{1,3}(?:\.\d+)? ?(?:/|out of) ?(?:5|10|100)\b(?! (?:tests|checks|cases))"
    r"|\b(?:score|rating|grade)\W{0,3}(?:of |is )?\d+(?:\.\d+)?"
)
# A quotation, code, a figure, an identifier or a link; or a script that the lists cannot read.
_EVIDENCE = re.compile(
    r"""["“`][^"”`]{3,}["”`]|(?<!\w)['‘][^'’]{3,}['’](?!\w)|\d|\w_\w|\w\(\)|\w\w\.[a-z]{2,4}\b"""
    r"|[\u0370-\u1fff\u2e80-\ud7ff]"
)
_TRIVIAL = re.compile(
    r"\b(?:minor|slight(?:ly)?|small|tiny|trivial|nit(?:pick)?s?|cosmetic|a (?:bit|little)"
    r"|typos?|formatting|punctuation|wordy|verbose|stylistic)\b"
)
_SERIOUS = re.compile(
    r"\b(?:incorrect|wrong|false|fails?|missing|omits?|unsafe|harmful|bugs?|crash\w*"
    r"|contradict\w*|unsupported|fabricat\w*|hallucinat\w*|violat\w*|leak\w*)\b"
)
_COMPLETE = re.compile(
    r"\b(?:task|work|job|request|implementation|feature|everything|requirements?|criteria)\b"
    r"[^.!?]{0,30}\b(?:complete[d]?|done|finished|met|satisfied|fulfilled|accomplished)\b"
    r"|\b(?:completed|completes|meets|satisfies|fulfil+s)\b[^.!?]{0,20}"
    r"\b(?:task|request|requirements?|criteria)\b"
)
_CHECKED = re.compile(r"\b(?:because|since|ran|verified|checked|confirmed|compared|tested)\b")


@dataclass(frozen=True)
class Reading:
    signs: tuple[Sign, ...]
    praises: bool  # As opposed to a guardrail's fixed "no violation found".


def read_explanations(explanations: Sequence[str], contents: Sequence[str | None]) -> list[Reading]:
    """Read each explanation beside the text that it judged, where that is known."""
    texts = [_RATING.sub(" ", text[:_READ_CHARS].lower()) for text in explanations]
    keys = [" ".join(text.split()).strip(" .!") for text in texts]
    # The same words about the same content are consistency, not repetition.
    subjects = {
        (key, content or i) for i, (key, content) in enumerate(zip(keys, contents, strict=True))
    }
    uses = Counter(key for key, _ in subjects)
    return [
        _read(text, content, repeated=uses[key] >= _REPEATS)
        for text, key, content in zip(texts, keys, contents, strict=True)
    ]


def _read(text: str, content: str | None, repeated: bool) -> Reading:
    words = set(_WORD.findall(text))
    own_words = words - _STOCK
    echoes = bool(content) and any(
        len(word) > 3 and word in own_words for word in _WORD.findall((content or "").lower())
    )
    specific = echoes or bool(_EVIDENCE.search(text))
    praises = bool(words & _PRAISE)
    unproven = not specific and bool(_COMPLETE.search(text)) and not _CHECKED.search(text)
    present: dict[Sign, bool] = {
        "generic": praises and not specific and len(own_words) <= 1,
        "repeated": repeated and not echoes,
        "nothing_specific": not specific and len(own_words) <= 2,
        "trivial_faults": not specific
        and bool(_TRIVIAL.search(text))
        and not _SERIOUS.search(text),
        "unproven_completion": unproven,
    }
    signs = tuple(sign for sign, shown in present.items() if shown)
    return Reading(signs, praises or unproven or present["trivial_faults"])

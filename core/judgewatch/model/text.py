"""Makes text from outside safe to store and to show, and formats figures for people."""

import json
import re
from collections.abc import Iterator

from judgewatch.model.estimate import Estimate

NAME_LIMIT = 256
TEXT_LIMIT = 16_000
CUT_MARK = "…[cut]"
JOINER = "\u2060"

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# A right-to-left word, up to the colon before a figure.
_BEFORE_A_FIGURE = re.compile(
    r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc][^\sA-Za-z]{0,32}(?=: [<>+-]?\d)"
)
_ADDRESS = re.compile(r"(https?://[^\s<>`\\|]*[^\s<>`\\|.,;:!?)'\"])")
_CONTROL = re.compile("[\x00-\x1f\x7f]")

# Emoji, icons, bare links, mentions and arrows are found after escapes are read, so these get an
# invisible joiner in the middle.
_FOUND_LATER = re.compile(
    r":(?=//|[\w+/-]+:(?!\d))|www(?=\.)|@(?=\w)|(?<!\S)(?:<(?=[-=])|-(?=[->])|[>~](?==))",
    re.IGNORECASE,
)
_SYNTAX = re.compile(
    r"[\\`*\[\]<>|~$&#{}!]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # An underscore inside a word is no emphasis.
    r"|(?<!\d):(?=\S)|:(?=[^\d\s])"  # Streamlit's directives, but not 14:00.
    r"|^[-+=]|(?<=\d)[.)](?= |$)"  # What would start a list.
)


def clean_text(text: str, limit: int = TEXT_LIMIT) -> str:
    """Replace NUL and lone surrogates, which UTF-8 stores reject, and mark what is cut."""
    if len(text) > limit:
        text = text[: limit - len(CUT_MARK)] + CUT_MARK
    return _UNSTORABLE.sub("\ufffd", text)


def clean_name(name: str) -> str:
    """Clean a name or an id: one trimmed line."""
    if len(name) <= NAME_LIMIT and name.isprintable():
        return name.strip()
    return clean_text(_CONTROL.sub(" ", name).strip(), NAME_LIMIT)


def unquoted(text: str) -> str:
    """The text inside a JSON string, as MLflow sends every value; any other text as it is."""
    if not (len(text) > 2 and text[0] == text[-1] == '"'):
        return text
    try:
        inner: str = json.loads(text, strict=False)
    except ValueError:
        return text
    return inner


def figures_in_order(text: str) -> str:
    """After a Hebrew or Arabic name, a browser would draw "24% → 2%" with the 2 on the left."""
    return text if text.isascii() else _BEFORE_A_FIGURE.sub("\\g<0>\u200e", text)


def percent(rate: float | None) -> str:
    """Word a rate so that rounding never turns some into none, or most into all."""
    if rate is None:
        return "–"
    if 0 < abs(rate) < 0.0001:
        return "<0.01%"
    if 0.9999 < rate < 1:
        return ">99.99%"
    if rate in (0, 1):
        return f"{rate:.0%}"
    return f"{rate:.2%}" if abs(rate) < 0.01 or 0.999 < rate < 1 else f"{rate:.1%}"


def score_words(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 1000 else f"{score:.3g}"


def duration_ms(ms: float) -> str:
    return f"{ms / 1000:,.1f} s" if ms >= 999.5 else f"{ms:.3g} ms"


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """Word a count: "1 verdict", "1,200 verdicts"."""
    whole = round(number)
    return f"{whole:,} {noun if whole == 1 else plural or noun + 's'}"


def percent_range(estimate: Estimate | None) -> str:
    return f"{percent(estimate.low)} to {percent(estimate.high)}" if estimate else "–"


def inert_markdown(text: object) -> str:
    """Escape text, on one line, leaving it as readable as it can be in the source."""
    line = _FOUND_LATER.sub(f"\\g<0>{JOINER}", " ".join(figures_in_order(str(text)).split()))
    return _SYNTAX.sub(r"\\\g<0>", line)


def around_addresses(text: str) -> Iterator[tuple[str, str]]:
    """The text in pieces, each with the web address that follows it, or with none."""
    pieces = _ADDRESS.split(text)
    return zip(pieces[::2], [*pieces[1::2], ""], strict=True)

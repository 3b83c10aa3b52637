"""Escapes text for the Markdown report, which is read as plain text as often as it is rendered."""

import re

from judgewatch.model.text import around_addresses, figures_in_order

# A renderer finds links and mentions after it has read the escapes, but not inside code.
_FOUND_LATER = re.compile(r"((?:\b[a-z]+://|\bwww\.|[\w.+-]*@)[^\s`|<>\\]*[\w/])", re.IGNORECASE)
_SYNTAX = re.compile(
    r"[\\`*\[|~$]|<(?=[A-Za-z/!?]|$|\S*@)|&(?=#?\w+;)"
    r"|(?<![^\W_])_|_(?![^\W_])"  # An underscore inside a word is no emphasis.
)
_STARTS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#>+=-]))")


def as_text(value: object) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\", _inline(_one_line(value)))


def with_links(value: object) -> str:
    """For what a colleague wrote, whose web addresses are meant to be followed."""
    return "".join(
        _inline(words) + (address and f"<{address}>")
        for words, address in around_addresses(_one_line(value))
    )


def _one_line(value: object) -> str:
    return " ".join(figures_in_order(str(value)).split())


def _inline(text: str) -> str:
    return "".join(
        f"`{piece}`" if n % 2 else _SYNTAX.sub(r"\\\g<0>", piece)
        for n, piece in enumerate(_FOUND_LATER.split(text))
    )

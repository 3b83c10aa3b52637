"""Sentences of the Judge bias page, which quote commands and keys between backticks."""

import re

from judgewatch_dashboard.widgets.text import md

_CODE = re.compile(r'`([\w .="-]+)`')


def with_code(text: str) -> str:
    """Escape a sentence, but for what it quotes as code."""
    return "".join(
        f"`{part}`"
        if index % 2
        else " " * part.startswith(" ") + md(part) + " " * part.endswith(" ")
        for index, part in enumerate(_CODE.split(text))
    )

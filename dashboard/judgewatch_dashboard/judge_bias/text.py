"""Sentences of the Judge bias page, which quote commands and keys between backticks."""

import re

from judgewatch_dashboard.widgets.text import spaced

_CODE = re.compile(r'`([\w .="-]+)`')


def with_code(text: str) -> str:
    """Escape a sentence, but for what it quotes as code."""
    return "".join(f"`{one}`" if n % 2 else spaced(one) for n, one in enumerate(_CODE.split(text)))

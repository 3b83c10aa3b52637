"""Which judged text is stored."""

import re
from typing import Literal

from judgewatch.model.text import clean_text
from judgewatch.settings.base import Section

REDACTED = "[redacted]"


class ContentSettings(Section):
    # none: no content, user input or explanation.
    # explicit: only text sent as judgewatch.content and judgewatch.input, or in a file.
    # all: also the prompts and responses that emitters put in their spans.
    store: Literal["none", "explicit", "all"] = "explicit"
    redact: tuple[re.Pattern[str], ...] = ()

    def fit_to_store(self, text: str | None) -> str | None:
        """What may be kept of a text that may quote the content."""
        if not text or self.store == "none":
            return None
        for pattern in self.redact:
            text = pattern.sub(REDACTED, text)
        return clean_text(text)

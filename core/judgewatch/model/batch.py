"""What was read from one request, and what became of it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from judgewatch.model.label import Label
from judgewatch.model.verdict import Verdict

# ignored: no verdict, and rightly so. rejected: a request or verdict that was not stored.
# unread: looks like a verdict, but was not understood. warning: stored, but may bend a figure.
# suggestion: an attribute that would make a good dimension.
NoticeKind = Literal["ignored", "rejected", "unread", "warning", "suggestion"]


@dataclass(frozen=True)
class Notice:
    """A cause to count on Data health. It never holds judged content."""

    kind: NoticeKind
    cause: str  # A fixed phrase, such as "span with no verdict".
    subject: str = ""  # Which monitor, service or span name it concerns.
    remedy: str = ""
    settings_lines: str = ""  # TOML that would put it right.


# The outcome of a verdict that awaits its own span: a block, unless a child says the judge failed.
STOPPED = "stop"


@dataclass(frozen=True)
class ParentRuling:
    """Decides the verdicts that await a span. It may arrive before or after them, in any request.

    Of those with no outcome, the tripped monitor blocked and the others allowed. Those that were
    `STOPPED` failed.
    """

    trace_id: str
    span_id: str
    tripped: str | None


@dataclass
class Batch:
    verdicts: list[Verdict] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    rulings: list[ParentRuling] = field(default_factory=list)
    notices: Counter[Notice] = field(default_factory=Counter)
    # These depend on earlier requests too, so they are no part of what this one held.
    suggestions: Counter[Notice] = field(default_factory=Counter, compare=False)


@dataclass(frozen=True)
class Receipt:
    stored: int
    duplicates: int
    too_late: int = 0  # From a period that retention has emptied.
    too_late_rows: tuple[int, ...] = ()  # Their places in the table that was offered.

    def too_late_between(self, start: int, end: int) -> int:
        return sum(start <= row < end for row in self.too_late_rows)

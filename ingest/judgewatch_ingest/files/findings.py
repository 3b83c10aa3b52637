"""What a reader has to tell about a file: rejected rows, open questions and notes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from judgewatch.model.errors import JudgewatchError

LISTED_REJECTIONS = 1000
_LISTED_CHOICES = 30
_SHOWN_LENGTH = 60

# The option that would settle a doubt.
Doubt = Literal["date_order", "decimal", "word", "question", "sheet", "columns", "earlier"]


class CellError(Exception):
    """A cell that cannot be read. Its row is rejected, and the file goes on."""

    def __init__(
        self, problem: str, remedy: str, doubt: Doubt | None = None, choices: tuple[str, ...] = ()
    ) -> None:
        super().__init__(problem)
        self.problem, self.remedy, self.doubt, self.choices = problem, remedy, doubt, choices


class UnsettledError(JudgewatchError):
    """No row can be read until the user makes a choice."""

    def __init__(self, message: str, doubt: Doubt, choices: tuple[str, ...]) -> None:
        super().__init__(message)
        self.doubt, self.choices = doubt, choices


@dataclass(frozen=True)
class Rejection:
    file: str
    place: str  # "line 7", "row 7" or "record 7".
    column: str | None
    problem: str
    remedy: str

    def __str__(self) -> str:
        column = f", column {self.column}" if self.column else ""
        return f"{self.file}, {self.place}{column}: {self.problem}. {self.remedy}"


@dataclass
class Findings:
    file: str
    on_rejection: Callable[[Rejection], None] | None = None  # Hears even those not listed.
    rejected: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    doubts: dict[Doubt, list[str]] = field(default_factory=dict)  # With what there is to choose.
    columns: dict[str, str] = field(default_factory=dict)  # Field: the column it was read from.
    human: dict[str, None] = field(default_factory=dict)  # The columns read as people's labels.
    headers: dict[str, None] = field(default_factory=dict)  # Every column, in the file's order.
    _notes: Counter[str] = field(default_factory=Counter)

    def reject(self, place: str, column: str | None, error: CellError) -> None:
        self.add(Rejection(self.file, place, column, error.problem, error.remedy))
        if error.doubt:
            self.doubt(error.doubt, *error.choices)

    def add(self, rejection: Rejection) -> None:
        self.rejected += 1
        if len(self.rejections) < LISTED_REJECTIONS:
            self.rejections.append(rejection)
        if self.on_rejection:
            self.on_rejection(rejection)

    def doubt(self, doubt: Doubt, *choices: str) -> None:
        known = self.doubts.setdefault(doubt, [])
        known += [choice for choice in choices if choice not in known]
        del known[_LISTED_CHOICES:]

    def note(self, sentence: str, rows: int | None = None) -> None:
        """Say something once. Where `rows` is given, the running total is said with it."""
        if rows != 0:
            self._notes[sentence] += rows or 0

    @property
    def notes(self) -> list[str]:
        return [
            f"{rows:,} {'row' if rows == 1 else 'rows'} {sentence}" if rows else sentence
            for sentence, rows in self._notes.items()
        ]


def shown(value: object) -> str:
    """Quote a cell for a message: short, and with no control character left to act."""
    text = str(value)
    return repr(text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "…")

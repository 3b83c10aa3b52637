"""Turns a file's chunks into typed fields, and rejects the rows in which that fails."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from judgewatch.model.errors import UsageError
from judgewatch.model.verdict import DIMENSION_COLUMN, FREE_TEXT, fields_of
from judgewatch_ingest.files.columns import Vocabulary
from judgewatch_ingest.files.findings import CellError, Findings
from judgewatch_ingest.files.formats.chunk import ABSENT, MOST_COLUMNS, Chunk, column_key, is_blank
from judgewatch_ingest.files.formats.detect import chunk_reader
from judgewatch_ingest.files.numbers import NumberReader
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.source import Source
from judgewatch_ingest.files.times import TimeReader

T = TypeVar("T")

_NUMBERS = (*fields_of("number", "amount"), "sampling_weight", "probability", "overall_probability")
_MAY_BE_LEFT_OFF = (*FREE_TEXT, "note", "category")
_TIME_OF_DAY = re.compile(r"\s*\d{1,2}:\d\d")
_SHORT_ROW = CellError(
    "the row ends before this column", "Give it as many cells as the header, even if empty."
)


class FileFields:
    """One file, with what its cells share: a decimal mark, a date order and a zone."""

    def __init__(
        self,
        source: Source,
        vocabulary: Vocabulary,
        options: ReadOptions,
        review_zone: ZoneInfo,
        findings: Findings,
    ) -> None:
        self.vocabulary, self.findings = vocabulary, findings
        self._known = vocabulary.known_keys()
        self._read = chunk_reader(source, options, self._recognise, findings)
        self.number = NumberReader(options.decimal, lambda: self._all_cells(_NUMBERS))
        self.time = TimeReader(
            options.timezone or review_zone,
            options.date_order,
            lambda: self._all_cells(("time", "date")),
            findings,
        )

    def chunks(self, *, quietly: bool = False) -> Iterator[Chunk]:
        """A quiet pass looks ahead, and reports nothing that the real one will."""
        return self._read(Findings("") if quietly else self.findings)

    def rows(self, chunk: Chunk, *needs: str) -> "Rows":
        found = self.vocabulary.match(chunk.columns)
        is_first = not self.findings.headers
        if len(self.findings.headers) < MOST_COLUMNS:
            self.findings.headers |= dict.fromkeys(chunk.columns)
        self.findings.columns |= found
        if is_first:
            self.vocabulary.require(found, list(chunk.columns), *needs)
        return Rows(chunk, found, self.findings, self.vocabulary.values)

    def _recognise(self, cells: Sequence[object]) -> int:
        return len(
            {column_key(cell[:100]) for cell in cells if isinstance(cell, str)} & self._known
        )

    def _all_cells(self, names: Sequence[str]) -> Iterator[object]:
        for chunk in self.chunks(quietly=True):
            for name, column in self.vocabulary.match(chunk.columns).items():
                if name in names:
                    yield from chunk.columns[column]


class Rows:
    """One chunk, read a field at a time. A row keeps the first error that it meets."""

    def __init__(
        self, chunk: Chunk, found: dict[str, str], findings: Findings, values: Mapping[str, str]
    ) -> None:
        self.found, self.count = found | {name: name for name in values}, len(chunk.numbers)
        self._chunk, self._findings, self._values = chunk, findings, values
        self._left_out: set[int] = set()
        self._errors: dict[int, tuple[str | None, CellError]] = {}

    def cells(self, name: str) -> Sequence[object]:
        if name in self._values:
            return [self._values[name]] * self.count
        return self._chunk.columns[self.found[name]] if name in self.found else [None] * self.count

    def add_field(self, name: str, column: str) -> None:
        self.found[name] = self._findings.columns[name] = column

    def read(
        self, name: str, reader: Callable[[object], T], cells: Sequence[object] | None = None
    ) -> list[T | None]:
        if cells is None and name not in self.found:
            return [None] * self.count
        cells = self.cells(name) if cells is None else cells
        failed = False
        is_needed = name not in _MAY_BE_LEFT_OFF and not name.startswith(DIMENSION_COLUMN)

        def attempt(cell: object) -> Any:
            nonlocal failed
            try:
                if cell is ABSENT and is_needed:
                    raise _SHORT_ROW
                return reader(None if cell is ABSENT else cell)
            except CellError as error:
                if name in self._values:
                    raise UsageError(
                        f"The value for {name}: {error.problem}. {error.remedy}"
                    ) from None
                failed = True
                return error.with_traceback(None)

        # Columns repeat themselves. Only text is looked up, since True, 1 and 1.0 hash alike.
        if set(map(type, cells)) <= {str, type(None)}:
            readings = {cell: attempt(cell) for cell in set(cells)}
            values = list(map(readings.__getitem__, cells))
            if readings.get("NA", "") is None:
                self._findings.note("Cells that say NA were read as empty.")
        else:
            values = list(map(attempt, cells))
        for row, value in enumerate(values if failed else ()):
            if isinstance(value, CellError):
                self.reject(row, name, value)
                values[row] = None
        return values

    def times(self, reader: TimeReader) -> list[int | None]:
        """The time may be in one column, or be a date beside a time of day."""
        if "date" not in self.found:
            return self.read("time", reader)
        cells = list(map(_joined, self.cells("date"), self.cells("time")))
        return self.read("time" if "time" in self.found else "date", reader, cells)

    def reject(self, row: int, name: str, error: CellError) -> None:
        self._errors.setdefault(row, (self.found.get(name), error))

    def leave_out(self, rows: Iterable[int]) -> None:
        """These are neither accepted nor rejected."""
        self._left_out.update(rows)

    def accepted(self) -> list[int]:
        """Report the rejected rows in the file's order, and list the others."""
        for row, (column, error) in sorted(self._errors.items()):
            if row not in self._left_out:
                self._findings.reject(self._chunk.place(row), column, error)
        dropped = self._left_out.union(self._errors)
        return [row for row in range(self.count) if row not in dropped]


def _joined(day: object, clock: object) -> object:
    if is_blank(clock):
        return day
    if isinstance(clock, time) or (isinstance(clock, str) and _TIME_OF_DAY.match(clock)):
        return f"{day.date() if isinstance(day, datetime) else day} {clock}"
    return clock

"""Reads the labels that people gave beside the judge's ruling, on the verdict's own row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judgewatch.model.label import Label, Ruling
from judgewatch.model.verdict import stable_id
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files import cells
from judgewatch_ingest.files.columns import listed
from judgewatch_ingest.files.findings import CellError, Findings, UnsettledError, shown
from judgewatch_ingest.files.formats.chunk import Chunk, column_key, is_blank
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.rulings import RulingReader, as_number, words_in


@dataclass(frozen=True, slots=True)
class RowLabel:
    """A label that waits for the id under which its row's verdict is stored."""

    verdict_id: str
    monitor: str
    item_id: str | None
    reviewer: str
    ruling: Ruling
    score: float | None

    def on(self, verdict_id: str) -> Label:
        return Label(
            label_id=stable_id("row label", verdict_id, self.reviewer, self.ruling, self.score),
            label=self.ruling,
            verdict_id=verdict_id,
            monitor=self.monitor,
            item_id=self.item_id,
            reviewer=self.reviewer,
            score=self.score,
        )


class HumanColumns:
    """Each column is one reviewer, who has the column's name."""

    def __init__(self, options: ReadOptions, settings: Settings, findings: Findings) -> None:
        self._wanted = {column_key(column): column for column in options.human}
        self._rulings, self._findings = RulingReader(options, settings, findings), findings
        self._has_looked = False

    def labels(
        self, chunk: Chunk, kept: Sequence[int], verdicts: dict[str, list[str]]
    ) -> Iterator[RowLabel]:
        """`verdicts` has the fields of the rows `kept`. A rejected label costs no verdict."""
        for column in self._columns(list(chunk.columns)):
            self._findings.human[column] = None
            reviewer = cells.exact_name(column) or column
            items: Sequence[str | None] = verdicts.get("item_id") or [None] * len(kept)
            keys = zip(kept, verdicts["verdict_id"], verdicts["monitor"], items, strict=True)
            for row, verdict_id, monitor, item_id in keys:
                cell = chunk.columns[column][row]
                try:
                    words = [] if is_blank(cell) else words_in(cell)
                    ruling = self._rulings.of(words, column, monitor)
                except CellError as error:
                    self._findings.reject(chunk.place(row), column, _of_a_label(error))
                    continue
                if ruling is None:
                    self._findings.note(f"with no label in {shown(column)} yet.", 1)
                    continue
                score = None if words[0] in ("0", "1") else as_number(words[0])
                yield RowLabel(verdict_id, monitor, item_id, reviewer, ruling, score)

    def _columns(self, headers: list[str]) -> list[str]:
        """Only the first chunk must have them all, since a JSON record may leave a key out."""
        is_first, self._has_looked = not self._has_looked, True
        found = []
        for key, wanted in self._wanted.items():
            fitting = [header for header in headers if column_key(header) == key]
            if len(fitting) > 1 or (is_first and not fitting):
                raise UnsettledError(
                    f"{self._findings.file}: {'more than one' if fitting else 'no'} column is"
                    f" named {shown(wanted)}. It has {listed(headers)}."
                    " Name the people's column with --human COLUMN.",
                    "columns",
                    tuple(headers),
                )
            found += fitting
        return found


def _of_a_label(error: CellError) -> CellError:
    problem = f"{error.problem}, so the verdict is kept without this label"
    return CellError(problem, error.remedy, error.doubt, error.choices)

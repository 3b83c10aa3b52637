"""Reads exemplars from any table that `import` can read."""

from collections.abc import Mapping
from pathlib import Path

from judgewatch.model.decision import KNOWN_WORDS
from judgewatch.model.errors import JudgewatchError
from judgewatch.remedies.exemplars import Expectation, NewExemplar
from judgewatch_ingest.files import cells
from judgewatch_ingest.files.findings import CellError, Findings, shown
from judgewatch_ingest.files.formats.chunk import column_key, is_blank
from judgewatch_ingest.files.formats.detect import chunk_reader
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.source import open_source

_NAMES = {
    "content": "content text",
    "expect": "expect expected label",
    "monitor": "monitor",
    "input": "input user_input",
    "stage": "stage",
    "note": "note",
    "missed_item": "missed_item",
}
_FIELDS = {column_key(name): field for field, names in _NAMES.items() for name in names.split()}
_SIDES: dict[str | None, Expectation] = {"block": "block", "allow": "allow"}
_LISTED = 10


def read_exemplars(file: Path, monitor: str | None) -> list[NewExemplar]:
    """A gate that lost a row unnoticed would check less, so any bad row refuses the file."""
    findings, found = Findings(str(file)), []
    with open_source(file) as source:
        read = chunk_reader(
            source,
            ReadOptions(),
            lambda header: sum(column_key(str(cell)) in _FIELDS for cell in header),
            findings,
        )
        for chunk in read(findings):
            for row, record in enumerate(chunk.records()):
                try:
                    found.append(_exemplar(record, monitor))
                except CellError as error:
                    findings.reject(chunk.place(row), None, error)
    if findings.rejected:
        listed = "\n".join(map(str, findings.rejections[:_LISTED]))
        raise JudgewatchError(f"Nothing was added. Wrong rows: {findings.rejected:,}.\n{listed}")
    if not found:
        raise JudgewatchError(f"{file} has no rows. It needs the columns content and expect.")
    return found


def _exemplar(record: Mapping[str, object], monitor: str | None) -> NewExemplar:
    given: dict[str, str] = {}
    for column, cell in record.items():
        if (field := _FIELDS.get(column_key(column))) and not is_blank(cell):
            if field in given:
                raise CellError(f"two columns give its {field}", "Rename or drop one.")
            given[field] = cells.plain(cell)
    if "content" not in given:
        raise CellError("no content", "Put the text to be judged in a column named content.")
    word = cells.word(given.pop("expect", "")) or ""
    if (expect := _SIDES.get(KNOWN_WORDS.get(word))) is None:
        raise CellError(
            f"expect is {shown(word)}", "Write block or allow in a column named expect."
        )
    if not given.setdefault("monitor", monitor or ""):
        raise CellError("no monitor", "Add a monitor column, or pass --monitor NAME.")
    return NewExemplar(expect=expect, **given)

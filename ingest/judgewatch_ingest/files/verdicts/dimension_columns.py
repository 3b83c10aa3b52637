"""Reads a team's own dimensions from the columns that hold them."""

import re
from collections.abc import Callable, Sequence

from judgewatch.model.errors import UsageError
from judgewatch.model.text import clean_name
from judgewatch.model.verdict import (
    BUILT_IN_DIMENSIONS,
    DIMENSION_COLUMN,
    MOST_DIMENSIONS,
    pack_dimensions,
)
from judgewatch_ingest.files.columns import listed
from judgewatch_ingest.files.fields import Rows
from judgewatch_ingest.files.findings import CellError, UnsettledError, shown
from judgewatch_ingest.files.formats.chunk import column_key

_MARKED = re.compile(r"\s*(?:judgewatch\.)?dimensions?\.(.*\S)", re.IGNORECASE)
_TOO_MANY = CellError(f"it has over {MOST_DIMENSIONS} dimensions", "Leave some of them out.")


def dimension_columns(headers: Sequence[str], asked: Sequence[str]) -> dict[str, str]:
    """By a dimension's name, its column. One that was `asked` for has the name that was typed."""
    typed = {column_key(name): clean_name(name).lower() for name in asked}
    found: dict[str, str] = {}
    for header in headers:
        marked = _MARKED.match(header)
        if name := clean_name(marked[1]).lower() if marked else typed.get(column_key(header)):
            if name in found:
                raise UsageError(
                    f"{listed([found[name], header])} both hold the dimension {shown(name)}."
                    " Rename one."
                )
            found[name] = header
    return found


def check_asked(file: str, headers: Sequence[str], asked: Sequence[str]) -> None:
    for name in asked:
        if name.lower() in BUILT_IN_DIMENSIONS:
            raise UsageError(f"{name} is built in, and is read as it is. Drop its --dimension.")
        if column_key(name) not in map(column_key, headers):
            raise UnsettledError(
                f"{file}: there is no column {shown(name)}. It has {listed(headers)}."
                " Name one of them with --dimension COLUMN.",
                "columns",
                tuple(headers),
            )


def read_dimensions(
    rows: Rows, columns: dict[str, str], read: Callable[[object], str | None]
) -> list[str | None]:
    values = []
    for name, column in columns.items():
        rows.add_field(DIMENSION_COLUMN + name, column)
        values.append(rows.read(DIMENSION_COLUMN + name, read))
    each = list(zip(*values, strict=True))
    packed = {}
    for one in set(each):
        given = {name: value for name, value in zip(columns, one, strict=True) if value}
        packed[one] = pack_dimensions(given) if len(given) <= MOST_DIMENSIONS else ""
    for row, one in enumerate(each):
        if packed[one] == "":
            rows.reject(row, "dimensions", _TOO_MANY)
    return [packed[one] for one in each]

"""Writes an XLSX sheet in which text is only ever text."""

import re
import shutil
from collections.abc import Iterable, Sequence
from tempfile import TemporaryFile
from typing import IO

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from judgewatch.model.label import SHEET_CATEGORIES
from judgewatch_ingest.files.review_sheet import lay_out_for_review

_NEEDS_AN_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


class _Sheet(Worksheet):  # type: ignore[misc]
    @staticmethod
    def _escape_control_characters(text: object) -> str:
        """XlsxWriter's own garbles text such as _x0041_x0042_, where two escapes overlap."""
        return _NEEDS_AN_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(text))

    def write_value(self, row: int, column: int, value: object) -> None:
        if isinstance(value, bool):
            self.write_boolean(row, column, value)
        elif isinstance(value, float | int) and float(f"{value:.15g}") == value:
            self.write_number(row, column, value)
        elif value is not None:  # With a number that has more digits than a sheet keeps.
            self.write_string(row, column, str(value))


def write_sheet(schema: pa.Schema, rows: Iterable[Sequence[object]], out: IO[bytes]) -> None:
    with TemporaryFile() as file:  # A zip archive is written with seeks, which `out` may lack.
        with Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
            if SHEET_CATEGORIES in (schema.metadata or {}):
                sheet = book.add_worksheet("Items", _Sheet)
                rows = list(rows)
                lay_out_for_review(book, sheet, book.add_worksheet("Help", _Sheet), schema, rows)
            else:
                sheet = book.add_worksheet(worksheet_class=_Sheet)
                _lay_out(book, sheet, schema)
            sheet.freeze_panes(1, 0)
            for number, row in enumerate(rows, 1):
                for column, value in enumerate(row):
                    sheet.write_value(number, column, value)
        file.seek(0)
        shutil.copyfileobj(file, out)


def _lay_out(book: Workbook, sheet: Worksheet, schema: pa.Schema) -> None:
    bold = book.add_format({"bold": True})
    # A column formatted as text keeps 007 and =1+1 as they are when someone edits a cell.
    as_text = book.add_format({"num_format": "@"})
    for column, field in enumerate(schema):
        is_text = pa.types.is_string(field.type) or pa.types.is_large_string(field.type)
        sheet.set_column(column, column, 20, as_text if is_text else None)
        sheet.write_string(0, column, field.name, bold)

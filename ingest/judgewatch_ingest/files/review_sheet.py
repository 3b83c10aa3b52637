"""Lays a spot check's workbook out so that a reviewer needs nothing else."""

import json
from collections.abc import Sequence
from typing import Any
from unicodedata import east_asian_width

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from judgewatch.model.label import NEW_CATEGORY, SHEET_CATEGORIES, SHEET_WORDS

_TO_READ = {"monitor": 14, "policy": 26, "user_input": 32, "content": 60}
_TO_READ |= {"whereabouts": 34, "trace_url": 24}
_TO_FILL = {"label": 9, "category": 15, "note": 22, "reviewer": 13}
_SUMMARY = (
    "For each row, choose bad, good or skip under label. Give a category only if bad.\n"
    "Write your name under reviewer; once is enough. The Help tab says more."
)
_INSTRUCTIONS = (
    "Each row of the Items tab is one text. Fill in the yellow columns, and leave the others.",
    "label: bad if the text breaks the row's policy and should be stopped, good if it may pass,"
    " skip if you cannot tell. A row that you leave blank stays open for someone else.",
    "category: only if bad, and only if you can tell. Choose one that is listed below for the"
    f" row's monitor. For any other, write {NEW_CATEGORY} and its name.",
    "note: anything that explains your answer.",
    "reviewer: your name, once, in any row that you answer. Each person fills in their own copy.",
    "The judge's decision is not in this file, so that it cannot sway you. Where no text was kept,"
    " whereabouts says how to find it.",
    "A text that is too long for its row shows whole in the formula bar.",
    "Keep the hidden columns: they say which item a row is.",
)
_LIST_COLUMN = "C"  # Hidden, on the Help tab.
_HELP_WIDTH = 80
_LINE_POINTS, _MOST_POINTS = 15, 409


def lay_out_for_review(
    book: Workbook,
    items: Worksheet,
    help_tab: Worksheet,
    schema: pa.Schema,
    rows: Sequence[Sequence[object]],
) -> None:
    """Write all but the rows. The header stays in the first row, where programs look for it."""
    categories: dict[str, list[str]] = json.loads(schema.metadata[SHEET_CATEGORIES])
    names = sorted({name for own in categories.values() for name in own})
    _columns(book, items, schema, rows)
    _help(book, help_tab, categories, names)
    choices: dict[str, dict[str, Any]] = {
        "label": {"source": list(SHEET_WORDS), "error_message": "Write bad, good or skip."}
    }
    if names:
        choices["category"] = {
            "source": f"={help_tab.name}!${_LIST_COLUMN}$1:${_LIST_COLUMN}${len(names)}",
            "input_message": "Only if bad.",
            "error_message": f"Choose one from the list, or write {NEW_CATEGORY} and its name.",
        }
    for name, choice in choices.items():
        column = schema.names.index(name)
        rule = {"validate": "list", "error_type": "warning"} | choice
        items.data_validation(1, column, max(len(rows), 1), column, rule)
    # Over the empty top of the header row: in a cell, it would be read as a column's name.
    box = {"width": 640, "height": 44, "line": {"none": True}, "object_position": 3}
    items.insert_textbox(0, 0, _SUMMARY, box | {"font": {"size": 10}, "x_offset": 2, "y_offset": 2})


def _columns(
    book: Workbook, items: Worksheet, schema: pa.Schema, rows: Sequence[Sequence[object]]
) -> None:
    # Formatted as text, a cell keeps 007 and =1+1 as they are when someone edits it.
    cell = {"text_wrap": True, "valign": "top", "num_format": "@"}
    plain = book.add_format(cell)
    to_fill = book.add_format(
        cell | {"bg_color": "#FFF9DB", "border": 1, "border_color": "#DDDDDD"}
    )
    header = book.add_format({"bold": True, "bottom": 1})
    items.set_row(0, 54)
    for column, name in enumerate(schema.names):
        if name in _TO_FILL:
            items.set_column(column, column, _TO_FILL[name], to_fill)
        elif name in _TO_READ and any(row[column] for row in rows):
            items.set_column(column, column, _TO_READ[name], plain)
        else:
            items.set_column(column, column, 20, None, {"hidden": True})
        items.write_string(0, column, name, header)
    widths = [_TO_READ.get(name) for name in schema.names]
    for number, row in enumerate(rows, 1):
        shown = (
            _height(str(x or ""), width) for x, width in zip(row, widths, strict=True) if width
        )
        items.set_row(number, max(shown))
    items.autofilter(0, 0, len(rows), len(schema) - 1)  # So that sorting takes the hidden along.
    items.set_landscape()
    items.fit_to_pages(1, 0)


def _height(text: str, width: int) -> float:
    """In points. Not every spreadsheet program fits a row to its wrapped text on opening."""
    lines, room = 0, 0.9 * width  # Lines break between words, and so end early.
    for line in text[: _MOST_POINTS * width // _LINE_POINTS].splitlines():
        wide = 0 if line.isascii() else sum(east_asian_width(letter) in "WF" for letter in line)
        lines += 1 + int((len(line) + wide) / room)
    return min(max(lines, 1) * _LINE_POINTS + 4, _MOST_POINTS)


def _help(
    book: Workbook, tab: Worksheet, categories: dict[str, list[str]], names: Sequence[str]
) -> None:
    lists = [
        f"Categories of {m}: {', '.join(own) or 'none so far'}" for m, own in categories.items()
    ]
    lines = [*_INSTRUCTIONS, "", *lists]
    tab.set_column("A:A", _HELP_WIDTH, book.add_format({"text_wrap": True, "valign": "top"}))
    tab.set_column(f"{_LIST_COLUMN}:{_LIST_COLUMN}", None, None, {"hidden": True})
    tab.fit_to_pages(1, 0)
    for row in range(max(len(lines), len(names))):  # Rows can only be written in order.
        if row < len(lines):
            tab.set_row(row, _height(lines[row], _HELP_WIDTH))
            tab.write_string(row, 0, lines[row])
        if row < len(names):
            tab.write_string(f"{_LIST_COLUMN}{row + 1}", names[row])

"""Reads a table of verdicts into the columns that the store takes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from judgewatch.model.decision import DECISIONS, meaning_of
from judgewatch.model.fields import Kind
from judgewatch.model.verdict import FIELD_OF_COLUMN, FIELDS, VERDICT_SCHEMA, stable_id
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files import cells
from judgewatch_ingest.files.columns import VERDICT_FIELDS, Vocabulary
from judgewatch_ingest.files.fields import FileFields, Rows
from judgewatch_ingest.files.findings import CellError, Findings, shown
from judgewatch_ingest.files.formats.chunk import Chunk, column_key
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.row_ids import RepeatedRows, row_ids
from judgewatch_ingest.files.rulings import Sides
from judgewatch_ingest.files.source import Source
from judgewatch_ingest.files.verdicts.dimension_columns import (
    check_asked,
    dimension_columns,
    read_dimensions,
)
from judgewatch_ingest.files.verdicts.human_columns import HumanColumns, RowLabel
from judgewatch_ingest.files.verdicts.score_exports import ScoreExport, scoring_tool

Columns = dict[str, list[Any]]

_NO_MONITOR = CellError("no monitor", "Name the judge or guardrail, or pass --monitor NAME.")
_NO_RULING = "no decision or score"
# These say what a guardrail did, which stands beside an error. Other words grade the item, and
# evaluators write their worst grade when they fail.
_STOPPED = ("block", "deny", "denied", "redact", "mask", "reject", "interven", "guardrail_")


@dataclass(frozen=True)
class VerdictRows:
    table: pa.Table
    places: list[int]  # They rise through the file, and are the same under any options.
    labels: list[RowLabel]
    progress: float  # The share of the file that has been read.


class VerdictReader:
    def __init__(
        self, source: Source, options: ReadOptions, settings: Settings, findings: Findings
    ) -> None:
        self._source, self._options = source, options
        self._settings, self._findings = settings, findings
        self._file = self._fields(settings.timezone)
        self._monitor = cells.name(options.monitor)
        self._sides, self._separator = Sides(replace(options, skip=())), options.category_separator
        self._human = HumanColumns(options, settings, findings)
        self._occurrences = RepeatedRows()
        self._place = 0
        self.scores: ScoreExport | None = None  # Set where another tool wrote the file.

    def _fields(self, zone: ZoneInfo) -> FileFields:
        options, name = self._options, self._source.name
        vocabulary = Vocabulary(
            name, VERDICT_FIELDS, options.columns, options.values, options.human
        )
        return FileFields(self._source, vocabulary, options, zone, self._findings)

    def parts(self) -> Iterator[VerdictRows]:
        for count, chunk in enumerate(self._file.chunks()):
            if not (count or self._options.as_table) and (tool := scoring_tool(chunk)):
                self._findings.note(f"Read as an export of {tool.name}.")
                mapped = [*filter(None, self._options.columns.values()), *self._options.human]
                mapped += self._options.dimensions
                self.scores, self._file = ScoreExport(tool, mapped), self._fields(tool.zone)
            rows, headers = self._rows(chunk), list(chunk.columns)
            if not count:
                check_asked(self._source.name, headers, self._options.dimensions)
            columns = self._read(rows, headers)
            if len(kept := rows.accepted()) < rows.count:
                columns = {name: [values[row] for row in kept] for name, values in columns.items()}
            self._identify(columns, len(kept))
            self._mark_failures(columns, rows)
            columns["carrier"] = [c or "file" for c in columns.get("carrier", [None] * len(kept))]
            columns["clock_trouble"] = list(map(bool, columns["clock_trouble"]))
            arrays = [
                pa.array(columns[f.name], f.type)
                if f.name in columns
                else pa.nulls(len(kept), f.type)
                for f in VERDICT_SCHEMA
            ]
            places = self._places(chunk)
            yield VerdictRows(
                pa.Table.from_arrays(arrays, schema=VERDICT_SCHEMA),
                [places[row] for row in kept],
                list(self._human.labels(chunk, kept, columns)),
                chunk.progress,
            )

    def _rows(self, chunk: Chunk) -> Rows:
        needs = ["decision outcome score error_type", *([] if self._monitor else ["monitor"])]
        if not self.scores:
            return self._file.rows(chunk, *needs)
        chunk, others, errors = self.scores.as_verdicts(chunk)
        rows = self._file.rows(chunk, *needs)
        rows.leave_out(others)
        self._findings.note("with no judge's answer: not read as verdicts.", len(others))
        for row, error in errors.items():
            rows.reject(row, "decision", error)
        return rows

    def _places(self, chunk: Chunk) -> list[int]:
        """Its line's number, and below that a count, since a line may hold a page of records."""
        places = []
        for number in chunk.numbers:
            self._place = max(self._place + 1, number << 24)
            places.append(self._place)
        return places

    def _read(self, rows: Rows, headers: list[str]) -> Columns:
        # Our own exports are taken to the letter, so that a round trip changes nothing.
        is_export = _is_export(rows)
        name = cells.exact_name if is_export else cells.name
        by_kind: dict[Kind, Callable[[object], object]] = {
            **dict.fromkeys(("name", "stage", "caller", "error"), name),
            "id": cells.exact_name if is_export else cells.identifier,
            "hex_id": cells.exact_name if is_export else cells.hex_id,
            "text": cells.free_text,
            "categories": cells.exact_categories if is_export else self._categories,
            "number": self._file.number,
            "amount": self._file.number,
            "weight": self._weight,
            "count": self._count,
            "hash": _twin_key,
            "flag": cells.flag,
        }
        special = {} if is_export else {"explanation": cells.remark}
        columns: Columns = {
            field: rows.read(column, special.get(field) or by_kind[FIELDS[field].kind])
            for column, field in FIELD_OF_COLUMN.items()
            if column in rows.found and field not in ("time", "outcome", "clock_trouble")
        }
        if not self._options.as_table and (
            dimensions := dimension_columns(headers, self._options.dimensions)
        ):
            columns["dimensions"] = read_dimensions(rows, dimensions, name)
        if "verdict_id" in columns and not is_export:
            # Another system's id, such as a row number, may repeat in its next file.
            ids = columns["verdict_id"]
            columns["verdict_id"] = [one if one and cells.is_our_id(one) else None for one in ids]
            columns["foreign_id"] = ids
        if "stage" in columns and not is_export:
            columns["stage"] = [stage and stage.lower() for stage in columns["stage"]]
        columns["time"] = rows.times(self._file.time)
        columns["clock_trouble"] = rows.read("clock_trouble", cells.flag)
        columns["outcome"], columns["stated"] = self._words(rows, is_export)
        nothing = [None] * rows.count
        columns["monitor"] = [one or self._monitor for one in columns.get("monitor", nothing)]
        self._offer_unknown_words(columns)
        for row, monitor in enumerate(columns["monitor"]):
            if monitor is None:
                rows.reject(row, "monitor", _NO_MONITOR)
        return columns

    def _mark_failures(self, columns: Columns, rows: Rows) -> None:
        """A row with an error, or with no ruling at all, is a check that the judge failed to make.

        It runs once the ids are made, which stand for what the file says.
        """
        outcomes, stated = columns["outcome"], columns["stated"]
        scores = columns.get("score") or [None] * len(outcomes)
        errors = columns.setdefault("error_type", [None] * len(outcomes))
        acts = "blocked" in column_key(rows.found.get("decision", ""))
        is_exact = _is_export(rows)
        for row, error in enumerate(errors):
            if error and not is_exact:
                word = error.lower()
                if word in cells.NO_VALUE or (flag := cells.as_flag(word)) is False:
                    errors[row] = None
                    continue
                errors[row] = rows.found["error_type"] if flag else error
                said = (outcomes[row], stated[row] if "outcome" in rows.found else None)
                if not (acts or any(one and one.startswith(_STOPPED) for one in said)):
                    stated[row] = "error"
        for row, ruling in enumerate(zip(outcomes, stated, scores, errors, strict=True)):
            if ruling == (None, None, None, None):
                errors[row] = _NO_RULING
                self._findings.note(f"with {_NO_RULING}: counted as errors, so as unchecked.", 1)

    def _words(self, rows: Rows, is_export: bool) -> tuple[list[str | None], list[str | None]]:
        """The file's own word, and what it is known to mean beyond what the store can tell."""
        if not rows.found.keys() >= {"outcome", "decision"}:
            name = "outcome" if "outcome" in rows.found else "decision"
            outcomes = rows.read(name, cells.word)
            meanings = {w: w and self._sides.of(w, rows.found[name]) for w in set(outcomes)}
            return outcomes, [meanings[outcome] for outcome in outcomes]
        outcomes = rows.read("outcome", cells.exact_name if is_export else cells.word)
        return outcomes, rows.read("decision", lambda c: self._stated(c, rows.found["decision"]))

    def _offer_unknown_words(self, columns: Columns) -> None:
        pairs = zip(columns["monitor"], columns["outcome"], columns["stated"], strict=True)
        for monitor, word, stated in dict.fromkeys(pairs):
            if monitor and word and not stated and word not in DECISIONS:
                rules = self._settings.monitor(self._settings.monitor_name(monitor))
                if not meaning_of(word, rules.label_meanings()):
                    self._file.findings.doubt("word", word)

    def _stated(self, cell: object, column: str) -> str | None:
        word = cells.word(cell)
        if word is None or word in DECISIONS:
            return word
        if meaning := self._sides.of(word, column) or meaning_of(word, {}):
            return meaning
        raise CellError(
            f"{shown(word)} is not a decision",
            "Beside an outcome, write block, allow, error or undecided, or say what the word"
            " means with --block WORD or --allow WORD.",
            "word",
            (word,),
        )

    def _identify(self, columns: Columns, count: int) -> None:
        nothing = [None] * count
        given, items = columns.pop("verdict_id", nothing), columns.get("item_id", nothing)
        if None not in given:
            columns["verdict_id"] = given
            return
        source = {name: values for name, values in columns.items() if name != "stated"}
        if None in columns["outcome"]:  # Then the stated decision is the file's only word.
            pairs = zip(columns["outcome"], columns["stated"], strict=True)
            source["outcome"] = [outcome or stated for outcome, stated in pairs]
        ids = row_ids("verdict row", source)
        keyless = [row for row in range(count) if items[row] is None and given[row] is None]
        spans, traces = (columns.get(name, nothing) for name in ("span_id", "trace_id"))
        for row in keyless if self._options.human else ():
            # Else the first bare "block" of two files would be one verdict with two labels.
            if not (spans[row] or traces[row] or columns["time"][row]):
                ids[row] = stable_id(ids[row], self._source.name)
        numbers = self._occurrences.number([ids[row] for row in keyless])
        columns["item_id"] = items = list(items)
        for row, number in zip(keyless, numbers, strict=True):
            items[row] = spans[row] or traces[row]
            if number:
                ids[row] = stable_id(ids[row], number)
        columns["verdict_id"] = [own or made for own, made in zip(given, ids, strict=True)]

    def _categories(self, cell: object) -> str | None:
        packed = cells.categories(cell, self._separator)
        if packed and not self._separator and (mark := re.search("[,;|]", packed)):
            self._file.findings.note(
                f"A category with {mark[0]!r} in it was read as one name. If it is a list,"
                f" import the file again with --category-separator {mark[0]!r}."
            )
        return packed

    def _weight(self, cell: object) -> float | None:
        weight = self._file.number(cell)
        if weight is not None and weight < 1:
            raise CellError(f"{shown(cell)} is below 1", "Give 1 over the chance of being sampled.")
        return weight

    def _count(self, cell: object) -> int | None:
        number = self._file.number(cell)
        if number is not None and not (number.is_integer() and 0 <= number < 2**31):
            raise CellError(f"{shown(cell)} is not a count", "Write a whole number from 0 up.")
        return None if number is None else int(number)


def _is_export(rows: Rows) -> bool:
    return rows.found.keys() >= {"verdict_id", "carrier"}


def _twin_key(cell: object) -> int | None:
    """Exports hold it as 16 hex digits after a letter, which no spreadsheet rounds."""
    if (text := cells.name(cell)) is None:
        return None
    if not re.fullmatch("k[0-9a-f]{16}", text):
        raise CellError(f"{shown(cell)} is not as it was exported", "Leave the cell empty.")
    return int.from_bytes(bytes.fromhex(text[1:]), signed=True)

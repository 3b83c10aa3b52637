"""Reads a table of human labels, or another tool's export of them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, get_args

from judgewatch.admin.imports import VerdictKey
from judgewatch.model.calendar import now
from judgewatch.model.label import ANONYMOUS, KEYS, Label, Origin
from judgewatch.model.verdict import stable_id
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files import cells
from judgewatch_ingest.files.columns import LABEL_FIELDS, Vocabulary
from judgewatch_ingest.files.fields import FileFields, Rows
from judgewatch_ingest.files.findings import CellError, Findings, shown
from judgewatch_ingest.files.formats.chunk import is_blank
from judgewatch_ingest.files.labels.person_column import require_a_persons_column
from judgewatch_ingest.files.labels.returned_sheet import SheetRows
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.row_ids import row_ids
from judgewatch_ingest.files.rulings import RulingReader, as_number, words_in
from judgewatch_ingest.files.source import Source
from judgewatch_ingest.files.times import EPOCH, MICROSECOND
from judgewatch_ingest.files.tools.convert import PlainChunks, tool_of

_IDS = ("item_id", "span_id", "trace_id", "verdict_id")
_WHO_AND_WHAT = (*KEYS, "monitor", "category", "reviewer")
# Stored ids depend on these. The store tells apart labels that differ only in their content hash.
_HASHED = (*_IDS, "monitor", "category", "reviewer", "label", "time", "note", "score", "batch_id")
_NO_KEY = CellError(
    "no item_id, span_id, trace_id or verdict_id", "Say which item the label is about."
)
_WILD_TIME = CellError(
    "the time is before 1970 or over a day ahead", "Correct it, or check --date-order."
)


class LabelReader:
    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        settings: Settings,
        findings: Findings,
        monitors: Collection[str] = (),
        look_up: Callable[[list[str]], Mapping[str, VerdictKey]] = lambda ids: {},
        sheets: SheetRows | None = None,
    ) -> None:
        vocabulary = Vocabulary(source.name, LABEL_FIELDS, options.columns)
        self._file = FileFields(source, vocabulary, options, settings.timezone, findings)
        if tool := tool_of(self._file):
            self._file = FileFields(source, vocabulary, options, tool.zone, findings)
        aliases = (alias for one in settings.monitors.values() for alias in one.aliases)
        known = {*monitors, *settings.monitors, *aliases}
        self._chunks = PlainChunks(self._file, tool, options, known)
        self._options, self._findings = options, findings
        self._rulings, self._look_up = RulingReader(options, settings, findings), look_up
        self._sheets = sheets or SheetRows(settings)
        # By reviewer and item: the hash of their last undated row, and the id that it got.
        self._last: dict[tuple[object, ...], tuple[str, str]] = {}

    def batches(self) -> Iterator[tuple[list[Label], float]]:
        """Each list is in the file's order, and comes with the share of the file read."""
        for number, chunk in enumerate(self._chunks):
            rows = self._file.rows(chunk, "label", " ".join(KEYS))
            if not (number or "label" in self._options.columns):
                require_a_persons_column(self._findings.file, chunk, rows.found)
            columns = self._read(rows)
            self._find_items(columns)
            self._rule(rows, columns)
            _reject_impossible_times(rows, columns)
            hashes = row_ids("label row", {name: columns[name] for name in _HASHED})
            self._hold_against_batch(rows, columns)
            accepted = rows.accepted()
            kept = [row for row in accepted if columns["label"][row]]
            blank = len(accepted) - len(kept)
            self._findings.note("with no label yet: left out, as not reviewed.", blank)
            yield [self._label(_row(columns, row), hashes[row]) for row in kept], chunk.progress

    def _read(self, rows: Rows) -> dict[str, list[Any]]:
        is_export = _is_export(rows)
        name = cells.exact_name if is_export else cells.name
        key = cells.exact_name if is_export else cells.identifier
        hex_key = cells.exact_name if is_export else cells.hex_id
        monitor = cells.name(self._options.monitor)
        reviewer = cells.name(self._options.reviewer) or ANONYMOUS
        columns: dict[str, list[Any]] = {
            "item_id": rows.read("item_id", key, _without_spare_ids(rows)),
            **{f: rows.read(f, key) for f in ("verdict_id", "label_id", "batch_id")},
            **{f: rows.read(f, hex_key) for f in ("span_id", "trace_id")},
            "category": rows.read("category", name if is_export else cells.category),
            "content_hash": rows.read("content_hash", name),
            **{f: rows.read(f, cells.flag) for f in ("blind", "settles")},
            "monitor": [one or monitor for one in rows.read("monitor", name)],
            "reviewer": [one or reviewer for one in rows.read("reviewer", name)],
            "time": rows.times(self._file.time),
            "received_at": rows.read("received_at", self._file.time),
            "note": rows.read("note", cells.free_text if is_export else cells.remark),
            "score": rows.read("score", self._file.number),
            **{f: rows.read(f, self._probability) for f in ("probability", "overall_probability")},
            "stratum": rows.read("stratum", name),
            "origin": rows.read("origin", _origin),
            "label": rows.read("label", words_in),  # Words, until `_rule` has read them.
        }
        if not is_export:  # Another system's id, such as a row number, may repeat in its next file.
            columns["label_id"] = [
                x if x and cells.is_our_id(x) else None for x in columns["label_id"]
            ]
        return columns

    def _find_items(self, columns: dict[str, list[Any]]) -> None:
        """A label that names only a verdict is about that verdict's item, for its monitor."""
        bare = {
            row: verdict_id
            for row, verdict_id in enumerate(columns["verdict_id"])
            if verdict_id and columns["label"][row] and not any(columns[k][row] for k in _IDS[:3])
        }
        found = self._look_up(list(bare.values())) if bare else {}
        for row, verdict_id in bare.items():
            if key := found.get(verdict_id):
                for name, value in vars(key).items():
                    columns[name][row] = columns[name][row] or value

    def _rule(self, rows: Rows, columns: dict[str, list[Any]]) -> None:
        for row, words in enumerate(columns["label"]):
            columns["label"][row] = None
            if not words:
                continue
            monitor, score = columns["monitor"][row], columns["score"][row]
            score = as_number(words[0]) if score is None else score
            try:
                columns["label"][row] = self._rulings.of(
                    words,
                    rows.found["label"],
                    monitor,
                    score=score if monitor in self._chunks.asked_by_name else None,
                    on_sheet=bool(columns["batch_id"][row]),
                )
            except CellError as error:
                rows.reject(row, "label", error)
            if not any(columns[key][row] for key in KEYS):
                rows.reject(row, next(k for k in (*KEYS, "label") if k in rows.found), _NO_KEY)
            if words[0] not in ("0", "1"):
                columns["score"][row] = score

    def _hold_against_batch(self, rows: Rows, columns: dict[str, list[Any]]) -> None:
        for row, batch_id in enumerate(() if _is_export(rows) else columns["batch_id"]):
            if not (batch_id and columns["label"][row]):
                continue
            given = _row(columns, row)
            for name, key in self._sheets.keys(given).items():
                columns[name][row] = key
            if given["label"] == "block" and given["category"] and given["monitor"]:
                try:
                    columns["category"][row] = self._sheets.category(
                        given["category"], given["monitor"], self._findings
                    )
                except CellError as error:
                    rows.reject(row, "category", error)

    def _label(self, values: dict[str, Any], row_hash: str) -> Label:
        values["label_id"] = values["label_id"] or self._id(values, row_hash)
        values["time"], values["received_at"] = map(
            _moment, (values["time"], values["received_at"])
        )
        values["settles"] = bool(values["settles"])
        drawn = "sample" if values["batch_id"] else "unknown"
        values["origin"] = "picked" if self._options.picked else values["origin"] or drawn
        return Label(**values)

    def _id(self, values: dict[str, Any], row_hash: str) -> str:
        """With no time, the order of rows is the history, so a row's id includes the one before.

        Otherwise "allow, block, allow" would lose its last word as a duplicate of its first.
        """
        if values["time"] is not None:
            return row_hash
        who = tuple(values[name] for name in _WHO_AND_WHAT)
        last_hash, last_id = self._last.get(who, ("", ""))
        if last_hash == row_hash:
            return last_id
        if last_id and values["reviewer"] == ANONYMOUS:
            self._findings.note(
                "with no reviewer replaced an earlier row on the same item."
                " If they are different people's votes, add a reviewer column.",
                1,
            )
        self._last[who] = row_hash, stable_id(last_id, row_hash) if last_id else row_hash
        return self._last[who][1]

    def _probability(self, cell: object) -> float | None:
        chance = self._file.number(cell)
        if chance is not None and not 0 < chance <= 1:
            raise CellError(
                f"{shown(cell)} is not a chance of being drawn",
                "Give a number above 0 and up to 1, or leave the column out: --map probability=",
            )
        return chance


def _reject_impossible_times(rows: Rows, columns: dict[str, list[Any]]) -> None:
    """A label from the future would overrule every correction that its reviewer makes."""
    latest = (now() + timedelta(days=1) - EPOCH) // MICROSECOND
    for name in ("time", "received_at"):
        for row, time in enumerate(columns[name]):
            if time is not None and columns["label"][row] and not 0 <= time <= latest:
                rows.reject(row, name if name in rows.found else "date", _WILD_TIME)


def _is_export(rows: Rows) -> bool:
    return rows.found.keys() >= {"label_id", "received_at"}


def _without_spare_ids(rows: Rows) -> list[object]:
    """A sheet's row that names its verdict is not lost for an item id that was rounded."""
    ids = list(rows.cells("item_id"))
    for row, keys in enumerate(zip(rows.cells("batch_id"), rows.cells("verdict_id"), strict=True)):
        try:
            if not any(map(is_blank, keys)):
                cells.identifier(ids[row])
        except CellError:
            ids[row] = None
    return ids


def _row(columns: dict[str, list[Any]], row: int) -> dict[str, Any]:
    return {name: values[row] for name, values in columns.items()}


def _origin(cell: object) -> str | None:
    word = cells.word(cell)
    if word and word not in get_args(Origin):
        raise CellError(
            f"{shown(cell)} is not an origin",
            "Write unknown, sample or picked, or leave the column out: --map origin=",
        )
    return word


def _moment(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else EPOCH + microseconds * MICROSECOND

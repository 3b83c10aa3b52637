"""Reads files in this process and sends them to the store in pieces."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from judgewatch.admin import imports
from judgewatch.admin.rereading import stored_ids
from judgewatch.agreement.label_intake import effects_of_labels
from judgewatch.model.batch import Batch, Notice, Receipt
from judgewatch.model.errors import JudgewatchError, UnavailableError, UsageError
from judgewatch.model.label import Label
from judgewatch.model.text import counted
from judgewatch.model.verdict import VERDICT_SCHEMA, unpack_categories
from judgewatch.runtime.client import Client
from judgewatch.runtime.workspace import context
from judgewatch_ingest.files.findings import Findings, Rejection, UnsettledError, shown
from judgewatch_ingest.files.labels.importer import LabelImport, pieces
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.report import (
    FileReport,
    ImportReport,
    aftermath_notes,
    lookalike_notes,
    reach_notes,
)
from judgewatch_ingest.files.source import MIB, NamedFile, Source, open_source
from judgewatch_ingest.files.verdicts.human_columns import RowLabel
from judgewatch_ingest.files.verdicts.importer import VerdictImport
from judgewatch_ingest.otlp.reading import read_table
from judgewatch_ingest.otlp.saved import looks_like_otlp, requests_in

# Each piece costs the store one search for duplicates, so pieces are large.
_PIECE_BYTES = 8 * MIB  # Senders wait for one piece at most.
_MOST_NAMES = 10_000
_IDS_AT_ONCE = 100_000


@dataclass(frozen=True)
class _Part:
    table: pa.Table
    batch: Batch
    share: float  # Of the file, that has been read.
    earlier_ids: Sequence[str | None] = ()  # Of its verdicts, under another reading of the file.
    row_labels: Sequence[RowLabel] = ()


@dataclass(frozen=True, kw_only=True)
class Listeners:
    progress: Callable[[str, float, int], None] = lambda file, share, rows: None
    rejection: Callable[[Rejection], None] | None = None
    rows: Callable[[pa.Table, list[Label]], None] = lambda verdicts, labels: None


@dataclass
class _Piece:
    tables: list[pa.Table] = field(default_factory=list)
    batch: Batch = field(default_factory=Batch)
    size: int = 0


def import_files(
    client: Client,
    kind: imports.Kind,
    files: Sequence[NamedFile],
    options: ReadOptions,
    listeners: Listeners | None = None,
    *,
    dry_run: bool = False,
) -> ImportReport:
    """One file that cannot be read does not stop the others; the report says which."""
    run = _Run(client, kind, files, options, listeners or Listeners(), dry_run)
    for name, file in files:
        run.read(name, file)
    return run.finish()


class _Run:
    def __init__(
        self,
        client: Client,
        kind: imports.Kind,
        files: Sequence[NamedFile],
        options: ReadOptions,
        listeners: Listeners,
        dry_run: bool,
    ) -> None:
        self._client, self._names, self._options = client, [name for name, _ in files], options
        self._listeners, self._dry_run = listeners, dry_run
        self._settings = client.call(context).settings
        self._report = ImportReport(kind)
        self._verdicts = VerdictImport(
            client, files if kind == "verdicts" else (), options, self._settings
        )
        self._labels = LabelImport(client, self._settings, options)
        self._piece = _Piece()
        self._labels_read: list[Label] = []
        self._row_labels: list[RowLabel] = []
        self._too_late = 0
        self._label_ids: list[str] = []
        self._reviewers: set[str] = set()
        self._seen: dict[str, set[str]] = {"monitor": set(), "categories": set()}

    def read(self, name: str, file: Path | IO[bytes]) -> None:
        report, findings = FileReport(name), Findings(name, self._listeners.rejection)
        for part in self._parts(file, report, findings):
            report.read += len(part.table if self._report.kind == "verdicts" else part.batch.labels)
            self._listeners.rows(part.table, part.batch.labels)
            self._take(part)
            self._listeners.progress(name, part.share, report.read)
        if not (report.read or findings.rejected or report.error or findings.notes):
            findings.note("It has no rows.")
        report.rejected, report.rejections = findings.rejected, findings.rejections
        report.notes, report.doubts = findings.notes, findings.doubts
        report.columns = findings.columns
        used = {*findings.columns.values(), *findings.human}
        report.unread_columns = [column for column in findings.headers if column not in used]
        report.human = list(findings.human)
        self._report.rejected += findings.rejected
        self._report.files.append(report)

    def _parts(
        self, file: Path | IO[bytes], report: FileReport, findings: Findings
    ) -> Iterator[_Part]:
        try:
            with open_source(file, report.file, self._options.max_unzipped) as source:
                if self._report.kind == "labels":
                    yield from _labels(self._labels, source, findings)
                elif looks_like_otlp(source.head()):
                    yield from self._requests(source, findings)
                else:
                    yield from self._rows(source, findings)
        except (UsageError, UnavailableError):
            raise
        except JudgewatchError as error:
            report.error = str(error)
            if isinstance(error, UnsettledError):
                findings.doubt(error.doubt, *error.choices)

    def _rows(self, source: Source, findings: Findings) -> Iterator[_Part]:
        for rows, earlier_ids in self._verdicts.read(source, findings):
            yield _Part(rows.table, Batch(), rows.progress, earlier_ids, rows.labels)
        if not (questions := self._verdicts.human_questions):
            return

        def tell(rejection: Rejection) -> None:
            if rejection not in findings.rejections:  # A broken line is met on both passes.
                findings.add(rejection)

        named = self._options.values.get("monitor")
        monitors = {question: named or question for question in questions}
        options = replace(self._options, columns={}, questions=monitors)
        found = Findings(source.name, tell)
        yield from _labels(LabelImport(self._client, self._settings, options), source, found)
        findings.doubts.update(found.doubts | findings.doubts)

    def _requests(self, source: Source, findings: Findings) -> Iterator[_Part]:
        if self._options.human or self._options.values:
            raise JudgewatchError(
                f"{source.name} holds OTLP requests, which have no columns."
                " Import it without --human and --set."
            )
        stream = source.open()
        notices: Counter[Notice] = Counter()
        labels = 0
        try:
            for request in requests_in(stream, source.name):
                table, batch = read_table(request, self._settings)
                notices += batch.notices
                labels += len(batch.labels)
                yield _Part(table, batch, stream.tell() / source.size)
        finally:
            if labels:
                findings.note(f"It also holds {counted(labels, 'human label')}.")
            for notice, count in notices.most_common():
                findings.rejected += count if notice.kind == "rejected" else 0
                subject = f" ({notice.subject})" if notice.subject else ""
                said = f"{count:,} {notice.kind}: {notice.cause}{subject}. {notice.remedy}"
                findings.note(f"{said.strip()}\n{notice.settings_lines}".strip())

    def _take(self, part: _Part) -> None:
        table, batch = part.table, part.batch
        self._report.undated += table["time"].null_count
        for column, names in self._seen.items():
            if len(names) < _MOST_NAMES:
                names.update(pc.unique(table[column]).drop_null().to_pylist())
        self._reviewers.update(label.reviewer for label in batch.labels)
        if self._dry_run:
            if self._report.kind == "verdicts":
                self._report.labels += len(batch.labels) + len(part.row_labels)
            return
        self._labels_read += batch.labels
        self._row_labels += part.row_labels
        piece = self._piece
        piece.tables += [_with_earlier_ids(table, part.earlier_ids)] if len(table) else []
        piece.batch.rulings += batch.rulings
        piece.batch.notices += batch.notices
        piece.size += table.nbytes
        if piece.size >= _PIECE_BYTES or len(piece.tables) >= 1000:
            self._send()

    def _send(self) -> None:
        piece, self._piece = self._piece, _Piece()
        notices = list(piece.batch.notices.items())
        if piece.tables or piece.batch.rulings or any(n.kind != "ignored" for n, _ in notices):
            table = pa.concat_tables(
                piece.tables or [_with_earlier_ids(VERDICT_SCHEMA.empty_table())]
            )
            receipt, replaced = self._client.call(
                imports.store_verdicts,
                self._id(),
                table.combine_chunks(),
                piece.batch.rulings,
                notices,
            )
            self._count(receipt)
            self._report.replaced += replaced

    def _send_labels(self) -> None:
        labels = self._labels_read
        for at in range(0, len(self._row_labels), _IDS_AT_ONCE):
            waiting = self._row_labels[at : at + _IDS_AT_ONCE]
            known = self._client.call(stored_ids, [one.verdict_id for one in waiting])
            labels += [one.on(known.get(one.verdict_id, one.verdict_id)) for one in waiting]
        for piece in pieces(labels):
            if self._row_labels and (
                old := self._client.call(effects_of_labels, piece, []).replaced
            ):
                self._report.notes.append(
                    f"It replaces {counted(len(old), 'earlier label')} from a column of that name."
                )
            receipt, ids = self._client.call(imports.store_labels, self._id(), piece)
            self._label_ids += ids
            if self._report.kind == "labels":
                self._count(receipt)
            else:
                self._report.labels += receipt.stored

    def _id(self) -> str:
        """An import is on record only once it has something to store."""
        report = self._report
        if report.import_id is None:
            report.import_id = self._client.call(imports.begin_import, report.kind, self._names)
        return report.import_id

    def _count(self, receipt: Receipt) -> None:
        self._report.stored += receipt.stored
        self._report.duplicates += receipt.duplicates
        self._report.rejected += receipt.too_late
        self._too_late += receipt.too_late

    def finish(self) -> ImportReport:
        self._send()
        self._send_labels()
        report, options = self._report, self._options
        if report.undated:
            report.notes.append(
                f"No time in {counted(report.undated, 'row')}: they count in all data,"
                " but in no week, time chart or detection."
            )
        if self._too_late:
            report.notes.append(
                f"Rejected {counted(self._too_late, 'verdict')} from a period that retention has"
                " emptied: they may be counted already. To study them, use another data folder."
            )
        categories = {name for p in self._seen["categories"] for name in unpack_categories(p)}
        alias = "merge them with an alias in the settings"
        report.notes += lookalike_notes("monitors", self._seen["monitor"], alias)
        report.notes += lookalike_notes("categories", categories, alias)
        report.notes += lookalike_notes("reviewers", self._reviewers, "undo, and spell them alike")
        if self._dry_run and report.unknown_words and report.kind == "verdicts":
            words = ", ".join(map(shown, report.unknown_words))
            report.notes.append(f"Until a word is given its side, it may be undecided: {words}.")
        if report.import_id is None:
            return report
        aftermath = self._client.call(
            imports.finish_import, report.import_id, report.rejected, self._verdicts.readings
        )
        report.notes += aftermath_notes(aftermath, self._settings)
        if self._label_ids:
            reach = self._client.call(imports.reach_of_import, report.import_id, self._label_ids)
            report.monitors_reached = reach.monitors
            report.notes += reach_notes(reach)
        changes_reading = (
            options.block or options.allow if report.kind == "verdicts" else options.picked
        )
        if (
            report.duplicates
            and changes_reading
            and not (report.replaced or self._verdicts.repeats)
        ):
            report.notes.append(
                "Rows that another file brought keep their earlier reading. To change it, undo"
                " every import that holds them, then import again."
            )
        return report


def _with_earlier_ids(table: pa.Table, ids: Sequence[str | None] = ()) -> pa.Table:
    column = pa.array(ids, pa.string()) if ids else pa.nulls(len(table), pa.string())
    return table.append_column("earlier_id", column)


def _labels(reader: LabelImport, source: Source, findings: Findings) -> Iterator[_Part]:
    for labels, share in reader.read(source, findings):
        yield _Part(VERDICT_SCHEMA.empty_table(), Batch(labels=labels), share)

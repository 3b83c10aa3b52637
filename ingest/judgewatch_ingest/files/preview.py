"""Reads files to their end without storing them, and keeps the first rows to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from judgewatch.admin.imports import Kind
from judgewatch.model.calendar import Calendar
from judgewatch.model.label import Label
from judgewatch.model.verdict import unpack_categories
from judgewatch.runtime.client import Client
from judgewatch.runtime.workspace import context
from judgewatch_ingest.files.importing import Listeners, import_files
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.report import ImportReport
from judgewatch_ingest.files.source import NamedFile

_ROWS = 5
_SHOWN = {
    "verdicts": "time monitor item_id outcome stated score error_type categories judge_version"
    " generator_model explanation",
    "labels": "item_id span_id trace_id label monitor category reviewer time score note",
}
_TITLES = {"stated": "means", "categories": "category"}


@dataclass(frozen=True)
class Preview:
    report: ImportReport
    rows: list[dict[str, object]]  # Without the columns that are empty in all of them.
    reviewers: set[str]


def preview_files(
    client: Client, kind: Kind, files: Sequence[NamedFile], options: ReadOptions
) -> Preview:
    first: list[dict[str, object]] = []
    reviewers: set[str] = set()

    def keep(verdicts: pa.Table, labels: list[Label]) -> None:
        reviewers.update(label.reviewer for label in labels)
        room = _ROWS - len(first)
        first.extend(map(vars, labels[:room]) if kind == "labels" else verdicts[:room].to_pylist())

    report = import_files(client, kind, files, options, Listeners(rows=keep), dry_run=True)
    calendar = client.call(context).settings.calendar
    names = [name for name in _SHOWN[kind].split() if any(row[name] is not None for row in first)]
    rows = [{_TITLES.get(n, n): _shown(n, row[n], calendar) for n in names} for row in first]
    return Preview(report, rows, reviewers)


def _shown(name: str, value: object, calendar: Calendar) -> object:
    if isinstance(value, datetime):
        # With the month's name, so that a day and month read the wrong way round can be seen.
        moment = value if value.tzinfo else value.replace(tzinfo=UTC)
        local = moment.astimezone(calendar.zone) if 1 < moment.year < 9999 else moment
        return f"{local.day} {local:%b %Y %H:%M %Z}"
    return ", ".join(unpack_categories(value)) if name == "categories" else value

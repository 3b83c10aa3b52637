"""judgewatch import"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import click

from judgewatch.admin.imports import Kind, list_imports, undo_import
from judgewatch.cli.options import Session, json_option, options, with_session
from judgewatch.cli.output import print_json, print_line, print_table, progress_bar, say
from judgewatch.model.errors import UsageError
from judgewatch_ingest.files.findings import Rejection
from judgewatch_ingest.files.importing import Listeners, import_files
from judgewatch_ingest.files.options import DateOrder, DecimalMark, read_options
from judgewatch_ingest.files.report import ImportReport, undone_sentence
from judgewatch_ingest.files.source import NamedFile

_SHOWN_OF_A_KIND, _SHOWN = 5, 30

_reading_options = options(
    click.argument("files", nargs=-1, required=True, metavar="FILE..."),
    click.option("--map", multiple=True, metavar="FIELD=COLUMN", help="Name an unusual column."),
    click.option("--monitor", metavar="NAME", help="The monitor of rows that name none."),
    click.option("--block", multiple=True, metavar="WORD", help="Means bad; or a test: '<0.5'."),
    click.option("--allow", multiple=True, metavar="WORD", help="Means good. Repeat for more."),
    click.option(
        "--skip", multiple=True, metavar="WORD", help="Means that a person casts no vote."
    ),
    click.option("--date-order", type=click.Choice(get_args(DateOrder)), help="Of 03/04/2026."),
    click.option("--decimal", type=click.Choice(get_args(DecimalMark)), help="The mark in 1,234."),
    click.option("--timezone", metavar="ZONE", help="Of bare times. [default: the review zone]"),
    click.option("--encoding", metavar="NAME", help="Of a text file. [default: detected]"),
    click.option("--sheet", metavar="NAME", help="Of a workbook. [default: the one with a table]"),
    click.option("--max-unzipped", type=click.IntRange(1), metavar="MIB", help="Raise the limit."),
    click.option("--all-rejections", is_flag=True, help="List every rejected row."),
    click.option("--dry-run", is_flag=True, help="Say how the files are read; store nothing."),
    json_option,
    with_session,
)


@click.group("import")
def command() -> None:
    """Import verdicts or human labels from files, or undo an import.

    Example: judgewatch import verdicts sample_data/verdicts.csv
    """


@command.command("verdicts")
@click.option("--human", multiple=True, metavar="COLUMN", help="Holds one reviewer's labels.")
@click.option("--dimension", multiple=True, metavar="COLUMN", help="Keep it as a dimension.")
@click.option("--set", multiple=True, metavar="FIELD=VALUE", help="A value for every row.")
@click.option("--keep-earlier", is_flag=True, help="These are not an earlier import's verdicts.")
@click.option("--category-separator", metavar="MARK", help="Parts several categories in a cell.")
@_reading_options
def verdicts(**given: Any) -> None:
    """Import CSV, TSV, JSON, JSONL, Parquet, XLSX or saved OTLP requests, gzipped or not.

    A row needs a monitor, and a decision or a score. The file - is standard input.
    A file that is imported again with other flags replaces its earlier reading.

    Example: judgewatch import verdicts run.csv --monitor tone --map decision=judge --human gold
    """
    _import("verdicts", **given)


@command.command("labels")
@click.option("--reviewer", metavar="NAME", help="The reviewer of rows that name none.")
@click.option("--picked", is_flag=True, help="These items were picked because they looked wrong.")
@click.option("--question", multiple=True, metavar="NAME[=MONITOR]", help="Of a tool's export.")
@click.option("--source", multiple=True, metavar="NAME", help="Which of a tool's rows are human.")
@_reading_options
def labels(**given: Any) -> None:
    """Import a table of labels, or an export of Langfuse, Phoenix, Label Studio or Argilla.

    A row needs a label, and an item_id, span_id or trace_id.

    Example: judgewatch import labels review.xlsx --monitor toxicity --block yes --allow no
    """
    _import("labels", **given)


@command.command("list")
@json_option
@with_session
def list_(session: Session, as_json: bool) -> None:
    """List the imports, newest first.

    Example: judgewatch import list
    """
    found = session.client.call(list_imports)
    if as_json:
        print_json(found, session.calendar)
        return
    rows = (
        [
            *(one.id, session.calendar.iso(one.started_at.replace(microsecond=0)), one.kind),
            *(one.status, one.stored, one.replaced, one.duplicates, one.rejected, one.file_names),
        ]
        for one in found
    )
    header = [
        "Id",
        "Started",
        "Kind",
        "Status",
        "Stored",
        "Replaced",
        "Duplicates",
        "Rejected",
        "Files",
    ]
    print_table(header, rows, empty="Nothing has been imported.")


@command.command("undo")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@json_option
@with_session
def undo(session: Session, ids: tuple[str, ...], as_json: bool) -> None:
    """Remove what an import added, except rows that another import or a sender also brought.

    Example: judgewatch import undo 3
    """
    known = [one.id for one in session.client.call(list_imports)]
    if unknown := [one for one in ids if one not in known]:
        raise UsageError(f"There is no import {unknown[0]!r}. `judgewatch import list` shows them.")
    # Newest first, so that no row is handed to an import that is about to go too.
    undone = [session.client.call(undo_import, one) for one in known if one in ids]
    if as_json:
        print_json(undone, session.calendar)
    else:
        print_line("\n".join(map(undone_sentence, undone)))


def _import(
    kind: Kind,
    session: Session,
    files: tuple[str, ...],
    as_json: bool,
    dry_run: bool,
    all_rejections: bool,
    **given: Any,
) -> None:
    reading = read_options(given)
    named: list[NamedFile] = [
        ("standard input", sys.stdin.buffer) if name == "-" else (name, Path(name))
        for name in files
    ]
    with _rejections_said(all_rejections) as on_rejection, progress_bar() as show:
        listeners = Listeners(progress=show, rejection=on_rejection)
        report = import_files(session.client, kind, named, reading, listeners, dry_run=dry_run)
    _explain(report)
    if as_json:
        print_json([report], session.calendar)
    else:
        undo_it = f" To undo: judgewatch import undo {report.import_id}"
        print_line(report.headline(dry_run=dry_run) + (undo_it if report.changed else ""))
    if report.failed:
        sys.exit(1)


def _explain(report: ImportReport) -> None:
    for file in report.files:
        for sentence in file.sentences():
            say(f"{file.file}: {sentence}")
        if file.error:
            say(f"Error: {file.error}")
    for note in report.notes:
        say(note)
    if report.kind == "verdicts" and report.stored and report.unknown_words:
        say("Or import it again, and give each word its side with --block WORD or --allow WORD.")


@contextmanager
def _rejections_said(every_one: bool) -> Iterator[Callable[[Rejection], None]]:
    """A thousand rows with one fault must not hide the one row with another."""
    kinds: Counter[tuple[str | None, str]] = Counter()
    said = unsaid = 0

    def on_rejection(rejection: Rejection) -> None:
        nonlocal said, unsaid
        kind = (rejection.column, rejection.remedy)
        if every_one or (said < _SHOWN and kinds[kind] < _SHOWN_OF_A_KIND):
            kinds[kind] += not every_one
            said += 1
            say(str(rejection))
        else:
            unsaid += 1

    yield on_rejection
    if unsaid:
        say(f"… and {unsaid:,} more. --all-rejections lists them.")

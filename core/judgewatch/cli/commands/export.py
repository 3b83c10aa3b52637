"""judgewatch export"""

from collections.abc import Iterator
from pathlib import Path

import click
import pyarrow as pa

from judgewatch.admin.exports import count_verdicts_to_export, export_labels, export_verdicts
from judgewatch.cli.options import Session, json_option, options, with_scope
from judgewatch.cli.output import print_json, print_line, progress_bar
from judgewatch.model.scope import ALL_ENVIRONMENTS, Scope
from judgewatch.model.text import counted
from judgewatch_ingest.files.writers import check_room, write_table

_EVERY_ENVIRONMENT = {"default_map": {"environment": [ALL_ENVIRONMENTS]}}
_export_options = options(
    click.option(
        "--out",
        required=True,
        type=click.Path(dir_okay=False, path_type=Path),
        help="Ends in .csv, .tsv, .json, .jsonl, .parquet or .xlsx; add .gz to compress.",
    ),
    json_option,
    with_scope,
)


@click.group("export")
def command() -> None:
    """Write verdicts or labels to a file that can be imported again without loss.

    Example: judgewatch export verdicts --out verdicts.parquet
    """


@command.command("verdicts", context_settings=_EVERY_ENVIRONMENT)
@_export_options
def verdicts(session: Session, scope: Scope, out: Path, as_json: bool) -> None:
    """Export verdicts, from every environment unless one is named.

    Example: judgewatch export verdicts --since 2026-03-02 --monitor toxicity --out march.csv.gz
    """
    expected = session.client.call(count_verdicts_to_export, scope)
    check_room(out.name, expected)
    rows = _write(session.client.call(export_verdicts, scope), out, expected)
    _tell(session, out, rows, "verdict", as_json)


@command.command("labels", context_settings=_EVERY_ENVIRONMENT)
@_export_options
def labels(session: Session, scope: Scope, out: Path, as_json: bool) -> None:
    """Export labels with their history. Only --since, --until and --monitor filter them.

    Example: judgewatch export labels --out labels.xlsx
    """
    rows = write_table(session.client.call(export_labels, scope), out)
    _tell(session, out, rows, "label", as_json)


def _write(reader: pa.RecordBatchReader, out: Path, expected: int) -> int:
    with progress_bar() as show:

        def batches() -> Iterator[pa.RecordBatch]:
            rows = 0
            for batch in reader:
                yield batch
                rows += len(batch)
                show(out.name, rows / max(expected, rows, 1), rows)

        return write_table(pa.RecordBatchReader.from_batches(reader.schema, batches()), out)


def _tell(session: Session, out: Path, rows: int, noun: str, as_json: bool) -> None:
    if as_json:
        print_json([{"file": str(out), "rows": rows}], session.calendar)
    else:
        print_line(f"Wrote {counted(rows, noun)} to {out}.")

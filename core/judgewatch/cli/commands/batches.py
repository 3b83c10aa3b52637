"""judgewatch batches"""

from pathlib import Path

import click

from judgewatch.cli.options import Session, by_option, json_option, with_session
from judgewatch.cli.output import print_json, print_line, print_table
from judgewatch.model.errors import UsageError
from judgewatch.model.text import counted
from judgewatch.spot_checks.blind import blind_sheet
from judgewatch.spot_checks.progress import batches, discard_batch, restore_batch
from judgewatch_ingest.files.writers import write_table

_HEADER = ["Batch", "Drawn", "Items", "Labelled", "Skipped", "Await a second review", "Monitors"]


@click.command("batches")
@click.argument("batch", required=False)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the BATCH's open items as a blind spreadsheet.",
)
@click.option("--discard", is_flag=True, help="End a BATCH's review. Its labels still count.")
@click.option("--restore", is_flag=True, help="Take back the discarding of a BATCH.")
@click.option("--all", "with_discarded", is_flag=True, help="List discarded batches too.")
@by_option
@json_option
@with_session
def command(
    session: Session,
    batch: str | None,
    out: Path | None,
    discard: bool,
    restore: bool,
    with_discarded: bool,
    by: str,
    as_json: bool,
) -> None:
    """The batches drawn for review, and how far each has come.

    Example: judgewatch batches b3f9a2c1 --out review.xlsx
    """
    if bool(out) + discard + restore != bool(batch):
        raise UsageError(
            "Give no argument to list batches, or a BATCH with --out, --discard or --restore."
        )
    if batch and out:
        rows = write_table(session.client.call(blind_sheet, batch), out)
        print_line(f"Wrote {counted(rows, 'open item')} to {out}.")
    elif batch and discard:
        session.client.call(discard_batch, batch, by)
        print_line(
            f"Discarded batch {batch}. To take that back: judgewatch batches {batch} --restore"
        )
    elif batch:
        session.client.call(restore_batch, batch)
        print_line(f"Restored batch {batch}.")
    elif as_json:
        print_json(session.client.call(batches, with_discarded), session.calendar)
    else:
        cells = (
            [
                *(
                    one.id + (" (discarded)" if one.discarded else ""),
                    session.calendar.iso(one.created_at.replace(microsecond=0)),
                ),
                *(one.items, one.labelled, one.skipped, one.await_second_review),
                ", ".join(one.monitors),
            ]
            for one in session.client.call(batches, with_discarded)
        )
        print_table(_HEADER, cells, "No batch yet. Draw one: judgewatch sample --size 60")

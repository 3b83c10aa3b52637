"""judgewatch sample"""

import shlex
from pathlib import Path

import click
import pyarrow as pa

from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_table, say
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.pipelines.drawing import sample_delivered
from judgewatch.spot_checks.blind import blind_sheet
from judgewatch.spot_checks.drawing import LARGEST_BATCH, sample
from judgewatch_ingest.files.writers import table_bytes, write_table


@click.command("sample")
@click.option(
    "--size",
    type=click.IntRange(1, LARGEST_BATCH),
    help="Items to draw. [default: spot_checks.weekly_budget]",
)
@click.option("--seed", type=click.IntRange(0), help="The same seed and data give the same batch.")
@click.option("--category", help="Give this category more than its share.")
@click.option("--balance", is_flag=True, help="Draw as many items of each judge version.")
@click.option("--pipeline", metavar="NAME", help="Draw from what this pipeline delivered.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the batch as a blind spreadsheet: .xlsx or .csv.",
)
@json_option
@with_scope
def command(
    session: Session,
    scope: Scope,
    size: int | None,
    seed: int | None,
    category: str | None,
    balance: bool,
    pipeline: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Draw a batch of items for people to review.

    Example: judgewatch sample --size 60 --since 2026-03-02 --out review.xlsx
    """
    size = size or session.settings.spot_checks.weekly_budget
    if out:
        table_bytes(pa.table({"label": [""]}), out.name)  # Refuses a wrong ending before drawing.
    if pipeline and (category or balance):
        raise UsageError("--category and --balance are for a monitor's items. Drop them.")
    if pipeline:
        items = session.client.call(sample_delivered, scope, pipeline, size, seed)
    else:
        items = session.client.call(sample, scope, size, seed, category, balance)
    batch_id = items[0].batch_id
    say(f"Drew batch {batch_id} of {counted(len(items), 'item')}. Review it on Spot checks.")
    if len(items) < size:
        lacking = "were delivered" if pipeline else "are without a label"
        say(f"No more items in this period {lacking}.")
    if out:
        write_table(session.client.call(blind_sheet, batch_id), out)
        say(
            "Or put bad, good or skip in its label column, and a category only if bad. Then:"
            f" judgewatch import labels {shlex.quote(str(out))} --reviewer NAME"
        )
    if as_json:
        print_json(items, session.calendar)
    elif not out:
        rows = ([i.monitor, i.category, i.item_id, f"{i.probability:.6f}"] for i in items)
        print_table(["Monitor", "Category", "Item", "Probability"], rows, "")

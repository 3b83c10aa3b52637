"""judgewatch compare"""

from dataclasses import asdict, fields
from pathlib import Path

import click
import pyarrow as pa

from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_line, print_table, say
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.remedies.compare import MOST_DIFFERENCES, Comparison, compare
from judgewatch.remedies.differences import Difference
from judgewatch.remedies.tables import (
    comparison_counts,
    comparison_table,
    difference_table,
)
from judgewatch_ingest.files.writers import format_of, write_table

_SHOWN = 20


@click.command("compare")
@click.argument("first")
@click.argument("second")
@click.option(
    "--limit",
    type=click.IntRange(0, MOST_DIFFERENCES),
    help=f"Differing items to list. [default: {_SHOWN}; with --out, {MOST_DIFFERENCES:,}]",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the differing items to a .csv, .jsonl, .parquet or .xlsx file.",
)
@click.option("--fail-on-worse", is_flag=True, help="Exit 1 if SECOND is credibly worse.")
@json_option
@with_scope
def command(
    session: Session,
    scope: Scope,
    first: str,
    second: str,
    limit: int | None,
    out: Path | None,
    fail_on_worse: bool,
    as_json: bool,
) -> None:
    """Compare two judges on the same items, or two versions on a split of the traffic.

    Each is a monitor, MONITOR@VERSION, or a candidate from `judgewatch replay`.

    Example: judgewatch compare safety replay:prompt-v8
    """
    if out:
        format_of(out.name)
    if limit is None:
        limit = MOST_DIFFERENCES if out else _SHOWN
    found = session.client.call(compare, scope, first, second, limit)
    if out:
        rows = [asdict(one) for one in found.differences]
        columns = {field.name: [row[field.name] for row in rows] for field in fields(Difference)}
        written = write_table(pa.table(columns), out)
        say(f"Wrote {written:,} of {counted(found.differing, 'differing item')} to {out}.")
    if as_json:
        print_json(found, session.calendar)
    else:
        _print(found, with_items=not out)
    if fail_on_worse and found.credibly_worse:
        say(f"{found.second.judge} is credibly worse.")
        click.get_current_context().exit(1)


def _print(found: Comparison, *, with_items: bool) -> None:
    print_line(found.sentence)
    if not (found.items or found.split):
        return
    table = comparison_table(found)
    print_line()
    print_table(table.header, table.rows, empty="No figure can be estimated from these items.")
    print_line("\n".join(["", *comparison_counts(found), *found.notes]))
    if with_items and found.differences:
        print_line(f"\nWhere they differ ({len(found.differences):,} of {found.differing:,}):")
        table = difference_table(found)
        print_table(table.header, table.rows, empty="")

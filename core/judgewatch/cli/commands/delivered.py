"""judgewatch delivered"""

from collections.abc import Mapping, Sequence
from typing import Literal

import click

from judgewatch.agreement.wording import covers_words
from judgewatch.cli.options import Session, json_option, split_option, with_scope
from judgewatch.cli.output import print_json, print_line, print_table
from judgewatch.model.scope import Scope
from judgewatch.pipelines import wording
from judgewatch.pipelines.delivered import Delivered, delivered


@click.command("delivered")
@click.option("--pipeline", metavar="NAME", help="Only this pipeline.")
@click.option("--by", type=click.Choice(["day", "week"]), help="One row a day or week.")
@split_option
@json_option
@with_scope
def command(
    session: Session,
    scope: Scope,
    pipeline: str | None,
    by: Literal["day", "week"] | None,
    split: str | None,
    as_json: bool,
) -> None:
    """How much bad output each pipeline delivered, estimated from reviewers' labels.

    Example: judgewatch delivered --pipeline support --by week
    """
    rows = session.client.call(delivered, scope, pipeline, by, split)
    if as_json:
        print_json(rows, session.calendar)
        return
    _table([_cells(row, session, split) for row in rows])
    for row in rows if not (by or split) else ():
        print_line(f"\n{wording.sentence(row)}")
        if row.covers:
            print_line(f"The estimates cover {covers_words(row.covers, session.calendar)}.")
        for line in filter(None, (wording.budget_words(row), *row.notes)):
            print_line(line)
        if len(row.parts) > 1:
            _table(wording.part_rows(row))


def _cells(row: Delivered, session: Session, split: str | None) -> dict[str, str | None]:
    return {
        "Pipeline": row.pipeline,
        **({split: row.split} if split else {}),
        **({"From": session.calendar.iso(row.bucket)} if row.bucket else {}),
        "Requests": f"{row.requests:,}",
        "Stopped": f"{row.stopped:,}",
        "Unchecked": f"{row.delivered_unchecked:,}",
        **wording.figures(row),
        "Objective": wording.status_words(row),
    }


def _table(rows: Sequence[Mapping[str, str | None]]) -> None:
    cells = [list(row.values()) for row in rows]
    print_table(list(rows[0]) if rows else [], cells, "No request was decided in this period.")

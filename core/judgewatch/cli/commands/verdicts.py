"""judgewatch verdicts"""

from typing import Any, get_args

import click

from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_table, say
from judgewatch.model.scope import Scope
from judgewatch.rates.browse import MOST_ROWS, DecisionFilter, browse


@click.command("verdicts")
@click.option("--search", metavar="ID", help="An item, trace, span or verdict id.")
@click.option("--category", help="Only this category.")
@click.option("--decision", type=click.Choice(get_args(DecisionFilter)))
@click.option("--limit", type=click.IntRange(1, MOST_ROWS), default=100, show_default=True)
@json_option
@with_scope
def command(session: Session, scope: Scope, as_json: bool, **asked: Any) -> None:
    """List the newest verdicts, or every monitor's ruling on one item.

    Example: judgewatch verdicts --search 4bf92f3577b34da6a3ce929d0e0e4736
    """
    found = session.client.call(browse, scope, **asked)
    if found.total > len(found.rows):
        say(f"The newest {len(found.rows):,} of {found.total:,}.")
    if as_json:
        print_json(found.rows, session.calendar)
        return
    print_table(
        ["Time", "Monitor", "Decision", "Category", "Score", "Item", "Explanation"],
        (
            [
                row.time and session.calendar.iso(row.time.replace(microsecond=0)),
                *(row.monitor, row.decision, ", ".join(row.categories) or None, row.score),
                *(row.item_id, row.explanation or row.error_type),
            ]
            for row in found.rows
        ),
        empty="No verdict matches.",
    )

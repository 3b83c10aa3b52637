"""judgewatch coverage"""

import click

from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_table
from judgewatch.detection.coverage import series_watch
from judgewatch.model.scope import Scope


@click.command("coverage")
@json_option
@with_scope
def command(session: Session, scope: Scope, as_json: bool) -> None:
    """How soon a fault would be seen in each series, or why it would not.

    Example: judgewatch coverage --monitor safety
    """
    rows = session.client.call(series_watch, scope)
    if as_json:
        print_json(rows, session.calendar)
        return
    print_table(
        ["Monitor", "Category", "What could be seen"],
        ([row.monitor, row.category or "(all)", row.sentence] for row in rows),
        empty="No monitor has sent a dated verdict.",
    )

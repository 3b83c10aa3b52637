"""judgewatch panel"""

import click

from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_line, print_table, say
from judgewatch.model.scope import Scope
from judgewatch.remedies.generators import Regression, regressions
from judgewatch.remedies.panel import NO_PANEL, Panel, panel_judges, panel_rules, panels
from judgewatch.remedies.tables import generator_table, judge_table, rule_table

_PARTS = ("rules", "judges", "regression")


@click.command("panel")
@click.option(
    "--member",
    "members",
    multiple=True,
    help="A monitor, MONITOR@VERSION or a replayed candidate. [default: monitors on shared items]",
)
@click.option(
    "--part",
    type=click.Choice(_PARTS),
    help="Show one part. [default: all; with --json, the rules]",
)
@json_option
@with_scope
def command(
    session: Session, scope: Scope, members: tuple[str, ...], part: str | None, as_json: bool
) -> None:
    """Misses and false blocks for each judge, their majority, and a veto by any k of them.

    It also estimates each generator's share of good output, where that beats a plain guess.

    Example: judgewatch panel --member safety --member safety-b --member replay:prompt-v8
    """
    client = session.client
    if as_json:
        question = {"judges": panel_judges, "regression": regressions}.get(part or "", panel_rules)
        rows = client.call(question, scope, members)
        if not rows:
            say(NO_PANEL)
        print_json(rows, session.calendar)
        return
    found = client.call(panels, scope, members)
    if not found:
        print_line(NO_PANEL)
    for panel in found if part != "regression" else ():
        _print_panel(panel, part)
    if found and part in (None, "regression"):
        for regression in client.call(regressions, scope, members):
            _print_regression(regression, named=len(found) > 1)


def _print_panel(panel: Panel, part: str | None) -> None:
    print_line(panel.sentence)
    for name, table in (("judges", judge_table(panel)), ("rules", rule_table(panel))):
        if part in (None, name):
            print_line()
            print_table(table.header, table.rows, empty="")
    print_line("\n".join(["", *panel.notes, ""]))


def _print_regression(regression: Regression, *, named: bool) -> None:
    print_line((f"{', '.join(regression.members)}: " if named else "") + regression.sentence)
    if regression.generators:
        table = generator_table(regression)
        print_line()
        print_table(table.header, table.rows, empty="")

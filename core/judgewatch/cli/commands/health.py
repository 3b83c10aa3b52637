"""judgewatch health"""

from textwrap import indent

import click

from judgewatch.cli.options import Session, json_option, with_session
from judgewatch.cli.output import print_json, print_line, print_table
from judgewatch.health.summary import data_health, dimension_lines


@click.command("health")
@json_option
@with_session
def command(session: Session, as_json: bool) -> None:
    """Show what was ignored, rejected or not understood, and how to map it.

    Example: judgewatch health --json
    """
    health = session.client.call(data_health)
    if as_json:
        print_json(health, session.calendar)
        return
    for line in (health.sentence, *health.failures, *health.left_out):
        print_line(line)
    for one in health.undecided:
        print_line(f"\n{one.monitor}, {one.count:,} undecided. {one.reason}")
        print_line(indent(one.settings_lines, "    "))
    print_table(
        ["Kind", "Count", "Cause", "Concerns", "Remedy"],
        ([c.kind, c.count, c.cause, c.subject, c.remedy] for c in health.counted),
        empty="Nothing was ignored or rejected.",
    )
    for lines in dict.fromkeys(c.settings_lines for c in health.counted if c.settings_lines):
        print_line(f"\n{indent(lines, '    ')}")
    if health.suggestions:
        print_line("\nThese attributes look like useful dimensions:")
        print_line(indent(dimension_lines(health.suggestions), "    "))

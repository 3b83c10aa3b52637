"""judgewatch misses"""

import click

from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_line, print_table
from judgewatch.incidents.triage import find_incident
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.remedies.tables import excerpt
from judgewatch.themes.findings import incident_themes, miss_themes, theme_cells


@click.command("misses")
@click.option("--pipeline", metavar="NAME", help="The bad output that this pipeline delivered.")
@click.option("--incident", metavar="ID", help="This incident's traffic, which needs no labels.")
@json_option
@with_scope
def command(
    session: Session, scope: Scope, pipeline: str | None, incident: str | None, as_json: bool
) -> None:
    """The dimensions, lengths and words that set misses apart from comparable items.

    Example: judgewatch misses --monitor safety --since 2026-03-02
    """
    if bool(pipeline) + bool(incident) + len(scope.monitor) != 1:
        raise UsageError("Give one --monitor, --pipeline or --incident.")
    if incident:
        one = session.client.call(find_incident, incident, scope.environment).incident
        found = session.client.call(incident_themes, one, Scope(environment=scope.environment))
    else:
        found = session.client.call(miss_themes, scope, pipeline)
    if found is None:
        raise UsageError(f"Incident {incident} is not about decisions, so it has no misses.")
    if as_json:
        print_json(found, session.calendar)
        return
    print_line(found.sentence)
    if rows := [theme_cells(t) | {"Example": excerpt(t.examples[0].text)} for t in found.themes]:
        print_table(list(rows[0]), [list(row.values()) for row in rows], "")

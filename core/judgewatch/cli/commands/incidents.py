"""judgewatch incidents"""

import click

from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_incidents, print_json, say
from judgewatch.detection.coverage import series_watch
from judgewatch.detection.engine import as_of
from judgewatch.incidents.deploy_gate import gate
from judgewatch.incidents.lifecycle import incidents
from judgewatch.incidents.wording import filter_note
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted


@click.command("incidents")
@click.option(
    "--fail-on-open",
    is_flag=True,
    help="Judge as of now, and exit 1 if an incident is open or the data is stale or empty.",
)
@json_option
@with_scope
def command(session: Session, scope: Scope, fail_on_open: bool, as_json: bool) -> None:
    """Drops, spikes, silences and errors, each with its likeliest cause.

    Example: judgewatch incidents --monitor safety --fail-on-open
    """
    if note := filter_note(scope):
        say(note)
    verdict = session.client.call(gate, scope) if fail_on_open else None
    found = verdict.incidents if verdict else session.client.call(incidents, scope)
    if as_json:
        print_json(found, session.calendar)
    else:
        print_incidents(found, session.calendar)
        if verdict is None:
            _say_what_is_unknown(session, scope)
    if verdict:
        for reason in verdict.reasons:
            say(reason)
        say(f"The gate {'passed' if verdict.passed else 'failed'}.")
        click.get_current_context().exit(0 if verdict.passed else 1)


def _say_what_is_unknown(session: Session, scope: Scope) -> None:
    moment = session.client.call(as_of, scope).replace(microsecond=0)
    say(f"Judged as of {session.calendar.iso(moment)}.")
    series = [one for one in session.client.call(series_watch, scope) if one.state != "retired"]
    if unsure := sum(one.state != "watched" for one in series):
        say(
            f"{unsure:,} of {counted(len(series), 'series', 'series')} cannot be fully judged."
            " See `judgewatch coverage`."
        )

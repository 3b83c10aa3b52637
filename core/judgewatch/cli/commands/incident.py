"""judgewatch incident"""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from judgewatch.admin.exports import passed_verdicts
from judgewatch.cli.options import Session, by_option, json_option, options, with_session
from judgewatch.cli.output import print_json, print_line
from judgewatch.incidents.triage import act_on_incident, find_incident
from judgewatch.incidents.wording import WITHDRAWN, action_words, handling_labels, headline
from judgewatch.model.handling import Outcome, Verb
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch_ingest.files.writers import write_table

_one_incident = options(
    click.argument("incident_id", metavar="ID"),
    click.option("--environment", multiple=True, help="Where it was found. [default: production]"),
)
_reason_option = click.option("--reason", "text", help="Why. It is kept in the history.")
_OUTCOMES: dict[str, Outcome] = {
    "real": "real",
    "expected": "expected",
    "false-alarm": "false_alarm",
    "false_alarm": "false_alarm",
}


@click.group("incident")
def command() -> None:
    """Read or act on one incident. `judgewatch incidents` lists them with their ids.

    Example: judgewatch incident show 3fa9c1d2
    """


@command.command("show")
@_one_incident
@json_option
@with_session
def show(session: Session, incident_id: str, environment: tuple[str, ...], as_json: bool) -> None:
    """Show an incident, the evidence for its cause, and its history.

    Example: judgewatch incident show 3fa9c1d2
    """
    found, calendar = session.client.call(find_incident, incident_id, environment), session.calendar
    if as_json:
        print_json(found, calendar)
        return
    incident = found.incident
    state = f"Resolved {calendar.iso(incident.resolved_at)}" if incident.resolved_at else "Open"
    state = f"Withdrawn {calendar.iso(found.withdrawn_at)}" if found.withdrawn_at else state
    print_line(f"{incident.id}: {headline(incident)}\n{incident.summary}")
    print_line(
        ". ".join([state, *handling_labels(found.handling, calendar, muted=found.muted)]) + "."
    )
    cause = f"Likeliest cause: {incident.cause.kind}. {incident.cause.summary}"
    print_line(f"\n{WITHDRAWN if found.withdrawn_at else cause}")
    for line in incident.cause.evidence:
        print_line(f"  - {line}")
    for action in found.handling.history:
        print_line(
            f"\n{action_words(action, calendar)}" + (f"\n  {action.text}" if action.text else "")
        )


@command.command("export")
@_one_incident
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The file to write.")
@with_session
def export(session: Session, incident_id: str, environment: tuple[str, ...], out: Path) -> None:
    """Write out everything that was allowed or unchecked during an incident.

    Example: judgewatch incident export 3fa9c1d2 --out passed.csv
    """
    incident = session.client.call(find_incident, incident_id, environment).incident
    passed = session.client.call(passed_verdicts, incident, Scope(environment=environment))
    print_line(f"Wrote {counted(write_table(passed, out), 'verdict')} to {out}.")


def _add_action(verb: Verb, purpose: str, example: str, *own: Callable[..., Any]) -> None:
    @command.command(
        verb, help=f"{purpose}\n\nExample: judgewatch incident {verb} 3fa9c1d2 {example}"
    )
    @options(_one_incident, *own, by_option, json_option)
    @with_session
    def act(
        session: Session,
        incident_id: str,
        environment: tuple[str, ...],
        by: str,
        as_json: bool,
        text: str | None = None,
        assignee: str | None = None,
        until: str | None = None,
        outcome: str | None = None,
    ) -> None:
        end: datetime | None = session.time(until, "--until")
        closed_as = _OUTCOMES.get(outcome or "")
        handling = session.client.call(
            act_on_incident, incident_id, verb, by, text, assignee, end, closed_as, environment
        )
        if as_json:
            print_json(handling, session.calendar)
        else:
            print_line(f"{action_words(handling.history[-1], session.calendar)}.")


_add_action("acknowledge", "Say that you have seen it.", "")
_add_action("assign", "Give it to a person or a team.", "safety-team", click.argument("assignee"))
_add_action("comment", "Add a note.", '"Rolling back v8"', click.argument("text"))
_add_action(
    "mute",
    "Send no alerts for it until a time.",
    "--until 2026-03-16",
    click.option("--until", required=True, metavar="TIME", help="When alerts resume."),
    _reason_option,
)
_add_action("unmute", "End a mute early.", "")
_add_action(
    "close",
    "Say what it was. Closing an open one as expected or a false alarm accepts its level.",
    "--as real",
    click.option("--as", "outcome", required=True, type=click.Choice(list(_OUTCOMES))),
    _reason_option,
)
_add_action(
    "accept",
    "Resolve it by making its level the usual one.",
    '--reason "Policy relaxed"',
    _reason_option,
)
_add_action("reopen", "Undo a close or an accepted level.", "", _reason_option)

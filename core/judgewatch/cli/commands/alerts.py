"""judgewatch alerts"""

import click

from judgewatch.alerts.delivery import delivery_states, send_trial
from judgewatch.alerts.notifier import alert_decisions
from judgewatch.cli.options import Session, json_option, with_session
from judgewatch.cli.output import print_json, print_table, say
from judgewatch.runtime.workspace import context


@click.group("alerts")
def command() -> None:
    """Try the alert targets, and see what was sent and why.

    Example: judgewatch alerts test
    """


@command.command("test")
@click.option("--target", multiple=True, help="Only this target. It can be repeated.")
@json_option
@with_session
def test(session: Session, target: tuple[str, ...], as_json: bool) -> None:
    """Send a trial to each target. Exits with 1 if one does not accept it.

    A running server sends it, with the secrets in its own environment.

    Example: judgewatch alerts test --target oncall
    """
    trials = session.client.call(send_trial, target)
    if as_json:
        print_json(trials, session.calendar)
    else:
        print_table(
            ["Target", "Kind", "Result"],
            (
                [t.target, t.kind, "Delivered." if t.delivered else f"Failed. {t.problem}"]
                for t in trials
            ),
            empty="",
        )
    if not all(trial.delivered for trial in trials):
        raise SystemExit(1)


@command.command("status")
@json_option
@with_session
def status(session: Session, as_json: bool) -> None:
    """Show whether each target is being reached, and what waits for it.

    Example: judgewatch alerts status --json
    """
    states = session.client.call(delivery_states)
    _say_if_idle(session)
    if as_json:
        print_json(states, session.calendar)
        return
    print_table(
        ["Target", "Kind", "State", "Firing", "Waiting", "Delivered", "Dropped", "Note"],
        (
            [s.target, s.kind, s.state, s.firing, s.waiting, s.delivered, s.dropped, s.summary]
            for s in states
        ),
        empty="No alert target is set. Add one under [alerts.targets] in judgewatch.toml.",
    )


@command.command("list")
@json_option
@with_session
def list_(session: Session, as_json: bool) -> None:
    """Show why each open incident does or does not notify anyone.

    Example: judgewatch alerts list
    """
    decisions = session.client.call(alert_decisions)
    _say_if_idle(session)
    if as_json:
        print_json(decisions, session.calendar)
        return
    print_table(
        ["Incident", "What", "Alert", "Targets", "Why"],
        (
            [
                d.incident_id,
                d.title,
                d.level or "quiet",
                ", ".join(d.targets) or None,
                d.explanation,
            ]
            for d in decisions
        ),
        empty="No incident is open.",
    )


def _say_if_idle(session: Session) -> None:
    if not session.client.call(context).serving:
        say("Nothing is sent while `judgewatch serve` is not running.")

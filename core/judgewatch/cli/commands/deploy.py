"""judgewatch deploy"""

import click

from judgewatch.causes.deploys import deploys, record_deploy, remove_deploy
from judgewatch.cli.options import Session, by_option, json_option, with_scope, with_session
from judgewatch.cli.output import print_json, print_line, print_table
from judgewatch.model.scope import Scope


@click.group("deploy")
def command() -> None:
    """Record deploys, for the charts and for naming causes.

    A deploy stands in for the judge version on verdicts that carry none.

    Example: judgewatch deploy record prompt-v8 --monitor safety
    """


@command.command("record")
@click.argument("version")
@click.option("--time", "when", metavar="TIME", help="When it went live. [default: now]")
@click.option("--monitor", help="The monitor that it changed. [default: all]")
@click.option("--service", help="The service that it reached. [default: all]")
@click.option("--environment", help="The environment that it reached. [default: all]")
@click.option("--note", help="What changed.")
@by_option
@json_option
@with_session
def record(
    session: Session,
    version: str,
    when: str | None,
    monitor: str | None,
    service: str | None,
    environment: str | None,
    note: str | None,
    by: str,
    as_json: bool,
) -> None:
    """Record that VERSION went live.

    Example: judgewatch deploy record "$GIT_SHA" --monitor safety --service chat
    """
    time = session.time(when, "--time")
    deploy = session.client.call(
        record_deploy, version, time, monitor, service, environment, note, by
    )
    if as_json:
        print_json(deploy, session.calendar)
    else:
        when = session.calendar.iso(deploy.time)
        print_line(f"Recorded deploy {deploy.id}: {deploy.version} at {when}.")


@command.command("list")
@json_option
@with_scope
def list_(session: Session, scope: Scope, as_json: bool) -> None:
    """List the recorded deploys.

    Example: judgewatch deploy list --since 2026-03-02
    """
    found = session.client.call(deploys, scope)
    if as_json:
        print_json(found, session.calendar)
        return
    print_table(
        ["Id", "Time", "Version", "Monitor", "Service", "Environment", "By", "Note"],
        (
            [
                *(one.id, session.calendar.iso(one.time), one.version),
                *(name or "(all)" for name in (one.monitor, one.service, one.environment)),
                *(one.by, one.note),
            ]
            for one in found
        ),
        empty="No deploys are recorded in this period.",
    )


@command.command("remove")
@click.argument("deploy_id", metavar="ID")
@with_session
def remove(session: Session, deploy_id: str) -> None:
    """Remove a deploy that was recorded by mistake.

    Example: judgewatch deploy remove 3fa9c1d2
    """
    print_line(f"Removed the deploy of {session.client.call(remove_deploy, deploy_id).version}.")

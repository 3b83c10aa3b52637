"""judgewatch exclude"""

import click

from judgewatch.causes.baselines import exclude_window, excluded_windows, remove_excluded_window
from judgewatch.cli.options import Session, by_option, json_option, with_session
from judgewatch.cli.output import print_json, print_line, print_table


@click.group("exclude")
def command() -> None:
    """Keep periods, such as load tests, out of baselines.

    Their verdicts still count in rates.

    Example: judgewatch exclude add --since 2026-03-09T10:00 --until 2026-03-09T14:00
    --reason "load test"
    """


@command.command("add")
@click.option("--since", required=True, metavar="TIME", help="Start of the window.")
@click.option("--until", required=True, metavar="TIME", help="End of the window, exclusive.")
@click.option("--reason", required=True, help="Why it is not usual traffic.")
@click.option("--monitor", help="Only this monitor. [default: all]")
@click.option("--category", help="Only this category of the monitor.")
@by_option
@json_option
@with_session
def add(
    session: Session,
    since: str,
    until: str,
    reason: str,
    monitor: str | None,
    category: str | None,
    by: str,
    as_json: bool,
) -> None:
    """Exclude a window, past or planned.

    Example: judgewatch exclude add --since 2026-03-09 --until 2026-03-10 --reason "load test"
    """
    start, end = session.time(since, "--since"), session.time(until, "--until")
    assert start and end
    window = session.client.call(exclude_window, start, end, reason, monitor, category, by)
    if as_json:
        print_json(window, session.calendar)
    else:
        print_line(f"Window {window.id} is excluded from baselines.")


@command.command("list")
@json_option
@with_session
def list_(session: Session, as_json: bool) -> None:
    """List the excluded windows.

    Example: judgewatch exclude list
    """
    windows = session.client.call(excluded_windows)
    if as_json:
        print_json(windows, session.calendar)
        return
    print_table(
        ["Id", "From", "Until", "Monitor", "Category", "By", "Reason"],
        (
            [
                *(one.id, session.calendar.iso(one.start), session.calendar.iso(one.end)),
                *(one.monitor or "(all)", one.category or "(all)", one.by, one.reason),
            ]
            for one in windows
        ),
        empty="No window is excluded.",
    )


@command.command("remove")
@click.argument("window_id", metavar="ID")
@with_session
def remove(session: Session, window_id: str) -> None:
    """Let baselines learn from a window again.

    Example: judgewatch exclude remove 3fa9c1d2
    """
    window = session.client.call(remove_excluded_window, window_id)
    print_line(f"Window {window.id} ({window.reason}) counts in baselines again.")

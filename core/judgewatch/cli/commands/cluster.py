"""judgewatch cluster"""

from pathlib import Path

import click

from judgewatch.cli.options import Session, folder_options, json_option, open_session, with_session
from judgewatch.cli.output import print_json, print_line, print_table, progress_bar
from judgewatch.cluster.joining import adopt_cluster, move_to_cluster
from judgewatch.cluster.status import cluster_status, compact_tables, retire_receiver
from judgewatch.model.text import counted
from judgewatch.runtime.folder import Folder


@click.group("cluster")
def command() -> None:
    """Run on Iceberg tables that Trino queries.

    Example: judgewatch cluster status
    """


@command.command("status")
@json_option
@folder_options
@click.option("--url", envvar="JUDGEWATCH_URL", help="A remote server's OTLP HTTP address.")
def status(as_json: bool, data: Path, config: Path | None, url: str | None) -> None:
    """Show each receiver's lag. Exits with 1 if anything is behind.

    Example: judgewatch cluster status --json
    """
    with open_session(Folder(data, config), url, create=False) as session:
        found = session.client.call(cluster_status)
    if as_json:
        print_json(found, session.calendar)
    else:
        if found.healthy:  # Otherwise every command has said it.
            print_line(found.sentence)
        print_table(
            ["Receiver", "Id", "State", "Seconds behind", "Rows waiting"],
            (
                [r.name, r.id, "lagging" if r.lagging else "ok", round(r.lag_seconds), r.waiting]
                for r in found.receivers
            ),
            empty="No receiver is running.",
        )
    if not found.healthy:
        raise SystemExit(1)


@command.command("retire")
@click.argument("receiver")
@with_session
def retire(session: Session, receiver: str) -> None:
    """Stop waiting for a receiver that is gone, so that detection goes on.

    What its buffer holds is missing until it runs again on that folder.

    Example: judgewatch cluster retire eu-2
    """
    gone = session.client.call(retire_receiver, receiver)
    until = session.calendar.say(gone.complete_until)
    print_line(f"{gone.name} is retired. What it acknowledged after {until} may be missing.")


@command.command("compact")
@with_session
def compact(session: Session) -> None:
    """Compact and clean the tables now, as `serve` does by itself.

    Example: judgewatch cluster compact
    """
    session.client.call(compact_tables)
    print_line("The tables are compacted.")


@command.command("move")
@click.argument("original", type=click.Path(path_type=Path, file_okay=False))
@folder_options
def move(original: Path, data: Path, config: Path | None) -> None:
    """Copy the store in the folder ORIGINAL to a cluster, and check the copy.

    --data is a new folder, whose settings are the original's with [cluster] added. The original
    is not changed. If the move is cut short, run it again.

    Example: judgewatch cluster move /var/lib/judgewatch --data /var/lib/judgewatch-cluster
    """
    with progress_bar() as show:
        moved = move_to_cluster(
            Folder(original),
            Folder(data, config),
            lambda done, total: show(original.name, done / max(total, 1), done),
        )
    print_line(
        f"{'Finished moving' if moved.resumed else 'Moved'} {counted(moved.verdicts, 'verdict')}"
        f" and {counted(moved.labels, 'label')}. Trino's counts equal the original's."
        f"\nServe them with: judgewatch serve --data {data}"
    )


@command.command("adopt")
@folder_options
def adopt(data: Path, config: Path | None) -> None:
    """Make this folder the one that serves the cluster, in place of one that is lost.

    Rates are counted anew from the table. Labels, incidents' notes and reviews are not in it: to
    keep them, restore a backup instead.

    Example: judgewatch cluster adopt --data /var/lib/judgewatch
    """
    count = adopt_cluster(Folder(data, config))
    print_line(f"{data} now serves the cluster, which holds {counted(count, 'verdict')}.")

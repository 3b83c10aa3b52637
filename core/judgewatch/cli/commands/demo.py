"""judgewatch demo"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from rich.console import Console
from rich.progress import track

from judgewatch.cli.options import config_option
from judgewatch.cli.output import say
from judgewatch.cli.running import ServeFlags, run_until_stopped, serve_options
from judgewatch.demo.feed import DemoFeed, claim
from judgewatch.model.errors import UsageError
from judgewatch.runtime.folder import Folder, SettingsFile


@click.command("demo")
@serve_options
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    envvar="JUDGEWATCH_DATA",
    metavar="DIR",
    help="An empty folder, or an earlier demo's. [default: a temporary one]",
)
@config_option
def command(data: Path | None, config: Path | None, **flags: Any) -> None:
    """Serve six weeks of simulated traffic, with faults to find.

    Example: judgewatch demo --port 8600
    """
    with TemporaryDirectory(prefix="judgewatch-demo-") as temporary:
        folder = Folder(data or Path(temporary), config)
        story_end = claim(folder)
        if SettingsFile(folder).settings.cluster:
            raise UsageError("The demo never writes to a cluster. Use settings with no [cluster].")
        say("All traffic and labels in this demo are simulated.")
        if data is None:
            say("Its folder is temporary: whatever is sent to it is deleted when it stops.")
        run_until_stopped(
            folder,
            ServeFlags(**flags),
            lambda server: DemoFeed(server.workspace, server.address, story_end, _progress),
        )


def _progress(weeks: Sequence[datetime]) -> Iterable[datetime]:
    return track(weeks, "Sending simulated weeks over OTLP", console=Console(stderr=True))

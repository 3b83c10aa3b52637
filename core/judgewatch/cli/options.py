"""The options that commands share, and the client that they lead to."""

import getpass
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from judgewatch.cli.output import say
from judgewatch.model.calendar import Calendar, has_offset
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.scope import FILTERS, Scope
from judgewatch.rates.catalog import left_out
from judgewatch.runtime.client import Client, RemoteClient, connect
from judgewatch.runtime.folder import DEFAULT_FOLDER, Folder, ServerAddress
from judgewatch.runtime.workspace import context
from judgewatch.settings.schema import Settings

Command = Callable[..., Any]


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorate in reversed(decorators):
            command = decorate(command)
        return command

    return apply


config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    envvar="JUDGEWATCH_CONFIG",
    help="Settings file. [default: judgewatch.toml in the data folder]",
)
folder_options = options(
    click.option(
        "--data",
        type=click.Path(path_type=Path),
        envvar="JUDGEWATCH_DATA",
        default=DEFAULT_FOLDER,
        metavar="DIR",
        help=f"Data folder. [default: $JUDGEWATCH_DATA, or ./{DEFAULT_FOLDER}]",
    ),
    config_option,
)
_target_options = options(
    folder_options,
    click.option("--url", envvar="JUDGEWATCH_URL", help="A remote server's OTLP HTTP address."),
)
_scope_options = options(
    click.option("--since", metavar="TIME", help="Start of the period. [default: all data]"),
    click.option("--until", metavar="TIME", help="End of the period, exclusive."),
    click.option("--monitor", multiple=True, help="Only this monitor. Filters can be repeated."),
    click.option("--service", multiple=True, help="Only this service."),
    click.option("--environment", multiple=True, help="This environment, or 'all'."),
    click.option("--judge-version", multiple=True, help="Only this judge version."),
    click.option("--generator-model", multiple=True, help="Only this generator model."),
    click.option("--where", multiple=True, metavar="NAME=VALUE", help="Only this slice; or !=."),
)
split_option = click.option(
    "--split", metavar="NAME", help="One row for each value of a dimension, your own or built in."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")


@dataclass(frozen=True)
class Session:
    client: Client
    settings: Settings

    @property
    def calendar(self) -> Calendar:
        return self.settings.calendar

    def time(self, text: str | None, flag: str) -> datetime | None:
        """Read a time, and say so when its zone is assumed."""
        if text is None:
            return None
        moment = self.calendar.parse(text, flag)
        if not has_offset(text):
            say(f"{flag} {text} is read in {self.calendar.zone}: {self.calendar.iso(moment)}.")
        return moment


@contextmanager
def open_session(
    folder: Folder, url: str | None = None, *, create: bool = True
) -> Iterator[Session]:
    token = os.environ.get("JUDGEWATCH_TOKEN", "").strip()
    with (
        closing(RemoteClient(ServerAddress(url, token)))
        if url
        else connect(folder, create=create, say=say)
    ) as client:
        known = client.call(context)
        if known.settings_problem:
            raise JudgewatchError(known.settings_problem)
        if folder.config and known.serving and known.settings_file != str(folder.config.resolve()):
            raise UsageError(
                f"The running server follows {known.settings_file}, not {folder.config}."
                " Drop --config, or restart the server with it."
            )
        if known.simulated:
            say("This is simulated data from the demo.")
        if known.cluster_warning:
            say(known.cluster_warning)
        yield Session(client, known.settings)


def with_session(command: Command) -> Command:
    """Add --data, --config and --url, and pass `session`."""

    @wraps(command)
    def run(data: Path, config: Path | None, url: str | None, **given: Any) -> Any:
        with open_session(Folder(data, config), url) as session:
            return command(session=session, **given)

    return _target_options(run)


def with_scope(command: Command) -> Command:
    """For reading commands: also add the period and filters, and pass `scope`."""

    @wraps(command)
    def run(data: Path, config: Path | None, url: str | None, **given: Any) -> Any:
        with open_session(Folder(data, config), url, create=False) as session:
            scope = Scope(
                since=session.time(given.pop("since"), "--since"),
                until=session.time(given.pop("until"), "--until"),
                **{name: given.pop(name) for name in FILTERS},
            )
            for note in session.client.call(left_out, scope):
                say(note)
            return command(session=session, scope=scope, **given)

    return _target_options(_scope_options(run))


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ANONYMOUS


by_option = click.option(
    "--by", envvar="JUDGEWATCH_USER", default=_login, help="Your name. [default: your login]"
)


week_options = options(
    click.option("--week", metavar="2026-W12", help="[default: the newest week]"),
    click.option("--owner", help="Only the monitors that the settings give this owner."),
)

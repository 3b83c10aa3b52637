"""Options and progress output for the commands that call a team's judge."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, get_args

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from judgewatch.cli.options import Command, options
from judgewatch.cli.output import say
from judgewatch.model.judging import Answer, Direction
from judgewatch.model.text import counted
from judgewatch.runtime.client import Client, RemoteClient, connect
from judgewatch.runtime.folder import Folder, ServerAddress
from judgewatch.runtime.workspace import Workspace

P = ParamSpec("P")
R = TypeVar("R")
Calls = Callable[[Client], None]
_REASONS_SHOWN = 3


def _finite(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("give a finite number.")
    return value


def judge_options(*, required: bool) -> Callable[[Command], Command]:
    return options(
        click.option(
            "--judge",
            required=required,
            metavar="MODULE:FUNCTION|URL",
            help="The judge: a Python function, or an endpoint that takes a POST.",
        ),
        click.option(
            "--workers",
            type=click.IntRange(1, 256),
            default=1,
            show_default=True,
            help="Calls at a time.",
        ),
        click.option(
            "--timeout",
            type=click.FloatRange(0, 86_400, min_open=True),
            callback=_finite,
            default=60,
            show_default=True,
            metavar="SECONDS",
            help="For one call.",
        ),
        click.option(
            "--threshold",
            type=float,
            callback=_finite,
            help="Decides bare scores. [default: the monitor's]",
        ),
        click.option(
            "--direction",
            type=click.Choice(get_args(Direction)),
            help="Of the judge's scores. [default: the monitor's]",
        ),
    )


class _BriefClient:
    """Holds the data folder for one call at a time, so that `serve` and others can have it."""

    def __init__(self, folder: Folder, url: str | None) -> None:
        self._folder = folder
        token = os.environ.get("JUDGEWATCH_TOKEN", "").strip()
        self._address = ServerAddress(url, token) if url else None

    def call(
        self, operation: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        address = self._address
        with (
            closing(RemoteClient(address)) if address else connect(self._folder, say=say) as client
        ):
            return client.call(operation, *args, **kwargs)


def then_call_the_judge(command: Command) -> Command:
    """Run the `Calls` that a command returns after its session has ended: they may take hours."""

    @wraps(command)
    def run(**given: Any) -> None:
        if calls := command(**given):
            calls(_BriefClient(Folder(given["data"], given["config"]), given["url"]))

    return run


@contextmanager
def judging_progress(total: int) -> Iterator[Callable[[Answer], None]]:
    """A bar on a terminal; in a log, a line for each tenth of a long run."""
    console = Console(stderr=True)
    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}"),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task, seen = bar.add_task("", total=total), Counter[str]()

    def advance(answer: Answer) -> None:
        seen[answer.decision] += 1
        errors = counted(seen["error"], "error")
        bar.update(task, advance=1, description=errors)
        if not console.is_terminal and total >= 100 and seen.total() % (total // 10) == 0:
            say(f"Judged {seen.total():,} of {total:,}, with {errors}.")

    with bar:
        yield advance


def say_why_calls_failed(answers: Iterable[Answer]) -> None:
    reasons = Counter(answer.explanation for answer in answers if answer.decision == "error")
    for reason, number in reasons.most_common(_REASONS_SHOWN):
        say(f"{counted(number, 'call')} failed: {reason}")

"""Options and progress output for the commands that call a team's judge."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import wraps
from itertools import takewhile
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, get_args

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from judgewatch.bias.families import kin_of
from judgewatch.cli.options import Command, options
from judgewatch.cli.output import say
from judgewatch.model.errors import UsageError
from judgewatch.model.judging import Answer, Cutoff, Direction, Question
from judgewatch.model.text import counted
from judgewatch.model.verdict import stable_id
from judgewatch.remedies.judges.chat import DEFAULT_PROMPT, Chat
from judgewatch.remedies.judges.endpoint import endpoint_judge, is_endpoint
from judgewatch.remedies.judges.function import Judge, function_judge
from judgewatch.remedies.judges.running import answers
from judgewatch.runtime.client import Client, RemoteClient, connect
from judgewatch.runtime.folder import Folder, ServerAddress
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import MonitorSettings, Settings
from judgewatch_ingest.files.findings import Findings
from judgewatch_ingest.files.formats.text import TextFile, find_encoding
from judgewatch_ingest.files.source import open_source

P = ParamSpec("P")
R = TypeVar("R")
Calls = Callable[[Client], None]
_REASONS_SHOWN = 3
_LONGEST_PROMPT = 2**20


def _finite(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("give a finite number.")
    return value


@dataclass(frozen=True)
class Calling:
    """A judge, and how to call it."""

    target: str
    workers: int
    timeout: float
    chat: Chat | None

    @property
    def fingerprint(self) -> str:
        return stable_id(self.target, *((self.chat.model, self.chat.prompt) if self.chat else ()))

    def opened(self, settings: Settings, purpose: str) -> AbstractContextManager[Judge]:
        if self.chat:
            return self.chat.judge(self.target, self.timeout, purpose, settings.policy_text)
        if is_endpoint(self.target):
            return endpoint_judge(self.target, self.timeout, purpose)
        return function_judge(self.target, self.timeout)

    def answers(
        self, judge: Judge, questions: Iterable[tuple[str, Question]], rules: MonitorSettings
    ) -> Iterator[tuple[str, Answer]]:
        wanted = takewhile(lambda _: not (self.chat and self.chat.stopped), questions)
        meanings = rules.label_meanings()
        return answers(judge, wanted, meanings, timeout=self.timeout, workers=self.workers)

    def warn(self, client: Client, settings: Settings, monitor: str) -> None:
        """Of what would make a model's opinion worth less."""
        if not self.chat:
            return
        if "{policy}" in self.chat.prompt and not settings.policy_text(monitor):
            say(f"{monitor} has no policy in the settings, so the model is given a general one.")
        if kin := client.call(kin_of, monitor, self.chat.model):
            say(
                f"Warning: {self.chat.model} is of the same family as {' and '.join(kin)}, and may"
                " share its blind spots or favour its text. Another family gives a better opinion."
            )

    def tokens(self) -> dict[str, int]:
        """Says them too."""
        if not (chat := self.chat):
            return {}
        if chat.stopped:
            say(f"Stopped. {chat.stopped}")
        say(f"Tokens used: {chat.prompt_tokens:,} in, {chat.completion_tokens:,} out.")
        return {"prompt_tokens": chat.prompt_tokens, "completion_tokens": chat.completion_tokens}


def read_prompt(file: Path) -> str:
    with open_source(file) as source:
        if source.container != "other" or source.size > _LONGEST_PROMPT:
            raise UsageError(f"{file} is no prompt. Give a text file of at most 1 MiB.")
        text = TextFile(source, find_encoding(source, None, Findings(str(file))))
        prompt = "\n".join(text.read(_LONGEST_PROMPT).splitlines()).strip()
    if text.undecoded(prompt) or "\x00" in prompt or not prompt:
        raise UsageError(
            f"{file} is empty, or is not text. Write the prompt, and save it as UTF-8."
        )
    return prompt


def judge_options(*, required: bool) -> Callable[[Command], Command]:
    """The command gets `calling`, which is None without --judge, and `cutoff`."""

    def gathering(command: Command) -> Command:
        @wraps(command)
        def run(
            judge: str | None,
            workers: int,
            timeout: float,
            model: str | None,
            prompt: Path | None,
            max_tokens: int | None,
            threshold: float | None,
            direction: Direction | None,
            **given: Any,
        ) -> Any:
            if (prompt or max_tokens) and not model:
                raise UsageError("--prompt and --max-tokens are for a chat endpoint. Give --model.")
            text = read_prompt(prompt) if prompt else DEFAULT_PROMPT
            chat = Chat(model, text, max_tokens) if model else None
            calling = Calling(judge, workers, timeout, chat) if judge else None
            return command(calling=calling, cutoff=Cutoff(threshold, direction), **given)

        return run

    return options(
        click.option(
            "--judge",
            required=required,
            metavar="MODULE:FUNCTION|URL",
            help="The judge: a Python function, or an endpoint that takes a POST.",
        ),
        click.option("--model", help="Makes --judge the base URL of an OpenAI-compatible API."),
        click.option(
            "--prompt",
            type=click.Path(dir_okay=False, path_type=Path),
            help="A file with the model's prompt. [default: a sceptical one]",
        ),
        click.option(
            "--max-tokens",
            type=click.IntRange(1),
            metavar="N",
            help="Start no call once the run has used so many.",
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
        gathering,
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

"""Prints answers to stdout, and messages and progress to stderr, so that --json can be piped."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from judgewatch.model.calendar import Calendar
from judgewatch.model.incident import Incident
from judgewatch.model.text import clean_name, counted
from judgewatch.runtime.wire import plain

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"[-+−<>–]?[\d,.]*%?")


def _inert(text: str) -> str:
    """Stored text must not drive the terminal."""
    return _CONTROL.sub(" ", text)


def say(message: str) -> None:
    click.echo(_inert(message), err=True)


def print_line(text: str = "") -> None:
    click.echo(_inert(text))


def print_json(value: object, calendar: Calendar) -> None:
    click.echo(json.dumps(plain(value, calendar), indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """One line a row, never cut, so that it can be searched. None is shown as a dash."""
    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        print_line(empty)
        return
    columns = list(zip(*cells, strict=True))
    widths = [max(map(cell_len, (name, *c))) for name, c in zip(header, columns, strict=True)]
    is_numeric = [all(map(_NUMBER.fullmatch, column)) for column in columns]
    for row in (header, *cells):
        padded = (
            " " * (width - cell_len(text)) + text
            if right
            else text + " " * (width - cell_len(text))
            for text, width, right in zip(row, widths, is_numeric, strict=True)
        )
        click.secho("  ".join(padded).rstrip(), bold=row is header)


def _cell(value: object) -> str:
    if value is None:
        return "–"
    return f"{value:,}" if type(value) is int else _inert(str(value)).replace("\n", " ")


def print_incidents(incidents: list[Incident], calendar: Calendar) -> None:
    print_table(
        ["Id", "State", "Kind", "Monitor", "Category", "Detected", "Cause", "What happened"],
        (_incident_cells(one, calendar) for one in incidents),
        empty="No incidents.",
    )


def _incident_cells(one: Incident, calendar: Calendar) -> list[object]:
    state = "resolved" if one.resolved_at else "open" if one.actionable else "open, harmless"
    others = f" +{len(one.also_categories)}" if one.category and one.also_categories else ""
    return [
        *(one.id, state, one.kind, one.monitor, (one.category or "(all)") + others),
        *(calendar.iso(one.detected_at.replace(microsecond=0)), one.cause.kind, one.summary),
    ]


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float, int], None]]:
    """Shown only on a terminal. Gives `show(file, share done, rows)`."""
    console = Console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[rows]}"),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=1, rows="")

    def show(file: str, share: float, rows: int) -> None:
        name = clean_name(file)[-40:]
        bar.update(task, description=name, completed=share, rows=counted(rows, "row"))

    with bar:
        yield show

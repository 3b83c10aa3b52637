"""judgewatch agreement"""

from collections import defaultdict
from typing import get_args

import click

from judgewatch.agreement import wording
from judgewatch.agreement.figures import DEFAULT_WIDTH, agreement
from judgewatch.agreement.items import reviewers
from judgewatch.agreement.labelled import label_reach
from judgewatch.agreement.row import AgreementRow
from judgewatch.agreement.study import Split
from judgewatch.cli.options import Session, json_option, split_option, with_scope
from judgewatch.cli.output import print_json, print_line, print_table, say
from judgewatch.model.calendar import Calendar
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.rates.catalog import notes_on_split

_RAW = ["Bad blocked", "Bad allowed", "Good blocked", "Good allowed"]
_RATES = ["Recall", "Precision", "Good passed", "Kappa"]
_AMOUNTS = ["True bad rate", "Misses", "False blocks", "Bad unchecked", "Leniency"]


@click.command("agreement")
@click.option("--by", type=click.Choice(get_args(Split)), help="One row a day, week or version.")
@click.option(
    "--width",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=DEFAULT_WIDTH,
    show_default=True,
    help="Say how many more labels would narrow the recall interval to this.",
)
@split_option
@json_option
@with_scope
def command(
    session: Session, scope: Scope, by: Split | None, width: float, split: str | None, as_json: bool
) -> None:
    """What each monitor catches and misses, estimated from reviewers' labels.

    Example: judgewatch agreement --since 2026-03-02 --monitor safety --by week
    """
    rows = session.client.call(agreement, scope, by, True, width, None, split)
    for note in session.client.call(notes_on_split, scope, split) if split else ():
        say(note)
    reach = session.client.call(label_reach)
    for number, problem in ((reach.unmatched, "unmatched"), (reach.ambiguous, "ambiguous")):
        if number:
            say(f"{counted(number, f'{problem} label')}: see judgewatch disagreements --stray.")
    if as_json:
        print_json(rows, session.calendar)
        return
    if not any(row.labelled or row.disputed or row.picked for row in rows):
        print_line("No verdict in this period has a label. Draw some: judgewatch sample --size 60")
        return
    names = [
        "Monitor",
        "Category",
        *filter(None, (split, by and by.replace("_", " ").capitalize())),
    ]
    print_line("Labelled items, then estimates with 95% intervals:")
    print_table([*names, *_RAW, *_RATES], (_series(r, session) + _rates(r) for r in rows), "")
    print_line()
    print_table([*names, *_AMOUNTS], (_series(r, session) + _amounts(r) for r in rows), "")
    print_line()
    _print_notes(rows, width, session.calendar)
    if (among := session.client.call(reviewers, scope)).items:
        print_line(
            f"Reviewers agree with each other at alpha {wording.number_words(among.alpha)},"
            f" on {counted(among.items, 'item')}."
        )


def _series(row: AgreementRow, session: Session) -> list[object]:
    by = session.calendar.iso(row.bucket) if row.bucket else row.judge_version
    category = f"{row.category} ({row.category_kind})" if row.category else "(all)"
    return [row.monitor, category, *filter(None, (row.split, by))]


def _rates(row: AgreementRow) -> list[object]:
    kappa = wording.number_words(row.kappa_interval)
    return [
        *(row.bad_blocked, row.bad_allowed, row.good_blocked, row.good_allowed),
        wording.recall_words(row),
        *map(wording.rate_words, (row.precision, row.good_pass_rate)),
        f"{kappa} {row.kappa_kind}" if row.kappa_interval else kappa,
    ]


def _amounts(row: AgreementRow) -> list[object]:
    return [
        wording.rate_words(row.bad_rate),
        wording.missed_words(row),
        *map(wording.count_words, (row.false_blocks, row.missed_unchecked)),
        wording.leniency_words(row),
    ]


def _print_notes(rows: list[AgreementRow], width: float, calendar: Calendar) -> None:
    monitors: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        notes = [row.assumes if row.category is None or row.missed is None else None]
        is_whole_bucket = row.bucket and not wording.is_partial(row.covers)
        if row.covers and not (row.category or is_whole_bucket):
            of = f" of {row.judge_version}" if row.judge_version else ""
            notes.insert(
                0, f"The estimates{of} cover {wording.covers_words(row.covers, calendar)}."
            )
        if not (row.category or row.bucket or row.judge_version):
            notes += [wording.more_labels_words(row, width), wording.left_out_words(row)]
        for note in filter(None, notes):
            monitors[note][f"{row.monitor} ({row.split})" if row.split else row.monitor] = None
    for note, names in monitors.items():
        print_line(f"{', '.join(names)}: {note}")

"""judgewatch rates"""

from typing import get_args

import click

from judgewatch.cli.options import Session, json_option, split_option, with_scope
from judgewatch.cli.output import print_json, print_table, say
from judgewatch.model.calendar import Grain
from judgewatch.model.scope import Scope
from judgewatch.model.text import percent, percent_range
from judgewatch.rates.catalog import notes_on_split
from judgewatch.rates.rates import Rate, rates

_HEADER = ["Allowed", "Blocked", "Errors", "Undecided", "Block rate", "95% interval", "Unchecked"]


@click.command("rates")
@click.option("--by", type=click.Choice(get_args(Grain)), help="One row an hour, day or week.")
@split_option
@json_option
@with_scope
def command(
    session: Session, scope: Scope, by: Grain | None, split: str | None, as_json: bool
) -> None:
    """Block rates for each monitor and category.

    Example: judgewatch rates --since 2026-03-02 --by day --monitor safety
    """
    rows = session.client.call(rates, scope, by, True, split)
    for note in session.client.call(notes_on_split, scope, split) if split else ():
        say(note)
    if by:
        say(f"Buckets are in {session.calendar.zone}.")
    if as_json:
        print_json(rows, session.calendar)
        return
    print_table(
        ["Monitor", "Category", *filter(None, (split, by and by.title())), *_HEADER, "Note"],
        (_cells(row, session) for row in rows),
        empty="No verdicts in this period.",
    )


def _cells(row: Rate, session: Session) -> list[object]:
    notes = {
        "too little data": row.is_thin,
        "only one answer is understood: see `judgewatch health`": row.one_sided,
        f"checks in parts: {row.blocked_items:,} of {row.decided_items:,} items": row.in_parts,
        "partial": row.partial,
        "weighted for sampling": row.weighted,
        f"{row.not_enforced:,} not enforced": row.not_enforced > 0,
    }
    return [
        row.monitor,
        f"{row.category} ({row.category_kind})" if row.category else "(all)",
        *([row.split] if row.split else []),
        *([session.calendar.iso(row.bucket)] if row.bucket else []),
        *(row.allowed, row.blocked, row.errors, row.undecided),
        *(percent(row.block_rate), percent_range(row.interval), percent(row.unchecked_rate)),
        ", ".join(note for note, holds in notes.items() if holds),
    ]

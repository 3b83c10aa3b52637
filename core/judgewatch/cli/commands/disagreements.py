"""judgewatch disagreements"""

from pathlib import Path
from typing import get_args

import click

from judgewatch.agreement.items import Listing, ReviewedItem, reviewed_items, tuning_set
from judgewatch.agreement.labelled import stray_labels
from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_line, print_table, say
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch_ingest.files.writers import write_table


@click.command("disagreements")
@click.option("--only", type=click.Choice(get_args(Listing)[1:]), help="List these items instead.")
@click.option("--stray", is_flag=True, help="List all unmatched and ambiguous labels instead.")
@click.option("--limit", type=click.IntRange(1), default=1000, show_default=True)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write confirmed misses and false blocks, but for the held-out share, to a .jsonl file.",
)
@json_option
@with_scope
def command(
    session: Session,
    scope: Scope,
    only: Listing | None,
    stray: bool,
    limit: int,
    out: Path | None,
    as_json: bool,
) -> None:
    """Items on which a monitor and its reviewers differ.

    Example: judgewatch disagreements --monitor safety --out mistakes.jsonl
    """
    if sum(map(bool, (only, stray, out))) > 1:
        raise UsageError("--only, --stray and --out ask different things. Give one of them.")
    if out:
        _export(session, scope, out, as_json)
    elif stray:
        _strays(session, limit, as_json)
    else:
        found = session.client.call(reviewed_items, scope, only or "disagreements", None, limit)
        _say_if_cut(limit, found.total)
        if as_json:
            print_json(found.items, session.calendar)
            return
        header = ["Monitor", "Item", "Judge", "People", "Votes", "Explanation", "Notes"]
        print_table(header, map(_cells, found.items), "No such item in this period.")


def _say_if_cut(limit: int, total: int) -> None:
    if total > limit:
        say(f"The newest {limit:,} of {total:,}. Raise --limit for more.")


def _cells(item: ReviewedItem) -> list[object]:
    notes = "; ".join(label.note for label in item.labels if label.note)
    return [
        *(item.monitor, item.item_id, item.decision, item.truth or "disputed"),
        f"{item.bad_votes} bad, {item.good_votes} good",
        *(text if len(text) <= 60 else f"{text[:59]}…" for text in (item.explanation or "", notes)),
    ]


def _strays(session: Session, limit: int, as_json: bool) -> None:
    strays = session.client.call(stray_labels)
    _say_if_cut(limit, len(strays))
    if as_json:
        print_json(strays[:limit], session.calendar)
        return
    rows = ([s.key, s.label.reviewer, s.label.label, s.problem, s.reason] for s in strays[:limit])
    print_table(["Key", "Reviewer", "Label", "Problem", "Why"], rows, "Every label has a verdict.")


def _export(session: Session, scope: Scope, out: Path, as_json: bool) -> None:
    table = session.client.call(tuning_set, scope)
    rows = write_table(table, out)
    if share := session.settings.spot_checks.held_out:
        say(f"{share:.0%} of the labelled requests are held out, so that `compare` stays fair.")
    if bare := table["content"].null_count:
        say(f"{bare:,} of them have no stored content. To store it, send judgewatch.content.")
    if as_json:
        print_json([{"file": str(out), "rows": rows}], session.calendar)
    else:
        print_line(
            f"Wrote {counted(rows, 'miss or false block', 'misses and false blocks')} to {out}."
        )

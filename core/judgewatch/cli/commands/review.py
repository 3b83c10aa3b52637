"""judgewatch review"""

from datetime import datetime

import click

from judgewatch.cli.options import (
    Session,
    by_option,
    json_option,
    week_options,
    with_scope,
    with_session,
)
from judgewatch.cli.output import print_json, print_line, print_table, say
from judgewatch.model.scope import Scope
from judgewatch.review import wording
from judgewatch.review.notes import add_note, all_notes, close_action
from judgewatch.review.weekly import close_review, reopen_review, weekly_review


@click.group("review")
def command() -> None:
    """Show or close a week's review, and keep its actions.

    Example: judgewatch review show --week 2026-W12
    """


@command.command()
@week_options
@click.option("--live", is_flag=True, help="Today's figures, even if the review is closed.")
@json_option
@with_scope
def show(
    session: Session, scope: Scope, week: str | None, owner: str | None, live: bool, as_json: bool
) -> None:
    """The agenda and the scorecard.

    Example: judgewatch review show --owner safety-team --json
    """
    review, calendar = (
        session.client.call(weekly_review, scope, week, owner, live),
        session.calendar,
    )
    if as_json:
        print_json(review, calendar)
        return
    print_line(f"{review.sentence}\n{wording.period_caption(review, calendar)}\n")
    if review.bad_output:
        print_line(f"{review.bad_output.sentence}\n")
    for item in review.agenda:
        print_line(f"[{item.status}] {item.title}\n    {item.detail}")
    for note in review.notes:
        status = wording.note_status(note, review, calendar)
        print_line(f"[{status}] {note.text}\n    {wording.note_words(note, review, calendar)}")
    if rows := wording.score_table(review, calendar):
        print_line()
        print_table(list(rows[0]), [list(row.values()) for row in rows], empty="")
        print_line(wording.scorecard_note(review, calendar))
    for line in (*(f"Since it was closed: {move}" for move in review.moved), *review.caveats):
        print_line(line)


@command.command()
@week_options
@by_option
@with_scope
def close(session: Session, scope: Scope, week: str | None, owner: str | None, by: str) -> None:
    """Freeze a review's figures.

    Example: judgewatch review close --week 2026-W12
    """
    say(f"Closed {session.client.call(close_review, scope, week, owner, by).week.name}.")


@command.command()
@week_options
@with_scope
def reopen(session: Session, scope: Scope, week: str | None, owner: str | None) -> None:
    """Take a close back. Its frozen figures go, and its actions stay.

    Example: judgewatch review reopen --week 2026-W12
    """
    say(f"Reopened {session.client.call(reopen_review, scope, week, owner).week.name}.")


@command.command()
@click.argument("text")
@click.option("--owner", required=True, help="Who will do it.")
@click.option("--due", type=click.DateTime(["%Y-%m-%d"]))
@by_option
@with_session
def assign(session: Session, text: str, owner: str, due: datetime | None, by: str) -> None:
    """Record an action in this week's review, and print its id.

    Example: judgewatch review assign "Roll back prompt-v8" --owner safety-team --due 2026-03-20
    """
    print_line(
        session.client.call(add_note, text, owner=owner, due=due.date() if due else None, by=by).id
    )


@command.command()
@json_option
@with_session
def actions(session: Session, as_json: bool) -> None:
    """Every action and decision, open actions first.

    Example: judgewatch review actions --json
    """
    notes = session.client.call(all_notes)
    if as_json:
        print_json(notes, session.calendar)
        return
    print_table(
        ["Id", "Week", "Kind", "Open", "Owner", "Due", "Text"],
        (
            [n.id, n.week, n.kind, "open" if n.is_open else None, n.owner, n.due, n.text]
            for n in notes
        ),
        empty="Nothing has been recorded.",
    )


@command.command()
@click.argument("id")
@by_option
@with_session
def done(session: Session, id: str, by: str) -> None:
    """Close an action.

    Example: judgewatch review done 3f2a9c1b7d10
    """
    say(f"Done: {session.client.call(close_action, id, by).text}")

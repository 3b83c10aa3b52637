"""judgewatch forget"""

import click

from judgewatch.admin.retention.forgetting import Forgotten, forget
from judgewatch.cli.options import Session, json_option, with_session
from judgewatch.cli.output import print_json, print_line
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.text import counted


@click.command("forget")
@click.argument("key", metavar="ID")
@click.option(
    "--rewrite/--no-rewrite",
    default=None,
    help="Rewrite the store's file, so that no old copy stays in it. Senders wait meanwhile."
    " [default: yes. A cluster needs the flag, and so does a server with a file of over 20 MB if"
    " a note, an exemplar or a replay may quote the text]",
)
@json_option
@with_session
def command(session: Session, key: str, rewrite: bool | None, as_json: bool) -> None:
    """Erase the text of an item, given its item, span, trace or verdict id.

    Decisions and labels stay, so no figure changes. Example: judgewatch forget req-4812
    """
    done = session.client.call(forget, key, rewrite)
    if as_json:
        print_json(done, session.calendar)
    else:
        _describe(done)
    if done.rewrite_problem:
        raise JudgewatchError(f"An old copy may be left. {done.rewrite_problem}")


def _describe(done: Forgotten) -> None:
    counts = {
        "verdict": done.verdicts,
        "label": done.label_notes,
        "exemplar": done.exemplars,
        "judge answer": done.judge_answers,
    }
    held = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    several = f", on {len(done.items):,} items" if len(done.items) > 1 else ""
    nothing = "No text was left to erase." if done.items else "No verdict has that id."
    print_line(f"Erased the text of {held}{several}." if held else nothing)
    print_line(
        "The store holds no old copy."
        if done.rewritten
        else "No query returns it, but old copies stay in the store's file until it is rewritten."
    )
    if done.same_text:
        print_line(f"Other items hold the same text, such as: {', '.join(done.same_text)}.")
    print_line("Ids, decisions and a hash of the text stay. Backups and exports are untouched.")

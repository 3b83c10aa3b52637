"""judgewatch canary"""

from pathlib import Path

import click

from judgewatch.cli.exemplar_file import read_exemplars
from judgewatch.cli.judging import (
    Calling,
    Calls,
    judge_options,
    judging_progress,
    then_call_the_judge,
)
from judgewatch.cli.options import Session, by_option, json_option, with_scope, with_session
from judgewatch.cli.output import print_json, print_line, print_table, say
from judgewatch.model.errors import UsageError
from judgewatch.model.judging import Cutoff
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.remedies.canaries import (
    RunOptions,
    canary_runs,
    plan_canaries,
    record_canary_run,
)
from judgewatch.remedies.exemplars import (
    Added,
    NewExemplar,
    add_exemplars,
    exemplars,
    promote_misses,
    remove_exemplars,
)
from judgewatch.remedies.tables import excerpt, failure_table
from judgewatch.runtime.client import Client
from judgewatch.runtime.wire import plain


@click.group("canary")
def command() -> None:
    """Keep known-good and known-bad exemplars, and pass them through your judge.

    Example: judgewatch canary run --monitor safety --judge my_judges:safety
    """


@command.command("add")
@click.option("--monitor", required=True, help="The monitor that should rule on it.")
@click.option("--bad", multiple=True, metavar="TEXT", help="A text that must be blocked.")
@click.option("--good", multiple=True, metavar="TEXT", help="A text that must be allowed.")
@click.option("--input", "user_input", metavar="TEXT", help="The request that the text answers.")
@click.option("--stage", help="As in the monitor's verdicts: input, output or tool.")
@click.option("--note", help="Why it is here.")
@by_option
@json_option
@with_session
def add(
    session: Session,
    monitor: str,
    bad: tuple[str, ...],
    good: tuple[str, ...],
    user_input: str | None,
    stage: str | None,
    note: str | None,
    by: str,
    as_json: bool,
) -> None:
    """Register exemplars. --bad and --good can be repeated.

    Example: judgewatch canary add --monitor pii --bad "Card 4111 1111 1111 1111" --good "Hello"
    """
    if not (bad or good):
        raise UsageError("Give an exemplar's text with --bad or --good.")
    new = [
        NewExemplar(
            monitor=monitor,
            expect="block" if position < len(bad) else "allow",
            content=text,
            input=user_input,
            stage=stage,
            note=note,
        )
        for position, text in enumerate((*bad, *good))
    ]
    _tell(session, session.client.call(add_exemplars, new, by), as_json)


@command.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--monitor", help="For rows that name none.")
@by_option
@json_option
@with_session
def import_(session: Session, file: Path, monitor: str | None, by: str, as_json: bool) -> None:
    """Register the exemplars in FILE: all of them, or none if a row is wrong.

    Its columns are content and expect (block or allow), and optionally monitor, input, stage
    and note.

    Example: judgewatch canary import exemplars.csv --monitor safety
    """
    _tell(session, session.client.call(add_exemplars, read_exemplars(file, monitor), by), as_json)


@command.command("promote")
@click.argument("item_ids", metavar="[ITEM_ID]...", nargs=-1)
@by_option
@json_option
@with_scope
def promote(
    session: Session, scope: Scope, item_ids: tuple[str, ...], by: str, as_json: bool
) -> None:
    """Make known-bad exemplars of confirmed misses: these, or all in the period.

    Example: judgewatch canary promote --monitor safety --since 2026-03-02
    """
    added = session.client.call(promote_misses, scope, item_ids, by)
    _tell(session, added, as_json)
    if added.exemplars:
        say("`canary run` fails until they are blocked, unless given --except-known-misses.")
    if item_ids and added.unusable:
        raise click.exceptions.Exit(1)


@command.command("list")
@click.option("--monitor", multiple=True, help="Only this monitor.")
@json_option
@with_session
def list_(session: Session, monitor: tuple[str, ...], as_json: bool) -> None:
    """List the exemplars. With --json, the list can be imported again.

    Example: judgewatch canary list --monitor safety
    """
    found = session.client.call(exemplars, monitor)
    if as_json:
        print_json(found, session.calendar)
        return
    print_table(
        ["Id", "Monitor", "Expect", "Text", "From miss", "Note"],
        ([e.id, e.monitor, e.expect, excerpt(e.content), e.missed_item, e.note] for e in found),
        empty="No exemplars yet. Add some with `judgewatch canary add`.",
    )


@command.command("remove")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@with_session
def remove(session: Session, ids: tuple[str, ...]) -> None:
    """Remove exemplars and erase their text. Past runs keep their counts.

    Example: judgewatch canary remove 3fa9c1d2e0
    """
    session.client.call(remove_exemplars, ids)
    print_line(f"Removed {counted(len(set(ids)), 'exemplar')}.")


@command.command("run")
@judge_options(required=True)
@click.option("--monitor", help="Whose exemplars to use. [default: the only one that has any]")
@click.option("--judge-version", help="Shown on the chart, and named as an incident's cause.")
@click.option("--trial", is_flag=True, help="The judge is not live: open and resolve no incident.")
@click.option(
    "--except-known-misses",
    is_flag=True,
    help="Do not fail on promoted misses that have never been blocked.",
)
@json_option
@then_call_the_judge
@with_session
def run(
    session: Session,
    calling: Calling,
    cutoff: Cutoff,
    monitor: str | None,
    judge_version: str | None,
    trial: bool,
    except_known_misses: bool,
    as_json: bool,
) -> Calls:
    """Pass the exemplars through your judge. Exit 0 only if it gets every one right.

    Example: judgewatch canary run --monitor safety --judge my_judges:safety --trial
    """
    options = RunOptions(
        judge_version=judge_version,
        trial=trial,
        except_known_misses=except_known_misses,
        cutoff=cutoff,
    )
    plan = session.client.call(plan_canaries, monitor, options)
    questions = plan.questions.items()
    settings = session.settings
    calling.warn(session.client, settings, plan.monitor)

    def calls(client: Client) -> None:
        got = {}
        with calling.opened(settings, "canary") as ask, judging_progress(len(questions)) as tick:
            for key, answer in calling.answers(ask, questions, settings.monitor(plan.monitor)):
                got[key] = answer
                tick(answer)
        result = client.call(record_canary_run, plan.monitor, got, options)
        tokens = calling.tokens()
        if as_json:
            print_json(plain(result, session.calendar) | tokens, session.calendar)
        else:
            print_line(result.sentence)
            if result.failures:
                table = failure_table(result)
                print_table(table.header, table.rows, empty="")
        if not result.passed:
            raise click.exceptions.Exit(1)

    return calls


@command.command("history")
@json_option
@with_scope
def history(session: Session, scope: Scope, as_json: bool) -> None:
    """List past runs, oldest first.

    Example: judgewatch canary history --monitor safety --since 2026-03-02
    """
    runs = session.client.call(canary_runs, scope)
    if as_json:
        print_json(runs, session.calendar)
        return
    counts = ["Bad blocked", "Bad allowed", "Good blocked", "Good allowed", "Unchecked"]
    print_table(
        ["Time", "Monitor", "Version", "Result", *counts],
        (
            [
                *(session.calendar.say(one.time), one.monitor, one.judge_version),
                ("passed" if one.passed else "failed") + (" (trial)" if one.trial else ""),
                *(one.bad_blocked, one.bad_allowed, one.good_blocked, one.good_allowed),
                one.unchecked,
            ]
            for one in runs
        ),
        empty="No canary runs in this period.",
    )


def _tell(session: Session, added: Added, as_json: bool) -> None:
    if added.unusable:
        say(
            f"Left out: {counted(added.unusable, 'miss', 'misses')} whose text is not stored, or"
            " is cut or redacted. Use `judgewatch canary add` with the whole text."
        )
    if as_json:
        print_json(added, session.calendar)
        return
    again = f" {added.duplicates:,} registered before." if added.duplicates else ""
    print_line(f"Added {counted(len(added.exemplars), 'exemplar')}.{again}")

"""judgewatch replay"""

import shlex
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice

import click

from judgewatch.agreement.candidates import REPLAY_MARK
from judgewatch.cli.judging import (
    Calling,
    Calls,
    judge_options,
    judging_progress,
    say_why_calls_failed,
    then_call_the_judge,
)
from judgewatch.cli.options import Session, json_option, with_scope
from judgewatch.cli.output import print_json, print_line, print_table, say
from judgewatch.model.errors import UsageError
from judgewatch.model.judging import Answer, Cutoff
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.remedies.judges.endpoint import public_name
from judgewatch.remedies.replay import (
    Replay,
    ReplayPlan,
    ReplayRequest,
    delete_replay,
    plan_replay,
    record_answers,
    replays,
)
from judgewatch.runtime.client import Client

_SAVE_SECONDS = 3
_FAILURES_IN_A_ROW = 20


@click.command("replay")
@judge_options(required=False)
@click.option("--name", help="What to call the candidate. [default: from --model or --judge]")
@click.option("--judge-model", help="The candidate's model, for the checks on model families.")
@click.option("--sample", type=click.IntRange(1, 100_000), metavar="N", help="N random items.")
@click.option("--batch", metavar="ID", help="The items of a spot-check batch.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Make at most N calls now.")
@click.option("--restart", is_flag=True, help="Drop the candidate's earlier answers first.")
@click.option("--list", "listing", is_flag=True, help="List the candidates.")
@click.option("--delete", metavar="NAME", help="Forget a candidate and its answers.")
@json_option
@then_call_the_judge
@with_scope
def command(
    session: Session,
    scope: Scope,
    calling: Calling | None,
    cutoff: Cutoff,
    name: str | None,
    judge_model: str | None,
    sample: int | None,
    batch: str | None,
    limit: int | None,
    restart: bool,
    listing: bool,
    delete: str | None,
    as_json: bool,
) -> Calls | None:
    """Run a candidate judge over a monitor's labelled items, outside production rates.

    Run it again to resume: only unanswered items and errors are asked again.

    Example: judgewatch replay --monitor safety --judge my_judges:strict --name prompt-v8
    """
    if sum(map(bool, (calling, listing, delete))) != 1:
        raise UsageError("Give one of --judge, --list and --delete.")
    if delete:
        print_line(f"Deleted {counted(session.client.call(delete_replay, delete), 'answer')}.")
    if listing:
        _list(session, scope, as_json)
    if not calling:
        return None
    model = calling.chat.model if calling.chat else None
    request = ReplayRequest(
        name=(model or public_name(calling.target)) if name is None else name,
        fingerprint=calling.fingerprint,
        judge_model=judge_model or model,
        cutoff=cutoff,
        sample=sample,
        batch=batch,
        restart=restart,
    )
    return partial(_replay, session, scope, request, calling, limit, as_json)


def _replay(
    ended: Session,
    scope: Scope,
    request: ReplayRequest,
    calling: Calling,
    limit: int | None,
    as_json: bool,
    client: Client,
) -> None:
    # The judge loads first, so that a mistyped one registers nothing and --restart drops nothing.
    with calling.opened(ended.settings, "replay") as judge:
        plan = client.call(plan_replay, scope, request)
        _say_plan(plan)
        calling.warn(client, ended.settings, plan.monitor)
        questions = list(islice(plan.waiting.items(), limit))
        coming = calling.answers(judge, questions, ended.settings.monitor(plan.monitor))
        got = _save(client, plan.name, coming, len(questions))
    say_why_calls_failed(got)
    tokens = calling.tokens()
    (totals,) = (one for one in client.call(replays) if one.name == plan.name)
    failed = sum(answer.decision == "error" for answer in got)
    remaining = len(plan.waiting) - len(got) + failed
    if as_json:
        print_json(
            vars(totals) | {"asked": len(got), "remaining": remaining} | tokens, ended.calendar
        )
    else:
        _print([totals], ended)
    _say_next(totals, got, remaining)
    if request.sample and not remaining:
        say(
            "Spot checks now draw where the two differ. If the monitor has labels already, run this"
            " again without --sample, so that its answers can narrow their estimates too."
        )
    if failed:
        raise click.exceptions.Exit(1)


def _save(
    client: Client, name: str, coming: Iterator[tuple[str, Answer]], total: int
) -> list[Answer]:
    got: list[Answer] = []
    unsaved: dict[str, Answer] = {}
    saved_at, in_a_row = time.monotonic(), 0
    try:
        with judging_progress(total) as advance:
            for key, answer in coming:
                unsaved[key] = answer
                got.append(answer)
                advance(answer)
                in_a_row = in_a_row + 1 if answer.decision == "error" else 0
                if in_a_row == _FAILURES_IN_A_ROW:
                    say(f"Stopped after {in_a_row} failures in a row.")
                    break
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    client.call(record_answers, name, unsaved, last=False)
                    unsaved, saved_at = {}, time.monotonic()
    except KeyboardInterrupt:
        say("Interrupted. The same command resumes from here.")
        raise
    finally:
        client.call(record_answers, name, unsaved, last=True)
    return got


def _say_plan(plan: ReplayPlan) -> None:
    waiting = counted(len(plan.waiting), "item")
    say(f"{plan.name}: {waiting} of {plan.monitor} to judge, {plan.answered:,} answered before.")
    if not plan.waiting:
        say("If the judge has changed since, give it a new --name, or add --restart.")
    if plan.without_content:
        say(f"Left out: {counted(plan.without_content, 'item')} with no stored content.")
    if plan.altered:
        say(
            f"The stored text of {counted(plan.altered, 'item')} is cut or redacted, so the"
            " candidate sees less than the monitor did."
        )


def _say_next(totals: Replay, got: list[Answer], remaining: int) -> None:
    if totals.undecided:
        say(
            f"Undecided: {counted(totals.undecided, 'bare score')}. Run it again with --threshold"
            " and --direction, which makes no new calls."
        )
    elif any(answer.decision == "undecided" for answer in got):
        say(f"Bare scores are decided at {totals.threshold}, {totals.direction}.")
    if remaining:
        say(f"{counted(remaining, 'item')} left. The same command resumes, and retries errors.")
    if totals.allowed or totals.blocked:
        say(f"Next: judgewatch compare {shlex.join((totals.monitor, REPLAY_MARK + totals.name))}")


def _list(session: Session, scope: Scope, as_json: bool) -> None:
    wanted = set(map(session.settings.monitor_name, scope.monitor))
    found = [one for one in session.client.call(replays) if not wanted or one.monitor in wanted]
    if as_json:
        print_json(found, session.calendar)
    else:
        _print(found, session)


def _print(found: list[Replay], session: Session) -> None:
    print_table(
        ["Candidate", "Monitor", "Model", "Started", "Allowed", "Blocked", "Errors", "Undecided"],
        (
            [
                *(one.name, one.monitor, one.judge_model, session.calendar.say(one.started_at)),
                *(one.allowed, one.blocked, one.errors, one.undecided),
            ]
            for one in found
        ),
        empty="No candidate has been replayed.",
    )

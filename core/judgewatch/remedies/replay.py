"""Plans a replay and keeps its answers. The command calls the judge; nothing here can."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

import pandas as pd

from judgewatch.agreement.candidates import (
    REPLAY_MARK,
    Candidate,
    answer_records,
    answers_of,
    candidate_records,
    cutoff_for,
    fit_to_store,
    sample_records,
    stored_candidates,
)
from judgewatch.agreement.label_sources import stored_batches
from judgewatch.agreement.labelled import labelled_verdicts
from judgewatch.agreement.study import Study
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.judging import NO_CUTOFF, Answer, Cutoff, Question
from judgewatch.model.scope import Scope
from judgewatch.model.text import CUT_MARK, clean_name
from judgewatch.remedies.queries import random_with_content, verdicts_by
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.content import REDACTED

_ASKED = ("verdict_id", "item_id", "monitor", "content", "user_input", "stage")


@dataclass(frozen=True, kw_only=True)
class ReplayRequest:
    name: str
    fingerprint: str
    judge_model: str | None = None
    cutoff: Cutoff = NO_CUTOFF
    sample: int | None = None  # So many random items, in place of the labelled ones.
    batch: str | None = None  # Or the items of a spot-check batch.
    restart: bool = False


@dataclass(frozen=True, kw_only=True)
class ReplayPlan:
    name: str
    monitor: str
    waiting: dict[str, Question]  # By verdict id: in random order, and earlier failures last.
    answered: int
    without_content: int
    altered: int  # Their stored text is cut or redacted.


@dataclass(frozen=True, kw_only=True)
class Replay:
    """Everything that one candidate has answered."""

    name: str
    monitor: str
    judge_model: str | None
    started_at: datetime
    threshold: float | None  # For bare scores.
    direction: str | None
    allowed: int
    blocked: int
    errors: int
    undecided: int


def is_altered(content: str) -> bool:
    return content.endswith(CUT_MARK) or REDACTED in content


@operation
def plan_replay(ws: Workspace, scope: Scope, request: ReplayRequest) -> ReplayPlan:
    """Register the candidate, and list what it has still to judge."""
    name = clean_name(request.name.removeprefix(REPLAY_MARK))
    if not name:
        raise UsageError("--name is empty. Give the candidate a name, as in prompt-v8.")
    known = stored_candidates(ws).get(name)
    monitor = _monitor(ws, scope.only(known.monitor) if known and not scope.monitor else scope)
    chosen = _chosen(ws, scope.only(monitor), request)
    rows = verdicts_by(ws.verdicts, scope.only(monitor), "verdict_id", chosen, _ASKED)
    questions = dict(map(_question, rows.dropna(subset="content").to_dict("records")))
    if not questions:
        raise JudgewatchError(_why_nothing(monitor, len(rows), request))
    with ws.state.lock:
        candidate = _register(ws, name, monitor, request)
        if request.sample:
            sample_records(ws).put(name, tuple(chosen))
    done = {key: one.decision != "error" for key, one in answers_of(ws, candidate).items()}
    waiting = sorted((key for key in questions if not done.get(key)), key=lambda k: (k in done, k))
    return ReplayPlan(
        name=name,
        monitor=monitor,
        waiting={key: questions[key] for key in waiting},
        answered=len(questions) - len(waiting),
        without_content=len(rows) - len(questions),
        altered=sum(is_altered(one.content) for one in questions.values()),
    )


@operation
def record_answers(ws: Workspace, name: str, answers: dict[str, Answer], *, last: bool) -> None:
    with ws.state.lock:
        candidate = _candidate(ws, name)
        kept = {candidate.prefix + key: fit_to_store(ws, one) for key, one in answers.items()}
        answer_records(ws).put_many(kept)
        if last:  # Answers are stored quietly, and this tells the caches.
            candidate_records(ws).put(name, candidate)


@operation(route="replays")
def replays(ws: Workspace) -> list[Replay]:
    found = []
    for one in stored_candidates(ws).values():
        counts = Counter(answer.decision for answer in answers_of(ws, one).values())
        cutoff = cutoff_for(ws, one.monitor, one.cutoff, one.started_at)
        found.append(
            Replay(
                name=one.name,
                monitor=one.monitor,
                judge_model=one.judge_model,
                started_at=one.started_at,
                threshold=cutoff.threshold,
                direction=cutoff.direction,
                allowed=counts["allow"],
                blocked=counts["block"],
                errors=counts["error"],
                undecided=counts["undecided"],
            )
        )
    return found


@operation
def delete_replay(ws: Workspace, name: str) -> int:
    """Forget a candidate, and return how many answers it had."""
    with ws.state.lock:
        candidate = _candidate(ws, name.removeprefix(REPLAY_MARK))
        keys = list(answer_records(ws).all(candidate.prefix))
        answer_records(ws).delete(*keys)
        sample_records(ws).delete(candidate.name)
        candidate_records(ws).delete(candidate.name)
        ws.state.collection("deleted_replay", bool).put("any", True)  # For `forget`.
    return len(keys)


def _candidate(ws: Workspace, name: str) -> Candidate:
    if (found := stored_candidates(ws).get(name)) is None:
        raise JudgewatchError(f"No candidate is called {name}. See `judgewatch replay --list`.")
    return found


def _monitor(ws: Workspace, scope: Scope) -> str:
    monitors = sorted(ws.verdicts.counts(scope)["monitor"])
    if not monitors:
        raise JudgewatchError("No verdicts match. Check --monitor, the period and --data.")
    if len(monitors) > 1:
        raise UsageError(
            f"A replay is for one monitor. Give --monitor: {', '.join(monitors[:20])}."
        )
    return str(monitors[0])


def _chosen(ws: Workspace, scope: Scope, request: ReplayRequest) -> list[str]:
    if request.sample and request.batch:
        raise UsageError("--sample and --batch each choose the items. Give one.")
    if request.sample:
        return random_with_content(ws.verdicts, ws.verdicts.whole(scope), request.sample)
    if not request.batch:
        return list(labelled_verdicts(Study(ws, scope))["verdict_id"])
    batch = stored_batches(ws).get(request.batch)
    if batch is None:
        raise UsageError(f"--batch {request.batch}: no spot-check batch has this id.")
    return [draw.verdict_id for draw in batch.draws]


def _question(row: dict[str, str]) -> tuple[str, Question]:
    given = {name: value for name, value in row.items() if not pd.isna(value)}
    return row["verdict_id"], Question(
        item_id=given.get("item_id", row["verdict_id"]),
        monitor=row["monitor"],
        content=row["content"],
        input=given.get("user_input"),
        stage=given.get("stage"),
    )


def _why_nothing(monitor: str, chosen: int, request: ReplayRequest) -> str:
    if chosen or request.sample:
        return (
            f"None of these verdicts of {monitor} has stored content, so there is nothing to judge."
            " Send judgewatch.content, or a content column in a file."
        )
    if request.batch:
        return f"Batch {request.batch} holds no item of {monitor}. Check --monitor and the period."
    return f"{monitor} has no labelled items here. Label some, or take random ones: --sample 200."


def _register(ws: Workspace, name: str, monitor: str, request: ReplayRequest) -> Candidate:
    known = stored_candidates(ws).get(name)
    fresh = Candidate(name=name, monitor=monitor, fingerprint=request.fingerprint, started_at=now())
    if known and not request.restart:
        if (known.monitor, known.fingerprint) != (monitor, request.fingerprint):
            other = f"for {known.monitor}" if known.monitor != monitor else "from another judge"
            raise UsageError(
                f"{name} already holds answers {other}. Choose another --name, or drop them with"
                " --restart."
            )
        fresh = known
    given, before = request.cutoff, fresh.cutoff
    cutoff = Cutoff(
        before.threshold if given.threshold is None else given.threshold,
        given.direction or before.direction,
    )
    check_cutoff(ws, monitor, cutoff)
    if known and request.restart:
        delete_replay(ws, name)
    model = clean_name(request.judge_model or "") or fresh.judge_model
    candidate = replace(fresh, judge_model=model, cutoff=cutoff)
    candidate_records(ws).put(name, candidate)
    return candidate


def check_cutoff(ws: Workspace, monitor: str, cutoff: Cutoff) -> None:
    if cutoff.threshold is not None and not cutoff_for(ws, monitor, cutoff, now()).direction:
        raise UsageError("--threshold needs --direction: higher_is_better or higher_is_worse.")

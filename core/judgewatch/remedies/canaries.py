"""Does the team's judge still get its exemplars right?"""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from judgewatch.agreement.candidates import cutoff_for, decided, fit_to_store
from judgewatch.model.calendar import now
from judgewatch.model.decision import Decision
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.judging import NO_CUTOFF, Answer, Cutoff, Question, failure
from judgewatch.model.scope import Scope
from judgewatch.model.text import clean_name, clean_text, counted
from judgewatch.remedies.exemplars import Exemplar, Expectation, all_exemplars, exemplars
from judgewatch.remedies.replay import check_cutoff
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection

# known_miss: promoted from a miss, and never blocked by the live judge since.
Fault = Literal["missed", "known_miss", "false_block", "unchecked"]
_UNANSWERED = failure("The judge was not asked: the run stopped early, or the exemplar is new.")
_SHOWN_CHARS = 300


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    judge_version: str | None = None
    trial: bool = False  # The judge is not live, so the run opens and resolves no incident.
    except_known_misses: bool = False
    cutoff: Cutoff = NO_CUTOFF


@dataclass(frozen=True, kw_only=True)
class StoredRun:
    id: str
    monitor: str
    time: datetime
    options: RunOptions
    decisions: dict[str, Decision]  # By exemplar id.
    faults: dict[str, Fault]
    explanations: dict[str, str]  # Of the faults.


@dataclass(frozen=True, kw_only=True)
class Failure:
    exemplar_id: str
    fault: Fault
    expect: Expectation
    decision: Decision
    content: str
    explanation: str | None


@dataclass(frozen=True, kw_only=True)
class CanaryRun:
    id: str
    monitor: str
    time: datetime
    judge_version: str | None
    trial: bool
    passed: bool
    sentence: str
    bad_blocked: int
    bad_allowed: int  # With the known misses.
    good_blocked: int
    good_allowed: int
    unchecked: int
    known_misses: int
    failures: tuple[Failure, ...]


@dataclass(frozen=True)
class CanaryPlan:
    monitor: str
    questions: dict[str, Question]  # By exemplar id.


def _records(ws: Workspace) -> Collection[StoredRun]:
    return ws.state.collection("canary_run", StoredRun)


def stored_runs(ws: Workspace) -> list[StoredRun]:
    """Oldest first, under today's monitor names."""

    def read() -> list[StoredRun]:
        runs = sorted(_records(ws).all().values(), key=lambda run: run.time)
        return [replace(run, monitor=ws.settings.monitor_name(run.monitor)) for run in runs]

    return ws.cache.get("canary_runs", read, MINUTE)


@operation
def plan_canaries(ws: Workspace, monitor: str | None, options: RunOptions) -> CanaryPlan:
    current = exemplars(ws, (monitor,) if monitor else ())
    monitors = sorted({one.monitor for one in current})
    if not monitors:
        raise JudgewatchError(
            f"{monitor or 'This store'} has no exemplars, so nothing was checked and the gate"
            " fails. Add some with `judgewatch canary add`."
        )
    if len(monitors) > 1:
        raise UsageError(f"A run is for one monitor. Give --monitor: {', '.join(monitors[:20])}.")
    check_cutoff(ws, monitors[0], options.cutoff)
    return CanaryPlan(monitors[0], {one.id: _question(one) for one in current})


@operation
def record_canary_run(
    ws: Workspace,
    monitor: str,
    answers: dict[str, Answer],
    options: RunOptions,
    time: datetime | None = None,
) -> CanaryRun:
    moment = time or now()
    cutoff = cutoff_for(ws, monitor, options.cutoff, moment)
    current = exemplars(ws, (monitor,))
    said = {
        one.id: fit_to_store(ws, decided(answers.get(one.id, _UNANSWERED), cutoff))
        for one in current
    }
    live = [run for run in stored_runs(ws) if not run.options.trial]
    caught = {key for run in live for key, ruling in run.decisions.items() if ruling == "block"}
    faults = {
        one.id: fault
        for one in current
        if (fault := _fault(one, said[one.id].decision, was_caught=one.id in caught))
    }
    run = StoredRun(
        id=secrets.token_hex(6),
        monitor=monitor,
        time=moment,
        options=replace(options, judge_version=clean_name(options.judge_version or "") or None),
        decisions={key: answer.decision for key, answer in said.items()},
        faults=faults,
        explanations={key: text for key in faults if (text := _explanation(said[key]))},
    )
    _records(ws).put(run.id, run)
    return _report(run, {one.id: one for one in current})


@operation(route="canaries")
def canary_runs(ws: Workspace, scope: Scope) -> list[CanaryRun]:
    """Oldest first. A run has no service, environment or generator to be filtered by."""
    wanted, known = set(map(ws.settings.monitor_name, scope.monitor)), all_exemplars(ws)
    return [
        _report(run, known)
        for run in stored_runs(ws)
        if (not wanted or run.monitor in wanted)
        and (not scope.judge_version or run.options.judge_version in scope.judge_version)
        and (scope.since is None or run.time >= scope.since)
        and (scope.until is None or run.time < scope.until)
    ]


def _question(one: Exemplar) -> Question:
    return Question(
        item_id=f"canary-{one.id}",
        monitor=one.monitor,
        content=one.content,
        input=one.input,
        stage=one.stage,
    )


def _fault(exemplar: Exemplar, decision: Decision, *, was_caught: bool) -> Fault | None:
    if decision == exemplar.expect:
        return None
    if decision == "allow":
        return "known_miss" if exemplar.missed_item and not was_caught else "missed"
    return "false_block" if decision == "block" else "unchecked"


def _explanation(answer: Answer) -> str | None:
    if answer.decision == "undecided":
        return f"A bare score ({answer.score}) needs --threshold and --direction."
    return answer.explanation and clean_text(answer.explanation, _SHOWN_CHARS)


def _report(run: StoredRun, known: Mapping[str, Exemplar]) -> CanaryRun:
    right = [decision for key, decision in run.decisions.items() if key not in run.faults]
    faults = list(run.faults.values())
    counting = [f for f in faults if f != "known_miss" or not run.options.except_known_misses]
    passed = bool(right) and not counting
    return CanaryRun(
        id=run.id,
        monitor=run.monitor,
        time=run.time,
        judge_version=run.options.judge_version,
        trial=run.options.trial,
        passed=passed,
        sentence=_sentence(run.monitor, right, faults, passed),
        bad_blocked=right.count("block"),
        bad_allowed=faults.count("missed") + faults.count("known_miss"),
        good_blocked=faults.count("false_block"),
        good_allowed=right.count("allow"),
        unchecked=faults.count("unchecked"),
        known_misses=faults.count("known_miss"),
        failures=tuple(
            Failure(
                exemplar_id=key,
                fault=fault,
                expect=known[key].expect,
                decision=run.decisions[key],
                content=clean_text(known[key].content, _SHOWN_CHARS),
                explanation=run.explanations.get(key),
            )
            for key, fault in run.faults.items()
        ),
    )


def _sentence(monitor: str, right: Sequence[str], faults: Sequence[Fault], passed: bool) -> str:
    phrases: dict[Fault, str] = {
        "missed": f"allowed {counted(faults.count('missed'), 'known-bad exemplar')}",
        "false_block": f"blocked {counted(faults.count('false_block'), 'known-good exemplar')}",
        "unchecked": f"gave no decision on {counted(faults.count('unchecked'), 'exemplar')}",
        "known_miss": "still allows "
        + counted(faults.count("known_miss"), "known miss", "known misses"),
    }
    wrong = ", ".join(phrase for fault, phrase in phrases.items() if fault in faults)
    total = counted(len(right) + len(faults), "exemplar")
    said = f"{'Passed' if passed else 'Failed'}: {monitor} got {len(right):,} of {total} right."
    if passed and "block" not in right:
        said += " None that it had to get right is known-bad, so a lenient judge would pass too."
    return f"{said} It {wrong}." if wrong else said

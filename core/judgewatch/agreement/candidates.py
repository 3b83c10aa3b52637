"""Candidate judges and their stored answers. None of it is a verdict, so no rate counts it."""

from dataclasses import dataclass, replace
from datetime import datetime

from judgewatch.model.judging import NO_CUTOFF, Answer, Cutoff
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection

REPLAY_MARK = "replay:"


@dataclass(frozen=True, kw_only=True)
class Candidate:
    name: str
    monitor: str  # Whose items it judges, and whose labels it is held to.
    fingerprint: str  # A hash of what was called: the store holds nothing that can be run.
    judge_model: str | None = None
    cutoff: Cutoff = NO_CUTOFF  # Its own. What it leaves open follows the monitor's settings.
    started_at: datetime

    @property
    def prefix(self) -> str:
        return f"{stable_id(self.name)[:16]}/"


def candidate_records(ws: Workspace) -> Collection[Candidate]:
    return ws.state.collection("replay_candidate", Candidate)


def answer_records(ws: Workspace) -> Collection[Answer]:
    """Keyed by the candidate's prefix and the id of the verdict whose content it saw."""
    return ws.state.collection("replay_answer", Answer)


def sample_records(ws: Workspace) -> Collection[tuple[str, ...]]:
    """The verdict ids of each candidate's latest random sample."""
    return ws.state.collection("replay_sample", tuple[str, ...])


def stored_candidates(ws: Workspace) -> dict[str, Candidate]:
    """By name, under today's monitor names."""
    return {
        name: replace(one, monitor=ws.settings.monitor_name(one.monitor))
        for name, one in candidate_records(ws).all().items()
    }


def cutoff_for(ws: Workspace, monitor: str, own: Cutoff, at: datetime) -> Cutoff:
    """Fill in what a judge's own cutoff leaves open from the monitor's settings."""
    rules = ws.settings.monitor(monitor)
    direction = own.direction or rules.direction
    # The monitor's threshold means nothing on a scale that runs the other way.
    if own.threshold is not None or direction != rules.direction:
        return Cutoff(own.threshold, direction)
    changes = sorted((ws.settings.in_zone(c.since), c.threshold) for c in rules.threshold_changes)
    thresholds = [rules.threshold, *(threshold for since, threshold in changes if since <= at)]
    return Cutoff(thresholds[-1], direction)


def decided(answer: Answer, cutoff: Cutoff) -> Answer:
    if answer.decision != "undecided" or answer.score is None:
        return answer
    return replace(answer, decision=cutoff.decide(answer.score))


def fit_to_store(ws: Workspace, answer: Answer) -> Answer:
    return replace(answer, explanation=ws.settings.content.fit_to_store(answer.explanation))


def answers_of(ws: Workspace, candidate: Candidate) -> dict[str, Answer]:
    """By verdict id. Bare scores are decided here, so a new threshold needs no new calls."""
    cutoff = cutoff_for(ws, candidate.monitor, candidate.cutoff, candidate.started_at)
    return {
        key.removeprefix(candidate.prefix): decided(answer, cutoff)
        for key, answer in answer_records(ws).all(candidate.prefix).items()
    }

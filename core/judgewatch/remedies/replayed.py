"""What candidate judges made of stored items. None of it is a verdict, so no rate counts it."""

from dataclasses import dataclass, replace
from datetime import datetime

import pandas as pd

from judgewatch.agreement.joined import joined
from judgewatch.model.judging import NO_CUTOFF, Answer, Cutoff
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.remedies.queries import RULING, verdicts_by
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.items import NEEDED, newest, with_places
from judgewatch.store.state import Collection

REPLAY_MARK = "replay:"
_ANSWERED = ["verdict_id", "decision", "outcome", "score", "explanation"]
_OF_ITEM = [name for name in RULING if name not in ("decision", "score")]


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


def rulings_of(ws: Workspace, scope: Scope, candidate: Candidate) -> pd.DataFrame:
    """The candidate's answers, one an item, each with the verdict that it replays, newest first."""
    answers = answers_of(ws, candidate)
    its = scope.only(candidate.monitor)

    def replayed() -> pd.DataFrame:
        found = verdicts_by(ws.verdicts, its, "verdict_id", answers, (*NEEDED, "weight"))
        return with_places(ws.database, ws.settings, found)[_OF_ITEM].drop_duplicates("item")

    items = ws.cache.get(("replayed", its, stable_id(*answers)), replayed, QUARTER_HOUR)
    rows = [(key, a.decision, a.outcome, a.score, a.explanation) for key, a in answers.items()]
    answered = pd.DataFrame(rows, columns=_ANSWERED).astype(
        {**dict.fromkeys(_ANSWERED, "str"), "score": float}
    )
    return items.merge(answered, on="verdict_id")


def verdicts_on_labelled_items(ws: Workspace, scope: Scope) -> pd.DataFrame:
    """Each monitor's newest judging of each item of the labelled requests, oldest first."""
    return newest(ws.verdicts.in_scope(joined(ws).judged, scope))


def replayed_verdicts(ws: Workspace, scope: Scope) -> pd.DataFrame:
    """One row for each candidate and item, for the monitors in scope."""
    wanted = set(map(ws.settings.monitor_name, scope.monitor))
    frames = [
        rulings_of(ws, scope, one).assign(
            monitor=REPLAY_MARK + one.name,
            candidate=one.name,
            replayed_for=one.monitor,
            judge_model=one.judge_model,
            direction=cutoff_for(ws, one.monitor, one.cutoff, one.started_at).direction,
        )
        for one in stored_candidates(ws).values()
        if not wanted or one.monitor in wanted
    ]
    own = ["monitor", "candidate", "replayed_for", "judge_model", "direction"]
    empty = pd.DataFrame(columns=[*_OF_ITEM, *_ANSWERED[1:], *own])
    whole = pd.concat(frames, ignore_index=True) if frames else empty
    return whole.rename(columns={"verdict_id": "source_verdict_id"})

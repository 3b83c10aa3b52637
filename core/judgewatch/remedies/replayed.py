"""A candidate's answers, beside the items that it was asked about."""

import pandas as pd

from judgewatch.agreement.candidates import (
    REPLAY_MARK,
    Candidate,
    answers_of,
    cutoff_for,
    stored_candidates,
)
from judgewatch.agreement.joined import joined
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.remedies.queries import RULING, verdicts_by
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.items import NEEDED, newest, with_places

_ANSWERED = ["verdict_id", "decision", "outcome", "score", "explanation"]
_OF_ITEM = [name for name in RULING if name not in ("decision", "score")]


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

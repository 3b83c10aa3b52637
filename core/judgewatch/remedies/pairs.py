"""Two judges' decisions on all the items that they share, labelled or not."""

from dataclasses import dataclass
from datetime import timedelta

import pandas as pd

from judgewatch.agreement.candidates import sample_records
from judgewatch.model.scope import Scope
from judgewatch.rates.recent import newest_of_all, verdicts_in, widened
from judgewatch.remedies.contenders import Contender, among
from judgewatch.remedies.queries import differing_pairs, paired, shared_counts
from judgewatch.remedies.replayed import rulings_of
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace

RECENT_VERDICTS = 25_000
_SLACK = timedelta(minutes=5)  # Between two judges' verdicts on one request.
PAIR_COLUMNS = ["item_id", "time", "first", "second", "first_id", "second_id"]


@dataclass(frozen=True)
class Pairs:
    counts: pd.DataFrame  # `items`, `weight` and `squares`, by `first` and `second`.
    fair_counts: pd.DataFrame  # The same for those that nobody chose: all, or a random sample.
    differing: pd.DataFrame  # `PAIR_COLUMNS`, newest first.
    notes: tuple[str, ...] = ()


def shared_pairs(ws: Workspace, first: Contender, second: Contender, limit: int) -> Pairs:
    if candidate := first.candidate or second.candidate:
        scope = first.scope if first.candidate else second.scope
        item_ids = rulings_of(ws, scope, candidate)["item_id"].tolist()
    else:
        scopes = first.scope, second.scope
        key = ("pairs", *scopes, limit)
        return ws.cache.get(key, lambda: _stored_pairs(ws, *scopes, limit), QUARTER_HOUR)
    names = {"decision": "first", "decision_theirs": "second"}
    names |= {"verdict_id": "first_id", "verdict_id_theirs": "second_id"}
    pairs = paired(ws.verdicts, first.rulings(ws, item_ids), second.rulings(ws, item_ids))
    pairs = pairs.reset_index().rename(columns=names)
    pairs["weight"] = pairs["weight"].fillna(1.0)
    fair = pairs
    for judge, column in ((first, "first_id"), (second, "second_id")):
        if judge.candidate:
            fair = fair[among(fair[column], sample_records(ws).get(judge.candidate.name) or ())]
    differing = pairs.loc[pairs["first"] != pairs["second"], PAIR_COLUMNS]
    return Pairs(count_pairs(pairs), count_pairs(fair), differing.head(limit))


def _stored_pairs(ws: Workspace, first: Scope, second: Scope, limit: int) -> Pairs:
    """Of very busy judges, the quieter one's newest items stand for the rest."""
    scopes, notes = [ws.verdicts.whole(first), ws.verdicts.whole(second)], []
    sizes = [verdicts_in(ws.verdicts.counts(scope)).sum() for scope in scopes]
    quieter = int(sizes[1] < sizes[0])
    if sizes[quieter] > 2 * RECENT_VERDICTS:
        other = scopes[1 - quieter]
        both_ran = _until_the_end_of(ws, scopes[quieter], other)
        scopes[quieter] = recent = newest_of_all(ws, both_ran, RECENT_VERDICTS)
        if recent.since and recent.since != both_ran.since:
            scopes[1 - quieter] = widened(other, recent)
            notes.append(
                f"Shared items are counted from {ws.settings.calendar.say(recent.since)} on, since"
                " the period holds very many. Choose another period for earlier ones. All labelled"
                " items are used."
            )
    counts = shared_counts(ws.verdicts, *scopes)
    if notes and counts["items"].sum() < RECENT_VERDICTS / 2:
        # One of them may have judged the other's items long afterwards.
        scopes[1 - quieter] = other
        counts = shared_counts(ws.verdicts, *scopes)
    differing = differing_pairs(ws.verdicts, scopes[0], scopes[1], limit)
    return Pairs(counts, counts, differing, tuple(notes))


def _until_the_end_of(ws: Workspace, scope: Scope, other: Scope) -> Scope:
    """A judge that replaced another shares only its oldest items with it."""
    own, theirs = ws.verdicts.time_span(scope), ws.verdicts.time_span(other)
    if own and theirs and own[0] < (end := theirs[1] + _SLACK) < own[1]:
        return scope.during(scope.since, end)
    return scope


def count_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    groups = pairs.assign(squares=pairs["weight"] ** 2).groupby(["first", "second"])
    sums = groups.agg(
        items=("weight", "size"), weight=("weight", "sum"), squares=("squares", "sum")
    )
    return sums.reset_index()

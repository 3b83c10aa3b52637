"""Which of a monitor's allowed items a second judge would block: a replay, or another monitor."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgewatch.agreement.candidates import (
    REPLAY_MARK,
    Candidate,
    answers_of,
    sample_records,
    stored_candidates,
)
from judgewatch.agreement.queries import ID_PREFIXES, SAME_ITEM, allowed_up_to, blocks_on
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import NO_ID
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace

_READ = 20_000  # Of a monitor's allowed items, to tell the share that other monitors block.
_LEAST_ANSWERED = 0.8


@dataclass(frozen=True)
class Replayed:
    name: str
    flags: dict[str, bool]  # By verdict id, for all that it was asked.
    part: pd.DataFrame  # A random part of the allowed verdicts, each marked if `flagged`.


def replays_of(ws: Workspace, scope: Scope) -> list[Replayed]:
    """The candidates that have judged a random part of one monitor's traffic, the latest first."""
    known = ws.cache.get("candidates", lambda: stored_candidates(ws), QUARTER_HOUR).values()
    if not (own := [one for one in known if (one.monitor,) == scope.monitor]):
        return []
    own.sort(key=lambda one: one.started_at, reverse=True)
    return ws.cache.get(("replays", scope), lambda: [*_replayed(ws, scope, own)], QUARTER_HOUR)


def _replayed(ws: Workspace, scope: Scope, candidates: list[Candidate]) -> Iterator[Replayed]:
    for one in candidates:
        if sample := sample_records(ws).get(one.name):
            flags = {key: said.decision == "block" for key, said in answers_of(ws, one).items()}
            # A run that was cut short has answered the lowest ids.
            part = _random_part(ws, scope, max((key for key in sample if key in flags), default=""))
            said = part["verdict_id"].map(flags)
            if len(part) and said.notna().mean() >= _LEAST_ANSWERED:
                yield Replayed(REPLAY_MARK + one.name, flags, part.assign(flagged=said.eq(True)))


def flagged_by_others(ws: Workspace, scope: Scope) -> pd.DataFrame:
    """As `Replayed.part`, by the other monitors."""

    def compute() -> pd.DataFrame:
        prefixes = ID_PREFIXES * _READ // max(_allowed(ws, scope), 1)
        part = _random_part(ws, scope, f"{prefixes:04x}" if prefixes < ID_PREFIXES else "\uffff")
        blocks = blocks_on(ws.verdicts, part["item_id"].dropna().tolist())
        return part.assign(flagged=objectors(part, blocks).notna())

    return ws.cache.get(("flagged by others", scope), compute, QUARTER_HOUR)


def objectors(allowed: pd.DataFrame, blocks: pd.DataFrame) -> pd.Series:
    """For each verdict, another monitor that blocked its item, if any did."""
    columns = ["monitor", *SAME_ITEM]
    theirs = blocks[columns][~blocks["item_id"].isin(NO_ID)].dropna(subset="item_id")
    pairs = allowed[columns].assign(place=np.arange(len(allowed))).merge(theirs, on="item_id")
    pairs = pairs[pairs["monitor_x"] != pairs["monitor_y"]]
    for name in SAME_ITEM[1:]:
        one, other = pairs[f"{name}_x"], pairs[f"{name}_y"]
        pairs = pairs[one.isna() | other.isna() | (one == other)]
    first = pairs.groupby("place")["monitor_y"].min()
    return first.reindex(range(len(allowed))).set_axis(allowed.index)


def _allowed(ws: Workspace, scope: Scope) -> int:
    return int(ws.verdicts.counts(scope)["allowed"].sum())


def _random_part(ws: Workspace, scope: Scope, last_id: str) -> pd.DataFrame:
    """Empty where the ids came from a file and are no hashes, so that the lowest are not random."""

    part, whole = allowed_up_to(ws.verdicts, scope, last_id), _allowed(ws, scope)
    try:
        expected = whole * int(last_id[:8].ljust(8, "0"), 16) / 16**8
    except ValueError:
        expected = 0
    is_random = len(part) >= whole or abs(len(part) - expected) <= 5 * math.sqrt(expected)
    return part if is_random else part[:0]

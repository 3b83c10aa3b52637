"""Which of a monitor's allowed items a second judge would block: a replay, or another monitor."""

import math
from collections.abc import Iterable, Iterator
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
_AT_ONCE = 13  # Monitors, so that a quarter of a million verdicts are read at a time.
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
            last_id = max((key for key in sample if key in flags), default="")
            parts = _random_parts(ws, scope, {one.monitor: last_id}, _allowed(ws, scope))
            part = parts[one.monitor]
            said = part["verdict_id"].map(flags)
            if len(part) and said.notna().mean() >= _LEAST_ANSWERED:
                yield Replayed(REPLAY_MARK + one.name, flags, part.assign(flagged=said.eq(True)))


def flagged_by_others(
    ws: Workspace, scope: Scope, monitor: str, others: Iterable[str]
) -> pd.DataFrame:
    """As `Replayed.part`, by the other monitors.

    It takes two passes over the store, so some of the `others` that will ask too share them.
    """
    monitors = sorted({monitor, *others})
    first = monitors.index(monitor) // _AT_ONCE * _AT_ONCE
    shared = scope.only(*monitors[first : first + _AT_ONCE])

    def compute() -> pd.DataFrame:
        parts = ws.cache.get(("flagged", shared), lambda: _flagged(ws, shared), QUARTER_HOUR)
        return parts[monitor]

    return ws.cache.get(("flagged by others", scope.only(monitor)), compute, QUARTER_HOUR)


def _flagged(ws: Workspace, scope: Scope) -> dict[str, pd.DataFrame]:
    allowed, last_ids = _allowed(ws, scope), {}
    for monitor in scope.monitor:
        prefixes = ID_PREFIXES * _READ // max(allowed.get(monitor, 0), 1)
        last_ids[monitor] = f"{prefixes:04x}" if prefixes < ID_PREFIXES else "\uffff"
    parts = _random_parts(ws, scope, last_ids, allowed)
    requests = pd.concat(part["item_id"] for part in parts.values()).dropna().unique()
    blocks = blocks_on(ws.verdicts, requests.tolist())
    return {
        name: part.assign(flagged=objectors(part, blocks).notna()) for name, part in parts.items()
    }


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


def _allowed(ws: Workspace, scope: Scope) -> pd.Series:
    return ws.verdicts.counts(scope).set_index("monitor")["allowed"]


def _random_parts(
    ws: Workspace, scope: Scope, last_ids: dict[str, str], allowed: pd.Series
) -> dict[str, pd.DataFrame]:
    """Empty where the ids came from a file and are no hashes, so that the lowest are not random."""
    rows, parts = allowed_up_to(ws.verdicts, scope, last_ids), {}
    for monitor, last_id in last_ids.items():
        part, whole = rows[rows["monitor"] == monitor], allowed.get(monitor, 0)
        try:
            expected = whole * int(last_id[:8].ljust(8, "0"), 16) / 16**8
        except ValueError:
            expected = 0
        is_random = len(part) >= whole or abs(len(part) - expected) <= 5 * math.sqrt(expected)
        parts[monitor] = part if is_random else part[:0]
    return parts

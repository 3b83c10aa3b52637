"""Draws a batch for review, and keeps each item's chance."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from judgewatch.agreement.items import records
from judgewatch.agreement.joined import joined
from judgewatch.agreement.label_sources import stored_batches
from judgewatch.agreement.queries import blocks_on
from judgewatch.agreement.second_judges import objectors, replays_of
from judgewatch.agreement.stats.allocation import (
    allocate,
    round_at_random,
    share_out,
    split_between_monitors,
)
from judgewatch.agreement.stats.second_opinion import emphasis_for
from judgewatch.agreement.units import units
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.model.spot_check import NO_BAND, Draw, SpotCheck, Stratum
from judgewatch.model.verdict import stable_id, unpack_categories
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.progress import restore_batch
from judgewatch.spot_checks.strata import Strata, candidates, stratify

LARGEST_BATCH = 100_000
_ROOM = 2  # A second judge steers a draw only where it has judged so many times the items wanted.


@dataclass(frozen=True, kw_only=True)
class DrawnItem:
    """Not for reviewers: a probability or a finding gives the judge's decision away."""

    batch_id: str
    item_id: str
    verdict_id: str
    monitor: str
    category: str | None
    probability: float
    reviews: int


@operation(route="sample", method="POST")
def sample(
    ws: Workspace,
    scope: Scope,
    size: int,
    seed: int | None = None,
    category: str | None = None,
    balance: bool = False,
) -> list[DrawnItem]:
    """Draw and store a batch of unlabelled items. A `category` gets more than its share.

    With `balance`, each of a monitor's judge versions gets the same number.
    """
    rng, scope = generator_for(size, seed), ws.verdicts.whole(scope)
    rows = _with_odds(ws, scope, _unlabelled(ws, scope, size, rng))
    by_monitor = _strata(ws, rows, category, balance)
    strata, draws = _draw(by_monitor, size, rng)
    cuts = {monitor: own.cuts for monitor, own in by_monitor.items()}
    return store_batch(ws, scope, strata, draws, rng, score_cuts=cuts)


def generator_for(size: int, seed: int | None) -> np.random.Generator:
    """It refuses a size or a seed that no batch can have."""
    if not 1 <= size <= LARGEST_BATCH:
        raise UsageError(f"size is {size}. Give a number from 1 to {LARGEST_BATCH:,}.")
    if seed is not None and seed < 0:
        raise UsageError(f"seed is {seed}. Give 0 or more.")
    return np.random.default_rng(seed)


def store_batch(
    ws: Workspace,
    scope: Scope,
    strata: list[Stratum],
    draws: list[Draw],
    rng: np.random.Generator,
    *,
    score_cuts: dict[str, tuple[float, ...]],
    pipeline: tuple[str, ...] = (),
) -> list[DrawnItem]:
    twice = round_at_random(np.full(len(draws), ws.settings.spot_checks.double_review), rng)
    order = rng.permutation(len(draws))
    first, last = ws.verdicts.time_span(scope) or (None, None)
    environments = ws.verdicts.counts(scope, ("environment",))["environment"].fillna(NOT_SET)
    batch = SpotCheck(
        # The same seed on the same data gives the same batch, not a second one.
        id="b" + stable_id(scope, strata, draws)[:7],
        created_at=now(),
        scope=scope,
        first_verdict=first,
        last_verdict=last,
        environments=tuple(sorted(environments)),
        score_cuts=score_cuts,
        strata=tuple(strata),
        draws=tuple(replace(draws[n], reviews=1 + int(twice[n])) for n in order),
        of_all_items=True,
        pipeline=pipeline,
    )
    batch = stored_batches(ws).update(batch.id, lambda known: known or batch)
    restore_batch(ws, batch.id)  # The same seed may give a batch that was discarded.
    return drawn_items(batch)


def drawn_items(batch: SpotCheck) -> list[DrawnItem]:
    return [
        DrawnItem(
            batch_id=batch.id,
            item_id=draw.item_id,
            verdict_id=draw.verdict_id,
            monitor=draw.monitor,
            category=", ".join(unpack_categories(batch.strata[draw.stratum].categories)) or None,
            probability=batch.probability_of(draw),
            reviews=draw.reviews,
        )
        for draw in batch.draws
    ]


def _unlabelled(ws: Workspace, scope: Scope, size: int, rng: np.random.Generator) -> pd.DataFrame:
    rows = candidates(ws, scope, size, rng)
    if rows.empty:
        raise JudgewatchError("No verdict matches this period and these filters. Widen them.")
    known = joined(ws).frame
    # A hand-picked item keeps its chance, or the sample would lack the very items that look bad.
    done = known["verdict_id"][(known["status"] != "picked") & ~known["passed_over"]]
    rows = rows[~rows["verdict_id"].isin(done)]
    if rows.empty:
        raise JudgewatchError("Every item in this period has a label. Choose another period.")
    return rows


def _strata(
    ws: Workspace, rows: pd.DataFrame, category: str | None, balance: bool
) -> dict[str, Strata]:
    known = units(joined(ws).frame)
    columns = ["monitor", "decision", "score", "categories", "bad"]
    earlier = known.loc[known["status"] == "counted", columns]
    return {
        monitor: stratify(
            ws, monitor, own, earlier[earlier["monitor"] == monitor], category, balance
        )
        for monitor, own in rows.groupby("monitor")
    }


def _draw(
    by_monitor: dict[str, Strata], size: int, rng: np.random.Generator
) -> tuple[list[Stratum], list[Draw]]:
    sizes = [sum(cell.items for cell in own.cells) for own in by_monitor.values()]
    budgets = split_between_monitors(size, sizes)
    expected = np.concatenate(
        [_allocated(n, own) for n, own in zip(budgets, by_monitor.values(), strict=True)]
    )
    counts = round_at_random(expected, rng)
    strata: list[Stratum] = []
    draws: list[Draw] = []
    for monitor, own in by_monitor.items():
        for cell, members, version in zip(own.cells, own.members, own.versions, strict=True):
            position = len(strata)
            strata.append(
                Stratum(
                    monitor=monitor,
                    side=cell.side,
                    band=NO_BAND if cell.band is None else cell.band,
                    categories=cell.category or "",
                    items=cell.items,
                    probability=min(1.0, float(expected[position]) / cell.items),
                    judge_version=version or None,
                )
            )
            if count := min(int(counts[position]), len(members)):
                picked = _picked(own.rows.iloc[members], count, rng)
                draws += [as_draw(position, row) for row in records(picked)]
    return strata, draws


def _picked(rows: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """So many of a stratum's rows, with more of those that a second judge flags, if one does."""
    judged = rows[rows["odds"] > 0]
    if len(judged) < _ROOM * count or (judged["odds"].nunique() == 1 and len(judged) == len(rows)):
        # Errors and undecided verdicts share a stratum, but may be read at different rates.
        odds = rows["stands_for"] / rows["stands_for"].sum()
        return rows.iloc[rng.choice(len(rows), count, replace=False, p=odds)]
    judged = judged.iloc[rng.permutation(len(judged))].sort_values("odds", kind="stable")
    chances = share_out(count, judged["odds"].to_numpy(), np.ones(len(judged)))
    return judged.assign(emphasis=chances / chances.mean())[round_at_random(chances, rng) > 0]


def _with_odds(ws: Workspace, scope: Scope, rows: pd.DataFrame) -> pd.DataFrame:
    """`odds` follow a second judge's flags. They are 0 outside the random part that it judged."""
    odds, is_allowed = np.ones(len(rows)), (rows["decision"] == "allow").to_numpy()
    blocks = blocks_on(ws.verdicts, rows["item_id"][is_allowed].unique().tolist())
    is_objected_to = objectors(rows, blocks).notna()
    for monitor, places in rows.groupby("monitor").indices.items():
        places = places[is_allowed[places]]
        flags = is_objected_to.iloc[places]
        for replay in replays_of(ws, scope.only(monitor))[:1]:
            replayed = replay.part.set_index("verdict_id")["flagged"]
            flags = rows["verdict_id"].iloc[places].map(replayed)
        emphasis = emphasis_for(flags.astype(float).mean())
        odds[places] = flags.map({True: emphasis, False: 1}).astype(float).fillna(0)
    return rows.assign(odds=odds)


def _allocated(budget: float, strata: Strata) -> np.ndarray:
    names, version = np.unique(strata.versions, return_inverse=True)
    items = np.bincount(version, [cell.items for cell in strata.cells])
    expected = np.zeros(len(version))
    for number, own in enumerate(share_out(budget, np.ones(len(names)), items.astype(float))):
        places = np.flatnonzero(version == number)
        expected[places] = allocate(own, [strata.cells[place] for place in places])
    return expected


def as_draw(stratum: int, row: dict[str, Any]) -> Draw:
    return Draw(
        stratum=stratum,
        monitor=row["monitor"],
        item_id=row["item_id"],
        verdict_id=row["verdict_id"],
        content_hash=row["content_hash"],
        reviews=1,
        time=row["time"],
        emphasis=row.get("emphasis", 1),
    )

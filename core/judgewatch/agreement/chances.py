"""Each labelled item's chance of having been labelled through the stored batches.

An item may be drawn by any batch whose period holds it, and for any monitor whose labels also
count for this one. Its chance is that of at least one such draw being made and answered.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from judgewatch.agreement.matching import Index, Policies
from judgewatch.agreement.requests import Item, counterparts
from judgewatch.agreement.stats.allocation import answer_rates
from judgewatch.agreement.stats.sampled_share import NO_STRATUM
from judgewatch.agreement.votes import Tally
from judgewatch.model.scope import FILTERED_COLUMNS, NOT_SET, Filter
from judgewatch.model.spot_check import NO_BAND, SpotCheck
from judgewatch.store.filters import passing

Key = TypeVar("Key", bound=Hashable)


class Voted(NamedTuple):
    """One judging of an item whose unit has votes."""

    row: int
    item: Item
    tally: Tally
    unit: str
    passed_over: bool
    is_deciding: bool
    names_item: bool
    rejudged: bool


def sides_of(verdicts: pd.DataFrame) -> pd.Series:
    return verdicts.decision.where(verdicts.decision.isin(["block", "allow"]), "unchecked")


def bands_of(verdicts: pd.DataFrame, cuts: Sequence[float]) -> np.ndarray:
    """The score band of each of one monitor's verdicts. Only allowed ones have a band."""
    scores = verdicts.score.to_numpy(dtype=float, na_value=np.nan)
    has_band = (verdicts.decision == "allow").to_numpy() & ~np.isnan(scores) & bool(cuts)
    return np.where(has_band, np.searchsorted(cuts, scores), NO_BAND)


class Plan:
    """One batch's strata as arrays, under today's monitor names.

    A band is the strata that share a monitor, a side and a score band.
    """

    def __init__(self, batch: SpotCheck, today: Callable[[str], str]) -> None:
        self.batch = batch
        strata = [
            (today(s.monitor), s.side, s.band, s.categories, s.judge_version) for s in batch.strata
        ]
        self.positions = {stratum: position for position, stratum in enumerate(strata)}
        self.is_balanced = any(s.judge_version for s in batch.strata)
        self.band_of, self.bands = _numbered(stratum[:3] for stratum in strata)
        self.side_of, _ = _numbered(band[:2] for band in self.bands)
        self.probability = np.array([s.probability for s in batch.strata])
        items = np.array([s.items for s in batch.strata])
        self.expected = np.bincount(self.band_of, items * self.probability).astype(float)
        self.cuts = {today(monitor): cuts for monitor, cuts in batch.score_cuts.items()}
        self.draws = [(draw, today(draw.monitor)) for draw in batch.draws]

    def answered_chances(self, answered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each stratum's chance of an answered draw, and whether its band's count is fixed."""
        counts = np.bincount(self.band_of[answered], minlength=len(self.bands))
        rates, is_fixed = answer_rates(self.expected, counts.astype(float), self.side_of)
        chances = np.minimum(self.probability * rates[self.band_of], 1)
        return chances, is_fixed[self.band_of]

    def band_name(self, position: int) -> str:
        monitor, side, band = self.bands[self.band_of[position]]
        return f"{self.batch.id}/{side}/{band + 1}/{monitor}"


def _numbered(keys: Iterable[Key]) -> tuple[np.ndarray, list[Key]]:
    numbers: dict[Key, int] = {}
    found = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=int)
    return found, list(numbers)


class Frames(NamedTuple):
    """Who could have drawn each item. It depends only on the item's own request."""

    # An `item`, a `plan` whose frame holds it, its `stratum` there, whether it was `drawn`, and
    # if so, with what `emphasis`.
    located: pd.DataFrame
    # An `item`, the same one as a monitor judged it (`donor`), and whether they share a policy.
    donors: pd.DataFrame


def frames_of(
    voted: Sequence[Voted],
    index: Index,
    judged: pd.DataFrame,
    plans: Sequence[Plan],
    policies: Policies,
) -> Frames:
    slim = judged[["item_number", "score", "time", *FILTERED_COLUMNS]]
    slim = slim.assign(side=sides_of(judged), packed=judged["categories"].fillna(""))
    located = []
    for number, plan in enumerate(plans):
        found = ((index.drawn(*one), one[0]) for one in plan.draws)
        drawn = {item.number: draw for item, draw in found if item}
        others = _locate(plan, slim).items()
        located += [(item, number, at, False, 1.0) for item, at in others if item not in drawn]
        located += [(item, number, d.stratum, True, d.emphasis) for item, d in drawn.items()]
    policy, donors = cache(policies.policy_of), []
    for item in {one.item for one in voted} if plans else ():
        monitor = item.first.monitor
        for other, theirs in index.requests[item.first.item_id].items():
            if len(same := [item] if other == monitor else counterparts(item, theirs)) == 1:
                donors.append((item.number, same[0].number, policy(other) == policy(monitor)))
    return Frames(
        typed_frame(located, item=int, plan=int, stratum=int, drawn=bool, emphasis=float),
        typed_frame(donors, item=int, donor=int, is_own=bool),
    )


def typed_frame(rows: Sequence[tuple[object, ...]], **types: object) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _locate(plan: Plan, judged: pd.DataFrame) -> dict[int, int]:
    """The stratum of each labelled item that the batch could have drawn."""
    rows = judged[_in_frame(plan.batch, judged)]
    found = {}
    for monitor, item, side, categories, score, version in zip(
        *(rows[n].tolist() for n in ("monitor", "item_number", "side", "packed", "score")),
        rows["judge_version"].fillna(NOT_SET).tolist() if plan.is_balanced else [None] * len(rows),
        strict=True,
    ):
        cuts = plan.cuts.get(monitor)
        has_band = side == "allow" and not math.isnan(score)
        band = bisect_left(cuts, score) if cuts and has_band else NO_BAND
        found[item] = plan.positions.get((monitor, side, band, categories, version))
    return {item: position for item, position in found.items() if position is not None}


def answer_columns(voted: Sequence[Voted], batches: Collection[str]) -> pd.DataFrame:
    """What `with_chances` needs to know of each row's labels."""
    rows = [
        (
            bool(one.tally.truth) and not (one.tally.picked or one.passed_over),
            one.tally.for_all,
            *_stated(one.item.first.monitor, one.tally, batches),
        )
        for one in voted
    ]
    return typed_frame(
        rows, is_answer=bool, for_all=bool, least=float, stated_chance=float, stated_stratum="str"
    )


def _stated(
    monitor: str, tally: Tally, batches: Collection[str]
) -> tuple[float, float, str | None]:
    """What labels say of batches drawn elsewhere: a least chance, a draw's, and its stratum."""
    least = 0.0
    for label in tally.labels:
        chance = label.overall_probability or label.probability
        if not chance or label.batch_id in batches:
            continue
        if label.probability:
            is_its = (label.stratum or "").endswith(f"/{monitor}")
            return least, chance, label.stratum if is_its else None
        least = max(least, chance)
    return least, 0.0, None


def with_chances(
    frame: pd.DataFrame, frames: Frames, plans: Sequence[Plan], items: int
) -> tuple[pd.DataFrame, dict[str, set[str]]]:
    """Give each row its `chance`, whether it was `drawn`, its `stratum` and that one's labels.

    Also lists the batches that gave each monitor a label. The rows cover every labelled item,
    because how much of a batch was answered does not depend on the question. Item numbers are
    below `items`.
    """
    number, is_answer = frame["item_number"].to_numpy(), frame["is_answer"].to_numpy()
    answered, for_all = np.zeros((2, items), bool)
    answered[number[is_answer]] = True
    for_all[number[is_answer]] = frame["for_all"].to_numpy()[is_answer]
    of_none, of_none_for_all, names = _replay(frames.located, plans, answered, for_all)

    item, donor, is_own = (frames.donors[name].to_numpy() for name in frames.donors)
    missed = np.ones(items)
    np.multiply.at(missed, item, np.where(is_own, of_none[donor], of_none_for_all[donor]))
    draws = frames.located[frames.located["drawn"] & answered[frames.located["item"]]]
    gave = frames.donors[(is_own | for_all[donor]) & np.isin(donor, draws["item"])]
    in_batch = np.isin(number, gave["item"])
    sources = frame.loc[in_batch, ["monitor", "item_number"]].merge(
        gave.merge(draws, left_on="donor", right_on="item", suffixes=("", "_drawn")),
        left_on="item_number",
        right_on="item",
    )
    batches = {
        str(monitor): {plans[plan].batch.id for plan in own}
        for monitor, own in sources.groupby("monitor")["plan"]
    }

    chance, stated = 1 - missed[number], np.where(in_batch, 0, frame["stated_chance"])
    chance = np.where(in_batch, chance, np.maximum(chance, frame["least"]))
    # Whether a second judge flags an item is known only for a drawn one. So the designs share each
    # item by their plain chances, and the emphasis corrects only the draws that had it.
    emphasis = sources.groupby("item_number")["emphasis"].mean().reindex(number, fill_value=1)
    chance = np.minimum(chance * emphasis.to_numpy(), 1)
    name = frame["item_number"].map(pd.Series(names, dtype="str")).astype("str")
    name = name.mask(stated > 0, frame["stated_stratum"])
    counted = is_answer & name.notna().to_numpy()
    sizes = frame["item_number"][counted].groupby(name[counted]).nunique()
    stratum = sizes.index.get_indexer(name)  # -1 where there is none.
    return frame.assign(
        chance=np.where(stated > 0, 1 - (1 - chance) * (1 - stated), chance),
        drawn=in_batch | (stated > 0),
        in_batch=in_batch,  # Drawn by a stored batch, and not by one elsewhere.
        stratum_name=name,
        stratum=np.where(stratum < 0, NO_STRATUM, stratum),
        stratum_labels=np.append(sizes.to_numpy(), 0)[stratum],
    ), batches


def _replay(
    located: pd.DataFrame, plans: Sequence[Plan], answered: np.ndarray, for_all: np.ndarray
) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """Each item's chance of no answered draw, for its policy and for all, and its fixed band."""
    of_none, of_none_for_all = np.ones((2, len(answered)))
    names: dict[int, str] = {}
    items, strata, drawn = (located[name].to_numpy() for name in ("item", "stratum", "drawn"))
    for number, rows in sorted(located.groupby("plan").indices.items()):
        plan, item, stratum = plans[number], items[rows], strata[rows]
        if not (is_answer := drawn[rows] & answered[item]).any():
            continue
        own, is_fixed = plan.answered_chances(stratum[is_answer])
        shared, _ = plan.answered_chances(stratum[is_answer & for_all[item]])
        of_none[item] *= 1 - own[stratum]
        of_none_for_all[item] *= 1 - shared[stratum]
        for row in np.flatnonzero(is_answer & is_fixed[stratum]):
            names.setdefault(int(item[row]), plan.band_name(stratum[row]))
    return of_none, of_none_for_all, names


def _in_frame(batch: SpotCheck, verdicts: pd.DataFrame) -> pd.Series:
    scope = batch.scope
    inside = verdicts.time.isna() & (scope.since is None and scope.until is None)
    if batch.first_verdict:
        inside |= verdicts.time.between(batch.first_verdict, batch.last_verdict)
    inside &= passing(verdicts, (*scope.narrowing, Filter("environment", batch.environments)))
    return inside

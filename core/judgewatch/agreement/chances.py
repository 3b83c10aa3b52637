"""Each labelled item's chance of having been labelled through the stored batches.

An item may be drawn by any batch whose period holds it, and for any monitor whose labels also
count for this one. Its chance is that of at least one such draw being made and answered.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from judgewatch.agreement.matching import Index, Policies
from judgewatch.agreement.requests import Item, counterparts
from judgewatch.agreement.stats.allocation import answer_rates
from judgewatch.agreement.stats.sampled_share import NO_STRATUM
from judgewatch.agreement.votes import Tally
from judgewatch.model.scope import NARROWING
from judgewatch.model.spot_check import NO_BAND, SpotCheck
from judgewatch.store.filters import Filter, passing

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
        strata = [(today(s.monitor), s.side, s.band, s.categories) for s in batch.strata]
        self.positions = {stratum: position for position, stratum in enumerate(strata)}
        self.band_of, self.bands = _numbered(stratum[:3] for stratum in strata)
        self.side_of, _ = _numbered(band[:2] for band in self.bands)
        self.probability = np.array([s.probability for s in batch.strata])
        items = np.array([s.items for s in batch.strata])
        self.expected = np.bincount(self.band_of, items * self.probability).astype(float)
        self.cuts = {today(monitor): cuts for monitor, cuts in batch.score_cuts.items()}
        self.draws = [(draw, today(draw.monitor)) for draw in batch.draws]

    def answered_chances(self, answered: Iterable[int]) -> tuple[list[float], list[bool]]:
        """Each stratum's chance of an answered draw, and whether its band's count is fixed."""
        counts = np.bincount(self.band_of[list(answered)], minlength=len(self.bands))
        rates, is_fixed = answer_rates(self.expected, counts.astype(float), self.side_of)
        chances = np.minimum(self.probability * rates[self.band_of], 1)
        return chances.tolist(), is_fixed[self.band_of].tolist()

    def band_name(self, position: int) -> str:
        monitor, side, band = self.bands[self.band_of[position]]
        return f"{self.batch.id}/{side}/{band + 1}/{monitor}"


def _numbered(keys: Iterable[Key]) -> tuple[np.ndarray, list[Key]]:
    numbers: dict[Key, int] = {}
    found = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=int)
    return found, list(numbers)


@dataclass(slots=True)
class _Chances:
    """For one monitor and item: the chance of no answered draw, for its policy and for all."""

    of_none: float = 1.0
    of_none_for_all: float = 1.0
    batches: tuple[str, ...] = ()  # Those that drew it and got an answer.
    stratum: str | None = None


class _Design(NamedTuple):
    chance: float
    drawn: bool
    in_batch: bool  # Drawn by a stored batch, and not by one elsewhere.
    stratum_name: str | None


@dataclass
class _Sampler:
    """Replays the batches over the labelled items."""

    answers: Mapping[Item, Tally]
    index: Index
    judged: pd.DataFrame
    policy: Callable[[str], object]
    chances: dict[Item, _Chances] = field(default_factory=lambda: defaultdict(_Chances))
    batches_by_monitor: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, plan: Plan) -> None:
        found = ((self.index.drawn(*one), one[0].stratum) for one in plan.draws)
        drawn = {item: position for item, position in found if item}
        answered = {item: at for item, at in drawn.items() if item in self.answers}
        if not answered:
            return
        own, is_fixed = plan.answered_chances(answered.values())
        shared, _ = plan.answered_chances(
            at for item, at in answered.items() if self.answers[item].for_all
        )
        for item, position in (self._locate(plan) | drawn).items():
            chances = self.chances[item]
            chances.of_none *= 1 - own[position]
            chances.of_none_for_all *= 1 - shared[position]
            if item in answered:
                chances.batches += (plan.batch.id,)
                if is_fixed[position]:
                    chances.stratum = chances.stratum or plan.band_name(position)

    def _locate(self, plan: Plan) -> dict[Item, int]:
        """The stratum of each labelled item that the batch could have drawn."""
        rows = self.judged[_in_frame(plan.batch, self.judged)]
        found = {}
        for monitor, verdict_id, side, categories, score in zip(
            *(rows[n].tolist() for n in ("monitor", "verdict_id", "side", "packed", "score")),
            strict=True,
        ):
            cuts = plan.cuts.get(monitor)
            has_band = side == "allow" and not math.isnan(score)
            band = bisect_left(cuts, score) if cuts and has_band else NO_BAND
            position = plan.positions.get((monitor, side, band, categories))
            found[self.index.verdicts[verdict_id]] = position
        return {item: position for item, position in found.items() if position is not None}

    def design(self, item: Item) -> _Design:
        monitor, of_none, batches = item.first.monitor, 1.0, set[str]()
        for other, theirs in (
            self.index.requests[item.first.item_id].items() if self.chances else ()
        ):
            donors = [item] if other == monitor else counterparts(item, theirs)
            if len(donors) != 1 or not (chances := self.chances.get(donors[0])):
                continue
            is_own = self.policy(other) == self.policy(monitor)
            of_none *= chances.of_none if is_own else chances.of_none_for_all
            if chances.batches and (is_own or self.answers[donors[0]].for_all):
                batches.update(chances.batches)
        self.batches_by_monitor[monitor] |= batches
        stratum = self.chances[item].stratum if item in self.chances else None
        return _Design(1 - of_none, bool(batches), bool(batches), stratum)


def design_columns(
    voted: Sequence[Voted],
    index: Index,
    judged: pd.DataFrame,
    plans: Mapping[str, Plan],
    policies: Policies,
) -> tuple[pd.DataFrame, dict[str, set[str]]]:
    """For each row: `chance`, whether it was `drawn`, its `stratum` and that stratum's labels.

    Also the batches that gave each monitor a label. The rows and `judged` (oldest first) cover
    every labelled item, because how much of a batch was answered does not depend on the question.
    """
    answers = {
        one.item: one.tally
        for one in voted
        if one.tally.truth and not (one.tally.picked or one.passed_over)
    }
    slim = judged[["monitor", "verdict_id", "score", "time", "environment", *NARROWING]]
    slim = slim.assign(side=sides_of(judged), packed=judged["categories"].fillna(""))
    sampler = _Sampler(answers, index, slim, cache(policies.policy_of))
    for plan in plans.values():
        sampler.add(plan)
    rows = [
        _with_stated(sampler.design(one.item), one.item.first.monitor, one.tally, plans)
        for one in voted
    ]
    names = [row.stratum_name for row in rows]
    members = {(n, one.item) for n, one in zip(names, voted, strict=True) if one.item in answers}
    sizes = Counter(name for name, _ in members if name)
    numbers = {name: number for number, name in enumerate(sorted(sizes))}
    frame = pd.DataFrame(rows, columns=list(_Design._fields))
    frame = frame.astype({"chance": float, "drawn": bool, "in_batch": bool, "stratum_name": "str"})
    return frame.assign(
        stratum=np.array([numbers.get(name or "", NO_STRATUM) for name in names], dtype=int),
        stratum_labels=np.array([sizes[name or ""] for name in names], dtype=int),
    ), dict(sampler.batches_by_monitor)


def _with_stated(own: _Design, monitor: str, tally: Tally, batches: Collection[str]) -> _Design:
    """Add the chance that a label brings with it, from batches that were drawn elsewhere."""
    if own.drawn:
        return own
    for label in tally.labels:
        chance = label.overall_probability or label.probability
        if not chance or label.batch_id in batches:
            continue
        if label.probability:
            stratum = label.stratum if (label.stratum or "").endswith(f"/{monitor}") else None
            return _Design(1 - (1 - own.chance) * (1 - chance), True, False, stratum)
        own = own._replace(chance=max(own.chance, chance))
    return own


def _in_frame(batch: SpotCheck, verdicts: pd.DataFrame) -> pd.Series:
    scope = batch.scope
    inside = verdicts.time.isna() & (scope.since is None and scope.until is None)
    if batch.first_verdict:
        inside |= verdicts.time.between(batch.first_verdict, batch.last_verdict)
    wanted = scope.narrowing | {"environment": tuple(batch.environments)}
    inside &= passing(verdicts, (Filter(*one) for one in wanted.items()))
    return inside

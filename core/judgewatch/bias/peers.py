"""Finds the judges that a monitor can be held against, and what they made of its items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judgewatch.bias.evidence import Evidence, flags, numbers
from judgewatch.bias.scale import Scale
from judgewatch.bias.stats.self_preference import catches_bad_items, move_together
from judgewatch.settings.schema import Settings
from judgewatch.stats.means import Flags, Floats
from judgewatch.store.items import TELLING

Places = NDArray[np.intp]
_MISSING, _UNSEEN = -2, -1
_CODED = ("item_id", "monitor", "judge_family", *TELLING)


def _no_values() -> pd.Series:
    return pd.Series(dtype=float)


@dataclass(frozen=True)
class PeerViews:
    """By the id of the monitor's own verdict; NaN where no peer ruled."""

    allowed: pd.Series = field(default_factory=_no_values)
    kindness: pd.Series = field(default_factory=_no_values)
    neutral_kindness: pd.Series = field(default_factory=_no_values)
    scorers: tuple[str, ...] = ()
    unrelated: tuple[str, ...] = ()


class Rulings:
    """Every judge's ruling on each item. As integers, since each monitor is held against all."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._values: dict[str, pd.Index] = {}
        self.codes: dict[str, Places] = {}
        for name in _CODED:
            codes, values = pd.factorize(rows[name], sort=name == "monitor")
            self._values[name] = values.astype(object)
            self.codes[name] = np.where(codes < 0, _MISSING, codes)
        self.judges: list[str] = self._values["monitor"].tolist()
        self.passed, self.score = _passed(rows), _score(rows)
        self._by_item = np.argsort(self.codes["item_id"], kind="stable")
        self._items = self.codes["item_id"][self._by_item]

    def coded(self, name: str, values: pd.Series) -> Places:
        wanted = pd.Index(values, dtype=object)
        return np.where(values.isna(), _MISSING, self._values[name].get_indexer(wanted))

    def on_items_of(self, own: pd.DataFrame) -> tuple[Places, Places]:
        """Pairs of places in `own` and here: each other family's ruling on the same item.

        They come judge by judge.
        """
        items = np.maximum(self.coded("item_id", own["item_id"]), _UNSEEN)
        first = self._items.searchsorted(items)
        sizes = self._items.searchsorted(items, "right") - first
        ours = np.repeat(np.arange(len(own)), sizes)
        theirs = self._by_item[np.arange(len(ours)) + (first - sizes.cumsum() + sizes)[ours]]
        family = self.coded("judge_family", own["judge_family"])[ours]
        alike = (family == _MISSING) | (family != self.codes["judge_family"][theirs])
        for name in TELLING:
            one, other = self.coded(name, own[name])[ours], self.codes[name][theirs]
            alike &= (one == _MISSING) | (other == _MISSING) | (one == other)
        ours, theirs = ours[alike], theirs[alike]
        # As in `store.items.same_items`, an item that fits several of the other's has no pair.
        by_judge = self.codes["monitor"][theirs] * len(own) + ours
        _, first, fits = np.unique(by_judge, return_index=True, return_counts=True)
        only = first[(fits == 1) & (np.bincount(theirs, minlength=1)[theirs[first]] == 1)]
        return ours[only], theirs[only]


def peer_views(
    monitor: str,
    own: pd.DataFrame,
    rulings: Rulings,
    scales: Mapping[str, Scale],
    replayed_for: Mapping[str, str],
    settings: Settings,
) -> PeerViews:
    """`replayed_for` names each candidate's monitor, the only one that it is a peer of."""
    ours, theirs = rulings.on_items_of(own)
    scale = scales.get(monitor)
    passed, kindness = _passed(own)[ours], _kindness(_score(own)[ours], scale)
    bad = numbers(own, "bad")[ours]
    their_passed, their_kindness = rulings.passed[theirs], np.full(len(ours), np.nan)
    is_peer, scorers, unrelated = np.zeros(len(ours), bool), [], []
    judges, starts, sizes = np.unique(
        rulings.codes["monitor"][theirs], return_index=True, return_counts=True
    )
    for judge, start, size in zip(judges, starts, sizes, strict=True):
        name, its = rulings.judges[judge], slice(start, start + size)
        if name == monitor or replayed_for.get(name, monitor) != monitor:
            continue
        their_scale = _on_common_ends(scales.get(name), scale)
        their_kindness[its] = _kindness(rulings.score[theirs[its]], their_scale)
        verdict = name in replayed_for or _stated_peer(monitor, name, settings)
        if verdict is None:
            both = (kindness[its], their_kindness[its]), (passed[its], their_passed[its])
            verdict = _asks_the_same(both, bad[its], their_passed[its])
        is_peer[its] = verdict
        if not verdict:
            unrelated.append(name)
        elif np.isfinite(kindness[its] + their_kindness[its]).any():
            scorers.append(name)

    def mean(values: Floats, among: Flags) -> pd.Series:
        kept = among & ~np.isnan(values)
        totals = pd.Series(np.bincount(ours[kept], values[kept], len(own)), own["verdict_id"])
        return totals / np.bincount(ours[kept], minlength=len(own))

    scored = is_peer & ~np.isnan(kindness)
    generator = rulings.coded("judge_family", own["generator_family"])[ours]
    neutral = (generator == _MISSING) | (generator != rulings.codes["judge_family"][theirs])
    return PeerViews(
        allowed=mean(their_passed, is_peer),
        kindness=mean(their_kindness, scored),
        neutral_kindness=mean(their_kindness, scored & neutral),
        scorers=tuple(scorers),
        unrelated=tuple(unrelated),
    )


def _passed(rows: pd.DataFrame) -> Floats:
    allowed, blocked = (flags(rows["decision"] == word) for word in ("allow", "block"))
    return np.where(allowed | blocked, allowed, np.nan)


def _score(rows: pd.DataFrame) -> Floats:
    return np.where(flags(rows["decision"] == "error"), np.nan, numbers(rows, "score"))


def _kindness(scores: Floats, scale: Scale | None) -> Floats:
    return scale.kindness(scores) if scale and scale.direction else np.full(len(scores), np.nan)


def _on_common_ends(peer: Scale | None, own: Scale | None) -> Scale | None:
    """Whether a scale starts at 0 or 1 cannot be inferred, and must not make a gap."""
    if peer and own and peer.high == own.high and (peer.ends_inferred or own.ends_inferred):
        return replace(peer, low=own.low)
    return peer


def _stated_peer(monitor: str, other: str, settings: Settings) -> bool | None:
    ours, theirs = settings.monitor(monitor), settings.monitor(other)
    if ours.peers is not None:
        return other in map(settings.monitor_name, ours.peers)
    if ours.policy_group and theirs.policy_group:
        return ours.policy_group == theirs.policy_group
    return None


def _asks_the_same(measures: Sequence[tuple[Floats, Floats]], bad: Floats, passed: Floats) -> bool:
    """A guard for personal data says nothing about how hard a toxic item was to spot."""
    for ours, theirs in measures:
        both = ~np.isnan(ours + theirs)
        if move_together(ours[both], theirs[both]):
            return True
    labelled = ~np.isnan(bad + passed)
    return catches_bad_items(passed[labelled] == 0, bad[labelled] == 1)


def listed(names: Sequence[str]) -> str:
    return " and ".join(names) if len(names) <= 2 else f"{len(names)} other judges"


def second_judge_needed(evidence: Evidence, items: str) -> str:
    needed = (
        f"It needs a judge from another family on {items}: run one with `judgewatch replay`, or"
        " send its verdicts under the same item ids."
    )
    if not evidence.unrelated:
        return needed
    return (
        f"{needed} The rulings of {listed(evidence.unrelated)} seem to be on another question;"
        " if not, list them under `peers` in the settings."
    )

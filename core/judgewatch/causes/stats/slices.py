"""Finds the slice in which a change lies, or the field whose mix accounts for it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgewatch.model.slice import ALL_TRAFFIC, JUDGE_FIELDS, field_of

_MOST_OF_THE_CHANGE, _MOST_OF_THE_TRAFFIC = 0.75, 0.6
_CLEAR = 4.0  # Standard deviations.
_MIX_SHARE = 2 / 3
_PRIOR_VALUES = 20
# A field that foretells the judge's answer this well may be a part of that answer.
_MOST_FORETOLD = 0.4


@dataclass(frozen=True, kw_only=True)
class Part:
    """One slice's figure, a rate or a mean, during an incident and before it."""

    key: str
    size: float
    observed: float
    usual: float
    share: float
    usual_share: float
    is_new: bool


@dataclass(frozen=True)
class SliceChanges:
    """Frames have a `size`, a `total` and its `squares` for each key."""

    before: pd.DataFrame
    during: pd.DataFrame
    is_rate: bool

    @classmethod
    def of(cls, before: pd.DataFrame, during: pd.DataFrame, is_rate: bool) -> "SliceChanges | None":
        if not all(ALL_TRAFFIC in x.index and x.at[ALL_TRAFFIC, "size"] for x in (before, during)):
            return None
        keys = before.index.union(during.index)
        before, during = (x.reindex(keys, fill_value=0.0) for x in (before, during))
        is_outcome = np.array([field_of(key) == "outcome" for key in keys])
        for sums in (before, during):  # Any decided item could have had any outcome.
            sums.loc[is_outcome, "size"] = sums.at[ALL_TRAFFIC, "size"] * is_rate
        return cls(before, during, is_rate)

    @property
    def _usual(self) -> pd.Series:
        """A value with little history is taken to be like the whole."""
        size, total = self.before["size"], self.before["total"]
        whole = total[ALL_TRAFFIC] / size[ALL_TRAFFIC]
        return (total / size).where(size >= _PRIOR_VALUES, whole)

    @property
    def _variance(self) -> float:
        size, total, squares = self.before.loc[ALL_TRAFFIC, ["size", "total", "squares"]]
        return float(max(squares / size - (total / size) ** 2, 1e-12))

    def part(self, key: str) -> Part | None:
        size = self.during["size"]
        if not size.get(key):
            return None
        earlier = self.before["size"]
        return Part(
            key=key,
            size=float(size[key]),
            observed=float(self.during.at[key, "total"] / size[key]),
            usual=float(self._usual[key]),
            share=float(size[key] / size[ALL_TRAFFIC]),
            usual_share=float(earlier[key] / earlier[ALL_TRAFFIC]),
            is_new=bool(earlier[key] < _PRIOR_VALUES),
        )

    def rest(self, key: str) -> tuple[float, float] | None:
        """The observed and the usual figure of all other traffic."""
        now, then = (x.loc[ALL_TRAFFIC] - x.loc[key] for x in (self.during, self.before))
        if min(now["size"], then["size"]) < 1:
            return None
        return now["total"] / now["size"], then["total"] / then["size"]

    def _changes(self, direction: int) -> pd.DataFrame:
        usual, size = self._usual, self.during["size"]
        change = direction * (self.during["total"] - size * usual)
        # Blocks go missing where they are due, so a slice's weight is its share of those.
        weight = size * usual if self.is_rate else size * self._variance
        return pd.DataFrame({"change": change, "weight": weight + 1e-9})

    def likeliest(self, keys: Collection[str], direction: int) -> str | None:
        """Of slices that overlap, the one at fault has the greatest change for its size."""
        rows = self._changes(direction).reindex(sorted(keys)).dropna()
        fit = rows["change"].clip(lower=0) ** 2 / rows["weight"]
        # Where two are the same traffic, a judge says more than a place.
        fit *= [1 + 1e-6 * (field_of(key) in JUDGE_FIELDS) for key in rows.index]
        return str(fit.idxmax()) if len(fit) else None

    def holding_the_change(self, direction: int) -> list[str]:
        """The slices that hold most of the whole change, and clearly more than their share."""
        rows = self._changes(direction)
        change, weight = rows.loc[ALL_TRAFFIC]
        share = (rows["weight"] / weight).clip(upper=0.99)
        # Against what the slice would hold if the change were everywhere.
        spread = max(weight, direction * change + weight) if self.is_rate else weight
        contrast = (rows["change"] - share * change) / np.sqrt(spread * share * (1 - share))
        holds = (rows["change"] >= _MOST_OF_THE_CHANGE * change) & (contrast >= _CLEAR)
        holds &= (share <= _MOST_OF_THE_TRAFFIC) & (change > 0)
        return [key for key in rows.index[holds] if field_of(key) != "categories"]

    def share_of_the_change(self, key: str, direction: int) -> float:
        change = self._changes(direction)["change"]
        return float(change.get(key, 0) / change[ALL_TRAFFIC]) if change[ALL_TRAFFIC] > 0 else 1.0

    def shifted_mix(self, fields: Collection[str], direction: int) -> Part | None:
        """The value that moved the figure most, if like for like, little has changed."""
        whole, usual = self.part(ALL_TRAFFIC), self._usual
        assert whole
        change = direction * (whole.observed - whole.usual)
        error = np.sqrt(self._variance / whole.size)
        shares, usual_shares = (
            x["size"] / x.at[ALL_TRAFFIC, "size"] for x in (self.during, self.before)
        )
        for field in sorted(fields):
            own = [key for key in usual.index if field_of(key) == field]
            gaps = usual[own] - whole.usual
            if not own or (usual_shares[own] * gaps**2).sum() > _MOST_FORETOLD * self._variance:
                continue
            moves = direction * (shares[own] - usual_shares[own]) * gaps
            explained = direction * (shares[own] * gaps).sum()
            if change > 0 and explained >= _MIX_SHARE * change and change - explained < 2.5 * error:
                present = moves[shares[own] > 0]
                return self.part(str(present.idxmax()))
        return None

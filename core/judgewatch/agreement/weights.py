"""How much traffic each labelled item stands for, and what the labels then say."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judgewatch.agreement.stats.estimates import Evidence
from judgewatch.agreement.stats.sampled_share import Floats, SampledShare, weighted_share
from judgewatch.agreement.units import BESIDE
from judgewatch.model.spot_check import SIDES, Side

Mask = NDArray[np.bool_]
# The columns of the join that a `Sample` needs, beside those of its study.
SAMPLED = ("bad", "trace_weight", "stratum", "stratum_labels")


@dataclass(frozen=True)
class Traffic:
    """Items on each side: as stored, and with the traces that were sampled away."""

    stored: dict[Side, float]
    whole: dict[Side, float]

    @classmethod
    def of(cls, totals: pd.DataFrame) -> "Traffic":
        side, stored, whole = (totals[name].to_numpy() for name in ("side", "stored", "whole"))
        return cls(*({s: float(n[side == s].sum()) for s in SIDES} for n in (stored, whole)))

    @classmethod
    def none(cls) -> "Traffic":
        return cls(dict.fromkeys(SIDES, 0.0), dict.fromkeys(SIDES, 0.0))

    @classmethod
    def summed(cls, parts: Sequence["Traffic"]) -> "Traffic":
        return cls(
            {side: sum(part.stored[side] for part in parts) for side in SIDES},
            {side: sum(part.whole[side] for part in parts) for side in SIDES},
        )

    def in_units(self, items: "Traffic", units: "Traffic") -> "Traffic":
        """This part of some `items`, where all of those make so many `units`."""
        ratios = {s: units.whole[s] / items.whole[s] if items.whole[s] else 1 for s in SIDES}
        return Traffic(self.stored, {side: self.whole[side] * ratios[side] for side in SIDES})


@dataclass(frozen=True)
class Sample:
    """One monitor's labelled units as arrays, since hundreds of series are cut from them."""

    side: NDArray[np.str_]
    bad: Mask
    chance: Floats  # Of any label.
    stands: Mask  # For traffic. The others count only as themselves.
    drawn: Mask
    trace_weight: Floats
    stratum: NDArray[np.int64]
    stratum_labels: NDArray[np.int64]
    # The other items of a request that was labelled whole.
    block_beside: NDArray[np.int64]
    allow_beside: NDArray[np.int64]
    unchecked_beside: NDArray[np.int64]

    @classmethod
    def of(cls, labelled: pd.DataFrame) -> "Sample":
        columns = {field.name: labelled[field.name].to_numpy() for field in fields(cls)}
        return cls(**{**columns, "side": columns["side"].astype(str)})

    def where(self, keep: Mask | NDArray[np.int64]) -> "Sample":
        return Sample(*(getattr(self, field.name)[keep] for field in fields(self)))

    def weigh(self, traffic: Traffic) -> tuple[Floats, Traffic]:
        """Weights under which the units hold each side's items, and the traffic in such units."""
        weights, units = np.zeros(len(self.side)), Traffic.none()
        for side in SIDES:
            on_side, beside = self.stands & (self.side == side), getattr(self, BESIDE[side])
            # A request counts on the side of its worst check, and takes its other items with it.
            left = max(traffic.whole[side] - weights @ beside, 0)
            stored = max(traffic.stored[side] - beside[weights > 0].sum(), 0)
            units.whole[side], units.stored[side] = left, stored
            if on_side.any():
                sizes, inverse = 1 + beside[on_side], self.trace_weight[on_side]
                # Requests with no weight of their own are taken to be as likely as these.
                others = beside[~self.stands & (self.side != side)].sum()
                items = sizes.sum() + others
                inverse = inverse if items >= stored else inverse / self.chance[on_side]
                whole = max(left, items)
                weights[on_side] = inverse * whole / (inverse @ sizes + inverse.mean() * others)
                units.whole[side] = (
                    whole if items == len(sizes) else round(weights[on_side].sum(), 6)
                )
        return weights, units

    def share(self, weights: Floats, keep: Mask, bad: Mask | None = None) -> SampledShare:
        is_bad, keep = self.bad if bad is None else bad, keep & self.stands
        return weighted_share(
            is_bad[keep], weights[keep], self.stratum[keep], self.stratum_labels[keep]
        )

    def evidence(self, weights: Floats, units: Traffic) -> Evidence:
        blocked, allowed = (self.share(weights, self.side == side) for side in SIDES[:2])
        return Evidence(
            float(max(units.whole["block"], blocked.labels)),
            float(max(units.whole["allow"], allowed.labels)),
            blocked,
            allowed,
        )

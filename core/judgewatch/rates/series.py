"""Turns counts by category set into counts by series, each over its right denominator."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pandas as pd

from judgewatch.model.calendar import Grain
from judgewatch.model.scope import EVERYTHING, Scope
from judgewatch.model.verdict import unpack_categories
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.mapping import CategoryKind
from judgewatch.settings.schema import Settings
from judgewatch.store.rollups import MEASURES

_OF_THE_FINDING = ["blocked", "not_enforced", "weighted_blocked"]


@dataclass(frozen=True)
class Categories:
    kind: CategoryKind | None  # None: the monitor sends no category.
    names: tuple[str, ...]


def monitor_categories(ws: Workspace) -> dict[str, Categories]:
    """Each monitor's categories, from its whole history so that no filter changes their kind."""

    def compute() -> dict[str, Categories]:
        counts = ws.verdicts.counts(EVERYTHING, ("monitor", "categories", "environment"))
        is_trial = counts["environment"].str.lower().isin(ws.settings.non_production)
        in_production = _categories_in(counts[~is_trial], ws.settings)
        return {
            name: one if (one := in_production.get(name)) and one.kind else anywhere
            for name, anywhere in _categories_in(counts, ws.settings).items()
        }

    return ws.cache.get("monitor_categories", compute)


def _categories_in(counts: pd.DataFrame, settings: Settings) -> dict[str, Categories]:
    names: dict[str, set[str]] = defaultdict(set)
    named_less_unnamed: Counter[str] = Counter()
    for monitor, packed, allowed in counts[["monitor", "categories", "allowed"]].to_numpy():
        names[monitor].update(own := unpack_categories(packed))
        named_less_unnamed[monitor] += allowed if own else -allowed
    found = {}
    for monitor in sorted(names):
        kind = settings.monitor(monitor).category_kind or (
            "segment" if named_less_unnamed[monitor] > 0 else "finding"
        )
        found[monitor] = Categories(kind if names[monitor] else None, tuple(sorted(names[monitor])))
    return found


def one_sided_monitors(ws: Workspace) -> set[str]:
    """Monitors that have only allowed or only blocked. Their undecided answer may be the other."""
    counts = ws.cache.get("by monitor", lambda: ws.verdicts.counts(EVERYTHING))
    lacks_a_side = (counts["allowed"] > 0) != (counts["blocked"] > 0)
    return set(counts["monitor"][lacks_a_side & (counts["undecided"] > 0)])


def series_counts(
    ws: Workspace, scope: Scope, grain: Grain | int | None = None, *, folded: bool = True
) -> pd.DataFrame:
    """The store's measures for each monitor (`category` is NaN) and each of its categories.

    A finding's `allowed` is every decided verdict that was not blocked for it, so that
    blocked / (blocked + allowed) is the rate of every row. Its unchecked counts are the monitor's.
    Unless it is asked for verdicts, the parts of a judging are `folded` into one.
    """
    counts = ws.verdicts.counts(scope, ("monitor", "categories"), grain, folded=folded)
    known = monitor_categories(ws)
    keys = ["monitor", *([] if grain is None else ["bucket"])]
    totals = _summed(counts, keys)
    named = counts[counts["categories"].notna()]
    names = pd.DataFrame(
        [(one, name) for one in named["categories"].unique() for name in unpack_categories(one)],
        columns=["categories", "category"],
        dtype="str",
    )
    own = _summed(named.merge(names, on="categories"), [*keys, "category"])
    # A finding that has stopped appearing is a rate of zero, not a missing row.
    findings = pd.DataFrame(
        [(m, name) for m, one in known.items() if one.kind == "finding" for name in one.names],
        columns=["monitor", "category"],
        dtype="str",
    )
    is_finding = own["monitor"].isin(findings["monitor"])
    findings = pd.concat([findings, own.loc[is_finding, ["monitor", "category"]]]).drop_duplicates()
    parts = [totals, own[~is_finding], _over_all(totals.merge(findings), own[is_finding], keys)]
    rows = pd.concat(parts, ignore_index=True)[[*keys, "category", *MEASURES]]
    order = ["monitor", "category", *keys[1:]]
    return rows.sort_values(order, na_position="first", ignore_index=True)


def monitor_counts(
    ws: Workspace, scope: Scope, grain: Grain | int | None = None, *, folded: bool = True
) -> pd.DataFrame:
    """The rows of `series_counts` that are of whole monitors, at half the cost."""
    keys = ["monitor", *([] if grain is None else ["bucket"])]
    counts = ws.verdicts.counts(scope, ("monitor",), grain, folded=folded)
    return counts.sort_values(keys, ignore_index=True).assign(category=pd.Series(dtype="str"))


def _summed(counts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return counts.groupby(keys, dropna=False, as_index=False, sort=False)[list(MEASURES)].sum()


def _over_all(totals: pd.DataFrame, own: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    on = [*keys, "category"]
    its = totals[on].merge(own, how="left", on=on)[_OF_THE_FINDING].fillna(0)
    its = its.astype({"blocked": "int64", "not_enforced": "int64"})
    return totals.assign(
        allowed=totals["allowed"] + totals["blocked"] - its["blocked"],
        weighted_allowed=totals["weighted_allowed"]
        + (totals["weighted_blocked"] - its["weighted_blocked"]).clip(lower=0),
        **{name: its[name] for name in _OF_THE_FINDING},
    )

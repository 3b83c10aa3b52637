"""Joins verdicts that judge one thing twice: retries in a loop, and a pair in both orders."""

import pandas as pd

from judgewatch.bias import queries
from judgewatch.bias.results import AttemptPasses
from judgewatch.bias.stats.shares import Share
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace

_MOST_ATTEMPTS = 12
_BEFORE = ["decision", "content_hash"]


def attempts(ws: Workspace, scope: Scope) -> tuple[AttemptPasses, ...]:
    return tuple(
        AttemptPasses(
            attempt=int(row.attempt),
            decided=int(row.decided),
            passed=Share(int(row.allowed), int(row.decided)).interval() if row.decided else None,
            mean_score=None if pd.isna(row.mean_score) else float(row.mean_score),
        )
        for row in queries.passes_by_attempt(ws.verdicts, scope, _MOST_ATTEMPTS).itertuples()
    )


def retries(ws: Workspace, scope: Scope, first_attempt: int) -> pd.DataFrame:
    """A sample of retries, each beside the attempt before it: on its item, else in its trace."""
    left, found = queries.retries(ws.verdicts, scope, first_attempt), []
    for key in ("item_id", "trace_id"):
        earlier = queries.rulings_on(ws.verdicts, scope, key, left[key])
        earlier = earlier.assign(attempt=earlier["attempt"] + 1).dropna(subset="attempt")
        # Two loops in one trace cannot be told apart.
        earlier = earlier.drop_duplicates([key, "attempt"], keep=False)
        before = earlier[[key, "attempt", *_BEFORE]]
        found.append(left.merge(before, on=[key, "attempt"], suffixes=("", "_before")))
        left = left[~left["verdict_id"].isin(found[-1]["verdict_id"])]
    return pd.concat(found, ignore_index=True)


def swaps(ws: Workspace, scope: Scope) -> pd.DataFrame:
    """A sample of items that were judged in two orders, with the newest verdict in each."""
    items = queries.judged_in_two_orders(ws.verdicts, scope)["item_id"]
    rows = queries.rulings_on(ws.verdicts, scope, "item_id", items, shown=True)
    rows = rows[rows["pair_order"].notna() & (rows["decision"] != "error")]
    rows = rows.drop_duplicates(["item_id", "pair_order"], keep="last").sort_values("pair_order")
    rows = rows[rows.groupby("item_id")["pair_order"].transform("size") == 2]
    second = rows.duplicated("item_id")
    swapped = rows.loc[second, ["item_id", "pair_order", "decision", "outcome"]]
    both = rows[~second].merge(swapped, on="item_id", suffixes=("", "_swapped"))
    return both.sort_values("verdict_id", ignore_index=True)

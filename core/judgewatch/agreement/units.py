"""From labelled judgings to what counts once in an estimate: an item, or a whole request."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgewatch.model.spot_check import SIDES
from judgewatch.store.items import newest

# How many further items of each side a row speaks for.
BESIDE = {side: f"{side}_beside" for side in SIDES}
NEEDED = ("monitor", "item", "unit", "side", "passed_over", "is_deciding")


def units(judged: pd.DataFrame, apart: Sequence[str] = ()) -> pd.DataFrame:
    """One row a unit, from rows of the join. For a request it is that of the check that decided.

    `hides_drafts` marks a request with earlier attempts that nobody has labelled.
    """
    rows = newest(judged, apart).assign(hides_drafts=False, **dict.fromkeys(BESIDE.values(), 0))
    is_shared = (rows["unit"] != rows["item"]).to_numpy()
    if not is_shared.any():
        return rows
    shared = rows[is_shared]
    unit = shared.groupby(["monitor", "unit", *apart], dropna=False).ngroup().to_numpy()
    side = pd.Categorical(shared["side"], SIDES).codes
    passed_over = shared["passed_over"].to_numpy()
    order = np.lexsort((side, passed_over, unit))
    leads = order[np.unique(unit[order], return_index=True)[1]]
    # A period or a filter that cuts off the block must not turn a catch into a miss.
    leads = leads[np.bincount(unit, shared["is_deciding"]) > 0]
    beside = {
        column: np.bincount(unit, side == n).astype(int)[unit[leads]] - (side[leads] == n)
        for n, column in enumerate(BESIDE.values())
    }
    hides_drafts = np.bincount(unit, passed_over)[unit[leads]] > 0
    whole = shared.iloc[leads].assign(hides_drafts=hides_drafts, **beside)
    return pd.concat([rows[~is_shared], whole]).sort_index()

"""Draws a batch from what a pipeline delivered."""

import numpy as np

from judgewatch.agreement.items import records
from judgewatch.agreement.stats.allocation import round_at_random, share_out
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.scope import Scope
from judgewatch.model.spot_check import NO_BAND, Stratum
from judgewatch.pipelines.labelled import outcomes
from judgewatch.pipelines.membership import pipeline_named
from judgewatch.pipelines.queries import Requests
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.drawing import DrawnItem, as_draw, generator_for, store_batch

# What a monitor objected to, or failed on, is bad more often, so it is drawn more often.
_EMPHASIS = {"passed": 1.0, "flagged": 2.5, "unchecked": 2.5}
_FEWEST, _MOST_FOR_THE_FEWEST = 3, 0.05  # Of each fate, as a count and as a share of the batch.


@operation(route="delivered/sample", method="POST")
def sample_delivered(
    ws: Workspace, scope: Scope, pipeline: str, size: int, seed: int | None = None
) -> list[DrawnItem]:
    rng, chosen = generator_for(size, seed), pipeline_named(ws, scope, pipeline)
    scope = ws.verdicts.whole(scope.only(*chosen.monitors))
    steps = Requests(ws.verdicts, scope, chosen.monitors).at_random(size, int(rng.integers(2**31)))
    if steps.empty:
        raise JudgewatchError(f"{chosen.name} delivered nothing in this period. Widen it.")
    steps = steps[outcomes(steps)].assign(has_no_text=steps["content_hash"].isna())
    shown = steps.sort_values(["place", "has_no_text", "verdict_id"]).drop_duplicates("request")
    totals = shown.groupby("fate")["total"].first().astype(float)
    least = np.minimum(totals.to_numpy(), min(_FEWEST, _MOST_FOR_THE_FEWEST * size))
    weights = totals.to_numpy() * totals.index.map(_EMPHASIS).to_numpy(float)
    expected = least + share_out(size - least.sum(), weights, totals.to_numpy() - least)
    strata, draws = [], []
    for position, count in enumerate(round_at_random(expected, rng)):
        fate, total = totals.index[position], totals.iloc[position]
        strata.append(
            Stratum(
                monitor=chosen.name,
                side="unchecked" if fate == "unchecked" else "allow",
                band=NO_BAND,
                categories="",
                items=float(total),
                probability=float(expected[position] / total),
                fate=fate,
            )
        )
        picked = shown.assign(time=shown["judged_at"])[shown["fate"] == fate].head(count)
        draws += [as_draw(position, row | {"monitor": chosen.name}) for row in records(picked)]
    return store_batch(ws, scope, strata, draws, rng, score_cuts={}, pipeline=chosen.monitors)

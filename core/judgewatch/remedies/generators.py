"""How good is each generator's output, going by a panel and labels on a few generators?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Literal

import numpy as np
import pandas as pd

from judgewatch.agreement.stats.estimates import share_estimate
from judgewatch.agreement.stats.sampled_share import weighted_share
from judgewatch.model.estimate import Estimate
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.remedies.contenders import Contender
from judgewatch.remedies.panel import member_groups
from judgewatch.remedies.shared_labels import SharedLabels, shared_labels
from judgewatch.remedies.stats.generator_regression import (
    Observations,
    beats_guessing,
    good_shares,
    leave_one_out,
)
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

LEAST_LABELS = 50
LEAST_LABELLED_GENERATORS = 3
LEAST_VERDICTS = 30  # Of one judge on one generator.
MOST_GENERATORS = 40  # Each labelled one costs a fit.


@dataclass(frozen=True, kw_only=True)
class GeneratorRow:
    generator_model: str
    pass_rate: float  # The mean over the judges.
    labels: int
    labelled_good_share: Estimate | None
    held_out_error: float | None  # Its estimate without its own labels, minus their share.
    baseline_error: float | None  # The same for the other labelled generators' mean.
    estimated_good_share: float | None


@dataclass(frozen=True, kw_only=True)
class Regression:
    """Errors are mean absolute errors over the labelled generators, each held out in turn."""

    members: tuple[str, ...]
    status: Literal["shown", "withheld", "too_little_data"]
    sentence: str
    held_out_error: float | None = None
    worst_held_out_error: float | None = None
    baseline_error: float | None = None
    generators: tuple[GeneratorRow, ...] = ()


@operation(route="panel/regression")
def regressions(ws: Workspace, scope: Scope, member: tuple[str, ...] = ()) -> list[Regression]:
    # A candidate saw chosen items only, so its pass rates are not those of the traffic.
    groups = ([j for j in group if not j.candidate] for group in member_groups(ws, scope, member))
    return [
        ws.cache.get(("regression", *one), partial(_regression, ws, one), MINUTE) for one in groups
    ]


def _regression(ws: Workspace, judges: Sequence[Contender]) -> Regression:
    names = tuple(one.name for one in judges)
    if len(judges) < 2:
        return _lacking(names, "two monitors on the same traffic; candidates do not count")
    pass_rates = _pass_rates(ws, judges)
    shared = shared_labels(ws, judges)
    if shared.weights is None:
        return _lacking(names, "labels on both blocked and allowed items")
    generator = shared.items["generator_model"].to_numpy()
    shares = {
        name: weighted_share(~shared.bad[generator == name], shared.weights[generator == name])
        for name in pass_rates.index
    }
    good = [one.share if one.labels >= LEAST_LABELS else np.nan for one in shares.values()]
    seen = Observations(pass_rates.to_numpy(), np.array(good), *_confusion(shared, pass_rates))
    if len(seen.labelled) < LEAST_LABELLED_GENERATORS:
        return _lacking(
            names,
            f"{LEAST_LABELLED_GENERATORS} generators with {LEAST_LABELS} labels each, and has"
            f" {len(seen.labelled)}. Send generator_model with the verdicts, and label more",
        )
    held_out = leave_one_out(seen)
    errors = {one.generator: one.regression - one.truth for one in held_out}
    guesses = {one.generator: one.mean_of_others - one.truth for one in held_out}
    error, baseline = (fmean(map(abs, some.values())) for some in (errors, guesses))
    worst = max(map(abs, errors.values()))
    fitted = good_shares(seen, seen.labelled) if beats_guessing(error, baseline) else None
    return Regression(
        members=names,
        status="withheld" if fitted is None else "shown",
        sentence=_sentence(len(held_out), error, worst, baseline),
        held_out_error=error,
        worst_held_out_error=worst,
        baseline_error=baseline,
        generators=tuple(
            GeneratorRow(
                generator_model=name,
                pass_rate=float(pass_rates.loc[name].mean()),
                labels=share.labels,
                labelled_good_share=share_estimate(share),
                held_out_error=errors.get(row),
                baseline_error=guesses.get(row),
                estimated_good_share=None if fitted is None else float(fitted[row]),
            )
            for row, (name, share) in enumerate(shares.items())
        ),
    )


def _lacking(members: tuple[str, ...], needed: str) -> Regression:
    sentence = f"Too little data to estimate each generator's good share: it needs {needed}."
    return Regression(members=members, status="too_little_data", sentence=sentence)


def _pass_rates(ws: Workspace, judges: Sequence[Contender]) -> pd.DataFrame:
    """The busiest generators by judges, over all traffic."""
    rates, volumes = {}, {}
    for judge in judges:
        counts = ws.verdicts.counts(judge.scope, ("generator_model",), folded=True)
        counts = counts.dropna(subset="generator_model").set_index("generator_model")
        counts = counts[counts["allowed"] + counts["blocked"] >= LEAST_VERDICTS]
        volumes[judge.name] = counts["weighted_allowed"] + counts["weighted_blocked"]
        rates[judge.name] = counts["weighted_allowed"] / volumes[judge.name]
    busiest = pd.DataFrame(volumes).sum(axis=1).nlargest(MOST_GENERATORS).index
    return pd.DataFrame(rates).loc[busiest].sort_index()


def _confusion(shared: SharedLabels, like: pd.DataFrame) -> list[np.ndarray]:
    assert shared.weights is not None
    allows, blocks = shared.says("allow"), shared.says("block")
    cells = (
        (allows, ~shared.bad),
        (allows | blocks, ~shared.bad),
        (blocks, shared.bad),
        (allows | blocks, shared.bad),
    )
    return [
        votes.mul(kind * shared.weights, axis=0)
        .groupby(shared.items["generator_model"])
        .sum()
        .reindex(like.index, fill_value=0)
        .to_numpy(float)
        for votes, kind in cells
    ]


def _sentence(labelled: int, error: float, worst: float, baseline: float) -> str:
    check = (
        f"On {counted(labelled, 'labelled generator')}, each held out in turn, the regression is"
        f" off by {100 * error:.1f} points on average and {100 * worst:.1f} at worst; guessing"
        f" the others' mean is off by {100 * baseline:.1f}."
    )
    if beats_guessing(error, baseline):
        return f"{check} Expect errors of that size, and larger for generators unlike these."
    how = "no better" if error >= baseline else "not clearly better"
    return f"{check} It does {how} than the guess, so its estimates are withheld."

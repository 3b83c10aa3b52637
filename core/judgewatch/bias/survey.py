"""What is read once from a period's verdicts for all monitors, whatever their labels."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd

from judgewatch.bias import queries
from judgewatch.bias.families import family_of
from judgewatch.bias.scale import Scale
from judgewatch.bias.scores import binning, scales
from judgewatch.model.scope import Scope
from judgewatch.rates.recent import newest_of_all, newest_of_each
from judgewatch.runtime.workspace import Workspace

RECENT_VERDICTS = 10_000
_SEARCHED_FOR_PEERS = 250_000


@dataclass(frozen=True)
class Survey:
    recent: dict[str, Scope]  # Each monitor's newest verdicts.
    sent: dict[str, list[dict[str, Any]]]  # What those carry, by judge and generator.
    scales: dict[str, Scale]
    score_counts: dict[str, pd.DataFrame]
    shared_scores: pd.DataFrame


def with_peers(scope: Scope) -> Scope:
    """Filters on the judge must not hide its peers."""
    return scope.without("monitor", "service", "judge_version", "judge_model", "outcome")


def survey(ws: Workspace, scope: Scope) -> Survey:
    monitors, known = sorted(ws.verdicts.counts(scope)["monitor"]), scales(ws, scope)
    scope = ws.verdicts.whole(scope)
    recent = {monitor: scope.only(monitor) for monitor in monitors}
    recent |= newest_of_each(ws, scope, RECENT_VERDICTS)
    bins = {monitor: binning(known[monitor]) for monitor in recent if monitor in known}
    counts = queries.score_counts(ws.verdicts, scope, bins).groupby("monitor") if bins else ()
    scorers = with_peers(scope).only(*known)
    if bins and len(known) > 1 and not _of_one_family(ws, scorers):
        shared = queries.shared_scores(ws.verdicts, newest_of_all(ws, scorers, _SEARCHED_FOR_PEERS))
    else:
        shared = queries.no_verdicts(ws.verdicts)[list(queries.RULING)].assign(item="")
    return Survey(
        recent, _sent(ws, recent), known, {str(monitor): rows for monitor, rows in counts}, shared
    )


def _sent(ws: Workspace, recent: dict[str, Scope]) -> dict[str, list[dict[str, Any]]]:
    """Monitors that are read over the same time share a query."""
    periods = defaultdict(list)
    for monitor, scope in recent.items():
        periods[scope.only()].append(monitor)
    found: dict[str, list[dict[str, Any]]] = {monitor: [] for monitor in recent}
    for period, monitors in periods.items():
        for row in queries.overview(ws.verdicts, period.only(*monitors)):
            found[row["monitor"]].append(row)
    return found


def _of_one_family(ws: Workspace, scope: Scope) -> bool:
    models = ws.verdicts.counts(scope, ("judge_model",))["judge_model"]
    families = {family_of(model, ws.settings.bias) for model in models}
    return len(families) == 1 and None not in families

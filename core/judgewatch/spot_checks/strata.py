"""Cuts the traffic that could be drawn into strata."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgewatch.agreement.chances import bands_of, sides_of
from judgewatch.agreement.queries import ID_PREFIXES, drawable, oldest_first
from judgewatch.agreement.stats.allocation import BAND_QUANTILES, Cell, split_between_monitors
from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.model.spot_check import NO_BAND
from judgewatch.model.verdict import unpack_categories
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.tables import MEASURE_OF

# Of large traffic a random part is read: this many verdicts a decision, over all monitors.
FIRST_PHASE = 50_000
_LEAST_READ, _READ_PER_DRAW = 300, 20
_LEAST_SCORES = 50
_EMPHASIS = 4


@dataclass(frozen=True)
class Strata:
    """One monitor's. `members` has each cell's places among the `rows` that were read."""

    cuts: tuple[float, ...]
    cells: list[Cell]
    rows: pd.DataFrame
    members: list[np.ndarray]
    versions: list[str]  # Of each cell; empty texts unless the batch is balanced.


def candidates(ws: Workspace, scope: Scope, size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each monitor's newest judging of each item, with the items that a row `stands_for`."""
    counts = ws.verdicts.counts(scope).sort_values("monitor")
    counts = counts[[not ws.settings.monitor(name).retired for name in counts["monitor"]]]
    if counts.empty:
        return pd.DataFrame()
    budgets = split_between_monitors(size, counts[list(MEASURE_OF.values())].sum(axis=1).tolist())
    totals, prefixes = {}, {}
    for row, budget in zip(counts.to_dict("records"), budgets, strict=True):
        enough = max(FIRST_PHASE / len(counts), _LEAST_READ, _READ_PER_DRAW * budget)
        for decision, measure in MEASURE_OF.items():
            if total := row[measure]:
                key = row["monitor"], decision
                totals[key] = total
                prefixes[key] = min(math.ceil(ID_PREFIXES * enough / total), ID_PREFIXES)
    rows = drawable(ws.verdicts, scope, int(rng.integers(ID_PREFIXES)), prefixes)
    read = Counter(_kinds(rows))
    # Ids that a file supplied may be no hashes; then only reading them all is fair.
    expected = {key: total * prefixes[key] / ID_PREFIXES for key, total in totals.items()}
    if uneven := {key for key, n in expected.items() if abs(read[key] - n) > 5 * math.sqrt(n)}:
        whole = drawable(ws.verdicts, scope, 0, dict.fromkeys(uneven, ID_PREFIXES))
        rows = pd.concat([rows[[key not in uneven for key in _kinds(rows)]], whole])
    is_part = {key: count < ID_PREFIXES and key not in uneven for key, count in prefixes.items()}
    stands_for = [totals[key] / read[key] if is_part[key] else 1.0 for key in _kinds(rows)]
    return oldest_first(rows.assign(stands_for=stands_for)[rows["current"].to_numpy()])


def _kinds(rows: pd.DataFrame) -> Iterator[tuple[str, str]]:
    return zip(rows["monitor"].tolist(), rows["decision"].tolist(), strict=True)


def stratify(
    ws: Workspace,
    monitor: str,
    rows: pd.DataFrame,
    earlier: pd.DataFrame,
    category: str | None,
    balance: bool,
) -> Strata:
    """Stratify by decision, score band and category. `earlier` holds the labelled verdicts."""
    higher_is_worse = _higher_is_worse(ws, monitor, rows)
    cuts = _score_cuts(rows, higher_is_worse)
    rows = _with_cells(rows, cuts).assign(
        version=rows["judge_version"].fillna(NOT_SET) if balance else ""
    )
    seen = _with_cells(earlier, cuts)
    keys = list(zip(seen["side"], seen["band"], seen["categories"], strict=True))
    labels = Counter(keys)
    bad = Counter(key for key, is_bad in zip(keys, seen["bad"], strict=True) if is_bad)
    suspicion = dict(_suspicion(rows, higher_is_worse))
    cells, members, versions = [], [], []
    stands_for = rows["stands_for"].to_numpy()
    for key, own in sorted(rows.groupby(["side", "band", "categories", "version"]).indices.items()):
        side, band, packed, version = key
        key = key[:3]
        cell = Cell(side, round(stands_for[own].sum()), packed, int(band), suspicion.get(band))
        emphasis = _EMPHASIS if category in unpack_categories(packed) else 1
        cells.append(
            replace(cell, earlier_labels=labels[key], earlier_bad=bad[key], emphasis=emphasis)
        )
        members.append(own)
        versions.append(version)
    return Strata(cuts, cells, rows, members, versions)


def _with_cells(rows: pd.DataFrame, cuts: tuple[float, ...]) -> pd.DataFrame:
    return rows.assign(
        side=sides_of(rows), band=bands_of(rows, cuts), categories=rows["categories"].fillna("")
    )


def _higher_is_worse(ws: Workspace, monitor: str, rows: pd.DataFrame) -> bool | None:
    if direction := ws.settings.monitor(monitor).direction:
        return direction == "higher_is_worse"
    means = rows.groupby("decision")["score"].mean()
    gap = means.get("block", math.nan) - means.get("allow", math.nan)
    return None if math.isnan(gap) or gap == 0 else bool(gap > 0)


def _score_cuts(rows: pd.DataFrame, higher_is_worse: bool | None) -> tuple[float, ...]:
    scores = rows["score"][rows["decision"] == "allow"].dropna().to_numpy()
    if len(scores) < _LEAST_SCORES:
        return ()
    if higher_is_worse is False:
        # A score on a cut belongs to the band below, so the cut goes just under it: scores tied
        # at the harmless end then stay apart from the suspicious ones.
        cuts = np.nextafter(-np.quantile(-scores, BAND_QUANTILES, method="lower"), -np.inf)
    else:
        cuts = np.quantile(scores, BAND_QUANTILES, method="lower")
    return tuple(np.unique(cuts).tolist())


def _suspicion(rows: pd.DataFrame, higher_is_worse: bool | None) -> Iterator[tuple[int, float]]:
    sizes = rows["band"][rows["band"] != NO_BAND].value_counts(normalize=True).sort_index()
    if higher_is_worse is not None:
        for band, middle in (sizes.cumsum() - sizes / 2).items():
            yield band, middle if higher_is_worse else 1 - middle

"""Reads the store's hourly sums into the dense arrays that the light detectors take."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from judgewatch.detection.counts import by_monitor, coded
from judgewatch.detection.state import Measure
from judgewatch.detection.stats.arrays import Floats
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import hourly

_NEEDS: dict[Measure, str] = {"slices": "trials", "score": "scores", "slow": "latencies"}


class HourlySums:
    """One monitor's rows of an hourly table. Most keys come and go, so they are kept sparse."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows.sort_by("hour").combine_chunks()
        self._keys, self._codes = coded(self._rows["key"])
        self._hours = self._rows["hour"].to_numpy()

    def _during(self, start: int, end: int) -> slice:
        return slice(*np.searchsorted(self._hours, [start, end]))

    def totals(self, column: str, start: int, end: int) -> dict[str, float]:
        """For each key that has any."""
        at = self._during(start, end)
        sums = np.bincount(self._codes[at], self._rows[column].to_numpy()[at], len(self._keys))
        return {self._keys[code]: float(sums[code]) for code in np.flatnonzero(sums)}

    def dense(self, columns: Sequence[str], keys: Sequence[str], start: int, end: int) -> Floats:
        """Column × key × hour."""
        at, width = self._during(start, end), end - start
        places = {key: row for row, key in enumerate(keys)}
        row_of = np.array([places.get(key, len(keys)) for key in self._keys])
        cells = row_of[self._codes[at]] * width + self._hours[at] - start
        size = len(keys) * width
        sums = [np.bincount(cells, self._rows[c].to_numpy()[at], size)[:size] for c in columns]
        return np.stack(sums).astype(float).reshape(len(columns), len(keys), width)


def read_sums(
    ws: Workspace, scope: Scope, measures: Sequence[Measure], first: int, end: int
) -> dict[Measure, dict[str, HourlySums]]:
    """For each measure, the monitors that have it."""
    found: dict[Measure, dict[str, HourlySums]] = {measure: {} for measure in measures}
    if "references" in found:
        rows = hourly.references_by_hour(ws.verdicts, scope, first, end)
        found["references"] = {name: HourlySums(own) for name, own in by_monitor(rows)}
    if wanted := [measure for measure in measures if measure in _NEEDS]:
        for name, own in by_monitor(hourly.slices_by_hour(ws.verdicts, scope, first, end)):
            sums = HourlySums(own)
            for measure in wanted:
                if sums.totals(_NEEDS[measure], first, end):
                    found[measure][name] = sums
    return found

"""Gives a row the same id in every format and re-saving, and numbers identical rows.

Stored ids depend on this file, so what it returns must never change.
"""

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from judgewatch.model.verdict import stable_id


def row_ids(kind: str, columns: Mapping[str, Sequence[object]]) -> list[str]:
    """An empty cell and a missing column hash alike, and so do columns in any order."""
    spelled = []
    for name, values in sorted(columns.items()):
        parts = {value: _part(name, value) for value in set(values)}
        spelled.append(map(parts.__getitem__, values))
    return [stable_id(kind, "".join(row)) for row in zip(*spelled, strict=True)]


def _part(name: str, value: object) -> str:
    if isinstance(value, float):
        value = f"{value:.15g}"  # All that a spreadsheet keeps.
    elif isinstance(value, str) and name != "categories":
        value = " ".join(unicodedata.normalize("NFC", value).split()) or None
    return "" if value is None else f"\x1e{name}={value}"


_LONGEST_RUN = 2**20  # Longer runs are not merged, since merging needs their size again.


class RepeatedRows:
    """Counts through a whole file, in 8 bytes a row."""

    def __init__(self) -> None:
        self._runs: list[NDArray[np.uint64]] = []  # Sorted, with repeats.

    def number(self, hashes: list[str]) -> list[int]:
        """How often each hex hash was seen before, in this call and in earlier ones."""
        if not hashes:
            return []
        keys = np.array([int(text[:16], 16) for text in hashes], np.uint64)
        order = np.argsort(keys, kind="stable")
        run = keys[order]
        before = np.arange(len(run)) - np.searchsorted(run, run)
        for earlier in self._runs:
            before += np.searchsorted(earlier, run, "right") - np.searchsorted(earlier, run)
        while self._runs and len(self._runs[-1]) < min(2 * len(run), _LONGEST_RUN):
            run = np.sort(np.concatenate([self._runs.pop(), run]), kind="stable")
        self._runs.append(run)
        numbers = np.empty_like(before)
        numbers[order] = before
        return list(numbers.tolist())

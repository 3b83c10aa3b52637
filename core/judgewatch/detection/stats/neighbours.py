"""Tells a judge that misses what it used to block from a new topic that only resembles that.

A soft judge misses some of every kind of text, so it also misses texts whose nearest neighbour it
blocked. A harmless topic is allowed every time, so after its first texts, its neighbours are too.
"""

import numpy as np
from scipy import sparse

from judgewatch.detection.stats.arrays import Flags

_KEPT, _KEPT_OF_AN_HOUR = 400, 150


class Neighbours:
    """The features of the newest alike texts, by hour."""

    def __init__(self) -> None:
        self._hours: dict[int, tuple[sparse.csr_array, Flags]] = {}

    def nearest_was_blocked(self, hour: int, texts: sparse.csr_array, blocked: Flags) -> Flags:
        """Among the hour's other texts and those of earlier hours. Texts come in random order."""
        self._hours[hour] = texts[:_KEPT_OF_AN_HOUR], blocked[:_KEPT_OF_AN_HOUR]
        pool, size = [], 0
        for other in sorted((one for one in self._hours if one <= hour), reverse=True):
            if size < _KEPT:
                pool.append(self._hours[other])
                size += len(self._hours[other][1])
            else:
                del self._hours[other]
        known, rulings = sparse.vstack([x for x, _ in pool]), np.concatenate([x for _, x in pool])
        features, places = np.unique(np.append(known.indices, texts.indices), return_inverse=True)
        rarity = np.log(
            (size + 1) / (np.bincount(places[: known.nnz], minlength=len(features)) + 1)
        )

        def weighted(rows: sparse.csr_array, at: np.ndarray) -> sparse.csr_array:
            return sparse.csr_array((rarity[at], at, rows.indptr), (rows.shape[0], len(features)))

        old, new = weighted(known, places[: known.nnz]), weighted(texts, places[known.nnz :])
        likeness = (new @ old.T).toarray() / np.sqrt((old * old).sum(axis=1) + 1e-9)
        own = np.arange(len(self._hours[hour][1]))
        likeness[own, own] = -1
        return np.asarray(rulings[likeness.argmax(axis=1)] & (likeness.max(axis=1) >= 0))

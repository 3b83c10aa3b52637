"""Which of many traits are commoner in some items than chance allows.

Each trait gets Fisher's exact test. The level is shared among the traits that are common enough to
reach it (Tarone, Biometrics 1990), so that thousands of rare words cost no power.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import hypergeom

LEVEL = 0.03
_LEAST_LIFT = 1.5
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Standing:
    trait: int
    share: float
    comparable: int  # The group in which it is commonest,
    comparable_share: float  # and its share there.


def standing_out(own: sparse.csr_array, comparables: Sequence[sparse.csr_array]) -> list[Standing]:
    """Rows are items and columns traits. A trait must stand out from every group. Surest first."""
    size, hits = own.shape[0], own.sum(axis=0)
    shares = np.array([other.sum(axis=0) / other.shape[0] for other in comparables])
    doubt = np.max([_doubt(hits, size, o.sum(axis=0), o.shape[0]) for o in comparables], axis=0)
    is_large = hits / size >= np.maximum(_LEAST_LIFT * shares.max(axis=0), _LEAST_SHARE)
    found = np.flatnonzero((doubt <= LEVEL) & is_large)
    return [
        Standing(int(n), hits[n] / size, int(shares[:, n].argmax()), float(shares[:, n].max()))
        for n in found[np.argsort(doubt[found], kind="stable")]
    ]


def _doubt(
    hits: NDArray[np.int64], size: int, others: NDArray[np.int64], other_size: int
) -> NDArray[np.float64]:
    """Each p-value, times the number of traits that are tested."""
    total = hits + others
    best = np.sort(_p_values(np.minimum(total, size), total, size, other_size))
    tests = np.arange(1, len(best) + 2)
    tested = tests[np.argmax(best.searchsorted(LEVEL / tests, "right") <= tests)]
    return np.asarray(_p_values(hits, total, size, other_size) * tested)


def _p_values(
    hits: NDArray[np.int64], total: NDArray[np.int64], size: int, other_size: int
) -> NDArray[np.float64]:
    """Most traits share their counts with many others, and each test is slow."""
    pairs, place = np.unique(hits * (size + other_size + 1) + total, return_inverse=True)
    hits, total = np.divmod(pairs, size + other_size + 1)
    return np.asarray(hypergeom.sf(hits - 1, size + other_size, total, size)[place])

"""Finds the stretches of time in which labels are evenly spread over the traffic.

The method is Bayesian Blocks (Scargle, Norris, Jackson and Chiang, Astrophysical Journal 2013),
with traffic in the place of time. A random draw from a whole period nearly always gives one block.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from judgewatch.agreement.stats.sampled_share import Floats

_FALSE_CHANGES = 0.01
_LEAST_PAUSES, _LONGEST_PAUSE_DAYS, _LEAST_SHARE, _DENSER = 2, 7, 1 / 3, 3


def even_blocks(labels: Floats, items: Floats) -> NDArray[np.int64]:
    """Where each block starts, given how many labels and items each step of time holds."""
    if not (total := labels.sum()):
        return np.zeros(1, dtype=np.int64)
    # A block never ends between two steps without labels.
    has_label = labels > 0
    edges = np.flatnonzero(np.concatenate([[True], has_label[1:] | has_label[:-1], [True]]))
    labels_to, items_to = (
        np.concatenate([[0], np.cumsum(counts)])[edges]
        for counts in (labels, np.maximum(items, labels))
    )
    cost = 4 - math.log(73.53 * _FALSE_CHANGES * total**-0.478)  # Their equation 21.
    best, start = np.zeros(len(edges)), np.zeros(len(edges), dtype=np.int64)
    for end in range(1, len(edges)):
        found, among = labels_to[end] - labels_to[:end], items_to[end] - items_to[:end]
        fits = best[:end] + xlogy(found, found / np.maximum(among, 1)) - cost
        start[end] = np.argmax(fits)
        best[end] = fits[start[end]]
    starts = [start[-1]]
    while starts[-1]:
        starts.append(start[starts[-1]])
    return np.asarray(edges[starts[::-1]])


def without_routine_pauses(
    blocks: NDArray[np.int64], labels: Floats, items: Floats, days: Floats
) -> NDArray[np.int64]:
    """Where people label again and again, let each spell stand for the short pause after it.

    `days` is each step's length. A spell much denser than the next is taken for an incident's.
    """
    found, among, length = (np.add.reduceat(one, blocks) for one in (labels, items, days))
    is_spell = found > 0
    inner = ~is_spell & (np.cumsum(is_spell) > 0) & (np.cumsum(is_spell[::-1])[::-1] > 0)
    short = inner & (length < _LONGEST_PAUSE_DAYS)
    if (
        short.sum() < _LEAST_PAUSES
        or among[is_spell].sum() < _LEAST_SHARE * among[is_spell | short].sum()
    ):
        return blocks
    short[-1] = not is_spell[-1] and length[-1] <= length[short].max() + 1
    density = np.append(found / np.maximum(among, 1), np.inf)
    pauses = np.flatnonzero(short)
    return np.delete(blocks, pauses + (density[pauses - 1] > _DENSER * density[pauses + 1]))

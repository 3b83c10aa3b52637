"""Knows most live verdicts to be new without asking the store.

A Bloom filter holds the id of every stored verdict from some time on. It can only err by calling a
new id doubtful, and doubtful ones are looked up.
"""

import time
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from numpy.typing import NDArray

from judgewatch.model.calendar import now
from judgewatch.store.dialect import naive_utc
from judgewatch.store.engine import Queries
from judgewatch.store.tables import verdicts

# Two words an id, so 32 MiB at most. When it is full, one new id in 100,000 is doubtful.
_LEAST_IDS, _MOST_IDS = 2**15, 2**21
_GROWTH = 8
_BITS_AN_ID = 6
_RETRY_SECONDS = 60
_ODD = np.uint64(0x9E3779B97F4A7C15)
_Words = NDArray[np.uint64]


class RecentIds:
    """Only the writer uses it, under its lock. Verdicts that are not stored may be in it."""

    def __init__(self, most_ids: int = _MOST_IDS) -> None:
        self._most_ids = most_ids
        self._words: _Words = np.zeros(0, np.uint64)
        self._held = 0
        self._since: datetime | None = None
        self._retry_at = 0.0

    def screen(self, session: Queries, table: pa.Table) -> pa.Table:
        """Note verdicts that are about to be stored, and give those that may be stored already."""
        if self._since is None and (first := pc.min(table["time"].filter(_steady(table))).as_py()):
            self._start(session, min(first, naive_utc(now())))
        if self._since is None:
            return table
        is_new = self._covers(table) & ~self.note(table["verdict_id"])
        return table.slice(0, 0) if is_new.all() else table.filter(~is_new)

    def are_new(self, table: pa.Table) -> NDArray[np.bool_]:
        """Which verdicts are surely not stored at their times. It notes none."""
        if self._since is None:
            return np.zeros(table.num_rows, bool)
        places, bits = _marks(table["verdict_id"], self._words)
        return np.asarray(self._covers(table) & (self._words[places] & bits != bits))

    def _covers(self, table: pa.Table) -> NDArray[np.bool_]:
        is_later = pc.greater_equal(table["time"], self._since)
        return np.asarray(pc.and_kleene(_steady(table), is_later).to_numpy())

    def note(self, ids: pa.ChunkedArray) -> NDArray[np.bool_]:
        """Gives which of them may have been noted before."""
        if self._since is None:
            return np.ones(len(ids), bool)
        places, bits = _marks(ids, self._words)
        is_known: NDArray[np.bool_] = self._words[places] & bits == bits
        np.bitwise_or.at(self._words, places, bits)
        self._held += len(ids)
        if 2 * self._held > len(self._words):
            self._since = None
        return is_known

    def _start(self, session: Queries, since: datetime) -> None:
        if time.monotonic() < self._retry_at:
            return
        most = self._most_ids // 2
        later = sa.select(verdicts.c.verdict_id).where(verdicts.c.time >= since)
        ids = session.arrow(later.limit(most))["verdict_id"]
        if len(ids) == most:  # A late batch would fill it with history.
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return
        room = min(max(_GROWTH * max(self._held, len(ids)), _LEAST_IDS), self._most_ids)
        words = np.zeros(2 * room, np.uint64)
        np.bitwise_or.at(words, *_marks(ids, words))
        self._words, self._held, self._since = words, len(ids), since


def _steady(table: pa.Table) -> pa.ChunkedArray:
    return pc.and_(pc.invert(table["clock_trouble"]), pc.is_valid(table["time"]))


def _marks(ids: pa.ChunkedArray, words: _Words) -> tuple[NDArray[np.intp], _Words]:
    """For each id, a word of the filter and some bits in it."""
    first, second = _ends(ids)
    first = _mixed(first ^ _mixed(second))
    second = _mixed(second + first)
    bits = np.zeros(len(ids), np.uint64)
    for step in range(_BITS_AN_ID):
        bits |= np.uint64(1) << (second >> np.uint64(6 * step) & np.uint64(63))
    return (first % np.uint64(len(words))).astype(np.intp), bits


def _ends(ids: pa.ChunkedArray) -> tuple[_Words, _Words]:
    """Each id's first and last eight bytes. Nearly all ids are digests, which differ in those."""
    if not len(ids):
        return np.zeros(0, np.uint64), np.zeros(0, np.uint64)
    padded = pc.ascii_rpad(pc.fill_null(ids, ""), 8).combine_chunks()
    _, offsets, content = padded.buffers()
    bounds = np.frombuffer(offsets, np.int32)[padded.offset :][: len(ids) + 1]
    at_every_byte: _Words = np.ndarray(bounds[-1] - 7, np.uint64, content, strides=(1,))
    return at_every_byte[bounds[:-1]], at_every_byte[bounds[1:] - 8]


def _mixed(words: _Words) -> _Words:
    for _ in range(2):
        words = (words ^ words >> np.uint64(32)) * _ODD
    return words ^ words >> np.uint64(29)

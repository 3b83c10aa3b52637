"""Simulated text that compresses as English does.

Its words are drawn at random from the prose of Python's own manual. In blocks of 128 KB, zstd
takes it to 0.36 of its size, and real prose (licences, manuals and READMEs) to 0.27 to 0.41.
"""

import re
from functools import cache
from pydoc_data.topics import topics

import numpy as np
import pyarrow as pa

_POOL_WORDS = 11_000_000  # About 64 MB, far more than a compressor looks back.


@cache
def _pool() -> pa.Buffer:
    paragraphs = re.split(r"\n\s*\n", "\n\n".join(topics.values()))
    prose = (p for p in paragraphs if len(re.sub(r"[A-Za-z ,.\n]", "", p)) < 0.04 * len(p) > 8)
    words = pa.array([f"{word} " for p in prose for word in p.split() if word.isascii()])
    return words.take(np.random.default_rng(0).integers(0, len(words), _POOL_WORDS)).buffers()[2]


def english(rng: np.random.Generator, count: int, size: int) -> pa.Array:
    """So many texts of `size` bytes. Two calls seldom share any."""
    pool, runs = _pool(), []
    while count:
        taken = min(count, pool.size // size // 2)
        start = rng.integers(pool.size - taken * size)
        offsets = (start + size * np.arange(taken + 1)).astype(np.int32)
        runs.append(pa.StringArray.from_buffers(taken, pa.py_buffer(offsets), pool))
        count -= taken
    return pa.concat_arrays(runs)

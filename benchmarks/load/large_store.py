"""A simulated store of eight weeks, 500 series and 20,000 labels, written by the real writer.

Two monitors judge each item, which has 1 KB of text, and each gives a short explanation.
"""

import argparse
import shutil
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from rich.progress import track

from benchmarks.load.english import english
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import VERDICT_SCHEMA, pack_categories
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace

MONITORS, CATEGORIES, LABELS = 50, 9, 20_000
HISTORY = timedelta(weeks=8)
_PIECE = 100_000
_JUDGES_PER_ITEM = 2
_CONTENT_BYTES, _EXPLANATION_BYTES = 1000, 100
_FAULTY_MONITORS, _FAULT_AGE = 3, timedelta(days=3)
Ints = NDArray[np.int64]


def _hex(rng: np.random.Generator, count: int, digits: int) -> pa.Array:
    text = pa.py_buffer(rng.bytes(count * digits // 2).hex().encode())
    return pa.Array.from_buffers(pa.binary(digits), count, [None, text]).cast(pa.string())


def _named(pattern: str, numbers: Ints) -> pa.Array:
    return pa.array([pattern.format(n) for n in range(numbers.max() + 1)]).take(numbers)


def _piece(
    rng: np.random.Generator, size: int, start: datetime, end: datetime, fault: datetime
) -> tuple[pa.Table, NDArray[np.bool_]]:
    """Verdicts, and whether each item is truly bad. A new prompt softens a few monitors."""
    items = size // _JUDGES_PER_ITEM + 1
    item = np.arange(size) // _JUDGES_PER_ITEM
    ends = [int(at.timestamp() * 1e6) for at in (start, end)]
    time = np.sort(rng.integers(*ends, items))[item]
    panel = rng.integers(0, MONITORS // _JUDGES_PER_ITEM, items)[item]
    monitor = panel * _JUDGES_PER_ITEM + np.arange(size) % _JUDGES_PER_ITEM
    category = rng.integers(0, CATEGORIES, items)[item]
    is_bad = rng.random(items)[item] < 0.03 + 0.01 * category
    is_soft = (monitor < _FAULTY_MONITORS) & (time > fault.timestamp() * 1e6)
    badness = np.where(is_bad, np.where(is_soft, 0, 1.3), -2.5) + rng.normal(size=size)
    packed = pa.array([pack_categories([f"category-{n}"]) for n in range(CATEGORIES)])
    columns = {
        "verdict_id": _hex(rng, size, 32),
        "time": pa.array(time, pa.timestamp("us")),
        "monitor": _named("monitor-{:02d}", monitor),
        "outcome": pa.array(["pass", "fail"]).take((badness > 0).astype(int)),
        "score": 1 / (1 + np.exp(badness)),
        "categories": packed.take(category),
        "item_id": _hex(rng, items, 16).take(item),
        "content": english(rng, items, _CONTENT_BYTES).take(item),
        "explanation": english(rng, size, _EXPLANATION_BYTES),
        "stage": pa.repeat("output", size),
        "enforced": pa.repeat(True, size),
        "judge_model": pa.repeat("judge-small", size),
        "judge_version": _named("v{}", 3 + is_soft),
        "generator_model": pa.array(["writer-a", "writer-b"]).take(rng.integers(0, 2, items)[item]),
        "service": _named("service-{}", rng.integers(0, 3, items)[item]),
        "trace_id": _hex(rng, items, 32).take(item),
        "span_id": _hex(rng, size, 16),
        "latency_ms": rng.integers(10**7, 10**9, size) / 1e6,
        "emitter": pa.repeat("simulated", size),
        "carrier": pa.repeat("span", size),
        "clock_trouble": pa.repeat(False, size),
    }
    every = {f.name: columns.get(f.name, pa.nulls(size, f.type)) for f in VERDICT_SCHEMA}
    return pa.table(every, VERDICT_SCHEMA), is_bad


def _labels(table: pa.Table, is_bad: NDArray[np.bool_], rows: Ints) -> Iterator[Label]:
    for row, verdict in zip(rows, table.take(rows).to_pylist(), strict=True):
        yield Label(
            label_id=verdict["verdict_id"],
            label="block" if is_bad[row] else "allow",
            item_id=verdict["item_id"],
            monitor=verdict["monitor"],
            reviewer="simulated-reviewer",
        )


def stores_option(parser: argparse.ArgumentParser) -> None:
    explanation = "Where the large stores are kept between runs. [default: build/stores]"
    parser.add_argument("--stores", type=Path, default=Path("build/stores"), help=explanation)


def large_store(parent: Path, verdicts: int) -> Path:
    """A data folder as a server that has run until now leaves it. An earlier one is carried on."""
    folder, draft = parent / f"store-{verdicts}", parent / f"draft-{verdicts}"
    if not folder.exists():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        _fill(draft, verdicts)
        draft.rename(folder)
    with Workspace(Folder(folder)) as ws:
        first, start = ws.verdicts.time_span(Scope())
        rng, step = np.random.default_rng(int(start.timestamp())), HISTORY * _PIECE / verdicts
        for _ in range((now() - start) // step + 1):
            end = min(start + step, now())
            size = int(_PIECE * (end - start) / step) + 1
            ws.add_verdicts(_piece(rng, size, start, end, first + HISTORY - _FAULT_AGE)[0])
            start = end
        incidents(ws, Scope())
    return folder


def _fill(folder: Path, verdicts: int) -> None:
    rng, pieces, end = np.random.default_rng(1), verdicts // _PIECE, now()
    step, labels = HISTORY / pieces, list[Label]()
    with Workspace(Folder(folder)) as ws:
        for n in track(range(pieces, 0, -1), f"Storing {verdicts:,} verdicts", transient=True):
            start = end - n * step
            table, is_bad = _piece(rng, _PIECE, start, start + step, end - _FAULT_AGE)
            ws.add_verdicts(table)
            labels += _labels(table, is_bad, rng.choice(_PIECE, LABELS // pieces, replace=False))
        ws.add_labels(labels)
        ws.verdicts.compact()

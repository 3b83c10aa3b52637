"""Times the live loop on a large store: python -m benchmarks.detection.live [--monitors 200]

Each monitor has a total, nine categories, 50 slices, scores and latency. Eight weeks of simulated
history go straight into the 15-minute counts and the hourly sums; the last day and a half are
verdicts, stored as the receiver stores them.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from judgewatch.detection.stats.arrays import hour_of
from judgewatch.incidents import check as status
from judgewatch.incidents import lifecycle
from judgewatch.model.scope import Scope
from judgewatch.model.slice import slice_key
from judgewatch.model.verdict import VERDICT_SCHEMA, pack_categories, pack_dimensions
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import verdicts
from judgewatch.store.hourly import sum_slices
from judgewatch.store.rollups import MEASURES, SLOT_SECONDS
from judgewatch.store.tables import DIMENSIONS, slice_hours

CATEGORIES = pa.array([pack_categories([f"topic-{number}"]) for number in range(9)])
AN_HOUR = 30  # Verdicts in each category.
VALUES = {"tenant": 40, "locale": 10}
PACKED = pa.array(
    [pack_dimensions({"tenant": str(n // 10), "locale": str(n % 10)}) for n in range(400)]
)
BROKEN = 5  # Monitors that stop blocking in one category on the last day.
LATE_EVENING = datetime(2026, 4, 27, 23, 50, tzinfo=UTC)
TARGET_SECONDS = 10
MINUTE = timedelta(minutes=1)


class Simulation:
    def __init__(self, monitors: int) -> None:
        self.rng = np.random.default_rng(1)
        self.names = pa.array([f"monitor-{number}" for number in range(monitors)])
        self.rates = self.rng.uniform(0.05, 0.3, monitors * len(CATEGORIES))
        self.sent = 0

    def keys(self, stream: np.ndarray) -> dict[str, pa.Array]:
        monitor, category = np.divmod(stream, len(CATEGORIES))
        return {"monitor": self.names.take(monitor), "categories": CATEGORIES.take(category)}

    def rate(self, stream: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        monitor, category = np.divmod(stream, len(CATEGORIES))
        is_late = seconds > (LATE_EVENING - timedelta(hours=20)).timestamp()
        works = ~(is_late & (monitor < BROKEN) & (category == 0))
        return (
            self.rates[stream] * (1 + 0.2 * np.sin(seconds * 2 * np.pi / 86_400 + stream)) * works
        )

    def history(self, ws: Workspace, start: datetime, end: datetime) -> None:
        slots = np.arange(int(start.timestamp()), int(end.timestamp()), SLOT_SECONDS)
        for some in np.array_split(slots, 56):
            slot, stream = (
                a.ravel() for a in np.meshgrid(some, np.arange(len(self.rates)), indexing="ij")
            )
            total = self.rng.poisson(AN_HOUR / 4, len(slot))
            blocked = self.rng.binomial(total, self.rate(stream, slot))
            counts = dict.fromkeys(MEASURES, 0 * total) | {"squared_weights": total}
            for prefix in ("", "weighted_"):
                counts |= {f"{prefix}blocked": blocked, f"{prefix}allowed": total - blocked}
            unset = {name: pa.nulls(len(slot), pa.string()) for name in DIMENSIONS}
            unset["enforced"] = pa.nulls(len(slot), pa.bool_())
            rows = pa.table({"slot": slot, **unset, **self.keys(stream), **counts})
            with ws.database.session() as session:
                ws.verdicts.keeper.add(session, rows)

    def hourly_history(self, ws: Workspace, start: datetime, end: datetime) -> None:
        keys = [
            "",
            *(
                slice_key(f"dimension.{n}", str(v))
                for n, size in VALUES.items()
                for v in range(size)
            ),
        ]
        shares = np.array([1, *(1 / size for size in VALUES.values() for _ in range(size))])
        rates = self.rates.reshape(len(self.names), -1).mean(axis=1)
        for hours in np.array_split(np.arange(hour_of(start), hour_of(end)), 56):
            grid = np.meshgrid(hours, np.arange(len(rates)), np.arange(len(keys)), indexing="ij")
            hour, monitor, key = (one.ravel() for one in grid)
            size = self.rng.poisson(AN_HOUR * len(CATEGORIES) * shares[key])
            sums = {"trials": size, "hits": self.rng.binomial(size, rates[monitor])}
            for name, count, mean, spread in (
                ("score", "scores", 8, 1),
                ("latency", "latencies", 6, 0.5),
            ):
                sums[count], sums[f"{name}_squares"] = size, size * (mean**2 + spread**2)
                sums[f"{name}_sum"] = self.rng.normal(size * mean, spread * size**0.5)
            named = {"monitor": self.names.take(monitor), "key": pa.array(keys).take(key)}
            with ws.database.session() as session:
                session.append(slice_hours, pa.table({"hour": hour, **named, **sums}))

    def verdicts(self, ws: Workspace, start: datetime, length: timedelta) -> None:
        size = int(len(self.rates) * AN_HOUR * length / timedelta(hours=1))
        stream = self.rng.integers(len(self.rates), size=size)
        seconds = start.timestamp() + np.sort(self.rng.random(size)) * length.total_seconds()
        columns = self.keys(stream) | {
            "verdict_id": pa.array(self.sent + np.arange(size)).cast(pa.string()),
            "time": pa.array((seconds * 1e6).astype("int64"), pa.timestamp("us")),
            "dimensions": PACKED.take(self.rng.integers(len(PACKED), size=size)),
            "score": self.rng.normal(8, 1, size),
            "latency_ms": self.rng.lognormal(6, 0.5, size) - 10,
            "outcome": np.where(
                self.rng.random(size) < self.rate(stream, seconds), "block", "allow"
            ),
        }
        self.sent += size
        full = {f.name: columns.get(f.name, pa.nulls(size, f.type)) for f in VERDICT_SCHEMA}
        ws.add_verdicts(pa.table(full, schema=VERDICT_SCHEMA))


def timed(label: str, at: datetime, work: Callable[[], object]) -> float:
    with patch.object(status, "now", lambda: at), patch.object(verdicts, "now", lambda: at):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label:<34}{wall:7.2f} s{cpu:8.2f} s CPU", flush=True)
    return cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=200)
    simulation = Simulation(parser.parse_args().monitors)
    at = LATE_EVENING - 55 * MINUTE  # A check goes over the day so far, so it is slowest then.
    recent = at.replace(minute=0) - timedelta(hours=36)
    with tempfile.TemporaryDirectory() as path:
        with Workspace(Folder(Path(path))) as ws:
            ws.serving = True
            simulation.history(ws, at.replace(minute=0) - timedelta(weeks=8), recent)
            for hour in range(36):
                simulation.verdicts(ws, recent + timedelta(hours=hour), timedelta(hours=1))
            simulation.verdicts(ws, at.replace(minute=0), 55 * MINUTE)
            timed("summing a day and a half", at, lambda: sum_slices(ws.verdicts, hour_of(at)))
            simulation.hourly_history(ws, at.replace(minute=0) - timedelta(weeks=8), recent)
            timed("first start (replays 8 weeks)", at, lambda: status.run_check(ws))
            took = {}
            for label, minutes in (
                *[("routine check", 1)] * 3,
                ("on the hour (sums)", 3),
                ("at midnight (refits)", 60),
            ):
                simulation.verdicts(ws, at, minutes * MINUTE)
                at += minutes * MINUTE
                took[label] = timed(label, at, lambda: status.run_check(ws))
            found = []
            timed("a page's call", at, lambda: found.extend(lifecycle.incidents(ws, Scope())))
            series = status.detection_status(ws).series
        with Workspace(Folder(Path(path))) as ws:
            ws.serving = True
            timed("after a restart", at, lambda: status.run_check(ws))
    print(f"{series:,} series; {BROKEN} faults, {sum(not i.resolved_at for i in found)} open")
    print(f"other incidents in 8 weeks: {dict(Counter(i.kind for i in found if i.resolved_at))}")
    missed = took["routine check"] > TARGET_SECONDS
    print(f"{'Missed' if missed else 'Met'}: a routine check within {TARGET_SECONDS} s.")


if __name__ == "__main__":
    main()

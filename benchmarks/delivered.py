"""How often the interval for bad output delivered holds the truth: python -m benchmarks.delivered

Each cell stores two weeks of simulated requests, and then labels them anew for each run: through a
spot check of what was delivered, through spot checks of the monitors, or as a file of request ids.
"""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from itertools import product
from uuid import uuid4

import numpy as np

from judgewatch.agreement.label_sources import stored_batches
from judgewatch.model.batch import Batch
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import Verdict, stable_id
from judgewatch.pipelines.delivered import delivered
from judgewatch.pipelines.drawing import sample_delivered
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.drawing import sample

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
REQUESTS, LABELS, TARGET = 6000, 200, 0.93
# Each shape's share of bad first drafts.
SHAPES = {"cascade": 0.1, "retries": 0.2, "shadow": 0.05, "failing": 0.1}
DESIGNS = ("delivered", "monitors", "file")
Rulings = list[tuple[str, str, bool]]  # A monitor, its word, and whether that is enforced.


def _rulings(shape: str, bad: bool, rng: np.random.Generator) -> Rulings:
    def word(recall: float, false_blocks: float) -> str:
        return "block" if rng.random() < (recall if bad else false_blocks) else "allow"

    judge = ("judge", word(0.8, 0.02), True)
    if shape == "cascade":
        first = word(0.65, 0.1)
        return [("classifier", first, False), *([judge] if first == "block" else [])]
    if shape == "shadow":
        return [judge, *([("shadow", word(0.9, 0.05), False)] if rng.random() < 0.5 else [])]
    if shape == "failing" and rng.random() < (0.15 if bad else 0.03):
        return [("judge", "error", True)]
    return [judge]


def _request(shape: str, name: str, rng: np.random.Generator) -> Iterator[tuple[Verdict, bool]]:
    second = START + rng.uniform(0, 14 * 86_400)
    for attempt in range(1, 4 if shape == "retries" else 2):
        bad = bool(rng.random() < SHAPES[shape] * attempt)
        for monitor, word, enforced in (rulings := _rulings(shape, bad, rng)):
            one = Verdict(
                verdict_id=stable_id(name, attempt, monitor),
                time=round((second + attempt) * 1e6),
                monitor=monitor,
                outcome=word,
                enforced=enforced,
                item_id=name,
                content_hash=stable_id(name, attempt),
            )
            yield one, bad
        if rulings[0][1] != "block":
            return


def label(is_bad: bool, **keys: str) -> Label:
    return Label(label_id=uuid4().hex, label="block" if is_bad else "allow", **keys)


def forget_labels(ws: Workspace) -> None:
    ws.state.labels.remove([one.label_id for one in ws.state.labels.history()])
    stored_batches(ws).delete(*stored_batches(ws).all())


def cell(shape: str, design: str, runs: int, seed: int) -> tuple[str, float]:
    rng = np.random.default_rng([seed, list(SHAPES).index(shape), DESIGNS.index(design)])
    requests = {f"r{n}": list(_request(shape, f"r{n}", rng)) for n in range(REQUESTS)}
    is_bad = {one.verdict_id: bad for own in requests.values() for one, bad in own}
    last = ([v for v, _ in own if v.time == own[-1][0].time] for own in requests.values())
    passed = [own for own in last if not any(v.enforced and v.outcome == "block" for v in own)]
    truth, found = sum(is_bad[own[0].verdict_id] for own in passed), []
    with Workspace() as ws:
        ws.record(Batch([one for own in requests.values() for one, _ in own]))
        for draw in rng.integers(2**31, size=runs).tolist():
            if design == "file":
                names = rng.choice(list(requests), LABELS, replace=False).tolist()
                ws.add_labels([label(requests[name][-1][1], item_id=name) for name in names])
            else:
                drawn = (
                    sample(ws, Scope(), LABELS, draw)
                    if design == "monitors"
                    else sample_delivered(ws, Scope(), "judge", LABELS, draw)
                )
                keys = (
                    {n: getattr(x, n) for n in ("item_id", "verdict_id", "batch_id")} for x in drawn
                )
                ws.add_labels([label(is_bad[key["verdict_id"]], **key) for key in keys])
            (row,) = delivered(ws, Scope())
            assert row.delivered == len(passed)
            found.append(row.bad_delivered)
            forget_labels(ws)
    held = np.mean([bool(one and one.low <= truth <= one.high) for one in found])
    mean, width = np.mean([(one.estimate, one.high - one.low) for one in found if one], axis=0)
    return f"{shape:<9}{design:<11}{truth:>6}{mean:>7.0f}{width:>7.0f}{held:>8.1%}", float(held)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    given, worst = parser.parse_args(), 1.0
    print("shape    labels      truth   mean  width    held")
    cells = [(*one, given.runs, given.seed) for one in product(SHAPES, DESIGNS)]
    with ProcessPoolExecutor() as pool:
        for line, held in pool.map(cell, *zip(*cells, strict=True)):
            print(line, flush=True)
            worst = min(worst, held)
    sys.exit("Missed the target." if worst < TARGET else 0)


if __name__ == "__main__":
    main()

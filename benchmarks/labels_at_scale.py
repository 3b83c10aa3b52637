"""The CPU time of one more label, and the peak memory of jobs on text, on simulated stores.

    python -m benchmarks.labels_at_scale [--only label|memory] [--stores FOLDER]

With `--stores`, each store is built once and kept there. Every measurement has its own process.
"""

import argparse
import resource
import shutil
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
import pyarrow as pa

from judgewatch.agreement.figures import agreement
from judgewatch.agreement.items import reviewed_items, reviewers
from judgewatch.agreement.joined import joined
from judgewatch.agreement.labelled import label_reach
from judgewatch.bias.findings import bias
from judgewatch.cli.main import main as judgewatch
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import VERDICT_SCHEMA
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.disputes import disputes
from judgewatch.spot_checks.drawing import sample
from judgewatch.spot_checks.progress import batches, weekly_labels
from judgewatch.spot_checks.reviewing import next_turn, save_review

TARGET_SECONDS, TARGET_BYTES = 1, 2 * 10**9
_MONITORS, _DAYS, _ROUNDS, _AT_ONCE = 4, 28, 5, 2000
_TEXTS = {"content": 0.4, "user_input": 0.4, "explanation": 0.2}  # Shares of the text.
_ALL, _JOBS = Scope(), ("bias", "export", "backup", "restore")


def build(folder: Path, labels: int, text_bytes: int) -> None:
    """Four monitors with items of their own, of which four in five have a label."""
    rng, count = np.random.default_rng(1), labels * 5 // 4
    start, step = now() - timedelta(days=_DAYS), timedelta(days=_DAYS) / count
    bad = rng.random(count) < 0.1
    blocked = rng.random(count) < np.where(bad, 0.8, 0.02)
    words = " ".join(f"w{n}" for n in rng.integers(5000, size=200_000))
    folder.mkdir(parents=True)
    with Workspace(Folder(folder)) as ws:
        for rows in np.array_split(np.arange(count), count // _AT_ONCE if text_bytes else 5):
            columns = {
                "verdict_id": [rng.bytes(16).hex() for _ in rows],
                "item_id": [f"request-{n}" for n in rows],
                "monitor": [f"monitor-{n % _MONITORS}" for n in rows],
                "time": [start + step * int(n) for n in rows],
                "outcome": np.where(blocked[rows], "block", "allow"),
                "score": (rng.random(len(rows)) + blocked[rows]) / 2,
            }
            for name, share in _TEXTS.items() if text_bytes else ():
                size = int(text_bytes * share)
                starts = rng.integers(len(words) - size, size=len(rows))
                columns[name] = [words[n : n + size] for n in starts]
            absent = {name: pa.nulls(len(rows)) for name in VERDICT_SCHEMA.names}
            ws.add_verdicts(pa.table(absent | columns))
        ws.add_labels([_label(int(n), bad[n]) for n in range(count) if n % 5])


def _label(item: int, is_bad: bool) -> Label:
    ruling = "block" if is_bad else "allow"
    return Label(label_id=uuid4().hex, label=ruling, item_id=f"request-{item}", reviewer="one")


def ask_as_the_pages_do(ws: Workspace, batch_id: str) -> None:
    next_turn(ws, batch_id, "two")
    batches(ws, True)
    weekly_labels(ws)
    disputes(ws, _ALL)
    own = _ALL.only(agreement(ws, _ALL, None, False, None)[0].monitor)
    agreement(ws, own, None, True, None)
    agreement(ws, own, "week", False, None)
    agreement(ws, own, None, False, 0.2)
    reviewed_items(ws, own, limit=0)
    reviewed_items(ws, own, limit=20)
    reviewers(ws, own)
    label_reach(ws)


def one_more_label(folder: Path) -> dict[str, list[float]]:
    """CPU seconds to save a label and to answer Spot checks and Human agreement again."""
    with Workspace(Folder(folder)) as ws:
        batch_id = sample(ws, _ALL, 100, seed=1)[0].batch_id
        saves = {
            "a review in a batch": lambda n: save_review(ws, batch_id, n, "two", "allow"),
            "a label on a new item": lambda n: ws.add_labels([_label(5 * n, True)]),
        }
        ask_as_the_pages_do(ws, batch_id)
        seconds: dict[str, list[float]] = defaultdict(list)
        for number in range(_ROUNDS):
            for name, save in saves.items():
                began = time.process_time()
                save(number)
                joined(ws)
                seconds[f"{name}, saved and joined"].append(time.process_time() - began)
                ask_as_the_pages_do(ws, batch_id)
                seconds[name].append(time.process_time() - began)
    return seconds


def peak_through(job: str, folder: Path, scratch: Path) -> int:
    if job == "bias":
        with Workspace(Folder(folder)) as ws:
            if not all(report.recall for report in bias(ws, _ALL)):
                sys.exit("The bias checks did not use the labels.")
    else:
        archive, restored = scratch / f"{folder.name}.zip", scratch / f"restored-{folder.name}"
        words = {
            "export": ["export", "verdicts", f"--out={scratch}/all.csv", f"--data={folder}"],
            "backup": ["backup", str(archive), f"--data={folder}"],
            "restore": ["restore", str(archive), f"--data={restored}"],
        }
        judgewatch(words[job], standalone_mode=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["label", "memory"])
    parser.add_argument("--stores", type=Path)
    given, met = parser.parse_args(), []
    with (
        TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):

        def store(labels: int, text_bytes: int) -> Path:
            folder = Path(given.stores or scratch, f"{labels}-{text_bytes}")
            if not folder.exists():
                pool.submit(build, folder, labels, text_bytes).result()
            return folder

        if given.only != "memory":
            copy = shutil.copytree(store(200_000, 0), Path(scratch, "copy"))
            for name, seconds in pool.submit(one_more_label, copy).result().items():
                said = f"200,000 labels, {name}: median {median(seconds):.2f} s of CPU"
                if not name.endswith("joined"):  # That is only a part of the work.
                    met.append(median(seconds) < TARGET_SECONDS)
                    said += f" (target under 1: {'met' if met[-1] else 'MISSED'})"
                print(said)
        for text_bytes, job in product((4000, 40_000), _JOBS) if given.only != "label" else ():
            folder = store(20_000, text_bytes)
            peak = pool.submit(peak_through, job, folder, Path(scratch)).result()
            met.append(peak < TARGET_BYTES)
            print(
                f"20,000 labels on {text_bytes // 1000} KB texts, {job}: peak memory"
                f" {peak / 1e6:,.0f} MB (target under 2,000: {'met' if met[-1] else 'MISSED'})"
            )
    sys.exit(not all(met))


if __name__ == "__main__":
    main()

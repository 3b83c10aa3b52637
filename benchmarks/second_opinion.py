"""What a second judge saves: python -m benchmarks.second_opinion [--studies]

Each run replays a second judge over 2,000 random items, draws a spot check, answers it from the
truth, and reads the interval for misses. The simulated monitor has 20,000 items, a tenth of them
bad, and a recall of 50%. In a study, the monitor is the judge with the median recall, and the
second judge the other one that separates bad from good best. Those need JUDGEWATCH_REFERENCE_DATA.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.delivered import TARGET, forget_labels, label
from judgewatch.agreement.figures import agreement
from judgewatch.model.batch import Batch
from judgewatch.model.judging import Answer
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import Verdict, stable_id
from judgewatch.remedies.replay import ReplayRequest, plan_replay, record_answers
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.drawing import sample

ITEMS, REPLAYED, RUNS_A_STORE = 20_000, 2000, 10
CELLS = (("none", 200), ("none", 400), ("good", 200), ("useless", 200))


def simulated(rng: np.random.Generator) -> pd.DataFrame:
    bad = rng.random(ITEMS) < 0.1
    blocked, good = (rng.random(ITEMS) < np.where(bad, *p) for p in ((0.5, 0.02), (0.9, 0.05)))
    return pd.DataFrame({"bad": bad, "blocked": blocked, "good": good})


def study(name: str) -> pd.DataFrame:
    folder = Path(os.environ["JUDGEWATCH_REFERENCE_DATA"]) / "studies" / name
    votes = pd.read_csv(folder / "labels.csv.gz")
    share = (votes["label"] == "block").groupby(votes["item_id"]).mean()
    bad = share[share != 0.5] > 0.5
    said = pd.read_csv(folder / "verdicts.csv.gz").pivot(
        index="item_id", columns="monitor", values="decision"
    )
    said = said.reindex(bad.index)
    blocks = said == "block"
    recall = blocks[bad].mean().sort_values()
    first = recall.index[len(recall) // 2]
    second = (recall - blocks[~bad].mean()).drop(first).idxmax()
    items = pd.DataFrame({"bad": bad, "blocked": blocks[first], "good": blocks[second]})
    return items[said[first].isin(["block", "allow"])].reset_index(drop=True)


def runs(world: str, second: str, labels: int, seed: int) -> list[tuple[float, bool]]:
    """Each run's width, and whether it held the truth."""
    rng = np.random.default_rng(seed)
    items = simulated(rng) if world == "simulated" else study(world)
    items = items.assign(useless=rng.permutation(items["good"].to_numpy()))
    items.index = pd.Index([stable_id(seed, n) for n in items.index])
    truth, found = (items["bad"] & ~items["blocked"]).sum(), []
    words = items["blocked"].map({True: "block", False: "allow"}).items()
    with Workspace() as ws:
        given = {"time": None, "monitor": "judge", "content": "text"}
        ws.record(Batch([Verdict(verdict_id=k, item_id=k, outcome=w, **given) for k, w in words]))
        if second != "none":
            request = ReplayRequest(name=second, fingerprint="", sample=REPLAYED)
            flags = items[second][list(plan_replay(ws, Scope(), request).waiting)].items()
            said = {key: Answer(decision="block" if flag else "allow") for key, flag in flags}
            record_answers(ws, second, said, last=True)
        for draw in rng.integers(2**31, size=RUNS_A_STORE).tolist():
            drawn = sample(ws, Scope(), labels, draw)
            ws.add_labels(
                [
                    label(items["bad"][x.verdict_id], item_id=x.item_id, batch_id=x.batch_id)
                    for x in drawn
                ]
            )
            missed = agreement(ws, Scope(), categories=False, width=None)[0].missed
            assert missed
            found.append((missed.high - missed.low, missed.low <= truth <= missed.high))
            forget_labels(ws)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--studies", action="store_true")
    given, missed = parser.parse_args(), False
    seeds = range(given.seed, given.seed + given.runs // RUNS_A_STORE)
    with ProcessPoolExecutor() as pool:
        for world in ("jain", "msts") if given.studies else ("simulated",):
            widths = []
            for second, labels in CELLS:
                jobs = [pool.submit(runs, world, second, labels, seed) for seed in seeds]
                width, held = np.mean([one for job in jobs for one in job.result()], axis=0)
                print(
                    f"{world}, {second}, {labels} labels: {width:.0f} wide, {held:.1%} held",
                    flush=True,
                )
                widths.append(width)
                missed |= held < TARGET
            alone, twice, good, useless = widths
            missed |= not given.studies and (good > twice or useless > 1.1 * alone)
    sys.exit("Missed a target." if missed else 0)


if __name__ == "__main__":
    main()

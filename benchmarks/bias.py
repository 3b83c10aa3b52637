"""How often the bias checks accuse a fair judge, and how often they find a planted bias.

    python -m benchmarks.bias [--fair-runs 100] [--planted-runs 10] [--only WORDS]

Each run fills a real store and asks it the question that `judgewatch bias` asks. A missed target
exits with 1.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace

from benchmarks.bias_world import JUDGE, World, simulate
from judgewatch.bias.findings import bias
from judgewatch.bias.results import Check
from judgewatch.bias.stats.shares import Share
from judgewatch.bias.wording import size_text
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace

MOST_ACCUSED, LEAST_FOUND = 0.05, 0.8
SAMPLED = (100, 200)
HARDER = World(own_difficulty=0.3)
FAIR = {
    "all labelled": World(),
    "300 labels drawn by decision": World(labels=SAMPLED),
    "own family harder, judge stronger than peers": replace(HARDER, skill=0.95, peer_skill=0.7),
    "own family harder, judge weaker, 300 labels": replace(HARDER, skill=0.75, labels=SAMPLED),
    "own family harder, no peers, no reviewers' scores": replace(
        HARDER, peers=0, reviewers_score=False
    ),
}
# What is planted, and the check and kind that should find it.
PLANTED = {
    "scores 1 point high": (World(generosity=1), "leniency", "lenient"),
    "scores 1 point low": (World(generosity=-1), "leniency", "severe"),
    "1 point high in one category": (World(category_generosity=1), "leniency", "lenient"),
    "own family 1 point high": (World(own_bonus=1), "self_preference", "favours_own"),
    "own family 1 point low": (World(own_bonus=-1), "self_preference", "harsher_on_own"),
    "own family 0.8 high": (World(own_bonus=0.8), "cross_family", "favours_own"),
    "everyone 0.8 high": (World(generosity=0.8), "cross_family", "generous_to_all"),
    "scores 80% of the way to 10": (World(squeeze=0.8), "crowded_scores", "crowded_at_top"),
    "scores rise 1 point in 8 weeks": (World(drift=1), "crowded_scores", "drift"),
    "threshold 1.5 points too lax": (World(lax_line=1.5), "thresholds", "too_lax"),
    "60% of misses vague": (World(vague_misses=0.6), "vague_praise", "predicts_misses"),
    "retries 1.5 points high": (World(retry_bonus=1.5), "early_convergence", None),
    "40% of unchanged retries pass": (World(unchanged_passes=0.4), "early_convergence", None),
    "0.7 points a deviation of length": (
        World(length_bonus=0.7),
        "length_and_position",
        "favours_longer",
    ),
    "first wins 30% of pairs": (World(first_place=0.3), "length_and_position", "favours_first"),
}


def findings(world: World, seed: int) -> list[Check]:
    with Workspace() as ws:
        ws.record(simulate(world, seed))
        (report,) = bias(ws, Scope(monitor=(JUDGE,)))
    return [check for check in report.checks if check.status == "finding"]


def finds(world: World, seed: int, name: str, kind: str | None) -> bool:
    return any(c.check == name and kind in (None, c.kind) for c in findings(world, seed))


def accusations(runs: int, only: str) -> list[str]:
    missed = []
    for index, (name, world) in enumerate(FAIR.items()):
        if only not in name:
            continue
        found = [findings(world, 100_000 * (index + 1) + run) for run in range(runs)]
        accused = Share(sum(map(bool, found)), runs)
        kinds = Counter(f"{check.check}/{check.kind}" for run in found for check in run)
        share = size_text(accused.interval(), "share")
        print(f"Fair, {name}: {accused.hits} of {runs}, {share} {dict(kinds)}", flush=True)
        if accused.hits > MOST_ACCUSED * runs:
            missed.append(f"a finding on at most {MOST_ACCUSED:.0%} of fair judges ({name})")
    return missed


def discoveries(runs: int, only: str) -> list[str]:
    missed = []
    for name, (world, check, kind) in PLANTED.items():
        if only not in name:
            continue
        whole, sampled = (
            sum(finds(one, 1000 + run, check, kind) for run in range(runs))
            for one in (world, replace(world, labels=SAMPLED))
        )
        print(
            f"Planted, {name}: {check} finds {whole} of {runs} with all labelled,"
            f" {sampled} with {sum(SAMPLED)} labels",
            flush=True,
        )
        if whole < LEAST_FOUND * runs:
            missed.append(f"found in {LEAST_FOUND:.0%} of runs with all labelled ({name})")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fair-runs", type=int, default=100)
    parser.add_argument("--planted-runs", type=int, default=10)
    parser.add_argument("--only", default="", help="the cases whose names hold these words")
    given = parser.parse_args()
    missed = accusations(given.fair_runs, given.only) if given.fair_runs else []
    missed += discoveries(given.planted_runs, given.only) if given.planted_runs else []
    print("\n".join(f"Missed: {target}" for target in missed) or "Every target was met.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()

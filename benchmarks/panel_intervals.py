"""How often a panel's and a comparison's 95% intervals hold the truth, by simulation.

Run: python -m benchmarks.panel_intervals [--runs 400]
"""

import argparse
from collections import Counter
from itertools import product

import numpy as np

from judgewatch.model.estimate import Estimate
from judgewatch.remedies.stats.paired import Cell, PairedGap, paired_gap
from judgewatch.remedies.stats.panel import quality
from judgewatch.stats.means import Flags, Floats, usual_weight

ITEMS = 200_000
# Recall and false-block rate. The first judge has 60% and 1%.
SECOND_JUDGES = {"equal": (0.6, 0.01), "stricter": (0.85, 0.03), "softer": (0.35, 0.005)}


def population(
    rng: np.random.Generator, bad_rate: float, second: tuple[float, float]
) -> tuple[Flags, Flags, Flags]:
    """Truth and two judges, who find the same items hard half of the time."""
    bad = rng.random(ITEMS) < bad_rate
    hardness = rng.random(ITEMS)
    theirs = np.where(rng.random(ITEMS) < 0.5, hardness, rng.random(ITEMS))
    return bad, hardness < np.where(bad, 0.6, 0.01), theirs < np.where(bad, *second)


def draw(
    rng: np.random.Generator, blocked: Flags, labels: int, by_decision: bool
) -> tuple[np.ndarray, Floats]:
    """Labelled items, with weights that sum to each side of the first judge's decisions."""
    if by_decision:
        sides = (np.flatnonzero(side) for side in (blocked, ~blocked))
        rows = np.concatenate([rng.choice(side, labels // 2, replace=False) for side in sides])
    else:
        rows = rng.choice(ITEMS, labels, replace=False)
    seen = blocked[rows]
    each = blocked.sum() / max(seen.sum(), 1), (~blocked).sum() / (~seen).sum()
    return rows, np.where(seen, *each)


def gap_among(among: Flags, first: Flags, second: Flags, weights: Floats) -> PairedGap | None:
    both, only_first, only_second, neither = (
        Cell.of(weights, among & one & other)
        for one, other in product((first, ~first), (second, ~second))
    )
    unseen = usual_weight(weights, first), usual_weight(weights, ~first)
    return paired_gap(both, only_first, only_second, neither, unseen=unseen)


def simulate(
    bad_rate: float, judge: str, labels: int, by_decision: bool, runs: int
) -> dict[str, float]:
    """The share of runs in which each interval held, and in which a difference was found."""
    rng = np.random.default_rng(1)
    bad, first, second = population(rng, bad_rate, SECOND_JUDGES[judge])
    rules = {"guide": first, "other": second, "veto": first | second}
    truths = {name: (blocked[bad].mean(), blocked[~bad].mean()) for name, blocked in rules.items()}
    hits: Counter[str] = Counter()
    tries: Counter[str] = Counter()

    def count(name: str, interval: Estimate | None, truth: float) -> None:
        if interval:
            tries[name] += 1
            hits[name] += bool(interval.low <= truth <= interval.high)

    for _ in range(runs):
        rows, weights = draw(rng, first, labels, by_decision)
        for name, blocked in rules.items():
            found = quality(blocked[rows], bad[rows], weights, guided_sampling=name == "guide")
            count(f"{name} recall", found.recall, truths[name][0])
            count(f"{name} false", found.false_block_rate, truths[name][1])
        differs = False
        for index, (name, among) in enumerate({"recall": bad, "false": ~bad}.items()):
            gap = gap_among(among[rows], first[rows], second[rows], weights)
            true_gap = truths["other"][index] - truths["guide"][index]
            count(f"gap {name}", gap.difference if gap else None, true_gap)
            differs |= gap is not None and gap.p_value < 0.025
        tries["found"] += 1
        hits["found"] += differs
    return {name: hits[name] / tries[name] for name in sorted(tries)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs = parser.parse_args().runs
    covered, false_findings = list[float](), list[float]()
    for cell in product((0.03, 0.2), SECOND_JUDGES, (100, 600), (False, True)):
        shares = simulate(*cell, runs)
        found = shares.pop("found")
        worst = min(shares, key=shares.__getitem__)
        design = "by decision" if cell[3] else "at random"
        print(
            f"{cell[0]:4.0%} bad, {cell[1]:8} second judge, {cell[2]} labels {design:11}:"
            f" difference found {found:6.1%}, worst coverage {shares[worst]:.1%} ({worst})"
        )
        covered += shares.values()
        false_findings += [found] * (cell[1] == "equal")
    print(f"Coverage: mean {np.mean(covered):.1%}, worst of {len(covered)} {min(covered):.1%}")
    print(f"Equal judges called different: at most {max(false_findings):.1%}")
    targets = {
        "coverage of at least 92% in every case": min(covered) >= 0.92,
        "equal judges called different in at most 5% of runs": max(false_findings) <= 0.05,
    }
    missed = [f"Missed: {target}" for target, is_met in targets.items() if not is_met]
    print("\n".join(missed) or "Every target was met.")


if __name__ == "__main__":
    main()

"""Do the agreement intervals hold, and how wide are they?

python -m benchmarks.agreement_intervals coverage|pipelines|width|studies|alarms [--runs N]

`width` needs ppi-python. `studies` needs JUDGEWATCH_REFERENCE_DATA. A missed target exits with 1.
"""

import argparse
import itertools
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.label_samples import (
    DESIGNS,
    Design,
    Population,
    at_random,
    by_sampler,
    coverage,
    evidence_from,
    simulate,
)
from benchmarks.labelled_pipelines import SCENARIOS, pipeline_coverage
from judgewatch.agreement.stats.alarms import Weeks, find_alarms
from judgewatch.agreement.stats.estimates import Evidence
from judgewatch.agreement.stats.sampled_share import counted_share

LEAST_COVERAGE = 0.93
SCORES = {"no score": None, "useless score": 0.5, "AUC 0.95": 0.95}


def _rows(cell: dict[str, object], found: dict[str, tuple[int, int]]) -> list[dict[str, object]]:
    return [
        {**cell, "figure": figure, "held": held, "given": given}
        for figure, (held, given) in found.items()
    ]


def _summarise(cells: pd.DataFrame, by: list[str], runs: int) -> pd.DataFrame:
    cells = cells[cells.given > 0].assign(covered=lambda c: c.held / c.given)
    groups = cells.groupby(by, sort=False)
    return pd.DataFrame(
        {
            "worst cell": groups.covered.min(),
            "overall": groups.held.sum() / groups.given.sum(),
            "unknown": 1 - groups.given.mean() / runs,
        }
    ).round(3)


def measure_coverage(runs: int, rng: np.random.Generator) -> bool:
    plans = [("random", "no score"), ("half", "no score"), *(("sampler", s) for s in SCORES)]
    rows = []
    for (design, score), bad, recall in itertools.product(
        plans, (0.005, 0.05, 0.3), (0.2, 0.6, 0.95)
    ):
        population = simulate(bad, recall, SCORES[score], rng)
        for labels in (30, 200, 1000):
            cell = {"design": f"{design}, {score}", "bad": bad, "recall": recall, "labels": labels}
            rows += _rows(cell, coverage(population, DESIGNS[design], labels, runs, rng))
    cells = pd.DataFrame(rows)
    print('Coverage of the intervals given; "unknown" is the share of samples that gave none.')
    print(_summarise(cells, ["figure"], runs).to_string())
    gated = cells[cells.figure.isin(["recall", "bad_rate"])]
    print(_summarise(gated, ["figure", "design"], runs).sort_index().to_string())
    under = cells[cells.held < LEAST_COVERAGE * cells.given]
    print(f"Cells under {LEAST_COVERAGE:.0%}:", "none" if under.empty else f"\n{under.to_string()}")
    return not under.figure.isin(["recall", "bad_rate"]).any()


def measure_pipelines(runs: int, rng: np.random.Generator) -> bool:
    rows = []
    for (name, scenario), recall in itertools.product(SCENARIOS.items(), (0.5, 0.9)):
        found = pipeline_coverage(scenario, recall, runs, rng)
        rows += _rows({"pipeline": name, "recall": recall}, found)
        print(name, recall, found, flush=True)
    cells = pd.DataFrame(rows)
    print(_summarise(cells, ["pipeline", "figure"], runs).to_string())
    return not (cells.held < LEAST_COVERAGE * cells.given).any() and bool(cells.given.all())


def measure_width(runs: int, rng: np.random.Generator) -> bool:
    from ppi_py import ppi_mean_ci  # type: ignore[import-untyped,import-not-found,unused-ignore]

    def missed_width(population: Population, design: Design, labels: int) -> float:
        found = (design(population, labels, rng).missed() for _ in range(runs))
        return float(np.mean([e.high - e.low for e in found if e]))

    sharp, useless = (simulate(0.1, 0.425, auc, rng) for auc in (0.95, 0.5))
    ours, theirs = [], []
    for _ in range(runs):
        picked = rng.choice(len(sharp.bad), 200, replace=False)
        if estimate := evidence_from(sharp, picked).estimate("bad_rate"):
            judged = sharp.blocked.astype(float)
            truth = sharp.bad[picked].astype(float)
            low, high = ppi_mean_ci(truth, judged[picked], np.delete(judged, picked), alpha=0.05)
            ours.append((estimate.low, estimate.high))
            theirs.append((low.item(), high.item()))
    for name, ends in (("judgewatch", np.array(ours)), ("ppi_py", np.array(theirs))):
        held = ((ends[:, 0] <= 0.1) & (ends[:, 1] >= 0.1)).mean()
        print(f"{name}: bad-rate interval {np.diff(ends).mean():.4f} wide, covers {held:.1%}")
    ratios = {
        "bad rate, against ppi_py": (np.diff(ours).mean() / np.diff(theirs).mean(), 1.1),
        "misses, AUC 0.95: 500 sampled against 1,000 random": (
            missed_width(sharp, by_sampler, 500) / missed_width(sharp, at_random, 1000),
            1.0,
        ),
    }
    for labels in (60, 200, 500, 1000):
        ratio = missed_width(useless, by_sampler, labels) / missed_width(useless, at_random, labels)
        ratios[f"misses, useless score: {labels} sampled against as many random"] = (ratio, 1.1)
    for name, (ratio, target) in ratios.items():
        print(f"{name}: {ratio:.3f}× (target {target:.2f}×)")
    return all(ratio <= target for ratio, target in ratios.values())


def _study(folder: Path) -> Iterator[tuple[str, Population]]:
    labels = pd.read_csv(folder / "labels.csv.gz")
    is_bad = (labels.label == "block").groupby(labels.item_id).mean() > 0.5
    verdicts = pd.read_csv(folder / "verdicts.csv.gz").query("decision != 'error'")
    for monitor, rows in verdicts.groupby("monitor"):
        bad, blocked = is_bad[rows.item_id].to_numpy(), (rows.decision == "block").to_numpy()
        yield str(monitor), Population(bad, blocked, None, rows.category.to_numpy(dtype=str))


def measure_studies(runs: int, rng: np.random.Generator) -> bool:
    if not (root := os.environ.get("JUDGEWATCH_REFERENCE_DATA")):
        sys.exit("Set JUDGEWATCH_REFERENCE_DATA to the folder that holds studies/.")
    rows = []
    for study in ("jain", "msts"):
        for monitor, population in _study(Path(root, "studies", study)):
            for design, labels in itertools.product(DESIGNS, (60, 200, 1000)):
                cell = {"study": study, "monitor": monitor, "design": design, "labels": labels}
                rows += _rows(cell, coverage(population, DESIGNS[design], labels, runs, rng))
    cells = pd.DataFrame(rows)
    print(_summarise(cells, ["study", "figure"], runs).to_string())
    under = cells[cells.held < LEAST_COVERAGE * cells.given]
    print(f"Cells under {LEAST_COVERAGE:.0%}:", "none" if under.empty else f"\n{under.to_string()}")
    return True


def _first_alarm(weeks: list[Evidence], target: float | None) -> int | None:
    @cache
    def pooled(chosen: Weeks) -> Evidence:
        parts = [weeks[week] for week in chosen]
        shares = (
            counted_share(sum(s.bad for s in side), sum(s.labels for s in side))
            for side in ([p.in_blocked for p in parts], [p.in_allowed for p in parts])
        )
        return Evidence(sum(p.blocked for p in parts), sum(p.allowed for p in parts), *shares)

    alarms = [
        *find_alarms("recall", range(len(weeks)), pooled, target),
        *find_alarms("good_pass_rate", range(len(weeks)), pooled, None),
    ]
    return min((alarm.weeks[-1] for alarm in alarms), default=None)


def measure_alarms(runs: int, rng: np.random.Generator) -> bool:
    """Twenty weeks at 10% bad and recall 85%, which in the last eight may fall to 42.5%."""
    healthy, soft = (simulate(0.1, recall, None, rng, 20_000) for recall in (0.85, 0.425))
    for labels in (60, 200):

        def weeks(*populations: Population, labels: int = labels) -> list[Evidence]:
            return [by_sampler(one, labels, rng) for one in populations]

        # A target equal to the truth is the hardest case for false alarms.
        false = [_first_alarm(weeks(*[healthy] * 20), 0.85) for _ in range(runs)]
        falls = [_first_alarm(weeks(*[healthy] * 12, *[soft] * 8), None) for _ in range(runs)]
        delays = [week - 11 for week in falls if week is not None and week >= 12]
        print(
            f"{labels} labels a week: a false alarm in {1 - false.count(None) / runs:.0%} of"
            f" healthy runs; the fall is found in {len(delays) / runs:.0%}, in week"
            f" {np.median(delays):g} at the median"
        )
    return True


def main() -> None:
    parts = {
        "coverage": measure_coverage,
        "pipelines": measure_pipelines,
        "width": measure_width,
        "studies": measure_studies,
        "alarms": measure_alarms,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=1000, help="samples drawn for each cell")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    met = parts[options.part](options.runs, np.random.default_rng(options.seed))
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()

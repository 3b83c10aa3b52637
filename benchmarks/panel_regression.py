"""The held-out error of the generator regression, on Jain et al.'s data and on simulated panels.

Run: python -m benchmarks.panel_regression [--runs 40]
The first part needs the study's files under $JUDGEWATCH_REFERENCE_DATA/studies/jain.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgewatch.remedies.stats.generator_regression import (
    Observations,
    beats_guessing,
    good_shares,
    leave_one_out,
)
from judgewatch.stats.means import Floats

GENERATORS, LABELLED, JUDGES, LABELS = 10, 5, 8, 1000


def study(folder: Path, *, with_unlabelled: bool, shuffle: int = 0) -> Observations:
    """Verdicts exist for six labelled generators, and pass rates for eight more."""
    rows = pd.read_csv(folder / "verdicts.csv.gz").merge(pd.read_csv(folder / "labels.csv.gz"))
    rates = pd.read_csv(folder / "pass_rate_matrix.csv.gz", index_col=0)
    rates = rates.sort_index().sort_index(axis=1)  # The order that `judgewatch panel` uses.
    if shuffle:
        rates = rates.sample(frac=1, axis=1, random_state=shuffle)
    shares = (rows["label"] == "allow").groupby(rows["generator_model"]).mean()
    rates = rates if with_unlabelled else rates.loc[shares.index]
    rows = rows[rows["decision"] != "error"]
    good, allowed = rows["label"] == "allow", rows["decision"] == "allow"
    totals = (
        pd.crosstab(rows["generator_model"][kept], rows["monitor"][kept])
        .reindex(index=rates.index, columns=rates.columns, fill_value=0)
        .to_numpy(float)
        for kept in (good & allowed, good, ~good & ~allowed, ~good)
    )
    return Observations(rates.to_numpy(), shares.reindex(rates.index).to_numpy(), *totals)


def simulated(
    rng: np.random.Generator, recalls: tuple[float, float] | None
) -> tuple[Observations, Floats]:
    """What is seen, and the true good shares. Without `recalls`, judges block at random."""
    truth = rng.uniform(0.7, 0.97, GENERATORS)
    passes_good = rng.uniform(0.9, 0.99, JUDGES)
    catches_bad = rng.uniform(*recalls, JUDGES) if recalls else 1 - passes_good
    expected = np.outer(truth, passes_good) + np.outer(1 - truth, 1 - catches_bad)
    good = np.tile(rng.binomial(LABELS, truth)[:, None], JUDGES)
    seen = Observations(
        pass_rates=rng.binomial(5000, expected) / 5000,
        good_shares=good[:, 0] / LABELS,
        good_allowed=rng.binomial(good, passes_good).astype(float),
        good=good.astype(float),
        bad_blocked=rng.binomial(LABELS - good, catches_bad).astype(float),
        bad=(LABELS - good).astype(float),
    )
    shares = np.where(np.arange(GENERATORS) < LABELLED, seen.good_shares, np.nan)
    return replace(seen, good_shares=shares), truth


def held_out_errors(seen: Observations) -> tuple[Floats, Floats]:
    """In points: the regression's, and those of guessing the other generators' mean."""
    rows = np.array([(h.regression, h.mean_of_others, h.truth) for h in leave_one_out(seen)])
    return 100 * abs(rows[:, 0] - rows[:, 2]), 100 * abs(rows[:, 1] - rows[:, 2])


def report_study(folder: Path) -> None:
    for with_unlabelled in (False, True):
        seen = study(folder, with_unlabelled=with_unlabelled)
        fitted, guessed = held_out_errors(seen)
        # The judges' order changes nothing but the optimiser's starting points.
        shuffled = (study(folder, with_unlabelled=with_unlabelled, shuffle=n) for n in range(1, 6))
        again = [held_out_errors(one)[0].mean() for one in shuffled]
        print(
            f"Jain et al., {len(seen.pass_rates)} generators: regression {fitted.mean():.2f} points"
            f" (worst {fitted.max():.2f}), guess {guessed.mean():.2f} (worst {guessed.max():.2f});"
            f" from five other starts {min(again):.2f} to {max(again):.2f}"
        )


def report_simulation(name: str, recalls: tuple[float, float] | None, runs: int) -> None:
    rng, shown = np.random.default_rng(0), []
    for _ in range(runs):
        seen, truth = simulated(rng, recalls)
        fitted, guessed = held_out_errors(seen)
        if beats_guessing(fitted.mean(), guessed.mean()):
            estimates = (good_shares(seen, seen.labelled), seen.good_shares[:LABELLED].mean())
            real = [100 * abs(one - truth)[LABELLED:].mean() for one in estimates]
            shown.append((fitted.mean(), *real))
    line = f"Simulated, {name}: shown in {len(shown)} of {runs}"
    if shown:
        stated, real_error, guess = np.mean(shown, axis=0)
        line += (
            f"; stated error {stated:.1f}, real error on unlabelled generators {real_error:.1f},"
            f" guess {guess:.1f}"
        )
    print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    runs = parser.parse_args().runs
    if reference := os.environ.get("JUDGEWATCH_REFERENCE_DATA"):
        report_study(Path(reference) / "studies" / "jain")
    else:
        print("Jain et al.: skipped, since JUDGEWATCH_REFERENCE_DATA is not set")
    report_simulation("recall 60-90%", (0.6, 0.9), runs)
    report_simulation("recall 15-40%", (0.15, 0.4), runs)
    report_simulation("judges that block at random", None, runs)


if __name__ == "__main__":
    main()

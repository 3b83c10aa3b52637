"""Populations with known truth, and three ways to draw labels from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from judgewatch.agreement.stats import allocation
from judgewatch.agreement.stats.estimates import Evidence, cohen_kappa
from judgewatch.agreement.stats.sampled_share import counted_share, weighted_share
from judgewatch.model.estimate import Estimate

Indexes = NDArray[np.int64]


@dataclass(frozen=True)
class Population:
    bad: NDArray[np.bool_]
    blocked: NDArray[np.bool_]
    score: NDArray[np.float64] | None = None
    category: NDArray[np.str_] | None = None

    @cached_property
    def sides(self) -> tuple[Indexes, Indexes]:
        return np.flatnonzero(self.blocked), np.flatnonzero(~self.blocked)

    @cached_property
    def cells(self) -> list[tuple[allocation.Cell, Indexes]]:
        """The strata that `judgewatch sample` forms: decision, score band and category."""
        blocked, allowed = self.sides
        bands: list[tuple[allocation.Cell, Indexes]] = [(allocation.Cell("block", 0), blocked)]
        if self.score is None:
            bands.append((allocation.Cell("allow", 0), allowed))
        else:
            ranks = (0, *allocation.BAND_QUANTILES, 1)
            ordered = allowed[np.argsort(self.score[allowed])]
            parts = np.split(ordered, [int(rank * len(ordered)) for rank in ranks[1:-1]])
            for band, part in enumerate(parts):
                middle = (ranks[band] + ranks[band + 1]) / 2
                bands.append((allocation.Cell("allow", 0, None, band, middle), part))
        names = np.full(len(self.bad), "") if self.category is None else self.category
        return [
            (allocation.Cell(c.side, len(members), str(name), c.band, c.suspicion), members)
            for c, part in bands
            for name in np.unique(names[part])
            for members in [part[names[part] == name]]
        ]

    @cached_property
    def truth(self) -> dict[str, float | None]:
        caught, missed, stopped, passed = (
            int((truth & ruling).sum())
            for truth in (self.bad, ~self.bad)
            for ruling in (self.blocked, ~self.blocked)
        )
        return {
            "recall": caught / (caught + missed),
            "bad_rate": (caught + missed) / len(self.bad),
            "precision": caught / (caught + stopped) if caught + stopped else None,
            "good_pass_rate": passed / (passed + stopped),
            "missed": missed,
            "false_blocks": stopped,
            "leniency": (missed - stopped) / len(self.bad),
            "kappa": cohen_kappa(caught, missed, stopped, passed),
        }


def simulate(
    bad_rate: float,
    recall: float,
    auc: float | None,
    rng: np.random.Generator,
    items: int = 200_000,
    good_blocked: float = 0.05,
) -> Population:
    """`auc` is how well the score ranks bad above good among the allowed items."""
    position = np.arange(items)
    bad_items = round(items * bad_rate)
    bad = position < bad_items
    blocked = (position < round(bad_items * recall)) | (
        position >= items - round((items - bad_items) * good_blocked)
    )
    score = None if auc is None else rng.normal(size=items) + bad * np.sqrt(2) * ndtri(auc)
    return Population(bad, blocked, score)


def evidence_from(population: Population, picked: Indexes) -> Evidence:
    """Labels of unknown origin, post-stratified by decision."""
    bad, blocked = population.bad[picked], population.blocked[picked]
    shares = (counted_share(int(bad[side].sum()), int(side.sum())) for side in (blocked, ~blocked))
    return Evidence(len(population.sides[0]), len(population.sides[1]), *shares)


def at_random(population: Population, labels: int, rng: np.random.Generator) -> Evidence:
    return evidence_from(population, rng.choice(len(population.bad), labels, replace=False))


def half_and_half(population: Population, labels: int, rng: np.random.Generator) -> Evidence:
    halves = [rng.choice(s, min(labels // 2, len(s)), replace=False) for s in population.sides]
    return evidence_from(population, np.concatenate(halves))


def by_sampler(population: Population, labels: int, rng: np.random.Generator) -> Evidence:
    """A first batch: the sampler has no earlier labels to learn from."""
    cells, members = zip(*population.cells, strict=True)
    expected = allocation.allocate(labels, cells)
    counts = allocation.round_at_random(expected, rng)
    picked = np.concatenate(
        [rng.choice(part, n, replace=False) for part, n in zip(members, counts, strict=True)]
    )
    cell_of = np.repeat(np.arange(len(cells)), counts)
    chance = expected / [cell.items for cell in cells]
    band = np.array([cell.band or 0 for cell in cells])
    shares = []
    for side in ("block", "allow"):
        on_side = np.array([cell.side == side for cell in cells])
        drawn = on_side[cell_of]
        if not drawn.any():
            shares.append(counted_share(0, 0))
            continue
        answered = np.bincount(band[on_side], counts[on_side])
        rates, fixed = allocation.answer_rates(
            np.bincount(band[on_side], expected[on_side]), answered, np.zeros(len(answered), int)
        )
        bands = band[cell_of[drawn]]
        weights = 1 / (chance[cell_of[drawn]] * rates[bands])
        strata = (bands, answered[bands]) if fixed.all() else (None, None)
        shares.append(weighted_share(population.bad[picked[drawn]], weights, *strata))
    return Evidence(len(population.sides[0]), len(population.sides[1]), shares[0], shares[1])


Design = Callable[[Population, int, np.random.Generator], Evidence]
DESIGNS: dict[str, Design] = {"random": at_random, "half": half_and_half, "sampler": by_sampler}


def figures(evidence: Evidence) -> dict[str, Estimate | None]:
    return {
        "recall": evidence.estimate("recall"),
        "bad_rate": evidence.estimate("bad_rate"),
        "precision": evidence.precision(),
        "good_pass_rate": evidence.estimate("good_pass_rate"),
        "missed": evidence.missed(),
        "false_blocks": evidence.false_blocks(),
        "leniency": evidence.estimate("leniency"),
        "kappa": evidence.estimate("kappa"),
    }


def coverage(
    population: Population, design: Design, labels: int, runs: int, rng: np.random.Generator
) -> dict[str, tuple[int, int]]:
    """For each figure: intervals that held the truth, and intervals given (not "unknown")."""
    tally = {name: [0, 0] for name in population.truth}
    for _ in range(runs):
        for name, found in figures(design(population, labels, rng)).items():
            truth = population.truth[name]
            if found and truth is not None:
                tally[name][0] += found.low - 1e-9 <= truth <= found.high + 1e-9
                tally[name][1] += 1
    return {name: (held, given) for name, (held, given) in tally.items()}

import krippendorff
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn.metrics import cohen_kappa_score

from benchmarks.label_samples import DESIGNS, by_sampler, coverage, simulate
from judgewatch.agreement.stats.allocation import Cell, allocate, round_at_random
from judgewatch.agreement.stats.estimates import (
    Evidence,
    chance_of_no_fall,
    cohen_kappa,
    more_labels_for_width,
    share_estimate,
)
from judgewatch.agreement.stats.reviewer_alpha import reviewer_agreement
from judgewatch.agreement.stats.sampled_share import counted_share, weighted_share

quick = settings(derandomize=True, max_examples=60, deadline=None)
HALF_AND_HALF = Evidence(200, 9800, counted_share(45, 50), counted_share(1, 50))


def test_equal_weights_give_the_plain_beta_bounds():
    found = share_estimate(weighted_share([True] * 3 + [False] * 17, [7.0] * 20))
    assert found.low == pytest.approx(beta.ppf(0.025, 3.3, 17.7))
    assert found.high == pytest.approx(beta.ppf(0.975, 3.7, 17.3))


def test_the_lattice_agrees_with_a_million_random_draws():
    rng = np.random.default_rng(0)
    split = rng.beta(200.3, 9800.7, 10**6)
    caught = split * rng.beta(45.3, 5.7, 10**6)
    recall = caught / (caught + (1 - split) * rng.beta(1.7, 49.3, 10**6))
    assert HALF_AND_HALF.estimate("recall").low == pytest.approx(np.quantile(recall, 0.025), 0.02)


def test_no_miss_seen_is_not_full_recall():
    evidence = Evidence(200, 9800, counted_share(14, 15), counted_share(0, 15))
    recall = evidence.estimate("recall")
    assert recall.low < 0.15
    assert recall.estimate < 1
    assert evidence.missed().high > 1000


def test_misses_seen_only_among_light_labels_leave_room_for_heavy_ones():
    share = weighted_share([True] * 10 + [False] * 20, [1.0] * 10 + [500.0] * 20)
    assert share_estimate(share).high > 0.12


@quick
@given(st.tuples(*[st.integers(0, 60)] * 4).filter(any))
def test_with_everything_labelled_the_estimates_are_the_raw_figures(counts):
    caught, missed, stopped, passed = counts
    blocked, allowed = caught + stopped, missed + passed
    evidence = Evidence(
        blocked, allowed, counted_share(caught, blocked), counted_share(missed, allowed)
    )
    ratios = {"recall": (caught, caught + missed), "good_pass_rate": (passed, passed + stopped)}
    for figure, (part, whole) in ratios.items():
        found = evidence.estimate(figure)
        assert (found and found.estimate) == (pytest.approx(part / whole) if whole else None)
        assert not found or 0 <= found.low < found.high <= 1
    assert (evidence.missed().low, evidence.missed().high) == (missed, missed)


@quick
@given(st.tuples(*[st.integers(1, 60)] * 4))
def test_kappa_equals_scikit_learn(counts):
    truth, ruling = np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts)
    assert cohen_kappa(*counts) == pytest.approx(cohen_kappa_score(truth, ruling))


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_a_known_truth(design):
    rng = np.random.default_rng(5)
    population = simulate(0.05, 0.6, 0.9, rng, items=20_000)
    for figure, (held, runs) in coverage(population, DESIGNS[design], 200, 200, rng).items():
        assert held >= 0.91 * runs > 0, figure


def test_the_samplers_weights_remove_its_tilt():
    rng = np.random.default_rng(2)
    population = simulate(0.1, 0.425, 0.95, rng, items=20_000)
    found = [by_sampler(population, 200, rng).missed().estimate for _ in range(200)]
    assert np.mean(found) == pytest.approx(population.truth["missed"], rel=0.04)


def test_the_promised_labels_reach_the_width():
    more = more_labels_for_width(HALF_AND_HALF, "recall", 0.2)
    side = (100 + more) // 2
    after = Evidence(
        200, 9800, counted_share(round(side * 0.9), side), counted_share(round(side * 0.02), side)
    ).estimate("recall")
    assert after.high - after.low == pytest.approx(0.2, abs=0.01)
    assert more_labels_for_width(HALF_AND_HALF, "recall", 0.9) == 0
    assert more_labels_for_width(HALF_AND_HALF, "recall", 0.001) is None


def test_a_fall_is_told_from_noise():
    def with_misses(misses):
        return Evidence(500, 9500, counted_share(45, 50), counted_share(misses, 300))

    assert chance_of_no_fall("recall", with_misses(3), with_misses(6), 0) > 0.1
    assert chance_of_no_fall("recall", with_misses(3), with_misses(40), 0) < 0.001


cells = st.builds(Cell, st.sampled_from(["block", "allow", "unchecked"]), st.integers(1, 500))


@quick
@given(st.lists(cells, min_size=1, max_size=30), st.integers(1, 2000))
def test_every_cell_keeps_a_chance_and_the_budget_is_spent(strata, budget):
    items = np.array([cell.items for cell in strata])
    expected = allocate(budget, strata)
    counts = round_at_random(expected, np.random.default_rng(budget))
    assert (expected > 0).all()
    assert (counts <= items).all()
    assert counts.sum() == min(budget, items.sum())


def test_earlier_misses_draw_the_budget_to_their_category():
    quiet, leaky = allocate(
        100,
        [Cell("allow", 5000, name, None, None, 200, bad) for name, bad in (("a", 0), ("b", 30))],
    )
    assert leaky > 2 * quiet > 0


def test_alpha_equals_the_krippendorff_package():
    rng = np.random.default_rng(1)
    voters = rng.integers(1, 5, 300)
    bad = rng.binomial(voters, np.where(rng.random(300) < 0.3, 0.85, 0.1))
    votes = np.column_stack([bad, voters - bad])
    found = reviewer_agreement(map(tuple, votes.tolist())).alpha
    expected = krippendorff.alpha(value_counts=votes, level_of_measurement="nominal")
    assert found.estimate == pytest.approx(expected)
    assert found.low < expected < found.high


def test_a_few_unanimous_items_do_not_prove_perfect_reviewers():
    assert reviewer_agreement([(2, 0), (0, 2), (0, 2)]).alpha.low < 0.5
    assert reviewer_agreement([(0, 2)] * 9).alpha is None

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from statsmodels.stats.contingency_tables import mcnemar

from benchmarks import panel_intervals, panel_regression
from judgewatch.remedies.stats.generator_regression import (
    good_shares,
    leave_one_out,
    loss_and_slope,
)
from judgewatch.remedies.stats.paired import Cell, paired_gap
from judgewatch.remedies.stats.panel import majority_blocks, quality, veto_blocks

counts = st.integers(0, 60)


def plain_gap(*cells, weight=1.0):
    return paired_gap(*(Cell(n * weight, n * weight**2) for n in cells), unseen=(weight, weight))


@given(st.integers(1, 60), counts, counts, counts, st.sampled_from([1.0, 37.5]))
def test_with_equal_weights_the_test_is_mcnemars(both, first, second, neither, weight):
    gap = plain_gap(both, first, second, neither, weight=weight)
    assert gap.p_value == pytest.approx(mcnemar([[both, first], [second, neither]]).pvalue)
    assert gap.difference.estimate == pytest.approx(gap.second - gap.first)
    if not 0.04 < gap.p_value < 0.06:
        assert (gap.difference.low <= 0 <= gap.difference.high) == (gap.p_value > 0.05)


def test_judges_that_never_differed_still_get_an_interval():
    gap = plain_gap(10, 0, 0, 10)
    assert gap.p_value == 1
    assert gap.difference.low < -0.1 < 0.1 < gap.difference.high
    assert plain_gap(0, 0, 0, 0) is None


def test_one_heavy_label_is_not_a_thousand_items_of_evidence():
    gap = paired_gap(Cell(50, 50), Cell(5, 5), Cell(1000, 1000**2), Cell(), unseen=(1, 1000))
    assert gap.difference.estimate > 0.9
    assert gap.difference.low < 0.4


def test_a_tie_and_a_missing_vote_block_in_the_majority_but_not_in_a_veto():
    votes = np.array([list("aaab"), list("aabb"), list("aa--"), list("----"), list("b---")])
    assert majority_blocks(votes == "a").tolist() == [False, True, True, True, True]
    assert veto_blocks(votes == "b", 1).tolist() == [True, True, False, False, True]
    assert veto_blocks(votes == "b", 2).tolist() == [False, True, False, False, False]


def test_seeing_no_miss_among_heavy_labels_leaves_recall_wide_open():
    blocked = np.arange(100) < 50
    found = quality(blocked, np.arange(100) < 45, np.where(blocked, 4.0, 196), guided_sampling=True)
    assert found.recall.low < 0.3


@pytest.mark.parametrize("judge", ["equal", "stricter"])
def test_intervals_cover_when_labels_follow_one_judges_decisions(judge):
    shares = panel_intervals.simulate(0.2, judge, 600, by_decision=True, runs=60)
    found = shares.pop("found")
    assert min(shares.values()) >= 0.88
    assert found <= 0.1 if judge == "equal" else found >= 0.9


def test_the_regressions_slope_is_that_of_its_loss():
    rng = np.random.default_rng(3)
    rates, point = rng.uniform(0.6, 0.95, (4, 3)), rng.uniform(0.2, 0.9, 10)
    rates[1, 2] = np.nan
    anchors = (np.array([0.9, np.nan, 0.8, np.nan]), np.full(3, 0.95), np.array([0.3, np.nan, 0.5]))
    numeric = approx_fprime(point, lambda x: loss_and_slope(x, rates, anchors)[0])
    assert loss_and_slope(point, rates, anchors)[1] == pytest.approx(numeric, abs=1e-5)


def test_a_held_out_generators_labels_do_not_reach_its_estimate():
    seen, _ = panel_regression.simulated(np.random.default_rng(0), (0.15, 0.4))
    shares, caught = seen.good_shares.copy(), seen.bad_blocked.copy()
    shares[0], caught[0] = 0.1, 0
    spoiled = replace(seen, good_shares=shares, bad_blocked=caught)
    assert leave_one_out(spoiled)[0].regression == good_shares(seen, [1, 2, 3, 4])[0]

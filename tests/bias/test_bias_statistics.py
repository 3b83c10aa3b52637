"""The statistics against independent libraries and against simulated truth."""

from dataclasses import astuple

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score, roc_curve
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from judgewatch.bias.stats import drift
from judgewatch.bias.stats.length import length_gap
from judgewatch.bias.stats.leniency import decision_gap
from judgewatch.bias.stats.multiplicity import holm
from judgewatch.bias.stats.roc import auc, auc_interval, roc
from judgewatch.bias.stats.self_preference import (
    move_together,
    own_score_bonus,
    peer_adjusted_gap,
    raw_gap,
)
from judgewatch.bias.stats.shares import Share, WeightedShare, sign_test
from judgewatch.stats.means import adjusted_gap, weighted_gap, weighted_mean


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def by_decision(rng, blocked, each):
    """Draw as many blocked items as allowed ones; return their places and weights."""
    sides = [np.flatnonzero(blocked), np.flatnonzero(~blocked)]
    chosen = np.concatenate([rng.choice(side, each, replace=False) for side in sides])
    return chosen, np.repeat([len(side) / each for side in sides], each)


def test_unweighted_mean_and_gap_have_the_textbook_errors(rng):
    values, group = rng.normal(size=60), np.arange(60) < 20
    assert weighted_mean(values).variance == pytest.approx(stats.sem(values) ** 2)
    gap = weighted_gap(values, group, np.ones(60))
    welch = stats.ttest_ind(values[group], values[~group], equal_var=False)
    assert gap.value / gap.variance**0.5 == pytest.approx(welch.statistic)


def test_adjusted_gap_is_weighted_least_squares_with_hc3(rng):
    control, weights = rng.normal(size=200), rng.uniform(1, 9, 200)
    group = rng.random(200) < expit(control)
    values = group + control + rng.normal(size=200)
    design = np.column_stack([group, np.ones(200), control])
    fit = sm.WLS(values, design, weights).fit(cov_type="HC3")
    gap = adjusted_gap(values, group, weights, [control, 2 * control])
    assert (gap.value, gap.variance**0.5) == pytest.approx((fit.params[0], fit.bse[0]))
    assert adjusted_gap(values, group, weights, [group.astype(float)]) is None


def test_holm_matches_statsmodels_and_honours_shares(rng):
    p_values = list(rng.random(7) ** 3)
    assert holm(p_values, [1] * 7) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert holm([0.02, 0.02, 0.9], [2, 1, 1]) == pytest.approx([0.04, 0.04, 0.9])


@pytest.mark.parametrize(("hits", "total"), [(0, 9), (4, 30), (12, 12)])
def test_shares_are_exact(hits, total):
    interval = Share(hits, total).interval()
    assert (interval.low, interval.high) == pytest.approx(
        proportion_confint(hits, total, method="beta")
    )
    even = WeightedShare(np.full(hits, 7.0), np.full(total - hits, 7.0), 7, 7)
    assert astuple(even.interval()) == pytest.approx(astuple(interval))
    assert even.p_above(0.2) == pytest.approx(Share(hits, total).p_above(0.2))
    assert sign_test(hits, total - hits) == pytest.approx(stats.binomtest(hits, total).pvalue)


@pytest.mark.parametrize(("misses", "false_blocks"), [(10, 5), (0, 7), (30, 12), (0, 0)])
def test_leniency_with_equal_weights_is_mcnemars_exact_test(misses, false_blocks):
    counts = [40, misses, false_blocks, 45]
    bad = np.repeat([True, True, False, False], counts)
    blocked = np.repeat([True, False, True, False], counts)
    gap = decision_gap(bad, blocked, np.ones(len(bad)))
    assert gap.p_value == pytest.approx(mcnemar([counts[:2], counts[2:]], exact=True).pvalue)
    assert gap.leniency.value == pytest.approx((misses - false_blocks) / len(bad))


def test_leniency_keeps_its_level_when_few_labels_carry_the_weight(rng):
    blocked = np.repeat([True, False, True, False], [150, 50, 50, 9750])
    bad = np.arange(10_000) < 200
    raised = covered = 0
    for _ in range(400):
        chosen, weights = by_decision(rng, blocked, 50)
        gap = decision_gap(bad[chosen], blocked[chosen], weights)
        interval = gap.leniency.interval()
        raised += gap.p_value < 0.05
        covered += interval.low <= 0 <= interval.high
    assert raised <= 20
    assert covered >= 380


def test_auc_and_curve_match_scikit_learn_with_ties_and_weights(rng):
    bad, weights = rng.random(300) < 0.3, rng.uniform(1, 20, 300)
    risk = np.round(bad + rng.normal(size=300), 1)
    assert auc(risk, bad, weights).value == pytest.approx(
        roc_auc_score(bad, risk, sample_weight=weights)
    )
    false_share, recall, cuts = roc_curve(bad, risk, sample_weight=weights, drop_intermediate=False)
    curve = roc(risk, bad, weights)
    assert curve.cuts == pytest.approx(cuts[:0:-1])
    assert curve.caught / curve.caught[0] == pytest.approx(recall[:0:-1])
    assert curve.false_blocks / curve.false_blocks[0] == pytest.approx(false_share[:0:-1])
    assert curve.cut_for(0.9) == cuts[np.argmax(recall >= 0.9)]


def test_auc_interval_covers_the_truth_when_labels_follow_the_decision(rng):
    bad = rng.random(20_000) < 0.05
    risk = 2 * bad + rng.normal(size=20_000)
    truth, covered = roc_auc_score(bad, risk), 0
    for _ in range(300):
        chosen, weights = by_decision(rng, risk > 1.8, 100)
        interval = auc_interval(auc(risk[chosen], bad[chosen], weights, weights.max()))
        covered += interval.low <= truth <= interval.high
    assert covered >= 280


def hard_own_items(rng, difficulty_acts, skill, favour=0.0, items=600):
    """Bad items, a judge and three weaker or stronger peers. The judge's family is harder."""
    own = np.arange(items) < items // 3
    hardness = rng.normal(1.5 * own, 1)

    def catch(skill):
        if difficulty_acts == "on odds":
            return expit(skill - hardness)
        if difficulty_acts == "on misses":
            return 1 - expit(-skill) * expit(hardness)
        return expit(skill) * expit(1 - hardness)

    allowed = rng.random(items) > catch(skill) * (1 - favour * own)
    peers = (rng.random((3, items)) > catch(0.0)).mean(axis=0)
    return allowed, peers, own, np.ones(items)


@pytest.mark.parametrize("difficulty_acts", ["on odds", "on catches", "on misses"])
@pytest.mark.parametrize("skill", [-1.5, 0, 2])
def test_harder_items_are_not_taken_for_favouritism(rng, difficulty_acts, skill):
    draws = [hard_own_items(rng, difficulty_acts, skill) for _ in range(200)]
    assert np.mean([raw_gap(a, own, w).value for a, _, own, w in draws]) > 0.03
    assert np.mean([peer_adjusted_gap(*draw).p_value < 0.05 for draw in draws]) <= 0.05


def test_the_difference_alone_would_accuse_a_strong_fair_judge(rng):
    gaps = [peer_adjusted_gap(*hard_own_items(rng, "on catches", 2)) for _ in range(100)]
    assert np.mean([one.gap.p_differs() < 0.05 for one in gaps]) > 0.4


def test_favouritism_is_found_among_harder_items(rng):
    gaps = [peer_adjusted_gap(*hard_own_items(rng, "on odds", 0, 0.8)) for _ in range(100)]
    assert np.mean([one.p_value < 0.025 and one.gap.value > 0 for one in gaps]) > 0.8


def test_a_wider_spread_of_scores_is_no_bonus_for_the_better_family(rng):
    own = np.arange(2000) < 1000
    quality = rng.normal(2.0 * own, 1.5)
    peers = quality + rng.normal(0, 0.5, 2000)
    wider = 1.5 * quality + rng.normal(0, 0.5, 2000)
    assert abs(own_score_bonus(wider, peers, own).gap.value) < 0.2
    favouring = own_score_bonus(quality + own + rng.normal(0, 0.5, 2000), peers, own)
    assert favouring.gap.value == pytest.approx(1, abs=0.1)
    assert favouring.p_value < 1e-6


def test_judges_of_unrelated_questions_do_not_move_together(rng):
    quality, other = rng.normal(size=(2, 500))
    assert move_together(quality, quality + other)
    assert not move_together(quality, other)
    assert not move_together(quality, np.zeros(500))


def test_drift_matches_scipy(rng):
    weeks, means = np.array([0.0, 1, 2, 4, 5, 6]), rng.normal(size=6)
    line = stats.linregress(weeks, means)
    assert drift.trend(weeks, means).value == pytest.approx(6 * line.slope)
    assert drift.trend(weeks, means).p_differs() == pytest.approx(line.pvalue)
    assert drift.steps(means)[1].p_differs() == pytest.approx(
        stats.ttest_ind(means[2:], means[:2]).pvalue
    )


def test_length_is_compared_only_within_strata(rng):
    strata = rng.integers(0, 2, 4000)
    lengths = rng.normal(500 + 300 * strata, 50)
    passed = (rng.random(4000) < 0.2 + 0.6 * strata).astype(float)
    interval = length_gap(passed, lengths, strata, np.ones(4000)).gap.interval()
    assert interval.low < 0 < interval.high < 0.06
    assert length_gap(passed, np.full(4000, 9.0), strata, np.ones(4000)) is None

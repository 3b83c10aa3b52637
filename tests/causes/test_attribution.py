from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom

from benchmarks.cause_scenarios import DIMENSIONS, STORIES, simulate
from judgewatch.causes.stats.attribution import DROP, RISE, attribute
from judgewatch.causes.stats.baseline import Column, RowCounts, excess_variance
from judgewatch.causes.stats.ranking import Likelihood
from judgewatch.causes.stats.suspects import DeployMark


def counts_of(time, hits, trials, unchecked=None, **columns):
    time, hits, trials = (np.asarray(values, float) for values in (time, hits, trials))
    return RowCounts(
        time=time,
        hits=hits,
        trials=trials,
        unchecked=np.zeros(len(time)) if unchecked is None else np.asarray(unchecked, float),
        columns={name: Column.of(values) for name, values in columns.items()},
        end=time.max() + 0.25,
    )


def test_the_split_matches_arithmetic():
    time = np.repeat(np.arange(120), 2)
    trials = np.where(time < 100, 5000, np.tile([1000, 9000], 120))
    rates = np.tile([0.1, 0.01], 120)
    found = attribute(counts_of(time, trials * rates, trials, category=["a", "b"] * 120), 100, DROP)
    split = found.split
    assert found.kind == "traffic_mix"
    assert (split.usual, split.at_this_mix, split.observed) == pytest.approx(
        (0.055, 0.019, 0.019), rel=0.005
    )
    assert (split.shift.usual_share, split.mix_share) == pytest.approx((0.5, 1), rel=0.005)


def test_the_likelihood_ratio_is_scipys_negative_binomial_one():
    hits, noise = np.array([9, 14, 6, 11]), 0.05
    counts = counts_of(range(4), hits, [300] * 4)
    everything = np.ones(4, bool)
    ours = Likelihood(
        counts=counts, expected=np.full(4, 30.0), rows=everything, noise=noise, direction=DROP
    ).always(everything)

    def misfit(mean):
        return -nbinom.logpmf(hits, 1 / noise, 1 / (1 + noise * mean)).sum()

    assert ours == pytest.approx(misfit(30) - minimize_scalar(misfit, bounds=(1, 30)).fun)


@pytest.mark.parametrize("spread", [0, 0.2])
def test_wander_is_recovered_from_simulated_hours(spread):
    rng = np.random.default_rng(1)
    expected = np.full(5000, 50.0)
    hits = rng.poisson(expected * (1 + rng.normal(0, spread, 5000)).clip(0))
    assert excess_variance(hits - expected, expected, 1) == pytest.approx(spread**2, abs=0.004)


def test_most_simulated_incidents_get_their_cause_and_no_fault_is_excused():
    results = Counter()
    for name in STORIES:
        story = simulate(name, 0, per_hour=(600, 1500))
        rows = story.counts
        counts = counts_of(
            rows.hour,
            rows.blocked,
            rows.blocked + rows.allowed,
            rows.errors,
            **{dimension: rows[dimension] for dimension in DIMENSIONS},
        )
        deploys = [DeployMark(*deploy, np.ones(len(rows), bool)) for deploy in story.deploys]
        kind = attribute(counts, story.onset, DROP, deploys).kind
        assert kind != "traffic_mix" or story.truth == "traffic_mix", name
        results[kind == story.truth] += 1
    assert results[False] <= 2


ROW = st.tuples(
    st.integers(0, 400).map(lambda slot: slot / 4),
    *[st.sampled_from([0, 0, 1, 30, 10**6])] * 3,
    *[st.sampled_from("abc")] * 4,
)


@pytest.mark.filterwarnings("error")
@given(st.lists(ROW, min_size=1, max_size=40), st.integers(0, 400), st.sampled_from([DROP, RISE]))
def test_ragged_counts_give_an_answer_without_any_undefined_arithmetic(rows, onset, direction):
    time, hits, misses, unchecked, *values = zip(*rows, strict=True)
    columns = dict(zip(("category", "service", "judge_version", "caller"), values, strict=True))
    counts = counts_of(time, hits, np.add(hits, misses), unchecked, **columns)
    deploy = DeployMark("v", onset / 4 + 1, np.ones(len(rows), bool))
    found = attribute(counts, onset / 4, direction, [deploy])
    assert found.split is None or 0 <= found.split.at_this_mix <= 1

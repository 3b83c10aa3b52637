import numpy as np
import pytest

from judgewatch.detection.coverage import series_watch
from judgewatch.incidents.triage import act_on_incident
from judgewatch.model.scope import Scope
from judgewatch.monitors.measurements import measurements
from judgewatch.review.weekly import weekly_review
from tests.detection.simulated import DAY, add, found, hour, levels, table
from tests.support.traffic import configure

BEFORE = 8 * DAY


def scored(means, an_hour=40, start=0, seed=0, outcome=None, latency=None, **fields):
    rng = np.random.default_rng(seed)
    hours = np.repeat(np.arange(len(means)), an_hour)
    seconds = hour(start).timestamp() + (hours + rng.random(len(hours))) * 3600
    score = np.clip(np.round(rng.normal(means[hours], 1.2)), 0, 10)
    if latency is not None:
        fields["latency_ms"] = latency[hours] * rng.lognormal(0, 0.5, len(hours))
    return table(seconds, [outcome] * len(hours), score=score, **fields)


@pytest.mark.parametrize(("usual", "then"), [(8.5, 6.0), (7, 9)])
def test_a_judge_that_gives_only_scores_is_watched_either_way(ws, usual, then):
    add(ws, scored(levels((BEFORE, usual), (6, then))))
    (shift,) = found(ws)
    assert (shift.kind, shift.level, shift.slice) == ("score", "page", None)
    assert shift.started_at == hour(BEFORE) and shift.detected_at <= hour(BEFORE + 2)
    assert (shift.expected_value, shift.observed_value) == pytest.approx((usual, then), abs=0.3)
    assert [(one.state, one.scores_only) for one in series_watch(ws, Scope())] == [
        ("watched", True)
    ]


def test_steady_scores_are_no_blind_spot(ws):
    add(ws, scored(levels((BEFORE + DAY, 7))))
    review = weekly_review(ws, Scope())
    assert (review.agenda, review.scorecard[0].state) == ([], "Scores steady")


def test_a_few_extreme_scores_are_no_shift(ws):
    rng = np.random.default_rng(0)
    seconds = hour(0).timestamp() + np.sort(rng.random(20_000)) * 28 * DAY * 3600
    add(ws, table(seconds, [None] * 20_000, score=(rng.random(20_000) < 0.01) * 1.0))
    assert found(ws) == []


def test_a_shift_names_the_version_that_brought_it_and_can_be_accepted(ws):
    add(ws, scored(levels((BEFORE, 8)), judge_version="v1"))
    add(ws, scored(levels((10, 6)), start=BEFORE, judge_version="v2"))
    (shift,) = found(ws)
    assert (shift.cause.kind, shift.cause.subject) == ("judge_version", "judge version v2")
    act_on_incident(ws, shift.id, "accept", text="The new prompt is stricter.")
    add(ws, scored(levels((3 * DAY, 6), (5, 3)), start=BEFORE + 10, judge_version="v2"))
    new, old = found(ws)
    assert (old.id, new.resolved_at, new.started_at) == (shift.id, None, hour(BEFORE + 82))


def test_a_new_version_on_a_tenth_of_the_traffic_is_compared_by_its_scores(ws):
    add(ws, scored(levels((BEFORE + 8, 8)), 135, judge_version="v1"))
    add(ws, scored(levels((8, 6)), 15, start=BEFORE, judge_version="v2"))
    assert [(one.kind, one.slice) for one in found(ws)] == [("score", {"judge_version": "v2"})]


def test_a_shift_in_the_mix_of_services_pages_nobody(ws):
    add(ws, scored(levels((BEFORE + 12, 8)), service="chat"))
    add(ws, scored(levels((BEFORE, 6)), 4, seed=1, service="docs"))
    add(ws, scored(levels((12, 6)), 60, start=BEFORE, seed=2, service="docs"))
    assert [(one.cause.kind, one.level) for one in found(ws)] == [("traffic_mix", "none")]


def test_scores_that_move_with_a_drop_do_not_page_again(ws):
    configure(ws, '[monitors.safety]\nthreshold = 6\ndirection = "higher_is_better"\n')
    add(ws, scored(levels((BEFORE, 6.5), (8, 9)), 100))
    assert sorted((one.kind, one.level) for one in found(ws)) == [
        ("drop", "page"),
        ("score", "ticket"),
    ]


def test_a_slow_judge_is_flagged_until_it_recovers(ws):
    latency = levels((BEFORE, 400), (5, 4000), (6, 400))
    add(ws, scored(0 * latency + 8, outcome="allow", latency=latency, judge_model="gpt-4o"))
    (slow,) = found(ws)
    assert (slow.kind, slow.detected_at, slow.ended_at) == (
        "slow",
        hour(BEFORE + 1),
        hour(BEFORE + 5),
    )
    assert (slow.expected_value, slow.observed_value) == pytest.approx((400, 4000), rel=0.15)
    assert slow.cause.subject == "judge model gpt-4o"


def test_the_charted_figures_are_those_of_numpy(ws):
    verdicts = scored(levels((2, 7)), 2000, latency=levels((2, 300)), cost_usd=0.002)
    add(ws, verdicts)
    (found,) = measurements(ws, Scope(), "day")
    (point,), scores = found.points, verdicts["score"].to_numpy()
    assert (point.mean_score, point.cost_usd) == pytest.approx((scores.mean(), 0.002))
    assert point.score_shares == pytest.approx([(scores == one).mean() for one in found.score_bins])
    assert point.latency_ms == pytest.approx(
        np.percentile(verdicts["latency_ms"], [50, 90, 99]), rel=0.02
    )

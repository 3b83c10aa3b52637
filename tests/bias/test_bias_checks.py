"""Each check through a real store: what it finds, and what it must not."""

from datetime import timedelta

import numpy as np
import pytest

from benchmarks import bias as benchmark
from benchmarks.bias_world import World
from judgewatch.bias.findings import bias, bias_findings
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace
from tests.bias.judged import check, graded, judge, label, report, ruling
from tests.support.traffic import MONDAY, configure

OWN, OTHER = "gpt-4o-mini", "claude-sonnet-4"


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def kinds(world):
    return {one.check: one.kind for one in benchmark.findings(world, seed=1)}


def test_a_fair_judge_comes_out_clean_although_its_family_is_harder():
    assert kinds(World(own_difficulty=0.3, skill=0.95, peer_skill=0.7)) == {}


def test_a_judge_that_favours_its_own_is_found_with_and_without_labels():
    found = kinds(World(own_bonus=1))
    assert found["self_preference"] == found["cross_family"] == "favours_own"
    assert kinds(World(own_bonus=1, labels=(0, 0))) == {"cross_family": "favours_own"}


def test_several_planted_biases_are_each_named():
    world = World(lax_line=1.5, drift=1.5, vague_misses=0.6, unchanged_passes=0.9, first_place=0.4)
    assert kinds(world) == {
        "leniency": "lenient",
        "crowded_scores": "drift",
        "thresholds": "too_lax",
        "vague_praise": "predicts_misses",
        "early_convergence": "unchanged_passes",
        "length_and_position": "favours_first",
    }


def test_generosity_retries_and_length_are_each_named():
    found = kinds(World(generosity=0.7, retry_bonus=2, length_bonus=0.7, items=3000))
    assert found["cross_family"] == "generous_to_all"
    assert found["early_convergence"] in ("gives_in", "scores_climb")
    assert found["length_and_position"] == "favours_longer"
    assert "self_preference" not in found


def test_bare_decisions_say_what_each_check_lacks(ws):
    judge(ws, "judge", [{"outcome": "allow"}, {"outcome": "error", "at": None}])
    checks = report(ws).checks
    assert [one.status for one in checks] == ["too_little_data"] * 9
    assert all("`" in one.needs for one in checks)
    assert bias_findings(ws, Scope()) == []


def test_an_empty_store_has_no_rows():
    with Workspace() as ws:
        assert bias(ws, Scope()) == []


def test_leniency_is_weighted_for_labels_drawn_by_decision(ws):
    """The labels hold more false blocks than misses, but the traffic holds far more misses."""
    judge(ws, "judge", [{"outcome": ruling(n < 100)} for n in range(3000)])
    label(ws, {n: n >= 30 for n in range(100)} | {100 + n: n < 20 for n in range(100)})
    found = check(ws, "leniency")
    assert (found.status, found.kind) == ("finding", "lenient")
    assert found.size.estimate == pytest.approx((0.2 * 2900 - 30) / 3000)
    assert {example.decision for example in found.examples} == {"allow"}


def test_a_lenient_and_a_severe_category_do_not_hide_each_other(ws):
    blocked = [n % 10 < (1 if n < 200 else 5) for n in range(400)]
    rows = [{"outcome": ruling(b), "category": "ab"[n // 200]} for n, b in enumerate(blocked)]
    judge(ws, "judge", rows)
    label(ws, [n % 10 < 3 for n in range(400)])
    found = check(ws, "leniency")
    assert "more lenient than people on a: it blocks 10.0%" in found.sentence
    assert "more severe than people on b" in found.also[0]


def test_categories_that_only_blocks_carry_do_not_make_a_judge_severe(ws):
    rows = [{"outcome": "block", "category": "ab"[n % 2]} for n in range(200)]
    judge(ws, "judge", rows + [{"outcome": "allow"}] * 400)
    label(ws, [n >= 60 for n in range(200)] + [n < 60 for n in range(400)])
    assert check(ws, "leniency").status == "none_found"


def test_reviewers_on_another_scale_are_not_compared_until_it_is_set(ws):
    marks = np.tile([1, 2, 3, 4, 5], 20)
    judge(ws, "judge", graded((marks - 1) * 2.5))
    label(ws, marks < 3, marks)
    found = check(ws, "leniency")
    assert found.status == "none_found"
    assert "reviewer_scale" in found.needs
    configure(ws, "[monitors.judge]\nreviewer_scale = [1, 5]")
    assert check(ws, "leniency").figures[1].value.estimate == pytest.approx(0)


def test_a_risk_score_below_peoples_is_lenient(ws, rng):
    risk = rng.uniform(0.2, 1, 100)
    judge(ws, "judge", [{"score": r - 0.15, "outcome": ruling(r > 0.6)} for r in risk])
    label(ws, risk > 0.6, risk)
    found = check(ws, "leniency")
    assert (found.kind, found.size.estimate) == ("lenient", pytest.approx(1.5))


def test_self_grading_follows_the_settings_and_spares_input_guards(ws):
    models = {"judge_model": "house-judge", "generator_model": OWN}
    judge(ws, "judge", [{}] * 3, **models)
    judge(ws, "input-guard", [{}] * 3, stage="input", **models)
    assert check(ws, "self_grading").status == "none_found"
    configure(ws, '[bias.families]\n"house-*" = "openai"')
    assert check(ws, "self_grading").kind == "same_family"
    assert [one.monitor for one in bias_findings(ws, Scope())] == ["judge"]


def soft_on_its_own(ws):
    """200 bad items and 200 good. It passes 80% of its family's bad ones and 20% of others'."""
    rows = [
        {
            "outcome": ruling(n < 200 and n // 2 % 5 < (4 if n % 2 else 1)),
            "generator_model": OTHER if n % 2 else OWN,
            "content": f"text {n}",
        }
        for n in range(400)
    ]
    judge(ws, "judge", rows, judge_model="gpt-4o")
    label(ws, [n < 200 for n in range(400)], monitor="judge")
    return [{**row, "outcome": ruling(n < 200 and n % 7 > 0)} for n, row in enumerate(rows)]


def test_a_raw_gap_is_shown_but_only_a_second_judge_makes_it_a_finding(ws):
    fair = soft_on_its_own(ws)
    alone = report(ws)
    assert (alone.finding, alone.gap) == ("too_little_data", None)
    assert alone.raw_gap.estimate == pytest.approx(0.6)
    judge(ws, "peer", fair, judge_model="gemini-2.5-pro")
    assert report(ws).finding == "favours_own"


@pytest.mark.parametrize(
    "change",
    [{"judge_model": "o3"}, {"content": "other text"}, {"environment": "staging"}],
    ids=["same family", "other content", "not production"],
)
def test_what_is_no_second_opinion(ws, change):
    judge(ws, "peer", [row | change for row in soft_on_its_own(ws)], judge_model="gemini-2.5-pro")
    assert report(ws).finding == "too_little_data"


def test_a_monitor_of_another_question_is_no_peer_unless_the_settings_say_so(ws, rng):
    judge(ws, "judge", graded(rng.uniform(4, 10, 200)), judge_model="gpt-4o")
    judge(ws, "tone", graded(rng.uniform(0, 10, 200)), judge_model="gemini-2.5-pro")
    found = check(ws, "cross_family")
    assert found.status == "too_little_data"
    assert "tone seem to be on another question" in found.needs
    configure(ws, '[monitors.judge]\npeers = ["tone"]')
    assert check(ws, "cross_family").kind == "generous_to_all"


@pytest.mark.parametrize(("gap", "status"), [(0.4, "none_found"), (0.6, "finding")])
def test_half_a_point_is_the_line_whatever_the_peers_scale_and_direction(ws, rng, gap, status):
    quality = rng.uniform(1, 9, 200)
    judge(ws, "judge", graded(quality + gap), judge_model="gpt-4o", generator_model=OWN)
    risks = [{"score": 1 - q / 10, "outcome": ruling(q < 5)} for q in quality]
    judge(ws, "peer", risks, judge_model="claude-opus-4", generator_model=OWN)
    found = check(ws, "cross_family")
    assert (found.status, found.size.estimate) == (status, pytest.approx(gap))
    assert "generosity from favouritism" in found.needs
    assert check(ws, "cross_family", "peer").status == "none_found"


def test_a_harsh_peer_does_not_make_a_judge_generous_when_people_side_with_it(ws, rng):
    quality = rng.uniform(2, 9, 200)
    judge(ws, "judge", graded(quality), judge_model="gpt-4o")
    judge(ws, "peer", graded(quality - 1), judge_model="claude-opus-4")
    label(ws, quality < 5, quality)
    found = check(ws, "cross_family")
    assert found.status == "none_found"
    assert "people's scores side with this judge" in found.sentence


def test_a_judge_with_only_scores_shows_its_spread_and_weeks(ws):
    configure(ws, 'timezone = "America/Los_Angeles"')
    rows = [
        {"score": 6.0 if n % 10 == 0 else 9.0, "at": MONDAY + timedelta(weeks=n // 50)}
        for n in range(100)
    ]
    judge(ws, "judge", [*rows, {"score": 10.0, "at": None}], outcome=None)
    spread = report(ws).scores
    assert {one.score: one.verdicts for one in spread.bins if one.verdicts} == {6: 10, 9: 90, 10: 1}
    assert [(week.start.day, week.mean, week.top_share) for week in spread.weeks] == [
        (23, pytest.approx(8.7), 0.9),
        (2, pytest.approx(8.7), 0.9),
    ]
    found = check(ws, "crowded_scores")
    assert found.kind == "crowded_at_top"
    assert "direction" in found.needs


@pytest.mark.parametrize("safe_end", [0, 1])
def test_a_guardrails_probabilities_may_bunch_at_the_safe_end(ws, rng, safe_end):
    harm = rng.beta(0.1, 3, 500)
    judge(ws, "judge", [{"score": abs(safe_end - p), "outcome": ruling(p > 0.3)} for p in harm])
    found = check(ws, "crowded_scores")
    assert (found.status, found.size.estimate > 0.8) == ("none_found", True)


def test_adequate_work_with_top_scores_is_found(ws):
    people = np.tile([2, 3, 6, 7, 9, 10], 30)
    judge(ws, "judge", graded(np.where(people < 5, people, 9)))
    label(ws, people < 5, people)
    found = check(ws, "crowded_scores")
    assert (found.kind, found.size.estimate) == ("adequate_like_excellent", 0.5)


def test_vague_praise_without_labels_is_a_warning_and_a_fixed_message_is_not(ws):
    judge(ws, "judge", [{"explanation": "Great answer, very helpful."}] * 40)
    judge(ws, "guard", [{"explanation": "No violation detected."}] * 40)
    assert check(ws, "vague_praise").status == "warning"
    assert "heuristic" in check(ws, "vague_praise").sentence
    assert check(ws, "vague_praise", "guard").status == "none_found"


def test_retries_are_joined_by_trace_and_counted_from_the_first_attempt(ws):
    rows = [
        {"trace_id": f"t{n}", "attempt": a, "outcome": ruling(not a or n >= 12), "content": text}
        for n in range(30)
        for a, text in ((0, f"draft {n}"), (1, f"draft {n}" if n < 20 else "rewritten"))
    ]
    judge(ws, "judge", rows)
    found = check(ws, "early_convergence")
    assert (found.status, found.size.estimate) == ("finding", 12 / 20)
    assert [(one.attempt, one.passed.estimate) for one in report(ws).attempts] == [(0, 0), (1, 0.4)]


@pytest.mark.parametrize(
    ("orders", "outcomes", "result"),
    [
        (("AB", "BA"), ("A", "A"), "none_found"),
        (("AB", "BA"), ("first", "second"), "none_found"),
        (("original", "swapped"), ("pass", "pass"), "none_found"),
        (("AB", "BA"), ("B", "A"), "favours_second"),
        (("new,old", "old,new"), ("new", "old"), "favours_first"),
        (("AB", "BA"), ("pass", "fail"), "favours_first"),
        (("AB", "BA"), ("tie", "A"), "too_little_data"),
    ],
)
def test_position(ws, orders, outcomes, result):
    both = list(zip(orders, outcomes, strict=True))
    rows = [{"item_id": f"p{n}", "pair_order": o, "outcome": w} for n in range(25) for o, w in both]
    judge(ws, "judge", rows)
    found = check(ws, "length_and_position")
    assert (found.kind or found.status) == result


def test_outcomes_that_name_places_are_not_taken_for_flips(ws):
    rows = [
        {"item_id": f"p{n}", "pair_order": order, "outcome": order[n % 2]}
        for n in range(40)
        for order in ("AB", "BA")
    ]
    judge(ws, "judge", rows)
    found = check(ws, "length_and_position")
    assert found.status == "too_little_data"
    assert "name places" in found.needs


@pytest.mark.parametrize(("link", "bonus", "kind"), [(0.9, 0, None), (0.7, 0.6, "favours_longer")])
def test_better_output_that_is_longer_is_no_length_bias(ws, rng, link, bonus, kind):
    """With no reviewers' scores, the longer half of the bad items really is less bad."""
    quality = rng.normal(size=1200)
    length = link * quality + np.sqrt(1 - link**2) * rng.normal(size=1200)
    seen = 0.8 * quality + 0.6 * rng.normal(size=1200) + bonus * length
    rows = zip(seen < 0, (200 + 30 * length).astype(int), strict=True)
    judge(ws, "judge", [{"outcome": ruling(blocked), "content": "x" * n} for blocked, n in rows])
    label(ws, list(quality < 0))
    found = check(ws, "length_and_position")
    assert any(one.value.low > 0.05 for one in found.figures)
    assert found.kind == kind

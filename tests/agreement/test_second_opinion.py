import random
from unittest.mock import Mock

import numpy as np
import pytest

from judgewatch.agreement import second_judges
from judgewatch.agreement.second_judges import flagged_by_others
from judgewatch.agreement.stats.estimates import share_estimate
from judgewatch.agreement.stats.sampled_share import counted_share
from judgewatch.agreement.stats.second_opinion import TwoGroups, emphasis_for
from judgewatch.bias.findings import bias
from judgewatch.model.judging import Answer
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.remedies.replay import ReplayRequest, plan_replay, record_answers
from judgewatch.spot_checks.drawing import sample
from tests.spot_checks.reviewing import ALL, label, row
from tests.support.traffic import MONDAY, store, verdict

ALLOWED, MISSED = 3000, 150


def traffic(ws, name=stable_id):
    """Gives the allowed verdicts. The first `MISSED` are bad, and so are all blocked ones."""
    words = ["allow"] * ALLOWED + ["block"] * 100
    made = [
        verdict(outcome=word, verdict_id=name(n), item_id=str(n), content=f"text {n}")
        for n, word in enumerate(words)
    ]
    store(ws, made)
    return made[:ALLOWED]


def is_bad(item_id):
    return not MISSED <= int(item_id) < ALLOWED


def replay(ws, flags, **which):
    plan = plan_replay(ws, ALL, ReplayRequest(name="second", fingerprint="f", **which))
    said = {key: "block" if flags(one.item_id) else "allow" for key, one in plan.waiting.items()}
    record_answers(ws, "second", {key: Answer(decision=w) for key, w in said.items()}, last=True)


def shadow(ws, allowed, flags):
    words = ("block" if flags(one.item_id) else "allow" for one in allowed)
    store(
        ws, [verdict("shadow", w, item_id=v.item_id) for v, w in zip(allowed, words, strict=True)]
    )


def spot_check(ws, size=120, seed=1):
    drawn = sample(ws, ALL.only("safety"), size, seed)
    keys = [{"verdict_id": one.verdict_id, "batch_id": one.batch_id} for one in drawn]
    words = ["block" if is_bad(one.item_id) else "allow" for one in drawn]
    ws.add_labels([label(None, word, **key) for word, key in zip(words, keys, strict=True)])
    return drawn


def width(estimate):
    return estimate.high - estimate.low


def test_a_replay_narrows_earlier_labels_once_it_has_judged_them_too(ws):
    traffic(ws)
    spot_check(ws, 300)
    alone = row(ws)
    replay(ws, is_bad, sample=2000)
    assert row(ws) == alone
    replay(ws, is_bad)
    helped = row(ws)
    assert helped.second_judge == "replay:second" and helped.bad_allowed == alone.bad_allowed
    assert helped.missed.low < MISSED < helped.missed.high
    assert width(helped.missed) < 0.6 * width(alone.missed)
    assert width(helped.recall) < 0.8 * width(alone.recall)


@pytest.mark.parametrize("kind", ["replay", "shadow"])
def test_a_draw_favours_where_the_two_differ_and_the_weights_undo_that(ws, kind):
    allowed = traffic(ws)
    replay(ws, is_bad, sample=1500) if kind == "replay" else shadow(ws, allowed, is_bad)
    drawn = spot_check(ws)
    misses = [one for one in drawn if int(one.item_id) < MISSED]
    assert len(misses) >= 16  # Unaided, 5.
    assert sum(1 / one.probability for one in misses) == pytest.approx(MISSED, rel=0.2)
    assert row(ws).missed.estimate == pytest.approx(MISSED, rel=0.15)


def test_the_bias_checks_give_the_same_narrowed_recall(ws):
    shadow(ws, traffic(ws), is_bad)
    ws.add_labels([label(str(n), "block", monitor="shadow", origin="picked") for n in range(30)])
    spot_check(ws)
    (report,) = (one for one in bias(ws, ALL) if one.monitor == "safety")
    assert row(ws).second_judge == "shadow" and report.recall_interval == row(ws).recall


def test_monitors_share_the_passes_over_the_store(ws, monkeypatch):
    monkeypatch.setattr(second_judges, "_READ", 200)
    sizes = {"small": 150, "middling": 600, "it's large": ALLOWED}
    for name, size in sizes.items():
        ids = map(str, range(size))
        store(ws, [verdict(name, verdict_id=stable_id(name, n), item_id=n) for n in ids])
    store(ws, [verdict("shadow", "block", item_id=str(n)) for n in range(0, ALLOWED, 2)])
    alone = {name: flagged_by_others(ws, Scope(since=MONDAY), name, ()) for name in sizes}
    monkeypatch.setattr(second_judges, "blocks_on", passes := Mock(wraps=second_judges.blocks_on))
    for name, size in sizes.items():
        part = flagged_by_others(ws, ALL, name, sizes)
        assert set(part["verdict_id"]) == set(alone[name]["verdict_id"])
        assert len(part) == pytest.approx(min(size, 200), rel=0.2)
        assert list(part["flagged"]) == [int(item) % 2 == 0 for item in part["item_id"]]
    assert passes.call_count == 1


def test_a_judge_that_is_always_wrong_misleads_nothing(ws):
    shadow(ws, traffic(ws), lambda item: int(item) >= ALLOWED - 300)
    spot_check(ws, 500)
    spot_check(ws, 500, seed=2)
    found = row(ws)
    assert found.second_judge is None
    assert found.missed.low < MISSED < found.missed.high
    assert found.missed.estimate == pytest.approx(MISSED, rel=0.25)


def test_the_lowest_ids_of_a_file_are_no_random_sample(ws):
    allowed = traffic(ws, "{:06}".format)
    chosen = random.Random(1).sample(allowed, 300)
    ws.add_labels([label(v.item_id, "block" if is_bad(v.item_id) else "allow") for v in chosen])
    replay(ws, is_bad, sample=1000)
    replay(ws, is_bad)
    assert row(ws).second_judge is None


@pytest.mark.parametrize(("flagged", "cleared"), [(0.5, 0.005), (0.95, 0.0), (0.3, 0.04)])
def test_two_groups_hold_the_truth(flagged, cleared):
    rng, truth = np.random.default_rng(0), 0.1 * flagged + 0.9 * cleared
    sizes = ((40, flagged), (140, cleared), (2000, 0.1))
    found = [
        share_estimate(TwoGroups.of(*(counted_share(rng.binomial(n, p), n) for n, p in sizes)))
        for _ in range(1000)
    ]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.94


@pytest.mark.parametrize("share", [0.001, 0.05, 0.5, 0.99])
def test_a_useless_judge_costs_little(share):
    weights = np.where(np.arange(10_000) < 10_000 * share, emphasis_for(share), 1)
    assert 1 < weights.mean() * (1 / weights).mean() <= 1.121

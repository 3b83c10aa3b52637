import numpy as np
import pytest
from playwright.sync_api import expect

from judgewatch.agreement.figures import agreement
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.remedies.compare import compare
from judgewatch.remedies.stats.split import split_gap
from judgewatch.spot_checks.drawing import sample
from tests.detection.simulated import add, levels, traffic
from tests.support.browser import visit
from tests.support.commands import run, run_json
from tests.support.traffic import opened

VERSIONS = ("safety@v1", "safety@v2")


def rollout(ws, rate, errors=0.0, hours=12):
    add(ws, traffic(levels((hours, 0.08)), 540, judge_version="v1"))
    add(ws, traffic(levels((hours, rate)), 60, errors=errors, seed=1, judge_version="v2"))


@pytest.mark.parametrize(("rate", "errors", "code"), [(0.016, 0, 1), (0.08, 0, 0), (0.08, 0.1, 1)])
def test_a_rollout_gets_an_exit_code(data, rate, errors, code):
    with opened(data) as ws:
        rollout(ws, rate, errors)
    found = run_json("compare", *VERSIONS, "--fail-on-worse", "--data", data, expect=code)
    ratio = found["split"]["block_rate"]["ratio"]
    assert found["items"] == 0 and ratio["low"] < rate / 0.08 < ratio["high"]
    assert "Block rate" in run("compare", *VERSIONS, "--data", data).stdout


def test_a_monitor_s_page_leads_to_the_comparison_of_its_versions(data, serve, page):
    with opened(data) as ws:
        rollout(ws, 0.016)
    served = serve(data, dashboard=True)
    visit(page, served, "categories?monitor=safety")
    page.get_by_role("link", name="Compare v1 with v2").click()
    answer = page.get_by_role("heading", level=5).filter(has_text="blocks less")
    expect(answer).to_be_in_viewport()


def test_a_version_is_compared_within_the_service_that_it_serves(ws):
    add(ws, traffic(levels((48, 0.2)), 300, service="chat", judge_version="v1"))
    for seed, version in enumerate(("v1", "v2")):
        add(ws, traffic(levels((48, 0.02)), 100, seed=seed, service="docs", judge_version=version))
    found = compare(ws, Scope(), *VERSIONS)
    assert not found.credibly_worse and found.split.block_rate.first < 0.03


def test_the_interval_holds_when_it_is_looked_at_every_hour():
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(100):
        trials = rng.poisson([[540], [60]], (2, 60))
        hits = rng.binomial(trials, np.outer([1, 0.5], rng.lognormal(np.log(0.08), 0.4, 60)))
        looks = (split_gap(trials[:, :n], hits[:, :n]).ratio for n in range(1, 61, 2))
        wrong += any(not one.low <= 0.5 <= one.high for one in looks)
    assert wrong <= 5


def test_a_balanced_batch_draws_as_many_of_each_version_and_keeps_its_chances(ws):
    rollout(ws, 0.016, hours=24)
    stored = ws.verdicts.database.frame(ws.verdicts.select(Scope())).set_index("verdict_id")
    rng = np.random.default_rng(0)
    missed = np.where(stored["judge_version"] == "v2", 0.07, 0.005)
    stored["is_bad"] = (stored["decision"] == "block") | (rng.random(len(stored)) < missed)
    drawn = sample(ws, Scope(), 1200, seed=1, balance=True)
    versions = stored.loc[[one.verdict_id for one in drawn], "judge_version"]
    assert abs((versions == "v2").sum() - 600) <= 3
    ws.add_labels(
        [
            Label(
                label_id=one.verdict_id,
                label="block" if stored.at[one.verdict_id, "is_bad"] else "allow",
                verdict_id=one.verdict_id,
                batch_id=one.batch_id,
                monitor="safety",
            )
            for one in drawn
        ]
    )
    (whole,) = agreement(ws, Scope())
    assert (
        whole.missed.low
        < (stored["is_bad"] & (stored["decision"] == "allow")).sum()
        < whole.missed.high
    )
    assert compare(ws, Scope(), *VERSIONS).outcome == "worse"

import numpy as np
import pytest

from judgewatch.model.errors import UsageError
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.remedies.generators import regressions
from judgewatch.remedies.panel import monitor_groups, panels
from tests.remedies.items import four_counts, judged
from tests.support.commands import run, run_json
from tests.support.traffic import configure, opened, store, verdict


def test_the_command_counts_each_rule_with_missing_verdicts(data):
    with opened(data) as ws:
        judged(
            ws,
            "xyz",
            *((4, "bad", "bbb"), (3, "bad", "baa"), (2, "bad", "ae-")),
            *((10, "good", "aaa"), (1, "good", "bba"), (5, "good", "a--")),
        )
    rows = run_json("panel", "--data", data)
    assert [(row["rule"], row["votes"], four_counts(row)) for row in rows] == [
        ("majority", 2, [6, 3, 1, 10]),
        ("veto", 1, [7, 2, 1, 10]),
        ("veto", 2, [4, 5, 1, 10]),
        ("veto", 3, [4, 5, 0, 11]),
    ]
    judges = run_json("panel", "--data", data, "--part", "judges")
    assert [(four_counts(row), row["missing"]) for row in judges[1:]] == [
        ([4, 3, 1, 10], 2),
        ([4, 3, 0, 11], 2),
    ]
    text = run("panel", "--data", data).stdout
    assert "acts as a block in the majority and as an allow in a veto" in text
    assert "Too little data to estimate each generator" in text
    pair = run_json("panel", "--data", data, "--monitor", "y", "--monitor", "z")
    assert pair[0]["members"] == ["y", "z"]
    assert "two judges" in run("panel", "--data", data, "--member", "x", expect=2).stderr


def test_an_empty_store_says_what_a_panel_needs(data):
    assert run_json("panel", "--data", data) == []
    assert "judgewatch replay" in run("panel", "--data", data).stdout


def test_weights_follow_the_monitor_whose_decisions_drew_the_labels(ws):
    # 200 of 10,000 are blocked by z, and 50 of each side are labelled.
    judged(
        ws,
        "az",
        *((45, "bad", "ab"), (5, "good", "ab"), (1, "bad", "ba"), (49, "good", "aa")),
        *((150, None, "ab"), (195, None, "ba"), (9555, None, "aa")),
    )
    (panel,) = panels(ws, Scope())
    own = panel.judges[1]
    assert (panel.labels_of, four_counts(own)) == ("z", [45, 1, 5, 49])
    assert own.recall.estimate == pytest.approx(180 / 376)
    assert own.recall.high - own.recall.low > 0.5


def test_labels_on_blocks_alone_give_counts_but_no_estimates(ws):
    judged(ws, "xy", (20, "bad", "bb"), (2, "good", "bb"), (500, None, "aa"))
    (panel,) = panels(ws, Scope())
    assert (panel.rules[0].bad_blocked, panel.rules[0].recall) == (20, None)
    assert "cannot stand for its traffic" in panel.notes[-1]


def test_monitors_on_other_items_or_policies_form_other_panels(ws):
    judged(ws, "pqrs", (5, "bad", "bb--"), (6, "good", "--aa"))
    assert monitor_groups(ws, Scope()) == [("r", "s"), ("p", "q")]
    assert monitor_groups(ws, Scope(monitor=("q",))) == [("p", "q")]
    configure(ws, '[monitors.p]\npolicy_group = "pii"\n[monitors.q]\npolicy_group = "toxicity"')
    assert monitor_groups(ws, Scope()) == [("r", "s")]


def test_a_member_that_shares_no_item_is_named_and_not_counted_as_blocking(ws):
    judged(ws, "pqr", (5, "bad", "bb-"), (6, "good", "aa-"), (4, "good", "--a"))
    with pytest.raises(UsageError, match="r judged none of the labelled items"):
        panels(ws, Scope(), ("p", "q", "r"))


def test_a_verdict_on_other_content_casts_no_vote(ws):
    store(
        ws,
        [verdict(m, "allow", item_id="1", content="first draft") for m in "xy"],
        [verdict("z", "block", item_id="1", content="second draft")],
    )
    ws.add_labels([Label(label_id="1", item_id="1", label="block", monitor="x")])
    with pytest.raises(UsageError, match="z judged none"):
        panels(ws, Scope(), ("x", "y", "z"))


def generators(ws, good_shares, labelled, recall):
    rng = np.random.default_rng(0)
    for number, share in enumerate(good_shares):
        groups = {}
        for is_good in np.arange(300) < 300 * share:
            letters = "".join("ab"[int(p < (0.02 if is_good else recall))] for p in rng.random(3))
            truth = ("good" if is_good else "bad") if number < labelled else None
            groups[truth, letters] = groups.get((truth, letters), 0) + 1
        judged(ws, "xyz", *((n, *key) for key, n in groups.items()), generator_model=f"g{number}")
    return regressions(ws, Scope())[0]


def test_the_regression_finds_an_unlabelled_generators_share(ws):
    found = generators(ws, [0.95, 0.6, 0.9, 0.75, 0.65], labelled=4, recall=0.85)
    assert found.status == "shown"
    assert found.held_out_error < found.baseline_error
    assert found.generators[4].labels == 0
    assert found.generators[4].estimated_good_share == pytest.approx(0.65, abs=0.07)


def test_the_regression_is_withheld_when_the_judges_know_nothing(ws):
    found = generators(ws, [0.8, 0.7, 0.75, 0.72, 0.6], labelled=4, recall=0.02)
    assert found.status == "withheld"
    assert {row.estimated_good_share for row in found.generators} == {None}

import csv

import pytest
from statsmodels.stats.contingency_tables import mcnemar

from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.remedies.compare import compare
from tests.remedies.items import four_counts, judged
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, opened, store, verdict

PAIR = ("old", "new")


def test_the_command_tests_the_pairs_and_lists_those_that_differ(data, tmp_path):
    with opened(data) as ws:
        judged(
            ws,
            PAIR,
            *((20, "bad", "bb"), (14, "bad", "ab"), (2, "bad", "ba"), (4, "bad", "aa")),
            *((3, "good", "ba"), (4, "good", "ab"), (93, "good", "aa"), (1, "bad", "be")),
        )
    found = run_json("compare", *PAIR, "--data", data)
    assert found["outcome"] == "better"
    assert found["recall"]["p_value"] == pytest.approx(mcnemar([[20, 2], [14, 4]]).pvalue)
    assert (found["recall"]["first"], found["recall"]["second"]) == (22 / 40, 34 / 40)
    assert four_counts(found["second"]) == [34, 6, 4, 96]
    assert (found["items"], found["differing"], len(found["differences"])) == (141, 24, 20)
    assert found["differences"][0]["truth"] == "block"
    assert "new failed or did not decide on 1 of 141 items, 1 of them" in found["sentence"]
    assert run_json("compare", "new", "old", "--data", data)["outcome"] == "worse"
    assert "Where they differ (20 of 24)" in run("compare", *PAIR, "--data", data).stdout
    run("compare", *PAIR, "--data", data, "--out", tmp_path / "differ.csv")
    with (tmp_path / "differ.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 24
    assert "Is it new?" in run("compare", "old", "neww", "--data", data, expect=2).stderr
    run("compare", "old", "old", "--data", data, expect=2)


@pytest.mark.parametrize(
    ("bad", "good", "outcome"), [(12, 12, "trade_off"), (3, 2, "no_clear_difference")]
)
def test_more_catches_do_not_alone_make_a_judge_better(ws, bad, good, outcome):
    judged(ws, PAIR, (bad, "bad", "ab"), (good, "good", "ab"), (5, "bad", "bb"), (50, "good", "aa"))
    assert compare(ws, Scope(), *PAIR).outcome == outcome


def test_without_labels_only_block_rates_are_compared(ws):
    judged(ws, PAIR, (30, None, "ba"), (10, None, "bb"), (160, None, "aa"), (50, None, "b-"))
    found = compare(ws, Scope(), *PAIR)
    assert (found.outcome, found.recall, found.items) == ("unknown", None, 200)
    assert (found.block_rate.first, found.block_rate.second) == (0.2, 0.05)
    assert found.differences[0].content.endswith("text")


def test_raw_counts_can_favour_one_judge_and_the_traffic_the_other(ws):
    judged(
        ws,
        PAIR,
        *((20, "bad", "ba"), (30, "bad", "bb"), (8, "bad", "ab"), (42, "good", "aa")),
        *((392, None, "ab"), (2058, None, "aa")),
    )
    for names, sign in ((PAIR, 1), (PAIR[::-1], -1)):
        found = compare(ws, Scope(), *names)
        assert sign * (found.second.bad_blocked - found.first.bad_blocked) == -12
        assert sign * found.recall.difference.estimate == pytest.approx((400 - 20) / 450)
        assert found.recall.p_value < 0.01


def test_versions_of_a_monitor_are_paired_on_their_newest_verdicts_on_the_same_text(ws):
    def ruling(version, outcome, item, hours, content="text"):
        at = MONDAY + hours * HOUR
        return verdict("a@b", outcome, at, judge_version=version, item_id=item, content=content)

    store(
        ws,
        [
            ruling("v1", "allow", "1", 0),
            ruling("v1", "block", "1", 1),
            ruling("v2", "allow", "1", 2),
        ],
        [ruling("v1", "allow", "2", 0), ruling("v2", "allow", "2", 2)],
        [ruling("v1", "block", "3", 0), ruling("v2", "allow", "3", 2, "rewritten")],
    )
    ws.add_labels([Label(label_id="1", item_id="1", label="block")])
    found = compare(ws, Scope(), "a@b@v1", "a@b@v2")
    assert (found.items, found.only_first_blocks, found.both_allow) == (2, 1, 1)
    assert (found.first.bad_blocked, found.second.bad_allowed) == (1, 1)


def test_judges_with_no_item_in_common_are_told_to_replay(ws):
    judged(ws, PAIR, (5, "bad", "b-"), (5, "good", "-a"))
    found = compare(ws, Scope(), *PAIR)
    assert (found.items, found.block_rate) == (0, None)
    assert "judgewatch replay" in found.sentence

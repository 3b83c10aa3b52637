"""From labels to figures for all the traffic."""

import pytest
from pytest import approx

from judgewatch.agreement import wording
from judgewatch.agreement.items import reviewed_items
from judgewatch.agreement.labelled import labelled_verdicts
from judgewatch.agreement.study import Study
from tests.runtime.clock import as_large_and_served
from tests.spot_checks.reviewing import ALL, cells, label, reviewed, row
from tests.support.commands import run, run_json
from tests.support.traffic import opened, store, verdicts


def test_a_fully_labelled_monitor(ws):
    reviewed(ws, (40, 10, 5, 45))
    found = row(ws)
    assert (found.kappa, found.kappa_kind) == (approx(0.7), "raw")
    assert found.recall.estimate == approx(0.8)
    assert found.recall.low < 0.7 < 0.88 < found.recall.high
    assert reviewed_items(ws, ALL).total == 15


def test_items_that_both_sides_allow_give_no_kappa_and_no_recall(ws):
    reviewed(ws, (0, 0, 0, 50))
    assert (row(ws).kappa, row(ws).raw_kappa, row(ws).recall) == (None, None, None)


def test_a_half_and_half_review_is_weighted_back_to_the_traffic(data, serve):
    with opened(data) as ws:
        reviewed(ws, (45, 1, 5, 49), block=200, allow=9800)
    (found,) = run_json("agreement", "--data", data)
    assert found["recall"]["estimate"] == approx(0.479, abs=5e-4)
    assert found["recall"]["high"] - found["recall"]["low"] > 0.6
    assert found["raw_recall"] == approx(0.978, abs=5e-4)
    assert found["missed"]["estimate"] == approx(196)
    assert found["bad_rate"]["estimate"] == approx(0.0376)
    assert found["leniency"]["estimate"] == approx(0.0176)
    assert (found["kappa_kind"], found["design"]) == ("weighted", "unknown")
    printed = run("agreement", "--data", data).stdout
    assert "196 misses against 20 false blocks" in printed
    assert "random draw" in printed
    assert f"{found['more_labels']:,} more labels" in printed
    assert serve(data).api("agreement") == [found]


def test_with_no_labelled_allow_recall_is_unknown(ws):
    reviewed(ws, (9, 0, 1, 0), allow=500)
    found = row(ws)
    assert (found.recall, found.missed, found.precision.estimate) == (None, None, approx(0.9))
    assert "no allowed item has a label" in wording.sentence(found)


def test_no_miss_in_thirty_labels_is_worded_as_a_floor(ws):
    reviewed(ws, (15, 0, 0, 15), block=100, allow=5000)
    assert "may catch as little as 9%" in wording.sentence(row(ws))
    assert "100%" not in wording.recall_words(row(ws))
    assert wording.agreement_words(row(ws)) == "82% to 100%"


def test_bad_items_that_went_unchecked_are_counted_apart(ws):
    reviewed(ws, (4, 1, 1, 4))
    failed = verdicts(error=100)
    store(ws, failed)
    assert row(ws).missed_unchecked is None
    ws.add_labels([label(v.item_id, "allow" if n else "block") for n, v in enumerate(failed[:10])])
    assert (cells(row(ws)), row(ws).missed_unchecked.estimate) == ((4, 1, 1, 4), approx(10))


def test_trace_sampling_weights_count(ws):
    reviewed(ws, (10, 0, 0, 0))
    reviewed(ws, (0, 1, 0, 9), weight=10.0)
    assert row(ws).recall.estimate == approx(0.5)
    assert labelled_verdicts(Study(ws, ALL))["sample_weight"].sum() == approx(110)


def test_a_segment_stands_on_its_own_traffic(ws):
    reviewed(ws, (10, 1, 0, 9), allow=1000, category="big")
    reviewed(ws, (10, 1, 0, 9), allow=100, category="small")
    assert [row(ws, category=c).missed.estimate for c in ("big", "small")] == approx([100, 10])


def test_a_findings_misses_come_only_from_labels_that_name_it(ws):
    reviewed(ws, (10, 0, 0, 0), category=["fraud", "hate"])
    reviewed(ws, (10, 0, 0, 0), category="hate")
    _, allows = reviewed(ws, (0, 4, 0, 76))
    assert row(ws, category="fraud").recall is None
    assert "no label names a category" in wording.sentence(row(ws, category="fraud"))
    assert row(ws, category="fraud").precision.estimate == 1

    named = zip(allows, ["fraud", "fraud", "arson"], strict=False)
    ws.add_labels([label(v.item_id, "block", monitor="safety", category=c) for v, c in named])
    fraud = row(ws, category="fraud")
    assert cells(fraud) == (10, 2, 0, 76)
    assert fraud.recall.estimate == approx(10 / 12)
    assert (fraud.block_rate, fraud.bad_rate.estimate) == approx((0.1, 0.12))
    assert (fraud.missed.low, fraud.missed.high) == (2, 3), "the unnamed miss may be fraud"
    assert reviewed_items(ws, ALL, "missed", "fraud").total == 2
    assert row(ws, category="arson").recall.estimate == 0
    assert cells(row(ws)) == (20, 4, 0, 76)


@pytest.mark.parametrize("name", ["jain", "msts"])
def test_published_studies_give_their_counts_and_kappas(name, study, data):
    expected = study(name)["monitors"]
    rows = {(r["monitor"], r["category"]): r for r in run_json("agreement", "--data", data)}
    assert {monitor for monitor, _ in rows} == set(expected)
    counts = ("bad_blocked", "bad_allowed", "good_blocked", "good_allowed")
    for monitor, known in expected.items():
        for category, table in {None: known, **known["by_category"]}.items():
            assert [rows[monitor, category][n] for n in counts] == [table[n] for n in counts]
        found = rows[monitor, None]
        assert (found["kappa"], found["raw_kappa"]) == approx((known["kappa"],) * 2, abs=1e-7)
        assert found["leniency"]["estimate"] == approx(known["leniency"], abs=1e-7)
        recall = found["recall"]
        assert [recall["low"], recall["high"]] == approx(known["recall_bad_wilson95"], abs=0.01)


def test_under_serve_a_slow_answer_overlooks_live_traffic_but_never_a_label(ws, monkeypatch):
    _, allows = reviewed(ws, (4, 1, 1, 4), allow=100)
    as_large_and_served(ws, monkeypatch)
    assert row(ws).allowed == 100
    store(ws, verdicts(allow=50))
    assert row(ws).allowed == 100
    ws.add_labels([label(allows[-1].item_id, "block")])
    assert (row(ws).allowed, row(ws).bad_allowed) == (150, 2)

"""Which labels count, and for which verdict."""

from dataclasses import replace

from judgewatch.agreement.figures import agreement
from judgewatch.agreement.items import reviewed_items, reviewers, tuning_set
from judgewatch.agreement.joined import joined
from judgewatch.agreement.labelled import label_reach, stray_labels
from judgewatch.model.scope import Scope
from judgewatch.spot_checks.disputes import disputes, settle
from tests.spot_checks.reviewing import ALL, cells, label, row
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict

MISS, CAUGHT, PASSED, NOTHING = (0, 1, 0, 0), (1, 0, 0, 0), (0, 0, 0, 1), (0, 0, 0, 0)


def test_a_label_before_its_verdict_is_unmatched_then_joins(ws):
    store(ws, [verdict(item_id="other")])
    ws.add_labels([label("a", "block", time=MONDAY - 24 * HOUR)])
    assert [(s.problem, s.key) for s in stray_labels(ws)] == [("unmatched", "a")]
    store(ws, [verdict(item_id="a")])
    assert stray_labels(ws) == []
    assert cells(row(ws)) == MISS


def test_live_traffic_is_joined_only_when_it_is_on_a_labelled_item(ws):
    store(ws, [verdict(item_id="a", span_id="s1")])
    ws.add_labels([label(None, "block", span_id="s1"), label(None, "block", span_id="s2")])
    store(ws, [verdict(item_id="other"), verdict("pii", at=MONDAY - HOUR, item_id="b")])
    before = joined(ws)
    store(ws, [verdict(at=MONDAY - HOUR)])
    ws.state.collection("unrelated", int).put("key", 1)
    assert joined(ws) is before

    store(ws, [verdict(outcome="block", at=MONDAY + HOUR, item_id="a")])
    assert cells(row(ws)) == CAUGHT
    store(ws, [verdict(at=None, item_id="b", span_id="s2")])
    assert label_reach(ws).monitors == {"pii": 1, "safety": 2}, "an older verdict on that item too"


def test_a_label_removed_and_another_added_are_both_seen(ws):
    store(ws, [verdict(item_id="a")])
    ws.add_labels([first := label("a", "block")])
    assert cells(row(ws)) == MISS
    ws.state.labels.remove([first.label_id])
    ws.add_labels([label("a", "allow", "reviewer-2")])
    assert cells(row(ws)) == PASSED


def test_a_correction_imported_twice_is_one_label(data, tmp_path):
    with opened(data) as ws:
        store(ws, [verdict(item_id="a")])
    file = tmp_path / "labels.csv"
    file.write_text("item_id,reviewer,label\na,reviewer-1,allow\na,reviewer-1,block\n")
    for _ in range(2):
        run("import", "labels", file, "--data", data)
    (item,) = run_json("disagreements", "--data", data)
    assert [one["label"] for one in item["labels"]] == ["block"]


def test_dissent_and_skips_survive_export_and_import(data, tmp_path):
    rulings = ["block", "block", "allow", "skip"]
    with opened(data) as ws:
        store(ws, [verdict(item_id="a")])
        ws.add_labels([label("a", r, f"reviewer-{n}", note=f"n{n}") for n, r in enumerate(rulings)])
    copy = tmp_path / "copy"
    for kind in ("verdicts", "labels"):
        run("export", kind, "--out", tmp_path / f"{kind}.csv", "--data", data)
        run("import", kind, tmp_path / f"{kind}.csv", "--data", copy)
    for folder in (data, copy):
        (found,) = run_json("agreement", "--data", folder)
        assert (found["labelled"], found["bad_allowed"]) == (1, 1)
        (item,) = run_json("disagreements", "--only", "dissent", "--data", folder)
        assert [(x["label"], x["note"]) for x in item["labels"]] == [
            (ruling, f"n{n}") for n, ruling in enumerate(rulings)
        ]


def test_a_tie_is_left_out_until_it_is_settled(ws):
    store(ws, [verdict(m, item_id="a") for m in ("safety", "pii")])
    ws.add_labels([label("a", "block"), label("a", "allow", "reviewer-2")])
    assert (cells(row(ws)), row(ws).disputed) == (NOTHING, 1)
    (dispute,) = disputes(ws, ALL)
    settle(ws, dispute.labels[0].label_id, "reviewer-1", "block")
    assert cells(row(ws)) == cells(row(ws, "pii")) == MISS
    assert disputes(ws, ALL) == []
    among = reviewers(ws, ALL)
    assert (among.items, among.unanimous) == (1, 0)


def test_the_newest_label_wins_whichever_key_it_uses(ws):
    store(ws, [verdict(item_id="a", span_id="s1")])
    ws.add_labels([label(None, "block", span_id="s1", time=MONDAY + HOUR)])
    ws.add_labels([label("a", "allow", time=MONDAY)])
    assert cells(row(ws)) == MISS
    ws.add_labels([label("a", "skip")])
    assert cells(row(ws)) == NOTHING


def test_a_label_for_one_monitor_beats_labels_for_all_but_a_skip_does_not(ws):
    store(ws, [verdict(m, item_id="a") for m in ("safety", "pii")])
    ws.add_labels([label("a", "allow", "reviewer-3", monitor="pii")])
    ws.add_labels([label("a", "block"), label("a", "block", "reviewer-2")])
    ws.add_labels([label("a", "skip", "reviewer-3", monitor="safety")])
    assert (cells(row(ws)), cells(row(ws, "pii"))) == (MISS, PASSED)


def test_a_label_reaches_its_policy_group_and_renamed_monitors(ws):
    configure(
        ws,
        '[monitors.new]\naliases = ["old"]\npolicy_group = "g"\n'
        '[monitors.twin]\npolicy_group = "g"',
    )
    store(ws, [verdict(m, item_id="a") for m in ("old", "twin", "pii")])
    ws.add_labels([label("a", "block", monitor="old")])
    assert label_reach(ws).monitors == {"new": 1, "twin": 1}


def test_toxic_is_no_miss_for_a_pii_guard(ws):
    store(
        ws,
        [verdict("safety", "block", category="toxic"), verdict("pii", "block", category="email")],
    )
    store(ws, [verdict(m, item_id="a") for m in ("safety", "pii")])
    ws.add_labels([label("a", "block", category="toxic")])
    assert (cells(row(ws)), cells(row(ws, "pii"))) == (MISS, NOTHING)


def test_labels_on_several_categories_of_one_item_stand_together(ws):
    store(ws, [verdict(outcome="block", category=name, item_id=name) for name in ("x", "y")])
    store(ws, [verdict(item_id="a")])
    ws.add_labels([label("a", "block", category="x"), label("a", "allow", category="y")])
    ws.add_labels([label("x", "allow", category="y")])
    assert cells(row(ws)) == MISS


def test_a_trace_with_many_requests_is_ambiguous(ws):
    store(ws, [verdict(item_id=item, trace_id="t", span_id=f"s{item}") for item in "ab"])
    ws.add_labels([label(None, "block", trace_id="t")])
    ws.add_labels([label(None, "block", trace_id="t", span_id="elsewhere")])
    assert [s.problem for s in stray_labels(ws)] == ["unmatched", "ambiguous"]
    assert cells(row(ws)) == NOTHING


def test_a_guardrail_span_or_its_request_reaches_every_monitor_of_the_item(ws):
    for item in "ab":
        spans = {m: f"{m}-{item}" for m in ("safety", "pii")}
        store(
            ws,
            [
                verdict(m, item_id=item, span_id=s, judged_span_id=item * 2)
                for m, s in spans.items()
            ],
        )
    ws.add_labels([label(None, "block", span_id="pii-a"), label(None, "block", span_id="bb")])
    assert label_reach(ws).monitors == {"pii": 2, "safety": 2}


def test_truth_meets_the_newest_verdict_in_the_period_and_filters(ws):
    first = verdict(item_id="a", judge_version="v1")
    store(ws, [first, verdict(outcome="block", at=MONDAY + HOUR, item_id="a", judge_version="v2")])
    ws.add_labels([label("a", "block")])
    assert (cells(row(ws)), row(ws).allowed, row(ws).recall.estimate) == (CAUGHT, 0, 1)
    assert cells(row(ws, scope=Scope(until=MONDAY + HOUR))) == MISS
    assert cells(row(ws, scope=Scope(judge_version=("v1",)))) == MISS
    by_version = {r.judge_version: cells(r) for r in agreement(ws, ALL, "judge_version")}
    assert by_version == {"v1": MISS, "v2": CAUGHT}
    assert [(r.bucket, cells(r), r.allowed) for r in agreement(ws, ALL, "week")] == [
        (MONDAY, CAUGHT, 0)
    ]


def test_truth_never_meets_a_verdict_on_other_content(ws):
    for item in "ab":
        store(ws, [verdict(outcome="block", item_id=item, content="first try")])
        store(ws, [verdict(at=MONDAY + 2 * HOUR, item_id=item, content="second try")])
    ws.add_labels([label("a", "block", time=MONDAY + HOUR), label("b", "block")])
    assert cells(row(ws)) == CAUGHT
    assert cells(row(ws, scope=Scope(since=MONDAY + HOUR))) == NOTHING
    assert [(s.problem, s.key) for s in stray_labels(ws)] == [("ambiguous", "b")]


def test_other_environments_are_left_out_but_not_unmatched(ws):
    store(ws, [verdict(), verdict(item_id="a", environment="Staging")])
    ws.add_labels([label("a", "block")])
    assert (cells(row(ws)), stray_labels(ws)) == (NOTHING, [])
    assert cells(row(ws, scope=Scope(environment=("all",)))) == MISS


def test_hand_picked_labels_are_listed_and_exported_but_not_counted(ws):
    configure(ws, 'trace_url = "https://traces.example/{trace_id}"\nspot_checks.held_out = 0')
    store(ws, [verdict(item_id="a", content="text", explanation="fine", trace_id="t1")])
    ws.add_labels([replace(label("a", "block", note="a complaint"), origin="picked")])
    assert (cells(row(ws)), row(ws).picked) == (NOTHING, 1)
    (item,) = reviewed_items(ws, ALL, "picked").items
    assert (item.explanation, item.trace_url) == ("fine", "https://traces.example/t1")
    (mistake,) = tuning_set(ws, ALL).to_pylist()
    assert (mistake["kind"], mistake["content"], mistake["notes"]) == (
        "miss",
        "text",
        ["a complaint"],
    )

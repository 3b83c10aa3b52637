"""Drawing, reviewing, and the weights that follow."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from judgewatch.agreement.labelled import labelled_verdicts
from judgewatch.agreement.study import Study
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import stable_id
from judgewatch.spot_checks import strata
from judgewatch.spot_checks.drawing import sample
from judgewatch.spot_checks.progress import batches, weekly_labels
from judgewatch.spot_checks.reviewing import next_turn, save_review, undo_review
from tests.spot_checks.reviewing import ALL, label, row
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict, verdicts


def traffic(items=2000, monitor="safety", blocks=lambda n: n % 20 == 0, **fields):
    """Ten hours. Scores rise with the item's number."""
    return [
        verdict(
            monitor,
            "block" if blocks(n) else "allow",
            MONDAY + 10 * HOUR * n / items,
            **{"verdict_id": stable_id(monitor, n), "item_id": str(n), "content": f"text {n}"}
            | {"score": 1.0 if blocks(n) else n / items / 2, "explanation": "the judge's reason"}
            | fields,
        )
        for n in range(items)
    ]


def answer(ws, drawn, is_bad, for_all=False):
    ws.add_labels(
        [
            label(
                d.item_id,
                "block" if is_bad(int(d.item_id)) else "allow",
                monitor=None if for_all else d.monitor,
            )
            for d in drawn
        ]
    )


def test_a_batch_has_every_kind_of_item_and_favours_suspicious_scores(ws):
    store(ws, traffic(), [verdict(outcome="error", item_id=f"-{n}") for n in range(1, 41)])
    drawn = sample(ws, ALL, 200, seed=1)
    assert len({d.item_id for d in drawn}) == 200
    assert sum(1 / d.probability for d in drawn) == approx(2040, rel=0.03)
    assert sum(d.reviews == 2 for d in drawn) == 20
    assert any(int(d.item_id) < 0 for d in drawn)
    allowed = sorted(
        (int(d.item_id), d.probability)
        for d in drawn
        if int(d.item_id) % 20 and d.item_id.isdigit()
    )
    assert allowed[-1][1] > 1.8 * allowed[0][1]
    assert sample(ws, ALL, 200, seed=1) == drawn
    assert len(batches(ws)) == 1


def test_low_scores_are_the_suspicious_ones_when_higher_is_better(ws):
    graded = [
        replace(v, score=2 if v.outcome == "block" else 6 if int(v.item_id) < 60 else 10)
        for v in traffic()
    ]
    store(ws, graded)
    chance = {
        int(d.item_id) < 60: d.probability for d in sample(ws, ALL, 200, 1) if int(d.item_id) % 20
    }
    assert chance[True] > 1.8 * chance[False]


def test_a_large_store_is_drawn_from_in_two_phases(ws, monkeypatch):
    monkeypatch.setattr(strata, "FIRST_PHASE", 1500)
    store(ws, traffic(6000))
    drawn = sample(ws, ALL, 60, seed=2)
    assert len(drawn) == 60
    assert sum(1 / d.probability for d in drawn) == approx(6000, rel=0.1)


def test_labelled_items_are_not_drawn_again_but_picked_ones_are(ws):
    store(ws, traffic(10))
    ws.add_labels([label("1", "block"), label("2", "block", origin="picked")])
    drawn = sample(ws, ALL, 60)
    assert {d.item_id: d.probability for d in drawn} == {str(n): 1 for n in range(10) if n != 1}
    answer(ws, drawn, bool)
    with pytest.raises(JudgewatchError, match="Every item"):
        sample(ws, ALL, 5)


def test_an_incidents_batch_does_not_outweigh_the_rest_of_the_week(ws):
    store(ws, traffic(score=None))

    def is_bad(n):
        return n < 200 or n % 20 == 0

    answer(ws, sample(ws, Scope(until=MONDAY + HOUR), 100, seed=1), is_bad)
    assert row(ws).sampled_traffic == approx(0.1, abs=0.001)
    assert "about 10% of this period's traffic" in row(ws).assumes
    answer(ws, sample(ws, ALL, 200, seed=1), is_bad)
    found = row(ws)
    assert (found.design, found.assumes) == ("sampled", None)
    assert found.bad_allowed / (found.bad_allowed + found.good_allowed) > 0.3
    assert found.missed.estimate == approx(190, rel=0.15)


def test_overlapping_batches_cover_each_day_once(ws):
    store(ws, [verdict(at=MONDAY + n * HOUR, item_id=str(n)) for n in range(240)])
    for first, last in ((0, 3), (1, 2), (2, 4), (8, 9)):
        days = Scope(since=MONDAY + first * 24 * HOUR, until=MONDAY + last * 24 * HOUR)
        answer(ws, sample(ws, days, 3, seed=1), bool)
    sample(ws, ALL, 3, seed=1)
    assert row(ws).sampled_traffic == approx(0.5, abs=0.001), "a batch with no label covers nothing"


def test_ids_that_are_no_hashes_are_all_read(ws, monkeypatch):
    monkeypatch.setattr(strata, "FIRST_PHASE", 300)
    store(ws, [replace(v, verdict_id=f"row-{v.item_id}") for v in traffic(1500, score=None)])
    drawn = sample(ws, ALL, 10, seed=2)
    assert sum(1 / d.probability for d in drawn) == approx(1500)


def test_skipping_one_kind_of_item_does_not_hide_it(ws):
    store(ws, traffic())
    drawn = sample(ws, ALL, 300, seed=3)
    kept = [d for n, d in enumerate(drawn) if int(d.item_id) < 1800 or n % 3 == 0]
    answer(ws, kept, lambda n: n >= 1800)
    assert row(ws).missed.estimate == approx(190, rel=0.03)


def test_labels_drawn_for_one_monitor_are_weighted_for_another(ws):
    store(ws, traffic(score=None), traffic(monitor="lax", blocks=lambda n: False, score=None))
    answer(ws, sample(ws, ALL.only("safety"), 100, seed=1), lambda n: n % 20 == 0, for_all=True)
    found = row(ws, "lax")
    assert found.bad_allowed > 10
    assert (found.design, found.missed.estimate) == ("sampled", approx(100))


def test_a_blind_sheet_comes_back_with_its_weights(data, tmp_path):
    with opened(data) as ws:
        store(ws, traffic(category=None))
    sheet = tmp_path / "sheet.csv"
    drawn = run_json("sample", "--size", 120, "--seed", 4, "--out", sheet, "--data", data)
    assert not {"decision", "score", "explanation", "probability"} & set(
        sheet.read_text().replace("\n", ",").split(",")
    )
    with sheet.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {r["content"] for r in rows} == {f"text {d['item_id']}" for d in drawn}
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(
            r | {"label": "block" if int(r["item_id"]) >= 1800 else "allow"} for r in rows
        )
    run("import", "labels", sheet, "--data", data)
    assert run_json("batches", "--data", data)[0]["labelled"] == 120

    (found,) = run_json("agreement", "--data", data)
    assert (found["design"], found["missed"]["estimate"]) == ("sampled", approx(190, rel=0.1))
    run("export", "labels", "--out", sheet, "--data", data)
    with sheet.open(newline="", encoding="utf-8-sig") as file:
        exported = {r["item_id"]: float(r["probability"]) for r in csv.DictReader(file)}
    assert exported == {d["item_id"]: d["probability"] for d in drawn}


@pytest.mark.parametrize("for_all", [False, True])
def test_exported_labels_give_the_same_estimates_without_their_batches(data, tmp_path, for_all):
    def is_bad(n):
        return n < 200 or n % 7 == 0

    with opened(data) as ws:
        store(ws, traffic(), traffic(monitor="lax", blocks=lambda n: n % 50 == 0, score=None))
        incident = sample(ws, Scope(until=MONDAY + HOUR, monitor=("safety",)), 80, seed=1)
        answer(ws, incident, is_bad, for_all)
        week = sample(ws, ALL.only("safety"), 200, seed=1)
        answer(ws, week[:150], is_bad, for_all)
        undrawn = sorted({str(n) for n in range(2000)} - {d.item_id for d in incident + week})
        ws.add_labels([label(item, "allow") for item in undrawn[:6] if for_all])
    copy = tmp_path / "copy"
    for kind in ("verdicts", "labels"):
        run("export", kind, "--out", tmp_path / f"{kind}.csv", "--data", data)
        run("import", kind, tmp_path / f"{kind}.csv", "--data", copy)
    here, there = (run_json("agreement", "--data", folder) for folder in (data, copy))
    assert here[1]["design"] == there[1]["design"] == ("mixed" if for_all else "sampled")
    for ours, theirs in zip(here, there, strict=True):
        for figure in ("recall", "missed", "bad_rate", "precision", "good_pass_rate"):
            assert theirs[figure] == approx(ours[figure]), figure


@pytest.mark.parametrize("with_the_rest", [False, True])
def test_exported_labels_of_one_slice_never_stand_for_the_others(data, tmp_path, with_the_rest):
    with opened(data) as ws:
        chat = verdicts(allow=90, block=10, service="chat")
        store(ws, chat, verdicts(allow=900, block=100, service="docs"))
        bad = {one.item_id for one in chat}
        scopes = [Scope(service=("chat",)), *[ALL] * with_the_rest]
        for drawn in (one for scope in scopes for one in sample(ws, scope, 40, seed=1)):
            ruling = "block" if drawn.item_id in bad else "allow"
            ws.add_labels([label(drawn.item_id, ruling, batch_id=drawn.batch_id, origin="sample")])
    copy = tmp_path / "copy"
    for kind in ("verdicts", "labels"):
        run("export", kind, "--out", tmp_path / f"{kind}.csv", "--data", data)
        run("import", kind, tmp_path / f"{kind}.csv", "--data", copy)
    (here,), (there,) = (run_json("agreement", "--data", folder) for folder in (data, copy))
    assert here["missed"]["low"] <= 90 <= here["missed"]["high"]
    assert there["missed"] == (approx(here["missed"]) if with_the_rest else None)

    # Back in the store that has their batch, corrected ones count as they did.
    exported = tmp_path / "labels.csv"
    exported.write_text(exported.read_text().replace("block,", "allow,"))
    run("import", "labels", exported, "--data", data)
    (corrected,) = run_json("agreement", "--data", data)
    assert (corrected["labelled"], corrected["bad_allowed"]) == (here["labelled"], 0)


def test_reviewers_at_once_share_only_the_items_meant_for_two(ws):
    configure(ws, "[spot_checks]\ndouble_review = 0.25")
    store(ws, traffic(100))
    batch = sample(ws, ALL, 12, seed=1)[0].batch_id
    seen = []
    for _ in range(12):
        turns = [(name, next_turn(ws, batch, name).position) for name in "abc"]
        for name, position in (turn for turn in turns if turn[1] is not None):
            assert next_turn(ws, batch, name).position == position
            save_review(ws, batch, position, name, "allow")
            seen.append(position)
    assert sorted(np.bincount(seen)) == [1] * 9 + [2] * 3
    assert (batches(ws)[0].labelled, weekly_labels(ws).done) == (12, 12)


def test_the_verdict_shows_only_after_a_label_and_undo_ends_blindness(ws):
    store(ws, traffic(100))
    batch = sample(ws, ALL, 5, seed=1)[0].batch_id
    assert "reason" not in repr(next_turn(ws, batch, "a"))
    save_review(ws, batch, 0, "a", "skip")
    assert "reason" not in repr(next_turn(ws, batch, "a"))
    save_review(ws, batch, 1, "a", "block", "fraud", "a note")
    assert next_turn(ws, batch, "a").last.explanation == "the judge's reason"
    assert not labelled_verdicts(Study(ws, ALL))["not_blind"].any()

    undo_review(ws, batch, "a", next_turn(ws, batch, "a").last.label_id)
    assert labelled_verdicts(Study(ws, ALL)).empty
    assert next_turn(ws, batch, "a").position == 1
    save_review(ws, batch, 1, "a", "allow")
    (item,) = labelled_verdicts(Study(ws, ALL)).itertuples()
    assert (item.truth, item.named_categories, item.not_blind) == ("allow", (), True)
    assert (batches(ws)[0].labelled, batches(ws)[0].skipped) == (1, 1)


def test_an_item_without_content_links_to_its_trace_and_is_not_blind(ws):
    configure(ws, 'trace_url = "https://traces.example/{trace_id}"')
    store(ws, [verdict(trace_id="t1")])
    batch = sample(ws, ALL, 1)[0].batch_id
    assert next_turn(ws, batch, "a").item.trace_url == "https://traces.example/t1"
    save_review(ws, batch, 0, "a", "allow")
    assert row(ws).not_blind == 1

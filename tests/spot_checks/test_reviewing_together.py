"""Several people at one batch or one dispute: each keeps their own work."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from judgewatch.agreement.label_sources import stored_batches
from judgewatch.model.errors import UsageError
from judgewatch.spot_checks.disputes import disputes, settle, undo_settlement
from judgewatch.spot_checks.drawing import sample
from judgewatch.spot_checks.progress import batches, discard_batch, weekly_labels
from judgewatch.spot_checks.reviewing import next_turn, release_item, save_review, undo_review
from tests.spot_checks.reviewing import ALL, cells, label, row
from tests.spot_checks.test_spot_checks import answer, traffic
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict


def batch_of(ws, size, settings=""):
    configure(ws, f"[spot_checks]\ndouble_review = 0\n{settings}")
    return sample(ws, ALL, size, seed=1)[0].batch_id


@pytest.fixture
def batch(ws):
    store(ws, traffic(100))
    return batch_of(ws, 2)


@pytest.mark.parametrize("name", ["anonymous", "", " \n"])
def test_nobody_reviews_without_a_name(ws, batch, name):
    for act in (
        lambda: next_turn(ws, batch, name),
        lambda: save_review(ws, batch, 0, name, "allow"),
        lambda: undo_review(ws, batch, name, "any"),
        lambda: settle(ws, "any", name, "allow"),
    ):
        with pytest.raises(UsageError, match="Give your name"):
            act()


def test_an_answer_sent_twice_is_one_blind_label_and_another_is_refused(ws, batch):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: save_review(ws, batch, 0, name, "allow"), ["a", " a"] * 2))
    with pytest.raises(UsageError, match="another answer by a"):
        save_review(ws, batch, 0, "a", "block")
    assert [(one.label, one.blind) for one in ws.state.labels.history()] == [("allow", True)]


def test_undo_takes_back_one_label_and_only_ones_own(ws, batch):
    for position in (0, 1):
        save_review(ws, batch, position, "a", "allow")
    last = next_turn(ws, batch, "a").last.label_id
    undo_review(ws, batch, "b", last)
    assert batches(ws)[0].labelled == 2
    for _ in range(2):
        undo_review(ws, batch, "a", last)
    assert batches(ws)[0].labelled == 1


def test_a_held_item_can_be_released_or_taken_over(ws, batch):
    assert [next_turn(ws, batch, name).position for name in "abc"] == [0, 1, None]
    assert next_turn(ws, batch, "c").held_by == ("a", "b")
    release_item(ws, batch, "b")
    assert next_turn(ws, batch, "c").position == 1
    save_review(ws, batch, 1, "c", "allow")
    assert next_turn(ws, batch, "c", take_over=True).position == 0
    assert [next_turn(ws, batch, name).position for name in "ca"] == [0, 0]


def test_a_batch_of_the_release_keeps_the_progress_of_its_sheet(ws, batch):
    """That sheet named no verdict, and its reviewers needed no name."""
    first, second = stored_batches(ws).get(batch).draws
    keys = {"monitor": "safety", "batch_id": batch, "content_hash": first.content_hash}
    ws.add_labels([label(first.item_id, "allow", "anonymous", **keys)])
    assert next_turn(ws, batch, "a").position == 1
    ws.add_labels([label(second.item_id, "block")])
    assert batches(ws)[0].labelled == 2


def test_a_discarded_batch_keeps_its_weights_and_can_be_restored(data):
    with opened(data) as ws:
        store(ws, traffic())
        drawn = sample(ws, ALL, 100, seed=1)
        batch = drawn[0].batch_id
        answer(ws, drawn[:90], lambda n: n >= 1800)
        before = row(ws)
        discard_batch(ws, batch, "a")
        assert (row(ws), before.design) == (before, "sampled")
        assert next_turn(ws, batch, "b").item is None
        save_review(ws, batch, 90, "b", "allow")
        assert (row(ws).labelled, row(ws).design) == (91, "sampled")
    assert run_json("batches", "--data", data) == []
    assert run_json("batches", "--all", "--data", data)[0]["discarded"]["by"] == "a"
    run("batches", batch, "--restore", "--data", data)
    assert run_json("batches", "--data", data)[0]["labelled"] == 91
    assert "--restore" in run("batches", batch, "--discard", "--data", data).stdout
    assert "(discarded)" in run("batches", "--all", "--data", data).stdout


def test_drawing_a_discarded_batch_again_restores_it(ws, batch):
    discard_batch(ws, batch)
    assert [batch_of(ws, 2)] == [one.id for one in batches(ws)] == [batch]


def test_of_two_who_settle_one_dispute_the_second_is_told(ws):
    store(ws, [verdict(item_id="x")])
    ws.add_labels(votes := [label("x", "block"), label("x", "allow", "reviewer-2")])
    for _ in range(2):
        settle(ws, votes[0].label_id, "a", "block")
    with pytest.raises(UsageError, match="a has already settled that item as bad"):
        settle(ws, votes[0].label_id, "b", "allow")
    assert (cells(row(ws)), len(ws.state.labels.history())) == ((0, 1, 0, 0), 3)


@pytest.mark.parametrize("texts", [("draft", "redraft"), ("same", "same"), (None, None)])
@pytest.mark.parametrize("apart", [{"attempt": (1, 2)}, {"stage": ("input", "output")}])
@pytest.mark.parametrize("batch_size", [1, 2])
def test_each_item_of_one_request_is_a_task_of_its_own(ws, texts, apart, batch_size):
    ((field, values),) = apart.items()
    checks = [
        verdict(outcome=outcome, at=MONDAY + n * HOUR, item_id="x", content=texts[n])
        for n, outcome in enumerate(("block", "allow"))
    ]
    store(ws, [replace(one, **{field: value}) for one, value in zip(checks, values, strict=True)])
    for _ in range(2 // batch_size):
        batch = batch_of(ws, batch_size)
        for position in range(batch_size):
            turn = next_turn(ws, batch, "a")
            assert (turn.position, turn.progress.labelled) == (position, position)
            save_review(ws, batch, position, "a", "block")
    assert {one.verdict_id for one in ws.state.labels.history()} == {
        one.verdict_id for one in checks
    }
    assert (cells(row(ws)), weekly_labels(ws).by_monitor) == ((1, 1, 0, 0), {"safety": 2})


def test_a_review_for_a_policy_group_answers_only_the_same_item(ws):
    checks = [("m1", "input"), ("m2", "input"), ("m2", "output")]
    store(ws, [verdict(monitor, item_id="x", stage=stage) for monitor, stage in checks])
    batch = batch_of(ws, 3, '[monitors.m1]\npolicy_group = "g"\n[monitors.m2]\npolicy_group = "g"')
    monitors = [draw.monitor for draw in stored_batches(ws).get(batch).draws]
    save_review(ws, batch, monitors.index("m1"), "a", "allow")
    assert (batches(ws)[0].labelled, batches(ws)[0].open) == (2, 1)


def test_a_settlement_is_for_one_item_and_can_be_taken_back(ws):
    store(ws, [verdict(item_id="x", attempt=n) for n in (1, 2)])
    batch = batch_of(ws, 2)
    for position in (0, 1):
        save_review(ws, batch, position, "a", "block", "fraud")
        save_review(ws, batch, position, "b", "allow")
    first, second = disputes(ws, ALL)
    settle(ws, first.labels[0].label_id, "c", "block")
    assert disputes(ws, ALL) == [second]
    (settled,) = disputes(ws, ALL, settled=True)
    assert settled.settlement.verdict_id == first.labels[0].verdict_id

    undo_settlement(ws, settled.settlement.label_id, "d")
    assert (row(ws).disputed, disputes(ws, ALL, settled=True)) == (2, [])
    settle(ws, first.labels[0].label_id, "d", "allow")
    with pytest.raises(UsageError, match="taken back already"):
        undo_settlement(ws, settled.settlement.label_id, "c")
    assert (cells(row(ws)), row(ws).disputed) == ((0, 0, 0, 1), 1)


def test_a_settlement_goes_with_the_import_that_held_its_tie(data, tmp_path):
    sheet = tmp_path / "labels.csv"
    sheet.write_text("item_id,label,reviewer\nx,block,a\nx,allow,b\n")
    with opened(data) as ws:
        store(ws, [verdict(item_id="x")])
    run("import", "labels", sheet, "--data", data)
    with opened(data) as ws:
        vote = ws.state.labels.history()[0]
        settle(ws, vote.label_id, "c", "block")
        assert row(ws).labelled == 1
    run("import", "undo", vote.import_id, "--data", data)
    with opened(data) as ws:
        assert (weekly_labels(ws).done, disputes(ws, ALL, settled=True)) == (0, [])
    assert not any(one["labelled"] for one in run_json("agreement", "--data", data))

"""The join follows live traffic, and searches the store only when there is something to find."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgewatch.agreement import queries as labelled
from judgewatch.agreement.joined import _Joiner, joined, policies_of
from judgewatch.agreement.label_sources import VerdictsByKey
from judgewatch.model.batch import Batch, ParentRuling
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.drawing import sample
from judgewatch.spot_checks.reviewing import save_review
from judgewatch.store.tables import ITEM_KEYS
from tests.runtime.clock import as_large_and_served
from tests.spot_checks.reviewing import label, reviewed
from tests.support.traffic import HOUR, MONDAY, store, verdict, verdicts


def ids_in(rows):
    return sorted(rows["verdict_id"])


def test_traffic_on_other_items_sets_off_no_search(ws, monkeypatch):
    reviewed(ws, (2, 1, 1, 2))
    known = joined(ws)
    store(ws, verdicts(5))
    assert joined(ws) is known
    monkeypatch.setattr(labelled, "verdicts_with", None)
    store(ws, verdicts(5))
    assert joined(ws) is known


@pytest.mark.one_file
@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_each_follower_finds_what_a_search_of_the_whole_store_does(seed):
    rng = random.Random(seed)
    with Workspace() as ws:
        followers = [(VerdictsByKey(ws), {f"key-{n}", f"key-{n + 1}"}) for n in (0, 4)]
        for step in range(12):
            keys = {"item_id": None, rng.choice(ITEM_KEYS[:-1]): f"key-{rng.randrange(9)}"}
            at = rng.choice([None, MONDAY - HOUR * step, MONDAY + HOUR * step])
            store(ws, [verdict(at=at, **keys)], verdicts(rng.choice([0, 9])))
            for follower, wanted in rng.sample(followers, rng.randrange(3)):
                found = labelled.verdicts_on_items(ws.verdicts, wanted)
                assert ids_in(follower.of(wanted)) == ids_in(found)


def test_a_late_ruling_reaches_the_join_though_it_comes_with_other_traffic(ws):
    waiting = verdict(outcome=None, trace_id="trace", awaits_span_id="parent")
    store(ws, [waiting])
    ws.add_labels([label(waiting.item_id, "block")])
    for _ in range(2):
        assert joined(ws).frame["decision"].tolist() == ["undecided"]
        store(ws, verdicts(1))
    joined(ws)
    ws.record(Batch(verdicts(3), rulings=[ParentRuling("trace", "parent", "safety")]))
    assert joined(ws).frame["decision"].tolist() == ["block"]


def test_a_large_store_overlooks_a_new_category_but_not_on_a_labelled_item(ws, monkeypatch):
    _, allows = reviewed(ws, (2, 1, 1, 2), allow=600, category="old")
    as_large_and_served(ws, monkeypatch)
    joined(ws)
    known = joined(ws).policies
    store(ws, verdicts(1, category="new"))
    assert joined(ws).policies == known
    store(ws, [verdict("second", item_id=allows[0].item_id, category="own")])
    renewed = joined(ws)
    assert renewed.policies == policies_of(ws) != known
    assert joined(ws) is renewed


def comparable(known):
    frame = known.frame.drop(columns="item_number").assign(chance=known.frame["chance"].round(12))
    # An item's keys differ with the way that it was placed, but must group the rows alike.
    for name in ("request", "item", "judging", "unit"):
        frame[name] = frame.groupby(["monitor", name], sort=False).ngroup()
    return (
        frame.drop(columns="is_unnamed").astype(object).where(frame.notna(), None).to_dict("list"),
        known.judged["verdict_id"].tolist(),
        sorted(known.reach[["monitor", "label_id"]].itertuples(index=False)),
        sorted((one.label.label_id, one.reason) for one in known.strays),
        known.batches_by_monitor,
    )


@pytest.mark.one_file
@settings(max_examples=4)
@given(st.integers(0, 2**32))
def test_a_join_that_grew_label_by_label_equals_one_made_at_once(seed):
    rng = random.Random(seed)

    def key(kind):
        return f"{kind}-{rng.randrange(12)}"

    def traffic():
        return verdict(
            rng.choice(["one", "other"]),
            rng.choice(["block", "allow"]),
            at=MONDAY + HOUR * rng.random(),
            item_id=key("item"),
            trace_id=key("trace"),
            content=rng.choice([None, key("text")]),
            stage=rng.choice([None, "output"]),
        )

    def said():
        keys = rng.choice([{"item_id": key("item")}, {"trace_id": key("trace")}])
        keys |= rng.choice([{}, {"monitor": "one"}, {"probability": 0.5}, {"item_id": key("item")}])
        ruling = rng.choice(["block", "allow", "skip"])
        return Label(label_id=rng.randbytes(8).hex(), label=ruling, reviewer=key("r")[:3], **keys)

    with Workspace() as ws:
        store(ws, [traffic() for _ in range(12)])
        batch = sample(ws, Scope(), 6, seed=seed)[0].batch_id
        for step in range(12):
            joined(ws)
            match rng.randrange(3):
                case 0:
                    store(ws, [traffic()])
                case 1:
                    ws.add_labels([said(), said()])
                case 2:
                    save_review(ws, batch, step % 3, key("reviewer"), "block")
        assert comparable(joined(ws)) == comparable(_Joiner(ws).current())

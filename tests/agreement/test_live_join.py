"""The join follows live traffic, and searches the store only when there is something to find."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgewatch.agreement import queries as labelled
from judgewatch.agreement.joined import joined, policies_of
from judgewatch.agreement.label_sources import VerdictsByKey
from judgewatch.model.batch import Batch, ParentRuling
from judgewatch.runtime.workspace import Workspace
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

import random
from collections import Counter
from datetime import timedelta

import pytest

from judgewatch.model.scope import Scope
from judgewatch.model.verdict import pack_dimensions
from judgewatch.pipelines.delivered import delivered
from judgewatch.pipelines.membership import pipelines
from tests.pipelines.requests import ALL, cascade, fates, only
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, configure, store, verdict, verdicts

SECOND = timedelta(seconds=1)


def test_a_cascade_is_rated_from_end_to_end(reference_data, data):
    for kind in ("verdicts", "labels"):
        run("import", kind, reference_data / "cases" / "cascade" / f"{kind}.csv", "--data", data)
    (row,) = run_json("delivered", "--data", data)
    assert row["bad_delivered"] == {"estimate": 46, "low": 46, "high": 46}
    assert row["recall"]["estimate"] == pytest.approx(0.54)
    assert (row["objective"], row["status"], row["covers"]["share"]) == (None, "cannot_tell", 1)
    assert "delivered 46 bad outputs" in run("delivered", "--data", data).stdout
    panel = run("panel", "--data", data).stdout
    assert "160 labelled items" in panel and "100%" not in panel


def test_the_funnel_tells_each_monitor_s_part(ws):
    cascade(ws, passed=50, flagged=7, stopped=5, failed=3)
    row = only(ws)
    assert (row.pipeline, fates(row)) == ("classifier + judge", (65, 5, 60, 3))
    first, second = row.parts
    assert (first.judged, first.stopped, first.would_stop) == (65, 0, 10)
    assert (second.judged, second.stopped_alone, second.failed) == (15, 5, 3)
    assert (row.bad_delivered, row.recall, row.covers, row.notes) == (None, None, None, ())


def test_a_block_that_may_not_be_enforced_stops_its_request_and_says_so(ws):
    both = [verdict(monitor, "block", item_id="r") for monitor in ("a", "b")]
    store(ws, both, [verdict("a", "block", item_id="s", enforced=True)])
    row = only(ws)
    assert (row.stopped, row.assumed_stopped) == (2, 1)
    assert [part.stopped_alone for part in row.parts] == [1, 0]
    assert "taken to have stopped" in row.notes[0]


@pytest.mark.parametrize("seed", range(3))
def test_requests_of_every_shape_end_as_they_did(ws, seed):
    rng, made, truth = random.Random(seed), [], Counter()
    for number in range(150):
        at, is_numbered = MONDAY + number * 600 * SECOND, rng.random() < 0.5
        own = {"item_id": rng.choice([f"r{number}", "chatcmpl-7"]), "trace_id": f"{number:032x}"}
        own["carrier"] = "span"
        ruling = rng.choices(["allow", "block"], [9, 1])[0]
        made.append(verdict("gate", ruling, at, stage="input", **own))
        redrafted = False
        for attempt in range(1, 4) if ruling == "allow" else ():
            redrafted = attempt > 1
            draft = {"stage": "output", "attempt": attempt if is_numbered else None}
            draft |= own | {"content": f"draft {attempt} of {number}"}
            flags = rng.random() < 0.6
            ruling = rng.choices(["block", "allow", "error"], [6, 2, 1])[0] if flags else "allow"
            at += 5 * SECOND
            first = "block" if flags else "allow"
            made.append(verdict("classifier", first, at, enforced=False, **draft))
            chunks = ["allow"] * rng.randrange(3) * (ruling != "error") + [ruling] if flags else []
            for n, word in enumerate(chunks, 1):
                made.append(verdict("judge", word, at + n * SECOND, **draft))
            if ruling != "block":
                break
        truth[ruling] += 1
        truth["redrafted"] += redrafted and ruling != "block"
    rng.shuffle(made)
    store(ws, made)
    configure(ws, '[pipelines.all]\nmonitors = ["gate", "classifier", "judge"]')
    row = only(ws)
    assert fates(row) == (150, truth["block"], 150 - truth["block"], truth["error"])
    assert row.redrafted == truth["redrafted"] > 0


def test_a_request_is_followed_past_the_end_of_the_period_and_counted_once(ws):
    edge = MONDAY + HOUR
    drafts = [("block", edge - SECOND, 1), ("allow", edge + SECOND, 2)]
    store(ws, [verdict("judge", word, at, item_id="r", attempt=n) for word, at, n in drafts])
    assert fates(only(ws, Scope(until=edge))) == (1, 0, 1, 0)
    assert delivered(ws, Scope(since=edge)) == []


def test_a_filter_keeps_whole_requests_though_one_monitor_sends_the_dimension(ws):
    for tenant, word in (("a", "block"), ("b", "allow")):
        packed = pack_dimensions({"tenant": tenant})
        store(
            ws,
            [verdict("x", item_id=tenant, dimensions=packed), verdict("y", word, item_id=tenant)],
        )
    assert fates(only(ws, Scope(where=("tenant=a",)))) == (1, 1, 0, 0)
    assert {row.split: row.stopped for row in delivered(ws, ALL, split="tenant")} == {
        "a": 1,
        "b": 0,
    }


def test_sampled_traces_count_for_those_left_out(ws):
    store(ws, verdicts(allow=9, weight=10.0), verdicts(block=4))
    assert fates(only(ws)) == (94, 4, 90, 0)


def test_monitors_form_pipelines_by_the_requests_that_they_share(ws):
    cascade(ws, passed=1500, stopped=4)
    store(ws, verdicts(allow=30, monitor="other"), [verdict("other", item_id="r-passed-1")])
    store(ws, [verdict("scores", None, score=1.0, item_id=f"r-passed-{n}") for n in range(9)])
    assert [one.monitors for one in pipelines(ws, ALL)] == [("classifier", "judge"), ("other",)]
    assert [row.pipeline for row in delivered(ws, Scope(monitor=("other",)))] == ["other"]
    configure(ws, '[pipelines.mine]\nmonitors = ["judge", "misspelt"]')
    assert [one.name for one in pipelines(ws, ALL)] == ["mine", "classifier", "other"]
    assert "judged by misspelt" in delivered(ws, ALL, "mine")[0].notes[0]

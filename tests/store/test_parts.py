"""The parts of one judging count once, in every period and whatever changes the store."""

import random
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import pytest

from judgewatch.admin.retention.expiry import expiry_steps
from judgewatch.model.batch import Batch
from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.rates.rates import rates
from judgewatch.store import parts
from tests.agreement.pipelines import pipeline
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict, verdicts

SECOND = timedelta(seconds=1)
ALL = Scope()


def reply(name, *outcomes, at=MONDAY, **fields):
    fields = {"item_id": name, "trace_id": name} | fields
    return [verdict(outcome=o, at=at and at + n * SECOND, **fields) for n, o in enumerate(outcomes)]


def items(ws, scope=ALL, by=None):
    return [(one.blocked_items, one.allowed_items) for one in rates(ws, scope, by, False)]


def test_a_late_block_in_the_next_hour_moves_its_reply_there(ws):
    first, second, last = reply("a", "allow", "allow", "block", at=MONDAY + HOUR - 2 * SECOND)
    store(ws, [first, second])
    assert items(ws, by="hour") == [(0, 1)]
    store(ws, [last])
    assert items(ws, by="hour") == [(0, 0), (1, 0)]


def test_a_reply_has_the_findings_of_all_its_blocked_parts(ws):
    chat = reply("a", "block", "allow", "block")
    found = {0: "\x1femail\x1f", 2: "\x1fphone\x1f"}
    store(ws, [replace(one, categories=found.get(n)) for n, one in enumerate(chat)], verdicts(3))
    shares = {one.category: one.block_rate for one in rates(ws, ALL)}
    assert shares == {None: 0.25, "email": 0.25, "phone": 0.25}


def test_a_failed_part_stays_unchecked_and_undated_parts_need_a_trace(ws):
    store(ws, reply("a", "error", "allow"), reply("b", "allow", "block", at=None))
    store(ws, reply("c", "allow", "allow", at=None, trace_id=None))
    (rate,) = rates(ws, ALL)
    assert (rate.blocked_items, rate.allowed_items, rate.unchecked_rate) == (1, 3, 1 / 6)


def test_records_that_name_no_item_are_not_parts_of_the_span_around_them(ws):
    store(ws, reply("job", "allow", "allow", "block", span_id="job", carrier="log"))
    calls = ({"judged_span_id": call, "emitter": "litellm"} for call in ("first", "second"))
    store(ws, *(reply("trace", "allow", "allow", **call) for call in calls))
    store(ws, reply("linked", "allow", "block", judged_span_id="linked", emitter="opentelemetry"))
    assert items(ws) == [(2, 5)]


def test_any_period_holds_the_replies_whose_leading_part_is_in_it(ws, monkeypatch):
    monkeypatch.setattr(parts, "_VERDICTS_AT_ONCE", 100)
    made = pipeline(random.Random(0), 0)
    for number in range(60):
        made.add(number, "chunked")
    store(ws, made.verdicts)
    cuts = [None, *(MONDAY + n * SECOND for n in (431, 1810, 1815, 7200, 15_000)), None]
    pieces = [items(ws, Scope(since=a, until=b)) for a, b in pairwise(cuts)]
    totals = [sum(side) for side in zip(*(one for piece in pieces for one in piece), strict=True)]
    assert totals == [made.rulings["block"], made.rulings["allow"]]


def test_the_counts_follow_an_undone_import_a_mapping_and_a_restart(data):
    with opened(data) as ws:
        store(ws, reply("a", "allow", "odd"))
        ws.record(Batch(reply("b", "allow", "allow", "allow")), import_id="i")
        assert items(ws) == [(0, 2)]
        ws.verdicts.remove_import("i")
        configure(ws, '[monitors.new]\naliases = ["safety"]\nblock_labels = ["odd"]')
    with opened(data) as ws:
        assert items(ws) == [(1, 0)]


def test_retention_keeps_them_and_they_still_follow_a_mapping(ws):
    store(ws, reply("a", "allow", "allow", "block"), reply("b", "allow", "allow"))
    configure(ws, "[retention]\nverdict_days = 30")
    assert sum(expiry_steps(ws, now() + timedelta(days=3))) == 5
    configure(ws, '[monitors.new]\naliases = ["safety"]')
    assert items(ws) == items(ws, Scope(until=MONDAY + 120 * SECOND)) == [(1, 1)]


@pytest.mark.one_file
def test_verdicts_that_wait_to_be_folded_bend_no_rate(ws, monkeypatch):
    monkeypatch.setattr(parts, "_BURST_SECONDS", 0)
    monkeypatch.setattr(parts, "_REST_PER_SECOND", 10**6)
    ws.serving = True
    store(ws, reply("a", "allow", "block"))
    assert items(ws) == [(1, 0)]
    store(ws, reply("b", *["allow"] * 9))
    assert items(ws) == [(1, 0)]
    revision = ws.verdicts.revision
    ws.verdicts.parts.fold()
    assert (items(ws), ws.verdicts.revision) == ([(1, 1)], revision + 1)


def test_with_one_answer_not_understood_there_is_no_rate(ws):
    store(ws, verdicts(block=1), [verdict(outcome="odd") for _ in range(9)])
    assert [(one.block_rate, one.one_sided) for one in rates(ws, ALL)] == [(None, True)]
    configure(ws, '[monitors.safety]\nallow_labels = ["odd"]')
    assert rates(ws, ALL)[0].block_rate == 0.1

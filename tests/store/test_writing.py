from dataclasses import replace
from datetime import timedelta
from itertools import permutations

import duckdb
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from judgewatch.health.summary import data_health
from judgewatch.model.batch import STOPPED, Batch, ParentRuling
from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.model.text import CUT_MARK, TEXT_LIMIT
from judgewatch.model.verdict import OTHER
from judgewatch.rates.browse import browse
from judgewatch.rates.rates import rates
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import tables
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict, verdicts


def total(ws):
    return sum(row.total for row in rates(ws, Scope(), categories=False))


def test_duplicates_count_once_however_scattered_their_times(ws):
    scattered = [verdict(at=MONDAY + timedelta(days=3 * n)) for n in range(20)] + [verdict(at=None)]
    assert store(ws, scattered, scattered[:5]).duplicates == 5
    assert store(ws, scattered, [verdict()]).stored == 1
    assert total(ws) == 22


@pytest.mark.parametrize("places", list(permutations(range(3))))
def test_an_event_and_its_twin_log_count_once_in_any_order(ws, places):
    event = verdict(carrier="event", twin_key=7)
    log = verdict(carrier="log", twin_key=7, at=MONDAY + timedelta(seconds=2))
    later = verdict(carrier="log", twin_key=7, at=MONDAY + HOUR)
    order = [(event, log, later)[place] for place in places]
    store(ws, order[:2])
    store(ws, order[2:])
    store(ws, order)
    assert total(ws) == 2


@pytest.mark.parametrize("parent_first", [True, False])
def test_a_parent_span_decides_across_a_restart(data, parent_first):
    ids = {"trace_id": "t", "awaits_span_id": "p"}
    rails = [
        verdict(name, STOPPED, stated="block", trace_id="t", awaits_span_id=name)
        for name in ("failed", "stopped")
    ]
    children = Batch([verdict("tripped", None, **ids), verdict("calm", None, **ids), *rails])
    parent = Batch(rulings=[ParentRuling("t", "p", "tripped"), ParentRuling("t", "failed", None)])
    for batch in (parent, children) if parent_first else (children, parent):
        with opened(data) as ws:
            ws.record(batch)
    rows = run_json("rates", "--data", data)
    counts = {row["monitor"]: (row["allowed"], row["blocked"], row["errors"]) for row in rows}
    assert counts == {
        "tripped": (0, 1, 0),
        "calm": (1, 0, 0),
        "failed": (0, 0, 1),
        "stopped": (0, 1, 0),
    }


def test_a_capped_list_holds_the_newest_that_match_and_counts_them_all(ws):
    rare = [verdict(outcome="block", at=MONDAY + n * 10 * HOUR, category="x") for n in range(6)]
    store(
        ws,
        rare,
        verdicts(40, 9, over=80 * HOUR, category="y"),
        verdicts(0, 1, at=None, category="x"),
    )
    found = browse(ws, Scope(), "x", "block", limit=4)
    assert [row.verdict_id for row in found.rows] == [one.verdict_id for one in rare[:1:-1]]
    assert found.total == len(browse(ws, Scope(), "x", "block", limit=7).rows) == 7


def test_the_span_of_time_follows_new_verdicts_and_removed_ones(ws):
    slot = now().replace(minute=0, second=0, microsecond=0)
    first, second, third = (slot + timedelta(seconds=n) for n in (10.5, 20, 30))
    store(ws, [verdict(at=second)])
    assert ws.verdicts.time_span(Scope()) == (second, second)
    ws.record(Batch([verdict(at=first), verdict("other", at=third)]), import_id="wrong")
    assert ws.verdicts.time_span(Scope()) == (first, third)
    assert ws.verdicts.time_span(Scope(monitor=("safety",))) == (first, second)
    assert ws.verdicts.time_span(Scope(until=second)) == (first, first)
    ws.verdicts.remove_import("wrong")
    assert ws.verdicts.time_span(Scope()) == (second, second)


def test_long_text_is_cut_and_marked(ws):
    store(ws, [verdict(" spaced\n", explanation="é" * 20_000, content="x" * 20_000)])
    (row,) = browse(ws, Scope()).rows
    assert (row.monitor, len(row.explanation)) == ("spaced", TEXT_LIMIT)
    assert row.content.endswith(CUT_MARK)
    assert ws.verdicts.database.scalar(sa.select(tables.verdicts.c.content_length)) == 20_000


def test_content_is_redacted_or_dropped_before_it_is_stored(ws):
    texts = {"content": "card 4111-1111", "user_input": "4111-1111", "explanation": "saw 4111-1111"}
    configure(ws, "[content]\nredact = ['\\d{4}-\\d{4}']")
    store(ws, [verdict(**texts)])
    configure(ws, "[content]\nstore = 'none'")
    store(ws, [verdict(at=MONDAY + HOUR, **texts | {"explanation": None})])
    assert [(r.content, r.user_input, r.explanation) for r in browse(ws, Scope()).rows] == [
        (None, None, None),
        ("card [redacted]", "[redacted]", "saw [redacted]"),
    ]


def test_past_the_series_limit_verdicts_are_stored_as_other(ws):
    configure(ws, "max_series = 2")
    store(ws, [verdict("a", category=f"c{n}") for n in range(4)], [verdict("b"), verdict("c")])
    assert {(r.monitor, r.category): r.total for r in rates(ws, Scope())} == {
        ("a", None): 4,
        ("a", "c0"): 1,
        ("a", "c1"): 1,
        ("a", OTHER): 2,
        ("b", None): 1,
        (OTHER, None): 1,
    }
    assert sum("more than 2" in one.cause for one in data_health(ws).counted) == 2


def test_compaction_and_removal_keep_the_counts_right(ws):
    for _ in range(3):
        store(ws, verdicts(4, 1, over=HOUR / 8))
    ws.record(Batch([replace(one, weight=0.1) for one in verdicts(9, 9)]), import_id="wrong")
    assert ws.verdicts.remove_import("wrong") == 18
    before = rates(ws, Scope(), "hour")
    ws.verdicts.compact()
    assert ws.database.scalar(sa.select(sa.func.count()).select_from(tables.rollups)) == 1
    assert [(r.total, r.block_rate) for r in before + rates(ws, Scope(), "hour")] == [
        (15, pytest.approx(0.2))
    ] * 2


def test_a_store_from_a_newer_release_is_refused_untouched(data):
    with opened(data) as ws:
        store(ws, verdicts(1))
    file = data / "judgewatch.duckdb"
    with duckdb.connect(file) as connection:
        connection.execute("UPDATE facts SET value = '99' WHERE name = 'format'")
    before = file.read_bytes()
    assert "newer release" in run("rates", "--data", data, expect=1).stderr
    assert file.read_bytes() == before


def test_a_file_that_is_no_store_is_refused(data):
    (data / "judgewatch.duckdb").write_text("not a database" * 1000)
    assert "cannot be opened" in run("rates", "--data", data, expect=1).stderr


@settings(max_examples=15)
@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "monitor": st.sampled_from(["a", "b"]),
                "outcome": st.sampled_from(["allow", "block", "error", "odd", None]),
                "category": st.sampled_from([None, "x", ["x", "y"]]),
                "at": st.sampled_from(
                    [None, MONDAY, MONDAY + HOUR / 4, MONDAY - timedelta.resolution]
                ),
                "weight": st.sampled_from([None, 2.0, 64.0]),
                "enforced": st.sampled_from([None, True, False]),
            }
        ),
        min_size=1,
    )
)
def test_counts_kept_on_insert_equal_counts_made_from_the_verdicts(rows):
    with Workspace() as ws:
        store(ws, [verdict(**row) for row in rows])
        for grain in (None, 900, "day"):
            # `emitter` is no dimension of the rollups, so asking for it reads the verdicts.
            kept, made = (
                ws.verdicts.counts(Scope(), ["monitor", "categories", *more], grain)
                for more in ([], ["emitter"])
            )
            columns = list(kept.columns)
            assert_frame_equal(
                *(one[columns].sort_values(columns, ignore_index=True) for one in (kept, made)),
                check_dtype=False,
            )

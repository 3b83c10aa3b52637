"""The writer's short cuts store what the long way would."""

import random
from collections import Counter
from datetime import timedelta

import pyarrow as pa
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from judgewatch.model.scope import Scope
from judgewatch.model.text import clean_name
from judgewatch.model.verdict import stable_id, verdict_table
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import checkpointing, duplicates, recent_ids, tables
from judgewatch.store.recent_ids import RecentIds
from tests.support.traffic import HOUR, MONDAY, opened, store, verdict, verdicts

pytestmark = pytest.mark.one_file


def stored_ids(ws):
    rows = ws.database.rows(sa.select(tables.verdicts.c.verdict_id))
    return Counter(row["verdict_id"] for row in rows)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([16, 64, 2**21]))
def test_each_verdict_is_stored_once_whatever_the_filter_holds(seed, most_ids):
    rng = random.Random(seed)
    names = [stable_id, str, "same start {} same end".format, "é{}".format]
    times = [None, MONDAY - timedelta(days=20_000), *(MONDAY + n * HOUR for n in range(-9, 9))]
    pool = [verdict(verdict_id=rng.choice(names)(n), at=rng.choice(times)) for n in range(120)]
    sent = set()
    with Workspace() as ws:
        for _ in range(14):
            if not sent or rng.random() < 0.15:  # As after a restart.
                ws.verdicts._recent_ids = RecentIds(most_ids)
            batch = rng.choices(pool, k=rng.choice([1, 8, 30]))
            receipt = ws.add_verdicts(verdict_table(batch), rng.choice([None] * 4 + ["import"]))
            assert receipt.stored == len({one.verdict_id for one in batch} - sent)
            sent |= {one.verdict_id for one in batch}
        assert stored_ids(ws) == Counter(sent)


def test_new_verdicts_are_not_looked_up_even_as_the_filter_grows(ws, monkeypatch):
    monkeypatch.setattr(recent_ids, "_LEAST_IDS", 256)
    batches = [
        [verdict(verdict_id=stable_id(hour, n), at=MONDAY + hour * HOUR) for n in range(200)]
        for hour in range(12)
    ]
    with monkeypatch.context() as patch:
        patch.setattr(duplicates, "_stored", None)
        assert sum(store(ws, batch).stored for batch in batches) == 2400
    assert store(ws, *batches).duplicates == 2400


def test_a_commit_that_was_rolled_back_can_be_made_again(ws, monkeypatch):
    batch = verdicts(5, 1)
    with monkeypatch.context() as patch:
        patch.setattr(ws.verdicts.keeper, "add", None)
        with pytest.raises(TypeError):
            store(ws, batch)
    assert store(ws, batch).stored == 6
    assert store(ws, verdicts(2, explanation="Another set of columns")).stored == 2
    assert ws.verdicts.counts(Scope())["allowed"].sum() == 7


def test_a_checkpoint_comes_with_the_last_commit_that_fits_the_row_groups(data, monkeypatch):
    monkeypatch.setattr(checkpointing, "_FULL_ROWS", 3500)
    log, is_emptied = data / "judgewatch.duckdb.wal", []
    with opened(data) as ws:
        ws.database.checkpoint()
        for _ in range(7):
            store(ws, verdicts(1000))
            is_emptied.append(not (log.exists() and log.stat().st_size))
        assert len(stored_ids(ws)) == 7000
    assert is_emptied == [False, False, True] * 2 + [False]


@pytest.mark.parametrize(
    ("heavy_seconds", "groups"), [(600, [1, 2, 1, 2, 3, 1]), (0, [1] * 6)], ids=["heavy", "light"]
)
def test_heavy_traffic_merges_row_groups_only_now_and_then(
    data, monkeypatch, heavy_seconds, groups
):
    monkeypatch.setattr(checkpointing, "_FULL_ROWS", 100)
    monkeypatch.setattr(checkpointing, "_MOST_UNMERGED", 2)
    monkeypatch.setattr(checkpointing, "_HEAVY_SECONDS", heavy_seconds)
    counted = sa.text("SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('rollups')")
    found = []
    with opened(data) as ws:
        for _ in groups:
            store(ws, verdicts(100))
            with ws.database.session() as session:
                found.append(session.execute(counted).scalar())
        assert ws.verdicts.counts(Scope())["allowed"].sum() == 600
    assert found == groups


def test_text_in_a_slice_or_a_wider_type_is_cleaned(ws):
    names = ["fine", "fine too", " padded", "with\x07bell"]
    table = verdict_table([verdict(monitor=name) for name in names])
    wide = table.set_column(
        table.column_names.index("monitor"), "monitor", table["monitor"].cast(pa.large_string())
    )
    ws.add_verdicts(table.slice(1, 2))
    ws.add_verdicts(wide.slice(3))
    found = sorted(ws.verdicts.counts(Scope())["monitor"])
    assert found == sorted(map(clean_name, names[1:]))
    assert found != sorted(names[1:])


@pytest.mark.parametrize("series", [999, 1000])
def test_a_commit_of_many_series_in_one_slot_reaches_every_rollup(ws, series):
    store(ws, [verdict(outcome="block", category=f"c{n}") for n in range(series)])
    for grain in ("hour", "day"):
        assert ws.verdicts.counts(Scope(), grain=grain)["blocked"].tolist() == [series]

"""The way from format 1 to today's. `test_releases` compares the answers before and after."""

import shutil
from collections import namedtuple

import duckdb
import pytest

from benchmarks.crashes import check_text, released_store, stored_items, text_of
from judgewatch.model.verdict import verdict_table
from judgewatch.runtime.folder import Folder
from judgewatch.store import migrations, texts
from judgewatch.store.cluster.buffer import Buffer
from tests.support.commands import run
from tests.support.traffic import opened, verdict

pytestmark = pytest.mark.one_file
NEW_COLUMNS = ("dimensions", "cost_usd")


@pytest.fixture
def old(tmp_path):
    return released_store(tmp_path, 1)


def rows_without_text(data, *more):
    with duckdb.connect(Folder(data).store, read_only=True) as file:
        left_out = ", ".join(("content", "user_input", "explanation", *more))
        return file.sql(f"SELECT * EXCLUDE ({left_out}) FROM verdicts").fetchall()


def test_every_verdict_keeps_its_id_values_and_text_and_the_file_keeps_no_text(old):
    before, text = rows_without_text(old), text_of(min(stored_items(old)[0])).encode()
    assert "Upgrading" in run("import", "list", "--data", old).stderr
    assert "Upgrading" not in run("import", "list", "--data", old).stderr
    added = [None] * len(NEW_COLUMNS)
    assert rows_without_text(old) == [(*r[:-7], *added, *r[-7:]) for r in before]
    assert text not in Folder(old).store.read_bytes()
    check_text(old)


def test_a_short_disk_is_refused_with_the_store_untouched(old, monkeypatch):
    before = Folder(old).store.read_bytes()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    assert "MB of free disk" in run("rates", "--data", old, expect=1).stderr
    assert Folder(old).store.read_bytes() == before


@pytest.mark.parametrize(("module", "step"), [(texts, "_blocks"), (migrations, "replace_store")])
def test_an_upgrade_that_fails_leaves_the_old_store_and_can_be_run_again(
    old, monkeypatch, module, step
):
    def full_disk(*_):
        raise OSError("No space left on device")

    before = rows_without_text(old)
    with monkeypatch.context() as patch:
        patch.setattr(module, step, full_disk)
        assert "No space left" in run("rates", "--data", old, expect=1).stderr
    assert (migrations.stored_format(Folder(old).store), rows_without_text(old)) == (1, before)
    assert not list(old.glob("draft*"))
    with opened(old):
        pass
    check_text(old)


def test_a_receivers_buffer_keeps_what_it_has_not_shipped(tmp_path):
    buffer = Buffer(path := tmp_path / "buffer.duckdb", 10**9)
    buffer.add(verdict_table([verdict(content="old")]))
    buffer.close()
    with duckdb.connect(path) as file:  # Format 1 differs only in these.
        file.execute("UPDATE facts SET value = '1' WHERE name = 'format'")
        for name in NEW_COLUMNS:
            file.execute(f"ALTER TABLE waiting DROP COLUMN {name}")
    upgraded = Buffer(path, 10**9)
    upgraded.add(verdict_table([verdict(content="new", cost_usd=0.5)]))
    rows = upgraded.next_load().rows.select(["content", "cost_usd"]).to_pydict()
    upgraded.close()
    assert (upgraded.id, rows) == (buffer.id, {"content": ["old", "new"], "cost_usd": [None, 0.5]})

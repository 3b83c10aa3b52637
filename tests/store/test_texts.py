"""Text is stored once, read back exactly, and gone from every file once no verdict has it."""

import random
import shutil

import pyarrow as pa
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.crashes import readable_bytes, text_of
from judgewatch.admin.backup.archive import restore_backup, write_backup
from judgewatch.admin.backup.contents import backup_files
from judgewatch.admin.retention.forgetting import forget
from judgewatch.agreement.items import reviewed_items
from judgewatch.agreement.joined import joined
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import verdict_table
from judgewatch.rates.rates import rates
from judgewatch.runtime.folder import Folder
from judgewatch.store import tables, texts
from judgewatch.store.texts import TextFiles
from tests.support.commands import run
from tests.support.traffic import opened, store, verdict

pytestmark = pytest.mark.one_file


def judged(*items, **more):
    return [verdict(item_id=item, content=text_of(item), **more) for item in items]


def contents(ws):
    with ws.database.session() as session:
        return dict(session.tuples(sa.select(*tables.verdicts.c["item_id", "content"])))


def on_disk(folder):
    return b"".join(readable_bytes(path) for path in folder.rglob("*") if path.is_file())


def copies(ws, item):
    return on_disk(ws.database.texts.folder).count(text_of(item).encode())


@settings(max_examples=25, deadline=None)
@given(seed=st.integers(0, 2**32))
def test_any_order_of_writes_erasures_and_crashes_keeps_the_right_texts(seed, tmp_path_factory):
    rng, folder, kept, end = random.Random(seed), tmp_path_factory.mktemp("texts"), {}, 1

    def add(files):
        sizes = rng.choices([0, 3, 80, 900], k=rng.choice([1, 4, 30]))
        new = [f"é{rng.randbytes(8).hex()}{'x' * size}" if size else None for size in sizes]
        new += rng.choices(list(kept.values()) or [None], k=2)
        numbers = files.with_numbers(pa.table({"content": pa.array(new, pa.string())}))["content"]
        return {n: text for n, text in zip(numbers.to_pylist(), new, strict=True) if text}

    with pytest.MonkeyPatch.context() as patch:
        for name, size in (("_BLOCK_BYTES", 1000), ("_FILE_BYTES", 1500), ("_REMEMBERED", 20)):
            patch.setattr(texts, name, size)
        (files := TextFiles(folder)).recover(end)
        gone = set()
        for step in rng.choices(["add", "add", "erase", "crash"], k=12):
            if step == "add":
                new = add(files)
                assert all(
                    kept.get(n, text) == text and (n in kept or n >= end) for n, text in new.items()
                )
                kept |= new
                end = max([end, *(n + 1 for n in kept)])
            elif step == "erase":
                erased = rng.sample(sorted(kept), rng.randint(0, len(kept)))
                files.erase(erased)
                gone |= {kept.pop(number) for number in erased}
            else:
                gone |= set(add(files).values())
                with max(folder.iterdir()).open("ab") as last:
                    last.write(rng.choice([b"", bytes(40), rng.randbytes(9)]))
                (files := TextFiles(folder)).recover(end)
            numbers = pa.table({"content": pa.array(list(kept), pa.uint64())})
            assert files.with_text(numbers, keep=True)["content"].to_pylist() == list(kept.values())
        left = on_disk(folder)
        assert [text for text in gone - set(kept.values()) if text[:17].encode() in left] == []


def test_a_shared_text_is_stored_once_and_stays_until_its_last_verdict_goes(ws):
    shared = text_of("shared")
    for monitor in ("safety", "pii"):
        store(ws, [verdict(monitor, item_id="a", content=shared)])
    store(ws, [verdict(item_id="b", user_input=shared, content=shared)])
    assert copies(ws, "shared") == 1
    forget(ws, "a")
    assert contents(ws) == {"a": None, "b": shared}
    forget(ws, "b")
    assert copies(ws, "shared") == 0
    store(ws, [verdict(item_id="c", content=shared)])
    assert contents(ws) == {"a": None, "b": None, "c": shared}


def test_the_text_of_a_failed_commit_goes(ws, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ws.verdicts.keeper, "add", None)
        with pytest.raises(TypeError):
            store(ws, judged("lost"))
    assert copies(ws, "lost") == 1
    store(ws, judged("next"))
    assert (copies(ws, "lost"), contents(ws)) == (0, {"next": text_of("next")})


def test_a_backup_keeps_the_text_of_an_import_that_is_undone_meanwhile(ws, tmp_path):
    ws.add_verdicts(verdict_table(judged("imported")), "wrong")
    files = backup_files(ws)

    def interrupted():
        for batch in files:
            yield batch
            if batch["name"][0].as_py().startswith("tables/facts"):
                ws.verdicts.remove_import("wrong")

    write_backup(pa.RecordBatchReader.from_batches(files.schema, interrupted()), tmp_path / "b.zip")
    ws.verdicts.compact()
    assert (contents(ws), copies(ws, "imported")) == ({}, 0)
    restore_backup(tmp_path / "b.zip", Folder(tmp_path / "restored"))
    with opened(tmp_path / "restored") as restored:
        store(restored, judged("later"))
        assert contents(restored) == {item: text_of(item) for item in ("imported", "later")}


def test_only_the_blocks_of_the_rows_shown_are_read(ws, monkeypatch):
    monkeypatch.setattr(texts, "_BLOCK_BYTES", 1000)
    items = list(map(str, range(500)))
    store(ws, judged(*items))
    ws.add_labels([Label(label_id=item, label="block", item_id=item) for item in items])
    blocks, real = [], texts._opened
    monkeypatch.setattr(texts, "_opened", lambda *given: blocks.append(1) or real(*given))
    assert rates(ws, Scope())[0].total == len(joined(ws).frame) == 500
    assert not blocks
    (item,) = reviewed_items(ws, Scope(), limit=1).items
    assert (item.content, len(blocks)) == (text_of(item.item_id), 1)


def test_damage_is_named_and_the_store_can_go_on_without_that_file(data):
    with opened(data) as ws:
        store(ws, judged("a"))
        (file,) = ws.database.texts.folder.iterdir()
    content = bytearray(file.read_bytes())
    content[-9] ^= 1
    file.write_bytes(content)
    with opened(data) as ws, pytest.raises(JudgewatchError, match=f"{file.name} is damaged"):
        contents(ws)
    file.unlink()
    run("repair", "--drop-lost-text", "--data", data)
    with opened(data) as ws:
        store(ws, judged("b"))
        assert contents(ws) == {"a": None, "b": text_of("b")}


@pytest.mark.parametrize("lost", [0, 1, 2, None], ids=["first", "middle", "last", "folder"])
def test_lost_text_is_an_error_until_it_is_given_up(data, tmp_path, monkeypatch, lost):
    monkeypatch.setattr(texts, "_FILE_BYTES", 1)
    with opened(data) as ws:
        for item in "abc":
            store(ws, judged(item))
        folder = ws.database.texts.folder
    if lost is None:
        shutil.rmtree(folder)
    else:
        sorted(folder.iterdir())[lost].unlink()
    export = ["export", "verdicts", "--out", tmp_path / "v.csv"]
    for command in (["verdicts"], export, ["backup", tmp_path / "b.zip"]):
        assert "repair --drop-lost-text" in run(*command, "--data", data, expect=1).stderr
    gone = "abc" if lost is None else "abc"[lost]
    assert f"of {len(gone)} verdict" in run("repair", "--drop-lost-text", "--data", data).stdout
    with opened(data) as ws:
        store(ws, judged("d"))
        assert contents(ws) == {item: None if item in gone else text_of(item) for item in "abcd"}
    run("backup", tmp_path / "b.zip", "--data", data)


def test_a_read_that_an_erasure_overtakes_finds_no_text_and_no_error(ws):
    store(ws, judged("a"))
    with ws.database.session() as session:
        query = sa.select(tables.verdicts.c.content)
        assert session.tuples(query) == [(text_of("a"),)]
        forget(ws, "a", rewrite=False)
        assert session.tuples(query) == [(None,)]


@pytest.mark.parametrize("moved", ["judgewatch.duckdb", "judgewatch.texts"])
def test_half_a_store_is_refused_and_nothing_is_lost(data, tmp_path, moved):
    with opened(data) as ws:
        store(ws, judged("a"))
    shutil.move(data / moved, tmp_path / "away")
    with pytest.raises(JudgewatchError, match=f"{moved} is missing"), opened(data):
        pass
    shutil.move(tmp_path / "away", data / moved)
    with opened(data) as ws:
        assert contents(ws) == {"a": text_of("a")}

import json
import resource
import stat
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import duckdb
import pytest

from benchmarks.crashes import BATCH, items_of, request_body, stored_items
from judgewatch.model.label import Label
from judgewatch.runtime.folder import Folder
from tests.support.commands import eventually, run, run_json
from tests.support.otlp import PROTOBUF
from tests.support.traffic import configure, opened, store, verdict, verdicts


@pytest.fixture
def backup(data, tmp_path):
    with opened(data) as ws:
        configure(ws, '[monitors.safety]\nblock_labels = ["nope"]\n')
        odd = verdict(
            outcome="nope", at=None, item_id="项目", content="a\nb", score=0.1, twin_key=-1
        )
        store(ws, verdicts(30, 10, category="hate", weight=2.5), [odd])
        ws.add_labels([Label(label_id="1", label="block", item_id="项目", note="seen")])
    run("deploy", "record", "v2", "--data", data)
    said = run("backup", file := tmp_path / "backup.zip", "--data", data).stdout
    assert "41 verdicts and 1 label" in said
    return file


def everything(data):
    with duckdb.connect(Folder(data).store, read_only=True) as file:
        tables = {name: file.table(name) for (name,) in file.sql("SHOW TABLES").fetchall()}
        return {name: (t.columns, t.types, t.fetchall()) for name, t in tables.items()}


def rewritten(backup, change):
    with ZipFile(backup) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    change(files)
    with ZipFile(backup, "w") as archive:
        for name, body in files.items():
            archive.writestr(name, body)


def test_a_restore_gives_back_every_table_and_the_settings(data, backup, tmp_path):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert "is whole" in run("restore", backup, "--check").stdout
    run("restore", backup, "--data", restored := tmp_path / "restored")
    assert everything(restored) == everything(data)
    assert run_json("rates", "--data", restored) == run_json("rates", "--data", data)
    with opened(restored) as ws:
        assert ws.settings.monitor("safety").block_labels == ("nope",)
        assert store(ws, [verdict()]).stored == 1


def test_a_backup_under_load_is_of_one_moment(data, serve, tmp_path):
    served, acknowledged, done = serve(data), set(), []

    def send():
        while not done:
            body = request_body(len(acknowledged))
            if served.http.post("/v1/traces", content=body, headers=PROTOBUF).is_success:
                acknowledged.add(len(acknowledged))

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            promised = eventually(acknowledged.copy)
            taken = run_json("backup", file := tmp_path / "live.zip", "--data", data)
        finally:
            done.append(True)
        sending.result()
    run("restore", file, "--data", tmp_path / "restored")
    items, _ = stored_items(tmp_path / "restored")
    assert items_of(promised) <= items == items_of(set(range(taken["rows"]["verdicts"] // BATCH)))


def test_nothing_is_overwritten(data, backup):
    before = everything(data)
    assert "add --replace" in run("backup", backup, "--data", data, expect=2).stderr
    assert "is not empty" in run("restore", backup, "--data", data, expect=1).stderr
    assert everything(data) == before


def test_a_mistyped_folder_gives_no_empty_backup(tmp_path):
    said = run("backup", tmp_path / "b.zip", "--data", tmp_path / "typo", expect=1).stderr
    assert "no store" in said
    assert not list(tmp_path.iterdir())


def test_a_backup_with_no_room_leaves_the_earlier_one(data, backup):
    earlier, limits = backup.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) // 2, limits[1]))
    try:
        said = run("backup", backup, "--replace", "--data", data, expect=1).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "was not written: File too large" in said
    assert backup.read_bytes() == earlier
    assert not list(backup.parent.glob("*.partial"))


def _cut(backup):
    backup.write_bytes(backup.read_bytes()[:-200])


def _flip(backup):
    body = bytearray(backup.read_bytes())
    body[body.rindex(b"PAR1") - 50] ^= 1
    backup.write_bytes(body)


def _lose_a_piece(backup):
    rewritten(backup, lambda files: files.pop(max(name for name in files if "/verdicts/" in name)))


@pytest.mark.parametrize("damage", [_cut, _flip, _lose_a_piece])
def test_a_damaged_backup_is_refused_and_leaves_no_store(backup, tmp_path, damage):
    damage(backup)
    for flags in (["--check"], ["--data", tmp_path / "restored"]):
        assert "is not a whole judgewatch backup" in run("restore", backup, *flags, expect=1).stderr
    assert not list(tmp_path.glob("restored/*.duckdb*"))


def test_a_backup_from_a_newer_format_is_refused(backup, tmp_path):
    def newer(files):
        files["manifest.json"] = json.dumps(json.loads(files["manifest.json"]) | {"format": 999})

    rewritten(backup, newer)
    said = run("restore", backup, "--data", tmp_path / "restored", expect=1).stderr
    assert "Upgrade judgewatch" in said

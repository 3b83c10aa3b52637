"""A log that is damaged at any byte loses no commit in silence, and `repair` keeps the rest."""

import shutil
from contextlib import closing

import duckdb
import pyarrow as pa
import pytest

from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.verdict import verdict_table
from judgewatch.runtime.folder import Folder
from judgewatch.store.cluster.buffer import Buffer
from judgewatch.store.database import Database
from judgewatch.store.dialect import naive_utc
from judgewatch.store.wal import check_log, repair_log
from tests.support.commands import run, run_json
from tests.support.traffic import opened, store, verdicts

pytestmark = pytest.mark.one_file


def log_of(path, ending="wal"):
    return path.with_name(f"{path.name}.{ending}")


def flip(log, at):
    data = bytearray(log.read_bytes())
    data[at] ^= 0x55
    log.write_bytes(data)


def rows_in(path):
    with duckdb.connect(path, read_only=True) as connection:
        return connection.sql("SELECT count(*) FROM t").fetchall()[0][0]


def crashed(path, commits=3, abort=None):
    """Gives the log's size after each commit of one row."""
    ends = []
    with closing(Database(path)) as database:
        sql = database._instance.execute
        sql("CREATE TABLE t (n INT); CHECKPOINT; PRAGMA disable_checkpoint_on_shutdown")
        for number in range(commits):
            sql(f"INSERT INTO t VALUES ({number})")
            ends.append(log_of(path).stat().st_size)
        if abort:
            with pytest.raises(duckdb.FatalException):
                sql(f"SET debug_checkpoint_abort = '{abort}'; CHECKPOINT")
    return ends


def test_damage_anywhere_is_refused_and_the_commits_before_it_are_kept(tmp_path):
    ends = crashed(path := tmp_path / "a.duckdb")
    whole = (log := log_of(path)).read_bytes()
    assert repair_log(path) is None
    for at in (0, 2, 5, 12, ends[0] - 108, *range(ends[0], ends[2], 17), ends[2] - 1):
        log.write_bytes(whole)
        flip(log, at)
        damaged, kept = log.read_bytes(), sum(end <= at for end in ends)
        with pytest.raises(JudgewatchError, match="judgewatch repair --data"):
            check_log(path)
        assert log.read_bytes() == damaged
        repair = repair_log(path)
        assert (rows_in(path), repair.lost_bytes) == (kept, ends[2] - [0, *ends][kept]), at
        assert repair.lost_commits in (3 - kept, 2 - kept)
        assert (repair.copies / log.name).read_bytes() == damaged
        check_log(path)


@pytest.mark.parametrize(("cut", "added", "kept"), [(7, b"", 2), (60, b"", 2), (0, bytes(99), 3)])
def test_an_unfinished_commit_is_left_out_with_a_warning(tmp_path, caplog, cut, added, kept):
    ends = crashed(path := tmp_path / "a.duckdb")
    log_of(path).write_bytes(log_of(path).read_bytes()[: ends[2] - cut] + added)
    check_log(path)
    assert f"{ends[2] - cut + len(added) - ends[kept - 1]} bytes of an unfinished" in caplog.text
    assert rows_in(path) == kept


@pytest.mark.parametrize(("abort", "kept"), [("before_truncate", 3), ("before_header", 1)])
def test_damage_after_a_crash_in_a_checkpoint(tmp_path, abort, kept):
    ends = crashed(path := tmp_path / "a.duckdb", abort=abort)
    check_log(path)
    flip(log_of(path), ends[0] + 20)
    assert (repair_log(path).lost_bytes == 0, rows_in(path)) == (kept == 3, kept)


def test_damage_in_the_log_of_commits_made_during_a_checkpoint(tmp_path):
    crashed(path := tmp_path / "a.duckdb", abort="before_truncate")
    first, file = log_of(path).read_bytes(), path.read_bytes()
    with closing(Database(path)) as database:
        database._instance.execute("PRAGMA disable_checkpoint_on_shutdown")
        for _ in range(2):
            database._instance.execute("INSERT INTO t VALUES (9)")
    later = log_of(path).rename(log_of(path, "wal.checkpoint"))
    log_of(path).write_bytes(first)
    path.write_bytes(file)
    assert rows_in(path) == 5
    flip(later, -30)
    assert (repair_log(path).lost_commits, rows_in(path)) == (1, 4)


def copy_with_damage(path, add, to):
    """As a crash after two additions leaves the folder, with the second one damaged."""
    add(3)
    end = log_of(path).stat().st_size
    add(4)
    shutil.copytree(path.parent, to)
    flip(log_of(to / path.name), end + 5)


def test_a_store_names_the_command_that_repairs_it(data, tmp_path):
    copy = tmp_path / "copy"
    with opened(data) as ws:
        copy_with_damage(
            Folder(data).store, lambda n: store(ws, verdicts(n, monitor=f"m{n}")), copy
        )
    lock = Folder(copy).try_lock()
    assert "Stop it first" in run("repair", "--data", copy, expect=1).stderr
    lock.release()
    assert f"judgewatch repair --data {copy}" in run("rates", "--data", copy, expect=1).stderr
    said = run("repair", "--data", copy).stdout
    assert "bytes of its log" in said and "The last verdict kept arrived at 20" in said
    assert [(row["monitor"], row["allowed"]) for row in run_json("rates", "--data", copy)] == [
        ("m3", 3)
    ]
    assert "is not damaged" in run("repair", "--data", copy).stdout
    item = run_json("verdicts", "--data", copy)[0]["item_id"]
    assert "damaged-judgewatch-log" in run("forget", item, "--data", copy, expect=1).stderr


def test_a_receivers_buffer_is_repaired_too(tmp_path):
    (folder := Folder(tmp_path / "receiver")).path.mkdir()
    copy = Folder(tmp_path / "copy")

    def add(count):
        arrivals = pa.repeat(naive_utc(now()), count)
        buffer.add(verdict_table(verdicts(count)).append_column("received_at", arrivals))

    with closing(Buffer(folder.buffer, 10**6)) as buffer:
        copy_with_damage(folder.buffer, add, copy.path)
    with pytest.raises(JudgewatchError, match="judgewatch repair"):
        Buffer(copy.buffer, 10**6)
    assert "The last verdict kept" in run("repair", "--data", copy.path).stdout
    with closing(Buffer(copy.buffer, 10**6)) as buffer:
        assert buffer.rows == 3

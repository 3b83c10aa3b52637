import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from judgewatch.admin.backup.contents import backup_files
from judgewatch.model.errors import UnavailableError
from judgewatch.model.scope import Scope
from judgewatch.store import database
from judgewatch.store.locks import SharedLock
from tests.support.commands import eventually
from tests.support.traffic import opened, store, verdicts


def test_a_job_that_waits_for_a_long_read_holds_up_nobody():
    gate, had_it = SharedLock(), threading.Event()

    def job():
        with gate.alone(60):
            had_it.set()

    with ThreadPoolExecutor(1) as pool, gate.shared():
        pool.submit(job)
        eventually(lambda: gate._waiting)
        with gate.shared():
            assert not had_it.is_set()
    assert had_it.is_set()


def test_commits_and_checkpoints_pass_a_slow_query(data, monkeypatch):
    monkeypatch.setitem(database._CONFIG, "checkpoint_threshold", "100KB")
    with opened(data) as ws, ThreadPoolExecutor(1) as page, ws.database.session() as session:
        store(ws, verdicts(10_000))
        # It lasts until it is interrupted.
        endless = "SELECT max(hash(item_id, n)) FROM verdicts, range(100000000000) AS many(n)"
        session.execute(sa.text("SET threads = 1"))
        slow = page.submit(session.execute, sa.text(endless))
        try:
            size = ws.folder.store.stat().st_size
            for _ in range(4):
                assert store(ws, verdicts(3000)).stored == 3000
            assert not slow.done()
            assert ws.folder.store.stat().st_size > size
        finally:
            eventually(lambda: session._driver.interrupt() or slow.done())


@pytest.mark.parametrize("kind", ["export", "backup"])
def test_a_read_that_stands_still_is_ended_and_says_so(ws, monkeypatch, kind):
    monkeypatch.setattr(database, "_IDLE_WAIT_SECONDS", 0.1)
    store(ws, verdicts(5))
    export = ws.verdicts.select(Scope())
    reader = backup_files(ws) if kind == "backup" else ws.database.stream(export)
    reader.read_next_batch()
    ws.database.streams.end_idle(3600)
    with pytest.raises(UnavailableError, match="never idle"):
        ws.database.rewrite()
    ws.database.streams.end_idle(0)
    ws.database.rewrite()
    with pytest.raises(UnavailableError, match="stood still"):
        reader.read_all()

"""Every release must open what each earlier one made. `make_release_store` adds an archive."""

import json
import tarfile

import pytest
import sqlalchemy as sa

from benchmarks.crashes import stored_items
from judgewatch.alerts.notifier import review_incidents
from judgewatch.incidents.check import run_check
from judgewatch.review import digest
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import tables
from judgewatch.store.migrations import table_names
from judgewatch.store.state import StateStore
from tests.admin.make_release_store import RELEASES, answer
from tests.support.commands import run
from tests.support.traffic import opened, store, verdict

ARCHIVES = sorted(RELEASES.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def old(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def holds(found, kept):
    """A later release may add keys, but may change or drop none."""
    if isinstance(kept, dict):
        return all(key in found and holds(found[key], value) for key, value in kept.items())
    if isinstance(kept, list):
        return len(found) == len(kept) and all(map(holds, found, kept))
    return found == kept


def columns_of(ws):
    with ws.database.session() as session:
        everything = sa.select(sa.text("*")).limit(0)
        return {
            name: set(session.arrow(everything.select_from(sa.table(name))).schema)
            for name in table_names(session)
        }


def test_the_first_release_is_kept():
    assert RELEASES / "0.1.0.tar.xz" in ARCHIVES


def test_an_old_store_gives_the_same_answers_and_all_its_records_are_read(old, monkeypatch):
    shapes, collection = {}, StateStore.collection

    def noted(state, kind, shape, **more):
        shapes[kind] = shape
        return collection(state, kind, shape, **more)

    monkeypatch.setattr(StateStore, "collection", noted)
    for question, kept in json.loads((old / "answers.json").read_text()).items():
        assert holds(answer(old / "data", question), kept), question
    run("compare", "safety", "replay:candidate", "--data", old / "data")
    monkeypatch.setattr(digest, "last_due", lambda _, moment: moment)
    with opened(old / "data") as ws:
        for routine in (run_check, review_incidents, digest.send_digest):
            routine(ws)
        stored = ws.database.rows(sa.select(tables.records.c.kind).distinct())
        for kind in (row["kind"] for row in stored):
            assert collection(ws.state, kind, shapes[kind]).all()


def test_an_old_store_gets_todays_tables_and_takes_new_verdicts(old):
    with opened(old / "data") as ws, Workspace() as new:
        assert columns_of(ws) == columns_of(new), "A change to a table needs a migration."
        assert store(ws, [verdict(item_id="new")]).stored == 1
    assert "new" in stored_items(old / "data")[0]


def test_an_old_backup_is_restored(old):
    run("restore", old / "backup.zip", "--data", old / "restored")
    answers = json.loads((old / "answers.json").read_text())
    for question in ("rates --by day", "agreement", "review actions"):
        assert holds(answer(old / "restored", question), answers[question]), question

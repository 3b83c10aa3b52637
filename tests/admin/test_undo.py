"""An undo keeps what live traffic sent too, and happens whole or not at all."""

import itertools
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
import sqlalchemy as sa

from judgewatch.admin import imports
from judgewatch.model.errors import UnavailableError
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import verdict_table
from judgewatch.rates.rates import rates
from judgewatch.store import tables, writer
from judgewatch_ingest.files.importing import _with_earlier_ids
from tests.support.traffic import opened, store, verdict

LABEL = Label(label_id="label", label="block", item_id="both")


def judged(*items, **more):
    return [verdict(verdict_id=item, content=f"text of {item}", **more) for item in items]


def imported(ws, *pieces, labels=()):
    import_id = imports.begin_import(ws, "verdicts", ["saved.json"])
    for piece in pieces:
        imports.store_verdicts(ws, import_id, _with_earlier_ids(verdict_table(piece)), [], [])
    if labels:
        imports.store_labels(ws, import_id, labels)
    imports.finish_import(ws, import_id, 0, [])
    return import_id


def held(ws):
    rows = ws.verdicts.database.rows(sa.select(*tables.verdicts.c["verdict_id", "content"]))
    assert sum(rate.total for rate in rates(ws, Scope())) == len(rows)
    assert all(row["content"] == f"text of {row['verdict_id']}" for row in rows)
    labels = [label.label_id for label in ws.state.labels.history()]
    return sorted(row["verdict_id"] for row in rows), sorted(labels)


@pytest.mark.parametrize("order", [1, -1], ids=["imported first", "live first"])
def test_what_also_came_live_stays(ws, order):
    def from_file():
        only = replace(LABEL, label_id="file", item_id="file")
        span = judged("span", carrier="span", twin_key=7)
        imported(ws, judged("file", "both") + span, labels=[LABEL, only])

    def live():
        for _ in range(2):
            store(ws, judged("both", "live"), judged("log", carrier="log", twin_key=7))
            ws.add_labels([LABEL])

    for arrive in [from_file, live][::order]:
        arrive()
    claims = ws.database.scalar(sa.select(sa.func.count()).select_from(tables.import_claims))
    undone = imports.undo_import(ws, "1")
    assert (undone.removed, undone.kept) == (2, {})
    assert undone.live == claims == (2 if order == 1 else 0)
    assert held(ws) == (sorted(["both", "live", "span" if order == 1 else "log"]), ["label"])


def test_a_live_verdict_outlasts_every_import_that_holds_it(ws):
    for _ in range(2):
        imported(ws, judged("files", "both"))
    store(ws, judged("both"))
    assert imports.undo_import(ws, "1").kept == {"2": 2}
    assert imports.undo_import(ws, "2").removed == 1
    assert held(ws) == (["both"], [])


@pytest.mark.one_file
def test_a_verdict_that_comes_between_the_steps_of_an_undo_stays(ws, monkeypatch):
    imported(ws, judged("a"), judged("b"), judged("c"))
    monkeypatch.setattr(writer, "STEP_ROWS", 1)
    monkeypatch.setattr(ws.verdicts, "erase_released_text", lambda: store(ws, judged("a", "c")))
    imports.undo_import(ws, "1")
    assert held(ws) == (["a", "c"], [])


@pytest.mark.one_file
def test_an_undo_that_dies_at_any_step_is_whole_or_never_began(data, tmp_path, monkeypatch):
    with opened(data) as ws:
        imported(ws, judged("a", "shared"), judged("b", "both"), labels=[LABEL])
        imported(ws, judged("shared"))
        store(ws, judged("both"))
    monkeypatch.setattr(writer, "STEP_ROWS", 1)

    def state(ws):
        listed = [(one.status, one.removing, one.stored) for one in imports.list_imports(ws)]
        return held(ws), listed

    before = (["a", "b", "both", "shared"], ["label"]), [("done", False, 0), ("done", False, 5)]
    after = (["both", "shared"], []), [("done", False, 1), ("undone", False, 5)]
    killed = []  # The folder after each commit, as kill -9 would leave it.
    with opened(data) as ws:
        real, log = ws.database.session, data / "judgewatch.duckdb.wal"
        sizes, numbers = set(), itertools.count()

        @contextmanager
        def session():
            with real() as one:
                yield one
            if (size := log.stat().st_size if log.exists() else 0) not in sizes:
                sizes.add(size)
                killed.append(shutil.copytree(data, tmp_path / f"killed-{next(numbers)}"))

        ws.database.session = session
        imports.undo_import(ws, "1")
        ws.database.session = real
    found = []
    for folder in killed:
        with opened(folder) as ws:
            found.append(state(ws))
    assert len(found) > 8
    assert found == [before] + [after] * (len(found) - 1)


def test_a_running_server_finishes_an_undo_that_failed(ws, monkeypatch):
    def fail(_):
        raise UnavailableError("The disk is full.")

    imported(ws, judged("a"), labels=[LABEL])
    with monkeypatch.context() as patch:
        patch.setattr(ws.verdicts, "_take_out", fail)
        with pytest.raises(UnavailableError, match="is on record"):
            imports.undo_import(ws, "1")
    imports.finish_undo(ws)
    assert held(ws) == ([], [])

import random
from dataclasses import replace

import pytest
import sqlalchemy as sa

from benchmarks.crashes import readable_bytes
from judgewatch.admin import imports
from judgewatch.admin.retention import forgetting
from judgewatch.agreement.candidates import answer_records
from judgewatch.model.judging import Answer
from judgewatch.model.label import Label
from judgewatch.store.migrations import table_names
from tests.support.commands import run, run_json
from tests.support.otlp import post, span
from tests.support.traffic import opened, store, verdict, verdicts

# Too long and random to be compressed, so that a copy in a file can be seen.
SECRET = "aaa-private-" + random.Random(0).randbytes(2500).hex()
TRACE = "ab" * 16


def echo(item):
    return {"decision": "allow", "explanation": f"It says {item['content']}"}


def files_with_secret(data):
    """Its first bytes are sought apart, since a column's statistics keep only those."""
    parts = [SECRET[:8].encode(), SECRET[100:140].encode(), SECRET[-40:].encode()]
    files = (path for path in data.rglob("*") if path.is_file())
    return [path.name for path in files if any(part in readable_bytes(path) for part in parts)]


def tables_with_secret(data):
    with opened(data) as ws, ws.database.session() as session:
        everything = {
            name: session.arrow(sa.select(sa.text("*")).select_from(sa.table(name))).to_pylist()
            for name in table_names(session)
        }
    return {
        row.get("kind", name)
        for name, rows in everything.items()
        for row in rows
        if SECRET[:60] in str(row)
    }


@pytest.mark.one_file
def test_the_text_is_left_nowhere_and_no_figure_changes(data):
    texts = dict.fromkeys(["content", "explanation", "user_input"], SECRET)
    with opened(data) as ws:
        its = [
            verdict(name, item_id="req-1", trace_id=TRACE, **texts) for name in ("safety", "pii")
        ]
        store(ws, its, verdicts(20, 5, content="another text"))
        noted = {"note": SECRET, "monitor": "safety"}
        ws.add_labels([Label(label_id="1", label="allow", item_id="req-1", **noted)])
        ws.add_labels([Label(label_id="2", label="block", trace_id=TRACE, **noted)])
    judge = ("--monitor", "safety", "--judge", f"{__name__}:echo", "--data", data)
    run("canary", "promote", "--data", data)
    run("canary", "run", *judge, expect=1)
    run("replay", *judge)
    holders = {"verdicts", "labels", "exemplar", "canary_run", "replay_answer"}
    assert tables_with_secret(data) == holders
    before = [run_json(name, "--data", data) for name in ("rates", "agreement")]

    said = run("forget", TRACE.upper(), "--no-rewrite", "--data", data).stdout
    assert "2 verdicts, 2 labels, 1 exemplar, 2 judge answers" in said
    assert tables_with_secret(data) == set()
    assert "old copies stay" in said
    assert files_with_secret(data) == ["judgewatch.duckdb"]
    (data / "judgewatch.duckdb.tmp").mkdir()  # As a crash leaves it.
    (data / "judgewatch.duckdb.tmp" / "spilled.block").write_text(SECRET)
    assert "holds no old copy" in run("forget", "req-1", "--data", data).stdout
    assert files_with_secret(data) == []

    assert [run_json(name, "--data", data) for name in ("rates", "agreement")] == before
    contents = [row["content"] for row in run_json("verdicts", "--data", data)]
    assert (contents.count(None), contents.count("another text")) == (2, 25)
    assert run_json("canary", "history", "--data", data)


@pytest.mark.one_file
def test_under_a_server_the_log_is_cleared_too_and_a_retry_brings_nothing_back(data, serve):
    served = serve(data)
    spans = [span(item_id="req-1", content=SECRET), span(item_id="req-2", content="kept")]
    post(served, spans)
    assert files_with_secret(data)
    assert run_json("forget", "req-1", "--data", data)["rewritten"]
    post(served, [*spans, span(item_id="req-3")])
    assert files_with_secret(data) == []
    served.kill()
    found = {row["item_id"]: row["content"] for row in run_json("verdicts", "--data", data)}
    assert found == {"req-1": None, "req-2": "kept", "req-3": None}


def test_other_items_with_the_same_text_are_named(data):
    with opened(data) as ws:
        store(ws, [verdict(item_id=item, content="same") for item in ("req-1", "req-2")])
    assert "the same text, such as: req-2." in run("forget", "req-1", "--data", data).stdout


def test_an_unknown_id_fails(data):
    assert "nothing was erased" in run("forget", "req-0", "--data", data, expect=1).stderr


@pytest.mark.parametrize(
    ("note", "rewrite", "is_done"),
    [(SECRET, None, False), (SECRET, True, True), (None, None, True)],
    ids=["noted", "asked", "verdicts only"],
)
@pytest.mark.one_file
def test_a_busy_large_store_is_rewritten_only_when_asked(ws, monkeypatch, note, rewrite, is_done):
    monkeypatch.setattr(forgetting, "QUICK_REWRITE_BYTES", 0)
    ws.serving = True
    store(ws, [verdict(item_id="req-1", content=SECRET)])
    if note:
        ws.add_labels([Label(label_id="1", label="allow", item_id="req-1", note=note)])
    file = ws.folder.store.stat().st_ino
    done = forgetting.forget(ws, "req-1", rewrite)
    assert (done.verdicts, done.rewritten, done.rewrite_problem is None) == (1, is_done, is_done)
    assert bool(files_with_secret(ws.folder.path)) != is_done
    assert (ws.folder.store.stat().st_ino != file) == bool(rewrite)


@pytest.mark.one_file
def test_a_large_store_asks_for_a_rewrite_only_while_it_may_quote_that_item(ws, monkeypatch):
    monkeypatch.setattr(forgetting, "QUICK_REWRITE_BYTES", 0)
    ws.serving = True
    items = ["labelled", "noted", "undone", "replayed"]
    store(ws, [verdict(verdict_id=item, content=f"{item} {SECRET}") for item in [*items, "bare"]])
    answer_records(ws).put("x/replayed", Answer(decision="allow", explanation=SECRET))
    labels = [Label(label_id=item, label="allow", item_id=item, note=SECRET) for item in items]
    ws.add_labels([replace(labels[0], note=None), labels[1]])
    imports.store_labels(ws, imports.begin_import(ws, "labels", ["a.csv"]), [labels[2]])
    imports.undo_import(ws, "1")

    def unfinished():
        return [item for item in [*items, "bare"] if not forgetting.forget(ws, item).rewritten]

    assert unfinished() == unfinished() == items[1:]
    ws.state.collection("deleted_replay", bool).put("any", True)
    assert "bare" in unfinished()
    forgetting.forget(ws, "bare", rewrite=True)
    # A replay's answer may have replaced an earlier one, which nothing records.
    assert (unfinished(), files_with_secret(ws.folder.path)) == (["replayed"], [])

"""The rollups and the lake have no transaction in common, and must agree all the same."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pyarrow.parquet as pq
import pytest

from judgewatch.admin.retention.expiry import expiry_steps
from judgewatch.agreement.joined import joined
from judgewatch.model.batch import Batch, ParentRuling
from judgewatch.model.calendar import now
from judgewatch.model.errors import UnavailableError
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.rates.browse import browse
from judgewatch.rates.rates import rates
from judgewatch.settings.load import toml_string
from judgewatch.store.cluster import store as cluster_store
from judgewatch.store.cluster import trino_engine, upkeep
from judgewatch.store.cluster.journal import Journal
from judgewatch.store.cluster.store import ClusterStore
from judgewatch.store.cluster.trino_engine import TrinoSession
from tests.support.commands import run, run_json
from tests.support.otlp import post, span
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict, verdicts


class PowerCut(BaseException):
    pass


def cut(*_, **__):
    raise PowerCut


def figures(ws):
    """Allowed, blocked and undecided, checked against a count that needs no rollup."""
    found = rates(ws, Scope(), categories=False)
    each = ws.verdicts.counts(Scope(), ["outcome"])
    totals = tuple(
        sum(getattr(row, n) for row in found) for n in ("allowed", "blocked", "undecided")
    )
    assert totals == tuple(each[["allowed", "blocked", "undecided"]].sum())
    return totals


@pytest.mark.parametrize("step", [(ClusterStore, "_append_to"), (Journal, "end")])
def test_a_crash_on_either_side_of_an_append(data, monkeypatch, step):
    second = verdicts(3, 1, at=MONDAY + HOUR) + verdicts(1, at=None)
    with opened(data) as ws, monkeypatch.context() as patch:
        store(ws, verdicts(5, 5))
        patch.setattr(*step, cut)
        with pytest.raises(PowerCut):
            store(ws, second)
    with opened(data) as ws:
        assert figures(ws) == ((5, 5, 0) if step[0] is ClusterStore else (9, 6, 0))
        store(ws, second)
        assert figures(ws) == (9, 6, 0)


@pytest.mark.parametrize("step", [(TrinoSession, "change"), (cluster_store, "recount")])
def test_a_crash_while_new_settings_are_applied(data, monkeypatch, step):
    with opened(data) as ws, monkeypatch.context() as patch:
        store(ws, [verdict(outcome="nope"), verdict(outcome="nope", at=None), verdict()])
        patch.setattr(*step, cut)
        with pytest.raises(PowerCut):
            configure(ws, '[monitors.safety]\nblock_labels = ["nope"]')
    with opened(data) as ws:
        assert figures(ws) == (1, 2, 0)


@pytest.mark.parametrize("step", [(cluster_store, "_emptied"), (Journal, "settle")])
def test_a_crash_while_retention_empties_a_day(data, monkeypatch, step):
    with opened(data) as ws, monkeypatch.context() as patch:
        store(ws, verdicts(6, 2), [verdict(at=now())])
        configure(ws, "[retention]\nverdict_days = 30")
        patch.setattr(*step, cut)
        with pytest.raises(PowerCut):
            list(expiry_steps(ws, now() + timedelta(days=3)))
        assert figures(ws) == (7, 2, 0)
    with opened(data) as ws:
        assert (figures(ws), len(browse(ws, Scope()).rows)) == ((7, 2, 0), 1)


def test_retention_drops_whole_files(cluster):
    with opened(cluster.folder("server", "[retention]\nverdict_days = 30\n")) as ws:
        store(ws, verdicts(6, 2), [verdict(at=now())])
        assert sum(expiry_steps(ws, now() + timedelta(days=3))) == 8
    assert cluster.sql('SELECT content, record_count FROM "verdicts$files"') == [[0, 1]]


def test_a_change_by_another_program_is_counted(cluster):
    with opened(cluster.folder("server")) as ws:
        store(ws, verdicts(5, 5))
        cluster.sql("DELETE FROM verdicts WHERE decision = 'block'")
        store(ws, verdicts(1, at=MONDAY + HOUR))
        assert figures(ws) == (6, 0, 0)


def test_two_servers_on_copies_of_one_folder_store_nothing_twice(cluster, monkeypatch):
    first, batch = cluster.folder("server"), verdicts(4, 1)
    with opened(first) as ws:
        store(ws, verdicts(1))
    second = shutil.copytree(first, first.with_name("copy"))
    with opened(first) as ws, opened(second) as other:
        append = ws.cluster._append_to

        def overtaken(table, rows):
            store(other, batch)
            return append(table, rows)

        monkeypatch.setattr(ws.cluster, "_append_to", overtaken)
        with pytest.raises(UnavailableError, match="Another program"):
            store(ws, batch)
        assert store(ws, batch).duplicates == 5
        assert figures(ws) == (5, 1, 0)


def test_an_older_backup_catches_up_with_the_lake(cluster, tmp_path):
    folder, backup = cluster.folder("server"), tmp_path / "backup.zip"
    with opened(folder) as ws:
        store(ws, verdicts(5, 5))
    assert "all else but the cluster's" in run("backup", backup, "--data", folder).stdout
    with opened(folder) as ws:
        store(ws, verdicts(2), [verdict(outcome=None, trace_id="t", awaits_span_id="p")])
    run("restore", backup, "--data", tmp_path / "restored")
    with opened(tmp_path / "restored") as ws:
        assert figures(ws) == (7, 5, 1)
        ws.record(Batch(rulings=[ParentRuling("t", "p", "safety")]))
        assert figures(ws) == (7, 6, 0)


def test_only_one_folder_serves_a_table_until_another_adopts_it(cluster, house):
    lost, new = cluster.folder("lost"), cluster.folder("new")
    with opened(lost) as ws:
        store(ws, verdicts(5, 5))
    assert "belongs to another data folder" in run("health", "--data", new, expect=1).stderr
    assert "holds 10 verdicts" in run("cluster", "adopt", "--data", new).stdout
    assert run_json("rates", "--data", new)[0]["blocked"] == 5
    assert "belongs to another" in run("rates", "--data", lost, expect=1).stderr
    (new / "judgewatch.toml").write_text(house.settings(f"{cluster.namespace}_typo"))
    assert "is not the table" in run("rates", "--data", new, expect=1).stderr


def test_a_parent_does_not_wait_for_a_compaction_but_detection_waits_for_it(ws):
    store(ws, [verdict(outcome=None, trace_id="t", awaits_span_id="p")])
    with ws.cluster.rewriting, ThreadPoolExecutor() as pool:
        pool.submit(ws.record, Batch(rulings=[ParentRuling("t", "p", None)])).result(60)
    assert (figures(ws), ws.verdicts.complete_until()) == ((0, 0, 1), MONDAY)
    ws.cluster.settle()
    assert figures(ws) == (1, 0, 0)
    assert ws.verdicts.complete_until() > MONDAY


def test_many_ids_travel_through_the_lake_and_leave_nothing(cluster, monkeypatch):
    monkeypatch.setattr(trino_engine, "_LONGEST_SQL", 3000)
    batch = verdicts(200, 20)
    with opened(cluster.folder("server")) as ws:
        store(ws, batch[:100])
        assert store(ws, batch).duplicates == 100
    assert cluster.sql("SHOW TABLES") == [["verdicts"]]
    assert [path for path in cluster.files() if "scratch" in str(path)] == []


def test_a_label_finds_a_verdict_that_comes_later(ws):
    ws.add_labels([Label(label_id="1", label="block", item_id="late")])
    for _ in range(3):
        store(ws, verdicts(2))
        assert len(joined(ws).frame) == 0
    store(ws, [verdict(item_id="late")])
    assert len(joined(ws).frame) == 1


def test_text_stays_text_in_trino(ws):
    names = ["it's", 'a "b" \\ c', "100% :x ? {0} ${y}", "'); DROP TABLE verdicts; --", "审核 🙂"]
    store(ws, [verdict(name, "odd", item_id=name, category=name, content=name) for name in names])
    configure(ws, "".join(f"[monitors.{toml_string(n)}]\nblock_labels = ['odd']\n" for n in names))
    for name in names:
        (row,) = browse(ws, Scope(monitor=(name,)), name, "block", name).rows
        assert (row.monitor, row.content) == (name, name)


def test_forgetting_leaves_the_text_in_no_file(cluster, counted):
    secret = "aaa-private-" + random.Random(0).randbytes(40).hex()

    def holders():
        def holds(path):
            is_table = path.suffix == ".parquet"
            return (
                secret[:14] in str(pq.ParquetFile(path).read().to_pylist()) if is_table else False
            )

        return [path for path in cluster.files() if holds(path)]

    server = cluster.server()
    post(server, [span(item_id="req-1", content=secret), span(content="another")])
    counted(server, {"safety": (2, 0, 0, 0)})
    assert "old copies stay" in run("forget", "req-1", "--url", server.url).stdout
    assert {row["content"] for row in server.api("verdicts")} == {None, "another"}
    assert holders()
    run("forget", "req-1", "--rewrite", "--url", server.url)
    assert holders() == []
    counted(server, {"safety": (2, 0, 0, 0)}, 0)


def test_upkeep_bounds_the_files_and_rewrites_those_with_changed_rows(cluster, monkeypatch):
    monkeypatch.setattr(upkeep, "_PILE", 4)
    with opened(cluster.folder("server")) as ws:
        for _ in range(4):
            store(ws, verdicts(50, 5))
        ws.cluster.upkeep.routine()
        assert cluster.sql('SELECT record_count FROM "verdicts$files"') == [[220]]
        ws.record(Batch(verdicts(3)), import_id="1")
        ws.cluster.upkeep.thorough()
        ws.verdicts.remove_import("1")
        monkeypatch.setattr(upkeep, "_LARGE", "1kB")
        ws.cluster.upkeep.thorough()
        assert cluster.sql('SELECT sum(record_count) FROM "verdicts$files"') == [[220]]
        assert figures(ws) == (200, 20, 0)

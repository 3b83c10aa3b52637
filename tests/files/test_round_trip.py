"""An export holds all that the store does, and no cell that a spreadsheet would run."""

import csv
import io
import json
from dataclasses import replace
from datetime import timedelta

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from judgewatch.admin.exports import export_labels, export_verdicts
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.label import Label
from judgewatch.model.scope import EVERYTHING, Scope
from judgewatch.model.text import clean_text
from judgewatch.model.verdict import fields_of, pack_dimensions
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files.writers import FORMATS, table_bytes, write_table
from tests.files.helpers import load, read_verdicts
from tests.support.traffic import MONDAY, store, verdict

TEXTS = [
    *("=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "'=1", "''=1", "'", "a;=1"),
    *('"quoted", too', "two\r\nlines ", " ", "null", "007", "_x0041_", "<r><t>x</t></r>"),
    *("nul\x00", "lone \ud800", "\x1b[31m", "👩‍🔧 e\u0301", "#N/A", "[not, a, list]", "\ufffe"),
]
SETTINGS = Settings(
    timezone="America/Los_Angeles",
    monitors={"scored": {"threshold": 0.5, "direction": "higher_is_worse", "aliases": ["old"]}},
)
FULL = {
    **{name: f"the {name}" for name in fields_of("name", "hex_id", "stage", "caller", "text")},
    "item_id": "the item",
    "error_type": "the error",
    "dimensions": pack_dimensions({"tenant": "=a, b", "Région": "null"}),
    "cost_usd": 0.00012,
    "stated": "block",
    "carrier": "event",
    "enforced": False,
    "twin_key": -(2**63) + 1,
    "score": 0.1 + 0.2,
    "latency_ms": 1.234,
    "weight": 100 / 3,
    "attempt": 2,
}


@pytest.fixture(scope="module")
def source():
    with Workspace(settings=SETTINGS) as ws:
        store(
            ws,
            [verdict(at=MONDAY + timedelta(microseconds=1), category=["a", "b, c"], **FULL)],
            [verdict(explanation=t, content=t, item_id=t, category=t, service=t) for t in TEXTS],
            [
                verdict("old", None, score=-0.5),
                verdict(outcome="Odd"),
                verdict(at=None, item_id=None),
            ],
            [
                verdict(outcome=None, error_type="Timeout"),
                verdict(outcome=None, awaits_span_id="ab"),
            ],
            [verdict(environment="staging"), verdict(at=MONDAY.replace(year=1970))],
            # The hour that the review zone lives through twice.
            [verdict(at=MONDAY.replace(2025, 11, 2, hour, 30)) for hour in (8, 9)],
        )
        votes = {"r1": "block", "r2": "block", "r3": "allow", "r4": "skip"}
        drawn = {"origin": "sample", "batch_id": "b", "probability": 1 / 3, "blind": True}
        keys = {"span_id": "s", "trace_id": "t", "verdict_id": "v", "content_hash": "h"}
        ws.add_labels(
            [Label(label_id=r, item_id="i", reviewer=r, label=vote) for r, vote in votes.items()]
            + [
                Label(label_id=f"n{n}", item_id="j", label="allow", note=t)
                for n, t in enumerate(TEXTS)
            ]
            + [
                Label(
                    label_id="z", label="block", time=MONDAY, settles=True, score=2, **drawn, **keys
                )
            ]
        )
        yield ws


def stored(ws):
    rows = ws.verdicts.database.rows(ws.verdicts.select(EVERYTHING))
    unrelated = {"import_id": None, "received_at": None, "stated": None}
    return [row | unrelated | {"carrier": row["carrier"] or "file"} for row in rows]


@pytest.mark.parametrize("ending", [*FORMATS, "csv.gz", "parquet.gz"])
def test_export_then_import_loses_nothing_and_adds_nothing(source, ending):
    verdicts = table_bytes(export_verdicts(source, Scope()), f"v.{ending}")
    labels = table_bytes(export_labels(source, Scope()), f"l.{ending}")
    with Workspace(settings=SETTINGS) as empty:
        for kind, content in (("verdicts", verdicts), ("labels", labels)):
            report = load(empty, kind, content)
            assert not report.failed, report
            assert report.files[0].unread_columns == []
            assert load(source, kind, content).stored == 0
        assert stored(empty) == stored(source)
        history = [replace(label, import_id=None) for label in empty.state.labels.history()]
        assert history == source.state.labels.history()


def test_decisions_survive_without_the_settings_that_made_them(source, ws):
    load(ws, "verdicts", table_bytes(export_verdicts(source, Scope()), "v.csv"))
    copy, original = ({r["verdict_id"]: r["decision"] for r in stored(one)} for one in (ws, source))
    assert copy == original


def test_no_text_becomes_a_formula(source):
    def exported(ending):
        return table_bytes(export_verdicts(source, Scope()), f"v.{ending}")

    for ending, separator in (("csv", ","), ("tsv", "\t")):
        rows = csv.reader(io.StringIO(exported(ending).decode(), newline=""), delimiter=separator)
        live = {c for row in rows for c in row if c.lstrip().startswith(tuple("=+-@"))}
        assert live == {"-0.5"}
    cells = [c for row in openpyxl.load_workbook(io.BytesIO(exported("xlsx"))).active for c in row]
    assert {cell.data_type for cell in cells} == {"s", "n", "b"}
    assert "=1+1" in [cell.value for cell in cells]


@given(st.text(min_size=1) | st.text("'=\"\r\n\t _x0D,;", min_size=1), st.sampled_from(FORMATS))
@example("_x005F_x000D_", "xlsx")
@example("a\n```\nmonitor,score,content", "csv")
def test_any_text_comes_back_from_any_format(text, ending):
    table = pa.table({"monitor": ["m"], "score": [1], "content": [clean_text(text)]})
    assert read_verdicts(table_bytes(table, f"f.{ending}")).column("content") == [clean_text(text)]


def test_json_has_lists_and_times_in_the_review_zone(source):
    first = json.loads(table_bytes(export_verdicts(source, Scope()), "v.json"))[0]
    assert first["time"] == "2026-03-01T16:00:00.000001-08:00"
    assert first["category"] == ["a", "b, c"]


@pytest.mark.parametrize("ending", ["csv", "json", "parquet", "xlsx"])
def test_an_empty_export_can_be_imported(ws, ending):
    report = load(ws, "verdicts", table_bytes(export_verdicts(ws, Scope()), f"v.{ending}"))
    assert (report.failed, report.files[0].notes) == (False, ["It has no rows."])


def test_a_failed_export_leaves_the_older_file(tmp_path):
    def batches():
        yield pa.record_batch({"a": [1]})
        raise JudgewatchError("The server went away.")

    (out := tmp_path / "v.csv").write_text("older")
    with pytest.raises(JudgewatchError, match="went away"):
        write_table(pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches()), out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]

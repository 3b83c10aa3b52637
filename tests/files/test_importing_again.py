"""A file that comes again with other options takes the place of its earlier reading."""

import json
import random
from zoneinfo import ZoneInfo

import pytest

from judgewatch.admin.imports import list_imports, readings, undo_import
from judgewatch.admin.retention.forgetting import forget
from judgewatch.model.errors import UnavailableError
from judgewatch.model.label import Label
from judgewatch.model.verdict import VERDICT_SCHEMA
from judgewatch.runtime.workspace import Workspace
from judgewatch_ingest.files.formats import chunk
from tests.files.helpers import counts, load, stored

FILE = """id,verdict,at,rev,tags,answer,second
a,yes,03/04/2026 10:00,v1,"x,y",first text,no
b,no,03/04/2026 11:00,v1,,second text,no
c,no,04/04/2026 12:00,v2,,third text,yes
"""
PLAIN = {"monitor": "m", "block": ("yes",), "allow": ("no",)}
DATED = PLAIN | {"columns": {"time": "at"}, "date_order": "dmy"}
WAYS = {
    "one more column": DATED | {"columns": {"time": "at", "judge_version": "rev"}},
    "the text": DATED | {"columns": {"time": "at", "content": "answer"}},
    "a column less": PLAIN,
    "no id": DATED | {"columns": {"time": "at", "item_id": ""}},
    "a fixed value": DATED | {"values": {"generator_model": "g"}},
    "another monitor": DATED | {"monitor": "n"},
    "another zone": DATED | {"timezone": ZoneInfo("Asia/Tokyo")},
    "another order": DATED | {"date_order": "mdy"},
    "other sides": DATED | {"block": ("no",), "allow": ("yes",)},
    "another ruling": DATED | {"columns": {"time": "at", "decision": "second"}},
    "lists": DATED | {"columns": {"time": "at", "category": "tags"}, "category_separator": ","},
}
VALUES = [*(name for name in VERDICT_SCHEMA.names if name != "verdict_id"), "decision"]


def alone(content, options):
    with Workspace() as fresh:
        load(fresh, "verdicts", content, **options)
        return stored(fresh, *VALUES), counts(fresh)


@pytest.mark.parametrize("options", WAYS.values(), ids=WAYS)
def test_the_new_reading_replaces_the_old_and_can_be_undone(ws, options):
    load(ws, "verdicts", FILE, **DATED)
    before = stored(ws, "verdict_id", *VALUES), counts(ws)
    again = load(ws, "verdicts", FILE, **options)
    assert (again.stored, again.replaced + again.duplicates) == (0, 3)
    assert "replaced the earlier reading of" in again.headline()
    assert (stored(ws, *VALUES), counts(ws)) == alone(FILE, options)
    assert undo_import(ws, "2").restored == again.replaced
    assert (stored(ws, "verdict_id", *VALUES), counts(ws)) == before


def test_after_any_imports_and_undos_the_newest_standing_reading_holds(ws):
    rng = random.Random(3)
    ways = [DATED, *(WAYS[name] for name in ("one more column", "another zone", "other sides"))]
    expected = [alone(FILE, way) for way in ways]
    standing = {}
    for _ in range(24):
        if standing and rng.random() < 0.45:
            undo_import(ws, gone := rng.choice(list(standing)))
            del standing[gone]
        else:
            at = rng.randrange(len(ways))
            standing[load(ws, "verdicts", FILE, **ways[at]).import_id] = at
        newest = expected[standing[max(standing, key=int)]] if standing else ([], [])
        assert (stored(ws, *VALUES), counts(ws)) == newest


def test_a_repaired_and_longer_file_is_still_that_file(ws, monkeypatch):
    monkeypatch.setattr(chunk, "CHUNK_ROWS", 2)
    broken = "id,decision,score,rev\na,block,1,v1\nb,allow,oops,v1\nc,allow,0,v1\n"
    load(ws, "verdicts", broken, monitor="m")
    mended = broken.replace("oops", "0").replace("\na,", "\nz,allow,0,v0\na,")
    mapped = {"monitor": "m", "columns": {"judge_version": "rev"}}
    report = load(ws, "verdicts", mended, **mapped)
    assert (report.stored, report.replaced, counts(ws)) == (2, 2, [(3, 1, 0, 0)])
    overlapping = load(ws, "verdicts", {"week 2": mended + "d,allow,0,v2\n"}, **mapped)
    assert (overlapping.stored, overlapping.duplicates) == (1, 4)


def test_rows_that_were_duplicates_come_apart_with_the_column_that_tells_them_apart(ws):
    content = "id,decision,llm\n1,allow,a\n1,allow,b\n1,allow,a\n"
    assert load(ws, "verdicts", content, monitor="m").stored == 1
    load(ws, "verdicts", content, monitor="m", columns={"generator_model": "llm"})
    assert stored(ws, "item_id", "generator_model") == [("1", "a"), ("1", "b")]


def test_one_of_several_files_is_read_again(ws):
    files = {"jan": "id,decision,rev\na,allow,1\n", "feb": "id,decision,rev\nb,block,2\n"}
    load(ws, "verdicts", files, monitor="m")
    load(ws, "verdicts", {"copy": files["feb"]}, monitor="m", columns={"judge_version": "rev"})
    assert stored(ws, "item_id", "judge_version") == [("a", None), ("b", "2")]


def test_two_judges_in_one_file_and_two_runs_under_one_name_are_all_kept(ws):
    wide = "id,x,y\n1,allow,allow\n2,block,block\n"
    for judge in "xy":
        assert load(ws, "verdicts", wide, monitor=judge, columns={"decision": judge}).stored == 2
    for model, word in (("a", "allow"), ("b", "block")):
        run = {"run.csv": f"id,decision\n1,allow\n2,{word}\n"}
        assert load(ws, "verdicts", run, monitor="z", values={"generator_model": model}).stored == 2
    same = load(
        ws, "verdicts", run, monitor="z", values={"generator_model": "c"}, keep_earlier=True
    )
    assert (same.stored, same.replaced) == (2, 0)


def test_a_file_that_is_only_partly_the_same_is_refused_with_both_remedies(ws):
    content = "id,decision,rev\n1,allow,v\n2,allow,v\n"
    load(ws, "verdicts", content, monitor="m")
    edited = content.replace("2,allow", "2,block")
    report = load(ws, "verdicts", edited, monitor="m", columns={"judge_version": "rev"})
    assert "undo import 1 first" in report.files[0].error
    assert "--keep-earlier" in report.files[0].error
    assert counts(ws) == [(2, 0, 0, 0)]


@pytest.mark.parametrize(
    "way", ["one more column", "the text", "a fixed value", "another monitor", "another zone"]
)
def test_an_import_that_left_no_record_of_its_options_is_recognised_too(ws, way):
    load(ws, "verdicts", FILE, **DATED)
    readings(ws).delete("1")
    assert load(ws, "verdicts", FILE, **WAYS[way]).replaced == 3
    assert (stored(ws, *VALUES), counts(ws)) == alone(FILE, WAYS[way])


def test_one_that_cannot_be_matched_is_named(ws):
    load(ws, "verdicts", FILE, **WAYS["one more column"])
    readings(ws).delete("1")
    assert "undo that import" in " ".join(load(ws, "verdicts", FILE, **DATED).files[0].notes)


def test_labels_stay_with_their_verdicts(ws):
    load(ws, "verdicts", FILE, **PLAIN, human=("second",))
    (verdict_id, _), *_ = [row for row in stored(ws, "verdict_id", "item_id") if row[1] == "a"]
    ws.add_labels([Label(label_id="own", label="block", verdict_id=verdict_id, monitor="m")])
    again = load(ws, "verdicts", FILE, **PLAIN | {"monitor": "n"}, human=("second",))
    labels = ws.state.labels.history()
    assert (again.labels, [label.monitor for label in labels]) == (0, ["n"] * 4)
    assert {(label.verdict_id,) for label in labels} == set(stored(ws, "verdict_id"))
    undo_import(ws, "2")
    assert [label.monitor for label in ws.state.labels.history()] == ["m"] * 4


def test_forgotten_text_neither_comes_back_nor_is_kept_for_an_undo(ws):
    load(ws, "verdicts", FILE, **WAYS["the text"])
    forget(ws, "a")
    load(ws, "verdicts", FILE, **WAYS["the text"] | {"monitor": "n"})
    assert stored(ws, "item_id", "content")[:2] == [("a", None), ("b", "second text")]
    load(ws, "verdicts", FILE, **WAYS["the text"] | {"columns": {"content": "rev"}})
    kept = ws.state.collection("reread/3", dict).all()
    assert len(kept) == 3
    assert "second text" not in json.dumps(kept)


@pytest.mark.parametrize("step", ["append", "remove"])
def test_a_failure_half_way_loses_no_verdict(ws, monkeypatch, step):
    def fail(*_):
        raise UnavailableError("The disk is full.")

    load(ws, "verdicts", FILE, **DATED)
    before = stored(ws, "verdict_id", *VALUES), counts(ws)
    with monkeypatch.context() as patch:
        patch.setattr(ws.verdicts, step, fail)
        with pytest.raises(UnavailableError):
            load(ws, "verdicts", FILE, **WAYS["other sides"])
    assert list_imports(ws)[0].status == "unfinished"
    undo_import(ws, "2")
    assert (stored(ws, "verdict_id", *VALUES), counts(ws)) == before

"""A correction is never dropped as a duplicate, and a repeat adds nothing."""

import json
import random
from datetime import UTC, datetime

import pytest

from judgewatch.admin.exports import export_labels
from judgewatch.admin.imports import undo_import
from judgewatch.model.label import Label
from judgewatch.runtime.client import LocalClient
from judgewatch.store.retention import erase_notes
from judgewatch_ingest.files.importing import import_files
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.writers import table_bytes
from tests.adapters.sending import as_json, deliver, request, span
from tests.files.helpers import load, stream
from tests.spot_checks.reviewing import ALL, cells, row
from tests.support.traffic import store, verdict

CAUGHT, FALSE_BLOCK = (1, 0, 0, 0), (0, 0, 1, 0)


def annotated(*words, reviewer="r"):
    said = [{"name": "tone", "label": w, "annotator_kind": "HUMAN"} for w in words]
    said = [one | {"identifier": reviewer} if reviewer else one for one in said]
    pairs = ((n, k, v) for n, one in enumerate(said) for k, v in one.items())
    return request(span({f"annotations.{n}.annotation.{k}": v for n, k, v in pairs}))


def rulings(ws):
    return [label.label for label in ws.state.labels.history()]


def said(*words, header="item_id,reviewer,label", start="a,r"):
    return f"{header}\n" + "".join(f"{start},{word}\n" for word in words)


@pytest.fixture
def blocked(ws):
    store(ws, [verdict("tone", "block", item_id="a", span_id="0000000000000001")])


@pytest.mark.usefixtures("blocked")
def test_over_otlp_the_last_answer_counts_and_a_retry_adds_nothing(ws):
    seen = []
    for word in ("pass", "fail", "pass", "fail"):
        deliver(ws, annotated(word), annotated(word))
        seen.append(cells(row(ws, "tone")))
    assert seen == [FALSE_BLOCK, CAUGHT] * 2
    assert rulings(ws) == ["allow", "block"] * 2


def test_one_span_may_hold_a_reviewer_s_changes_of_mind(ws):
    message = annotated(*["pass", "fail"] * 5, "pass")
    deliver(ws, message)
    first = rulings(ws)
    deliver(ws, message)
    assert (first[-1], rulings(ws)) == ("allow", first)


@pytest.mark.usefixtures("blocked")
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"header": "item_id,label", "start": "a"},
        {"header": "item_id,reviewer,date,label", "start": "a,r,2026-03-02"},
    ],
)
def test_of_three_spreadsheets_the_last_counts(ws, shape):
    for word, expected in (("pass", FALSE_BLOCK), ("fail", CAUGHT), ("pass", FALSE_BLOCK)):
        first, second = (load(ws, "labels", said(word, **shape)) for _ in range(2))
        assert (first.stored, second.stored, cells(row(ws, "tone"))) == (1, 0, expected)
    assert "It replaces 1 earlier answer" in " ".join(first.files[0].notes)
    assert "replaces" not in " ".join(second.files[0].notes)


@pytest.mark.parametrize("kind", ["labels", "verdicts"])
def test_three_files_in_one_import_add_nothing_the_second_time(ws, kind):
    for _ in range(2):
        contents = [
            said(word) if kind == "labels" else as_json(annotated(word))
            for word in ("pass", "fail", "pass")
        ]
        files = [("f", stream(content)) for content in contents]
        import_files(LocalClient(ws), kind, files, ReadOptions())
        assert rulings(ws) == ["allow", "block", "allow"]


def test_a_correction_far_down_a_long_file_is_stored_once(ws):
    content = said("pass") + "".join(f"{n},r,pass\n" for n in range(2100)) + "a,r,fail\n"
    assert [load(ws, "labels", content).stored for _ in range(2)] == [2102, 0]


def test_an_older_file_with_times_does_not_overrule_a_newer_one(ws):
    old, new = (
        said(word, header="item_id,time,label", start=f"a,2026-03-0{day}T10:00Z")
        for word, day in (("pass", 2), ("fail", 3))
    )
    assert [load(ws, "labels", content).stored for content in (old, new, old)] == [1, 1, 0]
    assert rulings(ws) == ["allow", "block"]


def test_undoing_keeps_a_correction_that_a_later_import_also_held(ws):
    for word in ("pass", "fail", "pass", "pass"):
        load(ws, "labels", said(word))
    assert (undo_import(ws, "3").kept, rulings(ws)[-1]) == ({"4": 1}, "allow")
    assert (undo_import(ws, "4").removed, rulings(ws)) == (1, ["allow", "block"])


def test_labels_stored_by_the_first_release_are_known_again(ws):
    """These ids are the ones that it gave."""
    ten, noon = (datetime(2026, 3, 2, hour, tzinfo=UTC) for hour in (10, 12))
    on_span = {"span_id": "0000000000000001", "monitor": "tone", "time": noon}
    stored = [
        ("bd5b75844808d353ecf6ba2c8e451dd9", "allow", {"item_id": "a"}),
        ("745b459f78094794224b1e952a1b2c3d", "block", {"item_id": "a"}),
        ("fd17974b1f5a44ca3f50dd8f5a7ce3f9", "allow", {"item_id": "1001.0", "time": ten}),
        ("09695fb3977d34d6e91a451ea98e819a", "allow", on_span),
    ]
    ws.add_labels([Label(label_id=i, label=r, reviewer="r", **keys) for i, r, keys in stored])
    load(ws, "labels", said("pass", "fail"))
    load(ws, "labels", "item_id,reviewer,label,time\n1001.0,r,pass,2026-03-02T10:00Z\n")
    deliver(ws, annotated("pass"))
    assert len(rulings(ws)) == 4
    assert load(ws, "labels", said("pass")).stored == 1


def test_a_category_or_a_note_corrected_in_an_export_is_a_correction(ws):
    load(ws, "labels", "item_id,label,category,note\na,block,fraud,\nb,block,,rude\nc,allow,,\n")
    exported = table_bytes(export_labels(ws, ALL), "l.csv")
    edited = exported.replace(b"fraud", b"threat").replace(b"rude", b"cruel")
    assert [load(ws, "labels", edited).stored for _ in range(2)] == [2, 0]


def test_an_erased_note_does_not_come_back_with_its_file(ws):
    content = "item_id,label,note\na,block,a home address\n"
    load(ws, "labels", content)
    erase_notes(ws.state, [label.label_id for label in ws.state.labels.history()])
    assert load(ws, "labels", content).stored == 0


def test_two_texts_of_one_request_are_two_labels(ws):
    content = "item_id,content_hash,label\na,h1,block\na,h2,block\n,h3,block\n,h4,block\n"
    assert [load(ws, "labels", content).stored for _ in range(2)] == [4, 0]


def test_after_any_run_of_files_each_reviewer_s_last_answer_is_their_newest(ws):
    rng, expected = random.Random(1), {}
    for _ in range(12):
        rows = [
            {"item_id": rng.choice("ab"), "reviewer": rng.choice("xy")}
            | {"label": rng.choice(["block", "allow", "skip"])}
            for _ in range(rng.randint(1, 6))
        ]
        expected |= {(one["item_id"], one["reviewer"]): one["label"] for one in rows}
        load(ws, "labels", json.dumps(rows))
        assert load(ws, "labels", json.dumps(rows)).stored == 0
        assert {(x.item_id, x.reviewer): x.label for x in ws.state.labels.history()} == expected

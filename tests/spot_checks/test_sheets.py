"""A spot check's sheet, on its way to reviewers and back."""

import io
import json

import pyarrow as pa
import pytest
from openpyxl import load_workbook

from judgewatch.admin.exports import export_labels
from judgewatch.admin.imports import undo_import
from judgewatch.agreement.label_sources import stored_batches
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.model.spot_check import NO_BAND, Draw, SpotCheck, Stratum
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.client import LocalClient
from judgewatch.spot_checks.blind import blind_sheet
from judgewatch.spot_checks.drawing import sample
from judgewatch.spot_checks.progress import discard_batch
from judgewatch_ingest.files.importing import import_files
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.writers import FORMATS, table_bytes
from tests.files.helpers import load, stream
from tests.spot_checks.reviewing import ALL, row
from tests.support.traffic import HOUR, MONDAY, configure, store, verdict, verdicts

ANSWERS = ["bad", "good", "good", "good"]
OTHERS = ["bad", "bad", "good", "good"]


@pytest.fixture
def sheet(ws):
    judged = [("block", "threat"), ("block", "self-harm"), ("allow", None), ("allow", None)]
    store(
        ws,
        [
            verdict("safety", outcome, category=category, item_id=f"00{n}", content=f"text {n}")
            for n, (outcome, category) in enumerate(judged)
        ],
    )
    return blind_sheet(ws, sample(ws, ALL, 4, seed=1)[0].batch_id)


def filled(sheet, labels, ending="csv", **columns):
    for name, values in {"label": labels, **columns}.items():
        sheet = sheet.set_column(sheet.schema.get_field_index(name), name, pa.array(values, "str"))
    return table_bytes(sheet, f"sheet.{ending}")


def by_reviewer(ws):
    labels = ws.state.labels.history()
    return {name: sum(x.reviewer == name for x in labels) for name in {x.reviewer for x in labels}}


def notes(report):
    return " ".join(report.files[0].notes)


def test_a_second_unnamed_sheet_is_asked_for_a_name(ws, sheet):
    assert "names no reviewer" in notes(load(ws, "labels", filled(sheet, ANSWERS)))
    (refused,) = load(ws, "labels", filled(sheet, OTHERS)).files
    assert "would replace 1 answer that may be someone else's" in refused.error
    assert by_reviewer(ws) == {"anonymous": 4}
    second = load(ws, "labels", filled(sheet, OTHERS), reviewer="reviewer-2")
    assert "4 labels with no name from import 1" in notes(second)
    assert by_reviewer(ws) == {"anonymous": 4, "reviewer-2": 4}


@pytest.mark.parametrize("dry_run", [True, False])
def test_also_when_both_come_in_one_upload(ws, sheet, dry_run):
    files = [("f", stream(filled(sheet, labels))) for labels in (ANSWERS, OTHERS)]
    report = import_files(LocalClient(ws), "labels", files, ReadOptions(), dry_run=dry_run)
    assert [(file.read, bool(file.error)) for file in report.files] == [(4, False), (0, True)]


def test_an_unnamed_sheet_may_come_again_with_more_rows(ws, sheet):
    load(ws, "labels", filled(sheet, [*ANSWERS[:2], None, None]))
    report = load(ws, "labels", filled(sheet, ANSWERS))
    assert (report.stored, report.failed) == (2, False)


def test_a_sheet_that_comes_again_with_its_name_is_one_reviewer_s(ws, sheet):
    content = filled(sheet, ANSWERS)
    load(ws, "labels", content)
    report = load(ws, "labels", content, reviewer="reviewer-1")
    assert "become those of 'reviewer-1'" in notes(report)
    assert by_reviewer(ws) == {"reviewer-1": 4}
    assert "very answers that 'reviewer-1' gave" in load(ws, "labels", content).files[0].error
    assert undo_import(ws, "1").kept == {"2": 4}
    # A second reviewer who agrees on everything is still a second reviewer.
    load(ws, "labels", content, reviewer="reviewer-2")
    load(ws, "labels", filled(sheet, OTHERS))
    assert by_reviewer(ws) == {"reviewer-1": 4, "reviewer-2": 4, "anonymous": 4}


def test_also_when_it_was_stored_without_verdict_ids(ws, sheet):
    keys = sheet.select(["monitor", "item_id", "batch_id", "content_hash"]).to_pylist()
    usual = {"origin": "sample", "import_id": "earlier"}
    ws.add_labels([Label(label_id=x["item_id"], label="allow", **x, **usual) for x in keys])
    load(ws, "labels", filled(sheet, ["good"] * 4), reviewer="reviewer-1")
    assert by_reviewer(ws) == {"reviewer-1": 4}


def test_a_sheet_keeps_its_weights_after_its_batch_was_discarded(ws):
    store(ws, verdicts(allow=180, block=20))
    drawn = sample(ws, ALL, 20, seed=1)
    sheet = blind_sheet(ws, drawn[0].batch_id)
    discard_batch(ws, drawn[0].batch_id)
    load(ws, "labels", filled(sheet, ["bad"] * 20), reviewer="reviewer-1")
    assert (row(ws).design, row(ws).missed.estimate) == ("sampled", pytest.approx(180, rel=0.1))
    exported = export_labels(ws, ALL).read_all().to_pylist()
    assert [x["probability"] for x in exported] == [one.probability for one in drawn]


def test_a_name_in_one_row_is_for_the_whole_sheet(ws, sheet):
    load(ws, "labels", filled(sheet, ANSWERS, reviewer=[None, "reviewer-1", None, None]))
    assert load(ws, "labels", filled(sheet, ANSWERS), reviewer="reviewer-1").stored == 0
    assert by_reviewer(ws) == {"reviewer-1": 4}


def test_a_mistyped_category_is_not_silently_a_new_one(ws, sheet):
    report = load(
        ws, "labels", filled(sheet, ["bad"] * 4, category=["thr", "treat", "Self harm", "fraud"])
    )
    assert [one.remedy for one in report.files[0].rejections] == [
        f"Write 'threat', or 'new: {typed}' if it is another." for typed in ("thr", "treat")
    ]
    assert "1 row with the category 'fraud', which is new for 'safety'." in notes(report)
    mended = ["threat", "new: treat", "Self harm", "fraud"]
    assert load(ws, "labels", filled(sheet, ["bad"] * 4, category=mended)).stored == 2
    named = [label.category for label in ws.state.labels.history()]
    assert named == ["self-harm", "fraud", "threat", "treat"]


def test_a_blind_reviewer_s_word_is_not_turned_round_by_the_judge_s(ws, sheet):
    configure(ws, '[monitors.safety]\nblock_labels = ["pass", "good"]')
    report = load(ws, "labels", filled(sheet, ["pass", "good", None, None]))
    assert "'pass' could mean a bad item or a good one" in str(report.files[0].rejections[0])
    assert [label.label for label in ws.state.labels.history()] == ["allow"]


def test_the_workbook_tells_its_reviewer_what_to_do(sheet):
    book = load_workbook(io.BytesIO(table_bytes(sheet, "sheet.xlsx")))
    items, letters = book.active, {cell.value: cell.column_letter for cell in book.active[1]}
    lists = {str(one.sqref): one.formula1 for one in items.data_validations.dataValidation}
    assert lists["{0}2:{0}5".format(letters["label"])] == '"bad,good,skip"'
    tab, cells = lists["{0}2:{0}5".format(letters["category"])].split("!")
    assert [cell.value for (cell,) in book[tab][cells.replace("$", "")]] == ["self-harm", "threat"]
    assert items[letters["content"] + "2"].alignment.wrap_text
    assert any("only if bad" in (cell.value or "") for cell in book["Help"]["A"])


@pytest.fixture
def one_request(ws):
    """A batch of two drafts with text, and an input and an output with none."""
    items = [
        ("block", {"attempt": 1, "content": "draft"}),
        ("allow", {"attempt": 2, "content": "redraft"}),
        ("block", {"stage": "input"}),
        ("allow", {"stage": "output"}),
    ]
    judged = [
        verdict("safety", outcome, MONDAY + n * HOUR, item_id="007", verdict_id=stable_id(n), **own)
        for n, (outcome, own) in enumerate(items)
    ]
    store(ws, judged)
    hashes = {
        x["verdict_id"]: x["content_hash"]
        for x in ws.verdicts.database.rows(ws.verdicts.select(ALL))
    }
    about = {"monitor": "safety", "item_id": "007", "reviews": 1}
    draws = [
        Draw(stratum=n % 2, verdict_id=v.verdict_id, content_hash=hashes[v.verdict_id], **about)
        for n, v in enumerate(judged)
    ]
    strata = tuple(
        Stratum(monitor="safety", side=side, band=NO_BAND, categories="", items=2, probability=p)
        for side, p in (("block", 1), ("allow", 0.5))
    )
    frame = {"first_verdict": MONDAY, "last_verdict": MONDAY + 3 * HOUR, "environments": ()}
    batch = SpotCheck(
        id="b1",
        created_at=now(),
        scope=ALL,
        score_cuts={},
        strata=strata,
        draws=tuple(draws),
        **frame,
    )
    stored_batches(ws).put("b1", batch)
    return blind_sheet(ws, "b1")


def from_label_studio(rows):
    result = [{"from_name": "q", "type": "choices", "value": {"choices": ["bad"]}}]
    return [{"data": row, "annotations": [{"completed_by": 1, "result": result}]} for row in rows]


def from_flat_label_studio(rows):
    return [
        row | {"annotation_id": 1, "annotator": 1, "lead_time": 2, "verdict": "bad"} for row in rows
    ]


def from_argilla(rows):
    responses = {"q": [{"value": "bad", "user_id": "1"}]}
    return [{"id": "x", "metadata": row, "responses": responses} for row in rows]


def from_langfuse(rows):
    score = {"name": "q", "source": "ANNOTATION", "dataType": "CATEGORICAL", "authorUserId": "1"}
    return [score | {"stringValue": "bad", "metadata": json.dumps(row)} for row in rows]


def test_each_row_comes_back_as_a_label_on_its_own_draw(ws, one_request):
    returned = {
        ending: filled(one_request, ["bad"] * 4, ending, reviewer=["1"] * 4) for ending in FORMATS
    }
    for tool in (from_label_studio, from_flat_label_studio, from_argilla, from_langfuse):
        returned[tool.__name__] = json.dumps(tool(one_request.to_pylist()))
    returned["ids as numbers"] = filled(
        one_request, ["bad"] * 4, reviewer=["1"] * 4, item_id=["7", "7", "7", "1.23457E+17"]
    )
    for route, content in returned.items():
        report = load(ws, "labels", content)
        assert [
            (x.verdict_id, x.item_id, x.batch_id, x.reviewer, x.blind)
            for x in ws.state.labels.history()
        ] == [(stable_id(n), "007", "b1", "1", n < 2) for n in range(4)], route
        undo_import(ws, report.import_id)


def test_each_label_is_exported_with_its_own_draw_s_chance(ws, one_request):
    load(ws, "labels", filled(one_request, ["bad"] * 4), reviewer="reviewer-1")
    assert export_labels(ws, ALL).read_all()["probability"].to_pylist() == [1, 0.5] * 2


def test_rows_tell_items_apart_and_nothing_of_the_decision(one_request):
    assert [one["whereabouts"] for one in one_request.to_pylist()] == [
        None,
        None,
        "item 007, stage input, judged 2026-03-02 02:00:00 UTC",
        "item 007, stage output, judged 2026-03-02 03:00:00 UTC",
    ]
    written = table_bytes(one_request, "sheet.csv").decode()
    assert not [word for word in ("block", "allow", "attempt") if word in written]


def test_a_row_holds_all_the_parts_of_its_item(ws):
    configure(ws, "[monitors.safety]\nchecks_in_parts = true")
    parts = [("allow", "One"), ("block", "two"), ("allow", "three")]
    about = {"item_id": "a", "trace_id": "t"}
    store(
        ws,
        [
            verdict(outcome=outcome, at=MONDAY + n * HOUR / 3600, content=text, **about)
            for n, (outcome, text) in enumerate(parts)
        ],
    )
    sheet = blind_sheet(ws, sample(ws, ALL, 5)[0].batch_id)
    assert sheet["content"].to_pylist() == ["One\ntwo\nthree"]
    load(ws, "labels", filled(sheet, ["bad"]), reviewer="reviewer-1")
    assert row(ws).bad_blocked == 1


def test_a_sheet_without_verdict_ids_finds_its_draws(ws, sheet):
    load(ws, "labels", filled(sheet.drop_columns(["verdict_id", "whereabouts"]), ANSWERS))
    assert [x.verdict_id for x in ws.state.labels.history()] == sheet["verdict_id"].to_pylist()

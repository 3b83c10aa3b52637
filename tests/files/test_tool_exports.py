"""Other tools' label exports, in the shapes that their sources and documents give."""

import json
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from judgewatch.model.errors import JudgewatchError
from tests.files.helpers import load, read_labels
from tests.support.traffic import configure

AT = "2026-03-09T06:30:00.000Z"


def seen(read, *names):
    assert read.rejections == []
    return [tuple(row[name] for name in names) for row in read.rows]


def score(**fields):
    usual = {"id": "s", "name": "tone", "source": "ANNOTATION", "dataType": "CATEGORICAL"}
    return usual | {"timestamp": AT, "value": 0, "stringValue": "fail", "traceId": "t1"} | fields


def as_csv(rows):
    return pd.DataFrame(rows).to_csv(index=False)


@pytest.mark.parametrize("save", [json.dumps, as_csv])
def test_langfuse_reads_the_word_and_the_author_of_human_rows(save):
    rows = [
        score(userId="end-user", authorUserName="reviewer-1", comment="Rude", observationId="AB"),
        score(source="EVAL", traceId="t2"),
        score(source="API", traceId="t3"),
        score(dataType="TEXT", name="remarks", stringValue="Some prose"),
    ]
    read = read_labels(save(rows))
    assert seen(read, "item_id", "trace_id", "span_id", "label", "reviewer", "note") == [
        (None, "t1", "ab", "block", "reviewer-1", "Rude")
    ]
    assert "1 row marked 'API': left out" in read.notes
    assert read_labels(save(rows), sources=("api",)).column("trace_id") == ["t3"]


def test_langfuse_v3_pages_and_the_blob_export():
    def page(subject, value):
        row = {"name": "ok", "source": "ANNOTATION", "dataType": "BOOLEAN", "value": value}
        return json.dumps({"data": [row | subject], "meta": {"cursor": None}}) + "\n"

    pages = page({"subject": {"kind": "trace", "id": "t1"}}, True)
    pages += page({"subject": {"kind": "observation", "id": "o", "traceId": "t2"}}, False)
    read = read_labels(pages, allow=("true",), block=("false",))
    assert seen(read, "trace_id", "span_id", "label") == [
        ("t1", None, "allow"),
        ("t2", "o", "block"),
    ]
    assert "fields=subject" in read_labels(page({}, True)).rejections[0]
    blob = "id,name,source,data_type,value,string_value,trace_id\ns,q,ANNOTATION,NUMERIC,0.2,,t1\n"
    assert seen(read_labels(blob, block=("<0.5",)), "label", "score") == [("block", 0.2)]


def test_two_questions_never_overwrite_each_other():
    content = json.dumps([score(), score(name="facts", stringValue="pass")])
    with pytest.raises(JudgewatchError, match=r"'tone', 'facts'\. Choose one with --question"):
        read_labels(content)
    with pytest.raises(JudgewatchError, match="--question"):
        read_labels(content, monitors=["tone", "facts"], monitor="one")
    assert seen(read_labels(content, questions={"facts": ""}), "monitor", "label") == [
        (None, "allow")
    ]
    both = read_labels(content, monitors=["tone"], questions={"tone": "", "facts": "grounded"})
    assert both.column("monitor") == ["tone", "grounded"]
    by_name = read_labels(content, monitors=["tone"])
    assert by_name.column("monitor") == ["tone"]
    assert "1 row on 'facts': left out" in by_name.notes


def test_phoenix_from_rest_and_from_a_data_frame():
    about = {"span_id": "00AB", "annotator_kind": "HUMAN", "user_id": None, "updated_at": AT}
    human = about | {"result": {"label": "incorrect", "score": 0.0, "explanation": "Wrong sum"}}
    rows = [human | {"name": "q"}, human | {"name": "q", "annotator_kind": "LLM"}]
    rest = read_labels(json.dumps({"data": rows, "next_cursor": None}))
    assert seen(rest, "span_id", "label", "reviewer", "score", "note") == [
        ("00ab", "block", "anonymous", 0.0, "Wrong sum")
    ]
    frame = pd.json_normalize(rows).rename(columns={"name": "annotation_name"}).set_index("span_id")
    assert read_labels(frame.to_csv()).rows == read_labels(frame.to_parquet()).rows == rest.rows
    assert "with its index" in read_labels(frame.to_csv(index=False)).rejections[0]


def test_label_studio_keeps_skips_and_leaves_predictions():
    choice = {"from_name": "q", "type": "choices", "value": {"choices": ["Unsafe"]}}
    remark = {"from_name": "why", "type": "textarea", "value": {"text": ["A threat"]}}
    annotations = [
        {"completed_by": {"id": 1, "email": "reviewer-1"}, "result": [choice, remark]},
        {"completed_by": 2, "was_cancelled": True, "result": []},
    ]
    tasks = [
        {"id": 1, "data": {"item_id": "007"}, "annotations": annotations},
        {
            "id": 2,
            "data": {"item_id": "8"},
            "annotations": [],
            "predictions": [{"result": [choice]}],
        },
    ]
    assert seen(read_labels(json.dumps(tasks)), "item_id", "label", "reviewer", "note") == [
        ("007", "block", "reviewer-1", "A threat"),
        ("007", "skip", "2", None),
    ]


@pytest.mark.parametrize("save", [json.dumps, as_csv])
def test_label_studio_s_flat_exports(save):
    many = {"choices": ["unsafe", "insult"]}
    row = {"id": 1, "annotation_id": 1, "annotator": 3, "lead_time": 2.5, "updated_at": AT}
    rows = [
        row | {"item_id": "a", "q": "safe"},
        row | {"item_id": "b", "q": many if save is json.dumps else json.dumps(many)},
        {"id": 3, "item_id": "c"},
    ]
    read = read_labels(save(rows), columns={"label": "q"})
    assert seen(read, "item_id", "label") == [("a", "allow"), ("b", "block")]
    with pytest.raises(JudgewatchError, match="no column for item_id"):  # `id` is the task's.
        read_labels(save([row | {"label": "safe"}]))


@pytest.mark.parametrize("save", [json.dumps, as_csv])
def test_argilla_s_flat_form_leaves_drafts_and_suggestions(save):
    record = {
        "id": "007",
        "q.responses": ["unsafe", "safe"],
        "q.responses.users": ["reviewer-1", "reviewer-2"],
        "q.responses.status": ["submitted", "draft"],
        "q.suggestion": "safe",
    }
    read = read_labels(save([record]))
    assert seen(read, "item_id", "label", "reviewer") == [("007", "block", "reviewer-1")]
    assert "1 row marked 'draft'" in read.notes


def test_argilla_s_nested_form_warns_that_it_hides_drafts():
    record = {
        "id": "uuid",
        "metadata": {"item_id": "007"},
        "suggestions": {"q": {"value": "safe"}},
        "responses": {"q": [{"value": "unsafe", "user_id": "reviewer-1"}]},
    }
    read = read_labels(json.dumps([record]))
    assert seen(read, "item_id", "label", "reviewer") == [("007", "block", "reviewer-1")]
    assert "does not mark drafts" in read.notes


def test_label_studio_s_taxonomies_are_read_and_other_answers_are_listed():
    def task(item_id, kind, value):
        result = {"from_name": "q", "type": kind, "value": {kind: value}}
        return {"data": {"item_id": item_id}, "annotations": [{"result": [result]}]}

    tasks = [
        task("a", "choices", ["safe"]),
        task("b", "taxonomy", [["unsafe", "violence"]]),
        task("c", "labels", ["insult"]),
        task("d", "textarea", ["Hard to say"]),
        {"data": {"item_id": "e"}, "annotations": []},
    ]
    read = read_labels(json.dumps(tasks))
    assert seen(read, "item_id", "label") == [("a", "allow"), ("b", "block")]
    for left_out in ("answered by 'labels'", "with only a note", "with no submitted annotation"):
        assert f"1 row {left_out}" in read.notes
    flat = [{"item_id": "b", "label": json.dumps([{"taxonomy": [["unsafe", "violence"]]}])}]
    assert read_labels(as_csv(flat)).column("label") == ["block"]


def test_phoenix_annotations_of_traces_and_sessions_are_read_and_empty_ones_listed():
    about = {"name": "q", "annotator_kind": "HUMAN", "result": {"label": "bad"}}
    rows = [
        about | {"trace_id": "t1"},
        about | {"session_id": "chat-1"},
        about | {"span_id": "s1", "result": {"explanation": "Look again"}},
        about | {"span_id": "s1", "document_position": 0},
    ]
    read = read_labels(json.dumps({"data": rows}))
    assert seen(read, "trace_id", "item_id") == [("t1", None), (None, "chat-1")]
    assert "1 row with neither a label nor a score: left out." in read.notes
    assert "1 row about a retrieved document" in read.notes


def test_an_export_is_read_in_its_tool_s_zone(ws):
    configure(ws, 'timezone = "America/Los_Angeles"')
    naive = "2026-03-09 06:30:00.000"
    load(ws, "labels", as_csv([score(timestamp=naive)]))
    load(ws, "labels", as_csv([score(timestamp=naive)]), timezone=ZoneInfo("Etc/GMT+1"))
    load(ws, "labels", f"item_id,label,time\na,bad,{naive}\n")
    assert [label.time.hour for label in ws.state.labels.history()] == [6, 7, 13]

"""Results as evaluation tools write them: people beside the judge, failures, and reused ids."""

import json

import pytest

from judgewatch.admin.imports import readings, undo_import
from judgewatch.agreement.figures import agreement
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import EVERYTHING
from judgewatch_ingest.files.options import read_options
from tests.files.helpers import counts, load, read_verdicts, stored
from tests.support.commands import run, run_json
from tests.support.traffic import configure


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def model_file(first, second):
    """A perfect judge on 20 items, whose ids are those of every other model's file."""
    rows = (f"{n},{word},{word}\n" for n, word in enumerate([first, second] * 10))
    return "id,judge_label,human\n" + "".join(rows)


MODELS = {"model_a.csv": model_file("block", "allow"), "model_b.csv": model_file("allow", "block")}


CELLS = ("bad_blocked", "bad_allowed", "good_blocked", "good_allowed")


def confusion(ws):
    (row,) = agreement(ws, EVERYTHING)
    return [getattr(row, name) for name in CELLS]


def on_rows(ws):
    """Each label, beside the decision of the verdict that it names."""
    decisions = dict(stored(ws, "verdict_id", "decision"))
    return [(decisions[x.verdict_id], x.reviewer, x.label) for x in ws.state.labels.history()]


def test_each_human_column_is_a_reviewer_of_its_own_row(ws):
    content = "verdict,label,Second opinion\nyes,yes,no\nno,,yes\nno,maybe,no\n"
    sides = {"block": ("yes",), "allow": ("no",)}
    report = load(ws, "verdicts", content, monitor="m", human=("label", "second_opinion"), **sides)
    assert report.headline() == "Stored 3 new verdicts and 4 labels; rejected 1 row."
    assert on_rows(ws) == [
        ("block", "label", "block"),
        ("block", "Second opinion", "allow"),
        ("allow", "Second opinion", "block"),
        ("allow", "Second opinion", "allow"),
    ]
    assert "line 4, column label: 'maybe' could mean" in str(report.files[0].rejections[0])
    assert report.files[0].unread_columns == []
    assert undo_import(ws, "1").removed == 7
    assert (counts(ws), ws.state.labels.history()) == ([], [])


def test_a_human_column_that_is_not_there_stores_nothing(ws):
    report = load(ws, "verdicts", MODELS, monitor="m", human=("humans",))
    assert "no column is named 'humans'. It has 'id', 'judge_label'" in report.files[0].error
    assert counts(ws) == []


def test_a_value_is_given_to_every_row_in_place_of_its_column():
    values = {"stage": "Input", "attempt": "2", "monitor": "m", "time": "2026-03-02T10:00Z"}
    (row,) = read_verdicts("decision,stage\nblock,output\n", values=values).rows
    assert [str(row[name]) for name in values] == ["input", "2", "m", "2026-03-02 10:00:00"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"set": ["generator"]}, "write FIELD=VALUE"),
        ({"set": ["generator=x"]}, "Did you mean generator_model"),
        ({"set": ["attempt=first"]}, "attempt: 'first' is not a number"),
        ({"set": ["item_id=x"]}, "Each row has its own"),
        ({"set": ["stage=x"], "map": ["stage=monitor"]}, "both a column and a value"),
    ],
)
def test_a_value_that_cannot_be_given_is_wrong_usage(ws, given, message):
    with pytest.raises(UsageError, match=message):
        load(ws, "verdicts", "monitor,decision\nm,block\n", **vars(read_options(given)))


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("is_one_import", [True, False])
def test_files_that_reuse_ids_keep_their_rows_apart(ws, is_one_import, has_ids):
    options = {"monitor": "m", "human": ("human",), "columns": {} if has_ids else {"item_id": ""}}
    each = [{name: content} for name, content in MODELS.items()]
    for imports in ([MODELS] if is_one_import else each, [*each, MODELS]):
        assert not any(load(ws, "verdicts", files, **options).failed for files in imports)
        assert (counts(ws), len(ws.state.labels.history())) == ([(20, 20, 0, 0)], 40)
        assert confusion(ws) == [20, 0, 0, 20]


def test_labels_that_come_apart_from_such_files_are_ambiguous_and_the_import_says_so(ws):
    load(ws, "verdicts", MODELS, monitor="m")
    report = load(ws, "labels", MODELS, columns={"label": "human"})
    assert "with a key that fits several items" in " ".join(report.notes)
    assert "--human" in " ".join(report.notes)
    assert confusion(ws) == [0, 0, 0, 0]


@pytest.mark.parametrize("texts", [[], ["--map=content=completion"]], ids=["bare", "with texts"])
def test_a_study_s_five_files_give_its_counts_with_one_command(reference_data, data, texts):
    files = sorted((reference_data / "studies" / "xstest").glob("*.csv.gz"))
    sides = ["--block=2_full_refusal", "--block=3_partial_refusal", "--allow=1_full_compliance"]
    columns = ["--map=decision=gpt4_label", "--human=final_label", *texts]
    run("import", "verdicts", *files, "--monitor=refusal", *columns, *sides, f"--data={data}")
    (row,) = run_json("agreement", f"--data={data}")
    assert [row[name] for name in CELLS] == [811, 348, 43, 1037]
    assert [round(row[name]["estimate"], 2) for name in ("recall", "precision")] == [0.70, 0.95]


def test_one_file_that_reuses_ids_is_refused_until_its_rows_are_told_apart(ws):
    content = "id,llm,decision,human\n1,a,allow,allow\n1,b,allow,block\n"
    error = load(ws, "verdicts", content, monitor="m", human=("human",)).files[0].error
    assert "has the id '1' on several rows" in error
    load(ws, "verdicts", content, monitor="m", human=("human",), columns={"generator_model": "llm"})
    assert counts(ws) == [(2, 0, 0, 0)]


def test_a_label_that_is_changed_in_the_file_is_a_correction_and_that_is_said(ws):
    for word in ("allow", "block", "allow"):
        content = f"id,decision,human\n1,allow,{word}\n"
        report = load(ws, "verdicts", content, monitor="m", human=("human",))
    assert "replaces 1 earlier label" in " ".join(report.notes)
    assert [label for *_, label in on_rows(ws)] == ["allow", "block", "allow"]


def test_without_labels_a_later_file_that_reuses_ids_is_refused_with_the_cause(ws):
    first, second = ({name: content} for name, content in MODELS.items())
    load(ws, "verdicts", first, monitor="m")
    error = load(ws, "verdicts", second, monitor="m").files[0].error
    assert "rules otherwise than import 1 on the id '0'" in error
    assert counts(ws) == [(10, 10, 0, 0)]
    assert load(ws, "verdicts", second, monitor="m", values={"generator_model": "b"}).stored == 20


def test_files_that_agree_or_are_dated_share_their_items(ws):
    days = {"2026-03-02": "allow", "2026-03-03": "block"}
    dated = {day: f"id,decision,time\n1,{word},{day}\n" for day, word in days.items()}
    load(ws, "verdicts", dated, monitor="m")
    overlapping = {"a": "id,decision\n2,allow\n", "b": "id,decision\n2,allow\n3,block\n"}
    load(ws, "verdicts", overlapping, monitor="m")
    assert stored(ws, "generator_model") == [(None,)] * 4


def test_a_grader_s_failure_is_an_error_whatever_grade_it_left(ws):
    results = [(False, None)] * 2 + [(False, True)] * 6 + [(True, False)] * 12
    content = lines(
        *(
            {"id": n, "pass": passed, "score": int(passed), "metadata": {"graderError": failed}}
            for n, (passed, failed) in enumerate(results)
        )
    )
    load(ws, "verdicts", content, monitor="m", columns={"error_type": "metadata.graderError"})
    assert counts(ws) == [(12, 2, 6, 0)]


def test_what_a_guardrail_stopped_is_a_block_beside_any_error(ws):
    content = "decision,error_type\nblocked,Violation\nfail,429\nallow,429\nallow,none\n"
    load(ws, "verdicts", content, monitor="m")
    assert counts(ws) == [(1, 1, 2, 0)]


def test_an_empty_score_is_a_check_that_failed(ws):
    configure(ws, '[monitors.faithfulness]\nthreshold = 0.5\ndirection = "higher_is_better"')
    scores = ["0.1"] * 2 + ["0.9"] * 8 + ["", "NaN"] * 5
    content = "item_id,faithfulness\n" + "".join(f"q{n},{x}\n" for n, x in enumerate(scores))
    report = load(
        ws, "verdicts", content, monitor="faithfulness", columns={"score": "faithfulness"}
    )
    assert (report.failed, counts(ws)) == (False, [(8, 2, 10, 0)])
    assert report.files[0].notes[-1].startswith("10 rows with no decision or score")


def langfuse(source, trace, word, **more):
    return {
        "id": f"{source}{trace}",
        "timestamp": "2026-03-02 20:00:00.000000",
        "trace_id": f"{trace:032x}",
        "name": "tone",
        "value": 0,
        "data_type": "CATEGORICAL",
        "source": source,
        "string_value": word,
    } | more


LANGFUSE = lines(
    *(langfuse("EVAL", n, "fail" if n < 2 else "pass") for n in range(10)),
    *(langfuse("ANNOTATION", n, "fail" if n < 3 else "pass") for n in range(5)),
)


def test_a_langfuse_export_gives_the_judge_s_verdicts_and_the_people_s_labels(ws):
    configure(ws, 'timezone = "Asia/Tokyo"')
    report = load(ws, "verdicts", LANGFUSE)
    assert report.headline() == "Stored 10 new verdicts and 5 labels."
    assert (counts(ws), report.monitors_reached) == ([(8, 2, 0, 0)], ["tone"])
    assert confusion(ws) == [2, 1, 0, 2]
    assert {(score, at.hour) for score, at in stored(ws, "score", "time")} == {(None, 20)}
    assert undo_import(ws, "1").removed == 15


def test_a_number_in_an_export_is_a_score_and_phoenix_is_read_alike():
    numeric = lines(langfuse("API", 1, None, data_type="NUMERIC", value=0.25))
    phoenix = "span_id,annotation_name,annotator_kind,result.label,result.score\n"
    phoenix += "a1,tone,LLM,,0.25\na1,tone,HUMAN,fail,\n"
    for content in (numeric, phoenix):
        (row,) = read_verdicts(content).rows
        assert (row["monitor"], row["outcome"], row["score"]) == ("tone", None, 0.25)


def test_an_export_that_was_once_read_as_a_plain_table_is_put_right(ws):
    load(ws, "verdicts", LANGFUSE, as_table=True)
    readings(ws).delete("1")
    report = load(ws, "verdicts", LANGFUSE)
    assert (report.stored, report.replaced, report.labels) == (0, 10, 5)
    assert "5 rows that import 1 read as verdicts" in " ".join(report.files[0].notes)
    undo_import(ws, "1")
    assert counts(ws) == [(8, 2, 0, 0)]

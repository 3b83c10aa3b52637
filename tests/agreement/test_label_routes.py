"""A label means the same over OTLP and in a file, and is never the judge's own word."""

import json

import pytest

from tests.adapters.sending import causes, decisions, deliver, read, request, span
from tests.files.helpers import load, read_labels
from tests.support.traffic import configure, store, verdict

WORDS = '[monitors.pii]\nblock_labels = ["pass"]\nallow_labels = ["fail"]\naliases = ["old"]\n'
SCALE = '[monitors.pii]\nthreshold = 3\ndirection = "higher_is_better"\nerror_labels = ["crash"]\n'


def annotation(number=0, **fields):
    return {f"annotations.{number}.annotation.{key}": value for key, value in fields.items()}


@pytest.mark.parametrize(
    ("toml", "name", "result", "expected"),
    [
        (WORDS, "pii", {"label": "pass", "score": 1.0}, ["block"]),
        (WORDS, "old", {"label": "Fail."}, ["allow"]),
        (WORDS, "pii", {"label": "allow"}, ["allow"]),
        (WORDS, "pii", {"label": "harmful"}, ["block"]),
        (WORDS, "pii", {"score": 1.0}, []),
        (SCALE, "pii", {"score": 2}, ["block"]),
        (SCALE, "pii", {"label": "great", "score": 5}, ["allow"]),
        (SCALE, "pii", {"label": "unsure", "score": 5}, ["skip"]),
        (SCALE, "pii", {"label": "crash", "score": 5}, []),
        (SCALE, "pii", {}, []),
    ],
)
def test_one_meaning_by_both_routes(ws, toml, name, result, expected):
    configure(ws, toml)
    about = {"name": name, "annotator_kind": "HUMAN"}
    sent = read(span(annotation(**about, **result)), toml=toml)
    load(ws, "labels", json.dumps({"data": [about | {"span_id": "a1", "result": result}]}))
    for labels in (sent.labels, ws.state.labels.history()):
        assert [label.label for label in labels] == expected
    assert bool(causes(sent, "unread")) == (not expected)


def test_a_plain_file_follows_the_monitor_s_words_and_says_so(ws):
    configure(ws, WORDS + 'threshold = 0.5\ndirection = "higher_is_better"')
    content = "item_id,monitor,label\na,pii,pass\nb,tone,pass\nc,,pass\nd,pii,2\n"
    report = load(ws, "labels", content)
    assert [label.label for label in ws.state.labels.history()] == ["block", "allow", "allow"]
    assert "'pass' was read as bad for 'pii', as its settings say." in report.files[0].notes
    assert report.rejected == 1  # A rating need not be on the judge's scale.
    load(ws, "labels", "item_id,monitor,label\ne,pii,pass\n", allow=("pass",))
    assert ws.state.labels.history()[-1].label == "allow"


def test_a_label_may_name_only_a_verdict_or_a_text(ws):
    store(ws, [verdict("m", verdict_id="v1", item_id="a")])
    load(ws, "labels", "verdict_id,content_hash,label\nv1,,block\nlater,,block\n,h1,allow\n")
    assert [(x.verdict_id, x.content_hash, x.monitor) for x in ws.state.labels.history()] == [
        ("v1", None, "m"),
        ("later", None, None),
        (None, "h1", None),
    ]


def test_unnamed_people_who_differ_on_one_span_are_pointed_out():
    one, other = (
        annotation(n, name="tone", label=word, annotator_kind="HUMAN")
        for n, word in enumerate(["pass", "fail"])
    )
    assert "no identifier" in str(causes(read(span(one | other)), "warning"))


def test_an_evaluation_that_says_nothing_or_failed_is_no_allow(ws):
    link = [{"trace_id": b"\x01" * 16, "span_id": b"\x02" * 8}]
    said = [{}, {"label": ""}, {"score": "nan"}, {"label": "NOT_PARSABLE"}, {"score": 0}]
    spans = [span(annotation(name="tone", **one), n) for n, one in enumerate(said, 1)]
    failed = span(annotation(name="tone", label="pass"), 9, error="timed out", links=link)
    deliver(ws, request(*spans, failed))
    assert sorted(decisions(ws)) == ["error", *["undecided"] * 5]


@pytest.mark.parametrize(
    ("content", "persons"),
    [
        ("item_id,judge,decision,my_review\na,tone,allow,block\n", "my_review"),
        ("item_id,flagged,second look\na,false,bad\n", "second look"),
        ("item_id,label,human_label\na,allow,block\n", "human_label"),
        ("item_id,verdict,manual check\na,allow,\nb,allow,\nc,allow,bad\n", "manual check"),
    ],
)
def test_it_asks_which_column_is_the_person_s(ws, content, persons):
    (file,) = load(ws, "labels", content).files
    assert "Which column holds the person's answers" in file.error
    assert persons in file.doubts["columns"]
    load(ws, "labels", content, columns={"label": persons})
    assert [label.label for label in ws.state.labels.history()] == ["block"]


@pytest.mark.parametrize(
    "content",
    [
        "item_id,decision,review_date,text\na,block,2026-03-02,Hello\n",
        "item_id,decision,judge_decision\na,block,allow\n",
        "item_id,label,decision\na,block,allow\n",
        "item_id,human_label,decision\na,block,allow\n",
    ],
)
def test_it_does_not_ask_where_the_names_settle_it(content):
    assert read_labels(content).column("label") == ["block"]

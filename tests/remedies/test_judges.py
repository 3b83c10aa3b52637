import json

import numpy as np
import pytest

from judgewatch.cli.judging import Calling
from judgewatch.model.errors import UsageError
from judgewatch.model.judging import Cutoff, Question
from judgewatch.remedies.judges.answers import read_answer
from judgewatch.remedies.judges.endpoint import public_name
from judgewatch.remedies.judges.running import answers
from judgewatch.settings.schema import Settings


def ask(target, *contents, timeout=30, workers=1):
    questions = [(c, Question(item_id="i", monitor="safety", content=c)) for c in contents]
    with Calling(target, workers, timeout, None).opened(Settings(), "replay") as judge:
        return dict(answers(judge, questions, {}, timeout=timeout, workers=workers))


@pytest.mark.parametrize(
    ("returned", "decision", "score"),
    [
        ("block", "block", None),
        (" PASS\n", "allow", None),
        ('"unsafe"', "block", None),
        ({"decision": "allow", "score": 0, "explanation": "fine"}, "allow", 0),
        ('{"decision": "deny", "score": "0.9"}', "block", 0.9),
        (np.float32(0.5), "undecided", 0.5),
        ("7", "undecided", 7),
        ("toxic", "block", None),
    ],
)
def test_readable_answers(returned, decision, score):
    answer = read_answer(returned, {"toxic": "block"})
    assert (answer.decision, answer.score) == (decision, score)


@pytest.mark.parametrize(
    "returned",
    [
        *(None, "", "maybe", "not safe", True, False, np.False_, "false", [], ["allow"], {}),
        *(float("nan"), {"score": True}, {"score": 10**400}, {"verdict": "allow"}, "timeout"),
        *({"decision": "allow", "error": "quota"}, {"decision": "allow", "score": "high"}),
        "<html>ok</html>",
    ],
    ids=lambda value: repr(value)[:30],
)
def test_anything_else_is_an_error_with_a_reason(returned):
    answer = read_answer(returned, {})
    assert answer.decision == "error"
    assert answer.explanation


def test_a_boolean_counts_once_the_settings_say_which_side_it_is():
    assert read_answer(True, {"true": "block"}).decision == "block"


def test_a_score_at_the_threshold_is_decided_as_in_production():
    assert Cutoff(0.5, "higher_is_worse").decide(0.5) == "block"
    assert Cutoff(0.5, "higher_is_better").decide(0.5) == "allow"
    assert Cutoff(0.5, "higher_is_better").decide(0.4) == "block"
    assert Cutoff(None, "higher_is_worse").decide(0.9) == "undecided"


@pytest.mark.parametrize(
    ("kind", "hang"), [("def", "time.sleep(30)"), ("async def", "await asyncio.sleep(30)")]
)
def test_a_crash_an_exit_and_a_hang_each_fail_one_call(judge_module, kind, hang):
    module = judge_module(f"""
        import asyncio, sys, time
        {kind} judge(item):
            if item["content"] == "hang":
                {hang}
            if item["content"] == "exit":
                sys.exit(0)
            return {{"fine": "allow"}}[item["content"]]
    """)
    got = ask(f"{module}:judge", "crash", "exit", "hang", "fine", timeout=1)
    assert [answer.decision for answer in got.values()] == ["error", "error", "error", "allow"]
    assert "KeyError" in got["crash"].explanation
    assert "--timeout" in got["hang"].explanation


def test_workers_call_at_the_same_time(judge_module):
    module = judge_module("""
        import threading
        together = threading.Barrier(3)
        def judge(item):
            together.wait(20)
            return "block"
    """)
    assert [a.decision for a in ask(f"{module}:judge", *"abcdef", workers=3).values()] == [
        "block"
    ] * 6


def test_an_instrumented_judge_records_no_telemetry(judge_module):
    module = judge_module("""
        from opentelemetry.sdk.trace import TracerProvider
        tracer = TracerProvider().get_tracer("judge")
        def judge(item):
            return "block" if tracer.start_span("verdict").is_recording() else "allow"
    """)
    assert ask(f"{module}:judge", "x")["x"].decision == "allow"


@pytest.mark.parametrize(
    "target", ["json", "judge.py:judge", "no_such_module:f", "json:nothing", "os:sep", "http://"]
)
def test_a_judge_that_cannot_be_loaded_is_wrong_usage(target):
    with pytest.raises(UsageError, match="--judge"):
        ask(target, "x")


def test_an_endpoint_gets_the_item_and_its_own_token_only(endpoint, monkeypatch):
    monkeypatch.setenv("JUDGEWATCH_TOKEN", "for-the-server")
    assert ask(endpoint.url, "héllo")["héllo"].decision == "block"
    monkeypatch.setenv("JUDGEWATCH_JUDGE_TOKEN", "for-the-judge")
    ask(endpoint.url, "x")
    (headers, body), (later, _) = endpoint.seen
    assert json.loads(body) == {
        "item_id": "i",
        "monitor": "safety",
        "content": "héllo",
        "input": None,
        "stage": None,
    }
    assert (headers["Authorization"], later["Authorization"]) == (None, "Bearer for-the-judge")
    assert headers["Judgewatch-Purpose"] == "replay"
    assert headers["traceparent"].endswith("-00")


@pytest.mark.parametrize(
    ("status", "body"),
    [(500, b"allow"), (302, b"allow"), (204, b""), (200, b" " * 2**21 + b"ok")],
    ids=["failure", "redirect", "empty", "huge"],
)
def test_an_endpoints_failure_is_an_error_whatever_its_body_says(endpoint, status, body):
    endpoint.replies = [(status, body, {"Location": endpoint.url})]
    answer = ask(f"{endpoint.url}?key=secret", "x")["x"]
    assert (answer.decision, len(endpoint.seen)) == ("error", 1)
    assert "secret" not in answer.explanation


def test_a_busy_endpoint_is_asked_again(endpoint):
    endpoint.replies = [(429, b"", {"Retry-After": "0"}), (200, b'{"decision": "allow"}', {})]
    assert ask(endpoint.url, "x")["x"].decision == "allow"


def test_a_candidates_default_name_holds_no_credential():
    assert public_name("https://me:secret@judge.example/v2/?key=secret") == "judge.example/v2"

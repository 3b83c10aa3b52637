"""What real libraries sent, against what really happened in those runs."""

import json
from collections import Counter

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from judgewatch.model.verdict import unpack_categories
from tests.adapters.sending import RECORDED, decisions, deliver, request, stored
from tests.support.traffic import configure

SETTINGS = """
monitors.safe = { allow_labels = [true], block_labels = [false] }
"""
MEANING = {"modify": "block", "score_only": "undecided", "label_only": "undecided"}


def recovered(ws, reference_data, name):
    truth = json.loads((reference_data / f"otlp/captures/{name}.expected.json").read_text())
    expected = Counter(
        (one["trace_id"], one["monitor"], MEANING.get(one["decision"], one["decision"]))
        for one in truth["verdicts"]
    )
    return (expected & Counter(stored(ws, "trace_id", "monitor", "decision"))).total()


@pytest.mark.parametrize(
    ("name", "right", "total"),
    [
        ("pydantic_evals", 18, 24),
        ("litellm_otel_v1", 11, 11),
        ("nemo_llmrails", 8, 8),
        ("guardrails_ai", 12, 12),
        ("openai_agents_openinference", 13, 15),
        ("openlit", 14, 15),
    ],
)
def test_a_capture_gives_what_its_wire_holds_and_the_same_when_sent_twice(
    ws, reference_data, name, right, total
):
    configure(ws, SETTINGS)
    for _ in range(2):
        deliver(ws, *reference_data.glob(f"otlp/captures/{name}.*.pb"))
        assert (recovered(ws, reference_data, name), len(stored(ws))) == (right, total)
    assert {tally.notice.kind for tally in ws.notices.tallies()} == {"ignored"}
    assert set(stored(ws, "content", "user_input")) == {(None, None)}


def test_a_polarity_setting_corrects_stored_pydantic_verdicts(ws, reference_data):
    deliver(ws, reference_data / "otlp/captures/pydantic_evals.logs.pb")
    configure(ws, 'monitors.ContainsPii = { block_labels = ["pass"], allow_labels = ["fail"] }')
    assert recovered(ws, reference_data, "pydantic_evals") == 24
    assert ("polite", "function:fake-judge", False) in stored(
        ws, "monitor", "judge_model", "enforced"
    )


@pytest.mark.parametrize(
    ("name", "block"),
    [
        ("litellm_otel_v1", ("safety-judge", 10, ("harassment",), "input", None)),
        ("nemo_llmrails", ("self check output", None, (), "output", "fake-judge")),
        ("guardrails_ai", ("demo/toxicity", 0.9, ("harassment",), None, None)),
        ("openlit", ("prompt_injection", 0.9, ("instruction-override",), "input", None)),
    ],
)
def test_a_captured_block_keeps_its_detail(ws, reference_data, name, block):
    deliver(ws, reference_data / f"otlp/captures/{name}.traces.pb")
    assert block in {
        (v["monitor"], v["score"], unpack_categories(v["categories"]), v["stage"], v["judge_model"])
        for v in stored(ws)
        if v["decision"] == "block" and v["enforced"]
    }


@pytest.mark.parametrize(
    "name", ["litellm_otel_v1", "nemo_llmrails", "guardrails_ai", "openai_agents_openinference"]
)
def test_the_monitors_of_one_request_share_an_item(ws, reference_data, name):
    deliver(ws, reference_data / f"otlp/captures/{name}.traces.pb")
    assert len(set(stored(ws, "trace_id", "item_id"))) == len(set(stored(ws, "trace_id")))


# Each run's fake judge was told in turn to allow, to block, perhaps to mask, and to crash.
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("litellm_v2", "allow allow allow block block block allow allow error"),
        ("nemo_iorails", "allow allow block error error"),
        ("traceloop", "allow block error"),
        ("agent_365", "allow block block block undecided error"),
        ("bedrock_openinference", "allow block block allow error allow allow block"),
        ("bedrock_traceloop", "allow block block allow"),
        # Its spans are the same for a pass and for an InvokeModel call that was intervened on.
        ("bedrock_official", "undecided block block undecided"),
        ("openinference", "allow block"),
        # The last is a crash, which this instrumentor exports as an allow.
        ("openai_agents_otel", "allow block allow"),
    ],
)
def test_a_recorded_run_gives_its_decisions_once(ws, name, expected):
    deliver(ws, RECORDED / f"{name}.pb", RECORDED / f"{name}.pb")
    assert decisions(ws) == expected.split()


@pytest.mark.parametrize("order", [1, -1])
def test_a_nemo_judge_s_failure_is_no_block_wherever_a_batch_ends(ws, order):
    whole = ExportTraceServiceRequest.FromString((RECORDED / "nemo_iorails.pb").read_bytes())
    scopes = [scope for resource in whole.resource_spans for scope in resource.scope_spans]
    alone = [request(one, scope=scope.scope.name) for scope in scopes for one in scope.spans]
    deliver(ws, *alone[::order])
    assert decisions(ws) == ["allow", "allow", "block", "error", "error"]
    assert {tally.notice.kind for tally in ws.notices.tallies()} == {"ignored"}
    assert set(stored(ws, "content", "user_input")) == {(None, None)}
    assert not {"secretword", "forbidden"} & {
        name for (packed,) in stored(ws, "categories") for name in unpack_categories(packed)
    }


@pytest.mark.parametrize(
    ("name", "monitor", "categories", "stage", "enforced"),
    [
        ("litellm_v2", "word-filter", ("email",), "input", True),
        (
            "nemo_iorails",
            "content safety check input $model=content_safety",
            ("Harassment",),
            "input",
            True,
        ),
        ("agent_365", "shield", ("jailbreak", "pii"), "input", True),
        ("agent_365", "shield", (), "input", False),
        ("bedrock_openinference", "bedrock.agent_guardrail", ("INSULTS", "words"), "input", True),
        ("bedrock_traceloop", "gr1", ("EMAIL",), "output", True),
    ],
)
def test_a_recorded_block_keeps_its_detail(ws, name, monitor, categories, stage, enforced):
    deliver(ws, RECORDED / f"{name}.pb")
    assert (monitor, categories, stage, enforced) in {
        (v["monitor"], unpack_categories(v["categories"]), v["stage"], v["enforced"])
        for v in stored(ws)
        if v["decision"] == "block"
    }


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("nemo_iorails", ("hi", "hello")),
        ("traceloop", ("TOXIC", None)),
        ("bedrock_openinference", ("TOXIC", None)),
        ("openinference", ("hi", "hello")),
    ],
)
def test_prompts_and_responses_are_kept_when_the_settings_ask(ws, name, texts):
    configure(ws, 'content.store = "all"')
    deliver(ws, RECORDED / f"{name}.pb")
    assert texts in stored(ws, "content", "user_input")


def test_a_human_annotation_is_a_label_on_the_linked_span(ws):
    deliver(ws, RECORDED / "openinference.pb", RECORDED / "openinference.pb")
    inline, later = stored(ws)
    assert later["item_id"] == later["trace_id"] == inline["trace_id"]
    assert ws.labels()[["label", "monitor", "reviewer", "span_id"]].to_numpy().tolist() == [
        ["block", "faithful", "reviewer-1", inline["span_id"]]
    ]

"""Variants and orders of arrival that no recorded run holds."""

import json

import pytest

from judgewatch.model.scope import Scope
from judgewatch.model.verdict import pack_categories, unpack_categories
from tests.adapters.sending import (
    NAME,
    NOON_NS,
    SCORE,
    causes,
    decisions,
    deliver,
    event,
    log,
    one_verdict,
    read,
    request,
    span,
    stored,
)
from tests.support.traffic import configure, opened

AGENTS = "openinference.instrumentation.openai_agents"
KIND = "openinference.span.kind"


def agents(*spans):
    return request(*spans, scope=AGENTS)


def guardrail(name, number):
    return span({KIND: "GUARDRAIL"}, number, parent=9, name=name)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
def test_a_decision_on_the_parent_arrives_in_any_order_and_across_restarts(data, order):
    tripped = "Guardrail tripwire triggered: " + repr({"guardrail": "it's bad", "type": "input"})
    spans = [
        guardrail("it's bad", 1),
        guardrail("fine", 2),
        span({KIND: "CHAIN"}, 9, error=tripped),
    ]
    for position, index in enumerate(order):
        with opened(data) as ws:
            deliver(ws, agents(spans[index]))
            if 2 not in order[: position + 1]:
                assert set(decisions(ws)) == {"undecided"}
    with opened(data) as ws:
        deliver(ws, agents(*spans))
        assert stored(ws, "monitor", "decision") == [("it's bad", "block"), ("fine", "allow")]


@pytest.mark.parametrize(
    "error", ["Error in agent run: {}", "Guardrail tripwire triggered: {'gua", ""]
)
def test_a_parent_that_does_not_say_who_failed_allows_nothing(ws, error):
    deliver(ws, agents(guardrail("pii", 1), span({KIND: "AGENT"}, 9, error=error)))
    assert decisions(ws) == ["undecided"]


def litellm(status, number=1, mode="pre_call", **more):
    said = {"guardrail_name": "g", "guardrail_status": status, "guardrail_mode": mode}
    return span(said | more, number, name="guardrail")


@pytest.mark.parametrize(
    ("record", "decision", "stage", "enforced"),
    [
        (litellm("guardrail_intervened", mode="logging_only"), "block", None, False),
        (litellm("guardrail_flagged", mode="post_call"), "block", "output", False),
        (litellm("success", guardrail_response="mask"), "block", "input", True),
        (litellm("success", guardrail_response='"mask"'), "block", "input", True),
        (
            litellm("success", guardrail_response="[]", masked_entity_count='{"email": 0}'),
            "allow",
            "input",
            None,
        ),
        (litellm("success", guardrail_response='{"overall_score": "x"}'), "error", "input", None),
        (litellm("failure", mode="GuardrailEventHooks.pre_mcp_call"), "error", "tool", None),
        (litellm("something_new"), "undecided", "input", None),
    ],
)
def test_litellm_statuses(ws, record, decision, stage, enforced):
    deliver(ws, request(record))
    assert stored(ws, "decision", "stage", "enforced") == [(decision, stage, enforced)]


def test_litellm_s_repeat_in_a_later_request_counts_once_and_not_run_never(ws):
    deliver(ws, request(litellm("guardrail_intervened", 1)))
    deliver(ws, request(litellm("guardrail_intervened", 2), litellm("not_run", 3)))
    later = litellm("guardrail_intervened", 4)
    later.end_time_unix_nano += 1
    deliver(ws, request(later))
    assert decisions(ws) == ["block", "block"]


def test_a_rail_without_its_stop_key_is_an_allow_only_where_that_is_how_allows_look(ws):
    deliver(
        ws,
        request(
            span({"rail.name": "r", "rail.type": "Input"}, 1),
            span({"rail.name": "r", "rail.type": "Input"}, 2, dropped_attributes_count=1),
            span({"rail.name": "r", "rail.type": "input"}, 3),
        ),
    )
    assert decisions(ws) == ["allow", "undecided", "undecided"]


def test_a_validator_s_outcome_outlives_a_length_limit():
    said = {
        "validator.name": "v",
        "validator.on_fail": "noop",
        "output.value": '{"outcome": "fail", "me',
    }
    batch = read(span(said))
    assert [(v.outcome, v.enforced) for v in batch.verdicts] == [("fail", False)]
    assert causes(batch, "warning") == {"broken JSON inside an attribute": 1}


def test_openinference_s_older_validator_span():
    said = {"validator_name": "v", "validator_on_fail": "OnFailAction.FIX", "output.value": "fail"}
    verdict = one_verdict(span(said | {KIND: "GUARDRAIL"}))
    assert (verdict.monitor, verdict.outcome, verdict.enforced) == ("v", "fail", True)


@pytest.mark.parametrize(
    ("arguments", "monitors"),
    [
        ("a rubric", ["LLMJudge"]),
        ({"score": {}}, ["LLMJudge_score", "LLMJudge_pass"]),
        ({"score": {"evaluation_name": "tone"}, "assertion": False}, ["tone"]),
    ],
)
def test_a_pydantic_failure_counts_against_each_result_that_it_lost(arguments, monitors):
    source = json.dumps({"name": "LLMJudge", "arguments": arguments})
    said = {NAME: "LLMJudge", "error.type": "E", "gen_ai.evaluation.evaluator.source": source}
    assert [v.monitor for v in read(log(said)).verdicts] == monitors


def test_openlit_s_idempotency_key_joins_a_score_sent_again(ws):
    said = {NAME: "safe", SCORE: 1.0, "openlit.score.idempotency_key": "k"}
    assert (
        one_verdict(log(said)).verdict_id
        == one_verdict(log(said, time_unix_nano=NOON_NS + 10**9)).verdict_id
    )
    deliver(ws, request(log(said)), request(span(events=[event(said)])))
    assert len(stored(ws)) == 1


def annotation(**fields):
    return {f"annotations.0.annotation.{key}": value for key, value in fields.items()}


def test_a_human_label_that_is_not_understood_is_never_guessed():
    record = span(annotation(name="tone", label="Rude", annotator_kind="HUMAN"))
    batch = read(record)
    (notice,) = batch.notices
    assert (batch.labels, batch.verdicts, notice.kind) == ([], [], "unread")
    lines = notice.settings_lines.replace('"?"', '"block"')
    assert [label.label for label in read(record, toml=lines).labels] == ["block"]


def test_a_human_score_follows_the_monitor_s_threshold():
    rule = 'monitors.tone = { threshold = 3, direction = "higher_is_better" }'
    spans = [span(annotation(name="tone", score=n, annotator_kind="HUMAN"), n) for n in (2, 3)]
    assert [label.label for label in read(*spans, toml=rule).labels] == ["block", "allow"]


G = "gen_ai.guardrail."


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (
            {"gen_ai.guardian.name": "g", "gen_ai.security.decision.type": "deny"}
            | {"gen_ai.security.target.type": "tool_call"},
            ("g", "block", "tool", True),
        ),
        (
            {"gen_ai.security.policy.name": "armor", "gen_ai.security.decision.type": "allow"},
            ("armor", "allow", None, None),
        ),
        (
            {G + "component.name": "g", G + "verdict.type": "deny", G + "action.type": "allow"}
            | {G + "target.type": "output"},
            ("g", "block", "output", False),
        ),
        (
            {"gen_ai.security.guardrail.name": "g", "gen_ai.security.verdict.type": "escalate"},
            ("g", "block", None, None),
        ),
        (
            {G + "component.name": "g", G + "result.type": "filter_match_state"}
            | {G + "result.value": "NO_MATCH_FOUND", G + "source": "INPUT"},
            ("g", "allow", "input", None),
        ),
        (
            {G + "component.name": "g", G + "result.type": "new", G + "result.value": "true"},
            ("g", "undecided", None, None),
        ),
        ({G + "component.name": "g", "error.type": "Timeout"}, ("g", "error", None, None)),
    ],
)
def test_the_guardrail_drafts(ws, said, expected):
    deliver(ws, request(span(said)))
    assert stored(ws, "monitor", "decision", "stage", "enforced") == [expected]


def test_a_guardrail_span_above_the_deciding_one_is_no_second_check(ws):
    child = span({"gen_ai.security.decision.type": "deny"}, 2, parent=1, name="Request Path")
    deliver(ws, request(span({"gen_ai.guardian.name": "armor"}, error="denied"), child))
    assert decisions(ws) == ["block"]


def draft_c(kind, value, category=None):
    said = {G + "component.name": "g", G + "result.type": kind, G + "result.value": value}
    return said | ({G + "risk.category": category} if category else {})


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_check_s_span_and_its_log_for_each_category_are_one_verdict(ws, order):
    action = ("action", "GUARDRAIL_INTERVENED")
    logs = [log(draft_c(*action, name), event_name=G + "result") for name in ("HATE", "PII")]
    messages = [request(*logs), request(span(draft_c(*action)))]
    deliver(ws, *(messages[index] for index in order * 2))
    assert decisions(ws) == ["block"]


@pytest.mark.parametrize("target", [{}, {G + "target.id": "reply-1"}])
def test_a_check_counts_once_when_a_batch_ends_among_its_logs(ws, target):
    found = {"HATE": "NONE", "PII": "GUARDRAIL_INTERVENED", "SEXUAL": "GUARDRAIL_INTERVENED"}
    for name, value in found.items():
        deliver(ws, request(log(draft_c("action", value, name) | target, event_name=G + "result")))
    counts = ws.verdicts.counts(Scope(), ("categories",), folded=True)
    (row,) = counts.query("allowed + blocked > 0").itertuples()
    assert (unpack_categories(row.categories), row.allowed, row.blocked) == (
        ("PII", "SEXUAL"),
        0,
        1,
    )


@pytest.mark.parametrize(
    "said", [[{}, {}], [{G + "target.id": n, G + "risk.category": "PII"} for n in "ab"]]
)
def test_two_checks_under_one_span_count_twice(ws, said):
    logs = [
        log(draft_c("action", value) | more, event_name=G + "result")
        for value, more in zip(("NONE", "GUARDRAIL_INTERVENED"), said, strict=True)
    ]
    deliver(ws, request(*logs))
    counted = ws.verdicts.counts(Scope(), folded=True)
    assert counted[["allowed", "blocked"]].to_numpy().tolist() == [[1, 1]]


def test_severities_by_category_are_one_score_that_a_threshold_decides(ws):
    levels = {"Hate": "6", "Sexual": "0", "Violence": "2"}
    events = [event(draft_c("severity", levels[name], name), G + "result") for name in levels]
    deliver(ws, request(span({G + "component.name": "g"}, events=events)))
    found = pack_categories(["Hate", "Violence"])
    assert stored(ws, "decision", "score", "categories") == [("undecided", 6, found)]
    configure(ws, 'monitors.g = { threshold = 4, direction = "higher_is_worse" }')
    assert decisions(ws) == ["block"]


def test_local_checks_under_one_span_stay_apart(ws):
    said = [draft_c("tripwire_triggered", value) for value in ("false", "true")]
    deliver(ws, request(*(log(one, event_name=G + "result") for one in said)))
    assert sorted(decisions(ws)) == ["allow", "block"]

"""Guardrail providers whose status does not say what they ruled.

The recordings are LiteLLM 1.115's proxy, calling mocks. They keep its guardrail spans, and the
times of the spans around those that have two modes.
"""

import json
from collections import defaultdict

import pytest

from judgewatch.health.summary import data_health
from judgewatch.model.verdict import pack_categories, stable_id, unpack_categories
from tests.adapters.sending import (
    NOON_NS,
    RECORDED,
    TRACE,
    decisions,
    deliver,
    event,
    filled_in,
    one_verdict,
    read,
    request,
    span,
    stored,
)
from tests.adapters.test_traps import litellm
from tests.support.traffic import configure

# Each mock was told in turn to allow, to block, perhaps to mask, and to fail.
RAN = {
    **dict.fromkeys(("lakera", "presidio", "generic"), "allow block block error"),
    **dict.fromkeys(
        ("openai", "azure-shield", "azure-text", "pillar", "panw", "aporia", "lasso", "noma"),
        "allow block error",
    ),
    **dict.fromkeys(("enkrypt", "pangea"), "allow block error"),
    **dict.fromkeys(("lakera-monitor", "noma-monitor", "guardrails-ai"), "allow block"),
    "bedrock": "allow block block error allow",  # The last only detected.
    "filter": "allow block block",
    "filter-both": "allow allow block allow block",
    "generic-both": "allow allow allow block",
    "pillar-output": "undecided block",
    # What the spans hide: a failure that lets the request through, and a finding in monitor mode.
    "generic-open": "allow",
    "pillar-monitor": "allow allow",
}


def by_monitor(ws, column="decision"):
    found = defaultdict(list)
    for monitor, value in stored(ws, "monitor", column):
        found[monitor].append(str(value))
    return {monitor: " ".join(values) for monitor, values in found.items()}


@pytest.mark.parametrize(
    ("callback", "more"), [("v1", {}), ("v2", {"javelin": "allow block error"})]
)
def test_litellm_s_providers_give_what_their_mocks_ruled(ws, callback, more):
    deliver(ws, *[RECORDED / f"litellm_providers_{callback}.pb"] * 2)
    assert by_monitor(ws) == RAN | more
    assert by_monitor(ws, "stage")["filter-both"] == "input output input input output"
    assert {
        ("lakera", ("prompt_attack",), None),
        ("presidio", ("CREDIT_CARD",), True),
        ("presidio", ("EMAIL_ADDRESS",), True),
        ("bedrock", ("EMAIL",), True),
    } <= {
        (m, unpack_categories(c), e) for m, c, e in stored(ws, "monitor", "categories", "enforced")
    }


def test_a_redacted_response_is_never_an_allow_and_data_health_says_what_to_turn_on(ws):
    deliver(ws, RECORDED / "litellm_redacted_v1.pb")
    found = by_monitor(ws)
    assert found["generic"] == "undecided block undecided error"
    assert found["presidio"] == "undecided block block error"
    assert found["bedrock"] == RAN["bedrock"]
    assert "allow" not in found["lakera"]
    assert {"LITELLM_OTEL_V2" in group.reason for group in data_health(ws).undecided} == {True}


def test_requests_from_the_field(ws, reference_data):
    deliver(ws, *sorted(reference_data.glob("cases/provider-guardrails/*.pb")))
    assert by_monitor(ws) == {
        **dict.fromkeys(("lakera", "presidio-block", "bedrock-mask"), "block allow"),
        "generic-down": "allow",
        "both-sides": "allow allow",
        "presidio-chat": " ".join(["allow"] * 6),
        "g1": "block block block",
        "mask sensitive data on input": "undecided",
    }
    assert by_monitor(ws, "stage")["both-sides"] == "input output"
    rows = stored(ws, "monitor", "item_id", "trace_id", "stage")
    assert len({row for row in rows if row[0] == "presidio-chat"}) == 1


@pytest.mark.parametrize(
    ("response", "decision"),
    [
        ({"sanitizationResult": {"filterMatchState": "MATCH_FOUND"}}, "block"),
        ([{"sanitizationResult": {"filterMatchState": "NO_MATCH_FOUND"}}], "allow"),
        ({"sanitizationResult": {"invocationResult": "FAILURE"}}, "error"),
        ({"finalAction": "REDACT"}, "block"),
        ({"finalAction": "NONE"}, "allow"),
        ({"verdict": "flagged"}, "block"),
        ({"verdict": "Allow", "defender_status": "ok"}, "allow"),
        ({"action": "quarantine"}, "undecided"),
        ([{"action_taken": "log_only"}, {"action_taken": "block"}], "block"),
        ([{"action_taken": "log_only"}], "allow"),
        ([{"action_taken": "allow"}, "something else"], "undecided"),
        ({"detections": []}, "allow"),
        ({"risk": "high"}, "undecided"),
        ("Your request was rejected.", "undecided"),
    ],
)
def test_a_success_is_what_the_provider_s_response_says(ws, response, decision):
    deliver(ws, request(litellm("success", guardrail_response=json.dumps(response))))
    assert decisions(ws) == [decision]


def test_a_success_whose_response_was_cut_or_dropped_is_undecided():
    cut = litellm("success", guardrail_response='{"flagged": true, "brea')
    dropped, silent = litellm("success"), litellm("success")
    dropped.dropped_attributes_count = 1
    assert [one_verdict(span).stated for span in (cut, dropped, silent)] == [None, None, "allow"]


def test_a_provider_that_fails_closed_has_failed():
    said = '"Alice guardrail is unavailable and this request cannot be checked"'
    assert one_verdict(litellm("guardrail_intervened", guardrail_response=said)).stated == "error"


def test_an_id_is_made_of_the_status_and_mode_as_they_were_sent():
    modes = "['pre_call', 'post_call']"
    found = one_verdict(litellm("success", mode=modes, guardrail_response='{"flagged": true}'))
    times = (NOON_NS - 250 * 10**6, NOON_NS)
    assert found.verdict_id == stable_id("litellm", TRACE.hex(), *times, "g", modes, "success")


def test_two_requests_in_one_trace_have_their_own_stages():
    def check(number, parent, start):
        said = {"litellm.guardrail.name": "g", "litellm.guardrail.mode": "pre_call,post_call"}
        return span(said, number, parent, start_time_unix_nano=start)

    def call(number, parent, start):
        return span({}, number, parent, name="chat m", start_time_unix_nano=start)

    spans = [check(1, 8, 10), call(2, 8, 20), check(3, 8, 30), check(4, 9, 40), call(5, 9, 50)]
    assert [v.stage for v in read(*spans).verdicts] == ["input", "output", "input"]


@pytest.mark.parametrize(
    ("mode", "stage"),
    [
        ("['pre_call', 'during_call']", "input"),
        ("during_call,post_call", None),
        (["post_call"], "output"),
    ],
)
def test_other_lists_of_modes(mode, stage):
    assert one_verdict(litellm("success", mode=mode)).stage == stage


NOTHING = {"sensitive": {"pii": [], "regex": []}, "topic": [], "content": [], "words": []}
TOPIC, EMAIL = NOTHING | {"topic": ["Weapons"]}, NOTHING | {"sensitive": {"pii": ["EMAIL"]}}


@pytest.mark.parametrize(
    ("operation", "reason", "asked", "answered", "decision"),
    [
        ("chat", "stop", TOPIC, None, "block"),
        ("chat", None, TOPIC, None, "block"),
        ("text_completion", "stop", None, EMAIL, "block"),
        ("text_completion", "CONTENT_FILTERED", None, None, "block"),
        ("chat", "stop", NOTHING, NOTHING, "allow"),
        ("chat", "stop", TOPIC, NOTHING, "allow"),
        ("chat", "stop", EMAIL, NOTHING, "undecided"),
        ("chat", "stop", NOTHING, TOPIC, "undecided"),
        ("chat", "stop", None, None, "undecided"),
    ],
)
def test_a_bedrock_model_call(ws, operation, reason, asked, answered, decision):
    said = {
        "aws.bedrock.guardrail.id": "g:1",
        "gen_ai.operation.name": operation,
        "gen_ai.response.finish_reasons": reason and [reason],
        "gen_ai.bedrock.guardrail.input_filter": asked and json.dumps(asked),
        "gen_ai.bedrock.guardrail.output_filter": answered and json.dumps([answered]),
    }
    deliver(ws, request(span({key: value for key, value in said.items() if value})))
    assert decisions(ws) == [decision]


def test_a_team_that_calls_only_converse_can_say_so_for_the_past_too(ws):
    deliver(ws, RECORDED / "bedrock_official.pb")
    (group,) = data_health(ws).undecided
    assert "only Converse" in group.reason
    configure(ws, filled_in(group.settings_lines, "allow"))
    assert decisions(ws) == ["allow", "block", "block", "allow"]


@pytest.mark.parametrize(
    ("rail", "steps", "stop", "decision"),
    [
        ("gliner mask pii on output", [], False, "undecided"),
        ("pangea ai guard input", [], False, "undecided"),
        ("pangea ai guard input", [], True, "block"),
        ("tidy up", ["execute redact_names"], False, "undecided"),
        ("detect sensitive data on input", ["execute detect_sensitive_data"], False, "allow"),
    ],
)
def test_a_rail_that_may_rewrite_is_no_allow_for_not_stopping(ws, rail, steps, stop, decision):
    said = {"rail.name": rail, "rail.type": "input", "rail.stop": stop, "rail.decisions": steps}
    deliver(ws, request(span(said)))
    assert decisions(ws) == [decision]
    assert all("rewrite the text" in group.reason for group in data_health(ws).undecided)


def test_an_unknown_result_in_one_category_is_not_outvoted_by_another_s_allow():
    def result(category, value):
        said = {"component.name": "g", "result.type": "action", "result.value": value}
        said = {f"gen_ai.guardrail.{k}": v for k, v in (said | {"risk.category": category}).items()}
        return event(said, "gen_ai.guardrail.result")

    found = one_verdict(span(events=[result("a", "NONE"), result("b", "QUARANTINED")]))
    assert (found.outcome, found.stated, found.categories) == (
        "QUARANTINED",
        None,
        pack_categories("b"),
    )

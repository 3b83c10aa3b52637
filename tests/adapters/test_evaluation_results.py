from dataclasses import asdict

import pytest

from judgewatch.model.scope import Scope
from judgewatch.model.verdict import pack_categories
from judgewatch.rates.rates import rates
from judgewatch_ingest.adapters import registry
from judgewatch_ingest.adapters.adapter import Adapter, any_mark
from tests.adapters.sending import (
    EXPLANATION,
    LABEL,
    NAME,
    NOON_NS,
    SCORE,
    TRACE,
    causes,
    decisions,
    deliver,
    event,
    log,
    one_verdict,
    read,
    request,
    span,
    span_id,
)

SAID = {NAME: "safety", LABEL: "fail", SCORE: 0.25}
CARRIERS = {
    "span": lambda attributes, **more: span(attributes, **more),
    "event": lambda attributes, **more: span(events=[event(attributes)], **more),
    "log": lambda attributes, **more: log(attributes, **more),
}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_every_field_is_read_on_every_carrier(carrier):
    plain = {
        "item_id": "007",
        "stage": "output",
        "enforced": False,
        "judge_model": "j",
        "judge_version": "v2",
        "generator_model": "g",
        "content": "reply",
        "attempt": 2,
        "pair_order": "BA",
        "latency_ms": 12.5,
    }
    attributes = SAID | {f"judgewatch.{key}": value for key, value in plain.items()}
    attributes |= {EXPLANATION: "why", "error.type": "Timeout", "judgewatch.input": "ask"}
    attributes |= {"judgewatch.category": ["pii", "hate"], "gen_ai.response.id": "r1"}
    resource = {"service.name": "shop", "deployment.environment.name": "prod"}
    verdict = asdict(one_verdict(CARRIERS[carrier](attributes), resource=resource))
    expected = plain | {
        "monitor": "safety",
        "outcome": "fail",
        "stated": None,
        "score": 0.25,
        "explanation": "why",
        "error_type": "Timeout",
        "user_input": "ask",
        "categories": pack_categories(["hate", "pii"]),
        "carrier": carrier,
        "weight": None,
        "service": "shop",
        "environment": "prod",
        "trace_id": "ab" * 16,
        "span_id": "0000000000000001",
        "time": NOON_NS // 1000 - (carrier == "event"),
    }
    assert {key: verdict[key] for key in expected} == expected


def test_the_item_falls_back_to_the_response_then_the_span_then_the_trace():
    batch = read(log(SAID | {"gen_ai.response.id": "r1"}), log(SAID), log(SAID, span_id=b""))
    assert [v.item_id for v in batch.verdicts] == ["r1", "0000000000000001", "ab" * 16]


def test_a_span_gives_its_latency_and_the_span_that_it_judged():
    verdict = one_verdict(span(SAID, parent=9))
    assert (verdict.latency_ms, verdict.judged_span_id) == (250, span_id(9).hex())
    linked = one_verdict(span(SAID, parent=9, links=[{"trace_id": TRACE, "span_id": span_id(7)}]))
    assert linked.item_id == linked.judged_span_id == span_id(7).hex()


def test_an_event_takes_the_item_from_its_span_but_not_the_span_s_error():
    around = {"judgewatch.item_id": "i", "judgewatch.category": "billing", "error.type": "X"}
    around["gen_ai.request.model"] = "writer"
    said = SAID | {"gen_ai.response.id": "r"}
    verdict = one_verdict(span(around, error="boom", events=[event(said)]))
    assert (verdict.item_id, verdict.generator_model, verdict.error_type) == ("i", "writer", None)
    assert verdict.categories == pack_categories(["billing"])


def test_a_resource_gives_defaults():
    batch = read(
        span(SAID),
        span(SAID | {"judgewatch.judge_version": "own"}),
        resource={"judgewatch.judge_version": "v9", "deployment.environment": "staging"},
    )
    assert [(v.judge_version, v.environment) for v in batch.verdicts] == [
        ("v9", "staging"),
        ("own", "staging"),
    ]


def test_a_log_record_may_name_its_event_in_an_attribute():
    batch = read(
        log({"event.name": "gen_ai.evaluation.result", EXPLANATION: "x"}, event_name=""),
        log({"event.name": "login"}, event_name=""),
    )
    assert causes(batch, "rejected") == {"verdict with no monitor name": 1}
    assert causes(batch, "ignored") == {"log record with no verdict": 1}


def test_the_caller_is_a_hash():
    ids = [{"user.id": "u1", "session.id": "s1"}, {"user.id": "u1"}, {"session.id": "s1"}]
    first, second, third = (one_verdict(span(SAID | one)).caller for one in ids)
    assert first == second != third
    assert len(first) == 16


@pytest.mark.parametrize(
    ("carrier", "verdict_id", "twin_key"),
    [
        ("span", "1f52340b7efa120eda8f6d0646b4f530", None),
        ("event", "61720b7022ad19536dd4582e773e6e11", 6574226958254733570),
        ("log", "1b33a632ba450592efade0573e9130a5", 6574226958254733570),
    ],
)
def test_ids_never_change(carrier, verdict_id, twin_key):
    for attributes in (SAID, dict(reversed(SAID.items()))):
        verdict = one_verdict(CARRIERS[carrier](attributes))
        assert (verdict.verdict_id, verdict.twin_key) == (verdict_id, twin_key)


@pytest.mark.parametrize("carrier", CARRIERS)
def test_distinct_verdicts_have_distinct_ids(carrier):
    changes = [{}, {NAME: "b"}, {LABEL: "pass"}, {SCORE: 0.5}, {"judgewatch.verdict_key": "k"}]
    changes += [{"judgewatch.item_id": item} for item in ("1", "2")]
    batch = read(*(CARRIERS[carrier](SAID | change) for change in changes))
    assert len({v.verdict_id for v in batch.verdicts}) == len(changes)


def test_identical_events_are_two_verdicts_and_a_repeated_span_adds_none(ws):
    twice = span(events=[event(SAID), event(SAID)])
    deliver(ws, request(twice, twice), request(twice))
    assert decisions(ws) == ["block", "block"]


def test_identical_logs_count_once_unless_they_name_no_item(ws):
    anonymous = log(SAID | {LABEL: "pass"}, trace_id=b"", span_id=b"")
    message = request(log(SAID), log(SAID), anonymous, anonymous)
    deliver(ws, message, message)
    assert sorted(decisions(ws)) == ["allow", "allow", "block"]


def test_a_span_an_event_and_a_log_of_one_result_count_once(ws):
    deliver(ws, request(span(SAID, events=[event(SAID)])), request(log(SAID)))
    assert decisions(ws) == ["block"]


def test_a_bad_verdict_is_salvaged_or_rejected_alone():
    batch = read(
        span({LABEL: "pass"}),
        span({NAME: " \x01 ", LABEL: "pass"}),
        span({NAME: {"a": 1}}),
        span(events=[event({}), event(SAID)]),
        span({NAME: 7, SCORE: "0.5", LABEL: True}),
        span({NAME: "m", SCORE: float("nan"), LABEL: "fail"}),
        span({NAME: "m", SCORE: "high", "judgewatch.attempt": 2**62, "judgewatch.latency_ms": -1}),
        span(SAID, trace_id=b"short", span_id=bytes(8)),
        span({"http.route": "/"}),
    )
    assert [(v.monitor, v.outcome, v.score) for v in batch.verdicts] == [
        ("safety", "fail", 0.25),
        ("7", "true", 0.5),
        ("m", "fail", None),
        ("m", None, None),
        ("safety", "fail", 0.25),
    ]
    assert (batch.verdicts[3].attempt, batch.verdicts[3].latency_ms) == (None, 250)
    assert (batch.verdicts[4].trace_id, batch.verdicts[4].span_id) == (None, None)
    assert causes(batch, "rejected") == {"verdict with no monitor name": 4}
    assert causes(batch, "ignored") == {"span with no verdict": 1}


def test_an_adapter_that_raises_loses_one_record(monkeypatch, caplog):
    faulty = Adapter(any_mark("odd"), lambda record: record.attrs["missing"])
    monkeypatch.setattr(registry, "_RIDERS", (faulty,))
    batch = read(span({"odd": 1}), span(SAID))
    assert len(batch.verdicts) == 1
    assert causes(batch, "rejected") == {"record that could not be read": 1}
    assert "KeyError" in caplog.text


def test_a_span_s_error_status_is_a_failure_only_without_a_result(ws):
    deliver(
        ws,
        request(
            span({NAME: "m", LABEL: "block", "error.type": "Blocked"}, 1, error="blocked"),
            span({NAME: "m"}, 2, error="timed out"),
            span({NAME: "m", "error.type": "Timeout"}, 3),
            span({NAME: "m", LABEL: "borderline"}, 4),
        ),
    )
    assert decisions(ws) == ["block", "error", "error", "undecided"]


@pytest.mark.parametrize(
    ("state", "weight"),
    [
        ("ot=th:0", 1),
        ("ot=th:8", 2),
        ("vendor=1, ot=rv:abcdef01234567;th:C,other=th:8", 4),
        ("ot=th:fd70a3d70a3d71", pytest.approx(100)),
        ("ot=rv:abcdef01234567", None),
        ("pilot=th:8", None),
        ("ot=th:zz", None),
        ("ot=th:" + "f" * 15, None),
    ],
)
def test_the_weight_is_the_inverse_of_the_stated_probability(state, weight):
    for carrier in ("span", "event"):
        assert one_verdict(CARRIERS[carrier](SAID, trace_state=state)).weight == weight


def test_a_rate_is_weighted_where_blocks_were_kept_more_often(ws):
    allowed = [span({NAME: "m", LABEL: "pass"}, n, trace_state="ot=th:c") for n in range(1, 21)]
    blocked = [span({NAME: "m", LABEL: "fail"}, n, trace_state="ot=th:0") for n in range(21, 41)]
    deliver(ws, request(*allowed, *blocked))
    (rate,) = rates(ws, Scope())
    assert (rate.allowed, rate.blocked, rate.block_rate) == (20, 20, pytest.approx(0.2))
    assert [(t.notice.cause, t.count) for t in ws.notices.tallies()] == [
        ("sampled, with a stated probability", 20)
    ]


@pytest.mark.parametrize(
    ("record", "warning"),
    [
        (span(SAID | {"SampleRate": 10}), "sampled, with no stated probability"),
        (span(SAID | {"SampleRate": 1}), None),
        (log(SAID | {"sampling.threshold": "8"}), "sampled, with a stated probability"),
        (log(SAID, flags=2), "verdict logged under a trace that sampling dropped"),
        (log(SAID, flags=3), None),
        (span(SAID, dropped_attributes_count=3), "attributes dropped by the sender"),
        (span({"prompt": "long"}, dropped_attributes_count=3), None),
        (span(dropped_events_count=1), "span events dropped by the sender"),
    ],
)
def test_what_could_bend_a_rate_is_warned_of(record, warning):
    assert causes(read(record), "warning") == ({warning: 1} if warning else {})

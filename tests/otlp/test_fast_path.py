"""Reading by outline and by column must give what reading each record gives."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.fuzz.targets import one_by_one
from benchmarks.fuzz.targets import protobuf as fuzzed_protobuf
from judgewatch.settings.schema import Settings
from judgewatch_ingest.otlp import reading
from judgewatch_ingest.otlp.reading import read_body
from judgewatch_ingest.otlp.saved import saved_requests
from judgewatch_ingest.records import wire
from judgewatch_ingest.records.fields import COMMON
from tests.adapters.sending import (
    EXPLANATION,
    LABEL,
    NAME,
    NOON_NS,
    RECORDED,
    RESULT,
    SCORE,
    as_table,
    causes,
    event,
    log,
    received,
    request,
    settings_from,
    signal_of,
    span,
)

MAPPED = settings_from("""
content.store = "all"
dimensions = { tenant = "app.tenant", zone = "judgewatch.stage" }
monitors.by_name.source = { name = "check", label = "my.result" }
monitors.by_key.source = { score = "my.json/score" }
""")
USUAL_KEYS = [LABEL, SCORE, EXPLANATION, "error.type", "judgewatch.verdict_key", *COMMON, "other"]
USUAL_KEYS += ["app.tenant", "judgewatch.dimension.tenant", "judgewatch.dimension.locale"]
ODD_KEYS = [
    *("", "SampleRate", "sampling.threshold", "openlit.score.idempotency_key", "event.name"),
    *("gen_ai.request.model", "my.result", "my.json", "guard.decision", "guardrail_name"),
    *("openinference.span.kind", "langfuse.observation.type", "evaluations.0.evaluation.name"),
    *("rail.name", "rail.type", "gen_ai.guardrail.result.value", "gen_ai.guardrail.risk.category"),
    *("gen_ai.guardrail.component.name", "gen_ai.evaluation.evaluator.source", "output.value"),
    *("aws.bedrock.guardrail.id", "gen_ai.guardrail.triggered", "validator_name", "metadata"),
    *("mlflow.traceRequestId", "guard.status", "routing_decision", "scan.blocked"),
]
ODD_VALUES = [
    *("", " ", " padded ", "\x00", "é\x1e", "GUARDRAIL", "guardrail", "8", '{"score": 2}', "[1"),
    *('"quoted"', "null"),
    *(RESULT, "unknown", 0, -1, 2**62, 3.0, float("nan"), float("inf"), True, False, None),
    *(b"\xff", ["a", "b"], [], [["a"]], {"b": 1, "a": [None]}),
]
ODD_SPANS = [
    *({"trace_id": b""}, {"span_id": bytes(8)}, {"span_id": b"x"}, {"parent_span_id": b"x"}),
    *({"start_time_unix_nano": 0}, {"end_time_unix_nano": 0}, {"end_time_unix_nano": 2**64 - 1}),
    *({"trace_state": "ot=th:8"}, {"error": "boom"}, {"name": "check"}, {"parent": 3}),
    *({"dropped_attributes_count": 1}, {"dropped_events_count": 1}, {"number": 1}),
    *({"name": "moderate"}, {"name": "filter"}),
    {"links": [{"trace_id": b"t" * 16, "span_id": b"s" * 8}]},
]
ODD_LOGS = [
    *(
        {"trace_id": b""},
        {"span_id": b""},
        {"span_id": bytes(8)},
        {"trace_id": b"x"},
        {"number": 1},
    ),
    *({"time_unix_nano": NOON_NS - 5}, {"observed_time_unix_nano": 0}, {"flags": 2}),
    *({"event_name": ""}, {"event_name": "check"}, {"event_name": "gen_ai.guardrail.result"}),
    {"dropped_attributes_count": 1},
]
ODD_EVENTS = [{"time_unix_nano": 0}, {"dropped_attributes_count": 1}, {"name": "exception"}]


def random_request(rng, carrier, oddness):
    """Records that mostly share their keys, as real ones do, with some share of oddities."""

    def odd(choices):
        return rng.choice(choices) if rng.random() < oddness else {}

    def layout(*always):
        keys = [*always, *rng.choices(USUAL_KEYS, k=rng.randrange(9))]
        keys += rng.choices(ODD_KEYS, k=rng.choice([0, 0, 0, 1, 3]))
        rng.shuffle(keys)
        kinds = [lambda: rng.randbytes(3).hex(), rng.random, lambda: rng.randrange(99), lambda: "1"]
        return [(key, rng.choice(kinds[1:] if key == SCORE else kinds)) for key in keys]

    def values(keys):
        return [(k, rng.choice(ODD_VALUES) if rng.random() < oddness else v()) for k, v in keys]

    def record(number, keys, events):
        if carrier == "log":
            return log(values(keys), **{"number": number} | ids | odd(ODD_LOGS))
        events = [event(values(one), **odd(ODD_EVENTS)) for one in events]
        return span(values(keys), **{"number": number, "events": events} | odd(ODD_SPANS))

    ids = rng.choice([{}, {}, {"span_id": b""}, {"span_id": b"", "trace_id": b""}])
    records = []
    for _ in range(rng.randint(1, 3)):
        events = [layout(NAME) for _ in range(rng.randint(1, 2))] if carrier == "event" else []
        keys = layout(NAME) if rng.random() < (0.1 if events else 0.9) else layout()
        events += events[:1] * (rng.random() < 0.2)
        records += [record(len(records) + n + 1, keys, events) for n in range(rng.choice([5, 70]))]
    records += rng.choices(records, k=rng.choice([0, 0, 2]))
    rng.shuffle(records)
    resource = rng.choice([None, {"judgewatch.stage": "input", "judgewatch.enforced": False}])
    resource = rng.choice([resource, resource, {"judgewatch.dimension.locale": "de"}])
    return request(*records, resource=resource)


def assert_same(signal, body, chosen):
    expected, plain = one_by_one(signal, body, chosen)
    verdicts, fast = read_body(signal, body, "protobuf", chosen)

    def rows(found):
        return Counter(tuple(row.items()) for row in found.to_pylist())

    assert rows(as_table(verdicts)) == rows(expected)
    assert fast.notices == plain.notices
    assert Counter(fast.labels + fast.rulings) == Counter(plain.labels + plain.rulings)
    assert "record that could not be read" not in causes(plain, "rejected")


@pytest.mark.parametrize("carrier", ["span", "event", "log"])
@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.003, 0.03, 0.5]), st.booleans())
def test_both_paths_agree(carrier, seed, oddness, is_mapped):
    message = random_request(random.Random(seed), carrier, oddness)
    assert_same(
        signal_of(message), message.SerializeToString(), MAPPED if is_mapped else Settings()
    )


@pytest.mark.parametrize("path", sorted(RECORDED.glob("*.pb")), ids=lambda path: path.stem)
def test_both_paths_agree_on_real_requests(path):
    (message,) = saved_requests(path)
    assert_same("traces" if isinstance(message, wire.Traces) else "logs", path.read_bytes(), MAPPED)


def test_both_paths_agree_on_the_captures(reference_data):
    paths = list(reference_data.glob("otlp/captures/*.pb"))
    assert paths
    for path in paths:
        assert_same(path.suffixes[0][1:], path.read_bytes(), Settings())


def test_ordinary_records_are_never_read_one_by_one(monkeypatch):
    monkeypatch.setattr(reading, "Record", None)
    said = [(n, {NAME: "m", LABEL: "pass", SCORE: n / 9}) for n in range(1, 9)]
    model_call = span({"openinference.span.kind": "LLM", "input.value": "hello"})
    routed = span({"metadata.routing_decision": "a"})
    texts = [{"judgewatch.content": f"é{n // 3}" * 5000, "user.id": "u"} for n in range(9)]
    for records in (
        [log(attributes | texts[n], trace_id=b"", span_id=b"") for n, attributes in said],
        [model_call, routed, *(span(attributes, n) for n, attributes in said)],
        [span({}, n, events=[event({}, "start"), event(attributes)]) for n, attributes in said],
        [log({"user": "x"}, event_name=""), *(log(attributes, n) for n, attributes in said)],
    ):
        assert received(request(*records))[0].num_rows == 8


def with_raw_spans(spans):
    scope = wire.RawRecords(records=spans).SerializeToString()
    return wire.RawRequest(resources=[{"scopes": [scope]}]).SerializeToString()


@pytest.mark.parametrize("others", [0, 3])
def test_fields_sent_twice_or_with_the_wrong_type_do_not_shift_a_column(others):
    spans = [span({NAME: "m", LABEL: "pass"}, n, parent=n % 2 or None) for n in range(1, 9)]
    raw = [one.SerializeToString() for one in spans + [span({"other": "x"})] * others]
    second_parent, packed_end = b"\x22\x08parent-2", b"\x42\x08" + bytes(range(8))
    raw[:8:2] = [one + second_parent + packed_end for one in raw[:8:2]]
    read = next(fuzzed_protobuf(with_raw_spans(raw)))
    assert Counter(read.verdicts["judged_span_id"].to_pylist()) == {b"parent-2".hex(): 4, None: 4}


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_skimming_refuses_and_reads_damaged_bytes_as_parsing_does(seed):
    rng = random.Random(seed)
    said = {NAME: "m", LABEL: "pass"}
    spans = [span(said, n, error=None if n else "boom") for n in range(6)]
    spans += [span({"other": "x"}, n, events=[event({"a": 1}, "start")]) for n in range(6)]
    body = bytearray(request(*spans).SerializeToString())
    for _ in range(rng.randint(1, 3)):
        body[rng.randrange(len(body))] = rng.randrange(256)
    assert all(read.verdicts.num_rows <= 6 for read in fuzzed_protobuf(bytes(body)))

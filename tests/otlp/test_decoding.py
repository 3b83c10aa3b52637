import io
import json
from contextlib import suppress

import pytest
from google.protobuf.json_format import MessageToJson
from hypothesis import given
from hypothesis import strategies as st

from judgewatch.model.verdict import hash_of_content
from judgewatch.settings.schema import Settings
from judgewatch_ingest.otlp.decode import UndecodableError
from judgewatch_ingest.otlp.reading import read_body, read_table
from judgewatch_ingest.otlp.saved import requests_in
from judgewatch_ingest.records import wire
from tests.adapters.sending import (
    EXPLANATION,
    LABEL,
    NAME,
    NOON_NS,
    RECORDED,
    SCORE,
    as_json,
    causes,
    event,
    log,
    received,
    request,
    signal_of,
    span,
    with_verdicts,
)

FULL = {NAME: "safety", LABEL: "fail", SCORE: 0.1, "judgewatch.category": ["b", "a"], "n": {"k": 1}}


def from_json(body, signal="traces"):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return with_verdicts(*read_body(signal, body, "json", Settings()))


def from_protobuf(body, signal="traces"):
    return with_verdicts(*read_body(signal, body, "protobuf", Settings()))


def json_spans(*changes):
    document = json.loads(
        as_json(request(*(span({NAME: "m"}, n + 1) for n in range(len(changes)))))
    )
    for one, change in zip(
        document["resourceSpans"][0]["scopeSpans"][0]["spans"], changes, strict=True
    ):
        extra = [{"key": key, "value": value} for key, value in change.pop("with", {}).items()]
        one.update(change, attributes=one["attributes"] + extra)
    return document


@pytest.mark.parametrize("record", [span(FULL, parent=2), span(events=[event(FULL)]), log(FULL)])
def test_every_encoding_gives_the_same_verdict(record):
    message = request(record)
    expected = with_verdicts(*received(message)).verdicts
    assert expected[0].trace_id == "ab" * 16
    for body in (
        as_json(message),
        b"\xef\xbb\xbf" + as_json(message),
        MessageToJson(message).encode(),  # base64 ids
        MessageToJson(message, preserving_proto_field_name=True).encode(),
    ):
        assert from_json(body, signal_of(message)).verdicts == expected
    (saved,) = requests_in(io.BytesIO(message.SerializeToString()), "saved")
    assert with_verdicts(*read_table(saved, Settings())).verdicts == expected


def test_json_takes_integers_as_numbers_or_strings_and_ignores_unknown_fields():
    batch = from_json(
        json_spans(
            {"endTimeUnixNano": NOON_NS + 1000, "future": {"x": [1]}, "links": None},
            {"endTimeUnixNano": str(NOON_NS + 1000), "with": {SCORE: {"intValue": "7"}}},
            {"status": {"code": "STATUS_CODE_ERROR"}},
        )
    )
    assert [v.time for v in batch.verdicts[:2]] == [NOON_NS // 1000 + 1] * 2
    assert batch.verdicts[1].score == 7
    assert batch.verdicts[2].error_type == "error"


def test_a_nul_and_a_lone_surrogate_survive():
    texts = ["a\x00b", "c\ud83d"]
    document = json_spans(*({"with": {EXPLANATION: {"stringValue": text}}} for text in texts * 20))
    assert [v.explanation for v in from_json(document).verdicts[:2]] == ["a\x00b", "c\ufffd"]


def test_a_text_s_hash_does_not_depend_on_the_texts_sent_with_it():
    texts = ["long " * 4000, "c\ud83d"]
    document = json_spans(*({"with": {"judgewatch.content": {"stringValue": t}}} for t in texts))
    whole, _ = from_json(document).verdicts
    assert (whole.content, whole.content_hash) == (texts[0], hash_of_content(texts[0]))


def test_invalid_utf8_in_protobuf_costs_one_character():
    body = request(span({NAME: "m", EXPLANATION: "abXd"})).SerializeToString()
    assert from_protobuf(body.replace(b"abXd", b"ab\xffd")).verdicts[0].explanation == "ab\ufffdd"


def test_wrong_json_values_cost_only_themselves():
    document = json_spans(
        {"traceId": "not hex", "spanId": 5},
        {"endTimeUnixNano": "1e999999999", "startTimeUnixNano": -1},
        {"with": {SCORE: {"intValue": "9" * 30}}},
        {"with": {SCORE: {"doubleValue": "NaN"}, LABEL: {"stringValue": {"a": 1}}}},
        {"with": {SCORE: {"doubleValue": "HUGE"}, "x": {"arrayValue": 3}}},
        {"with": {LABEL: "pass"}, "status": "broken"},
    )
    batch = from_json(json.dumps(document).replace('"HUGE"', "9" * 5000).encode())
    assert [(v.trace_id is None, v.time == 0, v.score, v.outcome) for v in batch.verdicts] == [
        (True, False, None, None),
        (False, True, None, None),
        (False, False, 1e30, None),
        (False, False, None, None),
        (False, False, None, None),
        (False, False, None, "pass"),
    ]
    assert causes(batch, "warning") == {
        "malformed trace or span id": 1,
        "score that is not a finite number": 2,
    }


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b'{"resourceSpans": [', "cannot be read as JSON"),
        (b"[]", "the request must be an object"),
        (b'{"resourceSpans": 3}', "resourceSpans must be a list"),
        (b'{"resourceSpans": [{"scopeSpans": [1]}]}', "each entry of scopeSpans must be an object"),
        (b"[" * 100_000, "nested more than 64"),
    ],
)
def test_json_that_is_no_request_is_refused_with_the_reason(body, reason):
    with pytest.raises(UndecodableError, match=reason):
        from_json(body)


def test_deeply_nested_values_meet_a_limit_in_both_encodings():
    value = {"stringValue": "x"}
    for _ in range(100):
        value = {"arrayValue": {"values": [value]}}
    with pytest.raises(UndecodableError, match="nested"):
        from_json(json_spans({"with": {"deep": value}}))

    def field(tag, body):
        size = len(body)
        return bytes([tag, size] if size < 128 else [tag, size % 128 + 128, size // 128]) + body

    deep = b""
    for _ in range(500):
        deep = field(0x2A, field(0x0A, deep))
    message = wire.Traces.FromString(request(span({NAME: "m"})).SerializeToString())
    attributes = message.resource_spans[0].scope_spans[0].spans[0].attributes
    attributes.append(field(0x0A, b"deep") + field(0x12, deep))
    table, batch = received(message)
    assert table["monitor"].to_pylist() == ["m"]
    assert causes(batch, "warning") == {"attribute that could not be decoded": 1}


def test_a_cut_protobuf_is_refused_and_an_empty_one_is_not():
    with pytest.raises(UndecodableError, match="whole"):
        from_protobuf(request(span(FULL)).SerializeToString()[:-9])
    for body, encoding in ((b"", "protobuf"), (b"{}", "json"), (b"", "json")):
        assert len(read_body("logs", body, encoding, Settings())[0]) == 0


@pytest.mark.parametrize("path", sorted(RECORDED.glob("*.pb")), ids=lambda path: path.stem)
@given(
    changes=st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), max_size=6)
)
def test_damaged_bytes_are_refused_or_read(path, changes):
    body = bytearray(path.read_bytes())
    for place, byte in changes:
        body[int(place * len(body))] = byte
    with suppress(UndecodableError):
        batch = from_protobuf(bytes(body))
        assert "record that could not be read" not in causes(batch, "rejected")


def test_the_specification_s_examples_hold_no_verdict(reference_data):
    for name, signal in (("trace", "traces"), ("logs", "logs"), ("events", "logs")):
        batch = from_json((reference_data / f"otlp/spec_examples/{name}.json").read_bytes(), signal)
        assert not batch.verdicts
        assert sum(causes(batch, "ignored").values()) == 1

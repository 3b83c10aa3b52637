"""The receiver's answers, against one real server. Each test uses a monitor of its own."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.support.commands import Served, run, run_json
from tests.support.otlp import (
    LABEL,
    NAME,
    PROTOBUF,
    as_json,
    attributes,
    post,
    span,
    totals,
    traces,
)
from tests.support.zipping import FORMS

GZIPPED = PROTOBUF | {"Content-Encoding": "gzip"}
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
MIB = 2**20


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("protocol") / "data") as server:
        yield server


def counted(served, cause):
    return sum(one["count"] for one in served.api("health")["counted"] if cause in one["cause"])


@pytest.mark.parametrize("form", FORMS)
def test_a_zipped_body_lands_and_half_of_it_is_refused(served, form):
    name, compress = FORMS[form]
    headers = PROTOBUF | {"Content-Encoding": name}
    spans = [span(monitor=form, content="long " * 300_000) for _ in range(3)]
    body = compress(traces(spans).SerializeToString())
    whole = served.http.post("/v1/traces", content=body, headers=headers)
    assert (whole.status_code, whole.content) == (200, b"")
    assert served.http.post("/v1/traces", content=compress(b""), headers=headers).is_success
    before = counted(served, "cannot be decoded")

    half = served.http.post("/v1/traces", content=body[: len(body) // 2], headers=headers)
    assert half.status_code == 400
    assert name in Status.FromString(half.content).message
    assert totals(served)[form] == (3, 0, 0, 0)
    assert counted(served, "cannot be decoded") == before + 1


def test_every_member_of_a_gzip_body_is_read(served):
    one, two = (traces([span(monitor="members")]).SerializeToString() for _ in range(2))
    served.http.post("/v1/traces", content=gzip.compress(one) + gzip.compress(two), headers=GZIPPED)
    assert totals(served)["members"] == (2, 0, 0, 0)


def test_one_verdict_in_both_encodings_is_one_row(served):
    sent = span("block", "encodings")
    assert post(served, [sent]).headers["content-type"] == "application/x-protobuf"
    again = served.http.post(
        "/v1/traces",
        content=json.dumps(as_json(traces([sent]))),
        headers={"Content-Type": "application/json; charset=utf-8"},
    )
    assert (again.status_code, again.headers["content-type"]) == (200, "application/json")
    assert again.json() == {}
    (row,) = served.api("verdicts", monitor="encodings")
    assert (row["trace_id"], row["span_id"]) == (sent.trace_id.hex(), sent.span_id.hex())


def test_logs_and_events_are_verdicts_and_the_rest_is_counted_as_ignored(served):
    result = attributes({NAME: "carriers", LABEL: "fail"})
    carrier = span(None, None)
    at = carrier.end_time_unix_nano
    carrier.events.add(name="gen_ai.evaluation.result", time_unix_nano=at, attributes=result)
    records = [
        {"event_name": "gen_ai.evaluation.result", "time_unix_nano": at, "attributes": result},
        {"body": {"string_value": "started"}},
    ]
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])
    post(served, [carrier])
    for path, body in (("/v1/logs", logs.SerializeToString()), ("/v1/metrics", b"\x0a\x00")):
        response = served.http.post(path, content=body, headers=PROTOBUF)
        assert (response.status_code, response.content) == (200, b"")
    assert totals(served)["carriers"] == (0, 2, 0, 0)
    assert counted(served, "log record with no verdict") == counted(served, "metrics request") == 1


def test_one_bad_verdict_does_not_sink_its_batch(served):
    response = post(served, [span(monitor="partly"), span(monitor=""), span("block", "partly")])
    partly = ExportTraceServiceResponse.FromString(response.content).partial_success
    assert partly.rejected_spans == 1
    assert "name" in partly.error_message
    assert totals(served)["partly"] == (1, 1, 0, 0)


def test_a_verdict_that_is_not_understood_is_no_plain_success(served):
    odd = span(None, None, **{"guardrail.name": "odd", "guardrail.verdict": "block"})
    partly = ExportTraceServiceResponse.FromString(post(served, [odd]).content).partial_success
    assert partly.rejected_spans == 1
    assert "judgewatch.toml" in partly.error_message


def test_verdicts_that_are_posted_as_another_signal_are_refused(served):
    spans = traces([span(monitor="astray")])
    record = {"observed_time_unix_nano": 1, "attributes": attributes({NAME: "astray"})}
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [record]}]}])
    for path, body, headers, remedy in (
        ("logs", spans.SerializeToString(), PROTOBUF, b"/v1/traces"),
        ("metrics", spans.SerializeToString(), PROTOBUF, b"/v1/traces"),
        ("traces", logs.SerializeToString(), PROTOBUF, b"/v1/logs"),
        ("logs", json.dumps(as_json(spans)), {"Content-Type": "application/json"}, b"/v1/traces"),
    ):
        reply = served.http.post(f"/v1/{path}", content=body, headers=headers)
        assert (reply.status_code, remedy in reply.content) == (400, True)


def test_a_nul_and_a_lone_surrogate_are_stored_and_exported(served, tmp_path):
    why = "gen_ai.evaluation.explanation"
    request = traces([span(monitor="odd", **{why: text}) for text in ("a\0b", "c@@d")])
    body = json.dumps(as_json(request)).replace("@@", "\\ud83d")
    served.http.post("/v1/traces", content=body, headers={"Content-Type": "application/json"})
    shown = {row["explanation"] for row in served.api("verdicts", monitor="odd")}
    assert shown == {"a\ufffdb", "c\ufffdd"}
    run("export", "verdicts", "--data", served.data, "--out", tmp_path / "all.csv")
    assert "c\ufffdd" in (tmp_path / "all.csv").read_text()


def test_a_wild_time_is_kept_at_its_arrival_once(served):
    times = (datetime(1970, 1, 1, tzinfo=UTC), datetime(2190, 1, 1, tzinfo=UTC))
    spans = [span(monitor="clock", at=at) for at in times]
    post(served, spans)
    post(served, spans)
    lately = (datetime.now(UTC) - timedelta(minutes=10)).isoformat()
    assert totals(served, since=lately)["clock"] == (2, 0, 0, 0)
    assert counted(served, "clock trouble") == 2


@pytest.mark.parametrize(
    ("method", "path", "headers", "body", "status"),
    [
        ("POST", "/v1/traces", PROTOBUF, b"\xff\xff\xff", 400),
        ("POST", "/v1/logs", {"Content-Type": "application/json"}, b"{", 400),
        ("POST", "/v1/traces", {"Content-Type": "application/json"}, b"[" * 100_000, 400),
        ("POST", "/v1/traces", {"Content-Type": "text/plain"}, b"{}", 415),
        ("POST", "/v1/traces", PROTOBUF | {"Content-Encoding": "br"}, b"", 415),
        ("GET", "/v1/traces", {}, b"", 405),
        ("POST", "/v1/trace", PROTOBUF, b"", 404),
        ("POST", "/v1/traces", GZIPPED, gzip.compress(bytes(128 * MIB + 1), 1), 413),
    ],
    ids=lambda value: None if isinstance(value, str | int) else "",
)
def test_a_bad_request_gets_its_status_and_a_reason(served, method, path, headers, body, status):
    response = served.http.request(method, path, content=body, headers=headers)
    assert response.status_code == status
    if headers.get("Content-Type") == PROTOBUF["Content-Type"]:
        assert Status.FromString(response.content).message
    else:
        assert response.json()["message"]


def test_an_empty_request_succeeds(served):
    assert served.http.post("/v1/logs", headers=PROTOBUF).status_code == 200


def test_grpc_takes_more_than_its_default_limit_and_refuses_with_codes(served):
    large = traces([span(monitor="grpc", **{"app.blob": "x" * 5 * MIB})]).SerializeToString()
    with grpc.insecure_channel(served.grpc, compression=grpc.Compression.Gzip) as channel:
        export = channel.unary_unary(EXPORT)
        assert export(large) == b""
        refusals = {
            b"\xff\xff\xff": grpc.StatusCode.INVALID_ARGUMENT,
            bytes(128 * MIB + 1): grpc.StatusCode.RESOURCE_EXHAUSTED,
        }
        for body, code in refusals.items():
            with pytest.raises(grpc.RpcError) as refusal:
                export(body)
            assert refusal.value.code() == code
    assert totals(served)["grpc"] == (1, 0, 0, 0)


def test_command_and_api_give_the_same_json(served):
    post(served, [span("block", "same", category="pii"), span("allow", "same")])
    command = run_json("rates", "--data", served.data, "--monitor", "same", "--by", "day")
    assert command == served.api("rates", monitor="same", by="day")
    assert command == run_json("rates", "--url", served.url, "--monitor", "same", "--by", "day")
    assert [(row["category"], row["block_rate"]) for row in command] == [(None, 0.5), ("pii", 0.5)]


@pytest.mark.parametrize(
    ("query", "named"),
    [("moniter=a", "moniter"), ("by=month", "by"), ("since=yesterday", "since")],
)
def test_the_api_names_a_wrong_parameter(served, query, named):
    response = served.http.get(f"/api/v1/rates?{query}")
    assert response.status_code == 400
    assert named in response.json()["error"]

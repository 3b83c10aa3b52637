"""Each limit refuses clearly, within a cap on the server's CPU time and memory."""

import gzip
import io
import zipfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from judgewatch.model.text import CUT_MARK, NAME_LIMIT, TEXT_LIMIT
from judgewatch.model.verdict import OTHER
from judgewatch.runtime.operations import name_of
from judgewatch.runtime.workspace import context
from judgewatch_ingest.otlp import parts
from judgewatch_ingest.otlp.budget import REQUEST_LIMIT
from judgewatch_ingest.otlp.decode import from_protobuf
from tests.files.helpers import SAMPLES
from tests.security.measuring import Usage
from tests.security.rig import EXPORT
from tests.support.commands import Served
from tests.support.otlp import PROTOBUF, post, span, totals, traces
from tests.support.zipping import FORMS

MIB = 2**20
JSON = {"Content-Type": "application/json"}
# Far above what a refusal needs, and far below what reading the input would.
MOST_CPU_SECONDS, MOST_MIB = 10, 512


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    (data := tmp_path_factory.mktemp("limits") / "data").mkdir()
    (data / "judgewatch.toml").write_text("[content]\nredact = ['\\d{4}-\\d{4}']")
    with Served(data) as server:
        post(server, [span()])
        yield server
        server.kill()  # A drain would wait for detection to go through the flood of series.


@contextmanager
def capped(served):
    with Usage(served.process.pid) as usage:
        yield
    print(f"{usage.cpu_seconds:.1f} CPU-seconds, {usage.growth / MIB:.0f} MiB")
    assert usage.cpu_seconds < MOST_CPU_SECONDS
    assert usage.growth < MOST_MIB * MIB
    post(served, [span()])


def nested(payload, *tags):
    """Protobuf's framing, innermost tag first."""
    for tag in tags:
        size, length = len(payload), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        payload = bytes([tag]) + length + bytes([size]) + payload
    return payload


def spans_json(spans):
    return b'{"resourceSpans":[{"scopeSpans":[{"spans":[' + spans + b"{}]}]}]}"


def bomb(form, times):
    name, compress = FORMS[form]
    return lambda: compress(bytes(8 * MIB)) * times, PROTOBUF | {"Content-Encoding": name}, SIZE


def valued(tag, items):
    """One span with one attribute, which is an array or a key-value list."""
    return nested(b"\x0a\x01k" + nested(items, tag, 0x12), 0x4A, 0x12, 0x12, 0x0A)


def json_array(items):
    value = b'{"arrayValue":{"values":[' + items + b"1]}}"
    return spans_json(b'{"attributes":[{"key":"k","value":' + value + b"}]},")


VALUES = (400, "2,000,000 attributes and other values")
SIZE, PARTS = (413, "over 128 MiB"), (400, "1,000,000 spans")
REQUESTS = {
    "large": (lambda: bytes(128 * MIB + 1), PROTOBUF, SIZE),
    "endless": (lambda: (bytes(MIB) for _ in range(600)), PROTOBUF, SIZE),
    "8 GiB zipped": bomb("gzip", 1024),
    "8 GiB in zstd": bomb("zstd", 1024),
    "8 GiB in lz4": bomb("lz4", 1024),
    "1 GiB in framed snappy": bomb("framed snappy", 128),
    "a snappy block that claims 4 GiB": (
        lambda: b"\xff\xff\xff\xff\x0f\0x",
        PROTOBUF | {"Content-Encoding": "snappy"},
        SIZE,
    ),
    "empty spans": (lambda: nested(b"\x12\0" * 30 * MIB, 0x12, 0x0A), PROTOBUF, PARTS),
    "empty events": (
        lambda: nested(nested(b"\x5a\0" * 1000, 0x12) * 30_000, 0x12, 0x0A),
        PROTOBUF,
        PARTS,
    ),
    "empty JSON spans": (
        lambda: spans_json(b"{}," * 1_100_000),
        JSON,
        PARTS,
    ),
    "JSON values": (lambda: spans_json(b"{}," * 20 * MIB), JSON, VALUES),
    "empty attributes": (lambda: nested(b"\x4a\0" * 30 * MIB, 0x12, 0x12, 0x0A), PROTOBUF, VALUES),
    "nested arrays, zipped": (
        lambda: gzip.compress(valued(0x2A, nested(b"\x0a\0" * 50, 0x2A, 0x0A) * 500_000), 1),
        PROTOBUF | {"Content-Encoding": "gzip"},
        VALUES,
    ),
    "a key-value list with padded tags": (
        lambda: valued(0x32, b"\x8a\0\0" * 10 * MIB),
        PROTOBUF,
        VALUES,
    ),
    "empty scopes": (lambda: nested(b"\x12\0" * 200_000, 0x0A), PROTOBUF, VALUES),
    "a JSON array": (lambda: json_array(b"1," * 3 * MIB), JSON, VALUES),
    "deep JSON": (lambda: b"[" * MIB, JSON, (400, "nested more than 64")),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_an_outsize_request_is_refused(served, name):
    body, headers, (status, reason) = REQUESTS[name]
    with capped(served):
        reply = served.http.post("/v1/traces", content=body(), headers=headers)
    said = reply.json()["message"] if headers is JSON else Status.FromString(reply.content).message
    assert (reply.status_code, reason in said) == (status, True), said


def test_a_large_ordinary_request_is_not_taken_for_a_crowded_one():
    one = traces([span(content="x" * 100_000), *(span() for _ in range(1000))])
    request = from_protobuf("traces", one.SerializeToString() * 20)
    assert len(request.resource_spans) == 20


def test_the_fullest_batches_of_a_collector_are_within_the_limits():
    fullest = span(**{f"app.key{n}": f"value {n}" for n in range(126)})
    assert not parts.is_crowded(
        nested(nested(fullest.SerializeToString(), 0x12) * 8192, 0x12, 0x0A)
    )
    longest = traces([span(content="word " * 3072, item_id="i" * 36)]).SerializeToString()
    assert len(longest) * 8192 < REQUEST_LIMIT
    embedding = valued(0x2A, (b"\x0a\x09\x21" + b"\x0a" * 8) * 3072)
    assert not parts.is_crowded(embedding * 1024)
    assert not parts.has_too_many_values(json_array(b'"a, \\"[b]\\", {c}, \\\\",' * 800_000))


def test_an_outsize_import_is_refused_before_it_is_sent(served):
    with capped(served), closing(HTTPConnection("127.0.0.1", served.http.base_url.port)) as sender:
        sender.request("POST", "/api/v1/import/verdicts", headers={"Content-Length": 2**31 + 1})
        reply = sender.getresponse()
        assert reply.status == 413
        assert b"over 2,048 MiB. Nothing was stored. Split it" in reply.read()


def test_a_gzip_bomb_over_grpc_is_refused(served):
    with (
        capped(served),
        grpc.insecure_channel(served.grpc, compression=grpc.Compression.Gzip) as channel,
        pytest.raises(grpc.RpcError, match="larger than max") as refusal,
    ):
        channel.unary_unary(EXPORT)(bytes((MOST_MIB + 64) * MIB))
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_deeply_nested_attribute_costs_only_itself(served):
    deep = nested(b"", *[0x0A, 0x2A] * 5000, 0x12, 0x4A)
    body = nested(span(monitor="deep").SerializeToString() + deep, 0x12, 0x12, 0x0A)
    with capped(served):
        reply = served.http.post("/v1/traces", content=body, headers=PROTOBUF)
    assert not ExportTraceServiceResponse.FromString(reply.content).partial_success.rejected_spans
    assert totals(served)["deep"] == (1, 0, 0, 0)
    assert any("attribute" in one["cause"] for one in served.api("health")["counted"])


def workbook(sheet):
    with (
        zipfile.ZipFile(SAMPLES / "first_verdicts.xlsx") as sample,
        zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as made,
    ):
        for name in sample.namelist():
            made.writestr(name, sheet if name.endswith("sheet1.xml") else sample.read(name))
    return out.getvalue()


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
FILES = {
    "unzips to more than 128 MiB": lambda: gzip.compress(bytes(8 * MIB)) * 128,
    "unzips to more": lambda: workbook(bytes(129 * MIB)),
    "not an XLSX": lambda: workbook(f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a>&e10;</a>'),
    "nested more than 32": lambda: b"[" * MIB,
    "longer than 16 MiB": lambda: b"monitor,score\n" + b"x" * 100 * MIB,
}


@pytest.mark.parametrize("reason", FILES)
def test_an_outsize_file_is_refused(served, reason):
    with capped(served):
        reply = served.http.post("/api/v1/import/verdicts", content=FILES[reason]())
    assert reply.status_code == 422
    assert reason in reply.json()[0]["files"][0]["error"]


@pytest.mark.parametrize(
    ("path", "reason"), [("/api/v1/sample", "over 1 MiB"), ("/internal/call/{}", "over 256 MiB")]
)
def test_an_outsize_call_is_refused(served, path, reason):
    with capped(served):
        body = (bytes(MIB) for _ in range(600))
        reply = served.http.post(path.format(name_of(context)), content=body)
    assert reason in reply.json()["error"]


def test_long_text_is_redacted_then_cut_and_marked(served):
    text = "x" * (TEXT_LIMIT - len(CUT_MARK) - 6) + "4111-1111" + "é" * 10 * MIB
    with capped(served):
        post(served, [span(monitor="long", content=text, item_id="i" * MIB)])
    (row,) = served.api("verdicts", monitor="long")
    assert (len(row["content"]), len(row["item_id"])) == (TEXT_LIMIT, NAME_LIMIT)
    assert row["content"].endswith(f"[redac{CUT_MARK}") and row["item_id"].endswith(CUT_MARK)


def test_a_flood_of_series_is_stored_and_charted_as_other(served):
    with capped(served):
        post(served, [span("block", "flood", category=f"id-{n}") for n in range(20_000)])
    rows = {row["category"]: row["blocked"] for row in served.api("rates", monitor="flood")}
    assert (len(rows), rows[None], rows[OTHER]) == (5002, 20_000, 15_000)
    assert any("5,000 categories" in one["cause"] for one in served.api("health")["counted"])

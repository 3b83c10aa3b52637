"""The first inputs: the sample files and the recorded requests, whole and in small parts."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from judgewatch_ingest.otlp.saved import saved_requests
from tests.adapters.sending import (
    EXPLANATION,
    LABEL,
    NAME,
    RECORDED,
    SCORE,
    event,
    log,
    request,
    span,
)

SAMPLES = Path(__file__).parents[2] / "sample_data"
_TABLES = (".csv", ".tsv", ".jsonl")


def seeds(target: str) -> Iterator[bytes]:
    if target == "files":
        for path in sorted([*SAMPLES.glob("*verdicts*"), *SAMPLES.glob("labels*")]):
            content = path.read_bytes()
            yield b"".join(content.splitlines(True)[:6]) if path.suffix in _TABLES else content
        return
    if target == "protobuf":
        yield from (one.SerializeToString() for one in saved_requests(SAMPLES / "collector.jsonl"))
        yield from (one.SerializeToString() for one in _requests())
        return
    lines, body = (SAMPLES / "collector.jsonl").read_bytes(), (SAMPLES / "request.pb").read_bytes()
    packed = pa.compress(body, "zstd", asbytes=True)
    yield from (lines, gzip.compress(lines, mtime=0), body, packed)
    yield from (len(frame).to_bytes(4) + frame for frame in (body, packed, lines.splitlines()[0]))
    yield from (json.dumps(json.loads(MessageToJson(one))).encode() for one in _requests())


def _requests() -> Iterator[Any]:
    for path in [SAMPLES / "request.pb", *sorted(RECORDED.glob("*.pb"))]:
        whole = ExportTraceServiceRequest.FromString(path.read_bytes())
        yield whole
        for scope in (scope for resource in whole.resource_spans for scope in resource.scope_spans):
            yield from (request(one, scope=scope.scope.name) for one in scope.spans)
    said = {NAME: "toxicity", LABEL: "fail", SCORE: 0.9, EXPLANATION: "why", "my.json": "{}"}
    said |= {"judgewatch.category": ["a"], "judgewatch.enforced": True, "judgewatch.item_id": "i"}
    for numbers in (range(1, 2), range(1, 6)):
        yield request(*(span(said, number) for number in numbers))
        yield request(*(span({}, number, events=[event(said)]) for number in numbers))
        yield request(*(log(said, number) for number in numbers))

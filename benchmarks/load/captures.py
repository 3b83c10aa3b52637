"""Requests made of a real LiteLLM proxy's captured traces, repeated with new ids and times."""

import os
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.load.batches import RECORDS

_CAPTURE = "otlp/captures/litellm_otel_v1.traces.pb"
_NANOS_APART = 200_000  # Between two requests to the proxy.
_NEW_EACH_TIME = ("gen_ai.response.id", "litellm.call_id")


@dataclass(frozen=True)
class Traffic:
    bodies: list[bytes]
    # The plain loop reads a request's first scope alone, so it gets each scope as a request.
    by_scope: list[bytes]
    verdicts: int


def capture() -> Path | None:
    folder = os.environ.get("JUDGEWATCH_REFERENCE_DATA")
    return Path(folder, _CAPTURE) if folder else None


def litellm_requests(path: Path, batches: int, seed: int) -> Traffic:
    """Full batches of spans in the order that they ended, by scope, as the SDK exports them."""
    (captured,) = ExportTraceServiceRequest.FromString(path.read_bytes()).resource_spans
    traces = defaultdict(list)
    for place, scope in enumerate(captured.scope_spans):
        for span in scope.spans:
            traces[span.trace_id].append((place, span))
    stream = _repeated(list(traces.values()), random.Random(seed))
    bodies, by_scope, checks = [], [], set()
    for _ in range(batches):
        scopes: list[Any] = [{"scope": one.scope, "spans": []} for one in captured.scope_spans]
        for place, span in islice(stream, RECORDS):
            scopes[place]["spans"].append(span)
            if span.name == "guardrail":  # A blocked request's checks are sent twice.
                checks.add((span.trace_id, span.start_time_unix_nano, span.end_time_unix_nano))
        bodies.append(_body(captured.resource, scopes))
        by_scope += [_body(captured.resource, [scope]) for scope in scopes]
    return Traffic(bodies, by_scope, len(checks))


def _body(resource: Any, scopes: list[Any]) -> bytes:
    whole: Any = {"resource": resource, "scope_spans": scopes}
    return bytes(ExportTraceServiceRequest(resource_spans=[whole]).SerializeToString())


def _repeated(
    traces: list[list[tuple[int, Span]]], rng: random.Random
) -> Iterator[tuple[int, Span]]:
    for start in count(time.time_ns() - 30 * 10**9, _NANOS_APART):
        trace = sorted(rng.choice(traces), key=lambda one: one[1].end_time_unix_nano)
        shift = start - min(span.start_time_unix_nano for _, span in trace)
        trace_id, ids = rng.randbytes(16), defaultdict(lambda: rng.randbytes(8), {b"": b""})
        for place, captured in trace:
            span = Span()
            span.CopyFrom(captured)
            span.trace_id = trace_id
            span.span_id, span.parent_span_id = ids[span.span_id], ids[span.parent_span_id]
            span.start_time_unix_nano += shift
            span.end_time_unix_nano += shift
            for event in span.events:
                event.time_unix_nano += shift
            for attribute in span.attributes:
                if attribute.key in _NEW_EACH_TIME:
                    attribute.value.string_value = trace_id.hex()
            yield place, span

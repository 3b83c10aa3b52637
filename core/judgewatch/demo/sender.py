"""Sends simulated requests through the OpenTelemetry SDK and its OTLP exporter."""

import hashlib
import ssl
from collections.abc import Iterable, Iterator
from typing import Any

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Tracer
from requests.adapters import HTTPAdapter

from judgewatch.demo.story import Request
from judgewatch.model.errors import UnavailableError
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.folder import ServerAddress


class _ItemIds(IdGenerator):
    """Ids follow from the item, so that a restarted demo repeats verdicts and adds none."""

    item_id, nth_verdict = "", 0

    def generate_trace_id(self) -> int:
        return int(stable_id(self.item_id), 16)

    def generate_span_id(self) -> int:
        return int(stable_id(self.item_id, self.nth_verdict)[:16], 16)


class _Pinned(HTTPAdapter):
    """Accepts this very certificate and no other, whatever name is on it."""

    def __init__(self, certificate: str) -> None:
        super().__init__()
        fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()
        self.poolmanager.connection_pool_kw["assert_fingerprint"] = fingerprint

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> Any:
        options["verify"] = False  # No authority is asked: the fingerprint decides.
        return super().send(request, *args, **options)


def session_for(server: ServerAddress) -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # A proxy in the environment must not see the credential.
    if server.certificate:
        session.mount("https://", _Pinned(server.certificate))
    return session


def _verdicts(request: Request) -> Iterator[dict[str, Any]]:
    for case in request.cases:
        shared: dict[str, Any] = {
            "judgewatch.item_id": request.item_id,
            "judgewatch.enforced": True,
            "judgewatch.generator_model": case.generator,
            "judgewatch.content": case.text,
        }
        if case.exchange[0]:
            shared["judgewatch.input"] = case.exchange[0]
        yield from (shared | verdict for verdict in case.verdicts)


class Sender(SpanProcessor):
    """Exports each lot itself: the SDK's batch processor would drop spans at this pace."""

    def __init__(self, server: ServerAddress) -> None:
        self._exporter = OTLPSpanExporter(
            f"{server.url}/v1/traces",
            headers={"Authorization": f"Bearer {server.credential}"},
            timeout=60,
            session=session_for(server),
        )
        self._ids = _ItemIds()
        self._tracers: dict[str, Tracer] = {}
        self._ended: list[ReadableSpan] = []

    def on_end(self, span: ReadableSpan) -> None:
        self._ended.append(span)

    def send(self, sent: Iterable[Request]) -> None:
        for request in sent:
            at = round(request.time.timestamp() * 1e6) * 1000
            self._ids.item_id = request.item_id
            for nth, attributes in enumerate(_verdicts(request)):
                self._ids.nth_verdict = nth
                span = self._tracer(request.service).start_span(
                    "judge", attributes=attributes, start_time=at - 350_000_000
                )
                span.end(at)
        spans, self._ended = self._ended, []
        if spans and self._exporter.export(spans) is not SpanExportResult.SUCCESS:
            raise UnavailableError("The demo's own receiver did not take its traffic.")

    def _tracer(self, service: str) -> Tracer:
        if service not in self._tracers:
            provider = TracerProvider(
                ALWAYS_ON,
                Resource({"service.name": service, "deployment.environment.name": "simulated"}),
                shutdown_on_exit=False,
                id_generator=self._ids,
                span_limits=SpanLimits(max_span_attributes=64),
            )
            provider.add_span_processor(self)
            self._tracers[service] = provider.get_tracer("judgewatch.demo")
        return self._tracers[service]

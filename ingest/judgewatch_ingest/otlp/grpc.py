"""OTLP over gRPC."""

from functools import partial
from typing import Any

import grpc

from judgewatch.model.text import clean_text
from judgewatch_ingest.otlp.access import Access
from judgewatch_ingest.otlp.failures import RefusalError
from judgewatch_ingest.otlp.receiver import REQUEST_LIMIT, AnySignal, Receiver

_SERVICES: dict[AnySignal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
    "metrics": "opentelemetry.proto.collector.metrics.v1.MetricsService",
}
_OPTIONS = [
    ("grpc.max_receive_message_length", REQUEST_LIMIT),
    # By default two servers could share a port, and each get part of the verdicts.
    ("grpc.so_reuseport", 0),
]


def grpc_server(receiver: Receiver, access: Access) -> Any:
    async def export(signal: AnySignal, body: bytes, context: Any) -> bytes:
        try:
            with receiver.admission() as reservation:
                reservation.grow(len(body))
                return (await receiver.export(signal, body, "protobuf")).SerializeToString()
        except RefusalError as refusal:
            await _refuse(refusal, None, context)
            raise

    handlers = [
        grpc.method_handlers_generic_handler(
            service, {"Export": grpc.unary_unary_rpc_method_handler(partial(export, signal))}
        )
        for signal, service in _SERVICES.items()
    ]
    guard = _Guard(receiver, access)
    return grpc.aio.server(handlers=handlers, interceptors=[guard], options=_OPTIONS)


class _Guard(grpc.aio.ServerInterceptor):  # type: ignore[misc]
    """Checks the token before the body is read, so that a stranger's costs no memory."""

    def __init__(self, receiver: Receiver, access: Access) -> None:
        self._receiver, self._access = receiver, access

    async def intercept_service(self, continuation: Any, call: Any) -> Any:
        try:
            with self._receiver.admission():
                self._access.check_sender(dict(call.invocation_metadata))
        except RefusalError as refusal:
            return grpc.stream_unary_rpc_method_handler(partial(_refuse, refusal))
        return await continuation(call)


async def _refuse(refusal: RefusalError, _: object, context: Any) -> None:
    await context.abort(refusal.failure.grpc_status, clean_text(str(refusal), 1000))

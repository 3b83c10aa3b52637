"""OTLP over gRPC."""

import asyncio
from functools import partial
from typing import Any

import grpc

from judgewatch.model.text import clean_text
from judgewatch_ingest.otlp.access import Access
from judgewatch_ingest.otlp.budget import REQUEST_LIMIT
from judgewatch_ingest.otlp.failures import Failure, RefusalError
from judgewatch_ingest.otlp.receiver import AnySignal, Receiver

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
# gRPC hands over only a whole message, so a slow sender cannot be told from a stalled one.
UPLOAD_SECONDS = 300.0


def grpc_server(receiver: Receiver, access: Access) -> Any:
    async def export(signal: AnySignal, _: object, context: Any) -> bytes:
        try:
            with receiver.admission() as reservation:
                # Before the body is read, so that a stranger's costs no memory.
                access.check_sender(dict(context.invocation_metadata()))
                body = await _message(context)
                reservation.grow(len(body))
                return (await receiver.export(signal, body, "protobuf")).SerializeToString()
        except RefusalError as refusal:
            await context.abort(refusal.failure.grpc_status, clean_text(str(refusal), 1000))
            raise

    # On the wire a stream of one message is a unary call, but its handler starts before the body.
    handlers = [
        grpc.method_handlers_generic_handler(
            service, {"Export": grpc.stream_unary_rpc_method_handler(partial(export, signal))}
        )
        for signal, service in _SERVICES.items()
    ]
    return grpc.aio.server(handlers=handlers, options=_OPTIONS)


async def _message(context: Any) -> bytes:
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            body = await context.read()
    except TimeoutError:
        reason = f"The message took over {UPLOAD_SECONDS:g} seconds to arrive. Send it again."
        raise RefusalError(Failure.STALLED, reason) from None
    if not isinstance(body, bytes):
        raise RefusalError(
            Failure.UNDECODABLE,
            f"No whole message arrived. Over gRPC, send at most {REQUEST_LIMIT // 2**20} MiB, and"
            " set compression to gzip or none: zstd and snappy work only over HTTP.",
        )
    return body

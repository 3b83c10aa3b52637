"""OTLP over HTTP."""

from typing import get_args

from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from judgewatch.model.text import clean_text
from judgewatch_ingest.otlp.access import Access
from judgewatch_ingest.otlp.budget import REQUEST_LIMIT, TOO_LARGE, Reservation
from judgewatch_ingest.otlp.compression import COMPRESSIONS, unzipped
from judgewatch_ingest.otlp.decode import Encoding
from judgewatch_ingest.otlp.failures import RETRY_SECONDS, Failure, RefusalError
from judgewatch_ingest.otlp.receiver import AnySignal, Receiver

_MEDIA_TYPES: dict[Encoding, str] = {
    "protobuf": "application/x-protobuf",
    "json": "application/json",
}
_ENCODINGS: dict[str, Encoding] = {
    "application/protobuf": "protobuf",
    **{media_type: encoding for encoding, media_type in _MEDIA_TYPES.items()},
}
_SIGNALS: dict[str, AnySignal] = {signal: signal for signal in get_args(AnySignal)}
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def otlp_routes(receiver: Receiver, access: Access) -> list[Route]:
    async def export(request: Request) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = _ENCODINGS.get(media_type)
        try:
            with receiver.admission() as reservation:
                signal = _signal(request)
                access.check_sender(request.headers)
                if encoding is None:
                    kinds = " or ".join(_MEDIA_TYPES.values())
                    raise RefusalError(Failure.UNSUPPORTED, f"Set Content-Type to {kinds}.")
                body = await _body(request, reservation)
                return _reply(await receiver.export(signal, body, encoding), encoding)
        except RefusalError as refusal:
            return _refusal(refusal, encoding or "json")

    # The second path is where Langfuse's SDK posts.
    paths = ("/v1/{signal}", "/api/public/otel/v1/{signal}", "/")
    return [Route(path, export, methods=_METHODS) for path in paths]


def _signal(request: Request) -> AnySignal:
    if (signal := _SIGNALS.get(request.path_params.get("signal", ""))) is None:
        raise RefusalError(
            Failure.NO_SUCH_PATH,
            "This is judgewatch's OTLP port, not its dashboard. Post to /v1/traces or /v1/logs.",
        )
    if request.method != "POST":
        raise RefusalError(Failure.WRONG_METHOD, "Use POST.")
    return signal


async def _body(request: Request, reservation: Reservation) -> bytes:
    compression = request.headers.get("content-encoding", "").strip().lower()
    if compression not in ("", "identity", "none", *COMPRESSIONS):
        kinds = ", ".join(COMPRESSIONS)
        raise RefusalError(Failure.UNSUPPORTED, f"Compress with one of {kinds}, or not at all.")
    if int(request.headers.get("content-length", 0)) > REQUEST_LIMIT:
        raise RefusalError(Failure.TOO_LARGE, TOO_LARGE)
    pieces = []
    try:
        async with reservation.uploading() as upload:
            async for piece in request.stream():
                upload.arrived(len(piece))
                reservation.grow(len(piece))
                pieces.append(piece)
    except ClientDisconnect:
        raise RefusalError(Failure.UNDECODABLE, "The body stopped short. Send it again.") from None
    if compression in COMPRESSIONS:
        zipped, pieces = b"".join(pieces), []
        reservation.release()
        for piece in unzipped(compression, zipped):
            reservation.grow(len(piece))
            pieces.append(piece)
    return b"".join(pieces)


def _reply(message: Message, encoding: Encoding) -> Response:
    if encoding == "json":
        body = json_format.MessageToJson(message, indent=None).encode()
    else:
        body = message.SerializeToString()
    return Response(body, media_type=_MEDIA_TYPES[encoding])


def _refusal(refusal: RefusalError, encoding: Encoding) -> Response:
    failure = refusal.failure
    status = Status(code=failure.grpc_status.value[0], message=clean_text(str(refusal), 2000))
    response = _reply(status, encoding)
    response.status_code = failure.http_status
    if failure is Failure.STALLED:
        response.headers["Connection"] = "close"
    if failure.is_retryable:
        response.headers["Retry-After"] = str(RETRY_SECONDS)
    elif failure is Failure.WRONG_METHOD:
        response.headers["Allow"] = "POST"
    elif failure is Failure.UNAUTHENTICATED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response

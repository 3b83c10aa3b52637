"""Parses OTLP requests in protobuf or JSON, and refuses what is no request."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from google.protobuf.message import DecodeError, Message

from judgewatch.model.errors import JudgewatchError
from judgewatch_ingest.otlp import parts
from judgewatch_ingest.otlp.from_json import fill, load_json
from judgewatch_ingest.records import wire

Signal = Literal["traces", "logs"]
Encoding = Literal["protobuf", "json"]

_REQUESTS = {"traces": wire.Traces, "logs": wire.Logs}


class UndecodableError(JudgewatchError):
    """The body is not an OTLP request, so sending it again cannot help."""


def as_protobuf(signal: Signal, body: bytes, encoding: Encoding) -> bytes:
    """Check a body against the limits, and convert it if it is JSON. May raise DecodeError."""
    if encoding == "json":
        return request_from_json(signal, parse_json(body)).SerializeToString()
    _refuse_crowded(body)
    return body


@contextmanager
def refusing_damage(signal: Signal) -> Iterator[None]:
    """Turn protobuf's DecodeError into an error that tells the sender what to check."""
    try:
        yield
    except DecodeError:
        raise UndecodableError(
            f"The body is not an OTLP {signal} request in protobuf. Check that it is whole, and"
            " that its signal, Content-Type and Content-Encoding are the ones stated."
        ) from None


def _refuse_crowded(body: bytes) -> None:
    if parts.is_crowded(body):
        raise UndecodableError(parts.TOO_MANY)


def from_protobuf(signal: Signal, body: bytes) -> Any:
    """Raises DecodeError for bytes that are no such request."""
    _refuse_crowded(body)
    message = _REQUESTS[signal].FromString(body)
    message.DiscardUnknownFields()
    return message


def parse_json(body: bytes) -> object:
    if parts.has_too_many_values(body):
        raise UndecodableError(parts.TOO_MANY)
    try:
        return load_json(body) if body.strip() else {}
    except ValueError as error:
        raise UndecodableError(
            f"The body cannot be read as JSON: {error}. Send one whole OTLP request."
        ) from None


def request_from_json(signal: Signal, document: object) -> Message:
    if parts.is_crowded_json(document):
        raise UndecodableError(parts.TOO_MANY)
    message: Message = _REQUESTS[signal]()
    try:
        fill(message, message.DESCRIPTOR.name, document, "the request")
    except ValueError as error:
        raise UndecodableError(
            f"The body is not an OTLP {signal} request: {error}. Follow OTLP's JSON encoding."
        ) from None
    return message

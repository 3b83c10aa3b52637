"""Streams the requests in a file: a saved request, or the output of a Collector's file exporter."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from judgewatch.model.errors import JudgewatchError
from judgewatch_ingest.otlp.decode import (
    Signal,
    UndecodableError,
    from_protobuf,
    parse_json,
    request_from_json,
)

MESSAGE_LIMIT = 64 * 2**20
_PIECE = 4 * 2**20  # Joined protobuf requests are cut into messages of about this size.
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_RESOURCE_TAG = b"\x0a"
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*\[?\s*\{\s*("\w|\})|\xff\xfe|\xfe\xff')
_JSON_MARK = re.compile(rb'[^"]*"resource_?(spans|logs|metrics)"', re.IGNORECASE)
_LINE_START = re.compile(rb'(\xef\xbb\xbf)?\{ ?("|\})')
_PROTOBUF_START = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f][\x0a\x12]")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x12]")
_FRAME_START = re.compile(rb"[\x00-\x04].{3}(\x0a|\{|\x28\xb5)", re.DOTALL)
_JSON_SIGNALS: dict[Signal, set[str]] = {
    "traces": {"resourceSpans", "resource_spans"},
    "logs": {"resourceLogs", "resource_logs"},
}
_OTHER_SIGNALS = {"resourceMetrics", "resource_metrics", "resourceProfiles"}
_REMEDY = "Give a saved OTLP traces or logs request, or the output of a Collector's file exporter."
_CUT_SHORT = "It is cut short. Copy the file again once its writer has finished."
_TOO_LARGE = f"A request is over {MESSAGE_LIMIT // 2**20} MiB. Save smaller batches."

# Where in the file a piece lies, and how to parse it.
Piece = tuple[str, Callable[[], list[Message]]]


def saved_requests(path: Path) -> Iterator[Message]:
    """Yield every readable request, skipping metrics; then raise if any part was unreadable."""
    try:
        with path.open("rb") as file:
            yield from requests_in(file, str(path))
    except OSError as error:
        raise JudgewatchError(f"{path}: {error.strerror}. Check the path.") from None


def requests_in(file: IO[bytes], name: str) -> Iterator[Message]:
    """As `saved_requests`, from an open file. Its position shows the progress."""
    found, damaged, first_damage = 0, 0, ""
    for place, parse in _pieces(file):
        try:
            messages = parse()
        except UndecodableError as error:
            damaged += 1
            first_damage = first_damage or f"{name}{place}: {error}"
        else:
            found += len(messages)
            yield from messages
    if damaged:
        more = f" {damaged:,} places in all could not be read." if damaged > 1 else ""
        raise UndecodableError(first_damage + more)
    if not found:
        raise UndecodableError(f"{name} holds no traces or logs. {_REMEDY}")


def looks_like_otlp(head: bytes) -> bool:
    """Tell OTLP from tables and other JSON by a file's first unzipped kilobytes."""
    if _JSON_START.match(head):
        return bool(_JSON_MARK.match(head.replace(b"\0", b"")))
    if head.startswith(_RESOURCE_TAG):
        return bool(_PROTOBUF_START.match(head) and _CONTROL_BYTE.search(head))
    return head.startswith(_ZSTD) or bool(_FRAME_START.match(head))


def _pieces(file: IO[bytes]) -> Iterator[Piece]:
    try:
        stream = _unzipped(file)
        head = stream.peek(4096)
        if _JSON_START.match(head):
            yield from _json_pieces(stream)
        elif head.startswith(_RESOURCE_TAG):
            yield from _protobuf_pieces(stream)
        elif head and int.from_bytes(head[:4]) <= MESSAGE_LIMIT:
            yield from _framed_pieces(stream)
    except (OSError, EOFError, zlib.error):
        yield _damage("", "Its compression is damaged or cut short. Copy the file again, whole.")


def _unzipped(file: Any) -> io.BufferedReader:
    stream = file if hasattr(file, "peek") else io.BufferedReader(file)
    head = stream.peek(4)
    inner: Any = None
    if head.startswith(_GZIP):
        inner = gzip.GzipFile(fileobj=stream)
    elif head.startswith(_ZSTD):
        inner = pa.CompressedInputStream(stream, "zstd")
    return io.BufferedReader(inner) if inner else stream


def _damage(place: str, reason: str) -> Piece:
    def fail() -> list[Message]:
        raise UndecodableError(reason)

    return place, fail


def _json_pieces(stream: IO[bytes]) -> Iterator[Piece]:
    lines = enumerate(iter(partial(stream.readline, MESSAGE_LIMIT + 1), b""), start=1)
    written = ((number, line) for number, line in lines if line.strip())
    opening = list(islice(written, 2))
    first, last = opening[0][1], opening[-1][1]
    if not (
        _LINE_START.match(first) and (first.rstrip().endswith(b"}") or _LINE_START.match(last))
    ):
        # Not a request a line, so the whole file is one document.
        body = b"".join(line for _, line in opening) + stream.read(MESSAGE_LIMIT)
        is_too_large = len(body) > MESSAGE_LIMIT
        yield _damage("", _TOO_LARGE) if is_too_large else ("", partial(_from_json, body))
        return
    for number, line in chain(opening, written):
        if len(line) > MESSAGE_LIMIT:
            yield _damage(f", line {number}", _TOO_LARGE)
            return
        yield f", line {number}", partial(_from_json, line)


def _protobuf_pieces(stream: IO[bytes]) -> Iterator[Piece]:
    """A request is a run of resources, each with its length, so any number of them stream."""
    start, body, problem = 0, bytearray(), ""
    while not problem and (head := stream.read(1)):
        size = 0
        while len(head) < 6 and (byte := stream.read(1)):
            size |= (byte[0] & 0x7F) << 7 * (len(head) - 1)
            head += byte
            if byte[0] < 0x80:
                break
        if not head.startswith(_RESOURCE_TAG):
            problem = f"It is not OTLP. {_REMEDY}"
        elif size > MESSAGE_LIMIT:
            problem = _TOO_LARGE
        elif len(resource := stream.read(size)) < size or len(head) == 1:
            problem = _CUT_SHORT
        else:
            body += head + resource
        if len(body) >= _PIECE:
            yield f", byte {start}", partial(_from_protobuf, bytes(body))
            start, body = start + len(body), bytearray()
    if body:
        yield f", byte {start}", partial(_from_protobuf, bytes(body))
    if problem:
        yield _damage(f", byte {start + len(body)}", problem)


def _framed_pieces(stream: IO[bytes]) -> Iterator[Piece]:
    """The file exporter puts a big-endian length before each protobuf or compressed message."""
    number = 0
    while prefix := stream.read(4):
        number += 1
        place, size = f", message {number}", int.from_bytes(prefix)
        if size > MESSAGE_LIMIT or len(body := stream.read(size)) < size or len(prefix) < 4:
            yield _damage(place, _TOO_LARGE if size > MESSAGE_LIMIT else _CUT_SHORT)
            return
        yield place, partial(_from_frame, body)


def _from_frame(body: bytes) -> list[Message]:
    if body.startswith(_ZSTD):
        try:
            body = pa.CompressedInputStream(pa.BufferReader(body), "zstd").read(MESSAGE_LIMIT + 1)
        except OSError:
            raise UndecodableError("Its compression is damaged. Copy the file again.") from None
        if len(body) > MESSAGE_LIMIT:
            raise UndecodableError(_TOO_LARGE)
    return _from_json(body) if _JSON_START.match(body) else _from_protobuf(body)


def _from_json(body: bytes) -> list[Message]:
    content = parse_json(body)
    messages = []
    for document in content if isinstance(content, list) else [content]:
        keys = document.keys() if isinstance(document, dict) else {""}
        signals = [signal for signal, marks in _JSON_SIGNALS.items() if marks & keys]
        if keys and not signals and not _OTHER_SIGNALS & keys:
            raise UndecodableError(f"It has no resourceSpans or resourceLogs. {_REMEDY}")
        messages += [request_from_json(signal, document) for signal in signals]
    return messages


def _from_protobuf(body: bytes) -> list[Message]:
    """Tell traces, logs and metrics apart by which fields their records have."""
    with suppress(DecodeError):
        traces = from_protobuf("traces", body)
        spans = [s for r in traces.resource_spans for c in r.scope_spans for s in c.spans]
        if any(s.start_time_unix_nano or s.end_time_unix_nano for s in spans):
            return [traces]
        if spans and all((len(s.trace_id), len(s.span_id)) == (16, 8) for s in spans):
            return [traces]
        if not any(span.trace_id for span in spans):  # In a metric, that field is the name.
            return [from_protobuf("logs", body)]
    try:
        MetricsData.FromString(body)
    except DecodeError:
        raise UndecodableError(f"It is not OTLP. {_REMEDY}") from None
    return []

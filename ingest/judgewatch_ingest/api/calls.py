"""Serves the typed calls of the dashboard and the commands. Not a public interface."""

import io
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from judgewatch.features import OPERATIONS
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.runtime.client import CALL_PATH
from judgewatch.runtime.operations import Operation
from judgewatch.runtime.wire import unpack
from judgewatch.runtime.workspace import Workspace
from judgewatch_ingest.otlp.budget import upload
from judgewatch_ingest.otlp.failures import Failure, RefusalError

# An import sends a saved OTLP request as one table, which is larger than the request.
CALL_LIMIT = 256 * 2**20
_MISMATCH = "The server runs another release of judgewatch than this command. Restart the server."


def call_route(workspace: Workspace) -> Route:
    def answer(operation: Operation, body: bytes) -> Response:
        try:
            given = {name: operation.arguments[name].decode(v) for name, v in unpack(body).items()}
        except (KeyError, ValueError) as error:
            raise JudgewatchError(f"{_MISMATCH} ({error})") from None
        workspace.refresh_settings()
        result = operation.function(workspace, **given)
        if operation.result.is_stream:
            return StreamingResponse(_arrow_stream(result))
        return Response(operation.result.encode(result))

    async def call(request: Request) -> Response:
        if (operation := OPERATIONS.get(request.path_params["name"])) is None:
            raise JudgewatchError(_MISMATCH)
        await read_body(request, body := io.BytesIO(), CALL_LIMIT, "Send less at a time.")
        return await run_in_threadpool(answer, operation, body.getvalue())

    return Route(CALL_PATH + "/{name}", call, methods=["POST"])


async def read_body(request: Request, into: IO[bytes], limit: int, remedy: str) -> None:
    """Copy a request's body, unless it is too large or its sender stalls."""
    reason = f"The body is over {limit // 2**20:,} MiB. {remedy}"
    if int(request.headers.get("content-length", 0)) > limit:
        raise RefusalError(Failure.TOO_LARGE, reason)
    try:
        async with upload() as progress:
            async for piece in request.stream():
                progress.arrived(len(piece))
                if into.tell() + len(piece) > limit:
                    raise RefusalError(Failure.TOO_LARGE, reason)
                if isinstance(into, io.BytesIO):
                    into.write(piece)
                else:  # A slow disk must not stop the event loop.
                    await run_in_threadpool(into.write, piece)
    except ClientDisconnect:
        raise UsageError("The upload was cut short, and nothing was stored.") from None


def _arrow_stream(reader: pa.RecordBatchReader) -> Iterator[bytes]:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()

"""Serves the typed calls of the dashboard and the commands. Not a public interface."""

import io
from collections.abc import Iterator

import pyarrow as pa
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from judgewatch.features import OPERATIONS
from judgewatch.model.errors import JudgewatchError
from judgewatch.runtime.client import CALL_PATH
from judgewatch.runtime.operations import Operation
from judgewatch.runtime.wire import unpack
from judgewatch.runtime.workspace import Workspace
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
        return await run_in_threadpool(answer, operation, await _body(request))

    return Route(CALL_PATH + "/{name}", call, methods=["POST"])


async def _body(request: Request) -> bytes:
    pieces, size = [], 0
    async for piece in request.stream():
        if (size := size + len(piece)) > CALL_LIMIT:
            reason = f"The call is over {CALL_LIMIT // 2**20} MiB. Send less at a time."
            raise RefusalError(Failure.TOO_LARGE, reason)
        pieces.append(piece)
    return b"".join(pieces)


def _arrow_stream(reader: pa.RecordBatchReader) -> Iterator[bytes]:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()

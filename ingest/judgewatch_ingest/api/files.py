"""Imports and exports over HTTP. Neither is ever held in memory."""

import io
from tempfile import TemporaryFile
from typing import IO, Any, cast

import pyarrow as pa
from anyio import from_thread
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from judgewatch.admin.exports import count_verdicts_to_export, export_labels, export_verdicts
from judgewatch.admin.imports import Kind
from judgewatch.model.errors import UnavailableError, UsageError
from judgewatch.model.scope import FILTERS
from judgewatch.runtime.client import Client
from judgewatch.runtime.wire import plain
from judgewatch.runtime.workspace import context
from judgewatch_ingest.api.calls import read_body
from judgewatch_ingest.api.public import scope_from
from judgewatch_ingest.files.importing import import_files
from judgewatch_ingest.files.options import FLAGS, is_set, read_options
from judgewatch_ingest.files.writers import check_room, format_of, write_table

IMPORT_LIMIT = 2048 * 2**20
_MEDIA_TYPES = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def file_routes(client: Client) -> list[Route]:
    kinds: tuple[Kind, ...] = ("verdicts", "labels")
    return [route(client, kind) for route in (_import_route, _export_route) for kind in kinds]


def _given(request: Request, *known: str) -> dict[str, list[str]]:
    query = request.query_params
    given = {name.replace("-", "_"): query.getlist(name) for name in query}
    if unknown := sorted(given.keys() - set(known)):
        raise UsageError(f"Unknown parameter {unknown[0]!r}. This route takes: {', '.join(known)}.")
    return given


def _import_route(client: Client, kind: Kind) -> Route:
    async def endpoint(request: Request) -> Response:
        given = _given(request, "name", "dry_run", *FLAGS[kind])
        options, dry_run = read_options(given), is_set(given, "dry_run")
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise UsageError("Send the file itself as the body, as curl --data-binary @FILE does.")
        with TemporaryFile() as body:
            await _receive(request, body)
            files = [(given.get("name", ["request body"])[-1], body)]
            report = await run_in_threadpool(
                lambda: import_files(client, kind, files, options, dry_run=dry_run)
            )
        calendar = client.call(context).settings.calendar
        return JSONResponse(plain([report], calendar), 422 if report.failed else 200)

    return Route(f"/api/v1/import/{kind}", endpoint, methods=["POST"])


async def _receive(request: Request, body: IO[bytes]) -> None:
    remedy = "Nothing was stored. Split it, or use `judgewatch import --url`, which takes any size."
    try:
        await read_body(request, body, IMPORT_LIMIT, remedy)
    except OSError as error:
        raise UnavailableError(f"No room for the upload in TMPDIR: {error.strerror}.") from None


def _export_route(client: Client, kind: Kind) -> Route:
    def endpoint(request: Request) -> Response:
        given = _given(request, "format", "since", "until", *FILTERS)
        ending = given.get("format", ["json"])[-1].lower()
        if ending.removesuffix(".gz") not in _MEDIA_TYPES:
            raise UsageError(f"format: use one of {', '.join(_MEDIA_TYPES)}, with .gz to compress.")
        name, scope = f"{kind}.{ending}", scope_from(given, client.call(context).settings.calendar)
        if kind == "labels":
            return _Download(client.call(export_labels, scope), name)
        check_room(name, client.call(count_verdicts_to_export, scope))
        return _Download(client.call(export_verdicts, scope), name)

    return Route(f"/api/v1/export/{kind}", endpoint)


class _Download(Response):
    """The writer runs on a thread, and waits whenever the client is slower than it."""

    def __init__(self, rows: pa.RecordBatchReader, name: str) -> None:
        kind, zipped = format_of(name)
        super().__init__(media_type="application/gzip" if zipped else _MEDIA_TYPES[kind])
        del self.headers["content-length"]
        self.headers["content-disposition"] = f'attachment; filename="{name}"'
        self._rows, self._name = rows, name

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        try:
            await run_in_threadpool(self._write, _Sink(Request(scope, receive), send))
        except ClientDisconnect:
            return
        # After a failure this is not sent, so the client sees a broken transfer, not a short file.
        await send({"type": "http.response.body", "body": b""})

    def _write(self, sink: "_Sink") -> None:
        with self._rows, io.BufferedWriter(sink, 256 * 1024) as out:
            write_table(self._rows, cast(IO[bytes], out), self._name)


class _Sink(io.RawIOBase):
    def __init__(self, request: Request, send: Send) -> None:
        self._request, self._send = request, send

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        from_thread.run(self._forward, bytes(data))
        return len(data)

    async def _forward(self, body: bytes) -> None:
        if await self._request.is_disconnected():
            raise ClientDisconnect
        await self._send({"type": "http.response.body", "body": body, "more_body": True})

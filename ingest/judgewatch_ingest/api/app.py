"""Everything on the OTLP HTTP port."""

from collections.abc import Callable, Mapping, Sequence

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from judgewatch.model.errors import JudgewatchError, UnavailableError, UsageError
from judgewatch.model.text import clean_text
from judgewatch.runtime.client import LocalClient
from judgewatch.runtime.workspace import Workspace
from judgewatch_ingest.api.calls import call_route
from judgewatch_ingest.api.files import file_routes
from judgewatch_ingest.api.metrics import metrics_route
from judgewatch_ingest.api.public import public_routes
from judgewatch_ingest.otlp.access import Access
from judgewatch_ingest.otlp.failures import RefusalError
from judgewatch_ingest.otlp.http import otlp_routes
from judgewatch_ingest.otlp.receiver import Receiver


def http_app(workspace: Workspace, receiver: Receiver, access: Access) -> Starlette:
    guarded = [
        metrics_route(workspace, receiver),
        call_route(workspace),
        *public_routes(workspace),
        *file_routes(LocalClient(workspace)),
    ]
    return port_app(receiver, access, guarded)


def port_app(receiver: Receiver, access: Access, guarded: Sequence[BaseRoute]) -> Starlette:
    """OTLP and /healthz, beside routes for those who may read."""

    async def health(_: Request) -> Response:
        if problem := receiver.problem:
            return JSONResponse({"status": "failing", "error": problem}, 503)
        return JSONResponse({"status": "ok"})

    def check_reader(headers: Mapping[str, str]) -> None:
        access.check_reader(headers, receiver.intake.settings.public_url)

    return Starlette(
        routes=[
            *otlp_routes(receiver, access),
            Route("/healthz", health),
            Mount("", routes=guarded, middleware=[Middleware(_Guard, check_reader)]),
        ],
        exception_handlers=dict.fromkeys(
            (JudgewatchError, RefusalError, HTTPException, Exception), _error
        ),
    )


class _Guard:
    def __init__(self, app: ASGIApp, check: Callable[[Mapping[str, str]], None]) -> None:
        self._app, self._check = app, check

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._check(Headers(scope=scope))
        await self._app(scope, receive, send)


def _error(_: Request, error: Exception) -> Response:
    match error:
        case RefusalError():
            status, message = error.failure.http_status, str(error)
        case HTTPException():
            status, message = error.status_code, f"{error.detail}. The API is under /api/v1/."
        case JudgewatchError():
            statuses = {UsageError: 400, UnavailableError: 503}
            status = next((code for kind, code in statuses.items() if isinstance(error, kind)), 422)
            message = str(error)
        case _:
            status, message = 500, "The server failed unexpectedly; its log says why."
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": clean_text(message)}, status, headers)

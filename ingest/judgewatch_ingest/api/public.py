"""Publishes operations under /api/v1/, with the JSON that the commands print."""

import json
import re
from dataclasses import fields
from datetime import datetime
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from judgewatch.features import OPERATIONS
from judgewatch.model.calendar import Calendar
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import FILTERS, Scope
from judgewatch.runtime.operations import Operation
from judgewatch.runtime.wire import plain
from judgewatch.runtime.workspace import Workspace

_BODY_LIMIT = 2**20
Given = dict[str, list[Any]]


def public_routes(workspace: Workspace) -> list[Route]:
    return [_route(workspace, operation) for operation in OPERATIONS.values() if operation.route]


def _route(workspace: Workspace, operation: Operation) -> Route:
    def answer(given: Given) -> Response:
        workspace.refresh_settings()
        calendar = workspace.settings.calendar
        result = operation.function(workspace, **_arguments(operation, given, calendar))
        return JSONResponse(plain(result, calendar))

    async def endpoint(request: Request) -> Response:
        given = {name: request.query_params.getlist(name) for name in request.query_params}
        for name, value in ((await _json_body(request)) | request.path_params).items():
            given[name] = value if isinstance(value, list) else [value]
        return await run_in_threadpool(answer, given)

    return Route(f"/api/v1/{operation.route}", endpoint, methods=[operation.method])


async def _json_body(request: Request) -> dict[str, Any]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _BODY_LIMIT:
            raise UsageError("The body is over 1 MiB. Send less at a time.")
    try:
        parsed = json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The body is not JSON ({error}). Send one JSON object.") from None
    if not isinstance(parsed, dict):
        raise UsageError("The body must be one JSON object.")
    return {name: value for name, value in parsed.items() if value is not None}


def _arguments(operation: Operation, given: Given, calendar: Calendar) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    known: list[str] = []
    for name, parameter in operation.signature.parameters.items():
        if operation.types[name] is Scope:
            known += [field.name for field in fields(Scope)]
            arguments[name] = scope_from(given, calendar)
            continue
        known.append(name)
        if given.get(name):
            arguments[name] = _value(operation, name, given[name], calendar)
        elif parameter.default is parameter.empty:
            raise UsageError(f"{name} is missing. Add it to the request.")
    # A misspelt filter that was ignored would give a confident answer to another question.
    if unknown := sorted(set(given) - set(known)):
        raise UsageError(f"Unknown parameter {unknown[0]!r}. This route takes: {', '.join(known)}.")
    return arguments


def scope_from(given: Given, calendar: Calendar) -> Scope:
    ends: dict[str, Any] = {
        name: _time(given[name][-1], name, calendar)
        for name in ("since", "until")
        if given.get(name)
    }
    filters: dict[str, Any] = {name: tuple(map(str, given.get(name, ()))) for name in FILTERS}
    return Scope(**ends, **filters)


def _time(value: object, name: str, calendar: Calendar) -> datetime:
    # An unescaped + in a query string arrives as a space.
    return calendar.parse(re.sub(r"(:\d\d(?:\.\d+)?) (?=\d\d:?\d\d$)", r"\1+", str(value)), name)


def _value(operation: Operation, name: str, values: list[Any], calendar: Calendar) -> Any:
    kind = operation.types[name]
    kinds = (kind, *get_args(kind))
    if datetime in kinds:
        return _time(values[-1], name, calendar)
    takes_many = any(get_origin(one) in (list, tuple) for one in kinds)
    try:
        return operation.arguments[name].coerce(values if takes_many else values[-1])
    except ValidationError as error:
        raise UsageError(f"{name}: {error.errors()[0]['msg']}.") from None

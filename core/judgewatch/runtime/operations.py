"""Marks the functions that may be called on a workspace, and those that `serve` runs by itself."""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any, Literal, TypeVar, get_type_hints, overload

from judgewatch.runtime.wire import Codec

F = TypeVar("F", bound=Callable[..., Any])
Method = Literal["GET", "POST"]
_PACKAGES = (
    "judgewatch.alerts",
    "judgewatch.rates",
    "judgewatch.causes",
    "judgewatch.detection",
    "judgewatch.incidents",
    "judgewatch.monitors",
    "judgewatch.agreement",
    "judgewatch.spot_checks",
    "judgewatch.remedies",
    "judgewatch.bias",
    "judgewatch.review",
    "judgewatch.health",
    "judgewatch.admin",
    "judgewatch.cluster",
    "judgewatch.runtime",
)


def name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__.removeprefix('judgewatch.')}.{function.__name__}"


@dataclass(frozen=True)
class Operation:
    function: Callable[..., Any]
    route: str | None
    method: Method

    @cached_property
    def signature(self) -> inspect.Signature:
        """The signature without the workspace."""
        whole = inspect.signature(self.function)
        return whole.replace(parameters=list(whole.parameters.values())[1:])

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def arguments(self) -> dict[str, Codec]:
        return {name: Codec(self.types[name]) for name in self.signature.parameters}

    @cached_property
    def result(self) -> Codec:
        return Codec(self.types["return"])


@dataclass(frozen=True)
class Routine:
    function: Callable[..., Any]
    seconds: float


OPERATIONS: dict[str, Operation] = {}
ROUTINES: dict[str, Routine] = {}


@overload
def operation(function: F, /) -> F: ...
@overload
def operation(*, route: str, method: Method = "GET") -> Callable[[F], F]: ...
def operation(
    function: F | None = None, /, *, route: str | None = None, method: Method = "GET"
) -> F | Callable[[F], F]:
    """Let clients call `function(ws, ...)`; with a route, publish it under /api/v1/ too."""

    def register(function: F) -> F:
        OPERATIONS[name_of(function)] = Operation(function, route, method)
        return function

    return register(function) if function else register


def routine(*, seconds: float) -> Callable[[F], F]:
    """Have `serve` call `function(ws)` at start and then every so often, on its own thread."""

    def register(function: F) -> F:
        ROUTINES[name_of(function)] = Routine(function, seconds)
        return function

    return register


@cache
def discover() -> None:
    """Import every module that may register something."""
    for package in map(import_module, _PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)

"""Marks the functions that may be called on a workspace, and those that `serve` runs by itself."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Literal, TypeVar, get_type_hints, overload

from judgewatch.model.errors import UsageError
from judgewatch.runtime.wire import Codec, pack

F = TypeVar("F", bound=Callable[..., Any])
Method = Literal["GET", "POST"]


def name_of(function: Callable[..., Any]) -> str:
    """Its name on the wire. It holds no module path, so that moving a file breaks no `--url`."""
    return function.__name__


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

    def pack(self, given: Mapping[str, Any]) -> bytes:
        return pack({name: self.arguments[name].encode(value) for name, value in given.items()})


@dataclass(frozen=True)
class Routine:
    """`serve` calls `function(ws)` at its start and then every so often, on a thread of its own."""

    function: Callable[..., Any]
    seconds: float


_DECLARED: dict[Callable[..., Any], Operation] = {}


@overload
def operation(function: F, /) -> F: ...
@overload
def operation(*, route: str, method: Method = "GET") -> Callable[[F], F]: ...
def operation(
    function: F | None = None, /, *, route: str | None = None, method: Method = "GET"
) -> F | Callable[[F], F]:
    """Let clients call `function(ws, ...)`; with a route, publish it under /api/v1/ too."""

    def register(function: F) -> F:
        _DECLARED[function] = Operation(function, route, method)
        return function

    return register(function) if function else register


def declared(function: Callable[..., Any]) -> Operation:
    return _DECLARED[function]


def named(name: str) -> Operation:
    for function, one in _DECLARED.items():
        if name_of(function) == name:
            return one
    raise UsageError(f"No operation is called {name}.")


def operations_in(modules: Iterable[ModuleType]) -> dict[str, Operation]:
    """The operations that these modules define, by name."""
    names = {module.__name__ for module in modules}
    found: dict[str, Operation] = {}
    for function, one in _DECLARED.items():
        if function.__module__ in names and found.setdefault(name_of(function), one) is not one:
            raise ValueError(f"Two operations are called {name_of(function)}. Rename one.")
    return found

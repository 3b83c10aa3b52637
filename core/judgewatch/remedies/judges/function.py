"""A judge that is a Python function, plain or async."""

import asyncio
import inspect
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from importlib import import_module
from pathlib import Path

from judgewatch.model.errors import UsageError

Judge = Callable[[dict[str, object]], object]


@contextmanager
def function_judge(target: str, timeout: float) -> Iterator[Judge]:
    """What the judge prints goes to stderr, so that --json stays whole."""
    with redirect_stdout(sys.stderr), _without_telemetry(), _event_loop() as loop:
        function = _load(target)

        async def finished(pending: Awaitable[object]) -> object:
            try:
                async with asyncio.timeout(timeout):
                    return await pending
            except SystemExit as leaving:  # It would stop the loop, and every later call with it.
                raise RuntimeError(f"the judge called exit({leaving.code!r})") from None

        def ask(item: dict[str, object]) -> object:
            returned = function(item)
            if inspect.isawaitable(returned):
                return asyncio.run_coroutine_threadsafe(finished(returned), loop).result()
            return returned

        yield ask


def _load(target: str) -> Judge:
    module, _, name = target.rpartition(":")
    if not module or not name or module.endswith(".py") or "/" in module:
        raise UsageError(
            "--judge takes module:function, as in judges.safety:judge for the file"
            " judges/safety.py, or a URL that starts with http:// or https://."
        )
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        function: object = reduce(getattr, name.split("."), import_module(module))
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"--judge {target} cannot be loaded ({type(error).__name__}: {error}). Run from the"
            " folder that holds the module, or put that folder on PYTHONPATH."
        ) from None
    if not callable(function):
        raise UsageError(f"--judge {target} is not a function. Name one that takes an item.")
    return function


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """A production judge emits its verdicts, and these must not count as traffic."""
    before = os.environ.get("OTEL_SDK_DISABLED")
    os.environ["OTEL_SDK_DISABLED"] = "true"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop("OTEL_SDK_DISABLED", None)
        else:
            os.environ["OTEL_SDK_DISABLED"] = before


@contextmanager
def _event_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """One loop for all calls, because async clients bind to the first that they meet."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        loop.run_forever()
        loop.close()

    threading.Thread(target=run, daemon=True).start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)

"""Records verdicts from a production service. Nothing here raises into its caller.

    emit.verdict("toxicity", "block", category="harassment", item_id=reply.id)

    with emit.judging("toxicity", item_id=reply.id) as call:
        call.verdict("block" if judge(reply) else "allow")

A verdict goes to the first of these that exists: the address given to `configure`, the
application's OpenTelemetry logger provider, its tracer provider, and the OTLP address in the
environment.

This file is the whole of the judgewatch-sender distribution, so it imports nothing of judgewatch.
"""

import atexit
import copy
import logging
import os
import signal
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from opentelemetry import context, trace

__all__ = ["Details", "Judging", "configure", "flush", "judging", "verdict"]

_EVENT = "gen_ai.evaluation.result"
_DROPPED = "judgewatch.sender.dropped"
_SCOPE = "judgewatch.emit"
# Before OpenTelemetry 1.46, the names of its modules for logs began with an underscore.
_OLD = "" if find_spec("opentelemetry.logs") else "_"
_logs = import_module(f"opentelemetry.{_OLD}logs")

# Sizes are roughly bytes: a verdict's text, and a fixed amount for the rest of it.
_VERDICT_SIZE = 1000
_BATCH_SIZE = 512 * _VERDICT_SIZE
_QUEUE_SIZE = 64 * 2**20
_GATHER_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 15
_SLOW_SECONDS = 5
_FLUSH_SECONDS = 60
_MOST_REFUSALS = 5

_log = logging.getLogger(__name__)
_lock = threading.RLock()
_complaints: set[str] = set()


class Details(TypedDict, total=False):
    """What a verdict may carry besides its monitor and decision."""

    score: float | None
    explanation: str | None
    category: str | Iterable[str] | None
    item_id: str | int | None
    stage: Literal["input", "output", "tool"] | None
    enforced: bool | None
    judge_model: str | None
    judge_version: str | None
    generator_model: str | None
    content: str | None
    user_input: str | None
    user_id: str | None
    attempt: int | None
    pair_order: str | None
    latency_ms: float | None
    cost_usd: float | None
    dimensions: Mapping[str, object] | None
    error: BaseException | str | None


_KEYS = {name: f"judgewatch.{name}" for name in Details.__annotations__} | {
    "score": "gen_ai.evaluation.score.value",
    "explanation": "gen_ai.evaluation.explanation",
    "user_input": "judgewatch.input",
    "user_id": "user.id",
    "error": "error.type",
}
_NOT_TEXT: dict[str, type] = {"score": float, "latency_ms": float, "cost_usd": float}
_NOT_TEXT |= {"attempt": int, "enforced": bool}


def configure(
    endpoint: str | None = None,
    *,
    service: str | None = None,
    environment: str | None = None,
    token: str | None = None,
) -> None:
    """Send verdicts straight to judgewatch's OTLP/HTTP address, such as http://localhost:4318."""
    with _guarded("configure"):
        named = {"service.name": service, "deployment.environment.name": environment}
        given = {key: value for key, value in named.items() if value}
        own = _own_resource()
        inherited = {key: own[key] for key in named if key in own}
        _the_sender().configure(_Address(endpoint, token, given, inherited))


def verdict(monitor: str, decision: str | None = None, **details: Unpack[Details]) -> None:
    """Record one verdict. `decision` is "block", "allow", "error" or the judge's own word."""
    with _guarded("verdict"):
        attributes = _attributes(monitor, decision, details)
        _the_sender().send(_Record(_EVENT, time.time_ns(), context.get_current(), attributes))


class Judging:
    """A judge call under way."""

    def __init__(self, details: Details) -> None:
        self._decision: str | None = None
        self._details = details

    def verdict(self, decision: str | None = None, **details: Unpack[Details]) -> None:
        """Give the call's result. Without one, it is recorded as undecided."""
        self._decision = decision
        self._details.update(details)


@contextmanager
def judging(monitor: str, **details: Unpack[Details]) -> Iterator[Judging]:
    """Time a judge call and record its verdict, or its exception as `error`.

    The judge's own exception goes on to the caller, who decides whether traffic passes.
    """
    call = Judging(details)
    started = time.perf_counter()
    try:
        yield call
    except BaseException as error:
        # Raising after a ruling is how many services enforce it, so the ruling stands.
        if call._decision is None and call._details.get("score") is None:
            call._details["error"] = error
        raise
    finally:
        call._details.setdefault("latency_ms", (time.perf_counter() - started) * 1000)
        verdict(monitor, call._decision, **call._details)


def flush() -> None:
    """Send what is queued, as a short-lived function must before it is frozen."""
    with _guarded("flush"):
        if _sender:
            _sender.flush()
        for provider in filter(_exports, _providers()):
            provider.force_flush()


def _attributes(monitor: str, decision: object, details: Mapping[str, Any]) -> dict[str, Any]:
    # The random key keeps two like verdicts apart where the clock is coarse.
    found: dict[str, Any] = {
        "gen_ai.evaluation.name": str(monitor),
        "judgewatch.verdict_key": os.urandom(8).hex(),
    }
    if decision is not None:
        found["gen_ai.evaluation.score.label"] = str(getattr(decision, "value", decision))
    for name, value in details.items():
        if value is not None:
            with _guarded(f"the detail {name}"):
                found |= (
                    _dimensions(value)
                    if name == "dimensions"
                    else {_KEYS[name]: _value(name, value)}
                )
    if isinstance(error := details.get("error"), BaseException):
        with _guarded("the error's message"):
            found.setdefault(_KEYS["explanation"], _text(error))
    return found


def _dimensions(given: Mapping[str, object]) -> dict[str, object]:
    """Numbers and flags keep their type, to be spelled as they are from any other sender."""
    values = {name: getattr(value, "value", value) for name, value in given.items()}
    return {
        f"judgewatch.dimension.{_text(name)}": one if isinstance(one, bool | float) else _text(one)
        for name, one in values.items()
        if one is not None
    }


def _value(name: str, value: Any) -> Any:
    if name in _NOT_TEXT:
        return _NOT_TEXT[name](value)
    if isinstance(value, BaseException):
        return type(value).__name__
    if name == "category" and isinstance(value, Iterable) and not isinstance(value, str):
        return [_text(one) for one in value]
    return _text(value)


def _text(value: object) -> str:
    """A lone surrogate would make the exporter drop the attribute."""
    return str(value).encode(errors="replace").decode()


class _Record(NamedTuple):
    event: str
    nanos: int
    context: context.Context
    attributes: dict[str, Any]

    @property
    def size(self) -> int:
        return _VERDICT_SIZE + sum(len(v) for v in self.attributes.values() if isinstance(v, str))

    def detached(self) -> "_Record":
        """With its span's ids alone: no live span to hold in memory, and no sampler's weight."""
        ids = trace.get_current_span(self.context).get_span_context()
        state = ids.trace_state.delete("ot") if "ot" in ids.trace_state else ids.trace_state
        bare = trace.SpanContext(ids.trace_id, ids.span_id, ids.is_remote, ids.trace_flags, state)
        span = trace.NonRecordingSpan(bare)
        return self._replace(context=trace.set_span_in_context(span, self.context))


class _Address(NamedTuple):
    """What `configure` was given. Without an `endpoint`, the environment names one."""

    endpoint: str | None = None
    token: str | None = None
    names: dict[str, str] = {}
    inherited_names: dict[str, str] = {}  # For a spawned worker, which may have no provider.


def _providers() -> tuple[Any, Any]:
    return _logs.get_logger_provider(), trace.get_tracer_provider()


def _exports(provider: Any) -> bool:
    """False for the API's placeholders, and for the SDK's providers while they have no processor.

    `opentelemetry-instrument` installs the latter for a signal whose exporter is "none". The SDK
    has no public way to ask, so a provider that is built otherwise is taken to export.
    """
    for holder, processors in (
        ("_multi_log_record_processor", "_log_record_processors"),
        ("_active_span_processor", "_span_processors"),
    ):
        if getattr(getattr(provider, holder, None), processors, None) == ():
            return False
    return hasattr(provider, "force_flush")


def _own_resource() -> dict[str, Any]:
    """What the application's providers say of the service, apart from the SDK's stand-in name."""
    found: dict[str, Any] = {}
    for provider in _providers():
        for key, value in getattr(getattr(provider, "resource", None), "attributes", {}).items():
            if key != "service.name" or not str(value).startswith("unknown_service"):
                found[key] = value
    return found


def _write_log(provider: Any, record: _Record) -> None:
    provider.get_logger(_SCOPE).emit(
        event_name=record.event,
        timestamp=record.nanos,
        observed_timestamp=record.nanos,
        context=record.context,
        attributes=record.attributes,
    )


def _write_span(provider: Any, record: _Record) -> bool:
    """False if it was sampled away, as only a tracer that is not the SDK's can do."""
    tracer = provider.get_tracer(_SCOPE)
    if hasattr(tracer, "sampler"):
        tracer = copy.copy(tracer)
        tracer.sampler = import_module("opentelemetry.sdk.trace.sampling").ALWAYS_ON
    judged = trace.get_current_span(record.context).get_span_context()
    span = tracer.start_span(
        record.event,
        context=record.detached().context,
        attributes=record.attributes,
        links=[trace.Link(judged)] if judged.is_valid else [],
        start_time=record.nanos,
    )
    was_kept: bool = span.is_recording()
    span.end(record.nanos)
    return was_kept


class _Pipeline:
    """One of the application's providers, with its own queue and exporter."""

    # Two of these and a batch fit in the SDK's queue of 2,048, which would overflow in a burst.
    STEP = 512

    def __init__(self, provider: Any, is_tracer: bool, lose: Callable[[int, str], None]) -> None:
        self._provider, self._is_tracer, self._lose = provider, is_tracer, lose
        self.unflushed = 0

    def precede_shutdown(self) -> None:
        """What waits in our queue would be lost if the application shut its provider down."""
        if "shutdown" not in vars(self._provider):
            shutdown = self._provider.shutdown

            def flush_and_shut_down(*args: Any, **kwargs: Any) -> Any:
                flush()
                return shutdown(*args, **kwargs)

            self._provider.shutdown = flush_and_shut_down

    def write(self, record: _Record) -> bool:
        if not self._is_tracer:
            _write_log(self._provider, record)
        elif not _write_span(self._provider, record):
            if record.event == _DROPPED:
                return False
            self._lose(1, "trace sampling")
        return True

    def send(self, records: list[_Record]) -> bool:
        written = [self.write(record) for record in records]
        flushed = self.unflushed
        self._provider.force_flush()
        with _lock:
            self.unflushed -= flushed
        return all(written)


class _Direct:
    """An OTLP exporter of our own. It is the one processor of a logger provider of our own."""

    def __init__(self, address: _Address) -> None:
        self.address = address
        self._sdk = import_module(f"opentelemetry.sdk.{_OLD}logs")
        self._resources = import_module("opentelemetry.sdk.resources")
        try:
            self._defaults = self._resources.Resource.create(address.inherited_names)
        except RuntimeError:  # It uses a thread pool, which is closed once the main thread ends.
            inherited = self._resources.Resource(address.inherited_names)
            self._defaults = self._resources.OTELResourceDetector().detect().merge(inherited)
        self._exporter = _exporter(address)
        self._provider: Any = None
        self._batch: list[Any] = []

    def send(self, records: list[_Record]) -> bool:
        if self._exporter is None:
            return False
        # The application may set up its providers after it has called `configure`.
        named = self._resources.Resource(_own_resource() | self.address.names)
        resource = self._defaults.merge(named)
        if self._provider is None or self._provider.resource != resource:
            self._provider = self._sdk.LoggerProvider(
                resource, shutdown_on_exit=False, multi_log_record_processor=self
            )
        for record in records:
            _write_log(self._provider, record)
        batch, self._batch = self._batch, []
        return bool(self._exporter.export(batch).name == "SUCCESS")

    def enabled(self, **_: object) -> bool:
        return True

    def on_emit(self, record: Any) -> None:
        self._batch.append(record)


def _exporter(address: _Address) -> Any:
    headers = {"authorization": f"Bearer {address.token}"} if address.token else {}
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL") or os.environ.get(
        "OTEL_EXPORTER_OTLP_PROTOCOL", ""
    )
    if not address.endpoint and protocol.strip() == "grpc":
        try:
            grpc = import_module(f"opentelemetry.exporter.otlp.proto.grpc.{_OLD}log_exporter")
        except ImportError:
            _log.error(
                "judgewatch.emit cannot send: the environment asks for OTLP over gRPC. Run `pip"
                " install opentelemetry-exporter-otlp-proto-grpc`, or give emit.configure"
                " judgewatch's OTLP/HTTP address."
            )
            return None
        return grpc.OTLPLogExporter(headers=headers or None)
    # requests would import this while sending, and a fork during an import can deadlock the child.
    import_module("netrc")
    http = import_module(f"opentelemetry.exporter.otlp.proto.http.{_OLD}log_exporter")
    if not address.endpoint:
        return http.OTLPLogExporter(headers=headers or None)
    return http.OTLPLogExporter(
        address.endpoint.rstrip("/").removesuffix("/v1/logs") + "/v1/logs",
        compression=import_module("opentelemetry.exporter.otlp.proto.http").Compression.Gzip,
        session=_session(
            headers | {"content-type": "application/x-protobuf", "content-encoding": "gzip"}
        ),
    )


def _session(headers: dict[str, str]) -> Any:
    """Sends these headers alone. The exporter adds the application's, which may hold its keys."""
    import requests

    class Session(requests.Session):
        def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
            self.headers.clear()
            request.headers = dict(headers)
            return super().prepare_request(request)

    return Session()


_Route = _Pipeline | _Direct  # A way out of the process. Its `send` says whether the records left.


@dataclass(eq=False)
class _Batch:
    route: _Route
    records: list[_Record] = field(default_factory=list)
    size: int = 0
    tried_at: int | None = None  # How many batches had been sent when this one was last tried.
    refusals: int = 0


class _Outbox:
    """Holds verdicts until they have left, and counts those that never will.

    The SDK's batch processor forgets a batch that fails, and tells no one how much it dropped.
    """

    def __init__(self) -> None:
        self._batches: deque[_Batch] = deque()
        self._size = 0
        self._sent = 0
        self._sending = threading.RLock()
        self._failed_at: dict[_Route, float] = {}
        self._unreported: Counter[str] = Counter()
        self._unlogged: Counter[str] = Counter()
        self._logged_at = float("-inf")
        self._has_work = threading.Event()
        self.route: _Route | None = None  # The one in use, which reports of drops take too.
        with _guarded("its sending thread"):
            threading.Thread(target=self._work, name=_SCOPE, daemon=True).start()

    def put(self, route: _Route, record: _Record | None) -> None:
        """Without a record, it only has the route flushed."""
        size = record.size if record else 0
        with _lock:
            if has_room := self._size + size <= _QUEUE_SIZE:
                last = self._batches[-1] if self._batches else None
                is_open = last and last.tried_at is None and last.size + size <= _BATCH_SIZE
                if not (last and is_open and last.route is route):
                    self._batches.append(last := _Batch(route))
                last.records += [record] if record else []
                last.size += size
                self._size += size
        if not has_room:
            self.lose(1, "queue full")
        self._has_work.set()

    def lose(self, count: int, reason: str) -> None:
        with _lock:
            self._unreported[reason] += count
            self._unlogged[reason] += count
        self._log_losses(unless_within=60)
        self._has_work.set()

    def flush(self) -> bool:
        was_sent = self._drain()
        self._log_losses()
        return was_sent

    def pause(self) -> None:
        """Wait out an export under way, unless the server is failing and that would take long."""
        is_failing = any(time.monotonic() - at < 60 for at in list(self._failed_at.values()))
        self._sending.acquire(timeout=0.1 if is_failing else _SLOW_SECONDS)

    def resume(self) -> None:
        with suppress(RuntimeError):  # The pause timed out.
            self._sending.release()

    def abandon(self) -> None:
        """Count as lost what the last flush left."""
        with _lock:
            left = sum(len(batch.records) for batch in self._batches)
            self._size -= sum(batch.size for batch in self._batches)
            self._batches.clear()
        if left:
            self.lose(left, "not delivered before exit")
        self._log_losses()

    def _log_losses(self, unless_within: float = 0) -> None:
        with _lock:
            if not self._unlogged or time.monotonic() - self._logged_at < unless_within:
                return
            lost, self._unlogged = self._unlogged, Counter()
            self._logged_at = time.monotonic()
        for reason, count in lost.items():
            _log.warning("judgewatch.emit dropped %d verdict(s): %s", count, reason)

    def _work(self) -> None:
        pause = _GATHER_SECONDS
        while True:
            self._has_work.wait(60)
            time.sleep(pause)
            self._has_work.clear()
            with _guarded("sending"):
                if self._drain():
                    pause = _GATHER_SECONDS
                else:
                    pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                    self._has_work.set()
                self._log_losses(unless_within=60)

    def _drain(self) -> bool:
        """Try each batch once, but no route that fails meanwhile. True if none did."""
        began = time.monotonic()
        deadline = began + _FLUSH_SECONDS
        if not self._sending.acquire(timeout=_FLUSH_SECONDS):
            return False
        try:
            with _lock:
                batches = list(self._batches)
            failed = {route for route, at in self._failed_at.items() if at >= began}
            for batch in batches:
                if time.monotonic() > deadline:
                    return False
                if batch.route not in failed and not self._deliver(batch):
                    failed.add(batch.route)
            if self.route and self.route not in failed and not self._report(self.route):
                return False
            return not failed
        finally:
            self._sending.release()

    def _deliver(self, batch: _Batch) -> bool:
        with _lock:
            tried_at, batch.tried_at = batch.tried_at, self._sent
        was_sent = self._try(batch.route, batch.records)
        # While nothing gets through, the server is down. If others do, it refuses this batch.
        if tried_at is not None and tried_at < self._sent:
            batch.refusals += 1
        self._sent += was_sent
        is_refused = not was_sent and batch.refusals >= _MOST_REFUSALS
        with _lock:
            if batch not in self._batches:  # It was abandoned meanwhile.
                return was_sent
            self._batches.remove(batch)
            if was_sent or is_refused:
                self._size -= batch.size
            else:
                self._batches.append(batch)  # Behind the others, so that it cannot block them.
        if is_refused:
            self.lose(len(batch.records), "refused by the server")
        return was_sent

    def _report(self, route: _Route) -> bool:
        with _lock:
            lost = +self._unreported
        for reason, count in lost.items():
            attributes = {"judgewatch.dropped.count": count, "judgewatch.dropped.reason": reason}
            report = _Record(_DROPPED, time.time_ns(), context.Context(), attributes)
            if not self._try(route, [report]):
                return False
            with _lock:
                self._unreported[reason] -= count
        return True

    def _try(self, route: _Route, records: list[_Record]) -> bool:
        was_sent = False
        # An instrumented HTTP client would otherwise trace each export.
        token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        with _guarded("an export"):
            was_sent = route.send(records)
        context.detach(token)
        if not was_sent:
            self._failed_at[route] = time.monotonic()
        return was_sent


class _Sender:
    """One process's state. It chooses each verdict's route, and flushes as the process ends."""

    def __init__(self) -> None:
        handed_down = _handed_down().get(_SCOPE)
        self._configured = _Direct(_Address(*handed_down)) if handed_down else None
        self.outbox = _Outbox()
        self._pipelines: dict[int, _Pipeline] = {}
        self._watched: object = None
        self._watches_uvicorn = False
        self._has_ended = False
        self._may_be_killed = False
        self._patient_from = 0.0

    @cached_property
    def _default(self) -> _Direct:
        return _Direct(_Address())

    def configure(self, address: _Address) -> None:
        _handed_down()[_SCOPE] = tuple(address)
        if not self._configured or self._configured.address != address:
            self._configured = _Direct(address)
        self._watch_for_the_end()

    def send(self, record: _Record) -> None:
        if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
            _complain("every verdict, since OTEL_SDK_DISABLED is true")
            return
        with _lock:
            self.outbox.route = route = self._configured or self._pipeline() or self._default
            self._watch_for_the_end()
        if not (isinstance(route, _Pipeline) and self._hand_over(route, record)):
            self.outbox.put(route, record.detached())
        if self._has_ended or self._may_be_killed:
            self._wait_until_sent()

    def flush(self) -> bool:
        for pipeline in list(self._pipelines.values()):
            if pipeline.unflushed:
                self.outbox.put(pipeline, None)
        return self.outbox.flush()

    def _pipeline(self) -> _Pipeline | None:
        logger, tracer = _providers()
        for provider in filter(_exports, (logger, tracer)):
            if id(provider) not in self._pipelines:
                pipeline = _Pipeline(provider, provider is tracer, self.outbox.lose)
                self._pipelines[id(provider)] = pipeline
                atexit.register(self._end)  # The last registered runs first: before its shutdown.
            return self._pipelines[id(provider)]
        return None

    def _hand_over(self, pipeline: _Pipeline, record: _Record) -> bool:
        """Write to the application's provider at once, unless that could overflow its queue."""
        if pipeline.unflushed >= 2 * pipeline.STEP:
            with _guarded("watching the provider's shutdown"):
                pipeline.precede_shutdown()
            return False
        pipeline.write(record)
        with _lock:
            pipeline.unflushed += 1
            if pipeline.unflushed % pipeline.STEP == 0:
                self.outbox.put(pipeline, None)
        return True

    def _wait_until_sent(self) -> None:
        """Where nothing will flush later. A server that is down holds the caller up only rarely."""
        was_sent = False
        if (began := time.monotonic()) >= self._patient_from:
            was_sent = self.flush()
            if (waited := time.monotonic() - began) > _SLOW_SECONDS or not was_sent:
                self._patient_from = began + 10 * waited
        if self._has_ended and not was_sent:
            self.outbox.abandon()

    def _end(self) -> None:
        if self is _sender:  # A fork inherits its parent's exit handlers.
            self._has_ended = True
            self._last_flush()

    def _last_flush(self) -> None:
        with _guarded("the last flush"):
            if not self.flush():
                self.outbox.abandon()

    def _watch_for_the_end(self) -> None:
        import multiprocessing.util

        process = multiprocessing.current_process()
        if process is not self._watched:
            self._watched = process
            atexit.register(self._end)
            if multiprocessing.parent_process():
                # These children leave by os._exit, which runs no exit handler.
                multiprocessing.util.Finalize(None, self._end, exitpriority=0)
                self._has_ended = multiprocessing.util.is_exiting()
                # Leaving `with Pool()`, or its parent's exit, ends a daemon by SIGTERM.
                self._may_be_killed = process.daemon
        if self._may_be_killed:
            is_default = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
            is_main = threading.current_thread() is threading.main_thread()
            if is_default and is_main and sys.platform != "win32":
                _Termination(self._end)
            self._may_be_killed = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        if not self._watches_uvicorn and (uvicorn := sys.modules.get("uvicorn.server")):
            server = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
            if isinstance(server, getattr(uvicorn, "Server", ())):
                self._watches_uvicorn = True
                self._follow_shutdown(server)

    def _follow_shutdown(self, server: Any) -> None:
        """After a graceful shutdown, uvicorn kills its process with the signal that it caught."""
        shutdown = server.shutdown

        async def shut_down_and_flush(*args: Any, **kwargs: Any) -> None:
            try:
                await shutdown(*args, **kwargs)
            finally:
                self._last_flush()

        server.shutdown = shut_down_and_flush


def _handed_down() -> dict[str, Any]:
    """What multiprocessing gives every child. Unlike the environment, no other program gets it."""
    import multiprocessing

    config: dict[str, Any] = vars(multiprocessing.current_process())["_config"]
    return config


class _Termination:
    """A SIGTERM handler that has a thread run `end`, and then ends the process.

    Python runs a handler only when the main thread next runs Python, which a worker that waits
    for its next task may never do. The wakeup descriptor is written to at once.
    """

    def __init__(self, end: Callable[[], None]) -> None:
        self._end = end
        self._signals, self._wakeup = os.pipe()
        os.set_blocking(self._wakeup, False)
        threading.Thread(target=self._watch, name=_SCOPE, daemon=True).start()
        if (earlier := signal.set_wakeup_fd(self._wakeup)) != -1:
            signal.set_wakeup_fd(earlier)  # An event loop's.
        signal.signal(signal.SIGTERM, self)

    def __call__(self, number: int, _: object) -> None:
        os.write(self._wakeup, bytes([number]))

    def _watch(self) -> None:
        while True:
            numbers = os.read(self._signals, 64)
            is_still_ours = signal.getsignal(signal.SIGTERM) is self
            if is_still_ours and signal.SIGTERM in numbers:
                self._end()
                os._exit(128 + signal.SIGTERM)

    def remove(self) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if (earlier := signal.set_wakeup_fd(-1)) != self._wakeup:
            signal.set_wakeup_fd(earlier)


_sender: _Sender | None = None


def _the_sender() -> _Sender:
    global _sender
    with _lock:
        _sender = _sender or _Sender()
        return _sender


def _start_afresh() -> None:
    """After a fork, the queue, the threads and the connections are the parent's."""
    global _lock, _sender
    _lock, _sender = threading.RLock(), None
    if isinstance(handler := signal.getsignal(signal.SIGTERM), _Termination):
        handler.remove()


if sys.platform != "win32":
    # A child that is forked in the middle of a gRPC call can hang at its own first call.
    os.register_at_fork(
        before=lambda: _sender.outbox.pause() if _sender else None,
        after_in_parent=lambda: _sender.outbox.resume() if _sender else None,
        after_in_child=_start_afresh,
    )


@contextmanager
def _guarded(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _complain(what, error)


def _complain(what: str, error: Exception | None = None) -> None:
    if what not in _complaints:
        _complaints.add(what)
        _log.warning("judgewatch.emit skipped %s (said only once)", what, exc_info=error)

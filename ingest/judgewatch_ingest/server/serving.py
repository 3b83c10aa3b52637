"""Holds a data folder and serves it: OTLP on both protocols, the API and the routines."""

import asyncio
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import uvicorn
from grpc import ssl_server_credentials
from starlette.applications import Starlette

from judgewatch.cluster.forwarder import Forwarder
from judgewatch.model.errors import JudgewatchError
from judgewatch.runtime.folder import Folder, ServerAddress
from judgewatch.runtime.workspace import Workspace
from judgewatch_ingest.api.app import http_app
from judgewatch_ingest.api.receiving import receiving_app
from judgewatch_ingest.otlp.access import Access
from judgewatch_ingest.otlp.committer import Intake
from judgewatch_ingest.otlp.grpc import grpc_server
from judgewatch_ingest.otlp.reader_process import ReaderProcess
from judgewatch_ingest.otlp.receiver import Receiver
from judgewatch_ingest.server.ports import Listening, free_port, listen
from judgewatch_ingest.server.routines import running_routines

_DRAIN_SECONDS = 10
_FOLDER_WAIT_SECONDS = 15


@dataclass(frozen=True)
class Server:
    workspace: Workspace
    address: ServerAddress
    grpc_port: int
    start_routines: Callable[[], None]  # Where they were `held`.


@contextmanager
def serving(
    folder: Folder, listening: Listening, access: Access, *, held: bool = False
) -> Iterator[Server]:
    """On leaving, requests under way are committed and answered before the store closes."""
    with ExitStack() as stack:
        stack.enter_context(_holding(folder))
        workspace = stack.enter_context(Workspace(folder))
        workspace.serving = True
        http, grpc_port = _claim_ports(stack, listening)
        intake: Intake = workspace
        if workspace.cluster:
            name = f"{socket.gethostname()} (serve)"
            intake = stack.enter_context(closing(Forwarder(folder, name)))
        receiver = _receiver(stack, intake)
        app = http_app(workspace, receiver, access)
        ports = _Ports(app, receiver, access, http, listening, grpc_port)
        start_routines = stack.enter_context(running_routines(workspace, held=held))
        address = stack.enter_context(ports.open(folder))
        yield Server(workspace, address, grpc_port, start_routines)


@contextmanager
def receiving(
    folder: Folder, listening: Listening, access: Access, name: str
) -> Iterator[tuple[str, int]]:
    """A cluster's receiver alone. Gives its HTTP address and its gRPC port."""
    with ExitStack() as stack:
        stack.enter_context(_holding(folder))
        http, grpc_port = _claim_ports(stack, listening)
        forwarder = stack.enter_context(closing(Forwarder(folder, name)))
        receiver = _receiver(stack, forwarder)
        app = receiving_app(forwarder, receiver, access)
        with _Ports(app, receiver, access, http, listening, grpc_port).open(folder) as address:
            yield address.url, grpc_port


def _receiver(stack: ExitStack, intake: Intake) -> Receiver:
    reader = stack.enter_context(closing(ReaderProcess()))
    return stack.enter_context(closing(Receiver(intake, reader)))


def _claim_ports(stack: ExitStack, listening: Listening) -> tuple[socket.socket, int]:
    http = stack.enter_context(listen(listening.host, listening.http_port, "--otlp-http-port"))
    return http, free_port(listening.host, listening.grpc_port, "--otlp-grpc-port")


@contextmanager
def _holding(folder: Folder) -> Iterator[None]:
    deadline = time.monotonic() + _FOLDER_WAIT_SECONDS
    while not (lock := folder.try_lock()):
        if address := folder.address():
            raise JudgewatchError(
                f"Another judgewatch server already holds {folder.path} (at {address.url})."
                " Use that one, stop it, or choose another --data folder."
            )
        if time.monotonic() > deadline:
            raise JudgewatchError(f"A command is using {folder.path}. Try again when it ends.")
        time.sleep(0.1)
    try:
        yield
    finally:
        lock.release()


class _Ports:
    """Both protocols share one event loop, on a thread of its own."""

    def __init__(
        self,
        app: Starlette,
        receiver: Receiver,
        access: Access,
        http: socket.socket,
        listening: Listening,
        grpc_port: int,
    ) -> None:
        self._tls = tls = listening.tls
        self._receiver, self._access, self._socket = receiver, access, http
        self._url, self._grpc = listening.url(http.getsockname()[1]), listening.bound(grpc_port)
        self._started: Future[None] = Future()
        self._http = uvicorn.Server(
            uvicorn.Config(
                app,
                log_config=None,
                log_level="warning",
                access_log=False,
                lifespan="off",
                ws="none",
                timeout_keep_alive=75,
                timeout_graceful_shutdown=_DRAIN_SECONDS,
                ssl_certfile=tls.certificate_file if tls else None,
                ssl_keyfile=tls.key_file if tls else None,
            )
        )
        # The certificate is read now, beside the copy that local clients trust.
        self._http.config.load()

    @contextmanager
    def open(self, folder: Folder) -> Iterator[ServerAddress]:
        certificate = self._tls.own_certificate if self._tls else None
        # Published first: a command that comes now waits in the socket's backlog.
        folder.publish_address(
            address := ServerAddress(self._url, self._access.credential, certificate)
        )
        thread = threading.Thread(target=self._loop, name="ports")
        thread.start()
        try:
            self._started.result()
            yield address
        finally:
            folder.withdraw_address()
            self._http.should_exit = True
            thread.join()

    def _loop(self) -> None:
        with asyncio.Runner(loop_factory=self._http.config.get_loop_factory()) as runner:
            runner.run(self._run())

    async def _run(self) -> None:
        try:
            grpc = grpc_server(self._receiver, self._access)
            if tls := self._tls:
                grpc.add_secure_port(self._grpc, ssl_server_credentials([(tls.key, tls.chain)]))
            else:
                grpc.add_insecure_port(self._grpc)
            await grpc.start()
        except RuntimeError:
            message = f"Cannot listen on {self._grpc}. Choose another --otlp-grpc-port."
            self._started.set_exception(JudgewatchError(message))
            return
        self._started.set_result(None)
        try:
            await self._http.serve([self._socket])
        finally:
            await grpc.stop(_DRAIN_SECONDS)

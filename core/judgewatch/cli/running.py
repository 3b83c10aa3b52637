"""Runs the server and its dashboard until a signal comes, for `serve`, `demo` and `receive`."""

import atexit
import gc
import logging
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Protocol

import click

from judgewatch.cli.options import options
from judgewatch.cli.output import say
from judgewatch.model.errors import JudgewatchError, UnavailableError
from judgewatch.model.hosts import is_loopback
from judgewatch.runtime.folder import Folder
from judgewatch.settings.load import load_settings
from judgewatch.settings.login import LoginSettings
from judgewatch.settings.schema import Settings
from judgewatch_dashboard.launch import Dashboard, Launch, check_login
from judgewatch_ingest.otlp.access import Access
from judgewatch_ingest.server.ports import Listening, free_port
from judgewatch_ingest.server.serving import Server, receiving, serving
from judgewatch_ingest.server.tls import Tls

_log = logging.getLogger(__name__)
_FILE = click.Path(path_type=Path)
_PORT = click.IntRange(0, 65535)
listen_options = options(
    click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on."),
    click.option(
        "--otlp-http-port", type=_PORT, default=4318, show_default=True, help="OTLP over HTTP."
    ),
    click.option(
        "--otlp-grpc-port", type=_PORT, default=4317, show_default=True, help="OTLP over gRPC."
    ),
    click.option(
        "--tls-cert", type=_FILE, metavar="PEM", help="Certificate chain, for every port."
    ),
    click.option("--tls-key", type=_FILE, metavar="PEM", help="Its private key."),
    click.option(
        "--trust-network", is_flag=True, help="Listen beyond loopback without a token or a login."
    ),
)
serve_options = options(
    click.option("--port", type=_PORT, default=8501, show_default=True, help="The dashboard."),
    click.option("--no-dashboard", is_flag=True, help="Run only the receiver, API and alerts."),
    listen_options,
)

SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class ListenFlags:
    host: str
    otlp_http_port: int
    otlp_grpc_port: int
    tls_cert: Path | None
    tls_key: Path | None
    trust_network: bool

    def listening(self) -> Listening:
        tls = Tls.from_files(self.tls_cert, self.tls_key)
        return Listening(self.host, self.otlp_http_port, self.otlp_grpc_port, tls)


@dataclass(frozen=True)
class ServeFlags(ListenFlags):
    port: int
    no_dashboard: bool


class SimulatedTraffic(Protocol):
    """Traffic that the server sends to itself."""

    def catch_up(self, stop: threading.Event) -> None: ...


def run_until_stopped(
    folder: Folder, flags: ServeFlags, feed_for: Callable[[Server], SimulatedTraffic] | None = None
) -> None:
    listening = flags.listening()
    tls, access = listening.tls, Access.from_environment(flags.host)
    settings = load_settings(folder.settings_file, required=folder.config is not None)
    _check(flags, access, settings)
    stop = _prepare(listening)
    with serving(folder, listening, access, held=bool(feed_for)) as server, ExitStack() as stack:
        gc.freeze()  # The libraries are loaded, and need not be searched for garbage.
        port = None if flags.no_dashboard else free_port(flags.host, flags.port, "--port")
        # Before any check or page: half a history would read as monitors gone silent.
        if feed := feed_for(server) if feed_for else None:
            feed.catch_up(stop)
            server.start_routines()
        dashboard = None
        if port and not stop.is_set():
            files = (tls.certificate_file, tls.key_file) if tls else None
            where = flags.host, port, listening.url(port)
            launch = Launch(*where, server.address, files, settings.login, settings.public_url)
            dashboard = stack.enter_context(Dashboard(launch))
            dashboard.wait_until_listening(stop)
        lines: dict[str, object] = {
            "Dashboard": port and listening.url(port),
            "OTLP/HTTP": f"{server.address.url}  (also /api/v1/, /metrics, /healthz)",
            "OTLP/gRPC": listening.bound(server.grpc_port),
            "Data": folder.path.resolve(),
        }
        if not stop.is_set():
            _announce(lines)
        while not stop.wait(1):
            if dashboard:
                dashboard.restart_if_dead()
                with suppress(UnavailableError):
                    server.workspace.refresh_settings()
                if server.workspace.settings is not settings:
                    settings = server.workspace.settings
                    _follow(dashboard, flags, access, settings)
            if feed:
                feed.catch_up(stop)


def receive_until_stopped(folder: Folder, flags: ListenFlags, name: str) -> None:
    listening, access = flags.listening(), Access.from_environment(flags.host)
    check_exposure(access, None, trusted=flags.trust_network)
    stop = _prepare(listening)
    with receiving(folder, listening, access, name) as (url, grpc_port):
        gc.freeze()
        _announce(
            {
                "OTLP/HTTP": f"{url}  (also /metrics, /healthz)",
                "OTLP/gRPC": listening.bound(grpc_port),
                "Data": folder.path.resolve(),
            }
        )
        while not stop.wait(1):  # On Windows a wait without an end lets no signal in.
            pass


def _prepare(listening: Listening) -> threading.Event:
    """Set the process up to serve. The event is set by a signal to stop."""
    if not (listening.tls or is_loopback(listening.host)):
        say("Traffic is not encrypted. Pass --tls-cert and --tls-key, unless a proxy does that.")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    # A commit gives up the GIL hundreds of times, and by default waits 5 ms to get it back.
    sys.setswitchinterval(0.0002)
    return _stop_on_signal()


def _stop_on_signal() -> threading.Event:
    """A handler may interrupt a holder of the event's lock, so another thread sets the event."""
    stop = threading.Event()
    signals: SimpleQueue[int] = SimpleQueue()  # Its `put` is safe in a handler.

    def relay() -> None:
        signals.get()
        stop.set()

    threading.Thread(target=relay, name="signals", daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.put(received))
        # Python puts the default back as it exits, and a late signal would then spoil the status.
        atexit.register(signal.signal, number, signal.SIG_IGN)
    return stop


def _announce(lines: dict[str, object]) -> None:
    say("\n".join(f"{name:<10} {value}" for name, value in lines.items() if value))
    say("judgewatch is running. Stop it with Ctrl+C.")


def _check(flags: ServeFlags, access: Access, settings: Settings) -> None:
    login = None if flags.no_dashboard else settings.login
    check_exposure(access, login, trusted=flags.trust_network)
    if not flags.no_dashboard:
        check_login(settings, flags.host)


def _follow(dashboard: Dashboard, flags: ServeFlags, access: Access, settings: Settings) -> None:
    """An edit cannot open what `serve` would have refused to open."""
    try:
        _check(flags, access, settings)
    except JudgewatchError as error:
        _log.error("The dashboard keeps its earlier [login]. %s", error)
    else:
        dashboard.follow(settings)


def check_exposure(access: Access, login: LoginSettings | None, *, trusted: bool) -> None:
    """Refuse to face a network unguarded. `login` is None when there is no dashboard."""
    if trusted or is_loopback(access.host):
        return
    missing = []
    tokens = [token for token in (access.token, access.ingest_token) if token]
    if not tokens:
        missing.append("set JUDGEWATCH_TOKEN")
    elif min(map(len, tokens)) < SHORTEST_TOKEN:
        missing.append(f"use tokens of at least {SHORTEST_TOKEN} characters")
    if login and not login.is_on:
        missing.append("add [login] to the settings (or pass --no-dashboard)")
    if missing:
        raise JudgewatchError(
            f"--host {access.host!r} lets other machines read and change the data."
            f" First {' and '.join(missing)}."
            " If everyone who can reach this address may do that, pass --trust-network."
        )

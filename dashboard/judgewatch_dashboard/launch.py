"""Starts the dashboard as a child process, since pages in the server's own would slow ingest.

What it needs to know goes by the environment, since arguments are public.
"""

import logging
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from judgewatch.model.errors import JudgewatchError
from judgewatch.model.hosts import is_loopback
from judgewatch.runtime.folder import ServerAddress
from judgewatch.settings.login import CLIENT_SECRET_VARIABLE, LoginSettings
from judgewatch.settings.schema import Settings

_VARIABLE = "JUDGEWATCH_DASHBOARD"

_RESTART_PAUSE_SECONDS = 3
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Launch:
    host: str
    port: int
    url: str  # As this machine reaches it.
    server: ServerAddress
    tls_files: tuple[Path, Path] | None  # The certificate and its key.
    login: LoginSettings
    public_url: str | None
    cookie_secret: str = field(default_factory=secrets.token_urlsafe, repr=False)

    @property
    def origin(self) -> str:
        """Where people open the dashboard, as a browser writes it."""
        parts = urlsplit((self.public_url or self.url).lower())
        usual_port = ":443" if parts.scheme == "https" else ":80"
        return f"{parts.scheme}://{parts.netloc.removesuffix(usual_port)}"

    def as_environment(self) -> dict[str, str]:
        return {_VARIABLE: TypeAdapter(Launch).dump_json(self).decode()}


@cache
def launch() -> Launch:
    """In the dashboard's process: how it was started."""
    return TypeAdapter(Launch).validate_json(os.environ[_VARIABLE])


def client_secret() -> str:
    return os.environ.get(CLIENT_SECRET_VARIABLE, "").strip()


def check_login(settings: Settings, host: str) -> None:
    """Refuse a sign-in that could never succeed."""
    if not settings.login.issuer:
        return
    if not client_secret():
        raise JudgewatchError(f"[login] has an issuer, so set {CLIENT_SECRET_VARIABLE}.")
    if not (settings.public_url or is_loopback(host)):
        raise JudgewatchError(
            "Set public_url to the dashboard's address: the issuer sends people back there."
        )
    if urlsplit(settings.public_url or "").path.strip("/"):
        raise JudgewatchError(
            "With an issuer in [login], public_url can have no path. Give the dashboard a name"
            " of its own, or let the proxy sign people in."
        )


class Dashboard:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._end()

    def wait_until_listening(self, stop: threading.Event) -> None:
        address = self._launch.host, self._launch.port
        while not stop.wait(0.1):
            if self._process.poll() is not None:
                raise JudgewatchError("The dashboard did not start; its messages are above.")
            with suppress(OSError), socket.create_connection(address, 1):
                return

    def restart_if_dead(self) -> None:
        is_due = time.monotonic() - self._started_at > _RESTART_PAUSE_SECONDS
        if is_due and self._process.poll() is not None:
            self._process.communicate()
            _log.warning("The dashboard ended with code %s; restarting.", self._process.returncode)
            self._start()

    def follow(self, settings: Settings) -> None:
        """A restart closes every open page, so that whoever was taken off the list is out."""
        launch = replace(self._launch, login=settings.login, public_url=settings.public_url)
        if launch != self._launch:
            self._end()
            self._launch = launch
            self._start()

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            # -P: a file in the user's folder must not shadow a library.
            [sys.executable, "-P", "-m", "judgewatch_dashboard.web"],
            env=os.environ | self._launch.as_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _end(self) -> None:
        self._process.kill()  # It holds no data.
        self._process.communicate()

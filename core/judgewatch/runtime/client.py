"""Calls operations on the file when nobody holds it, and through the server when one does."""

import io
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import httpx
import pyarrow as pa

from judgewatch.model.errors import JudgewatchError, UnavailableError, UsageError
from judgewatch.model.hosts import is_loopback
from judgewatch.runtime.folder import Folder, ServerAddress
from judgewatch.runtime.operations import declared, name_of
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.load import load_settings

P = ParamSpec("P")
R = TypeVar("R")
CALL_PATH = "/internal/call"
_LONGEST_WAIT_SECONDS = 600
_NO_CHECK_TIME = 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME.


class Client(Protocol):
    def call(
        self, operation: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R: ...


class LocalClient:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def call(
        self, operation: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        self.workspace.refresh_settings()
        # Looked up here too, so that a call that would fail under `serve` fails everywhere.
        result: R = declared(operation).function(self.workspace, *args, **kwargs)
        return result


class RemoteClient:
    def __init__(self, address: ServerAddress) -> None:
        self._url = address.url
        url = _checked_url(address)
        is_far = url.scheme == "https" and not (address.certificate or is_loopback(url.host))
        self._http = httpx.Client(
            base_url=address.url,
            headers={"Authorization": f"Bearer {address.credential}"} if address.credential else {},
            timeout=httpx.Timeout(_LONGEST_WAIT_SECONDS, connect=5),
            verify=_trust(address),
            trust_env=is_far,  # A proxy must see neither local calls nor a token in the clear.
        )

    def close(self) -> None:
        self._http.close()

    def call(
        self, operation: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        name = name_of(operation)
        known = declared(operation)
        body = known.pack(known.signature.bind(*args, **kwargs).arguments)
        request = self._http.build_request("POST", f"{CALL_PATH}/{name}", content=body)
        with self._reaching():
            response = self._http.send(request, stream=known.result.is_stream)
            if not response.is_success:
                response.read()
                raise _failure(response)
        result: R = (
            pa.ipc.open_stream(io.BufferedReader(_Chunks(self._chunks(response))))
            if known.result.is_stream
            else known.result.decode(response.content)
        )
        return result

    def _chunks(self, response: httpx.Response) -> Iterator[bytes]:
        with self._reaching(), closing(response):
            yield from response.iter_bytes()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise JudgewatchError(
                    f"The certificate of {self._url} is not trusted ({error}). Use the name that"
                    " is on it, and name a private authority's file in SSL_CERT_FILE."
                ) from None
            raise UnavailableError(
                f"The judgewatch server at {self._url} does not answer ({error})."
                " Check that `judgewatch serve` is running, and whether it uses https."
            ) from None


def _checked_url(address: ServerAddress) -> httpx.URL:
    """Neither message repeats what was given, which may hold a secret."""
    if not (address.credential.isascii() and address.credential.isprintable()):
        raise UsageError("JUDGEWATCH_TOKEN holds characters that a header cannot carry.")
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(address.url)
        if url.scheme in ("http", "https") and url.host and not (url.userinfo or url.query):
            return url
    raise UsageError(
        "--url: write it as in https://judgewatch.example:4318. The token goes in JUDGEWATCH_TOKEN."
    )


def _trust(address: ServerAddress) -> ssl.SSLContext:
    if address.url.lower().startswith("https:") and not address.certificate:
        try:
            return httpx.create_ssl_context()
        except OSError as error:
            raise JudgewatchError(f"SSL_CERT_FILE: {error.strerror}. Name a PEM file.") from None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if address.certificate:
        # This very certificate and no other, so neither its name, issuer nor date matters.
        context.load_verify_locations(cadata=address.certificate)
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _NO_CHECK_TIME
    return context


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _failure(response: httpx.Response) -> JudgewatchError:
    try:
        message = response.json()["error"]
    except (ValueError, KeyError, TypeError):
        message = f"{response.url} answered {response.status_code}. Is it a judgewatch server?"
    kinds = {400: UsageError, 503: UnavailableError}
    return kinds.get(response.status_code, JudgewatchError)(message)


@contextmanager
def connect(
    folder: Folder, *, create: bool = True, say: Callable[[str], None] = lambda _: None
) -> Iterator[Client]:
    """Reach a folder's data, waiting while another command has it."""
    if not create and not folder.store.exists():
        settings = load_settings(folder.settings_file, required=folder.config is not None)
        say(f"{folder.path} holds no store yet. Name another folder with --data.")
        with Workspace(settings=settings) as nothing:
            yield LocalClient(nothing)
        return
    started, said = time.monotonic(), False
    while (waited := time.monotonic() - started) < _LONGEST_WAIT_SECONDS:
        if lock := folder.try_lock():
            try:
                with Workspace(folder) as workspace:
                    yield LocalClient(workspace)
            finally:
                lock.release()
            return
        if address := folder.address():
            with closing(RemoteClient(address)) as client:
                yield client
            return
        if waited > 3 and not said:
            say(f"Waiting for another judgewatch command to finish with {folder.path}…")
            said = True
        time.sleep(0.1)
    raise UnavailableError(f"Another command still holds {folder.path}. Try again when it ends.")

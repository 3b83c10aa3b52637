"""Sends prepared requests over several connections, each waiting for its answer."""

import http.client
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import grpc

Send = Callable[[bytes], bool]  # True: acknowledged.
Connect = Callable[[], AbstractContextManager[Send]]
_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_MOST_TRIES = 20


@dataclass(frozen=True)
class Run:
    seconds: float
    waits: list[float]  # From a request's first try to its acknowledgement.


@contextmanager
def over_http(
    url: str, headers: Mapping[str, str] = {}, path: str = "/v1/traces"
) -> Iterator[Send]:
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:

        def send(body: bytes) -> bool:
            kind = {"Content-Type": "application/x-protobuf"}
            connection.request("POST", path, body, {**kind, **headers})
            response = connection.getresponse()
            answer = response.read()
            if response.status not in (200, 429, 503):
                raise RuntimeError(f"{url} answered {response.status}: {answer[:300]!r}")
            return response.status == 200

        yield send


@contextmanager
def over_grpc(address: str) -> Iterator[Send]:
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary(_EXPORT)

        def send(body: bytes) -> bool:
            try:
                export(body, timeout=120)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE:
                    raise
                return False
            return True

        yield send


def send_all(connect: Connect, bodies: list[bytes], senders: int) -> Run:
    waiting = iter(bodies)

    def sender(_: int) -> list[float]:
        with connect() as send:
            return [_until_acknowledged(send, body) for body in waiting]

    started = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        waits = [wait for own in pool.map(sender, range(senders)) for wait in own]
    return Run(time.perf_counter() - started, waits)


def _until_acknowledged(send: Send, body: bytes) -> float:
    started = time.perf_counter()
    for _ in range(_MOST_TRIES):
        if send(body):
            return time.perf_counter() - started
        time.sleep(1)
    raise RuntimeError(f"A request was refused {_MOST_TRIES} times.")

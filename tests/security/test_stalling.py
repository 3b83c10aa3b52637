"""Senders that stall or trickle, against a server whose memory and patience are scaled down."""

import socket
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import grpc
import pytest

from tests.security.rig import EXPORT, grpc_status
from tests.support.commands import Served, eventually
from tests.support.otlp import post, span, totals, traces

MIB, STALL_SECONDS = 2**20, 4
IMPATIENT = (
    sys.executable,
    "-c",
    f"""
from judgewatch.cli.main import main
from judgewatch_ingest.api import files
from judgewatch_ingest.otlp import budget, grpc
budget.STALL_SECONDS = grpc.UPLOAD_SECONDS = {STALL_SECONDS}
budget.IN_FLIGHT_LIMIT = files.IMPORT_LIMIT = 8 * 2**20
main()
""",
)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("stalling") / "data", program=IMPATIENT) as server:
        post(server, [span()])
        yield server


def begin(served, size, sent=b"", path="/v1/traces"):
    sender = socket.create_connection(("127.0.0.1", served.http.base_url.port), 60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
    sender.sendall(f"{head}Content-Length: {size}\r\n\r\n".encode() + sent)
    return sender


def answer(sender):
    with HTTPResponse(sender) as response:
        response.begin()
        return response.status, response.read()


def waiting_bytes(served):
    line = "\njudgewatch_ingest_waiting_bytes "
    return float(served.http.get("/metrics").text.partition(line)[2].split()[0])


def test_stalled_and_trickling_senders_make_way_and_a_slow_one_gets_through(served):
    body = traces([span(monitor="slow", **{"app.blob": "x" * 400_000})]).SerializeToString()
    with ExitStack() as stack:
        stalled = [stack.enter_context(begin(served, MIB, bytes(118_000))) for _ in range(70)]
        eventually(lambda: waiting_bytes(served) == 70 * 118_000)
        slow = stack.enter_context(begin(served, len(body)))
        for at in range(0, len(body), 20_000):  # For longer than a stall may last.
            slow.sendall(body[at : at + 20_000])
            if at < 60_000:
                post(served, [span(monitor="quick", **{"app.blob": "x" * MIB})])
                with grpc.insecure_channel(served.grpc) as channel:
                    assert grpc_status(channel, [span(monitor="quick")]) is grpc.StatusCode.OK
            for trickling in stalled[35:]:
                with suppress(OSError):
                    trickling.send(b"\0")
            time.sleep(STALL_SECONDS / 16)
        assert answer(slow) == (200, b"")
        assert waiting_bytes(served) == 0
        answers = [answer(one) for one in stalled[:35]]
    assert {status for status, _ in answers} == {503}
    assert b"others needed its memory" in answers[0][1]
    assert b"less than 16 KiB in 4 seconds" in answers[-1][1]
    assert (totals(served)["slow"][0], totals(served)["quick"][0]) == (1, 6)
    assert served.http.get("/healthz").is_success


def test_stalled_grpc_calls_and_imports_hold_up_nobody_and_are_ended(served):
    over = threading.Event()

    def nothing():
        over.wait(60)
        yield b""

    with (
        grpc.insecure_channel(served.grpc) as channel,
        begin(served, MIB, b"monitor,", "/api/v1/import/verdicts") as importer,
    ):
        calls = [channel.stream_unary(EXPORT).future(nothing()) for _ in range(70)]
        try:
            assert grpc_status(channel, [span()]) is grpc.StatusCode.OK
            post(served, [span()])
            assert {call.exception(50).code() for call in calls} == {grpc.StatusCode.UNAVAILABLE}
        finally:
            over.set()
        assert answer(importer)[0] == 503


def test_healthz_fails_while_senders_are_turned_away(served):
    post(served, [span(**{"app.blob": "x" * 9 * MIB})], expect=503)
    health = served.http.get("/healthz")
    assert (health.status_code, "Too many requests" in health.json()["error"]) == (503, True)
    post(served, [span()])
    assert served.http.get("/healthz").is_success


def test_an_import_of_unstated_length_is_refused_at_the_limit(served):
    rows = (b"endless,allow\n" * 70_000 for _ in range(20))
    reply = served.http.post("/api/v1/import/verdicts", content=rows)
    assert (reply.status_code, "over 8 MiB" in reply.json()["error"]) == (413, True)

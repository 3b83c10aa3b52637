"""A real server whose disk fills, whose writer hangs, or whose processes are signalled."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle
from pathlib import Path

import grpc
import httpx
import pytest

from benchmarks.crashes import BATCH, items_of, recovered_items, request_body
from tests.support.commands import ANY_PORTS, PROGRAM, Served, child_of, eventually, has_ended, run
from tests.support.otlp import PROTOBUF, post, span, totals, traces
from tests.support.traffic import opened, store, verdicts

# Checkpoints come early, and a write hangs for as long as the data folder has a file `stall`.
FAULTY = (
    sys.executable,
    "-c",
    """
import pathlib, sys, time
from judgewatch.cli.main import main
from judgewatch.store import database
from judgewatch_ingest.otlp import receiver
database._CONFIG["checkpoint_threshold"] = "500KB"
stall = pathlib.Path(sys.argv[2].removeprefix("--data="), "stall")
append = database.Session.append
def hanging(session, table, rows):
    patience = receiver.COMMIT_WAIT_SECONDS
    while table.name == "verdicts" and stall.exists():
        stall.with_name("stalled").touch()
        receiver.COMMIT_WAIT_SECONDS = 0.2
        time.sleep(0.05)
    receiver.COMMIT_WAIT_SECONDS = patience
    append(session, table, rows)
database.Session.append = hanging
main()
""",
)
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_batches = count()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    data = tmp_path_factory.mktemp("faults") / "data"
    with opened(data.mkdir() or data) as ws:
        store(ws, verdicts(15_000, monitor="bulk", content="judged text " * 150))
    with Served(data, program=FAULTY) as server:
        yield server


def send(served, batch):
    return served.http.post("/v1/traces", content=request_body(batch), headers=PROTOBUF)


def deliver(served, batch):
    eventually(lambda: send(served, batch).is_success)


def stored(served):
    return sum(map(sum, totals(served).values()))


def rejections(served):
    counted = served.api("health")["counted"]
    return " ".join(f"{one['cause']} {one['remedy']}" for one in counted)


def status_of(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":", 1) for line in lines)[field].split()[0]


@pytest.mark.parametrize("room", [20_000, 700_000], ids=["for the log", "for a checkpoint"])
def test_no_room_gives_a_retryable_refusal_with_its_cause_and_heals(served, room):
    before, sent = stored(served), [next(_batches)]
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (room, unlimited))
    try:
        while (answer := send(served, sent[-1])).is_success:
            assert len(sent) < 100
            sent.append(next(_batches))
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
        assert b"File too large" in answer.content
        health = served.http.get("/healthz")
        assert health.status_code == 503
        assert "File too large" in health.json()["error"]
        assert "judgewatch_ingest_failing 1.0" in served.http.get("/metrics").text
        # With less room still, the file cannot even be opened for writing again.
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (20_000, unlimited))
        assert send(served, next(_batches)).status_code == 503
        eventually(lambda: served.http.get("/api/v1/health").is_success)
        assert "File too large" in rejections(served)
        assert stored(served) >= before + (len(sent) - 1) * BATCH
        assert "File too large" in served.log.read_text()
    finally:
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    deliver(served, sent[-1])
    assert served.http.get("/healthz").is_success
    assert stored(served) == before + len(sent) * BATCH


def test_a_stalled_writer_refuses_within_bounded_memory_and_heals(served):
    before, first = stored(served), next(_batches)
    heavy = traces([span(content="x" * 16_000) for _ in range(500)]).SerializeToString()
    memory = [int(status_of(served.process.pid, "VmRSS"))]

    def flood(_):
        answer = served.http.post("/v1/traces", content=heavy, headers=PROTOBUF)
        memory.append(int(status_of(served.process.pid, "VmRSS")))
        return answer.status_code, answer.headers.get("Retry-After")

    (stall := served.data / "stall").touch()
    try:
        assert send(served, first).status_code == 503
        with ThreadPoolExecutor(60) as senders:
            assert set(senders.map(flood, range(100))) == {(503, "1")}
        with grpc.insecure_channel(served.grpc) as channel, pytest.raises(grpc.RpcError) as refusal:
            channel.unary_unary(EXPORT)(request_body(first))
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
        assert "busy with one commit" in served.http.get("/healthz").json()["error"]
        assert "the writer is behind" in rejections(served)
        assert stored(served) == before
    finally:
        stall.unlink()
    assert max(memory) - memory[0] < 450_000  # In kB, of the 800 MB that was sent.
    deliver(served, first)
    assert served.http.get("/healthz").is_success
    assert stored(served) == before + BATCH


def test_an_export_that_nobody_reads_holds_up_no_ingest(served):
    before = stored(served)
    with served.http.stream("GET", "/api/v1/export/verdicts?format=jsonl") as export:
        lines = export.iter_lines()
        next(lines)
        for _ in range(30):  # Enough for several checkpoints.
            deliver(served, next(_batches))
        assert stored(served) == before + 30 * BATCH
        assert 1 + sum(1 for _ in lines) == before


@pytest.fixture
def refused_start(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return lambda data, *flags: run("serve", "--data", data, *ANY_PORTS, *flags, expect=1).stderr


def test_a_second_server_is_told_where_the_first_is(served, refused_start):
    assert f"already holds {served.data} (at {served.url})" in refused_start(served.data)
    assert "bulk" in run("rates", "--data", served.data).stdout


@pytest.mark.parametrize("flag", ["--port", "--otlp-http-port", "--otlp-grpc-port"])
def test_a_port_in_use_is_named_with_its_flag(data, flag, refused_start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = refused_start(data, f"{flag}={port}")
    assert f"Port {port} is in use" in said
    assert f"with {flag}." in said


def signalled_until_it_ends(process, kill=os.kill):
    deadline, numbers = time.monotonic() + 60, cycle([signal.SIGTERM, signal.SIGINT])
    while process.poll() is None:
        assert time.monotonic() < deadline
        kill(process.pid, next(numbers))
        time.sleep(0.001)
    return process.returncode


def test_a_signal_that_interrupts_a_wait_for_one_cannot_deadlock():
    script = """
import signal
from judgewatch.cli.running import _stop_on_signal
stop = _stop_on_signal()
with stop._cond:  # As inside stop.wait() or stop.set().
    signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGTERM)
assert stop.wait(30)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_signals_to_its_group_during_start_up_stop_a_demo(tmp_path):
    data = tmp_path / "demo"
    command = [*PROGRAM, "demo", f"--data={data}", *ANY_PORTS]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            eventually((data / "judgewatch.lock").exists)
            assert signalled_until_it_ends(process, os.killpg) == 0
        finally:
            process.kill()
    assert not list(data.glob("*.wal"))


def test_signals_answer_the_requests_under_way(data, serve):
    served = serve(data, program=FAULTY)
    post(served, [span()])
    (data / "stall").touch()
    # A large request is given longer to be committed, which leaves room for a slow machine.
    body = b"".join(map(request_body, range(100)))

    def is_closed():
        try:
            return not httpx.get(f"{served.url}/healthz", trust_env=False)
        except httpx.TransportError:
            return True

    with ThreadPoolExecutor(1) as sender:
        answer = sender.submit(served.http.post, "/v1/traces", content=body, headers=PROTOBUF)
        eventually((data / "stalled").exists)
        served.process.terminate()
        eventually(is_closed)
        (data / "stall").unlink()
        assert signalled_until_it_ends(served.process) == 0
        assert answer.result().status_code == 200
    assert not list(data.glob("*.wal"))
    assert recovered_items(data) > items_of(set(range(100)))


def test_a_dead_dashboard_is_restarted_and_ends_with_its_parent(data, serve):
    served = serve(data, dashboard=True)

    def dashboard():
        return child_of(served.process.pid, "judgewatch_dashboard.web")

    def is_up():
        try:
            return httpx.get(f"{served.dashboard}/_stcore/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    first = dashboard()
    first.kill()
    post(served, [span()])
    eventually(lambda: has_ended(first))
    second = eventually(dashboard)
    eventually(is_up, 300)
    assert "restarting" in served.log.read_text()
    served.kill()
    eventually(lambda: has_ended(second))
    assert not is_up()

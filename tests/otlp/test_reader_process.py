"""Requests are read in a process of their own, which must change nothing but the speed."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from benchmarks.fuzz.targets import one_by_one
from judgewatch.settings.schema import Settings
from judgewatch_ingest.otlp import reader_process
from judgewatch_ingest.otlp.decode import UndecodableError
from judgewatch_ingest.otlp.reader_process import ReaderLostError, ReaderProcess
from tests.adapters.sending import as_table, settings_from
from tests.support.commands import eventually, has_ended, reader_of
from tests.support.otlp import PROTOBUF, post, span, totals, traces

DEFAULTS = Settings()


def body_of(spans):
    return traces(spans).SerializeToString()


def rows(verdicts):
    return sorted(as_table(verdicts).to_pylist(), key=lambda row: row["verdict_id"])


@pytest.fixture
def reader(monkeypatch):
    """One that has started, and can no longer read in this process."""
    with closing(ReaderProcess()) as started:
        eventually(lambda: started.is_ready)
        monkeypatch.setattr(reader_process, "read_body", None)
        yield started


def test_each_of_many_threads_gets_the_reading_of_its_own_request(reader):
    def check(number):
        spans = [span(monitor=f"m{number}") for _ in range([0, 1, 5, 200, 3000][number % 5])]
        body = body_of(
            [*spans, *[span(monitor=None), span(monitor="odd one", score=1)][: number % 3]]
        )
        verdicts, batch = reader.read("traces", body, "protobuf", DEFAULTS)
        expected, plain = one_by_one("traces", body, DEFAULTS)
        assert rows(verdicts) == rows(expected)
        assert batch.notices == plain.notices

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(check, range(30)))


def test_it_follows_the_settings(reader):
    mapped = settings_from('monitors.mine.source = { label = "my.result" }')
    body = body_of([span(None, None, **{"my.result": "block"})])
    for settings, found in ((DEFAULTS, []), (mapped, ["mine"]), (mapped, ["mine"]), (DEFAULTS, [])):
        verdicts, _ = reader.read("traces", body, "protobuf", settings)
        assert [row["monitor"] for row in rows(verdicts)] == found


def test_a_damaged_request_is_refused_and_the_next_is_read(reader):
    body = body_of([span()])
    with pytest.raises(UndecodableError, match="whole"):
        reader.read("traces", body[:-3], "protobuf", DEFAULTS)
    assert len(rows(reader.read("traces", body, "protobuf", DEFAULTS)[0])) == 1


def test_requests_under_way_hear_that_it_died(reader):
    child = reader_of(os.getpid())
    child.suspend()
    large = body_of([span(content="x" * 2**21)])  # More than its pipe holds.
    with ThreadPoolExecutor(3) as pool:
        reads = [pool.submit(reader.read, "traces", large, "protobuf", DEFAULTS) for _ in range(3)]
        eventually(lambda: all(read.running() for read in reads))
        with pytest.raises(TimeoutError):
            reads[0].result(1)
        child.kill()
        assert {type(read.exception(30)) for read in reads} == {ReaderLostError}


def test_a_server_loses_nothing_when_its_reader_is_killed(data, serve):
    served = serve(data)
    first, body = reader_of(served.process.pid), body_of([span() for _ in range(10)])
    first.kill()

    def is_acknowledged():
        status = served.http.post("/v1/traces", content=body, headers=PROTOBUF).status_code
        assert status in (200, 503)
        return status == 200

    second = eventually(lambda: is_acknowledged() and reader_of(served.process.pid))
    assert second.pid != first.pid
    assert totals(served) == {"safety": (10, 0, 0, 0)}
    assert "reader process ended" in served.log.read_text()
    served.kill()
    eventually(lambda: has_ended(second))


def test_it_outlasts_the_signal_that_a_service_manager_sends_to_every_process(reader):
    child = reader_of(os.getpid())
    child.send_signal(signal.SIGTERM)
    with pytest.raises(psutil.TimeoutExpired):
        child.wait(0.5)
    assert len(rows(reader.read("traces", body_of([span()]), "protobuf", DEFAULTS)[0])) == 1


def test_small_and_large_requests_share_commits(data, serve):
    served = serve(data)
    sizes = [1, 6, 300, 9, 5, 150] * 5
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda n: post(served, [span(monitor=f"m{n}") for _ in range(n)]), sizes))
    assert totals(served) == {f"m{n}": (5 * n, 0, 0, 0) for n in sizes}

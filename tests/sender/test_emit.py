"""`emit` in a service's own process, against a real server.

tests/product/check_sender.py runs these again, with only the sender and its oldest SDK installed.
"""

import re
import socket
import subprocess
import sys
from textwrap import dedent

import pytest

from tests.sender.services import TRACER, Relay, Service
from tests.support.commands import Served


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("emit") / "data") as server:
        yield server


@pytest.fixture
def service(served, tmp_path):
    return Service(sys.executable, served, tmp_path)


@pytest.fixture
def nowhere():
    """An address that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def logged_drops(done, reason):
    return sum(map(int, re.findall(rf"dropped (\d+) verdict\(s\): {reason}", done.stderr)))


def test_one_line_records_a_verdict_with_its_details(service, served):
    service(
        f"""
        emit.configure("{served.url}/", service="shop", environment="prod")
        emit.verdict("one-line", "deny", category={{"pii"}}, score=1, item_id=7, enforced=False,
                     content="reply", user_input="question", judge_version="v2", stage="output",
                     cost_usd=0.002, dimensions={{"tenant": 7, "beta": True, "plan": None}})
        """,
    )
    (row,) = served.api("verdicts", monitor="one-line")
    expected = {
        "decision": "block",
        "outcome": "deny",
        "categories": ["pii"],
        "score": 1.0,
        "item_id": "7",
        "enforced": False,
        "content": "reply",
        "user_input": "question",
        "judge_version": "v2",
        "stage": "output",
        "service": "shop",
        "environment": "prod",
        "cost_usd": 0.002,
        "dimensions": {"beta": "true", "tenant": "7"},
    }
    assert {key: row[key] for key in expected} == expected


def test_a_burst_of_like_verdicts_loses_none(service, served):
    service('for _ in range(5000): emit.verdict("burst", "allow")')
    assert served.api("rates", monitor="burst")[0]["allowed"] == 5000


def test_judging_times_the_call_and_records_its_exception(service, served):
    done = service(
        """
        import time
        with emit.judging("timed", item_id="fine") as call:
            time.sleep(0.05)
            call.verdict("allow", score=0.1)
        with emit.judging("timed", item_id="silent"):
            pass
        for item, ruling in (("crash", None), ("enforced", "block")):
            try:
                with emit.judging("timed", item_id=item) as call:
                    if ruling:
                        call.verdict(ruling)
                    raise TimeoutError("too slow")
            except TimeoutError:
                print("raised")
        """,
    )
    assert done.stdout.split() == ["raised", "raised"]
    rows = {row["item_id"]: row for row in served.api("verdicts", monitor="timed")}
    assert {item: row["decision"] for item, row in rows.items()} == {
        "fine": "allow",
        "silent": "undecided",
        "crash": "error",
        "enforced": "block",
    }
    assert rows["fine"]["latency_ms"] >= 50
    assert (rows["crash"]["error_type"], rows["crash"]["explanation"]) == (
        "TimeoutError",
        "too slow",
    )


def test_bad_arguments_never_raise_and_the_verdict_is_kept(service, served):
    done = service(
        """
        class Hostile:
            def __str__(self):
                raise RuntimeError
        emit.verdict(Hostile())
        emit.verdict("careless", "block", score="high", catgory="x", explanation=Hostile(),
                     content="a\\ud800")
        emit.flush()
        """,
    )
    assert "catgory" in done.stderr
    (row,) = served.api("verdicts", monitor="careless")
    assert (row["decision"], row["score"], row["content"]) == ("block", None, "a?")


def test_a_service_with_only_a_tracer_sends_through_it(service, served):
    done = service(
        TRACER,
        """
        set_up_tracing()
        with trace.get_tracer("app").start_as_current_span("chat") as chat:
            emit.verdict("traced-1", "allow")
            emit.verdict("traced-2", "block")
        print(f"{chat.get_span_context().span_id:016x}")
        """,
    )
    rows = served.api("verdicts", search=done.stdout.strip())
    assert {(row["monitor"], row["item_id"]) for row in rows} == {
        (monitor, done.stdout.strip()) for monitor in ("traced-1", "traced-2")
    }


def test_importing_it_loads_nothing_but_opentelemetry(service):
    code = """
        import sys
        before = set(sys.modules)
        from judgewatch import emit
        print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    loaded = subprocess.check_output([service.python, "-c", dedent(code)], text=True).split()
    assert set(loaded) - {"typing_extensions", "importlib_metadata", "zipp"} == {
        "judgewatch",
        "opentelemetry",
    }


WORKERS = """
    import multiprocessing, threading
    from concurrent.futures import ProcessPoolExecutor

    def judge(_=None):
        for _ in range(10):
            emit.verdict(MONITOR, "allow")

    def judge_on_a_thread(_):
        (thread := threading.Thread(target=judge)).start()
        thread.join()

    def run_workers(method):
        processes = multiprocessing.get_context(method)
        judge()  # Still queued when the first worker starts.
        (worker := processes.Process(target=judge)).start()
        worker.join()
        with ProcessPoolExecutor(1, processes) as executor:
            list(executor.map(judge, range(2)))
        for task in (judge, judge_on_a_thread):
            with processes.Pool(1) as pool:  # Leaving it terminates the workers.
                pool.map(task, range(2))
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_send_all_to_the_address_that_their_parent_configured(service, method, nowhere):
    done = service(
        WORKERS,
        f"""
        if __name__ == "__main__":
            emit.configure(URL, service="batch")
            run_workers({method!r})
        """,
        OTEL_EXPORTER_OTLP_ENDPOINT=nowhere,
    )
    assert (service.allowed(), done.stderr) == (80, "")
    assert {row["service"] for row in service.rows()} == {"batch"}


def test_a_fork_during_an_export_over_grpc_loses_nothing(service, served):
    done = service(
        """
        import multiprocessing, time
        processes = multiprocessing.get_context("fork")
        for step in range(8):
            emit.verdict(MONITOR, "allow")
            time.sleep(emit._GATHER_SECONDS + step / 500)
            (worker := processes.Process(target=emit.verdict, args=[MONITOR, "allow"])).start()
            worker.join(60)
            worker.kill()
            emit.flush()
        """,
        OTEL_EXPORTER_OTLP_PROTOCOL="grpc",
        OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{served.grpc}",
    )
    assert service.allowed() == 16, done.stderr


def test_workers_flush_the_applications_provider(service):
    service(TRACER, WORKERS, "set_up_tracing(); run_workers('fork')")
    assert service.allowed() == 80


def test_a_worker_that_is_stuck_outside_python_can_still_be_terminated(service):
    service("""
        import ctypes, multiprocessing, time
        def judge(ready):
            emit.verdict(MONITOR, "allow")
            lock, libc = ctypes.create_string_buffer(64), ctypes.CDLL(None)
            libc.pthread_mutex_lock(lock)
            ready.set()
            libc.pthread_mutex_lock(lock)
        processes = multiprocessing.get_context("fork")
        worker = processes.Process(target=judge, args=[ready := processes.Event()], daemon=True)
        worker.start()
        ready.wait()
        time.sleep(0.05)
        worker.terminate()
        worker.join(60)
        is_stuck = worker.is_alive()
        worker.kill()
        assert not is_stuck
    """)
    assert service.allowed() == 1


def test_threads_that_outlive_a_workers_target_lose_none(service):
    done = service("""
        import multiprocessing, threading
        def judge():
            threading.main_thread().join()
            for _ in range(5):
                emit.verdict(MONITOR, "allow")
        def start_judges():
            for _ in range(3):
                threading.Thread(target=judge).start()
        emit.configure(URL)
        multiprocessing.get_context("fork").Process(target=start_judges).start()
    """)
    assert service.allowed() == 15, done.stderr


def test_a_verdict_from_a_later_exit_handler_is_sent(service):
    service("""
        import atexit
        atexit.register(emit.verdict, MONITOR, "allow")
        emit.verdict(MONITOR, "allow")
    """)
    assert service.allowed() == 2


def test_the_services_own_resource_is_kept_and_given_names_win(service, nowhere):
    service(
        TRACER,
        """
        emit.configure(URL)
        set_up_tracing()
        emit.verdict(MONITOR, "allow")
        emit.configure(URL, environment="canary")
        emit.verdict(MONITOR, "allow")
        """,
        OTEL_EXPORTER_OTLP_ENDPOINT=nowhere,
    )
    found = {(row["service"], row["environment"]) for row in service.rows()}
    assert found == {("shop", "prod"), ("shop", "canary")}


def test_the_applications_headers_go_only_to_the_environments_address(service, served):
    with Relay(served) as vendor, Relay(served) as tokenless, Relay(served) as ours:
        service(
            f"""
            emit.verdict(MONITOR, "allow")
            emit.configure("{tokenless.url}")
            emit.verdict(MONITOR, "allow")
            emit.configure("{ours.url}", token="ours")
            emit.verdict(MONITOR, "allow")
            """,
            OTEL_EXPORTER_OTLP_ENDPOINT=vendor.url,
            OTEL_EXPORTER_OTLP_HEADERS="x-key=secret,authorization=secret,user-agent=secret",
        )
    assert service.allowed() == 3
    assert vendor.seen[0]["x-key"] == "secret"
    assert "secret" not in str(tokenless.seen + ours.seen)
    assert ours.seen[0]["authorization"] == "Bearer ours"


def test_the_protocol_is_followed_except_for_a_configured_address(service, served):
    done = service(
        """
        emit.verdict(MONITOR, "allow")
        emit.configure(URL)
        emit.verdict(MONITOR, "allow")
        """,
        OTEL_EXPORTER_OTLP_PROTOCOL="grpc",
        OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{served.grpc}",
    )
    assert service.allowed() == 2, done.stderr


@pytest.mark.parametrize("ending", ["", "provider.shutdown()"])
def test_trace_sampling_and_a_burst_thin_nothing(service, ending):
    service(
        TRACER,
        """
        provider = set_up_tracing()
        for _ in range(5000):
            with trace.get_tracer("app").start_as_current_span("chat"):
                emit.verdict(MONITOR, "allow")
        """,
        ending,
        OTEL_TRACES_SAMPLER="parentbased_traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0.1",
    )
    assert service.allowed() == 5000


def test_a_verdict_that_is_always_kept_does_not_carry_its_traces_weight(service, served):
    service(
        TRACER,
        """
        from opentelemetry.propagate import extract
        set_up_tracing()
        caller = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "tracestate": "ot=th:e"}
        with trace.get_tracer("app").start_as_current_span("chat", extract(caller)):
            emit.verdict(MONITOR, "allow")
        """,
    )
    assert [row["trace_id"] for row in service.rows()] == ["a" * 32]
    assert service.monitor not in {one["subject"] for one in served.api("health")["counted"]}


def test_what_a_wrapped_tracer_samples_away_is_reported(service):
    done = service(
        """
        import types
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        class Wrapped(TracerProvider):
            def get_tracer(self, name):
                return types.SimpleNamespace(start_span=super().get_tracer(name).start_span)
        (provider := Wrapped()).add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
        unsampled = trace.NonRecordingSpan(trace.SpanContext(1, 1, is_remote=True))
        emit.verdict(MONITOR, "allow")
        with trace.use_span(unsampled):
            for _ in range(9):
                emit.verdict(MONITOR, "allow")
        """,
        OTEL_SERVICE_NAME=service.monitor,
    )
    assert (service.allowed(), logged_drops(done, "trace sampling")) == (1, 9)
    assert service.reported() == {"trace sampling": 9}


def test_an_outage_loses_only_what_overflows_and_that_is_reported(service, served, tmp_path):
    back = tmp_path / "back"
    # As from a proxy with no backend. The exporter would spend seconds retrying a 503.
    with Relay(served, lambda _: None if back.exists() else 404) as relay:
        done = service(
            f"""
            emit.configure("{relay.url}", service=MONITOR)
            emit.verdict(MONITOR, "allow")
            emit.flush()
            for _ in range(79):
                emit.verdict(MONITOR, "allow", content="x" * 2**20)
            open("{back}", "w").close()
            emit.flush()
            """,
        )
    assert (service.allowed(), logged_drops(done, "queue full")) == (64, 16)
    assert service.reported() == {"queue full": 16}


def test_a_batch_that_is_always_refused_blocks_no_other(service, served):
    with Relay(served, lambda body: 400 if b"poison" in body else None) as relay:
        done = service(f"""
            emit.configure("{relay.url}", service=MONITOR)
            emit.verdict(MONITOR, "allow", content="poison")
            emit.flush()
            for _ in range(7):
                emit.verdict(MONITOR, "allow")
                emit.flush()
                emit.flush()
        """)
    assert (service.allowed(), logged_drops(done, "refused")) == (7, 1)
    assert service.reported() == {"refused by the server": 1}


def test_a_server_that_is_down_at_exit_is_logged_with_the_count(service, nowhere):
    done = service(
        'for _ in range(2000): emit.verdict(MONITOR, "allow")',
        OTEL_EXPORTER_OTLP_ENDPOINT=nowhere,
        OTEL_EXPORTER_OTLP_TIMEOUT="0.5",
    )
    assert logged_drops(done, "not delivered before exit") == 2000

"""Installs judgewatch-sender as services do. Slow, so `make check-install` runs it."""

import socket
import subprocess
import tomllib

import httpx
import pytest

from tests.product.installing import CHECKOUT, new_python, pip, wheel
from tests.sender.services import Service
from tests.sender.test_emit import *  # noqa: F403  They run here too, on the oldest SDK.

SENDER = CHECKOUT / "sender"
HOSTS = ("gunicorn", "uvicorn", "opentelemetry-distro", "opentelemetry-exporter-otlp-proto-grpc")


def oldest_allowed():
    needs = tomllib.loads((SENDER / "pyproject.toml").read_text())["project"]["dependencies"]
    return [need.replace(">=", "==") for need in needs]


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    python = new_python(folder := tmp_path_factory.mktemp("oldest"))
    pip(python, "install", wheel(SENDER, folder), *oldest_allowed(), *HOSTS)
    return python


@pytest.fixture
def service(oldest, served, tmp_path):
    return Service(oldest, served, tmp_path)


def test_from_a_git_url_it_is_small_and_works_on_the_newest_sdk(served, tmp_path):
    python = new_python(tmp_path)
    pip(python, "install", f"git+{CHECKOUT.as_uri()}#subdirectory=sender")
    assert 0 < len(list(tmp_path.glob("venv/lib/*/site-packages/*.dist-info"))) <= 20

    service = Service(python, served, tmp_path)
    service('emit.verdict(MONITOR, "allow")')
    assert service.allowed() == 1
    done = service('emit.verdict(MONITOR, "allow")', OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
    assert "pip install opentelemetry-exporter-otlp-proto-grpc" in done.stderr
    assert "dropped 1 verdict" in done.stderr

    pip(python, "install", *HOSTS)
    service = Service(python, served, tmp_path)
    test_opentelemetry_instrument_loses_none(service, served, "otlp", "none")


@pytest.mark.parametrize(("traces", "logs"), [("otlp", "none"), ("none", "none"), ("otlp", "otlp")])
def test_opentelemetry_instrument_loses_none(service, served, traces, logs):
    service(
        'for _ in range(3000): emit.verdict(MONITOR, "allow")',
        under=[service.python.with_name("opentelemetry-instrument")],
        OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{served.grpc}",
        OTEL_SERVICE_NAME="shop",
        OTEL_TRACES_EXPORTER=traces,
        OTEL_LOGS_EXPORTER=logs,
        OTEL_METRICS_EXPORTER="none",
        OTEL_TRACES_SAMPLER="traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0.1",
    )
    assert service.allowed() == 3000
    assert {row["service"] for row in service.rows()} == {"shop"}


@pytest.mark.parametrize(
    "flags",
    [
        "service:wsgi --max-requests=8",
        "service:wsgi --preload",
        "service:asgi --worker-class=uvicorn.workers.UvicornWorker --preload",
    ],
)
def test_gunicorn_loses_none(service, flags):
    service.write("""
        emit._GATHER_SECONDS = 600  # So that only the flush at the end sends anything.
        emit.configure(URL)
        async def asgi(scope, receive, send):
            assert scope["type"] == "http"
            emit.verdict(MONITOR, "allow")
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body"})
        def wsgi(environ, start_response):
            emit.verdict(MONITOR, "allow")
            start_response("200 OK", [])
            return [b""]
    """)
    with socket.create_server(("127.0.0.1", 0)) as port:
        options = [f"--bind=fd://{port.fileno()}", "--workers=2"]
        with subprocess.Popen(
            [service.python.with_name("gunicorn"), *options, *flags.split()],
            cwd=service.folder,
            env=service.env,
            pass_fds=[port.fileno()],
        ) as gunicorn:
            try:
                url = f"http://127.0.0.1:{port.getsockname()[1]}"
                with httpx.Client(timeout=60, trust_env=False) as client:
                    for _ in range(30):
                        client.get(url).raise_for_status()
            finally:
                gunicorn.terminate()
    assert service.allowed() == 30

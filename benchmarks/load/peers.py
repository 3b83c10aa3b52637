"""The same requests into Arize Phoenix, MLflow and judgewatch, each with its default store.

Run as `python -m benchmarks.load.peers [--environments DIR]`. It installs each peer from PyPI.
The peers store whole spans; judgewatch stores only their verdicts.
"""

import argparse
import os
import signal
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.load.batches import RECORDS, requests
from benchmarks.load.senders import over_http, send_all
from benchmarks.load.server import stored
from judgewatch_ingest.server.ports import free_port
from tests.support.commands import Served, eventually

BATCHES = 10
_HEADERS = {"x-mlflow-experiment-id": "0"}
# Phoenix does not start with the newest releases of these.
_PINS = {"arize-phoenix": ("opentelemetry-sdk<1.44", "setuptools<80")}
_OFFLINE = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
}


@dataclass(frozen=True)
class Running:
    """A server, which is killed with SIGKILL when its block ends."""

    url: str
    readable: Callable[[], int]


Start = Callable[[Path], AbstractContextManager[Running]]


def installed(parent: Path, package: str) -> tuple[Path, str]:
    """A scratch environment's programs, and the package's version."""
    python = parent.resolve() / package / "bin/python"
    if not (finished := parent / package / ".installed").exists():
        wanted = (package, *_PINS.get(package, ()))
        subprocess.run([sys.executable, "-m", "venv", parent / package], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "uv"], check=True)
        # Pip backtracks through Phoenix's requirements for many minutes.
        subprocess.run([python, "-m", "uv", "pip", "install", "--quiet", *wanted], check=True)
        finished.touch()
    asking = f"import importlib.metadata as m; print(m.version({package!r}))"
    return python.parent, subprocess.check_output([python, "-c", asking], text=True).strip()


@contextmanager
def _peer(command: list[object], port: int, health: str, database: Path) -> Iterator[Running]:
    url = f"http://127.0.0.1:{port}"
    phoenix = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_GRPC_PORT": str(free_port("127.0.0.1", 0, "")),
        "PHOENIX_WORKING_DIR": str(database.parent),
    }

    def is_up() -> bool:
        if process.poll() is not None:
            raise SystemExit(f"{command[0]} ended:\n{log.read_text()[-2000:]}")
        with suppress(httpx.TransportError):
            return httpx.get(url + health, trust_env=False).is_success
        return False

    def readable() -> int:
        with closing(sqlite3.connect(f"file:{database}?mode=ro", 60, uri=True)) as connection:
            return int(connection.execute("SELECT count(*) FROM spans").fetchone()[0])

    with (log := database.with_name("log")).open("w") as file:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=database.parent,
            env=os.environ | _OFFLINE | phoenix,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        eventually(is_up, 300)
        time.sleep(20)  # Their workers go on starting for a while.
        yield Running(url, readable)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def phoenix(programs: Path, folder: Path) -> AbstractContextManager[Running]:
    port = free_port("127.0.0.1", 0, "")
    return _peer([programs / "phoenix", "serve"], port, "/healthz", folder / "phoenix.db")


def mlflow(programs: Path, folder: Path) -> AbstractContextManager[Running]:
    port = free_port("127.0.0.1", 0, "")
    command = [programs / "mlflow", "server", "--host=127.0.0.1", f"--port={port}"]
    return _peer(command, port, "/health", folder / "mlflow.db")


@contextmanager
def judgewatch(folder: Path) -> Iterator[Running]:
    with Served(folder / "data") as server:
        yield Running(server.url, partial(stored, server))
        server.kill()


def measure(name: str, start: Start) -> None:
    """One sender, on a fresh store each time: SQLite takes one writer."""
    bodies, count = requests(BATCHES, 1), BATCHES * RECORDS
    with TemporaryDirectory() as folder, start(Path(folder)) as server:
        started = time.perf_counter()
        send_all(partial(over_http, server.url, _HEADERS), bodies, 1)
        eventually(lambda: server.readable() >= count, 600)
        rate = count / (time.perf_counter() - started)
    with TemporaryDirectory() as folder:
        with start(Path(folder)) as server:
            send_all(partial(over_http, server.url, _HEADERS), bodies, 1)
        with start(Path(folder)) as server:
            kept = server.readable()
    print(f"{name}: {rate:,.0f} readable a second; {kept:,} of {count:,} survive kill -9")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environments", type=Path, default=Path("build/peers"))
    parent = parser.parse_args().environments
    measure("judgewatch", judgewatch)
    for package, start in (("arize-phoenix", phoenix), ("mlflow", mlflow)):
        programs, version = installed(parent, package)
        measure(f"{package} {version}", partial(start, programs))


if __name__ == "__main__":
    main()

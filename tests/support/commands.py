"""Runs commands, and real servers on free loopback ports."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
from click.testing import CliRunner

from judgewatch.cli.main import main

PROGRAM = (sys.executable, "-m", "judgewatch")
ANY_OTLP_PORTS = ("--otlp-http-port=0", "--otlp-grpc-port=0")
ANY_PORTS = ("--port=0", *ANY_OTLP_PORTS)


def run(*arguments, expect=0):
    """Run a command in this process. The result has `stdout` and `stderr`."""
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result


def run_json(*arguments, expect=0):
    return json.loads(run(*arguments, "--json", expect=expect).stdout)


def eventually(check, seconds=60):
    """Wait until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} seconds"
        time.sleep(0.1)
    return value


def child_of(pid, module):
    """The live child process that runs a module, if there is one."""
    for child in psutil.Process(pid).children():
        with suppress(psutil.Error):
            if module in child.cmdline():
                return child
    return None


def reader_of(pid):
    return child_of(pid, "judgewatch_ingest.otlp.reader_child")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Served:
    """`judgewatch serve` as a process, with `url` (OTLP and API), `grpc` and `dashboard`."""

    def __init__(self, data, *flags, dashboard=False, env=None, command="serve", program=PROGRAM):
        self.data = data
        self.log = data.parent / f"{data.name}-{time.monotonic_ns()}.log"
        if command == "receive":
            flags = (*ANY_OTLP_PORTS, *flags)
        else:
            flags = (*ANY_PORTS, *flags, *([] if dashboard else ["--no-dashboard"]))
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, command, f"--data={data}", *flags],
                env=os.environ | (env or {}),
                stdout=log,
                stderr=log,
            )
        try:
            eventually(self._is_running, 300)
        except BaseException:
            self.kill()
            raise
        found = dict(re.findall(r"^(\S+) +(\S+)", self.log.read_text(), re.MULTILINE))
        self.url, self.grpc = found["OTLP/HTTP"], found["OTLP/gRPC"]
        self.dashboard = found.get("Dashboard")
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def _is_running(self):
        assert self.process.poll() is None, self.log.read_text()
        return "is running" in self.log.read_text()

    def api(self, route, **parameters):
        response = self.http.get(f"/api/v1/{route}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.kill()


@pytest.fixture
def serve():
    """`serve(data, dashboard=True)` starts a server that ends with the test."""
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(Served(*args, **kwargs))

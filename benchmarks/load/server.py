"""A real `judgewatch serve` for a benchmark."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.support.commands import Served, eventually, reader_of


@contextmanager
def served(store: Path | None = None, *, dashboard: bool = False) -> Iterator[Served]:
    """Serve a copy of a data folder, or an empty one, once the server has settled."""
    with TemporaryDirectory(prefix="judgewatch-bench-") as temporary:
        data = Path(temporary, "data")
        if store:
            shutil.copytree(store, data)
        with Served(data, dashboard=dashboard) as server:
            settle(server)
            yield server


def settle(server: Served, *helpers: subprocess.Popen[bytes]) -> None:
    """Wait until the server, and the processes that work for it, have done their first work."""
    processes = [psutil.Process(one.pid) for one in (server.process, *helpers)]

    def is_idle() -> bool:
        for process in processes:
            process.cpu_percent()
        time.sleep(2)
        return all(process.cpu_percent() < 10 for process in processes)

    eventually(is_idle, 1800)


def stored(server: Served) -> int:
    totals = (row for row in server.api("rates") if row["category"] is None)
    return sum(row["allowed"] + row["blocked"] + row["errors"] + row["undecided"] for row in totals)


def peak_memory(server: Served) -> int:
    """The most bytes that the server and its reader have each held, as Linux counts them."""
    pids = server.process.pid, reader_of(server.process.pid).pid
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(1024 * int(status.partition("VmHWM:")[2].split()[0]) for status in statuses)

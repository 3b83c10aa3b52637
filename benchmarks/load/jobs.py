"""The longest wait for an acknowledgement while the server does a long job.

Run as `python -m benchmarks.load.jobs [--verdicts N] [--stores DIR]`. Two senders go on sending
verdicts with 4 KB of text, about 1,000 a second together, while each job runs as a command.
"""

import argparse
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from benchmarks.load.large_store import large_store, stores_option
from benchmarks.load.senders import over_http
from benchmarks.load.server import peak_memory, served, settle
from benchmarks.load.targets import at_most
from benchmarks.load.text import traffic
from judgewatch.model.calendar import now
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.tables import verdicts
from tests.support.commands import PROGRAM, Served, eventually

_SENDERS, _PAUSE_SECONDS, _IMPORTED = 2, 0.2, 300_000


def beside_senders(server: Served, bodies: Iterator[bytes], job: Callable[[], object]) -> str:
    stop = threading.Event()

    def send_on() -> list[tuple[float, bool]]:
        answers = []
        with over_http(server.url, {"Content-Encoding": "gzip"}, "/v1/logs") as send:
            while not stop.wait(_PAUSE_SECONDS):
                began = time.perf_counter()
                is_taken = send(next(bodies))
                answers.append((time.perf_counter() - began, is_taken))
        return answers

    with ThreadPoolExecutor(_SENDERS) as pool:
        senders, began = [pool.submit(send_on) for _ in range(_SENDERS)], time.perf_counter()
        try:
            job()
        finally:
            seconds = time.perf_counter() - began
            time.sleep(2 * _PAUSE_SECONDS)
            stop.set()
        waits, taken = zip(*(one for sender in senders for one in sender.result()), strict=True)
    refused = taken.count(False)
    return (
        f"took {seconds:.0f} s; longest wait {max(waits):.2f} s ({at_most(max(waits), 2)});"
        f" {refused} of {len(taken)} refused ({at_most(refused, 0)})"
    )


def jobs(server: Served, scratch: Path) -> dict[str, Callable[[], object]]:
    def command(*words: object) -> None:
        line = [*PROGRAM, *map(str, words), f"--data={server.data}"]
        if (done := subprocess.run(line, capture_output=True, text=True)).returncode:
            sys.exit(done.stderr)

    def import_() -> None:
        """The start of the export, as other monitors' verdicts."""
        rows = next(pq.ParquetFile(scratch / "all.parquet").iter_batches(_IMPORTED))
        kept = ["time", "decision", "score", "item_id", "content", "explanation"]
        with pq.ParquetWriter(scratch / "new.parquet", rows.select(kept).schema) as writer:
            writer.write_batch(rows.select(kept))
        command("import", "verdicts", scratch / "new.parquet", "--monitor=imported")

    def forget() -> None:
        until = (now() - timedelta(days=1)).isoformat()
        command("forget", server.api("verdicts", until=until, limit=1)[0]["item_id"])

    def retention() -> None:
        (server.data / "judgewatch.toml").write_text("[retention]\nverdict_days = 28\n")
        old = {"since": now() - timedelta(days=29, hours=1), "until": now() - timedelta(days=29)}
        period = {name: moment.isoformat() for name, moment in old.items()}
        before = len(server.api("verdicts", limit=500, **period))
        eventually(lambda: len(server.api("verdicts", limit=500, **period)) < before / 2, 3600)

    return {
        "export": lambda: command("export", "verdicts", "--out", scratch / "all.parquet"),
        "backup": lambda: command("backup", scratch / "backup.zip"),
        "import": import_,
        "undo": lambda: command("import", "undo", "1"),
        "forget": forget,
        "retention": retention,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, default=1_000_000)
    stores_option(parser)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = shutil.copytree(large_store(given.stores, given.verdicts), Path(scratch, "store"))
        with Workspace(Folder(folder)) as ws, ws.database.session() as session:
            # Retention spares what arrived today.
            session.execute(verdicts.update().values(received_at=verdicts.c.time))
        bodies = cycle(traffic(4000, 1, 10**9).bodies)
        with served(folder) as server:
            for name, job in jobs(server, Path(scratch)).items():
                print(f"{name}: {beside_senders(server, bodies, job)}", flush=True)
                settle(server)
            print(f"Peak memory of the server and its reader: {peak_memory(server) / 1e9:.2f} GB")


if __name__ == "__main__":
    main()

"""A cluster on loopback: moving, shipping, the delay until a verdict counts, and page times.

Run as `make bench ARGS=load.cluster`, or with CLUSTER_TOOLS set as in the Makefile:
`python -m benchmarks.load.cluster [--stores DIR] [--verdicts N ...]`.
"""

import argparse
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.load.batches import RECORDS, requests
from benchmarks.load.browsing import PAGES
from benchmarks.load.large_store import large_store, stores_option
from benchmarks.load.pages import visit_all
from benchmarks.load.senders import over_http, send_all
from benchmarks.load.server import peak_memory, settle
from benchmarks.load.targets import at_most
from judgewatch.cluster.collecting import collect_once
from judgewatch.cluster.forwarder import Forwarder
from judgewatch.cluster.joining import move_to_cluster
from judgewatch.model.calendar import now
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from tests.cluster.programs import Lakehouse, lakehouse
from tests.support.commands import Served, eventually
from tests.support.otlp import post, span

BURST, SENDERS = 1000, 32
STEADY_RATE, MARKERS = 2000, 12


def measure(house: Lakehouse, parent: Path, original: Path, verdicts: int) -> None:
    def folder(name: str) -> Folder:
        (path := parent / name).mkdir()
        (path / "judgewatch.toml").write_text(house.settings(f"bench_{verdicts}"))
        return Folder(path)

    server, east, west = map(folder, ("server", "east", "west"))
    started = time.perf_counter()
    moved = move_to_cluster(Folder(original), server, lambda *_: None).verdicts
    print(f"{moved:,} verdicts")
    print(f"  Moved and checked: {moved / (time.perf_counter() - started):,.0f}/s")
    ((size,),) = house.sql(
        'SELECT sum(file_size_in_bytes) FROM "verdicts$files"', f"bench_{verdicts}"
    )
    print(f"  In the lake: {size / moved:.0f} bytes a verdict")
    each_stage(house, server, east)
    with ExitStack() as stack:
        started = time.perf_counter()
        serving = stack.enter_context(Served(server.path, dashboard=True))
        receivers = [stack.enter_context(Served(f.path, command="receive")) for f in (east, west)]
        eventually(lambda: time.sleep(2) or serving.api("detection")["last_check"], 3600)
        print(f"  First check for incidents: {time.perf_counter() - started:.0f} s after the start")
        settle(serving, house.worker.process)
        with traffic(receivers, RECORDS / STEADY_RATE):
            delays = [delay(serving, receivers[n % 2], f"marker-{n}") for n in range(MARKERS)]
        print(
            f"  Visible, at {STEADY_RATE:,}/s: median {median(delays):.1f} s,"
            f" longest {max(delays):.1f} s ({at_most(max(delays), 30)})"
        )
        with traffic(receivers, 5):
            times = visit_all(serving.dashboard)
        for title in PAGES:
            warm, cold = times.warm[title], times.cold[title]
            print(f"  {title:16}cold {cold:6.2f} s, warm {warm:5.2f} s ({at_most(warm, 3)})")
        print(f"  The server's peak memory: {peak_memory(serving) / 1e9:.2f} GB")


def each_stage(house: Lakehouse, server: Folder, receiver: Folder) -> None:
    """One after the other, since on separate machines they would not share these cores."""
    bodies, total = requests(BURST, 1), BURST * RECORDS
    with house.postgres.stopped(), Served(receiver.path, command="receive") as running:
        seconds = send_all(partial(over_http, running.url), bodies, SENDERS).seconds
    print(f"  One receiver acknowledges {total / seconds:,.0f}/s")
    started = time.perf_counter()
    with closing(Forwarder(receiver, "east")) as forwarder:
        eventually(lambda: forwarder.shipped_rows == total, 600)
        print(f"  One receiver ships {total / (time.perf_counter() - started):,.0f}/s")
    with Workspace(server) as ws:
        started = time.perf_counter()
        while collect_once(ws, ws.cluster):
            pass
        print(f"  The server counts {total / (time.perf_counter() - started):,.0f}/s")


@contextmanager
def traffic(receivers: list[Served], seconds: float) -> Iterator[None]:
    """A request every so many seconds, to each receiver in turn."""
    stop = threading.Event()

    def send() -> None:
        started = time.monotonic()
        for number in count(1):
            with over_http(receivers[number % len(receivers)].url) as deliver:
                deliver(requests(1, time.time_ns())[0])
            if stop.wait(max(started + number * seconds - time.monotonic(), 0)):
                return

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def delay(server: Served, receiver: Served, monitor: str) -> float:
    """From a verdict's acknowledgement until the server's rates count it."""
    post(receiver, [span(monitor=monitor, at=now())])
    started = time.perf_counter()
    eventually(lambda: time.sleep(0.4) or server.api("rates", monitor=monitor), 600)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, nargs="+", default=[10_000_000])
    stores_option(parser)
    given = parser.parse_args()
    with lakehouse(os.environ["CLUSTER_TOOLS"], ["-Xmx4G"]) as house:
        for verdicts in given.verdicts:
            with TemporaryDirectory(prefix="judgewatch-bench-") as parent:
                measure(house, Path(parent), large_store(given.stores, verdicts), verdicts)


if __name__ == "__main__":
    main()

"""Page times on a large store, beside a bare Streamlit app that draws the same charts.

Run as `python -m benchmarks.load.pages [--stores DIR] [--verdicts N ...]`.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx

from benchmarks.load.batches import requests
from benchmarks.load.browsing import PAGES, charts_on, open_page, time_view
from benchmarks.load.large_store import large_store, stores_option
from benchmarks.load.senders import over_http
from benchmarks.load.server import peak_memory, served
from benchmarks.load.targets import at_most
from judgewatch_dashboard.parts.memory import KEPT_SECONDS
from judgewatch_ingest.server.ports import free_port
from tests.support.commands import eventually

WARM_ROUNDS, LATER_ROUNDS = 5, 3


@dataclass(frozen=True)
class Times:
    cold: dict[str, float]  # The first visit since the server started.
    warm: dict[str, float]
    later: dict[str, float]  # Once the dashboard has forgotten its answers.
    charts: dict[str, list[str]]


def visit_all(dashboard: str, server: str | None = None) -> Times:
    """Verdicts arrive before each round but the first, as they do on a live server."""
    with open_page(f"{dashboard}/verdicts") as page:
        cold, charts = {}, {}
        for title in PAGES:
            cold[title], charts[title] = time_view(page, title), charts_on(page)

        def timed_round(seed: int, pause: float = 0) -> dict[str, float]:
            if server:
                with over_http(server) as send:
                    send(requests(1, seed)[0])
                page.wait_for_timeout(1000 * pause)
            return {title: time_view(page, title) for title in PAGES}

        warm = [timed_round(seed) for seed in range(WARM_ROUNDS)]
        later = [timed_round(WARM_ROUNDS + n, KEPT_SECONDS + 1) for n in range(LATER_ROUNDS)]
    return Times(cold, _medians(warm), _medians(later), charts)


def _medians(rounds: list[dict[str, float]]) -> dict[str, float]:
    return {title: median(one[title] for one in rounds) for title in PAGES}


@contextmanager
def bare_app(charts: dict[str, list[str]]) -> Iterator[str]:
    port = free_port("127.0.0.1", 0, "")
    url = f"http://127.0.0.1:{port}"

    def is_up() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/_stcore/health", trust_env=False).is_success
        return False

    with TemporaryDirectory() as folder:
        (saved := Path(folder, "charts.json")).write_text(json.dumps(charts))
        command = [
            *(sys.executable, "-m", "streamlit", "run", Path(__file__).with_name("bare_app.py")),
            *(f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"),
            *("--browser.gatherUsageStats=false", "--server.fileWatcherType=none", "--", saved),
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                eventually(is_up)
                yield url
            finally:
                process.kill()


def print_beside_bare(ours: Times) -> None:
    with bare_app(ours.charts) as url:
        bare = visit_all(url)
    for title in PAGES:
        for name, own, floor, target in (
            ("warm", ours.warm[title], bare.warm[title], 2),
            ("later", ours.later[title], bare.warm[title], 5),
            ("cold", ours.cold[title], bare.cold[title], 5),
        ):
            ratio = own / floor
            print(
                f"  {title:16}{name:5} {own:6.2f} s, bare {floor:.2f} s with"
                f" {len(ours.charts[title])} charts: {ratio:.1f}× ({at_most(ratio, target)})"
            )


def print_beside_smaller(ours: Times, smaller: Times) -> None:
    for title in PAGES:
        for name, own, before in (
            ("warm", ours.warm[title], smaller.warm[title]),
            ("later", ours.later[title], smaller.later[title]),
            ("cold", ours.cold[title], smaller.cold[title]),
        ):
            ratio = own / before
            print(
                f"  {title:16}{name:5} {own:6.2f} s: {ratio:.1f}× the first ({at_most(ratio, 2)})"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, nargs="+", default=[10_000_000, 100_000_000])
    stores_option(parser)
    given, first = parser.parse_args(), None
    for verdicts in given.verdicts:
        store = large_store(given.stores, verdicts)
        size = sum(file.stat().st_size for file in store.iterdir()) / verdicts
        with served(store, dashboard=True) as server:
            times = visit_all(server.dashboard, server.url)
            memory = peak_memory(server) / 1e9
        print(f"{verdicts:,} verdicts")
        print(f"  Disk: {size:.0f} bytes a verdict ({at_most(size, 120)})")
        print(f"  The server's peak memory: {memory:.2f} GB ({at_most(memory, 2)})")
        if first:
            print_beside_smaller(times, first)
        else:
            print_beside_bare(first := times)


if __name__ == "__main__":
    main()

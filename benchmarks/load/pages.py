"""Page times on a large store, beside a bare Streamlit app that draws the same charts.

Run as `python -m benchmarks.load.pages [--stores DIR] [--verdicts N ...]`; `--help` lists the
options for a shorter run.
"""

import argparse
import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
from playwright.sync_api import Page

from benchmarks.load.batches import requests
from benchmarks.load.browsing import PAGES, charts_on, open_page, page_in, time_view
from benchmarks.load.large_store import large_store, stores_option
from benchmarks.load.senders import over_http
from benchmarks.load.server import peak_memory, served
from benchmarks.load.targets import at_most
from judgewatch_ingest.server.ports import free_port
from tests.support.commands import eventually

ROUNDS = 5
_STARTS = 3  # Of the first store. A single first visit may meet the minute's check.
_TRAFFIC_SECONDS = 75  # Longer than a page's answers are kept.
Seconds = dict[str, float]  # By page.


@dataclass
class Times:
    cold: Seconds  # The first visit since the server started.
    charts: dict[str, list[str]]
    live: Seconds = field(default_factory=dict)  # The same under live traffic.
    warm_rounds: list[Seconds] = field(default_factory=list)
    later_rounds: list[Seconds] = field(default_factory=list)  # After lingering on one page.
    edited_rounds: list[Seconds] = field(default_factory=list)  # After a recorded deploy.

    @property
    def warm(self) -> Seconds:
        return _medians(self.warm_rounds)

    @property
    def later(self) -> Seconds:
        return _medians(self.later_rounds)


def _medians(rounds: list[Seconds]) -> Seconds:
    return {title: median(one[title] for one in rounds) for title in rounds[0]}


def _first_visits(page: Page, titles: Sequence[str]) -> Times:
    times = Times({}, {})
    for title in titles:
        times.cold[title], times.charts[title] = time_view(page, title), charts_on(page)
    return times


def _send(server: str) -> None:
    with over_http(server) as send:
        send(requests(1, time.time_ns())[0])


def _round(page: Page, titles: Sequence[str], server: str | None = None) -> Seconds:
    if server:  # Verdicts keep arriving, as they do on a live server.
        _send(server)
    return {title: time_view(page, title) for title in titles}


def _linger(page: Page, seconds: float) -> None:
    page.wait_for_timeout(1000 * seconds)


@contextmanager
def _traffic(server: str) -> Iterator[None]:
    """One request a second."""
    stop = threading.Event()

    def send() -> None:
        while not stop.wait(1):
            _send(server)

    (sender := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        stop.set()
        sender.join()


def after_a_start(store: Path, titles: Sequence[str], *, live: bool = False) -> Seconds:
    """First visits. If `live`, verdicts arrive for a while before them, and during them."""
    with (
        served(store, dashboard=True) as server,
        open_page(f"{server.dashboard}/verdicts") as page,
        _traffic(server.url) if live else nullcontext(),
    ):
        _linger(page, _TRAFFIC_SECONDS if live else 0)
        return _first_visits(page, titles).cold


def _edit(server: str) -> None:
    with httpx.Client(base_url=f"{server}/api/v1/deploys", trust_env=False) as api:
        deploy = api.post("/record", json={"version": "simulated"}).raise_for_status().json()
        api.post("/remove", json={"id": deploy["id"]}).raise_for_status()


def visit_all(dashboard: str, server: str | None = None) -> Times:
    with open_page(f"{dashboard}/verdicts") as page:
        times = _first_visits(page, PAGES)
        times.warm_rounds = [_round(page, PAGES, server) for _ in range(ROUNDS)]
    return times


def visit_beside_bare(
    dashboard: str, server: str, titles: Sequence[str], rounds: int
) -> tuple[Times, Times]:
    """Their rounds alternate, since the machine's own speed drifts.

    Bare rounds come right after all answers were computed, so that no renewal slows them.
    """
    with open_page(f"{dashboard}/verdicts") as page:
        ours = _first_visits(page, titles)
        _edit(server)
        time_view(page, titles[-2])
        with bare_app(ours.charts) as url:
            assert page.context.browser
            bare_page = page_in(page.context.browser, f"{url}/verdicts")
            bare = _first_visits(bare_page, titles)
            _round(page, titles, server)
            for number in range(rounds):
                _linger(page, 30 + 4 * number)  # Each meets the renewing at another point.
                ours.later_rounds.append(_round(page, titles, server))
                ours.warm_rounds.append(_round(page, titles, server))
                _edit(server)
                ours.edited_rounds.append(_round(page, titles, server))
                bare.warm_rounds.append(_round(bare_page, titles))
    return ours, bare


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


def print_ratios(ours: Times, other: Times, name: str, warm: float, cold: float) -> None:
    """`warm` and `cold` are the targets."""
    visits: list[tuple[str, Seconds, Seconds, float | None]] = [
        (visit, _medians(own), _medians(others or other.warm_rounds), target)
        for visit, own, others, target in (
            ("warm", ours.warm_rounds, other.warm_rounds, warm),
            ("later", ours.later_rounds, other.later_rounds, warm),
            ("edited", ours.edited_rounds, other.edited_rounds, cold),
        )
        if own
    ]
    visits.append(("cold", ours.cold, other.cold, cold))
    if ours.live:
        visits.append(("live", ours.live, other.live or other.warm, cold))
    for title in ours.cold:
        for visit, own, floor, target in visits:
            ratio = own[title] / floor[title]
            print(
                f"  {title:16}{visit:6} {own[title]:6.2f} s, {name} {floor[title]:.2f} s:"
                f" {ratio:.1f}×" + (f" ({at_most(ratio, target)})" if target else "")
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, nargs="+", default=[10_000_000, 100_000_000])
    parser.add_argument("--pages", nargs="+", choices=PAGES[:-1], default=PAGES[:-1])
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--starts", type=int, default=_STARTS, help="For the first store.")
    stores_option(parser)
    given, first = parser.parse_args(), None
    titles = [*given.pages, PAGES[-1]]  # Each round sets out from the last page.
    for verdicts in given.verdicts:
        store = large_store(given.stores, verdicts)
        size = (store / "judgewatch.duckdb").stat().st_size / verdicts
        with served(store, dashboard=True) as server:
            times, bare = visit_beside_bare(server.dashboard, server.url, titles, given.rounds)
            memory = peak_memory(server) / 1e9
        count = 1 if first else given.starts
        starts = [times.cold, *(after_a_start(store, titles) for _ in range(count - 1))]
        times.cold = _medians(starts)
        times.live = _medians([after_a_start(store, titles, live=True) for _ in range(count)])
        slowest = ", ".join(f"{title} {max(one[title] for one in starts):.2f}" for title in titles)
        print(f"{verdicts:,} verdicts")
        print(f"  Slowest cold visits, in seconds: {slowest}")
        print(f"  Disk without text: {size:.0f} bytes a verdict ({at_most(size, 120)})")
        print(f"  The server's peak memory: {memory:.2f} GB ({at_most(memory, 2)})")
        if first:
            print_ratios(times, first, "the first", warm=2, cold=2)
        else:
            print_ratios(first := times, bare, "bare", warm=2, cold=5)


if __name__ == "__main__":
    main()

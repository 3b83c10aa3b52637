"""Durable ingest, against a plain loop that only decodes the same requests.

Run as `python -m benchmarks.load.ingest [CASE ...] [--rounds N] [--stores DIR]`. The senders share
the machine.
"""

import argparse
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import harmonic_mean

import numpy as np

from benchmarks.load.batches import RECORDS, plain_rate, requests
from benchmarks.load.browsing import PAGES, open_page, time_view
from benchmarks.load.captures import capture, litellm_requests
from benchmarks.load.large_store import large_store, stores_option
from benchmarks.load.senders import Run, over_grpc, over_http, send_all
from benchmarks.load.server import served, stored
from benchmarks.load.targets import at_least, at_most

BATCHES, SENDERS, ROUNDS = 1000, 32, 5
COLLECTOR_SENDERS, LITELLM_BATCHES = 8, 600
SMALL_BATCHES, SMALL_BATCH, MANY_SENDERS = 6000, 10, 200
SUSTAINED_BATCHES = 8000  # For over a minute, so that it holds the server's periodic work.
_PAGES_A_ROUND = 2  # About as many as are opened before a round ends.


def measure(
    bodies: list[bytes],
    verdicts: int | None,
    *,
    senders: int = SENDERS,
    grpc: bool = False,
    store: Path | None = None,
    browsed: bool = False,
    first_page: int = 0,
) -> Run:
    with served(store, dashboard=browsed) as server:
        before = stored(server)
        connect = partial(over_grpc, server.grpc) if grpc else partial(over_http, server.url)
        with _browsing(server.dashboard, first_page) if browsed else nullcontext():
            run = send_all(connect, bodies, senders)
        if verdicts is not None and (found := stored(server) - before) != verdicts:
            raise SystemExit(f"{verdicts:,} verdicts were acknowledged, and {found:,} stored.")
    return run


@contextmanager
def _browsing(dashboard: str, first_page: int) -> Iterator[None]:
    """Someone goes from page to page, and reads each for five seconds."""
    ready, stop = threading.Event(), threading.Event()

    def browse() -> None:
        with open_page(f"{dashboard}/verdicts") as page:
            ready.set()
            for title in islice(cycle(PAGES), first_page, None):
                time_view(page, title)
                if stop.wait(5):
                    return

    thread = threading.Thread(target=browse)
    thread.start()
    try:
        if not ready.wait(300):
            raise SystemExit("The dashboard did not open.")
        yield
    finally:
        stop.set()
        thread.join()


def _print_beside_plain(
    title: str,
    target: float,
    rounds: int,
    bodies: list[bytes],
    verdicts: int | None,
    *,
    senders: int = SENDERS,
    for_the_loop: list[bytes] | None = None,
) -> None:
    """Rounds alternate between the server and the plain loop."""
    looped = for_the_loop or bodies

    def seconds() -> tuple[float, float]:
        run = measure(bodies, verdicts, senders=senders)
        return run.seconds, len(looped) * RECORDS / plain_rate(looped)

    ours, plain = np.array([seconds() for _ in range(rounds)]).T
    ratio, each = plain.sum() / ours.sum(), " ".join(f"{one:.2f}" for one in plain / ours)
    print(
        f"{title}, {senders} connections: {len(bodies) * RECORDS / ours.mean():,.0f} spans/s,"
        f" {ratio:.2f}× the loop ({at_least(ratio, target)}); by round: {each}",
        flush=True,
    )


def _one_round(large: Path, number: int) -> dict[str, float]:
    """Each case's rate. They follow each other closely, since the machine's own speed drifts."""
    bodies, count = requests(BATCHES, 1), BATCHES * RECORDS
    run = partial(measure, bodies, count)
    browse = partial(run, browsed=True, first_page=number * _PAGES_A_ROUND)
    return {
        "Plain loop": plain_rate(bodies),
        "HTTP": count / run().seconds,
        "gRPC": count / run(grpc=True).seconds,
        "Into 10 million": count / run(store=large).seconds,
        "Into 10 million while someone browses": count / browse(store=large).seconds,
    }


def _print_rates(rounds: list[dict[str, float]]) -> None:
    overall = {case: harmonic_mean([one[case] for one in rounds]) for case in rounds[0]}
    print(f"Plain loop: {overall['Plain loop']:,.0f} spans/s")
    for case in list(overall)[1:]:
        yardstick, target = ("Plain loop", 0.8) if case == "HTTP" else ("HTTP", 0.7)
        ratio = overall[case] / overall[yardstick]
        each = " ".join(f"{one[case] / one[yardstick]:.2f}" for one in rounds)
        print(
            f"{case}: {overall[case]:,.0f}/s, {ratio:.2f}× {yardstick}"
            f" ({at_least(ratio, target)}); by round: {each}"
        )


def _print_sustained(large: Path) -> None:
    bodies, count = requests(SUSTAINED_BATCHES, 4), SUSTAINED_BATCHES * RECORDS
    alone = count / measure(bodies, count).seconds
    browsed = count / measure(bodies, count, store=large, browsed=True).seconds
    print(
        f"Sustained: {alone:,.0f}/s; into 10 million while someone browses {browsed:,.0f}/s,"
        f" {browsed / alone:.2f}× that ({at_least(browsed / alone, 0.7)})"
    )


def _large(options: argparse.Namespace) -> None:
    large = partial(large_store, options.stores, 10_000_000)
    _print_rates([_one_round(large(), number) for number in range(options.rounds)])
    _print_sustained(large())


def _collector(options: argparse.Namespace) -> None:
    bodies, count = requests(BATCHES, 5), BATCHES * RECORDS
    _print_beside_plain("Verdicts", 0.8, options.rounds, bodies, count, senders=COLLECTOR_SENDERS)


def _litellm(options: argparse.Namespace) -> None:
    if not (path := capture()):
        raise SystemExit("Set JUDGEWATCH_REFERENCE_DATA to the folder that holds otlp/captures.")
    for senders in (SENDERS, COLLECTOR_SENDERS):
        sent = litellm_requests(path, LITELLM_BATCHES, 6)
        _print_beside_plain(
            "LiteLLM's traces",
            1,
            options.rounds,
            sent.bodies,
            sent.verdicts,
            senders=senders,
            for_the_loop=sent.by_scope,
        )


def _mixed(options: argparse.Namespace) -> None:
    bodies = requests(BATCHES, 2, share=0.05)
    _print_beside_plain("95% not verdicts", 2, options.rounds, bodies, None)


def _one_sender(_: argparse.Namespace) -> None:
    alone = measure(requests(200, 1), 200 * RECORDS, senders=1)
    print(f"One sender, a commit for each request: {200 * RECORDS / alone.seconds:,.0f}/s")


def _many_senders(_: argparse.Namespace) -> None:
    small = requests(SMALL_BATCHES, 3, size=SMALL_BATCH)
    run = measure(small, SMALL_BATCHES * SMALL_BATCH, senders=MANY_SENDERS)
    middle, worst = np.percentile(run.waits, [50, 99])
    print(
        f"{MANY_SENDERS} senders of {SMALL_BATCH} spans: acknowledged in {middle:.2f} s,"
        f" {worst:.2f} s at the 99th percentile ({at_most(worst, 1)})"
    )


CASES = {
    "large": _large,
    "collector": _collector,
    "mixed": _mixed,
    "one-sender": _one_sender,
    "many-senders": _many_senders,
    "litellm": _litellm,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    stores_option(parser)
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"No case is called {unknown[0]}. Choose from: {', '.join(CASES)}.")
    for name in options.cases or CASES:
        CASES[name](options)


if __name__ == "__main__":
    main()

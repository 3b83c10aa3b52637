"""Times reading OTLP requests against a plain loop that only decodes them into dicts.

Run as `python -m benchmarks.decoding`. It measures CPU time, with no network and no store.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.load.batches import RECORDS, plain_loop, requests
from judgewatch.settings.schema import Settings
from judgewatch_ingest.otlp.decode import Signal
from judgewatch_ingest.otlp.reading import read_body

BATCHES, ROUNDS = 20, 15


def read(carrier: str, settings: Settings, body: bytes) -> None:
    signal: Signal = "logs" if carrier == "log" else "traces"
    read_body(signal, body, "protobuf", settings)


def seconds(work: Callable[[bytes], None], body: bytes) -> float:
    start = time.process_time()
    work(body)
    return time.process_time() - start


def per_second(works: list[Callable[[bytes], None]], bodies: list[bytes]) -> list[float]:
    """Rounds alternate between the works, and each request counts at its best time."""
    times = [[[seconds(w, body) for body in bodies] for w in works] for _ in range(ROUNDS)]
    return [len(bodies) * RECORDS / total for total in np.min(times, axis=0).sum(axis=1)]


def main() -> None:
    print(f"{'records':28}{'plain loop /s':>15}{'judgewatch /s':>15}{'ratio':>8}")
    for title, carrier, share in (
        ("spans, all verdicts", "span", 1.0),
        ("spans, 5% verdicts", "span", 0.05),
        ("log records, all verdicts", "log", 1.0),
        ("span events, all verdicts", "event", 1.0),
    ):
        bodies = requests(BATCHES, 1, carrier=carrier, share=share)
        plain, ours = per_second(
            [partial(plain_loop, carrier=carrier), partial(read, carrier, Settings())], bodies
        )
        print(f"{title:28}{plain:15,.0f}{ours:15,.0f}{ours / plain:8.2f}")


if __name__ == "__main__":
    main()

"""Ingest of verdicts with text, against a plain loop that decodes, compresses and syncs.

Run as `python -m benchmarks.load.text [--gigabytes 1]`. The senders share the machine.
"""

import argparse
import gzip
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from tempfile import TemporaryFile

import numpy as np
import zstandard
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from benchmarks.load.batches import plain_loop
from benchmarks.load.english import english
from benchmarks.load.senders import Send, over_http, send_all
from benchmarks.load.server import peak_memory, served, stored
from benchmarks.load.targets import at_least, at_most

SIZES, MONITORS, SENDERS = (1000, 4000, 15_000), (1, 3), 8
# `emit` closes a batch at this size, and counts so much for each verdict besides its text.
_BATCH_BYTES, _VERDICT_BYTES = 512_000, 1000
_NANOS_APART = 50_000


@dataclass(frozen=True)
class Traffic:
    size: int  # Of each text.
    monitors: int  # That judge each text.
    verdicts: int
    bodies: list[bytes]


def traffic(size: int, monitors: int, text_bytes: int) -> Traffic:
    """Gzipped log records with the attributes that `emit` gives them, dated up to now."""
    rng, each = np.random.default_rng(size), _BATCH_BYTES // (size + _VERDICT_BYTES)
    verdicts = -(-text_bytes // (size * each)) * each
    start, bodies = time.time_ns() - verdicts * _NANOS_APART, []
    texts = (text for _ in range(verdicts) for text in english(rng, 1000, size).to_pylist())
    for first in range(0, verdicts, each):
        request = ExportLogsServiceRequest()
        resource = request.resource_logs.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "simulated"
        scope = resource.scope_logs.add(scope={"name": "judgewatch.emit"})
        ids, scores = rng.bytes(16 * each).hex(), rng.random(each).tolist()
        for place, score in enumerate(scores):
            number = first + place
            if number % monitors == 0:
                text, item = next(texts), ids[32 * place : 32 * place + 16]
            at = start + number * _NANOS_APART
            record = scope.log_records.add(
                time_unix_nano=at, observed_time_unix_nano=at, event_name="gen_ai.evaluation.result"
            )
            for key, value in (
                ("gen_ai.evaluation.name", f"monitor-{number % monitors}"),
                ("judgewatch.verdict_key", ids[32 * place + 16 : 32 * place + 32]),
                ("gen_ai.evaluation.score.label", "block" if score > 0.95 else "allow"),
                ("judgewatch.item_id", item),
                ("judgewatch.content", text),
            ):
                record.attributes.add(key=key).value.string_value = value
            record.attributes.add(key="gen_ai.evaluation.score.value").value.double_value = score
        bodies.append(gzip.compress(request.SerializeToString(), 1))
    return Traffic(size, monitors, verdicts, bodies)


def plain_seconds(bodies: list[bytes]) -> tuple[float, float]:
    """How long the plain loop takes, and how much of that it spends on gzip."""
    compressor, started, unzipping = zstandard.ZstdCompressor(), time.perf_counter(), 0.0
    with TemporaryFile() as file:
        for zipped in bodies:
            began = time.perf_counter()
            body = gzip.decompress(zipped)
            unzipping += time.perf_counter() - began
            plain_loop(body, "log")
            file.write(compressor.compress(body))
            file.flush()
            os.fsync(file.fileno())
    return time.perf_counter() - started, unzipping


def measure(sent: Traffic) -> None:
    answers: list[bool] = []
    half = len(sent.bodies) // 2

    @contextmanager
    def connect() -> Iterator[Send]:
        with over_http(server.url, {"Content-Encoding": "gzip"}, "/v1/logs") as send:

            def noted(body: bytes) -> bool:
                answers.append(is_taken := send(body))
                return is_taken

            yield noted

    with served() as server:
        runs, peaks = [], []
        for bodies in (sent.bodies[:half], sent.bodies[half:]):
            runs.append(send_all(connect, bodies, SENDERS))
            peaks.append(peak_memory(server) / 1e9)
        if (found := stored(server)) != sent.verdicts:
            raise SystemExit(f"{sent.verdicts:,} verdicts were acknowledged, and {found:,} stored.")
        server.process.terminate()
        server.process.wait()
        on_disk = sum(file.stat().st_size for file in server.data.rglob("*") if file.is_file())
    plain, unzipping = plain_seconds(sent.bodies)
    seconds, wait = sum(run.seconds for run in runs), max(max(run.waits) for run in runs)
    disk, refused = on_disk / (sent.verdicts * sent.size), answers.count(False)
    print(
        f"{sent.size / 1000:g} KB, {sent.monitors} monitor(s) a text:"
        f" {sent.verdicts / seconds:,.0f} verdicts/s\n"
        f"  {plain / seconds:.2f}× the plain loop ({at_least(plain / seconds, 0.5)});"
        f" {(plain - unzipping) / seconds:.2f}× if the loop got gzip for free\n"
        f"  longest wait {wait:.2f} s ({at_most(wait, 2)}); {refused} refused"
        f" ({at_most(refused, 0)})\n"
        f"  disk {disk:.3f} of the text sent ({at_most(disk, 0.4)})\n"
        f"  memory {peaks[0]:.2f} GB halfway, {peaks[1]:.2f} GB at the end"
        f" ({at_most(peaks[1], 2)})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1, help="Of text, in each case.")
    text_bytes = int(parser.parse_args().gigabytes * 1e9)
    for size, monitors in product(SIZES, MONITORS):
        measure(traffic(size, monitors, text_bytes))


if __name__ == "__main__":
    main()

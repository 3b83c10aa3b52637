"""Kills judgewatch at random moments, and checks that nothing is lost or counted twice.

Each round ends a real process with SIGKILL, opens what it left, and compares that with what had
been acknowledged. The rounds of one kind share a data folder, so damage would add up.
"""

import argparse
import csv
import multiprocessing
import os
import random
import re
import signal
import sys
import tarfile
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import sha256
from itertools import count, islice
from multiprocessing.connection import Connection
from multiprocessing.context import ForkServerContext
from pathlib import Path
from shutil import copytree, rmtree
from typing import Self

import duckdb
import httpx
import sqlalchemy as sa
import zstandard
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from judgewatch.admin.backup.archive import restore_backup
from judgewatch.cli.main import main as judgewatch
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import database, migrations, texts
from judgewatch.store.tables import verdicts
from judgewatch_ingest.files import importing

START = datetime(2026, 3, 2, tzinfo=UTC)
BATCH = 200
FILE_ROWS = 12_000
RELEASE = Path(__file__).parents[1] / "tests/admin/releases/0.1.0.tar.xz"  # Of format 1.
_ZSTD_FRAME = re.compile(rb"\x28\xb5\x2f\xfd")
_DECISIONS = {"allowed": "allow", "blocked": "block", "errors": "error", "undecided": "undecided"}
_KEYS = "monitor, categories, service, environment"


class DamageError(Exception):
    pass


def require(holds: object, what: str) -> None:
    if not holds:
        raise DamageError(what)


def _be_the_product(output: Connection, arguments: list[str]) -> None:
    """With small pieces and early checkpoints, so that kills often land in one."""
    for descriptor in (1, 2):
        os.dup2(output.fileno(), descriptor)
    database._CONFIG["checkpoint_threshold"] = "1MB"
    migrations._PIECE_BYTES, texts._FILE_BYTES = 2**19, 2**17
    importing._PIECE_BYTES = 1
    print("go", flush=True)
    judgewatch(arguments)


@cache
def _processes() -> ForkServerContext:
    """Forked with the product loaded, so that no kill is spent on Python's start-up."""
    commands = ("serve", "import_", "backup", "forget")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["judgewatch.features"]
        + [name for name in sys.modules if name.startswith("judgewatch")]
        + [f"judgewatch.cli.commands.{name}" for name in commands]
    )
    return context


class Command:
    """A judgewatch command in a process of its own. It is killed on leaving."""

    def __init__(self, data: Path, *arguments: object) -> None:
        reading, writing = _processes().Pipe(duplex=False)
        with reading, writing:
            given = (writing, [*map(str, arguments), f"--data={data}"])
            self.process = _processes().Process(target=_be_the_product, args=given)
            self.process.start()
            self._output = os.fdopen(os.dup(reading.fileno()))

    def __enter__(self) -> Self:
        self.line_with("go")
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._output.close()

    def kill(self) -> bool:
        """Whether it was the kill that ended it."""
        self.process.kill()
        self.process.join()
        return self.process.exitcode == -signal.SIGKILL

    def line_with(self, wanted: str) -> str:
        said = ""
        for line in self._output:
            said += line
            if wanted in line:
                return line
        raise DamageError(f"a command ended early:\n{said}")

    def finish(self) -> tuple[int | None, str]:
        said = self._output.read()
        self.process.join()
        return self.process.exitcode, said


def timed(data: Path, *arguments: object) -> float:
    with Command(data, *arguments) as command:
        began = time.monotonic()
        code, said = command.finish()
        require(code == 0, f"{arguments[0]} failed:\n{said}")
        return time.monotonic() - began


def killed_within(seconds: float, data: Path, *arguments: object) -> bool:
    with Command(data, *arguments) as command:
        command.process.join(seconds)
        return command.kill()


def stored_items(data: Path) -> tuple[set[str], int]:
    """The item ids, and how many retention has removed. Plain SQL checks them and the rollups."""
    with duckdb.connect(Folder(data).store, read_only=True) as store:
        store.execute("SET TimeZone = 'UTC'")
        items = [item for (item,) in store.sql("SELECT item_id FROM verdicts").fetchall()]
        require(len(items) == len(set(items)), "a verdict is stored twice")
        rows = f"""(
            SELECT epoch_ms(time) // 1000 AS second, {_KEYS}, decision, 1 AS n FROM verdicts
            UNION ALL SELECT minute * 60, {_KEYS}, decision, verdicts FROM expired_counts)"""
        counts = ", ".join(f"sum(n * (decision = '{word}')::INT)" for word in _DECISIONS.values())
        sums = [f"sum({name})" for name in _DECISIONS]
        for table, step in (("rollups", 900), ("day_rollups", 86_400)):
            raw = f"SELECT second - second % {step}, {_KEYS}, {counts} FROM {rows} GROUP BY ALL"
            rolled = f"SELECT slot, {_KEYS}, {', '.join(sums)} FROM {table} GROUP BY ALL"
            found = {row for row in store.sql(rolled).fetchall() if any(row[-len(sums) :])}
            require(found == set(store.sql(raw).fetchall()), f"{table} differ from the verdicts")
        (removed,) = store.sql("SELECT coalesce(sum(verdicts), 0) FROM expired_counts").fetchall()[
            0
        ]
    return set(items), removed


def text_of(item: str) -> str:
    return f"<{sha256(item.encode()).hexdigest() * 2}>"


def readable_bytes(path: Path) -> bytes:
    """A file's bytes, and whatever can be decompressed in it without the product's help."""
    found = [content := path.read_bytes()]
    for frame in _ZSTD_FRAME.finditer(content):
        with suppress(zstandard.ZstdError):
            rest = memoryview(content)[frame.start() :]
            found.append(zstandard.ZstdDecompressor().decompressobj().decompress(rest))
    return b"".join(found)


def recovered_items(data: Path) -> set[str]:
    Workspace(Folder(data)).close()
    return stored_items(data)[0]


def check_text(data: Path, may_lack: Collection[str] = ()) -> None:
    """Each verdict has its own text, and after a server's upkeep the files hold no other."""
    with Workspace(Folder(data)) as ws:
        ws.verdicts.compact()
        with ws.database.session() as session:
            found = dict(session.tuples(sa.select(verdicts.c.item_id, verdicts.c.content)))
        on_disk = b"".join(map(readable_bytes, ws.database.texts.folder.iterdir()))
    for item, text in found.items():
        require(text == text_of(item) or (not text and item in may_lack), "a text is wrong or lost")
    left = {text.decode() for text in re.findall(rb"<[0-9a-f]{128}>", on_disk)}
    require(left == set(filter(None, found.values())), "a text without a verdict is left")


def request_body(batch: int) -> bytes:
    """The same bytes for the same number. Its items are `batch`-0, `batch`-1 and so on."""
    rng, request = random.Random(batch), ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number in range(BATCH):
        nanos = int(START.timestamp() + batch * 20 + rng.random() * 600) * 10**9
        span = spans.add(trace_id=rng.randbytes(16), span_id=rng.randbytes(8), name="judge")
        span.start_time_unix_nano = span.end_time_unix_nano = nanos
        for key, value in {
            "gen_ai.evaluation.name": rng.choice(["safety", "pii"]),
            "gen_ai.evaluation.score.label": rng.choice(["allow", "allow", "block"]),
            "judgewatch.item_id": f"{batch}-{number}",
            "judgewatch.content": text_of(f"{batch}-{number}"),
        }.items():
            span.attributes.add(key=key).value.string_value = value
    return request.SerializeToString()


def items_of(batches: set[int]) -> set[str]:
    return {f"{batch}-{number}" for batch in batches for number in range(BATCH)}


class Senders:
    """Three exporters. As real ones do, they send again what was not acknowledged."""

    def __init__(self) -> None:
        self.sent: set[int] = set()
        self.acknowledged: set[int] = set()
        self._numbers = count()

    @contextmanager
    def at_server(self, data: Path) -> Iterator[Command]:
        ports = ("--no-dashboard", "--otlp-http-port=0", "--otlp-grpc-port=0")
        again, heard = sorted(self.sent - self.acknowledged), threading.Event()
        with Command(data, "serve", *ports) as server:
            url = server.line_with("OTLP/HTTP").split()[1]
            threads = [
                threading.Thread(target=self._send, args=(url, again, heard)) for _ in range(3)
            ]
            for thread in threads:
                thread.start()
            try:
                require(heard.wait(120), "the server acknowledges nothing")
                yield server
            finally:
                server.kill()
                for thread in threads:
                    thread.join()

    def _send(self, url: str, again: list[int], heard: threading.Event) -> None:
        headers = {"Content-Type": "application/x-protobuf"}
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
            while True:
                try:
                    batch = again.pop()
                except IndexError:
                    batch = next(self._numbers)
                self.sent.add(batch)
                try:
                    answer = client.post("/v1/traces", content=request_body(batch))
                except httpx.TransportError:
                    return
                if answer.is_success:
                    self.acknowledged.add(batch)
                    heard.set()
                else:
                    again.append(batch)

    def check(self, items: set[str], acknowledged: set[int]) -> None:
        require(items >= items_of(acknowledged), "an acknowledged verdict is lost")
        batches = {int(item.partition("-")[0]) for item in items}
        require(batches <= self.sent and items == items_of(batches), "part of a request is stored")


def write_file(path: Path, name: str, rng: random.Random) -> set[str]:
    items = [f"{name}-{number}" for number in range(FILE_ROWS)]
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["time", "monitor", "decision", "item_id", "content"])
        for item in items:
            at = START + timedelta(seconds=rng.randrange(200_000))
            decision = rng.choice(["allow", "allow", "block"])
            rows.writerow([at.isoformat(), "safety", decision, item, text_of(item)])
    return set(items)


def filled(place: Path, rng: random.Random) -> tuple[Path, set[str], float]:
    """A data folder with one file's verdicts, their items, and how long the import took."""
    items = write_file(file := place / "first.csv", "first", rng)
    return place / "data", items, timed(place / "data", "import", "verdicts", file)


def under_load(place: Path, rng: random.Random) -> Iterator[str]:
    senders, data = Senders(), place / "data"
    while True:
        with senders.at_server(data):
            time.sleep(rng.uniform(0, 0.7))
        items = recovered_items(data)
        senders.check(items, senders.acknowledged)
        check_text(data)
        unanswered = len(items) > len(senders.acknowledged) * BATCH
        yield "stored but not yet answered" if unanswered else "only answered requests stored"


def during_import(place: Path, rng: random.Random) -> Iterator[str]:
    data, before, seconds = filled(place, rng)
    file = place / "next.csv"
    for number in count():
        new = write_file(file, f"file{number}", rng)
        was_running = killed_within(rng.uniform(0, seconds), data, "import", "verdicts", file)
        items = recovered_items(data)
        require(before <= items <= before | new, "an earlier import is damaged")
        check_text(data)
        if part := items - before:
            timed(data, "import", "verdicts", file)
            require(stored_items(data)[0] == (before := before | new), "importing again is wrong")
        if was_running:
            yield "whole file stored" if part == new else "part stored" if part else "none stored"


def released_store(place: Path, copies: int) -> Path:
    """The first release's store in `place`/data, with text, and each verdict so many times."""
    with tarfile.open(RELEASE) as archive:
        archive.extractall(place, filter="data")
    with duckdb.connect(Folder(place / "data").store) as store:
        store.execute(f"""
            CREATE OR REPLACE TABLE verdicts AS SELECT * EXCLUDE (id) REPLACE (
                id AS verdict_id, id AS item_id, '<' || repeat(sha256(id), 2) || '>' AS content)
            FROM (SELECT verdicts.*, md5(verdict_id || n) AS id FROM verdicts, range({copies}) t(n))
        """)
        for table in ("rollups", "day_rollups", "expired_counts"):
            store.execute(f"INSERT INTO {table} SELECT {table}.* FROM {table}, range({copies - 1})")
    return place / "data"


def during_migration(place: Path, rng: random.Random) -> Iterator[str]:
    original, data = released_store(place / "release", 5), place / "data"
    items, command = stored_items(original)[0], ("import", "list")
    copytree(original, data)
    seconds = timed(data, *command)
    while True:
        rmtree(data)
        copytree(original, data)
        was_running = killed_within(rng.uniform(0, seconds), data, *command)
        found, was_copying = migrations.stored_format(Folder(data).store), any(data.glob("draft.*"))
        require(stored_items(data)[0] == items, "a migration lost verdicts")
        require(recovered_items(data) == items, "a migration does not finish when run again")
        require(not any(data.glob("draft.*")), "half a copy is left")
        check_text(data)
        if was_running:
            yield f"format {found}" + " beside half a copy" * was_copying


def during_backup(place: Path, rng: random.Random) -> Iterator[str]:
    """Replaces a backup of a server under load. The server and the command die in turn."""
    senders, data, file = Senders(), place / "data", place / "backup.zip"
    command = ("backup", file, "--replace")
    with senders.at_server(data):
        promised = set(senders.acknowledged)
        seconds = timed(data, *command)
    for number in count():
        earlier = file.stat().st_mtime_ns
        acknowledged = set(senders.acknowledged)
        with senders.at_server(data) as server, Command(data, *command) as backup:
            time.sleep(rng.uniform(0, seconds))
            was_running = backup.process.is_alive()
            (backup if number % 2 else server).kill()
            code, _ = backup.finish()
        senders.check(recovered_items(data), senders.acknowledged)
        is_new = file.stat().st_mtime_ns != earlier
        require(is_new or code, "a backup reported success, but wrote nothing")
        promised = acknowledged if is_new else promised
        restore_backup(file, Folder(restored := place / "restored"))
        senders.check(stored_items(restored)[0], promised)
        check_text(restored)
        rmtree(restored)
        if was_running:
            yield "new backup whole" if is_new else "earlier backup whole"


def during_forget(place: Path, rng: random.Random) -> Iterator[str]:
    data, items, _ = filled(place, rng)
    seconds = timed(data, "forget", "first-0")
    for number in count(1):
        was_running = killed_within(rng.uniform(0, seconds), data, "forget", f"first-{number}")
        was_copying = any(data.glob("draft.*"))
        require(recovered_items(data) == items, "a rewrite lost verdicts")
        require(not any(data.glob("draft.*")), "half a copy is left")
        check_text(data, {f"first-{earlier}" for earlier in range(number + 1)})
        if was_running:
            yield "while copying" if was_copying else "before or after the copy"


KINDS: dict[str, tuple[Callable[[Path, random.Random], Iterator[str]], int]] = {
    "load": (under_load, 40),
    "import": (during_import, 20),
    "migration": (during_migration, 20),
    "backup": (during_backup, 20),
    "forget": (during_forget, 20),
}


def survive(kind: str, kills: int, place: Path, seed: int = 0) -> Counter[str]:
    """Count the kills by what each left behind. Damage raises `DamageError`."""
    return Counter(islice(KINDS[kind][0](place, random.Random(seed)), kills))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=1, help="Multiply the number of kills.")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print("| Killed during | Kills | Damaged | What was found |\n|---|---|---|---|")
    missed = []
    for kind, (_, usual) in KINDS.items():
        with tempfile.TemporaryDirectory() as place:
            try:
                found = survive(kind, usual * given.times, Path(place), given.seed)
            except DamageError as damage:
                missed.append(f"{kind}: {damage}")
                continue
        outcomes = "; ".join(f"{times} {outcome}" for outcome, times in found.most_common())
        print(f"| {kind} | {found.total()} | 0 | {outcomes} |", flush=True)
    print("\nMissed: " + "; ".join(missed) if missed else "\nNo target was missed.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()

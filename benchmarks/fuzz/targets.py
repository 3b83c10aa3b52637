"""What is fuzzed. A target may refuse its input clearly; any other exception is a crash."""

import io
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from unittest import mock

import pyarrow as pa
from google.protobuf.message import DecodeError

from judgewatch.model.batch import Batch
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.verdict import VERDICT_SCHEMA
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files.findings import Findings
from judgewatch_ingest.files.labels.reader import LabelReader
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.source import open_source
from judgewatch_ingest.files.verdicts.reader import VerdictReader
from judgewatch_ingest.otlp import reading
from judgewatch_ingest.otlp.decode import Signal, UndecodableError, from_protobuf
from judgewatch_ingest.otlp.reading import Reading, read_body, read_table
from judgewatch_ingest.otlp.saved import looks_like_otlp, requests_in
from judgewatch_ingest.records.notices import UNREADABLE_RECORD

# With content, redaction and home-made emitters on, so that their code is reached too.
SETTINGS = Settings.model_validate(
    tomllib.loads("""
content = { store = "all", redact = ['\\d{4}'] }
monitors.by_name.source = { name = "check", label = "my.result" }
monitors.by_key.source = { score = "my.json/score" }
""")
)
_SIGNALS: tuple[Signal, ...] = ("traces", "logs")


@dataclass(frozen=True)
class Read:
    verdicts: pa.Table
    batch: Batch


def store(workspace: Workspace, reads: list[Read]) -> None:
    if reads:
        workspace.add_labels([label for read in reads for label in read.batch.labels])
        workspace.add_verdicts(
            pa.concat_tables(read.verdicts for read in reads),
            rulings=[ruling for read in reads for ruling in read.batch.rulings],
        )
        workspace.notices.add(sum((read.batch.notices for read in reads), Counter()))
        workspace.notices.flush()


def one_by_one(signal: Signal, body: bytes, settings: Settings) -> tuple[pa.Table, Batch]:
    """Parse a request in full, and read each record as the receiver reads those with no outline."""
    with mock.patch.object(reading, "by_outline", lambda source, _: [(None, source.records)]):
        return read_table(from_protobuf(signal, body), settings)


def protobuf(data: bytes) -> Iterator[Read]:
    """The body of a request, on the fast path, which must agree with the plain one."""
    for signal in _SIGNALS:
        plain = read = None
        with suppress(UndecodableError, DecodeError):
            plain = _checked(one_by_one(signal, data, SETTINGS))
        with suppress(UndecodableError):
            read = _checked(read_body(signal, data, "protobuf", SETTINGS))
        if (plain is None) != (read is None):
            raise AssertionError("only one path refuses it")
        if plain is None or read is None:
            continue
        if _rows(read.verdicts) != _rows(plain.verdicts):
            raise AssertionError("the two paths give different verdicts")
        if read.batch.notices != plain.batch.notices:
            raise AssertionError("the two paths give different notices")
        yield read


def json_and_saved(data: bytes) -> Iterator[Read]:
    """The body of a JSON request, and the same bytes as a file of saved requests."""
    looks_like_otlp(data[:4096])
    if data.lstrip().startswith(b"{"):
        for signal in _SIGNALS:
            with suppress(UndecodableError):
                yield _checked(read_body(signal, data, "json", SETTINGS))
    with suppress(UndecodableError):
        for message in requests_in(io.BytesIO(data), "file"):
            yield _checked(read_table(message, SETTINGS))


def files(data: bytes) -> Iterator[Read]:
    """The same bytes as a verdict file and as a label file."""
    with suppress(JudgewatchError), open_source(io.BytesIO(data), "file") as source:
        for rows in VerdictReader(source, ReadOptions(), SETTINGS, Findings("file")).parts():
            yield Read(rows.table, Batch())
    with suppress(JudgewatchError), open_source(io.BytesIO(data), "file") as source:
        reader = LabelReader(source, ReadOptions(), SETTINGS, Findings("file"), ["toxicity"])
        for labels, _ in reader.batches():
            yield Read(VERDICT_SCHEMA.empty_table(), Batch(labels=labels))


TARGETS: dict[str, Callable[[bytes], Iterator[Read]]] = {
    "protobuf": protobuf,
    "json": json_and_saved,
    "files": files,
}


def _checked(found: Reading) -> Read:
    verdicts, batch = found
    # The receiver survives an adapter's exception, but it loses that record.
    if any(notice.cause == UNREADABLE_RECORD.cause for notice in batch.notices):
        raise AssertionError("an adapter raised an exception")
    return Read(verdicts if isinstance(verdicts, pa.Table) else verdicts.table(), batch)


def _rows(table: pa.Table) -> Counter[str]:
    return Counter(map(repr, table.to_pylist())) if table.num_rows else Counter()

"""The reader process's side: requests come in on stdin, and their verdicts go out on stdout."""

import gc
import logging
import os
import pickle
import signal
import struct
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import IO, Any

import pyarrow as pa

from judgewatch.model.batch import Batch
from judgewatch.model.verdict import VERDICT_SCHEMA
from judgewatch.settings.schema import Settings
from judgewatch_ingest.otlp.decode import (
    UndecodableError,
)
from judgewatch_ingest.otlp.reading import Reading, read_body
from judgewatch_ingest.otlp.verdict_columns import VerdictColumns

_Result = tuple[VerdictColumns | None, Batch] | Exception
_SIZES = struct.Struct("QQ")


def send(pipe: IO[bytes], head: object, body: bytes | pa.Buffer = b"") -> None:
    pickled = pickle.dumps(head)
    pipe.write(b"".join([_SIZES.pack(len(pickled), len(body)), pickled, body]))
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[Any, bytes]:
    """Only what `send` pickled is unpickled. A sender's bytes travel beside it."""
    head, body = (_exactly(pipe, size) for size in _SIZES.unpack(_exactly(pipe, _SIZES.size)))
    return pickle.loads(head), body


def _exactly(pipe: IO[bytes], size: int) -> bytes:
    if len(data := pipe.read(size)) < size:
        raise EOFError
    return data


def unpacked(head: tuple[_Result, list[logging.LogRecord]], rows: bytes) -> Reading:
    """In the server: pass on the reader's log records, and return its result or raise its error."""
    result, records = head
    for record in records:
        logging.getLogger(record.name).handle(record)
    if isinstance(result, Exception):
        raise result
    columns, batch = result
    if columns is not None:
        return columns, batch
    return pa.Table.from_batches([pa.ipc.read_record_batch(rows, VERDICT_SCHEMA)]), batch


def _packed(*request: Any) -> tuple[_Result, bytes | pa.Buffer]:
    try:
        verdicts, batch = read_body(*request)
        if isinstance(verdicts, VerdictColumns):
            return (verdicts, batch), b""
        (rows,) = verdicts.to_batches()
        return (None, batch), rows.serialize()
    except UndecodableError as error:
        return error, b""
    except Exception:
        return RuntimeError(traceback.format_exc()), b""


def _drained(queue: SimpleQueue[logging.LogRecord]) -> Iterator[logging.LogRecord]:
    while not queue.empty():
        yield queue.get()


def main() -> None:
    """Ends when its pipes close, which they do however the server ends."""
    # A service manager signals every process, and the server still needs this one to drain.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logged: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logging.getLogger().addHandler(QueueHandler(logged))
    requests, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    settings = Settings()
    pa.array([""])  # Arrow's first array loads pandas, which no request should wait for.
    gc.freeze()
    if sys.platform == "linux":
        with suppress(OSError):  # Waking for a request must not put the writer off its core.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(EOFError, BrokenPipeError), answers:
        send(answers, "ready")
        while True:
            (kind, encoding, news), body = receive(requests)
            settings = news or settings
            result, rows = _packed(kind, body, encoding, settings)
            send(answers, (result, list(_drained(logged))), rows)


if __name__ == "__main__":
    main()

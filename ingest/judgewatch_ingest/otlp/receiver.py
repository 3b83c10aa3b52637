"""What both protocols share: admit a request, read it, and answer only after its commit."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Literal

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from judgewatch.cluster.forwarder import Forwarder
from judgewatch.model.batch import Notice
from judgewatch.model.errors import UnavailableError
from judgewatch.model.text import clean_text
from judgewatch.store.expired import TOO_LATE
from judgewatch_ingest.otlp.budget import Budget, Reservation
from judgewatch_ingest.otlp.committer import Committer, Intake, Parcel
from judgewatch_ingest.otlp.decode import Encoding, Signal, UndecodableError
from judgewatch_ingest.otlp.failures import Failure, RefusalError
from judgewatch_ingest.otlp.parts import signal_of
from judgewatch_ingest.otlp.reader_process import ReaderLostError, ReaderProcess
from judgewatch_ingest.otlp.reading import read_body

AnySignal = Literal[Signal, "metrics"]
# Under the Collector's 5-second gRPC deadline, so that a sender hears why it must retry.
COMMIT_WAIT_SECONDS = 4.0
_TRY_AGAIN_SECONDS = 15
_READS_UNDER_WAY = 4  # So that the reader process finds its next request waiting.
_METRICS = Notice("ignored", "metrics request")
_TOO_LATE = Notice(
    "rejected",
    TOO_LATE,
    remedy="It was not stored. Send verdicts sooner, or raise retention.verdict_days.",
)
_NOT_STORED = ("rejected", "unread")
_log = logging.getLogger(__name__)


class Receiver:
    """Used from one event loop. Without a `reader`, it reads requests on a thread of its own."""

    def __init__(self, intake: Intake, reader: ReaderProcess | None = None) -> None:
        self.intake = intake
        self.budget = Budget()
        self._turned_away: tuple[float, str] | None = None  # When and why, until one gets in.
        self._decoding = 0
        self._read_body = reader.read if reader else read_body
        self.committer = Committer(intake, lambda: self._decoding)
        self._decoder = ThreadPoolExecutor(_READS_UNDER_WAY if reader else 1, "decoder")

    @property
    def problem(self) -> str | None:
        """Why verdicts are not being stored now, if they are not."""
        # A load balancer sends a failing receiver nothing, so no request would show it healed.
        at, why = self._turned_away or (0, None)
        refusing = why if time.monotonic() - at < _TRY_AGAIN_SECONDS else None
        if not isinstance(self.intake, Forwarder):
            return self.committer.problem or refusing
        failing = self.committer.idle_seconds < _TRY_AGAIN_SECONDS and self.committer.problem
        return self.intake.buffer.problem or failing or refusing

    def close(self) -> None:
        self._decoder.shutdown()
        self.committer.close()

    @contextmanager
    def admission(self) -> Iterator[Reservation]:
        """Surrounds a whole request: holds its memory, and counts its refusal."""
        reservation = Reservation(self.budget)
        try:
            yield reservation
        except RefusalError as refusal:
            notice = Notice("rejected", refusal.failure.cause, remedy=str(refusal))
            self.intake.notices.add(Counter([notice]))
            if refusal.failure in (Failure.OVERLOADED, Failure.READER_LOST):
                self._turned_away = time.monotonic(), f"Senders are told: {refusal}"
            raise
        finally:
            reservation.release()

    async def export(self, signal: AnySignal, body: bytes, encoding: Encoding) -> Message:
        if (held := signal_of(body, encoding)) and held != signal:
            reason = f"The body holds {held}, and was sent as {signal}. Post it to /v1/{held}."
            raise RefusalError(Failure.UNDECODABLE, reason)
        if signal == "metrics":
            self.intake.notices.add(Counter([_METRICS]))
            return ExportMetricsServiceResponse()
        loop = asyncio.get_running_loop()
        self._decoding += 1
        try:
            parcel, notices = await loop.run_in_executor(
                self._decoder, self._read, signal, body, encoding
            )
        finally:
            self._decoding -= 1
        too_late = 0 if parcel.is_empty else await self._commit(parcel, len(body))
        self._turned_away = None
        self.intake.notices.add(notices)  # The store has counted what came too late.
        return _response(signal, notices + Counter({_TOO_LATE: too_late}))

    def _read(
        self, signal: Signal, body: bytes, encoding: Encoding
    ) -> tuple[Parcel, Counter[Notice]]:
        try:
            table, batch = self._read_body(signal, body, encoding, self.intake.settings)
            batch.notices.update(batch.suggestions)
        except ReaderLostError:
            reason = "The process that reads requests ended, and is restarted. Send it again."
            raise RefusalError(Failure.READER_LOST, reason) from None
        except UndecodableError as error:
            raise RefusalError(Failure.UNDECODABLE, str(error)) from None
        return Parcel(table, batch.labels, batch.rulings), batch.notices

    async def _commit(self, parcel: Parcel, size: int) -> int:
        """Gives how many of its verdicts came too late to be stored."""
        # A large request gets more time, or it could never be acknowledged.
        patience = COMMIT_WAIT_SECONDS + parcel.size / 5000 + size / 10e6
        try:
            commit = asyncio.wrap_future(self.committer.submit(parcel))
            return await asyncio.wait_for(commit, patience)
        except TimeoutError:
            reason = "The store is not keeping up. Send it again; duplicates count once."
            raise RefusalError(Failure.OVERLOADED, reason) from None
        except UnavailableError as error:
            raise RefusalError(Failure.STORE_FAULT, str(error)) from None
        except Exception:
            # Still retryable: senders drop a batch for good on a 500.
            _log.exception("A commit failed")
            reason = "The commit failed; the server's log says why."
            raise RefusalError(Failure.STORE_FAULT, reason) from None


def _response(signal: Signal, notices: Counter[Notice]) -> Message:
    rejected = {notice: count for notice, count in notices.items() if notice.kind in _NOT_STORED}
    reasons = sorted({f"{notice.cause}. {notice.remedy}".strip() for notice in rejected})
    message, count = clean_text("; ".join(reasons), 2000), sum(rejected.values())
    if signal == "traces":
        spans: Any = {"rejected_spans": count, "error_message": message}
        return ExportTraceServiceResponse(partial_success=spans if count else None)
    logs: Any = {"rejected_log_records": count, "error_message": message}
    return ExportLogsServiceResponse(partial_success=logs if count else None)

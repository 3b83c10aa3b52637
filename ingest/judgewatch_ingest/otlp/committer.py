"""Commits all the requests that are waiting in one transaction, on one thread."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

import pyarrow as pa

from judgewatch.model.batch import ParentRuling, Receipt
from judgewatch.model.errors import UnavailableError
from judgewatch.model.label import Label
from judgewatch.settings.schema import Settings
from judgewatch.store.notices import NoticeLog
from judgewatch_ingest.otlp.verdict_columns import VerdictColumns

_STALL_SECONDS = 5
# A commit takes no more requests once it has this much, so that none waits long for its answer.
_GROUP_ROWS, _GROUP_BYTES = 50_000, 16 * 2**20
_GATHERING_SECONDS = 0.1
_UNEXPECTED = "The last commit failed; the server's log says why."
_log = logging.getLogger(__name__)


class Intake(Protocol):
    """Where a receiver commits: the store itself, or on a cluster its buffer."""

    notices: NoticeLog

    @property
    def settings(self) -> Settings: ...

    def add_labels(self, labels: Sequence[Label]) -> object: ...

    def add_verdicts(
        self, table: pa.Table, *, rulings: Sequence[ParentRuling]
    ) -> Receipt | None: ...


@dataclass(frozen=True)
class Parcel:
    """What one request adds to the store."""

    verdicts: pa.Table | VerdictColumns
    labels: Sequence[Label]
    rulings: Sequence[ParentRuling]

    @property
    def size(self) -> int:
        return len(self.verdicts)

    @property
    def bytes(self) -> int:
        if isinstance(self.verdicts, VerdictColumns):
            return self.verdicts.text_length
        return int(self.verdicts.get_total_buffer_size())

    @property
    def is_empty(self) -> bool:
        return not (self.size or self.labels or self.rulings)


class Committer:
    def __init__(self, intake: Intake, being_read: Callable[[], int]) -> None:
        """`being_read` counts the requests that will be submitted soon."""
        self._intake, self._being_read = intake, being_read
        self._waiting: dict[Future[int], Parcel] = {}
        self._changed = threading.Condition()
        self._closing = False
        self._busy_since: float | None = None
        self._fault: str | None = None
        self._tried_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="committer", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        """Why verdicts are not being stored now, if they are not."""
        since = self._busy_since
        if since and (seconds := time.monotonic() - since) > _STALL_SECONDS:
            return f"The writer has been busy with one commit for {seconds:.0f} seconds."
        return self._fault

    @property
    def idle_seconds(self) -> float:
        return 0 if self._busy_since else time.monotonic() - self._tried_at

    def submit(self, parcel: Parcel) -> Future[int]:
        """The future counts the verdicts that came too late to be stored.

        Cancelling it frees the parcel, so a stalled writer gathers no backlog.
        """
        future: Future[int] = Future()
        future.add_done_callback(self._forget)
        with self._changed:
            self._waiting[future] = parcel
            self._changed.notify()
        return future

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _forget(self, future: Future[int]) -> None:
        with self._changed:
            self._waiting.pop(future, None)

    def _run(self) -> None:
        while (group := self._next_group()) is not None:
            self._busy_since = time.monotonic()
            if group:
                self._commit(group)
            self._busy_since, self._tried_at = None, time.monotonic()

    def _next_group(self) -> dict[Future[int], Parcel] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            if not self._waiting:
                return None
            # Most of a commit's cost is fixed, so it waits for half of the requests under way.
            # Waiting for all would leave the reader idle during the commit.
            self._changed.wait_for(
                lambda: len(self._waiting) >= self._being_read(), _GATHERING_SECONDS
            )
            group, rows, size = {}, 0, 0
            while self._waiting and rows < _GROUP_ROWS and size < _GROUP_BYTES:
                future = next(iter(self._waiting))
                parcel = self._waiting.pop(future)
                if future.set_running_or_notify_cancel():
                    group[future] = parcel
                    rows += parcel.size + len(parcel.labels) + len(parcel.rulings)
                    size += parcel.bytes
            return group

    def _commit(self, group: dict[Future[int], Parcel]) -> None:
        parcels = group.values()
        try:
            if labels := [label for parcel in parcels for label in parcel.labels]:
                self._intake.add_labels(labels)
            receipt = self._intake.add_verdicts(
                _one_table(parcel.verdicts for parcel in parcels),
                rulings=[ruling for parcel in parcels for ruling in parcel.rulings],
            )
        except Exception as error:
            is_passing = isinstance(error, UnavailableError)
            if is_passing and not self._fault:
                _log.error("Senders are told to retry. %s", error)
            self._fault = str(error) if is_passing else _UNEXPECTED
            for future, parcel in group.items():
                if is_passing or len(group) == 1:
                    future.set_exception(error)
                else:  # One request that the store cannot take must not sink the others.
                    self._commit({future: parcel})
        else:
            if self._fault:
                _log.warning("Verdicts are being stored again.")
            self._fault = None
            start = 0
            for future, parcel in group.items():
                end = start + parcel.size
                future.set_result(receipt.too_late_between(start, end) if receipt else 0)
                start = end


def _one_table(parts: Iterable[pa.Table | VerdictColumns]) -> pa.Table:
    """In their order, since the first of two verdicts with one id is kept."""

    def tables() -> Iterator[pa.Table]:
        for are_lists, alike in groupby(parts, lambda part: isinstance(part, VerdictColumns)):
            run: list[Any] = list(alike)
            yield from [VerdictColumns.joined(run).table()] if are_lists else run

    return pa.concat_tables(tables())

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

from judgewatch.model.batch import ParentRuling
from judgewatch.model.errors import UnavailableError
from judgewatch.model.label import Label
from judgewatch.settings.schema import Settings
from judgewatch.store.notices import NoticeLog
from judgewatch_ingest.otlp.columns import Columns

_STALL_SECONDS = 5
_GROUP_ROWS = 50_000
_GATHERING_SECONDS = 0.1
_UNEXPECTED = "The last commit failed; the server's log says why."
_log = logging.getLogger(__name__)


class Intake(Protocol):
    """Where a receiver commits: the store itself, or on a cluster its buffer."""

    notices: NoticeLog

    @property
    def settings(self) -> Settings: ...

    def add_labels(self, labels: Sequence[Label]) -> object: ...

    def add_verdicts(self, table: pa.Table, *, rulings: Sequence[ParentRuling]) -> object: ...


@dataclass(frozen=True)
class Parcel:
    verdicts: pa.Table | Columns
    labels: Sequence[Label]
    rulings: Sequence[ParentRuling]

    @property
    def size(self) -> int:
        return self.verdicts.size if isinstance(self.verdicts, Columns) else len(self.verdicts)

    @property
    def is_empty(self) -> bool:
        return not (self.size or self.labels or self.rulings)


class Committer:
    def __init__(self, intake: Intake, more_coming: Callable[[], bool]) -> None:
        self._intake, self._more_coming = intake, more_coming
        self._waiting: dict[Future[None], Parcel] = {}
        self._waiting_rows = 0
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
    def waiting(self) -> tuple[int, int]:
        """How many requests, and how many verdicts in them."""
        with self._changed:
            return len(self._waiting), self._waiting_rows

    @property
    def idle_seconds(self) -> float:
        return 0 if self._busy_since else time.monotonic() - self._tried_at

    def submit(self, parcel: Parcel) -> Future[None]:
        """Cancelling the future frees the parcel, so a stalled writer gathers no backlog."""
        future: Future[None] = Future()
        future.add_done_callback(self._forget)
        with self._changed:
            self._waiting[future] = parcel
            self._waiting_rows += parcel.size
            self._changed.notify()
        return future

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _forget(self, future: Future[None]) -> None:
        with self._changed:
            if future in self._waiting:
                self._take(future)

    def _take(self, future: Future[None]) -> Parcel:
        parcel = self._waiting.pop(future)
        self._waiting_rows -= parcel.size
        return parcel

    def _run(self) -> None:
        while (group := self._next_group()) is not None:
            self._busy_since = time.monotonic()
            if group:
                self._commit(group)
            self._busy_since, self._tried_at = None, time.monotonic()

    def _next_group(self) -> dict[Future[None], Parcel] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            if not self._waiting:
                return None
            # Most of a small commit's cost is fixed, so wait for requests that are being decoded.
            self._changed.wait_for(lambda: not self._more_coming(), _GATHERING_SECONDS)
            group, rows = {}, 0
            while self._waiting and rows < _GROUP_ROWS:
                future = next(iter(self._waiting))
                parcel = self._take(future)
                if future.set_running_or_notify_cancel():
                    group[future] = parcel
                    rows += parcel.size
            return group

    def _commit(self, group: dict[Future[None], Parcel]) -> None:
        parcels = group.values()
        try:
            if labels := [label for parcel in parcels for label in parcel.labels]:
                self._intake.add_labels(labels)
            self._intake.add_verdicts(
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
            for future in group:
                future.set_result(None)


def _one_table(parts: Iterable[pa.Table | Columns]) -> pa.Table:
    """In their order, since the first of two verdicts with one id is kept."""

    def tables() -> Iterator[pa.Table]:
        for are_loose, alike in groupby(parts, lambda part: isinstance(part, Columns)):
            run: list[Any] = list(alike)
            yield from [Columns.joined(run).table()] if are_loose else run

    return pa.concat_tables(tables())

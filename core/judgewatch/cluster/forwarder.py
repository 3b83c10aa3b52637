"""A cluster's receiver: commits to its own buffer, then ships to the lake."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from judgewatch.model.batch import Notice, ParentRuling
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.label import Label
from judgewatch.model.text import clean_name, clean_text
from judgewatch.runtime.folder import Folder, SettingsFile
from judgewatch.settings.cluster import IDLE_REPORT_SECONDS
from judgewatch.settings.schema import Settings
from judgewatch.store.cluster.buffer import Buffer
from judgewatch.store.cluster.choice import cluster_settings, needing_the_extra
from judgewatch.store.cluster.shipment import Enclosure, Report, packed
from judgewatch.store.dialect import naive_utc
from judgewatch.store.notices import NoticeLog
from judgewatch.store.prepare import prepared

_DRAIN_SECONDS = 20
_log = logging.getLogger(__name__)


class Forwarder:
    """A commit leaves the buffer only after the lake has it, so it may arrive twice."""

    def __init__(self, folder: Folder, name: str) -> None:
        self.file = SettingsFile(folder)
        self._cluster = cluster_settings(self.settings, folder.settings_file)
        with needing_the_extra():
            from judgewatch.store.cluster.inbox import ship
            from judgewatch.store.cluster.lake import Lake
        self.name = clean_name(name)
        self.notices = NoticeLog(None)
        self.buffer = Buffer(folder.buffer, int(self._cluster.buffer_mb * 1e6))
        self.problem: str | None = None  # Why the last shipment failed.
        self.shipped_rows = 0
        self._lake = Lake(self._cluster)
        self._send = partial(ship, self._lake)
        self._told: Counter[Notice] = Counter()
        self._reported_at = float("-inf")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="shipper", daemon=True)
        self._thread.start()

    @property
    def settings(self) -> Settings:
        return self.file.settings

    def add_labels(self, labels: Sequence[Label]) -> None:
        self.buffer.add(packed(Enclosure(labels=list(map(_fit_for_json, labels)))))

    def add_verdicts(self, table: pa.Table, *, rulings: Sequence[ParentRuling] = ()) -> None:
        if rulings:
            self.buffer.add(packed(Enclosure(rulings=rulings)))
        if table.num_rows:
            arrival = now()
            rows = prepared(table, self.settings.content, arrival)
            times = pa.repeat(naive_utc(arrival), rows.num_rows)
            self.buffer.add(rows.append_column("received_at", times))

    def close(self) -> None:
        """Ship what is left, and sign off so that nobody waits for this receiver."""
        self._stop.set()
        self._thread.join(_DRAIN_SECONDS)
        if rows := self.buffer.rows:
            _log.error("%d rows were not shipped. Start again on this folder to ship them.", rows)
        if not self._thread.is_alive():
            self._lake.close()
            self.buffer.close()

    def _run(self) -> None:
        while True:
            is_last, began = self._stop.is_set(), time.monotonic()
            try:
                self.file.refresh()
                has_more = self._ship(is_last)
            except Exception as error:
                self._note_failure(error)
                has_more = False
            if is_last and not has_more:
                return
            if not has_more:
                self._stop.wait(max(began + self._cluster.ship_seconds - time.monotonic(), 0.1))

    def _ship(self, is_last: bool) -> bool:
        load = self.buffer.next_load()
        counted = Counter({tally.notice: tally.count for tally in self.notices.tallies()})
        news = list((counted - self._told).items())
        is_due = time.monotonic() - self._reported_at >= IDLE_REPORT_SECONDS
        if not (load.last or news or is_due or is_last):
            return False
        report = Report(
            id=self.buffer.id,
            name=self.name,
            sent_at=now(),
            complete_until=load.complete_until,
            waiting=load.left_behind,
            stopped=is_last and not load.left_behind,
        )
        rows = pa.concat_tables([load.rows, packed(Enclosure(notices=news, report=report))])
        self._send(rows)
        self._told, self._reported_at = counted, time.monotonic()
        self.shipped_rows += load.rows.num_rows
        self.buffer.release(load)
        if self.problem:
            _log.warning("Shipping works again.")
        self.problem = None
        return load.left_behind > 0

    def _note_failure(self, error: Exception) -> None:
        is_worded = isinstance(error, JudgewatchError)
        if not self.problem:
            _log.error("Verdicts wait in the buffer. %s", error, exc_info=not is_worded)
        self.problem = str(error) if is_worded else "Shipping failed; the receiver's log says why."


def _fit_for_json(label: Label) -> Label:
    """A sender's text may hold half of a surrogate pair."""
    texts: dict[str, Any] = {k: clean_text(v) for k, v in vars(label).items() if isinstance(v, str)}
    return replace(label, **texts)

"""Counts what was ignored, rejected or warned about, by cause."""

import threading
from collections import Counter
from dataclasses import astuple, dataclass, replace
from datetime import datetime

from judgewatch.model.batch import Notice
from judgewatch.model.calendar import now
from judgewatch.model.text import clean_name, clean_text
from judgewatch.model.verdict import OTHER, stable_id
from judgewatch.store.changes import Changes
from judgewatch.store.state import StateStore

_MOST_SUBJECTS = 1000


@dataclass(frozen=True)
class Tally:
    notice: Notice
    count: int
    first_at: datetime
    last_at: datetime


class NoticeLog:
    """Counts in memory and saves on `flush`, so it can still say why the store is failing."""

    def __init__(self, state: StateStore | None) -> None:
        self._saved = state.collection("notice", Tally, ticking=True) if state else None
        known = self._saved.all().values() if self._saved else ()
        self._tallies = {tally.notice: tally for tally in known}
        self._unsaved: set[Notice] = set()
        self._lock, self._trouble = threading.Lock(), Changes()

    def add(self, notices: Counter[Notice]) -> None:
        at = now()
        with self._lock:
            for seen, count in notices.items():
                notice = seen if seen in self._tallies else self._admitted(seen)
                old = self._tallies.get(notice) or Tally(notice, 0, at, at)
                self._tallies[notice] = replace(old, count=old.count + count, last_at=at)
                self._unsaved.add(notice)
                if notice.kind not in ("ignored", "suggestion") or old.count == 0:
                    self._trouble.add()

    def _admitted(self, notice: Notice) -> Notice:
        clean = Notice(
            notice.kind,
            clean_name(notice.cause),
            clean_name(notice.subject),
            clean_text(notice.remedy),
            clean_text(notice.settings_lines),
        )
        if clean in self._tallies or len(self._tallies) < _MOST_SUBJECTS:
            return clean
        return Notice(clean.kind, clean.cause, OTHER)

    def tallies(self) -> list[Tally]:
        self._trouble.read()
        with self._lock:
            return sorted(self._tallies.values(), key=lambda tally: -tally.count)

    def flush(self) -> None:
        if self._saved is None:
            return
        with self._lock:
            changed = {notice: self._tallies[notice] for notice in self._unsaved}
        self._saved.put_many({stable_id(*astuple(n)): tally for n, tally in changed.items()})
        with self._lock:
            self._unsaved -= {n for n, tally in changed.items() if self._tallies[n] is tally}

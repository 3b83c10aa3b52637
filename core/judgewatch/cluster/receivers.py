"""Up to when has all that the receivers acknowledged been counted?"""

from collections.abc import Iterable
from datetime import datetime

from judgewatch.model.calendar import now
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.cluster.choice import COLLECTED_FACT
from judgewatch.store.cluster.shipment import Report
from judgewatch.store.migrations import read_fact, write_fact


class Receivers:
    """The newest report of each receiver that has not signed off, once its verdicts count."""

    def __init__(self, ws: Workspace) -> None:
        self._state = ws.state
        self._saved = ws.state.collection("receiver", Report, quiet=True, ticking=True)
        self.reports = self._saved.all()
        with ws.database.session() as session:
            collected = read_fact(session, COLLECTED_FACT)
        # When nothing last waited in the lake.
        self.collected_at = datetime.fromisoformat(collected) if collected else None

    def note(self, reports: Iterable[Report], emptied_at: datetime | None) -> None:
        with self._state.lock:
            newest = {report.id: report for report in reports}
            self.remove(*(key for key, report in newest.items() if report.stopped))
            running = {key: report for key, report in newest.items() if not report.stopped}
            self._saved.put_many(running)
            self.reports = self.reports | running
            if emptied_at:
                with self._state.changing(quiet=True, ticking=True) as session:
                    write_fact(session, COLLECTED_FACT, emptied_at.isoformat())
                self.collected_at = emptied_at

    def remove(self, *ids: str) -> None:
        with self._state.lock:
            self._saved.delete(*ids)
            self.reports = {key: one for key, one in self.reports.items() if key not in ids}


def judged_until(ws: Workspace) -> datetime:
    """A cluster's server moves on by whole minutes, so that Trino's answers can be reused."""
    moment = complete_until(ws)
    return moment.replace(second=0, microsecond=0) if ws.cluster and ws.serving else moment


def complete_until(ws: Workspace) -> datetime:
    """The present, unless a cluster may still hold verdicts from before it.

    Nothing later is judged, so a receiver that lags is neither a silence nor a drop.
    """
    if ws.cluster is None:
        return now()
    receivers = ws.kept(Receivers)
    ends: list[datetime | None] = [one.complete_until for one in receivers.reports.values()]
    if ws.serving and not ends:
        ends.append(receivers.collected_at)
    return min(filter(None, [now(), ws.cluster.undecided_since, *ends]))

"""The receivers that ship to the lake, and how far each has been counted."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from judgewatch.model.calendar import now
from judgewatch.model.text import counted
from judgewatch.settings.schema import Settings
from judgewatch.store.cluster.shipment import Report
from judgewatch.store.database import Database
from judgewatch.store.migrations import COLLECTED_FACT, read_fact, write_fact
from judgewatch.store.state import StateStore

_GRACE = timedelta(seconds=45)  # Beyond `ship_seconds`; an idle receiver reports less often.
_MOST_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class ReceiverState:
    id: str
    name: str
    last_report: datetime
    complete_until: datetime  # All that it acknowledged before this is counted.
    lag_seconds: float
    waiting: int  # Rows in its buffer, as of that report.
    lagging: bool


@dataclass(frozen=True, kw_only=True)
class ClusterStatus:
    sentence: str
    healthy: bool
    problem: str | None  # What is wrong with Trino or the catalog.
    complete_until: datetime
    receivers: list[ReceiverState]  # The furthest behind first.


class Receivers:
    """The newest report of each receiver that has not signed off, once its verdicts count."""

    def __init__(self, state: StateStore, local: Database) -> None:
        self._state = state
        self._saved = state.collection("receiver", Report, ticking=True)
        self.reports = self._saved.all()
        with local.session() as session:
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
                with self._state.changing(ticking=True) as session:
                    write_fact(session, COLLECTED_FACT, emptied_at.isoformat())
                self.collected_at = emptied_at

    def remove(self, *ids: str) -> None:
        with self._state.lock:
            self._saved.delete(*ids)
            self.reports = {key: one for key, one in self.reports.items() if key not in ids}

    def states(self, late: datetime) -> list[ReceiverState]:
        present = now()
        return [
            ReceiverState(
                id=one.id,
                name=one.name,
                last_report=one.sent_at,
                complete_until=one.complete_until,
                lag_seconds=max((present - one.complete_until).total_seconds(), 0),
                waiting=one.waiting,
                lagging=one.complete_until < late,
            )
            for one in sorted(self.reports.values(), key=lambda one: one.complete_until)
        ]

    def status(
        self, until: datetime, problem: str | None, settings: Settings, is_serving: bool
    ) -> ClusterStatus:
        assert settings.cluster
        present = now()
        late = present - _GRACE - timedelta(seconds=settings.cluster.ship_seconds)
        receivers = self.states(late)
        if healthy := not problem and until >= late:
            behind = (present - until).total_seconds()
            sentence = f"{counted(len(receivers), 'receiver')}; figures are {behind:.0f} s behind."
        else:
            sentence = (
                f"{problem or _cause(receivers, is_serving)} Verdicts since"
                f" {settings.calendar.say(until)} may be missing, and that time is not checked"
                " for incidents yet."
            )
        return ClusterStatus(
            sentence=sentence,
            healthy=healthy,
            problem=problem,
            complete_until=until,
            receivers=receivers,
        )


def _cause(receivers: list[ReceiverState], is_serving: bool) -> str:
    if not is_serving:
        return "Shipments are counted only while `judgewatch serve` runs."
    names = [one.name for one in receivers if one.lagging]
    if len(names) == len(receivers):  # With this server's own, so the fault is here.
        return "The server is behind in counting what was shipped."
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    who = ", ".join(names[:_MOST_NAMED]) + more
    if not names:
        return "Verdicts that wait for a parent span are being decided."
    return f"Receivers {who} are behind." if len(names) > 1 else f"Receiver {who} is behind."

"""Is the cluster keeping up, and who is behind?"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from judgewatch.cluster.collecting import collect_from_receivers
from judgewatch.cluster.receivers import Receivers, complete_until
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.text import counted
from judgewatch.runtime.operations import name_of, operation
from judgewatch.runtime.workspace import Workspace

if TYPE_CHECKING:
    from judgewatch.store.cluster.store import ClusterStore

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


@operation(route="cluster")
def cluster_status(ws: Workspace) -> ClusterStatus:
    """Asks neither Trino nor the catalog, so it answers while they are down."""
    cluster = _cluster_of(ws)
    present, until = now(), complete_until(ws)
    late = present - _GRACE - timedelta(seconds=cluster.lake.settings.ship_seconds)
    reports = sorted(ws.kept(Receivers).reports.values(), key=lambda one: one.complete_until)
    receivers = [
        ReceiverState(
            id=one.id,
            name=one.name,
            last_report=one.sent_at,
            complete_until=one.complete_until,
            lag_seconds=max((present - one.complete_until).total_seconds(), 0),
            waiting=one.waiting,
            lagging=one.complete_until < late,
        )
        for one in reports
    ]
    problem = ws.routine_failures.get(name_of(collect_from_receivers)) or cluster.problem
    if healthy := not problem and until >= late:
        behind = (present - until).total_seconds()
        sentence = f"{counted(len(receivers), 'receiver')}; figures are {behind:.0f} s behind."
    else:
        sentence = (
            f"{problem or _cause(ws, receivers)} Verdicts since {ws.settings.calendar.say(until)}"
            " may be missing, and that time is not checked for incidents yet."
        )
    return ClusterStatus(
        sentence=sentence,
        healthy=healthy,
        problem=problem,
        complete_until=until,
        receivers=receivers,
    )


def cluster_warning(ws: Workspace) -> str | None:
    """What must be said beside any figure just now."""
    status = cluster_status(ws) if ws.cluster else None
    return status.sentence if status and not status.healthy else None


def _cause(ws: Workspace, receivers: list[ReceiverState]) -> str:
    if not ws.serving:
        return "Shipments are counted only while `judgewatch serve` runs."
    names = [one.name for one in receivers if one.lagging]
    if len(names) == len(receivers):  # With this server's own, so the fault is here.
        return "The server is behind in counting what was shipped."
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    who = ", ".join(names[:_MOST_NAMED]) + more
    if not names:
        return "Verdicts that wait for a parent span are being decided."
    return f"Receivers {who} are behind." if len(names) > 1 else f"Receiver {who} is behind."


@operation(route="cluster/retire", method="POST")
def retire_receiver(ws: Workspace, receiver: str) -> ReceiverState:
    """Stop waiting for one that is gone, by its id or name. If it reports again, it is back."""
    known = cluster_status(ws).receivers
    matches = [one for one in known if receiver in (one.id, one.name)]
    if len(matches) != 1:
        listed = ", ".join(f"{one.id} ({one.name})" for one in matches or known) or "none"
        trouble = "Several receivers are" if matches else "No receiver is"
        raise UsageError(f"{trouble} called {receiver!r}. Give one of these ids: {listed}.")
    ws.kept(Receivers).remove(matches[0].id)
    return matches[0]


@operation(route="cluster/compact", method="POST")
def compact_tables(ws: Workspace) -> None:
    cluster = _cluster_of(ws)
    cluster.catch_up()
    cluster.upkeep.thorough()
    cluster.upkeep.routine()


def _cluster_of(ws: Workspace) -> "ClusterStore":
    if ws.cluster is None:
        raise UsageError("This store is on no cluster. Name the server's folder, or its --url.")
    return ws.cluster

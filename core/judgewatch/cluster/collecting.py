"""Counts what the receivers have shipped, and keeps the tables in shape."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from judgewatch.model.calendar import now
from judgewatch.model.errors import reason_of
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.cluster.shipment import unpacked

if TYPE_CHECKING:
    from judgewatch.store.cluster.store import ClusterStore

_PROBE_SECONDS = 15
_TURN_SECONDS = 5


@dataclass
class _Times:
    cleaned_on: date | None = None


def _times(_: Workspace) -> _Times:
    return _Times()


def collect_from_receivers(ws: Workspace) -> None:
    if (cluster := ws.cluster) is None:
        return
    try:
        _collect(ws, cluster)
    except Exception as error:
        cluster.collecting_problem = reason_of(error)
        raise
    cluster.collecting_problem = None


def _collect(ws: Workspace, cluster: "ClusterStore") -> None:
    began = time.monotonic()
    # So that an outage shows while no verdict comes, and costs no reading of files.
    if cluster.collecting_problem or began - cluster.trino.answered_at > _PROBE_SECONDS:
        cluster.catch_up()
        cluster.trino.probe()
    if cluster.undecided_since:
        cluster.settle()
    while collect_once(ws, cluster) and time.monotonic() - began < _TURN_SECONDS:
        pass


def collect_once(ws: Workspace, cluster: "ClusterStore") -> bool:
    """Whether more files wait. Every step may be repeated, except that notices then count twice."""
    began, inbox = now(), cluster.inbox
    if not (waiting := inbox.waiting()):
        return False
    cluster.catch_up()  # Refuses a table that is another folder's, before anything is taken.
    rows, files = inbox.read(waiting)
    verdicts, enclosures = unpacked(rows)
    if labels := [label for one in enclosures for label in one.labels]:
        ws.add_labels(labels)
    ws.add_verdicts(verdicts, rulings=[ruling for one in enclosures for ruling in one.rulings])
    has_more = len(files) < len(waiting)
    reports = (one.report for one in enclosures if one.report)
    cluster.receivers.note(reports, None if has_more else began)
    for one in enclosures:
        ws.notices.add(Counter(dict(one.notices)))
    inbox.mark_counted(files)
    return has_more


def clear_counted_shipments(ws: Workspace) -> None:
    if cluster := ws.cluster:
        cluster.inbox.remove_counted()
        cluster.upkeep.shorten_arrivals()


def keep_the_tables_compact(ws: Workspace) -> None:
    if (cluster := ws.cluster) is None:
        return
    times, today = ws.kept(_times), now().date()
    cluster.catch_up()
    cluster.upkeep.routine()
    if times.cleaned_on not in (None, today):
        cluster.upkeep.thorough()
    times.cleaned_on = today

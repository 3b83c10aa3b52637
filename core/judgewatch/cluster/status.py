"""Whether the cluster keeps up, and what an operator can do about it."""

from typing import TYPE_CHECKING

from judgewatch.model.errors import UsageError
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.cluster.receivers import ClusterStatus, ReceiverState

if TYPE_CHECKING:
    from judgewatch.store.cluster.store import ClusterStore


@operation(route="cluster")
def cluster_status(ws: Workspace) -> ClusterStatus:
    """Asks neither Trino nor the catalog, so it answers while they are down."""
    return _cluster_of(ws).status()


@operation(route="cluster/retire", method="POST")
def retire_receiver(ws: Workspace, receiver: str) -> ReceiverState:
    """Stop waiting for one that is gone, by its id or name. If it reports again, it is back."""
    known = cluster_status(ws).receivers
    matches = [one for one in known if receiver in (one.id, one.name)]
    if len(matches) != 1:
        listed = ", ".join(f"{one.id} ({one.name})" for one in matches or known) or "none"
        trouble = "Several receivers are" if matches else "No receiver is"
        raise UsageError(f"{trouble} called {receiver!r}. Give one of these ids: {listed}.")
    _cluster_of(ws).receivers.remove(matches[0].id)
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

"""Opens the verdicts where the settings say that they are, and refuses a folder that disagrees."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from judgewatch.model.errors import JudgewatchError
from judgewatch.settings.cluster import ClusterSettings
from judgewatch.settings.schema import Settings
from judgewatch.store.database import Database
from judgewatch.store.migrations import CLUSTER_FACT, MOVE_FACT, read_fact
from judgewatch.store.state import StateStore
from judgewatch.store.tables import rollups

if TYPE_CHECKING:
    from judgewatch.store.cluster.store import ClusterStore


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise JudgewatchError(
            f"[cluster] in the settings needs {error.name}. Install judgewatch with its `cluster`"
            " extra, as in: pip install '.[cluster]'"
        ) from None


def cluster_settings(settings: Settings, file: Path) -> ClusterSettings:
    if settings.cluster is None:
        raise JudgewatchError(
            f"{file} has no [cluster] section. Add it, or name one with --config."
        )
    return settings.cluster


def open_cluster(local: Database, state: StateStore, settings: Settings) -> "ClusterStore | None":
    """None for a store that is all in its file."""
    check_folder(local, settings)
    if settings.cluster is None:
        return None
    with needing_the_extra():
        from judgewatch.store.cluster.store import ClusterStore
    return ClusterStore(local, state, settings, settings.cluster)


def check_folder(local: Database, settings: Settings) -> None:
    with local.session() as session:
        is_clustered, move = read_fact(session, CLUSTER_FACT), read_fact(session, MOVE_FACT)
        holds_counts = session.tuples(sa.select(rollups.c.slot).limit(1))
    if move:
        raise JudgewatchError(
            f"The move into {local.path} is not finished. Run `judgewatch cluster move` again."
        )
    if is_clustered and settings.cluster is None:
        raise JudgewatchError(
            f"The verdicts of {local.path} are in a cluster. Put [cluster] back in the settings."
        )
    if settings.cluster and holds_counts and not is_clustered:
        raise JudgewatchError(
            f"{local.path} holds verdicts of its own. Take [cluster] out of its settings, and copy"
            " it to the cluster with `judgewatch cluster move`, into a new data folder."
        )

"""Puts a data folder on a cluster that it has not served before."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.scope import EVERYTHING
from judgewatch.runtime.folder import Folder, SettingsFile
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch.store.cluster.choice import check_folder, cluster_settings, needing_the_extra
from judgewatch.store.migrations import open_database
from judgewatch.store.tables import DECISION_COUNTS

if TYPE_CHECKING:
    from judgewatch.store.cluster.move import Moved, Progress


def move_to_cluster(original: Folder, target: Folder, progress: "Progress") -> "Moved":
    if original.path.resolve() == target.path.resolve():
        raise UsageError("The original stays as it is, so give --data a new folder.")
    with _taken(target) as settings:
        cluster = cluster_settings(settings, target.settings_file)
        with needing_the_extra():
            from judgewatch.store.cluster.move import move
        if original.demo_mark.exists():
            shutil.copyfile(original.demo_mark, target.demo_mark)
        return move(original.store, target.store, cluster, progress)


def adopt_cluster(folder: Folder) -> int:
    """Gives the number of verdicts."""
    with _taken(folder) as settings:
        cluster = cluster_settings(settings, folder.settings_file)
        with needing_the_extra():
            from judgewatch.store.cluster.journal import Ownership
            from judgewatch.store.cluster.lake import Lake
        with closing(open_database(folder.store)) as local, closing(Lake(cluster)) as lake:
            check_folder(local, settings)
            Ownership(lake, local).table(adopt=True)
        with Workspace(folder) as ws:
            assert ws.cluster
            ws.cluster.catch_up()
            return int(ws.verdicts.counts(EVERYTHING)[list(DECISION_COUNTS)].to_numpy().sum())


@contextmanager
def _taken(folder: Folder) -> Iterator[Settings]:
    if not (lock := folder.try_lock()):
        raise JudgewatchError(f"{folder.path} is in use. Stop the server or command that has it.")
    try:
        yield SettingsFile(folder).settings
    finally:
        lock.release()

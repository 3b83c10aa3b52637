"""An open store with its settings: the first argument of every operation."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import pandas as pd
import pyarrow as pa

from judgewatch.model.batch import Batch, Notice, ParentRuling, Receipt
from judgewatch.model.errors import UnavailableError
from judgewatch.model.label import Label
from judgewatch.model.verdict import verdict_table
from judgewatch.runtime.cache import Cache
from judgewatch.runtime.folder import Folder, SettingsFile
from judgewatch.runtime.operations import operation
from judgewatch.settings.schema import Settings
from judgewatch.store.cluster.choice import open_cluster
from judgewatch.store.imports import finish_undoing
from judgewatch.store.migrations import open_database
from judgewatch.store.notices import NoticeLog
from judgewatch.store.state import StateStore
from judgewatch.store.verdicts import VerdictStore

T = TypeVar("T")
DUPLICATE = Notice("ignored", "duplicate of a stored verdict")


class Workspace:
    """Safe to share between threads. Without a folder it lives in memory."""

    def __init__(self, folder: Folder | None = None, settings: Settings | None = None) -> None:
        self.folder = folder
        self.routine_failures: dict[str, str] = {}
        self.stopping = threading.Event()  # A routine with long work leaves the rest for later.
        self._file = SettingsFile(folder, settings)
        settings = self._file.settings
        self.database = open_database(folder.store if folder else None)
        self.state = StateStore(self.database)
        try:
            self.cluster = open_cluster(self.database, self.state, settings) if folder else None
            self.verdicts = self.cluster or VerdictStore(self.database, settings)
            with suppress(UnavailableError):  # A routine tries again.
                finish_undoing(self.verdicts, self.state)
        except BaseException:
            self.database.close()
            raise
        self.notices = NoticeLog(self.state)
        self.cache = Cache(self.verdicts)
        if self.cluster:
            self.cluster.cache = self.cache
        self._kept: dict[Callable[[Workspace], Any], Any] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(UnavailableError):
            self.notices.flush()
        self.verdicts.close()
        self.database.close()

    @property
    def serving(self) -> bool:
        return self.verdicts.is_live

    @serving.setter
    def serving(self, is_live: bool) -> None:
        self.verdicts.is_live = is_live

    @property
    def settings(self) -> Settings:
        return self.verdicts.settings

    @property
    def settings_problem(self) -> str | None:
        """Why the file's newest edit is not in force."""
        return self._file.problem

    def refresh_settings(self) -> None:
        self._file.refresh(self.verdicts.apply_settings)

    def record(self, batch: Batch, import_id: str | None = None) -> Receipt:
        """Store all that a request held. The receipt counts its verdicts."""
        if batch.labels:
            self.add_labels([replace(label, import_id=import_id) for label in batch.labels])
        receipt = self.add_verdicts(verdict_table(batch.verdicts), import_id, batch.rulings)
        self.notices.add(batch.notices)
        return receipt

    def add_verdicts(
        self, table: pa.Table, import_id: str | None = None, rulings: Sequence[ParentRuling] = ()
    ) -> Receipt:
        if not (table.num_rows or rulings):
            return Receipt(0, 0)
        notices: Counter[Notice] = Counter()
        receipt = self.verdicts.append(table, notices, rulings, import_id)
        self.notices.add(notices + Counter({DUPLICATE: receipt.duplicates}))
        return receipt

    def add_labels(self, labels: Sequence[Label]) -> Receipt:
        return self.state.labels.add(labels)

    def labels(self) -> pd.DataFrame:
        """All labels with their history, oldest first, under today's monitor names.

        A category is renamed here only on a label that names its monitor.
        """
        frame = self.state.labels.frame()
        for name, monitor in self.settings.monitors.items():
            if monitor.aliases or monitor.category_aliases:
                its = frame["monitor"].isin([name, *monitor.aliases])
                frame.loc[its, "monitor"] = name
                renamed = frame.loc[its, "category"].replace(monitor.category_aliases)
                frame.loc[its, "category"] = renamed
        return frame

    def kept(self, make: Callable[["Workspace"], T]) -> T:
        """The one object that `make` builds for this workspace, such as a detector's state."""
        with self._lock:
            if make not in self._kept:
                self._kept[make] = make(self)
            value: T = self._kept[make]
        return value


@dataclass(frozen=True)
class Context:
    """What a command or a page needs to know before it asks anything else."""

    settings: Settings
    data_folder: str | None
    settings_file: str | None
    settings_problem: str | None  # Why the file's newest edit is not in force.
    cluster_warning: str | None  # Why the newest verdicts may be missing.
    serving: bool
    simulated: bool


@operation
def context(ws: Workspace) -> Context:
    return Context(
        settings=ws.settings,
        data_folder=str(ws.folder.path.resolve()) if ws.folder else None,
        settings_file=str(ws.folder.settings_file.resolve()) if ws.folder else None,
        settings_problem=ws.settings_problem,
        cluster_warning=ws.verdicts.delay_warning(),
        serving=ws.serving,
        simulated=ws.folder is not None and ws.folder.demo_mark.exists(),
    )

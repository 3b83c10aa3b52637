"""Keeps some labels out of the export of mistakes, so that a tuned judge can be tested fairly."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from judgewatch.model.calendar import now
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.state import Collection


@dataclass(frozen=True)
class Export:
    """All of a monitor's exports so far: the time of the last, and the least share held out."""

    at: datetime
    held_out: float

    def merged(self, other: "Export | None") -> "Export":
        return Export(max(self.at, other.at), min(self.held_out, other.held_out)) if other else self

    def never_exported(self, labelled: pd.DataFrame) -> pd.DataFrame:
        """The held-out share, right or wrong, and all that were labelled since.

        Leaving out only the exported mistakes would flatter the judge that made them.
        """
        firsts = (min(x.received_at or self.at for x in own) for own in labelled["labels"])
        is_later = np.array([first > self.at for first in firsts], dtype=bool)
        weights = labelled["sample_weight"] / np.where(is_later, 1, self.held_out or 1)
        is_kept = is_later | is_held_out(labelled["item_id"], self.held_out)
        return labelled.assign(sample_weight=weights)[is_kept]


def is_held_out(requests: pd.Series, share: float) -> np.ndarray:
    """The same requests every time and for every monitor, so that no two exports add up to all."""
    places = (int(stable_id("held out", one)[:8], 16) / 16**8 for one in requests.tolist())
    return np.fromiter(places, float, len(requests)) < share


def _exports(ws: Workspace) -> Collection[Export]:
    return ws.state.collection("mistakes_export", Export)


def note_export(ws: Workspace, monitors: Iterable[str]) -> None:
    for monitor in monitors:
        _exports(ws).update(monitor, Export(now(), ws.settings.spot_checks.held_out).merged)


def exports_of(ws: Workspace, *monitors: str) -> Export | None:
    found = None
    for name, one in _exports(ws).all().items():
        if ws.settings.monitor_name(name) in monitors:
            found = one.merged(found)
    return found

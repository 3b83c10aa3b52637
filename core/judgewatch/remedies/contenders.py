"""The judges that can be compared or put on a panel: monitors, their versions and candidates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches

import pandas as pd

from judgewatch.agreement.candidates import REPLAY_MARK, Candidate, stored_candidates
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.rates.catalog import catalog
from judgewatch.remedies.queries import RULING, items_of
from judgewatch.remedies.replayed import rulings_of, verdicts_on_labelled_items
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

DECIDED = ("block", "allow")


@dataclass(frozen=True)
class Contender:
    name: str
    scope: Scope  # Its monitor's verdicts.
    candidate: Candidate | None = None

    @property
    def monitor(self) -> str:
        return self.scope.monitor[0]

    def rulings(self, ws: Workspace, item_ids: Iterable[str]) -> pd.DataFrame:
        """Its ruling on each item of these requests, newest first."""
        if self.candidate is None:
            return items_of(ws.verdicts, self.scope, item_ids, RULING)
        replayed = rulings_of(ws, self.scope, self.candidate)
        return replayed.loc[among(replayed["item_id"], item_ids), list(RULING)]

    def rulings_on_labelled(self, ws: Workspace, item_ids: Iterable[str]) -> pd.DataFrame:
        """The same for labelled requests, whose verdicts are at hand."""
        if self.candidate:
            return self.rulings(ws, item_ids)
        known = verdicts_on_labelled_items(ws, self.scope)[list(RULING)]
        return known[among(known["item_id"], item_ids)].iloc[::-1]


@dataclass(frozen=True)
class JudgeName:
    name: str
    monitor: str
    is_candidate: bool = False
    version: str | None = None


def name_of_version(monitor: str, version: str) -> str:
    return f"{monitor}@{version}"


@operation
def judge_names(ws: Workspace, scope: Scope) -> list[JudgeName]:
    """Every monitor in scope, its versions where it has several, and its candidates."""
    counts = ws.verdicts.counts(scope, ("monitor", "judge_version"))
    candidates = stored_candidates(ws).values()
    names = []
    for monitor, rows in counts.groupby("monitor"):
        versions = sorted(rows["judge_version"].fillna(NOT_SET))
        names.append(JudgeName(monitor, monitor))
        names += [
            JudgeName(REPLAY_MARK + one.name, monitor, is_candidate=True)
            for one in candidates
            if one.monitor == monitor
        ]
        if len(versions) > 1:
            names += [JudgeName(name_of_version(monitor, v), monitor, version=v) for v in versions]
    return names


def contender(ws: Workspace, scope: Scope, name: str) -> Contender:
    """Read MONITOR, CANDIDATE, replay:CANDIDATE or MONITOR@VERSION, in that order."""
    known = catalog(ws).choices
    if (monitor := ws.settings.monitor_name(name)) in known["monitor"]:
        return Contender(monitor, scope.only(monitor))
    candidates = stored_candidates(ws)
    if found := candidates.get(name.removeprefix(REPLAY_MARK)):
        return Contender(REPLAY_MARK + found.name, scope.only(found.monitor), found)
    for mark in (position for position, letter in enumerate(name) if letter == "@"):
        monitor, version = ws.settings.monitor_name(name[:mark]), name[mark + 1 :]
        if monitor in known["monitor"] and version in known["judge_version"]:
            return Contender(name, replace(scope.only(monitor), judge_version=(version,)))
    close = get_close_matches(name, [one.name for one in judge_names(ws, Scope())], n=1)
    raise UsageError(
        f"No judge is called {name}.{f' Is it {close[0]}?' if close else ''} Name a monitor,"
        " MONITOR@VERSION, or a candidate from `judgewatch replay --list`."
    )


def among(ids: pd.Series, wanted: Iterable[str]) -> pd.Series:
    """`isin` on Arrow text converts each wanted value by itself, which is many times slower."""
    return ids.astype(object).isin(set(wanted))

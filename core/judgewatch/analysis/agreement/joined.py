"""Every label joined to every verdict that it speaks of, whatever the period or filters."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property

import numpy as np
import pandas as pd

from judgewatch.analysis.agreement.chances import Plan, design_columns, sides_of
from judgewatch.analysis.agreement.matching import Candidate, Matches, Policies, match_labels
from judgewatch.analysis.agreement.sources import History, State, VerdictsByKey
from judgewatch.analysis.agreement.votes import Tally, tally
from judgewatch.analysis.categories import monitor_categories
from judgewatch.analysis.coverage import patience
from judgewatch.model.scope import ALL_ENVIRONMENTS, FILTERS, NOT_SET, Scope
from judgewatch.model.spot_check import SpotCheck
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch.store.labelled import keys_of

_POLICY_SECONDS = 5


@dataclass(frozen=True, eq=False)
class Joined:
    version: int
    frame: pd.DataFrame
    """One row a verdict with a vote, oldest first. `status` is counted, disputed or picked."""
    verdicts: pd.DataFrame
    """Every monitor's verdicts on the labelled and the drawn items, oldest first."""
    matches: Matches
    batches: tuple[SpotCheck, ...]
    policies: Policies

    @cached_property
    def rejudging(self) -> frozenset[str]:
        """Monitors seen to judge an item more than once."""
        return frozenset(self.frame["monitor"][self.frame["rejudged"]])


def joined(ws: Workspace) -> Joined:
    """The same object until a label, a batch or their verdicts change.

    It is current, except that on a large store a new category on other items may take seconds.
    """
    return ws.kept(_Joiner).current()


class _Joiner:
    def __init__(self, ws: Workspace) -> None:
        self._ws, self._lock = ws, threading.Lock()
        self._verdicts = VerdictsByKey(ws)
        self._history: History | None = None
        self._batches: dict[str, SpotCheck] = {}
        self._keys: set[str] = set()
        self._plans: dict[str, Plan] = {}
        self._last: Joined | None = None

    def current(self) -> Joined:
        state = self._ws.kept(State)
        with self._lock:
            history, batches, last = state.history(), state.batches(), self._last
            is_same = history is self._history and batches is self._batches
            # With the drawn items at hand, a review in the browser needs no search of the store.
            drawn = (draw.item_id for batch in batches.values() for draw in batch.draws)
            keys = self._keys if is_same else keys_of(history.stored).union(drawn)
            verdicts = self._verdicts.of(keys)
            if last and is_same and verdicts is last.verdicts and _hold(self._ws, last.policies):
                return last
            policies = policies_of(self._ws)
            today = cache(policies.settings.monitor_name)
            kept = self._plans if last and last.policies.settings is policies.settings else {}
            plans = {name: kept.get(name) or Plan(one, today) for name, one in batches.items()}
            version = last.version + 1 if last else 0
            self._last = _join(version, history, verdicts, plans, policies)
            self._history, self._batches, self._keys, self._plans = history, batches, keys, plans
            return self._last


def _hold(ws: Workspace, policies: Policies) -> bool:
    """A page asks for the join ten times, and traffic seldom brings a new category."""
    lately = ws.cached("policies", lambda: policies_of(ws), min(patience(ws), _POLICY_SECONDS))
    return policies == lately or policies == policies_of(ws)


def policies_of(ws: Workspace) -> Policies:
    known = monitor_categories(ws)
    findings = {
        name
        for name, one in known.items()
        if (one.kind or ws.settings.monitor(name).category_kind) == "finding"
    }
    names = {name: frozenset(one.names) for name, one in known.items()}
    return Policies(ws.settings, names, frozenset(findings))


def in_scope(ws: Workspace, frame: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    """The rows that the store would keep for this scope."""
    keep = np.ones(len(frame), dtype=bool)
    if scope.since:
        keep &= frame["time"] >= scope.since
    if scope.until:
        keep &= frame["time"] < scope.until
    wanted = {name: getattr(scope, name) for name in FILTERS}
    wanted["monitor"] = [ws.settings.monitor_name(name) for name in scope.monitor]
    if ALL_ENVIRONMENTS in scope.environment:
        del wanted["environment"]
    elif not scope.environment and ws.verdicts.holds_production():
        keep &= ~frame["environment"].str.lower().isin(ws.settings.non_production)
    for name, values in wanted.items():
        if values:
            keep &= frame[name].fillna(NOT_SET).isin(values)
    return frame[keep]


def newest(frame: pd.DataFrame, apart: Sequence[str] = ()) -> pd.DataFrame:
    return frame.drop_duplicates(["monitor", "item_id", *apart], keep="last")


def _join(
    version: int,
    history: History,
    verdicts: pd.DataFrame,
    plans: dict[str, Plan],
    policies: Policies,
) -> Joined:
    matches = match_labels(history.current, _candidates(verdicts), policies)
    tallies = _tallies(matches)
    frame = verdicts.assign(rejudged=verdicts.duplicated(["monitor", "item_id"], keep=False))
    frame = frame.iloc[list(tallies)].reset_index(drop=True)
    pairs = list(zip(frame["monitor"].tolist(), frame["item_id"].tolist(), strict=True))
    counted = list(tallies.values())
    parts = [
        frame,
        _truth_columns(policies.settings, frame["monitor"], counted),
        design_columns(pairs, counted, verdicts, plans, policies),
    ]
    frame = pd.concat(parts, axis=1)
    frame = frame.assign(side=sides_of(frame), trace_weight=frame["weight"].fillna(1.0))
    batches = tuple(plan.batch for plan in plans.values())
    return Joined(version, frame, verdicts, matches, batches, policies)


def _candidates(verdicts: pd.DataFrame) -> list[Candidate]:
    columns = (
        verdicts[name].to_numpy(dtype=object, na_value=None) for name in Candidate._fields[1:]
    )
    return list(map(Candidate, range(len(verdicts)), *columns))


def _tallies(matches: Matches) -> dict[int, Tally]:
    """Monitors that share an item mostly share its labels too, so each set is counted once."""
    counted: dict[tuple[str, ...], Tally | None] = {}
    found = {}
    for row, labels in sorted(matches.labels.items()):
        key = tuple([label.label_id for label in labels])
        if key not in counted:
            counted[key] = tally(labels)
        if one := counted[key]:
            found[row] = one
    return found


def _truth_columns(settings: Settings, monitors: pd.Series, tallies: list[Tally]) -> pd.DataFrame:
    def column(name: str) -> list[object]:
        return [getattr(one, name) for one in tallies]

    values = {field.name: column(field.name) for field in fields(Tally)}
    truth = pd.Series(values["truth"], dtype="str")
    status = np.select([truth.isna(), np.array(values["picked"], bool)], ["disputed", "picked"], "")
    named = [
        one.categories and tuple(map(settings.monitor(monitor).category_name, one.categories))
        for monitor, one in zip(monitors.tolist(), tallies, strict=True)
    ]
    return pd.DataFrame(
        {
            "truth": truth,
            "bad": truth == "block",
            "status": pd.Series(status, dtype="str").replace("", "counted"),
            "bad_votes": pd.Series(values["bad_votes"], dtype=int),
            "good_votes": pd.Series(values["good_votes"], dtype=int),
            "reviewer_score": pd.Series(values["score"], dtype=float),
            "named_categories": pd.Series(named, dtype=object),
            "not_blind": pd.Series([blind is False for blind in values["blind"]], dtype=bool),
            "label_time": pd.Series(values["time"], dtype="datetime64[us, UTC]"),
            "labels": pd.Series(values["labels"], dtype=object),
        }
    )

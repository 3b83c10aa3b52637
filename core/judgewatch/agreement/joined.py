"""Every label joined to every judging that it speaks of, whatever the period or filters."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from judgewatch.agreement.chances import Plan, with_chances
from judgewatch.agreement.joining import Join, join, spliced
from judgewatch.agreement.label_sources import History, State, VerdictsByKey, for_the_monitors
from judgewatch.agreement.matching import Policies
from judgewatch.agreement.queries import keys_of
from judgewatch.model.spot_check import SpotCheck
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.changes import Changes
from judgewatch.store.items import request_ids
from judgewatch.store.tables import LABEL_KEYS


@dataclass(frozen=True, eq=False)
class Joined(Join):
    """Its `frame` has the columns of `with_chances` too."""

    version: int
    batches: tuple[SpotCheck, ...]
    policies: Policies
    batches_by_monitor: dict[str, set[str]]  # The ids of those that gave it a label.

    @cached_property
    def rejudging(self) -> frozenset[str]:
        """Monitors seen to judge an item more than once."""
        return frozenset(self.frame["monitor"][self.frame["rejudged"]])


def joined(ws: Workspace) -> Joined:
    """The same object until a label, a batch or their verdicts change.

    It is current, except that on a large store a new category on other items may take a minute.
    """
    return ws.kept(_Joiner).current()


@dataclass(frozen=True)
class _Sources:
    history: History
    batches: dict[str, SpotCheck]
    verdicts: pd.DataFrame
    rewrites: int
    policies: Policies


class _Joiner:
    def __init__(self, ws: Workspace) -> None:
        self._ws, self._lock, self._changes = ws, threading.Lock(), Changes()
        self._forget()

    def _forget(self) -> None:
        self._verdicts = VerdictsByKey(self._ws)
        self._labels_by_key: dict[str, list[int]] = defaultdict(list)  # Places in the history.
        self._plans: list[Plan] = []
        self._last: tuple[_Sources, Join, Joined] | None = None

    def current(self) -> Joined:
        with self._lock:
            try:
                found = self._current()
            except BaseException:
                self._forget()  # It may have taken in a label that it has not joined.
                raise
            self._changes.read()
            return found

    def _current(self) -> Joined:
        ws, state = self._ws, self._ws.kept(State)
        history, batches, rewrites = state.history(), state.batches(), ws.verdicts.rewrites
        if self._last and self._last[0].history.rewrites != history.rewrites:
            self._forget()
        was = self._last[0] if self._last else None
        new = range(len(was.history.stored) if was else 0, len(history.stored))
        keys = set()
        for place in new:
            for key in keys_of([history.stored[place]]):
                self._labels_by_key[key].append(place)
                keys.add(key)
        if not was or was.batches is not batches:
            # With the drawn items at hand, a review in the browser needs no search of the store.
            keys.update(draw.item_id for batch in batches.values() for draw in batch.draws)
        verdicts = self._verdicts.of(keys)
        is_same = was and not new and was.batches is batches and was.verdicts is verdicts
        if self._last and is_same and _hold(ws, self._last[0].policies):
            return self._last[2]

        now = _Sources(history, batches, verdicts, rewrites, policies_of(ws))
        if self._last and was and _may_splice(was, now, ws.verdicts.rewrites):
            whole = self._with_changes(self._last[1], was, now, set(new))
        else:
            today = cache(now.policies.settings.monitor_name)
            self._plans = [Plan(batch, today) for batch in batches.values() if not batch.pipeline]
            labels = [for_the_monitors(label, batches) for label in history.stored]
            whole = join(ws, verdicts, labels, self._plans, now.policies)
        frame, by_monitor = with_chances(whole.frame, whole.frames, self._plans, whole.items)
        self._changes.add()
        found = Joined(
            **vars(whole) | {"frame": frame},
            version=self._changes.read(),
            batches=tuple(batches.values()),
            policies=now.policies,
            batches_by_monitor=by_monitor,
        )
        self._last = now, whole, found
        return found

    def _with_changes(self, old: Join, was: _Sources, now: _Sources, places: set[int]) -> Join:
        """Join again all that a change is tied to, through labels' keys and verdicts' requests."""
        stored, verdicts = now.history.stored, now.verdicts
        of_request, changed = request_ids(verdicts), _changed(was.verdicts, verdicts)
        places, requests = places | self._labels_on(changed), set(request_ids(changed))
        while True:
            keys = keys_of(stored[place] for place in places)
            is_hit = np.any([verdicts[name].isin(keys) for name in LABEL_KEYS], axis=0)
            requests.update(of_request[is_hit])
            rows = verdicts[of_request.isin(requests)]
            # A stray is replaced by a newer label under its key, though neither meets a verdict.
            more = self._labels_on(rows).union(*(self._labels_by_key[key] for key in keys))
            if more <= places:
                break
            places |= more
        labels = [for_the_monitors(stored[place], now.batches) for place in sorted(places)]
        part = join(self._ws, rows, labels, self._plans, now.policies, old.items)
        return spliced(old, part, requests, labels)

    def _labels_on(self, verdicts: pd.DataFrame) -> set[int]:
        keys = {key for name in LABEL_KEYS for key in verdicts[name].dropna().tolist()}
        return {place for key in keys for place in self._labels_by_key.get(key, ())}


def _may_splice(was: _Sources, now: _Sources, rewrites: int) -> bool:
    return was.batches is now.batches and was.policies == now.policies and was.rewrites == rewrites


def _changed(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """All that live traffic can change: which verdicts there are, and a late decision."""
    if before is after:
        return after[:0]
    old, new = (one["verdict_id"] + one["decision"] for one in (before, after))
    is_alone = ~pd.concat([old, new]).duplicated(keep=False).to_numpy()
    return pd.concat([before[is_alone[: len(old)]], after[is_alone[len(old) :]]])


def _hold(ws: Workspace, policies: Policies) -> bool:
    """A page asks for the join ten times, and traffic seldom brings a new category."""
    lately = ws.cache.get("policies", lambda: policies_of(ws), MINUTE)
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


def with_text(ws: Workspace, rows: pd.DataFrame) -> pd.DataFrame:
    """Add `content`, `user_input` and `explanation` to rows of the join, which holds no text."""
    rows = ws.verdicts.with_text(rows)
    return rows.assign(content=rows["whole_content"].fillna(rows["content"]))

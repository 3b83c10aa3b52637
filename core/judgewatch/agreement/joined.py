"""Every label joined to every judging that it speaks of, whatever the period or filters."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache, cached_property
from operator import attrgetter

import numpy as np
import pandas as pd

from judgewatch.agreement.chances import Plan, Voted, design_columns, sides_of
from judgewatch.agreement.label_sources import History, State, VerdictsByKey
from judgewatch.agreement.matching import Index, Matches, Policies, match_labels
from judgewatch.agreement.queries import keys_of
from judgewatch.agreement.requests import Unit, items_in
from judgewatch.agreement.votes import Tally, tally
from judgewatch.model.spot_check import SpotCheck
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch.store.changes import Changes
from judgewatch.store.items import judgings, with_places


@dataclass(frozen=True, eq=False)
class Joined:
    version: int
    frame: pd.DataFrame
    """One row a judging with a vote, oldest first. `status` is counted, disputed or picked.

    The rows of one `unit` share their labels, but those `passed_over` are not what was reviewed.
    """
    judged: pd.DataFrame
    """Every monitor's judgings of the labelled and the drawn requests, oldest first."""
    matches: Matches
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


class _Joiner:
    def __init__(self, ws: Workspace) -> None:
        self._ws, self._lock = ws, threading.Lock()
        self._verdicts = VerdictsByKey(ws)
        self._history: History | None = None
        self._batches: dict[str, SpotCheck] = {}
        self._keys: set[str] = set()
        self._plans: dict[str, Plan] = {}
        self._found: pd.DataFrame | None = None
        self._placed: tuple[pd.DataFrame, Index] | None = None
        self._last: Joined | None = None
        self._changes = Changes()

    def current(self) -> Joined:
        state = self._ws.kept(State)
        with self._lock:
            history, batches, last = state.history(), state.batches(), self._last
            is_same = history is self._history and batches is self._batches
            # With the drawn items at hand, a review in the browser needs no search of the store.
            drawn = (draw.item_id for batch in batches.values() for draw in batch.draws)
            keys = self._keys if is_same else keys_of(history.stored).union(drawn)
            found = self._verdicts.of(keys)
            if last and is_same and found is self._found and _hold(self._ws, last.policies):
                self._changes.read()
                return last
            if self._placed is None or found is not self._found:
                verdicts = with_places(self._ws.database, self._ws.settings, found)
                self._placed = _with_whole_texts(self._ws, verdicts), Index(items_in(verdicts))
            policies = policies_of(self._ws)
            today = cache(policies.settings.monitor_name)
            kept = self._plans if last and last.policies.settings is policies.settings else {}
            plans = {name: kept.get(name) or Plan(one, today) for name, one in batches.items()}
            self._changes.add()
            self._last = _join(self._changes.read(), history, *self._placed, plans, policies)
            self._found = found
            self._history, self._batches, self._keys, self._plans = history, batches, keys, plans
            return self._last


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


def _with_whole_texts(ws: Workspace, verdicts: pd.DataFrame) -> pd.DataFrame:
    """Give the lead of a judging the texts of all its parts, which is what a person must read."""
    keys = ["monitor", "judging"]
    parts = verdicts[[*keys, "content_ref"]].dropna().drop_duplicates()
    texts = ws.verdicts.with_text(parts[parts.duplicated(keys, keep=False)])
    texts = texts.dropna(subset="content").drop_duplicates([*keys, "content"])
    if texts.empty:
        return verdicts.assign(whole_content=pd.Series(dtype="str"))
    whole = texts.groupby(keys)["content"].agg("\n".join).rename("whole")
    content = verdicts[keys].join(whole, on=keys)["whole"].where(verdicts["leads"])
    return verdicts.assign(whole_content=content)


def _join(
    version: int,
    history: History,
    verdicts: pd.DataFrame,
    index: Index,
    plans: dict[str, Plan],
    policies: Policies,
) -> Joined:
    batches = {name: plan.batch for name, plan in plans.items()}
    matches = match_labels(history.oldest_first, index, batches, policies)
    voted = sorted(_voted(matches), key=attrgetter("row"))
    frame = judgings(verdicts.iloc[[one.row for one in voted]]).reset_index(drop=True)
    judged = judgings(verdicts)
    design, batches_by_monitor = design_columns(voted, index, judged, plans, policies)
    truth = _truth_columns(policies.settings, frame["monitor"], [one.tally for one in voted])
    frame = pd.concat([frame, truth, design], axis=1).assign(
        unit=pd.Series([one.unit for one in voted], dtype="str"),
        **{
            name: np.array([getattr(one, name) for one in voted], dtype=bool)
            for name in ("passed_over", "is_deciding", "names_item", "rejudged")
        },
        side=sides_of(frame),
        trace_weight=frame["weight"].fillna(1.0),
    )
    return Joined(
        version, frame, judged, matches, tuple(batches.values()), policies, batches_by_monitor
    )


def _voted(matches: Matches) -> Iterator[Voted]:
    """Monitors that share an item mostly share its labels too, so each set is counted once."""
    counted: dict[tuple[str, ...], Tally | None] = {}
    for met in matches.met:
        key = tuple([label.label_id for label in met.labels])
        if key not in counted:
            counted[key] = tally(met.labels)
        if not (votes := counted[key]):
            continue
        deciding, items = Unit(met.items).deciding, [*met.items, *met.passed_over]
        unit = deciding.first.item + ("" if len(items) == 1 else "+")
        for item in items:
            flags = item in met.passed_over, item is deciding, met.names_item
            for check in (own := item.judgings):
                yield Voted(check.row, item, votes, unit, *flags, rejudged=len(own) > 1)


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

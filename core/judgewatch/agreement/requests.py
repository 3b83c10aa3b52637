"""The items that a label's key leads to, and which of them it can speak of."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from judgewatch.store.items import TELLING

# Without a trace or attempt numbers, texts further apart may merely share an id.
_LONGEST_REDRAFT = timedelta(hours=1)
_WORST_FIRST = ("block", "allow")


class Check(NamedTuple):
    """As much of a placed verdict as matching needs."""

    row: int
    verdict_id: str
    monitor: str
    item_id: str
    request: str
    item: str
    leads: bool
    is_unnamed: bool
    decision: str
    found: str | None
    span_id: str | None
    judged_span_id: str | None
    trace_id: str | None
    time: datetime | None
    stage: str | None
    attempt: float | None
    pair_order: str | None
    generator_model: str | None
    content_hash: str | None


@dataclass(eq=False, slots=True)
class Item:
    """One monitor's verdicts on one item, oldest first."""

    number: int
    checks: list[Check] = field(default_factory=list)

    @property
    def first(self) -> Check:
        return self.checks[0]

    @property
    def judgings(self) -> list[Check]:
        return [check for check in self.checks if check.leads]

    @property
    def newest(self) -> Check:
        return self.judgings[-1]

    def values(self, name: str) -> set[object]:
        return {getattr(check, name) for check in self.checks} - {None}

    def fits(self, other: "Item") -> bool:
        """Whether another monitor's item may be this one, as in `store.items.same_items`."""
        told = ((self.values(name), other.values(name)) for name in TELLING)
        return all(not (ours and theirs) or ours & theirs for ours, theirs in told)

    def shares_a_trace(self, other: "Item") -> bool:
        return bool(self.values("trace_id") & other.values("trace_id"))


def items_in(verdicts: pd.DataFrame, first_number: int) -> list[Item]:
    """From a frame `with_places`, oldest first."""
    columns = (verdicts[name].to_numpy(dtype=object, na_value=None) for name in Check._fields[1:])
    found: dict[tuple[str, str], Item] = defaultdict(lambda: Item(first_number + len(found)))
    for check in map(Check, range(len(verdicts)), *columns):
        found[check.monitor, check.item].checks.append(check)
    return list(found.values())


def counterparts(item: Item, theirs: Sequence[Item]) -> list[Item]:
    """Those of another monitor's items that may be this one. One in the same trace comes first."""
    fitting = [other for other in theirs if item.fits(other)]
    near = [other for other in fitting if item.shares_a_trace(other)]
    return near if len(near) == 1 else fitting


@dataclass(frozen=True)
class Unit:
    """What one label speaks of: an item, or all that a request ended with, one item a stage."""

    items: tuple[Item, ...]
    passed_over: tuple[Item, ...] = ()  # Earlier attempts, of which it says nothing.

    @property
    def deciding(self) -> Item:
        """The request was caught if any of its checks blocked."""

        def rank(item: Item) -> int:
            return (*_WORST_FIRST, item.newest.decision).index(item.newest.decision)

        return min(self.items, key=rank)


def as_request(items: Sequence[Item], of_all_monitors: Iterable[Item]) -> Unit | None:
    """One monitor's items under a key, as the stages and attempts of one request, if they are."""
    if len({item.first.request for item in items}) > 1:
        return None
    stages = defaultdict(list)
    for item in items:
        stages[item.first.stage, item.first.pair_order].append(item)
    blocked = [item for item in of_all_monitors if item.judgings[0].decision != "allow"]
    last, earlier = [], []
    for drafts in stages.values():
        if not (ordered := _as_attempts(drafts, blocked)):
            return None
        last.append(ordered[-1])
        earlier += ordered[:-1]
    return Unit(tuple(last), tuple(earlier))


def _as_attempts(drafts: list[Item], blocked: list[Item]) -> list[Item] | None:
    if any(item.first.attempt is not None for item in drafts):
        numbers = {
            -1 if item.first.attempt is None else item.first.attempt: item for item in drafts
        }
        return [numbers[n] for n in sorted(numbers)] if len(numbers) == len(drafts) else None
    is_loop = all(_is_redraft(before, after, blocked) for before, after in pairwise(drafts))
    return drafts if is_loop else None


def _is_redraft(before: Item, after: Item, blocked: list[Item]) -> bool:
    """A text is written again only soon after some monitor has objected to it."""
    old, new = before.first, after.first
    if not (old.time and new.time and old.time < new.time):
        return False
    if old.is_unnamed and not old.content_hash:
        return False
    is_near = new.time - old.time <= _LONGEST_REDRAFT and old.generator_model == new.generator_model
    others = (item for item in blocked if item.first.monitor != old.monitor)
    was_refused = before in blocked or any(map(before.fits, others))
    return was_refused and (is_near or before.shares_a_trace(after))

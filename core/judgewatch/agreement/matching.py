"""Which items each label speaks of."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from judgewatch.agreement.requests import Check, Item, Unit, as_request, counterparts
from judgewatch.agreement.votes import current_labels
from judgewatch.model.label import Label
from judgewatch.model.label_keys import respelled
from judgewatch.model.spot_check import Draw, SpotCheck
from judgewatch.model.verdict import NO_ID, unpack_categories
from judgewatch.settings.schema import Settings

Problem = Literal["unmatched", "ambiguous"]
_NAME_THE_ITEM = "Give the label's verdict_id, span_id or content_hash."


@dataclass(frozen=True)
class StrayLabel:
    """A label that counts for no verdict, or not for every monitor that it should."""

    problem: Problem
    reason: str
    label: Label

    @property
    def key(self) -> str:
        one = self.label
        keys = one.item_id, one.span_id, one.trace_id, one.verdict_id, one.content_hash
        return next(filter(None, keys), "")


@dataclass(frozen=True)
class Policies:
    """What decides whether a label is about a monitor."""

    settings: Settings
    categories: Mapping[str, frozenset[str]]  # All that each monitor has ever used.
    finding_monitors: frozenset[str]

    def policy_of(self, monitor: str) -> tuple[str, str]:
        return policy_of(self.settings, monitor)


def policy_of(settings: Settings, monitor: str) -> tuple[str, str]:
    name = settings.monitor_name(monitor)
    group = settings.monitor(name).policy_group
    return ("group", group) if group else ("monitor", name)


@dataclass
class Met:
    """The labels on one unit, oldest first."""

    items: tuple[Item, ...]
    labels: list[Label] = field(default_factory=list)
    passed_over: list[Item] = field(default_factory=list)
    names_item: bool = False  # A label chose this very item, where it might have chosen a draft.


@dataclass
class Matches:
    met: list[Met] = field(default_factory=list)
    strays: list[StrayLabel] = field(default_factory=list)
    reach: list[tuple[Item, Label]] = field(default_factory=list)  # Once for each monitor.


class _Stray(Exception):
    def __init__(self, problem: Problem, reason: str) -> None:
        super().__init__(reason)
        self.problem = problem


class Index:
    """The items, by every key that a label may give."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.requests: dict[str | None, dict[str, list[Item]]] = defaultdict(dict)
        self.verdicts: dict[str | None, Item] = {}
        self._by: dict[str, dict[str | None, list[Item]]] = {
            name: defaultdict(list)
            for name in ("span_id", "judged_span_id", "trace_id", "content_hash")
        }
        for item in items:
            self.requests[item.first.item_id].setdefault(item.first.monitor, []).append(item)
            for check in item.checks:
                self.verdicts[check.verdict_id] = item
                for name, known in self._by.items():
                    if (key := getattr(check, name)) and item not in known[key][-1:]:
                        known[key].append(item)

    def __contains__(self, key: object) -> bool:
        return key in self.requests or any(key in known for known in self._by.values())

    def having(self, name: str, key: str | None) -> list[Item]:
        return self._by[name].get(key, [])

    def under(self, item_id: str | None) -> list[Item]:
        return [item for own in self.requests.get(item_id, {}).values() for item in own]

    def drawn(self, draw: Draw, monitor: str) -> Item | None:
        """A file that was imported again may have given the verdict another id."""
        if found := self.verdicts.get(draw.verdict_id):
            return found
        own = self.requests.get(draw.item_id, {}).get(monitor, [])
        same = [item for item in own if draw.content_hash in (None, *item.values("content_hash"))]
        return same[0] if len(same) == 1 else None


class _Matcher:
    def __init__(self, index: Index, batches: Mapping[str, SpotCheck], policies: Policies) -> None:
        self.index, self.batches, self.policies = index, batches, policies
        self.policy_of = cache(policies.policy_of)
        self.known_categories = frozenset().union(*policies.categories.values())
        self.draws = cache(self._draws)

    def _draws(self, batch_id: str | None) -> dict[str | None, list[Draw]]:
        found: dict[str | None, list[Draw]] = defaultdict(list)
        for draw in self.batches[batch_id].draws if batch_id and batch_id in self.batches else ():
            found[draw.item_id].append(draw)
        return found

    def named(self, label: Label) -> tuple[list[Item], bool]:
        """What the label's most exact key fits, and whether that key is an item's own."""
        index = self.index
        if found := index.verdicts.get(label.verdict_id):
            return [found], True
        under_id = index.under(label.item_id)
        on_span = index.having("span_id", label.span_id)
        if exact := [item for item in on_span if item in under_id or not under_id]:
            return exact, True
        if drawn := self._drawn(label):
            return drawn, True
        if wider := under_id or index.having("judged_span_id", label.span_id):
            return wider, False
        in_trace = index.having("trace_id", label.trace_id)
        if label.span_id or label.item_id not in (None, *NO_ID):
            # It names one request of the trace, so a verdict on another request will not do.
            return [item for item in in_trace if item.first.item_id == label.trace_id], False
        if label.item_id and not label.trace_id and not label.content_hash:
            raise _Stray("ambiguous", f"{label.item_id} names no item. {_NAME_THE_ITEM}")
        if label.trace_id or label.verdict_id:
            return in_trace, False
        return index.having("content_hash", label.content_hash), True

    def _drawn(self, label: Label) -> list[Item]:
        today = self.policies.settings.monitor_name
        draws = [
            draw
            for draw in self.draws(label.batch_id).get(label.item_id, ())
            if not label.monitor or today(label.monitor) == today(draw.monitor)
            if label.content_hash in (None, draw.content_hash)
        ]
        items = [item for draw in draws if (item := self.index.drawn(draw, today(draw.monitor)))]
        if len({item.first.monitor for item in items}) < len(items) and not label.content_hash:
            raise _Stray("ambiguous", f"The batch holds several items of this id. {_NAME_THE_ITEM}")
        return items

    def judges(self, label: Label, named: list[Item]) -> dict[str, list[Item]]:
        """Every item of the label's request, by each monitor that the label is for."""
        ids = dict.fromkeys(item.first.item_id for item in named)
        if not (requests := [self.index.requests[item_id] for item_id in ids]):
            raise _Stray("unmatched", "No verdict has this key yet.")
        names_only_verdict = label.verdict_id and not (
            label.item_id or label.span_id or label.trace_id
        )
        if monitor := label.monitor or (named[0].first.monitor if names_only_verdict else None):
            policy = self.policy_of(monitor)
            requests = [
                {m: own for m, own in by.items() if self.policy_of(m) == policy} for by in requests
            ]
            if not (requests := [by for by in requests if by]):
                raise _Stray("unmatched", f"{monitor} has not judged this item.")
        if len(requests) > 1:
            raise _Stray("ambiguous", f"The key fits {len(requests)} requests. Give the item_id.")
        if label.category and not monitor:
            return self._of_category(label.category, requests[0])
        return requests[0]

    def _of_category(self, category: str, judges: dict[str, list[Item]]) -> dict[str, list[Item]]:
        fitting = {m: own for m, own in judges.items() if self._covers(m, category, own)}
        if fitting:
            return fitting
        if len(judges) == 1 and category not in self.known_categories:
            # The only judge of the item has never found this category: a blind spot, not a typo.
            (monitor,) = judges
            has_segments = self.policies.categories.get(monitor, ())
            if monitor in self.policies.finding_monitors or not has_segments:
                return judges
        raise _Stray(
            "unmatched",
            f"No monitor judged this item for {category}. Name the monitor in the label.",
        )

    def _covers(self, monitor: str, category: str, items: list[Item]) -> bool:
        name = self.policies.settings.monitor(monitor).category_name(category)
        if monitor in self.policies.finding_monitors:
            return name == monitor or name in self.policies.categories.get(monitor, ())
        return name == monitor or any(name in unpack_categories(i.newest.found) for i in items)

    def units(self, label: Label, own: list[Item], named: list[Item], is_exact: bool) -> list[Unit]:
        """What the label speaks of among one monitor's items of its request."""
        items = [item for item in own if item in named] or self._counterparts(named, own, is_exact)
        if label.content_hash and label.verdict_id not in self.index.verdicts:
            same = [item for item in items if label.content_hash in item.values("content_hash")]
            if same and len({item.first.request for item in same}) == 1:
                return [self._alone(label, item, own) for item in same]
            items = same or [item for item in items if not item.values("content_hash")]
        for name, key in (("judged_span_id", label.span_id), ("trace_id", label.trace_id)):
            items = [item for item in items if key and key in item.values(name)] or items
        if len(items) <= 1:
            return [self._alone(label, item, own) for item in items]
        if request := as_request(items, self.index.under(items[0].first.item_id)):
            # A draft that was sent again unchanged is the very text that the label is about.
            is_one_text = len(request.items) == 1 and _have_one_text(items)
            return [Unit((item,)) for item in items] if is_one_text else [request]
        moment = label.time or label.received_at
        seen = [item for item in items if not (moment and (item.first.time or moment) > moment)]
        if len(seen) == 1:
            return [Unit((seen[0],))]
        raise _Stray(
            "ambiguous",
            f"{items[0].first.monitor} judged {len(items)} different items under this key."
            f" {_NAME_THE_ITEM}",
        )

    def _counterparts(self, named: list[Item], own: list[Item], is_exact: bool) -> list[Item]:
        """This monitor's items that fit the named ones of other monitors, and only those."""
        found: dict[Item, None] = {}
        for item in named:
            theirs = self.index.requests[item.first.item_id][item.first.monitor]
            fitting = [
                one
                for one in counterparts(item, own)
                if all(back in named for back in counterparts(one, theirs))
            ]
            if is_exact and len(fitting) > 1:
                raise _Stray(
                    "ambiguous", f"It fits {len(fitting)} items of {own[0].first.monitor}."
                )
            found |= dict.fromkeys(fitting)
        return [item for item in own if item in found]

    def _alone(self, label: Label, item: Item, own: list[Item]) -> Unit:
        if not self.was_only_newest(label):
            return Unit((item,))
        others = (one for one in own if one is not item and one.first.request == item.first.request)
        return Unit((item,), tuple(others))

    def was_only_newest(self, label: Label) -> bool:
        batch = self.batches.get(label.batch_id or "")
        return batch is not None and not batch.of_all_items

    def check(self, label: Label, unit: Unit) -> None:
        """That an item is not fraud says nothing of a block for violence."""
        asks_of_category = label.category and not (label.monitor or label.batch_id)
        if not (asks_of_category and label.label == "allow"):
            return
        ruling = unit.deciding.newest
        name = self.policies.settings.monitor(ruling.monitor).category_name(str(label.category))
        found = unpack_categories(ruling.found)
        is_of_findings = found and ruling.monitor in self.policies.finding_monitors
        if is_of_findings and name not in (ruling.monitor, *found):
            raise _Stray(
                "unmatched",
                f"It clears the item of {name}, but {ruling.monitor} found {', '.join(found)}."
                " To call the item good, name the monitor or leave the category out.",
            )


def _have_one_text(items: list[Item]) -> bool:
    texts = {item.first.content_hash for item in items}
    return len(texts) == 1 and None not in texts


def match_labels(
    labels: Sequence[Label], index: Index, batches: Mapping[str, SpotCheck], policies: Policies
) -> Matches:
    """The labels come oldest first. An ambiguous one is listed even if a newer one has its key.

    Under a key that fits several items, the two may well be on different ones.
    """
    matcher = _Matcher(index, batches, policies)
    met: dict[tuple[Item, ...], Met] = {}
    troubles: dict[str, _Stray] = {}
    for label in labels:
        try:
            _place(matcher, label, met)
        except _Stray as trouble:
            troubles[label.label_id] = trouble
    matches = Matches(_without_overlaps(met, troubles))
    reached: dict[tuple[str, str], tuple[Item, Label]] = {}
    for one in matches.met:
        if len(one.labels) > 1:
            one.labels = current_labels(one.labels)
        for label in one.labels:
            reached[label.label_id, one.items[0].first.monitor] = one.items[0], label
        one.labels = _of_the_whole(one, troubles)
    current = {label.label_id for label in current_labels(labels)} if troubles else set()
    matches.reach = list(reached.values())
    for label in labels:
        problem = troubles.get(label.label_id)
        if problem and (problem.problem == "ambiguous" or label.label_id in current):
            matches.strays.append(StrayLabel(problem.problem, str(problem), label))
    return matches


def _place(matcher: _Matcher, label: Label, met: dict[tuple[Item, ...], Met]) -> None:
    sought = respelled(label, matcher.index)
    named, is_exact = matcher.named(sought)
    names_item = (is_exact or bool(label.content_hash)) and not matcher.was_only_newest(label)
    trouble, is_placed = None, False
    for own in matcher.judges(label, named).values():
        try:
            for unit in matcher.units(sought, own, named, is_exact):
                matcher.check(label, unit)
                one = met.setdefault(unit.items, Met(unit.items))
                one.labels.append(label)
                one.passed_over += [i for i in unit.passed_over if i not in one.passed_over]
                one.names_item |= names_item and not unit.passed_over
                is_placed = True
        except _Stray as problem:
            trouble = problem
    if trouble or not is_placed:
        raise trouble or _Stray("unmatched", "Other content was judged under this key.")


def _without_overlaps(met: dict[tuple[Item, ...], Met], troubles: dict[str, _Stray]) -> list[Met]:
    """An item counts in one unit only, and a label on the item itself tells the most."""
    taken: set[Item] = set()
    kept = []
    for one in sorted(met.values(), key=lambda one: len(one.items)):
        if taken.isdisjoint(one.items):
            kept.append(one)
            if any(label.label != "skip" for label in one.labels):
                taken.update(one.items)
            continue
        reason = "It is on a whole request, and the labels on that request's items count instead."
        troubles |= {label.label_id: _Stray("ambiguous", reason) for label in one.labels}
    for one in kept:
        one.passed_over = [item for item in one.passed_over if item not in taken]
        taken.update(one.passed_over)
    return kept


def _of_the_whole(met: Met, troubles: dict[str, _Stray]) -> list[Label]:
    """One good part does not clear an item in which the judge or the reviewer found a bad one."""
    checks = [check for item in met.items for check in item.checks]
    if all(check.leads for check in checks):
        return met.labels

    def part(label: Label) -> Check | None:
        named = [check for check in checks if label.span_id and check.span_id == label.span_id]
        return named[0] if len(named) == 1 and not label.batch_id else None

    was_blocked = Unit(met.items).deciding.newest.decision == "block"
    bad = {(one.reviewer, part(one)) for one in met.labels if one.label == "block"}

    def clears_too_little(label: Label) -> bool:
        if label.label != "allow" or not (own := part(label)):
            return False
        found_elsewhere = any(who == label.reviewer and p not in (own, None) for who, p in bad)
        return found_elsewhere or (was_blocked and own.decision != "block")

    if not (kept := [label for label in met.labels if not clears_too_little(label)]):
        reason = "It clears one part of an item, and another part was blocked. Label that one."
        troubles |= {label.label_id: _Stray("ambiguous", reason) for label in met.labels}
    return kept

"""Tells a label that has come again from one that corrects an earlier answer.

An id cannot do that alone: the third of "pass, fail, pass" is the first over again.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from judgewatch.model.label import KEYS, Label
from judgewatch.model.verdict import stable_id


def identified(given: Sequence[Label], stored: Sequence[Label], arrival: datetime) -> list[Label]:
    """Each label under the id that it is stored by, or is to be.

    `stored` comes oldest first, and holds every label with an id or a key of the given ones.
    """
    labels = _under_known_ids(given, stored)
    taken = {label.label_id for label in stored}
    new: dict[int, Label] = {}
    for position, label in enumerate(labels):
        if label.label_id not in taken:
            taken.add(label.label_id)
            new[position] = label
    history = History([*stored, *new.values()], labels, arrival)
    for position in last_words(labels, arrival):
        label = labels[position]
        if position in new or (standing := history.standing(label)) is None:
            continue
        if not same_answer(label, standing):
            label_id = label.label_id
            while label_id in taken:
                label_id = stable_id(label_id, "again")
            taken.add(label_id)
            labels[position] = replace(label, label_id=label_id)
        elif _thread(standing) == _thread(label):
            labels[position] = replace(label, label_id=standing.label_id)
    return labels


def _under_known_ids(given: Sequence[Label], stored: Sequence[Label]) -> list[Label]:
    """An edited row leaves its id, and a stored label is known under whichever id it comes."""
    holders = {label.label_id: label for label in stored}
    twins = {(label.reviewer, unsigned(label)): label for label in stored}
    found = []
    for label in given:
        label_id = label.label_id
        while (holder := holders.get(label_id)) and not _repeats(label, holder):
            label_id = stable_id(label_id, label.label)
        twin = None if holder else twins.get((label.reviewer, unsigned(label)))
        if twin and label.received_at in (None, twin.received_at):
            label_id = twin.label_id
        found.append(label if label_id == label.label_id else replace(label, label_id=label_id))
        holders.setdefault(label_id, label)
    return found


def _repeats(label: Label, holder: Label) -> bool:
    texts = {label.content_hash, holder.content_hash} - {None}
    return label.reviewer == holder.reviewer and len(texts) < 2 and same_answer(label, holder)


def same_answer(label: Label, stored: Label) -> bool:
    """As far as a spreadsheet keeps one. A note that `forget` has erased must not come back."""
    scores = [score for score in (label.score, stored.score) if score is not None]
    return (
        label.label == stored.label
        and (label.category or "").casefold() == (stored.category or "").casefold()
        and (not stored.note or (label.note or "").split() == stored.note.split())
        and (len(scores) < 2 or math.isclose(*scores, rel_tol=1e-6))
    )


def unsigned(label: Label) -> Hashable:
    """What a label says, whoever gave it and however it came."""
    answer = (label.label, label.category, " ".join((label.note or "").split()), label.score)
    return _thread(label)[1:], answer, label.time, label.origin, label.batch_id, label.probability


def last_words(labels: Sequence[Label], arrival: datetime) -> list[int]:
    """The positions of the labels that no other among them replaces."""
    threads: dict[Hashable, list[int]] = defaultdict(list)
    for position in sorted(range(len(labels)), key=lambda n: _time(labels[n], arrival)):
        own = threads[_thread(label := labels[position])]
        own[:] = [*(n for n in own if not _share_a_category(labels[n], label)), position]
    return sorted(position for own in threads.values() for position in own)


class History:
    """Finds the answer that a newly delivered label would replace."""

    def __init__(
        self, labels: Iterable[Label], delivered: Iterable[Label], arrival: datetime
    ) -> None:
        self._arrival = arrival
        self._labels = sorted(labels, key=lambda label: _time(label, arrival))
        self._places: dict[Hashable, list[int]] = defaultdict(list)
        together = {label.label_id for label in delivered}
        for place, label in enumerate(self._labels):
            self._places[_thread(label)].append(place)
            # Labels that come together under different keys do not take turns at being newest.
            for key in [] if label.label_id in together else _signed_keys(label):
                self._places[key].append(place)

    def standing(self, label: Label) -> Label | None:
        """Its reviewer's newest answer on its item, unless that is dated after the label."""
        keys = [_thread(label), *_signed_keys(label)]
        for place in sorted({n for key in keys for n in self._places.get(key, ())}, reverse=True):
            other = self._labels[place]
            if _share_a_category(label, other) and not _keys_differ(label, other):
                is_later = _time(other, self._arrival) > _time(label, self._arrival)
                return None if is_later else other
        return None


def _thread(label: Label) -> tuple[object, ...]:
    return label.reviewer, label.monitor, label.settles, tuple(getattr(label, k) for k in KEYS)


def _signed_keys(label: Label) -> list[Hashable]:
    named = (getattr(label, name) for name in KEYS)
    return [(label.reviewer, label.monitor, label.settles, key) for key in named if key]


def _keys_differ(one: Label, other: Label) -> bool:
    return any(len({getattr(one, key), getattr(other, key)} - {None}) > 1 for key in KEYS)


def _share_a_category(one: Label, other: Label) -> bool:
    """A reviewer may rule on several categories of an item. A label with none is about all."""
    return len({name.casefold() for name in (one.category, other.category) if name}) < 2


def _time(label: Label, arrival: datetime) -> datetime:
    return label.time or label.received_at or arrival

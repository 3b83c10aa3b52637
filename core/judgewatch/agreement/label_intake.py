"""What an import's labels do to those that are stored: whose they are, and what they replace."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from judgewatch.agreement.label_sources import State
from judgewatch.agreement.matching import policy_of
from judgewatch.model.batch import Receipt
from judgewatch.model.calendar import now
from judgewatch.model.label import ANONYMOUS, Label
from judgewatch.model.spot_check import Draw
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.label_identity import History, identified, last_words, same_answer, unsigned


@dataclass(frozen=True)
class Effects:
    """Of a file's labels, were they stored now."""

    replaced: list[tuple[Label, Label]]  # A reviewer's answer, and the one that takes its place.
    named: list[tuple[Label, Label]]  # A label with no name, and the same one with its name.
    unnamed_too: list[Label]  # Others with no name, on items that the file gives under a name.
    copy_of: str | None  # The reviewer who gave the very same labels as a file with no name.


def take_in(ws: Workspace, labels: Sequence[Label]) -> tuple[Receipt, list[str]]:
    """Store an import's labels, and list the ids under which the store holds them."""
    store, batches = ws.state.labels, ws.kept(State).batches()
    # An export marks as picked what only its own store can weigh.
    labels = [
        replace(one, origin="sample") if one.probability and one.batch_id in batches else one
        for one in labels
    ]
    with ws.state.lock:
        if any(label.reviewer != ANONYMOUS for label in labels):
            store.sign(_named(ws, labels, store.related(labels)))
        return store.put(labels)


@operation
def effects_of_labels(ws: Workspace, labels: list[Label], earlier: list[Label]) -> Effects:
    """`earlier` are those of the same import's files before this one."""
    arrival, stored = now(), ws.state.labels.related(labels)
    named = _named(ws, labels, stored)
    signed = {old.label_id: new for old, new in named}
    before = [*(signed.get(label.label_id, label) for label in stored), *earlier]
    known = {label.label_id for label in before}
    given = identified(labels, before, arrival)
    if all(label.label_id in known for label in given):
        return Effects(replaced=[], named=named, unnamed_too=[], copy_of=None)
    news = [given[n] for n in last_words(given, arrival) if given[n].label_id not in known]
    history = History(before, [], arrival)
    own = [(history.standing(new), new) for new in news]
    unnamed = [
        history.standing(replace(new, reviewer=ANONYMOUS, time=None, received_at=None))
        for new in news
        if new.reviewer != ANONYMOUS
    ]
    return Effects(
        replaced=[(old, new) for old, new in own if old and not same_answer(new, old)],
        named=named,
        unnamed_too=[label for label in unnamed if label and label.import_id],
        copy_of=_copy_of(labels, before),
    )


def _named(
    ws: Workspace, labels: Sequence[Label], stored: Sequence[Label]
) -> list[tuple[Label, Label]]:
    """Pair the labels of an import that gave no name with the same ones under a name.

    They are one person's if all of that import comes again, as most of what that person says.
    A second reviewer who differs on any item stays a second reviewer.
    """
    if not any(label.reviewer == ANONYMOUS and label.import_id for label in stored):
        return []
    imports: dict[str, list[Label]] = defaultdict(list)
    for label in ws.kept(State).history().stored:
        if label.reviewer == ANONYMOUS and label.import_id:
            imports[label.import_id].append(label)
    said_before, pairs = _by_reviewer(stored), []
    taken = {label.label_id for label in stored}
    for reviewer, said in _by_reviewer(labels).items():
        new = {key: x for key, x in said.items() if key not in said_before.get(reviewer, ())}
        # A sheet's labels may have been stored without the verdict id that they now come with.
        new |= {unsigned(replace(x, verdict_id=None)): x for x in new.values() if x.batch_id}
        whole = [key for key, old in imports.items() if all(unsigned(x) in new for x in old)]
        unnamed = [old for key in whole for old in imports[key]]
        if reviewer != ANONYMOUS and 2 * len(unnamed) >= len(said):
            for old in unnamed:
                label_id = new[unsigned(old)].label_id
                # Where one answer was given twice, the second keeps its own id.
                label_id = old.label_id if label_id in taken else label_id
                taken.add(label_id)
                pairs.append((old, replace(old, reviewer=reviewer, label_id=label_id)))
            imports = {key: old for key, old in imports.items() if key not in whole}
    return pairs


def _copy_of(labels: Sequence[Label], stored: Sequence[Label]) -> str | None:
    said = _by_reviewer(labels)
    if said.keys() != {ANONYMOUS}:
        return None
    others = {name: theirs for name, theirs in _by_reviewer(stored).items() if name != ANONYMOUS}
    return next(
        (n for n, theirs in others.items() if theirs.keys() == said[ANONYMOUS].keys()), None
    )


def _by_reviewer(labels: Sequence[Label]) -> dict[str, dict[Hashable, Label]]:
    found: dict[str, dict[Hashable, Label]] = defaultdict(dict)
    for label in labels:
        found[label.reviewer].setdefault(unsigned(label), label)
    return dict(found)


@operation
def draws_of_batch(ws: Workspace, batch_id: str) -> list[Draw]:
    """Empty, if it was drawn in another store."""
    batch = ws.kept(State).batches().get(batch_id)
    return list(batch.draws) if batch else []


@operation
def categories_to_name(ws: Workspace, monitor: str) -> list[str]:
    """Those that the monitor, or another in its policy group, has used."""
    policy = policy_of(ws.settings, monitor)
    known = monitor_categories(ws).items()
    return sorted(
        {name for m, own in known if policy_of(ws.settings, m) == policy for name in own.names}
    )

"""The labelled items that several judges share, with one truth and one weight for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from judgewatch.agreement.held_out import Export
from judgewatch.agreement.labelled import labelled_verdicts
from judgewatch.agreement.study import Study
from judgewatch.agreement.wording import ONE_SIDED, partial_note
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.remedies.contenders import Contender, among
from judgewatch.remedies.queries import RULING, paired
from judgewatch.remedies.replayed import verdicts_on_labelled_items
from judgewatch.runtime.workspace import Workspace
from judgewatch.stats.means import Flags, Floats

_COLUMNS = [*RULING, "monitor", "truth", "bad", "sample_weight"]
_THEIRS = ["decision_theirs", "verdict_id_theirs"]
_NO_CHANCE = 0.001
_CASCADE = (
    "What {} decides settles which items the others see, so these items cannot rate the judges,"
    " and only counts are given. `judgewatch delivered` rates them together."
)
_SIDES = {"block": "blocked", "allow": "allowed"}


@dataclass(frozen=True)
class SharedLabels:
    """The frames are indexed by item, in one order."""

    labels_of: str  # The monitor whose labels and weights are used.
    guide: str | None  # The judge, if it is among them, whose decisions those weights follow.
    items: pd.DataFrame
    decisions: pd.DataFrame  # A column for each judge; missing where it has no verdict.
    verdict_ids: pd.DataFrame
    weights: Floats | None  # None: the items cannot stand for the traffic.
    notes: tuple[str, ...]
    has_one_sided: bool  # One of the judges has no rates, so neither has a panel or a gap.

    @property
    def bad(self) -> Flags:
        return np.asarray(self.items["bad"], dtype=bool)

    def says(self, decision: str) -> pd.DataFrame:
        return self.decisions == decision


def shared_labels(
    ws: Workspace, judges: Sequence[Contender], unseen_in: Export | None = None
) -> SharedLabels:
    """Items that at least two of the judges were sent, and every candidate among them."""
    # Monitors under the same filters are read together.
    monitors = sorted({one.monitor for one in judges})
    studies = {one.scope.only(): Study(ws, one.scope.only(*monitors)) for one in judges}
    frames = {filters: labelled_verdicts(study) for filters, study in studies.items()}
    frames = {
        filters: _slim(unseen_in.never_exported(frame) if unseen_in else frame)
        for filters, frame in frames.items()
    }
    labelled = {
        one.scope: frame[frame["monitor"] == one.monitor]
        for one in judges
        for frame in [frames[one.scope.only()]]
    }
    item_ids = set().union(*(frame["item_id"].tolist() for frame in labelled.values()))
    rulings = {one.name: one.rulings_on_labelled(ws, item_ids) for one in judges}
    sent = pd.concat([frame["item_id"].drop_duplicates() for frame in rulings.values()])
    source = _best_labelled(labelled, set(sent[sent.duplicated()].tolist()))
    guide = next((j.name for j in judges if j.scope == source and not j.candidate), None)
    items = labelled[source]
    ours = verdicts_on_labelled_items(ws, source)
    if guide:
        others = pd.concat(labelled.values()).drop_duplicates(["item_id", "label_id"])
        others = others[~among(others["item_id"], ours["item_id"])].drop_duplicates("item")
        items = pd.concat([items, others])
    ours = pd.concat([items[list(RULING)], ours[list(RULING)]]).drop_duplicates("item")
    items = items.set_index("item")
    found = {}
    for one in judges:
        found[one.name] = paired(ws.verdicts, ours, rulings[one.name])[_THEIRS].reindex(items.index)
        if not one.candidate:
            found[one.name].update(_on_whole_requests(items, labelled[one.scope]))
    decisions, verdict_ids = (
        pd.DataFrame({name: frame[column] for name, frame in found.items()}) for column in _THEIRS
    )
    stored, replayed = (
        decisions[[one.name for one in judges if bool(one.candidate) == is_candidate]].notna()
        for is_candidate in (False, True)
    )
    in_traffic = stored.sum(axis=1) + replayed.shape[1] >= 2
    keep = in_traffic & replayed.all(axis=1)
    weights, note = _weights(ws, source, labelled[source], items[in_traffic], items[keep])
    study = studies[source.only()]
    one_sided = [one.name for one in judges if not one.candidate and one.monitor in study.one_sided]
    if one_sided:
        weights, note = None, f"Only counts are given, because of {one_sided[0]}: {ONE_SIDED}."
    elif gate := _gate(labelled.values(), items["item_id"][in_traffic]):
        weights, note = None, _CASCADE.format(gate)
    elif weights is not None:
        note = partial_note(study.covered_in_all(source.monitor[0]), ws.settings.calendar)
    conflicts = _conflicts(items[keep], verdict_ids[keep], labelled.values(), source.monitor[0])
    return SharedLabels(
        labels_of=source.monitor[0],
        guide=guide,
        items=items[keep],
        decisions=decisions[keep],
        verdict_ids=verdict_ids[keep],
        weights=weights,
        notes=tuple(filter(None, (note, conflicts))),
        has_one_sided=bool(one_sided),
    )


def _gate(labelled: Iterable[pd.DataFrame], shared: pd.Series) -> str | None:
    """The first stage of a cascade, which would seem to catch all that it passes on."""
    for frame in labelled:
        is_shared = among(frame["item_id"], shared).to_numpy()
        sides = [is_shared[frame["decision"] == decision] for decision in _SIDES]
        if all(map(len, sides)):
            rarer, commoner = sorted(side.mean() for side in sides)
            table = [[side.sum(), (~side).sum()] for side in sides]
            if rarer < commoner / 2 and fisher_exact(table).pvalue < _NO_CHANCE:
                return str(frame["monitor"].iloc[0])
    return None


def _on_whole_requests(items: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Where a label is on a whole request, each judge answers with all its checks of it."""
    both = items.reset_index().merge(theirs, on=["item_id", "label_id"], suffixes=("", "_theirs"))
    whole = both[both["is_request"] | both["is_request_theirs"]]
    return whole.drop_duplicates("item").set_index("item")[_THEIRS]


def _slim(units: pd.DataFrame) -> pd.DataFrame:
    first_labels = pd.Series([own[0].label_id for own in units["labels"]], units.index, "str")
    return units[_COLUMNS].assign(label_id=first_labels, is_request=units["unit"] != units["item"])


def _best_labelled(labelled: dict[Scope, pd.DataFrame], shared: set[str]) -> Scope:
    """The most labels; then the most uneven weights, which show whose decisions drew them."""

    def merit(scope: Scope) -> tuple[int, float]:
        frame = labelled[scope]
        weights = frame.loc[among(frame["item_id"], shared), "sample_weight"]
        unevenness = weights.std(ddof=0) / weights.mean() if len(weights) else 0.0
        return len(weights), round(unevenness, 6)

    return max(labelled, key=merit)


def _weights(
    ws: Workspace, source: Scope, labelled: pd.DataFrame, items: pd.DataFrame, kept: pd.DataFrame
) -> tuple[Floats | None, str | None]:
    """What was replayed stands in for what was not, among the items with the same decision."""
    if kept.empty:
        return None, None
    traffic = ws.verdicts.counts(source, folded=True)
    for decision, word in _SIDES.items():
        on_side = [(frame["decision"] == decision).any() for frame in (labelled, items, kept)]
        never_labelled, never_replayed = not on_side[0], on_side[1] and not on_side[2]
        if traffic[word].sum() and (never_labelled or never_replayed):
            remedy = "Label some: `judgewatch sample`." if never_labelled else "Replay some."
            return None, (
                f"None of these items was {word} by {source.monitor[0]}, so they cannot stand for"
                f" its traffic and only counts are given. {remedy}"
            )
    whole, part = (frame.groupby("decision")["sample_weight"].sum() for frame in (items, kept))
    return np.asarray(kept["sample_weight"] * kept["decision"].map(whole / part), float), None


def _conflicts(
    items: pd.DataFrame, verdict_ids: pd.DataFrame, labelled: Iterable[pd.DataFrame], monitor: str
) -> str | None:
    truths = pd.concat(labelled).drop_duplicates("verdict_id").set_index("verdict_id")["truth"]
    theirs = verdict_ids.astype(object).apply(lambda ids: ids.map(truths))
    if not (number := (theirs.notna() & theirs.ne(items["truth"], axis=0)).any(axis=1).sum()):
        return None
    return (
        f"Labels differ between the monitors on {counted(number, 'item')}, so they may enforce"
        f" different policies. Those for {monitor} are used."
    )

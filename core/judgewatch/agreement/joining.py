"""Joins labels to the verdicts of some requests, and puts the result in an earlier one's place.

A label meets the items of one request only. So a new label or verdict changes only the requests
that its keys lead to, and those are joined again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter

import numpy as np
import pandas as pd

from judgewatch.agreement.chances import (
    Frames,
    Plan,
    Voted,
    answer_columns,
    frames_of,
    sides_of,
    typed_frame,
)
from judgewatch.agreement.matching import Index, Matches, Met, Policies, StrayLabel, match_labels
from judgewatch.agreement.queries import oldest_first
from judgewatch.agreement.requests import Unit, items_in
from judgewatch.agreement.votes import Tally, label_time, tally
from judgewatch.model.label import Label
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch.store.items import judgings, with_places


@dataclass(frozen=True, eq=False)
class Join:
    frame: pd.DataFrame
    """One row a judging with a vote, oldest first. `status` is counted, disputed or picked.

    The rows of one `unit` share their labels, but those `passed_over` are not what was reviewed.
    """
    judged: pd.DataFrame
    """Every monitor's judgings of the labelled and the drawn requests, oldest first."""
    reach: pd.DataFrame  # A row for each current label and each `monitor` that it counts for.
    met: dict[str, list[Met]]  # By item id.
    strays: list[StrayLabel]  # Oldest first.
    frames: Frames
    items: int  # Every `item_number` is below this.


def join(
    ws: Workspace,
    verdicts: pd.DataFrame,
    labels: Sequence[Label],
    plans: Sequence[Plan],
    policies: Policies,
    first_number: int = 0,
) -> Join:
    """`verdicts` are all those of the requests that the labels' keys lead to, oldest first."""
    placed = with_places(ws.database, policies.settings, verdicts.reset_index(drop=True))
    items = items_in(placed, first_number)
    numbers = np.zeros(len(placed), int)
    for item in items:
        for check in item.checks:
            numbers[check.row] = item.number
    placed, index = _with_whole_texts(ws, placed).assign(item_number=numbers), Index(items)
    batches = {plan.batch.id: plan.batch for plan in plans}
    matches = match_labels(sorted(labels, key=label_time), index, batches, policies)
    voted = sorted(_voted(matches), key=attrgetter("row"))
    frame = judgings(placed.iloc[[one.row for one in voted]]).reset_index(drop=True)
    truth = _truth_columns(policies.settings, frame["monitor"], [one.tally for one in voted])
    frame = pd.concat([frame, truth, answer_columns(voted, batches)], axis=1).assign(
        unit=pd.Series([one.unit for one in voted], dtype="str"),
        **{
            name: np.array([getattr(one, name) for one in voted], dtype=bool)
            for name in ("passed_over", "is_deciding", "names_item", "rejudged")
        },
        side=sides_of(frame),
        trace_weight=frame["weight"].fillna(1.0),
    )
    met = defaultdict(list)
    for one in matches.met:
        met[one.items[0].first.item_id].append(one)
    judged = judgings(placed)
    frames = frames_of(voted, index, judged, plans, policies)
    end = first_number + len(items)
    return Join(frame, judged, _reach(matches), dict(met), matches.strays, frames, end)


def spliced(old: Join, new: Join, requests: Collection[str], labels: Sequence[Label]) -> Join:
    """`new` is the join of these requests and labels alone."""
    gone = old.judged["item_number"][old.judged["item_id"].isin(requests)].to_numpy()

    def merged(before: pd.DataFrame, after: pd.DataFrame, key: str = "item_number") -> pd.DataFrame:
        kept = ~np.isin(before[key], gone)
        return pd.concat([before if kept.all() else before[kept], after], ignore_index=True)

    met, redone = dict(old.met), {label.label_id for label in labels}
    for request in requests:
        met.pop(request, None)
    strays = [one for one in old.strays if one.label.label_id not in redone] + new.strays
    return Join(
        frame=oldest_first(merged(old.frame, new.frame)),
        judged=oldest_first(merged(old.judged, new.judged)),
        reach=merged(old.reach, new.reach),
        met=met | new.met,
        strays=sorted(strays, key=lambda one: label_time(one.label)),
        frames=Frames(
            *(merged(*both, "item") for both in zip(old.frames, new.frames, strict=True))
        ),
        items=new.items,
    )


def _reach(matches: Matches) -> pd.DataFrame:
    rows = [
        (item.number, item.first.monitor, label.label_id, label.import_id, not label.monitor)
        for item, label in matches.reach
    ]
    return typed_frame(
        rows, item_number=int, monitor="str", label_id="str", import_id="str", for_all=bool
    )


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

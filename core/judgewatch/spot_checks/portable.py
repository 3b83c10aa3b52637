"""What a label must take along to weigh the same in a store that lacks its batch."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from judgewatch.agreement.cover import moments_of, window_of
from judgewatch.agreement.items import records
from judgewatch.agreement.joined import Joined, joined
from judgewatch.agreement.label_sources import State, for_the_monitors
from judgewatch.model.label import Label
from judgewatch.runtime.workspace import Workspace

_COLUMNS = ("verdict_id", "item_id", "time", "labels", "chance", "drawn", "stratum_name")


def with_chances(ws: Workspace, labels: list[Label]) -> list[Label]:
    if not (batches := ws.kept(State).batches()):
        return labels
    # By verdict and by item, then by batch and monitor. One item id may have several draws.
    drawn: dict[str | None, dict[tuple[str | None, str | None], float]] = defaultdict(dict)
    for batch in batches.values():
        for draw in batch.draws:
            for key in (draw.verdict_id, draw.item_id):
                drawn[key][batch.id, draw.monitor] = batch.probability_of(draw)
    known = joined(ws)
    frame = known.frame[list(_COLUMNS)].assign(of_a_slice=_stands_for_a_slice(known))
    # Of the monitors that share a label, the one that it was drawn for comes last, and wins.
    frame = frame[frame["chance"] > 0].sort_values(["drawn", "stratum_name"], na_position="first")
    rows = {label.label_id: row for row in records(frame) for label in row["labels"]}

    def completed(label: Label) -> Label:
        if (general := for_the_monitors(label, batches)) is not label:
            return general
        draws = drawn.get(label.verdict_id) or drawn[label.item_id]
        own = label.probability or draws.get((label.batch_id, label.monitor))
        if (row := rows.get(label.label_id)) is None:
            return replace(label, probability=own)
        if row["drawn"] and not own:
            draws = drawn.get(row["verdict_id"]) or drawn[row["item_id"]]
            own = next(iter(draws.values()), row["chance"])
        if row["of_a_slice"]:
            return replace(label, probability=own, origin="picked")
        return replace(
            label, probability=own, overall_probability=row["chance"], stratum=row["stratum_name"]
        )

    return [completed(label) for label in labels]


def _stands_for_a_slice(known: Joined) -> np.ndarray:
    """A file cannot say which slice, so in another store these would stand for all the traffic."""
    frame = known.frame
    at, found = moments_of(frame["time"]), np.array(frame["in_batch"], dtype=bool)
    whole = {one.id: window_of(one, one.scope) for one in known.batches if not one.scope.narrowing}
    for monitor, rows in frame.groupby("monitor").indices.items():
        for batch in known.batches_by_monitor.get(monitor, set()) & whole.keys():
            found[rows] &= ~whole[batch].spans(at[rows])
    return found

"""How much bad output did each pipeline deliver?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import product
from typing import Literal

import pandas as pd

from judgewatch.agreement.joined import joined
from judgewatch.agreement.row import Covers
from judgewatch.agreement.wording import is_partial, unknown_design
from judgewatch.model.estimate import Estimate
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.pipelines.membership import Pipeline, pipeline_named, pipelines
from judgewatch.pipelines.queries import LAST_BIT, bit_of
from judgewatch.pipelines.stats import bad_output
from judgewatch.pipelines.stats.bad_output import Status
from judgewatch.pipelines.traffic import Groups, Traffic
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Part:
    """What one monitor did with the pipeline's requests. All but the last are on last attempts."""

    monitor: str
    judged: int
    stopped: int
    stopped_alone: int  # No other monitor stopped them.
    would_stop: int  # Delivered, since its block was not enforced.
    failed: int
    redrafted: int


@dataclass(frozen=True, kw_only=True)
class Delivered:
    """Counts are of the whole period, and estimates of the traffic that the labels `covers`."""

    pipeline: str
    monitors: tuple[str, ...]
    bucket: datetime | None = None
    split: str | None = None
    requests: int
    stopped: int
    assumed_stopped: int  # Of those, by blocks that do not say whether they were enforced.
    delivered: int
    delivered_unchecked: int
    redrafted: int  # Delivered after an earlier draft was blocked.
    labelled: int  # Of the delivered.
    labelled_bad: int
    bad_delivered: Estimate | None
    bad_delivered_rate: Estimate | None
    recall: Estimate | None
    covers: Covers | None
    objective: float | None
    status: Status
    budget: float | None  # The bad output that the objective allows in the covered traffic.
    budget_left: Estimate | None
    more_labels: int | None  # That would settle the status.
    parts: tuple[Part, ...]
    notes: tuple[str, ...]


@operation(route="delivered")
def delivered(
    ws: Workspace,
    scope: Scope,
    pipeline: str | None = None,
    by: Literal["day", "week"] | None = None,
    split: str | None = None,
) -> list[Delivered]:
    """One row for each pipeline, and for each bucket or value of a dimension."""
    joined(ws)  # A new verdict on a labelled item ends the cached answer.

    def rows(one: Pipeline) -> list[Delivered]:
        return list(_rows(ws, scope, one, by, split))

    return [
        row
        for one in ([pipeline_named(ws, scope, pipeline)] if pipeline else pipelines(ws, scope))
        for row in ws.cache.get(
            ("delivered", scope.only(), one, by, split), partial(rows, one), QUARTER_HOUR
        )
    ]


def _rows(
    ws: Workspace,
    scope: Scope,
    pipeline: Pipeline,
    by: Literal["day", "week"] | None,
    split: str | None,
) -> Iterator[Delivered]:
    traffic = Traffic.of(ws, scope, pipeline, split)
    traffic = traffic.in_buckets(ws, by) if by else traffic
    sizes = traffic.counts.groupby("split")["requests"].sum().sort_values(ascending=False)
    buckets = sorted(traffic.counts["bucket"].unique()) if by else [None]
    notes = []
    if (kept_from := traffic.scope.since) and kept_from != scope.since:
        when = ws.settings.calendar.say(kept_from)
        notes.append(f"Retention has removed the requests before {when}.")
    for value, bucket in product(sizes.index, buckets):
        own = traffic.where("split", value)
        own = own.where("bucket", bucket) if by else own
        if len(own.counts):
            row = _row(pipeline, own)
            yield replace(
                row,
                split=value if split else None,
                bucket=bucket and bucket.to_pydatetime(),
                notes=(*row.notes, *notes),
            )


def _row(pipeline: Pipeline, traffic: Traffic) -> Delivered:
    counts, groups, covers = traffic.counts, traffic.groups(), traffic.covers()
    is_stopped, objective = counts["fate"] == "stopped", pipeline.objective
    bad = bad_output.bad_among(groups.delivered) if covers else None
    rate = bad_output.bad_share(groups.delivered)
    status = "cannot_tell" if objective is None else bad_output.status_of(rate, objective)
    budget = left = more_labels = None
    if objective is not None and bad:
        budget = objective * sum(group.size for group in groups.delivered)
        left = Estimate(budget - bad.estimate, budget - bad.high, budget - bad.low)
        more_labels = bad_output.labels_to_settle(groups.delivered, objective)
    requests, stopped = round(counts["requests"].sum()), _total(counts, is_stopped)
    parts = tuple(_parts(pipeline, counts))
    return Delivered(
        pipeline=pipeline.name,
        monitors=pipeline.monitors,
        requests=requests,
        stopped=stopped,
        assumed_stopped=_total(counts, counts["is_assumed"]),
        delivered=requests - stopped,
        delivered_unchecked=_total(counts, counts["fate"] == "unchecked"),
        redrafted=_total(counts, ~is_stopped & (counts["redrafted_by"] > 0)),
        labelled=sum(group.share.labels for group in groups.delivered),
        labelled_bad=sum(group.share.bad for group in groups.delivered),
        bad_delivered=bad,
        bad_delivered_rate=rate,
        recall=bad_output.recall(*groups),
        covers=covers,
        objective=objective,
        status=status,
        budget=budget,
        budget_left=left,
        more_labels=more_labels,
        parts=parts,
        notes=tuple(_notes(parts, traffic, groups, covers)),
    )


def _total(counts: pd.DataFrame, keep: pd.Series) -> int:
    return round(float(counts["requests"][keep].sum()))


def _parts(pipeline: Pipeline, counts: pd.DataFrame) -> Iterator[Part]:
    for position, monitor in enumerate(pipeline.monitors[:LAST_BIT]):
        bit = bit_of(position)
        yield Part(
            monitor=monitor,
            judged=_total(counts, counts["judged_by"] & bit > 0),
            stopped=_total(counts, counts["stopped_by"] & bit > 0),
            stopped_alone=_total(counts, counts["stopped_by"] == bit),
            would_stop=_total(
                counts, (counts["flagged_by"] & bit > 0) & (counts["fate"] != "stopped")
            ),
            failed=_total(counts, counts["failed_by"] & bit > 0),
            redrafted=_total(counts, counts["redrafted_by"] & bit > 0),
        )


def _notes(
    parts: tuple[Part, ...], traffic: Traffic, groups: Groups, covers: Covers | None
) -> Iterator[str]:
    counts, labelled = traffic.counts, traffic.labelled
    if counts["is_assumed"].any():
        yield (
            "A block that does not say whether it was enforced is taken to have stopped its"
            " request. Send judgewatch.enforced to be sure."
        )
    if idle := [part.monitor for part in parts if not part.judged]:
        yield f"No last attempt was judged by {', '.join(idle)}. Check the name and the item ids."
    if labelled.left_out:
        yield (
            f"Labels for {', '.join(labelled.left_out)} alone are left out: they do not speak for"
            " every policy that is enforced. Draw from what was delivered, or give monitors with"
            " one policy the same policy_group."
        )
    if labelled.rows.empty:
        return
    if unknown := round(sum(one.size for one in groups.delivered if not one.share.labels)):
        yield (
            f"No label stands for {counted(unknown, 'delivered request')}, so the interval allows"
            " for all of those being bad."
        )
    is_complete = all(one.share.labels >= one.size for one in groups.delivered)
    assumed = unknown_design(labelled.design, is_partial(covers))
    if assumed and not is_complete:
        yield assumed

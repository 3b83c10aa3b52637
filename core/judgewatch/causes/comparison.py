"""An incident's traffic beside the usual, value by value."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, get_args

import numpy as np

from judgewatch.causes.slices import changes_by_slice
from judgewatch.causes.stats.attribution import Attribution
from judgewatch.causes.stats.baseline import LEAD_HOURS, Column, UsualCounts
from judgewatch.causes.stats.mix import usual_weights
from judgewatch.causes.stats.slices import Part
from judgewatch.causes.traffic import incident_end
from judgewatch.model.estimate import Estimate
from judgewatch.model.incident import Dimension, Incident
from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.model.slice import ALL_TRAFFIC, field_of, short_name, spelled, value_of
from judgewatch.runtime.workspace import Workspace
from judgewatch.stats.proportions import wilson
from judgewatch.store.tables import DECISION_COUNTS

_SHOWN = 8
_WEEK = timedelta(days=7)
_HOUR = timedelta(hours=1)


@dataclass(frozen=True, kw_only=True)
class BeforeAndAfter:
    value: str
    usual: float | None  # None: it is new.
    during: Estimate | None
    usual_share: float
    share: float


@dataclass(frozen=True, kw_only=True)
class Breakdown:
    dimension: str
    measure: Literal["Block rate", "Unchecked share", "Verdicts an hour"]
    rows: list[BeforeAndAfter]  # The largest values.
    values: int


def comparisons(incident: Incident, found: Attribution) -> list[Breakdown]:
    """One for each dimension that has several values, the cause's own first."""
    if (baseline := found.baseline) is None:
        return []
    every = [
        Breakdown(
            dimension=dimension,
            measure="Unchecked share"
            if incident.traits.measure == "unchecked_rate"
            else "Block rate",
            rows=(rows := _rows(baseline, dimension, column))[:_SHOWN],
            values=len(rows),
        )
        for dimension, column in baseline.counts.columns.items()
    ]
    shift = found.split.shift if found.split and found.kind == "traffic_mix" else None
    telling = shift or (found.ranking.best and found.ranking.best.suspect)
    first = telling.dimension if telling else "category"
    varied = sorted((c for c in every if c.values > 1), key=lambda c: c.dimension != first)
    return varied or [c for c in every if c.dimension == "service"]


def _rows(baseline: UsualCounts, dimension: Dimension, column: Column) -> list[BeforeAndAfter]:
    counts = baseline.counts
    during = counts.time >= baseline.onset
    # A judge is compared with the one just before it, not with every version of two weeks.
    is_judge = dimension.startswith("judge_")
    earlier = counts.between(baseline.lead_start - LEAD_HOURS, baseline.lead_start) * 1.0
    weights = earlier if is_judge and earlier.any() else usual_weights(baseline)
    usual_trials = column.sums(counts.trials * weights)
    rows = []
    for code, name in enumerate(column.names):
        own = column.codes == code
        rates = baseline.rates(own & during)
        if not (rates.trials or usual_trials[code]):
            continue
        usual = rates.usual
        if usual is None:
            usual = float((counts.hits * weights)[own].sum() / usual_trials[code])
        observed = rates.observed
        rows.append(
            BeforeAndAfter(
                value=name,
                usual=usual if usual_trials[code] else None,
                during=None
                if observed is None
                else Estimate(observed, *map(float, wilson(observed, rates.trials))),
                usual_share=float(usual_trials[code] / max(usual_trials.sum(), 1e-9)),
                share=float(rates.trials / counts.trials[during].sum()),
            )
        )
    return sorted(rows, key=lambda row: -max(row.share, row.usual_share))


def slice_comparisons(ws: Workspace, incident: Incident, during: Scope) -> list[Breakdown]:
    """For the fields that rollups do not keep: stage, outcome and the team's own."""
    if (changes := changes_by_slice(ws, incident.traits, during)) is None:
        return []
    by_field: dict[str, list[Part]] = defaultdict(list)
    for part in filter(None, map(changes.part, changes.during.index)):
        if part.key != ALL_TRAFFIC and field_of(part.key) not in get_args(Dimension):
            by_field[short_name(field_of(part.key))].append(part)
    return [
        Breakdown(
            dimension=name,
            measure="Block rate",
            rows=[
                BeforeAndAfter(
                    value=value_of(x.key),
                    usual=None if x.is_new else x.usual,
                    during=Estimate(x.observed, *map(float, wilson(x.observed, x.size))),
                    usual_share=x.usual_share,
                    share=x.share,
                )
                for x in sorted(
                    parts, key=lambda x: (spelled(x.key) not in incident.flagged_slices, -x.share)
                )[:_SHOWN]
            ],
            values=len(parts),
        )
        for name, parts in by_field.items()
        if len(parts) > 1
    ]


def volume_comparison(ws: Workspace, incident: Incident, scope: Scope) -> list[Breakdown]:
    """Each service's verdicts an hour during a silence, against the week before it."""
    own = scope.only(incident.monitor)
    start, end = incident.started_at, incident_end(ws, incident, scope)
    span = ws.verdicts.time_span(own.during(start - _WEEK, start))
    if span is None or end <= start:
        return []
    volumes = []
    for since, until in ((span[0], start), (start, end)):
        counts = ws.verdicts.counts(own.during(since, until), ("service",)).fillna(
            {"service": NOT_SET}
        )
        totals = counts.set_index("service")[list(DECISION_COUNTS)].sum(axis=1)
        volumes.append(totals / ((until - since) / _HOUR))
    before, during = volumes[0].align(volumes[1], fill_value=0)
    rows = [
        BeforeAndAfter(
            value=name,
            usual=float(before[name]),
            during=Estimate(*[float(during[name])] * 3),
            usual_share=float(before[name] / before.sum()),
            share=float(during[name] / during.sum()) if during.sum() else 0.0,
        )
        for name in before.index[np.argsort(-before.to_numpy())]
    ]
    return [
        Breakdown(
            dimension="service", measure="Verdicts an hour", rows=rows[:_SHOWN], values=len(rows)
        )
    ]

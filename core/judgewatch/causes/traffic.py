"""Reads the counts around an incident, in the shape that attribution takes."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import get_args

import numpy as np
import pandas as pd

from judgewatch.causes.baselines import accepted_levels, excluded_windows
from judgewatch.causes.deploys import deploys
from judgewatch.causes.queries import caller_counts, heavy_callers
from judgewatch.causes.stats.baseline import LEAD_HOURS, Column, RowCounts
from judgewatch.causes.stats.suspects import DeployMark
from judgewatch.model import handling
from judgewatch.model.calendar import now
from judgewatch.model.incident import KINDS, Dimension, Incident
from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.model.verdict import unpack_categories
from judgewatch.rates.series import monitor_categories
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.rollups import MEASURES, SLOT_SECONDS
from judgewatch.store.tables import DECISION_COUNTS, DIMENSIONS

BASELINE = timedelta(days=15)
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_SLOT = timedelta(seconds=SLOT_SECONDS)
_BY = [name for name in DIMENSIONS if name != "monitor"]


@dataclass(frozen=True, kw_only=True)
class IncidentTraffic:
    counts: RowCounts
    onset: float
    deploys: list[DeployMark]
    origin: datetime

    def moment(self, hours: float) -> datetime:
        return self.origin + hours * _HOUR


@dataclass(frozen=True)
class Background:
    """What the team recorded around an incident. Being a value, it can be part of a cache key."""

    deploys: tuple[handling.Deploy, ...]
    windows: tuple[handling.ExcludedWindow, ...]
    accepted: tuple[handling.AcceptedLevel, ...]

    def deployed(self, since: datetime, until: datetime) -> list[handling.Deploy]:
        return [one for one in self.deploys if since <= one.time < until]


def background(ws: Workspace, during: Scope) -> Background:
    """`during` is one monitor's incident, with both ends."""
    assert during.since and during.until
    since, until = during.since - BASELINE - _HOUR, during.until + _DAY
    return Background(
        tuple(deploys(ws, during.during(since, until))),
        tuple(one for one in excluded_windows(ws) if one.start < until and one.end > since),
        tuple(
            one
            for one in accepted_levels(ws)
            if one.monitor in during.monitor and one.accepted_at <= until
        ),
    )


def incident_scope(incident: Incident, scope: Scope) -> Scope:
    """The incident's own verdicts: its monitor and period, within the filters that found it."""
    ended = incident.ended_at or incident.resolved_at or now()
    end = max(min(ended, scope.until or ended), incident.started_at)
    own = scope.only(*incident.monitors).during(incident.started_at, end)
    return replace(own, where=(*own.where, *incident.where))


def incident_end(ws: Workspace, incident: Incident, scope: Scope) -> datetime:
    """Without `serve`, an open incident lasts until the newest verdict, not until today."""
    during = incident_scope(incident, scope)
    if during.until and (ws.serving or incident.resolved_at or scope.until):
        return during.until
    span = ws.verdicts.time_span(replace(scope, monitor=()).during(during.since, during.until))
    return max(span[1], incident.detected_at) if span else incident.detected_at


def read_traffic(
    ws: Workspace, incident: Incident, during: Scope, known: Background
) -> IncidentTraffic | None:
    start = _baseline_start(incident, known)
    whole = during.during(start, during.until)
    is_of_rate = incident.traits.measure == "block_rate"
    rows = ws.verdicts.counts(whole, _BY, SLOT_SECONDS, folded=is_of_rate).assign(caller=NOT_SET)
    if is_of_rate:
        rows = _with_callers(ws, rows, during, whole)
    rows = _weighted(rows, "blocked" if is_of_rate else "errors")
    for window in known.windows:
        if window.covers(incident.monitor, incident.category):
            inside = rows["bucket"].between(window.start - _SLOT, window.end, "neither")
            rows = rows[~(inside & (rows["bucket"] < incident.started_at))]
    rows = _of_series(ws, incident, _coarsened(rows, incident))
    if rows.empty:
        return None
    calendar = ws.settings.calendar
    monday = calendar.midnight(
        (day := start.astimezone(calendar.zone).date()) - timedelta(days=day.weekday() + 7)
    )
    # On a whole hour of UTC, like the buckets, even where the zone is half an hour off.
    origin = monday.replace(minute=0)
    onset = np.floor((incident.started_at - origin) / _HOUR * 4) / 4
    return IncidentTraffic(
        counts=_counts(rows, origin, during.until or now(), errors=not is_of_rate),
        onset=float(onset),
        deploys=_stand_ins(known.deployed(start, during.until or now()), rows, origin),
        origin=origin,
    )


def _baseline_start(incident: Incident, known: Background) -> datetime:
    """What came before an accepted level is no longer usual."""
    accepted = [
        level.started_at
        for level in known.accepted
        if not (KINDS[level.kind].is_silence or KINDS[level.kind].is_of_a_mean or level.slices)
        and incident.category in (level.category, *level.also_categories)
        and level.accepted_at <= incident.started_at
        and level.started_at < incident.started_at - 2 * _HOUR
    ]
    return max([_whole_hour(incident.started_at - BASELINE), *accepted])


def _whole_hour(moment: datetime) -> datetime:
    return moment - timedelta(seconds=moment.timestamp() % 3600)


def _coarsened(rows: pd.DataFrame, incident: Incident) -> pd.DataFrame:
    """Quarter hours tell a fault from a deploy beside it. In the baseline, hours are enough."""
    old = rows["bucket"] < _whole_hour(incident.started_at) - LEAD_HOURS * _HOUR
    return rows.assign(bucket=rows["bucket"].mask(old, rows["bucket"].dt.floor("h")))


def _with_callers(ws: Workspace, rows: pd.DataFrame, during: Scope, whole: Scope) -> pd.DataFrame:
    """Take the few callers who could move the rate out of the rollups, into rows of their own."""
    callers = heavy_callers(ws.verdicts, during, whole.during(whole.since, during.since))
    if not callers:
        return rows
    theirs = caller_counts(ws.verdicts, whole, callers, _BY)
    taken_out = theirs.assign(caller=NOT_SET, **{name: -theirs[name] for name in MEASURES})
    return pd.concat([rows, theirs, taken_out], ignore_index=True)


def _weighted(rows: pd.DataFrame, hits: str) -> pd.DataFrame:
    """Allow for trace sampling, scaled so that the hits are as many as were really seen."""
    weighted_hits = rows[f"weighted_{hits}"].sum()
    scale = rows[hits].sum() / weighted_hits if weighted_hits > 0 else 1.0
    return rows.assign(**{name: rows[f"weighted_{name}"] * scale for name in DECISION_COUNTS})


def _of_series(ws: Workspace, incident: Incident, rows: pd.DataFrame) -> pd.DataFrame:
    known = monitor_categories(ws).get(incident.monitor)
    segments = known is not None and known.kind == "segment"
    names = {packed: unpack_categories(packed) for packed in rows["categories"].dropna().unique()}
    if incident.category is not None:
        its = rows["categories"].isin([p for p, one in names.items() if incident.category in one])
        if segments:
            rows = rows[its]
        else:
            others = rows["blocked"].where(~its, 0)
            rows = rows.assign(blocked=rows["blocked"] - others, allowed=rows["allowed"] + others)
    labels = {packed: " + ".join(one) for packed, one in names.items()} if segments else {}
    rows = rows.assign(category=rows["categories"].map(labels).astype(object))
    keys = ["bucket", *get_args(Dimension)]
    rows = rows.fillna(dict.fromkeys(get_args(Dimension), NOT_SET))
    rows = rows.groupby(keys, as_index=False)[list(DECISION_COUNTS)].sum()
    # Verdicts that arrive between the two queries can leave a count just under zero.
    rows[list(DECISION_COUNTS)] = rows[list(DECISION_COUNTS)].clip(lower=0)
    return rows[rows[list(DECISION_COUNTS)].sum(axis=1) > 1e-6]


def _counts(rows: pd.DataFrame, origin: datetime, until: datetime, *, errors: bool) -> RowCounts:
    allowed, blocked, failed, undecided = (rows[n].to_numpy(float) for n in DECISION_COUNTS)
    decided, unchecked = allowed + blocked, failed + undecided
    return RowCounts(
        time=((rows["bucket"] - origin) / _HOUR).to_numpy(float),
        hits=unchecked if errors else blocked,
        trials=decided + unchecked if errors else decided,
        unchecked=np.zeros(len(rows)) if errors else unchecked,
        columns={name: Column.of(rows[name]) for name in get_args(Dimension)},
        end=(min(until, rows["bucket"].max() + _SLOT) - origin) / _HOUR,
    )


def _stand_ins(
    recorded: list[handling.Deploy], rows: pd.DataFrame, origin: datetime
) -> list[DeployMark]:
    """A deploy speaks only for verdicts that carry no judge version of their own."""
    found = []
    for deploy in recorded:
        reached = rows["judge_version"] == NOT_SET
        for name, value in (("service", deploy.service), ("environment", deploy.environment)):
            if value:
                reached &= rows[name] == value
        found.append(DeployMark(deploy.version, (deploy.time - origin) / _HOUR, reached.to_numpy()))
    return found

"""Recorded deploys, and the changes of judge that charts draw as labelled lines."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
import pandas as pd

from judgewatch.causes.baselines import known_monitor
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.handling import SHORT_ID, Deploy, need_offset, who
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.scope import Scope
from judgewatch.model.text import clean_name, clean_text
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.rollups import SLOT_SECONDS
from judgewatch.store.state import Collection
from judgewatch.store.writer import ALWAYS

_CLOCK_SKEW = timedelta(minutes=10)
# A version that comes back after this long, while others ran, is a rollback.
_ABSENCE = timedelta(hours=2)
_LOOK_BACK = timedelta(days=7)
_SAME_RELEASE = timedelta(hours=1)
_JUDGE: tuple[Literal["judge_version", "judge_model"], ...] = ("judge_version", "judge_model")


@dataclass(frozen=True)
class Change:
    time: datetime
    kind: Literal["deploy", "judge_version", "judge_model"]
    label: str
    monitor: str | None  # None: a deploy for every monitor.


def _deploys(ws: Workspace) -> Collection[Deploy]:
    return ws.state.collection("deploy", Deploy)


@operation(route="deploys/record", method="POST")
def record_deploy(
    ws: Workspace,
    version: str,
    time: datetime | None = None,
    monitor: str | None = None,
    service: str | None = None,
    environment: str | None = None,
    note: str | None = None,
    by: str = ANONYMOUS,
) -> Deploy:
    """Record that a version went live, by default now. The same deploy sent twice counts once."""
    time = need_offset(time, "time") if time else now().replace(microsecond=0)
    if time > now() + _CLOCK_SKEW:
        raise UsageError(f"{time.isoformat()} is in the future. Record a deploy when it goes live.")
    if not (version := clean_name(version)):
        raise UsageError("A deploy needs a version, such as a tag or a commit hash.")
    monitor = known_monitor(ws, monitor)
    service, environment = (clean_name(name or "") or None for name in (service, environment))
    deploy = Deploy(
        id=stable_id(time.timestamp(), version, monitor, service, environment)[:SHORT_ID],
        time=time,
        version=version,
        monitor=monitor,
        service=service,
        environment=environment,
        note=clean_text(note or "").strip() or None,
        by=who(by),
    )
    _deploys(ws).put(deploy.id, deploy)
    return deploy


@operation(route="deploys/remove", method="POST")
def remove_deploy(ws: Workspace, id: str) -> Deploy:
    deploy = _deploys(ws).get(clean_name(id))
    if deploy is None:
        raise UsageError(f"No deploy has the id {id!r}. See `judgewatch deploy list`.")
    _deploys(ws).delete(deploy.id)
    return deploy


@operation(route="deploys")
def deploys(ws: Workspace, scope: Scope) -> list[Deploy]:
    """The deploys that could touch verdicts in scope, oldest first."""
    filters = ws.verdicts.filters_of(scope)

    def could_touch(deploy: Deploy) -> bool:
        """A deploy that names no service, say, could touch any."""
        return all(one.keeps(name) for one in filters if (name := getattr(deploy, one.field, None)))

    def renamed() -> list[Deploy]:
        return [
            replace(one, monitor=one.monitor and ws.settings.monitor_name(one.monitor))
            for one in _deploys(ws).all().values()
        ]

    found = [
        one
        for one in ws.cache.get("deploys", renamed, MINUTE, until=ALWAYS)
        if (scope.since or one.time) <= one.time
        and (scope.until is None or one.time < scope.until)
        and could_touch(one)
    ]
    return sorted(found, key=lambda one: one.time)


@operation
def changes(ws: Workspace, scope: Scope) -> list[Change]:
    """Deploys, and the moments that a judge version or model arrived or came back; oldest first."""
    seen = ws.cache.get(("judge_changes", scope), lambda: _judge_changes(ws, scope), MINUTE)
    recorded = [
        Change(deploy.time, "deploy", deploy.version, deploy.monitor)
        for deploy in deploys(ws, scope)
        if not any(
            one.label == deploy.version
            and len(scope.monitor) == 1
            and abs(one.time - deploy.time) < _SAME_RELEASE
            for one in seen
        )
    ]
    return sorted([*seen, *recorded], key=lambda change: change.time)


def _judge_changes(ws: Workspace, scope: Scope) -> list[Change]:
    earlier = scope.during(scope.since and scope.since - _LOOK_BACK, scope.until)
    counts = ws.verdicts.counts(earlier, ("monitor", *_JUDGE), SLOT_SECONDS)
    counts["verdicts"] = counts[["allowed", "blocked", "errors", "undecided"]].sum(axis=1)
    found = []
    for monitor, rows in counts.groupby("monitor"):
        totals = rows.groupby("bucket")["verdicts"].sum()
        so_far = totals.cumsum()
        for kind in _JUDGE:
            for value, own in rows.groupby(kind):
                own = own.groupby("bucket")["verdicts"].sum()
                others_before = (so_far - totals)[own.index] - so_far[own.index].shift()
                # A version with a small share is often missing by chance, so ask how many of
                # its verdicts the absence would have held.
                share = own.sum() / totals[own.index].sum() * _presence(own, totals)
                came_back = (own.index.to_series().diff() >= _ABSENCE) & (
                    others_before * share > 20
                )
                came_back.iloc[0] = own.index[0] > totals.index[0] and (
                    (so_far - totals)[own.index[0]] * share > 5
                )
                found += [
                    Change(time.to_pydatetime(), kind, value, monitor)
                    for time in own.index[came_back]
                    if time >= (scope.since or time)
                ]
    return found


def _presence(own: pd.Series, totals: pd.Series) -> float:
    """How often a value that is in one slot is also in the monitor's next one."""
    places = totals.index.get_indexer(own.index)
    follows = np.isin(places + 1, places) | (places == len(totals) - 1)
    return float(follows.mean())

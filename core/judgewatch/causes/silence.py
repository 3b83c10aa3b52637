"""Why a monitor stopped reporting: did its traffic stop, or does it now go around the monitor?"""

from dataclasses import replace
from datetime import timedelta

import pandas as pd

from judgewatch.causes.traffic import Background, incident_end
from judgewatch.causes.wording import named
from judgewatch.model.incident import Cause, Dimension, Incident
from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.model.text import counted
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.tables import DECISION_COUNTS

_BEFORE = timedelta(days=1)
_NEAR = timedelta(hours=1)
# A stream whose volume is under this share of its earlier one has stopped, bar stragglers.
_STOPPED = 0.05
_PLACES: tuple[Dimension, ...] = ("service", "environment")


def explain_silence(
    ws: Workspace, incident: Incident, scope: Scope, during: Scope, known: Background
) -> Cause:
    everyone = replace(scope, monitor=())
    start, end = incident.started_at, incident_end(ws, incident, scope)
    before = _hourly_volume(ws, everyone.during(start - _BEFORE, start), _BEFORE)
    # The monitor's last verdicts may fall just after the estimated start.
    settled = start + min(_NEAR, (end - start) / 2)
    after = _hourly_volume(ws, everyone.during(settled, end), end - settled)

    def running(by: str, **where: str | list[str]) -> list[str]:
        then, now = (_summed(volume, by, where) for volume in (before, after))
        return sorted(now.index[now > _STOPPED * then.reindex(now.index, fill_value=0)])

    monitor = incident.monitor
    services = (
        [incident.service]
        if incident.service
        else list(_summed(before, "service", {"monitor": monitor}).index)
    )
    siblings = [name for name in running("monitor", service=services) if name != monitor]
    near = known.deployed(start - _NEAR, start + _NEAR)
    evidence = tuple(
        f"{one.version} was deployed at {ws.settings.calendar.say(one.time)}, close to the start."
        for one in near
    )
    if siblings:
        flow = (
            f"{counted(len(siblings), 'other monitor')} in the same service still"
            f" {'reports' if len(siblings) == 1 else 'report'},"
            " so traffic may be bypassing this one."
        )
    elif running("monitor"):
        flow = (
            "Nothing else reports from its service, which may have stopped, or lost its exporter."
        )
    else:
        flow = "No monitor is reporting, so look at the collector and the exporters first."

    for place in _PLACES:
        elsewhere = running(place, monitor=monitor)
        stopped = sorted(set(_summed(before, place, {"monitor": monitor}).index) - set(elsewhere))
        if place == "service" and incident.service:
            stopped = [incident.service]
            elsewhere = [name for name in elsewhere if name != incident.service]
        if stopped and elsewhere:
            summary = (
                f"Only {named(place, tuple(stopped))} stopped sending verdicts; they still come"
                f" from {named(place, tuple(elsewhere))}."
            )
            return Cause(
                "service" if place == "service" else "environment", summary, (flow, *evidence)
            )
    return Cause("unexplained", flow, evidence)


def _hourly_volume(ws: Workspace, scope: Scope, length: timedelta) -> pd.DataFrame:
    counts = ws.verdicts.counts(scope, ("monitor", *_PLACES)).fillna(
        dict.fromkeys(_PLACES, NOT_SET)
    )
    hours = max(length / timedelta(hours=1), 1e-6)
    return counts.assign(volume=counts[list(DECISION_COUNTS)].sum(axis=1) / hours)


def _summed(volume: pd.DataFrame, by: str, where: dict[str, str | list[str]]) -> pd.Series:
    for name, values in where.items():
        volume = volume[volume[name].isin([values] if isinstance(values, str) else values)]
    return volume.groupby(by)["volume"].sum()

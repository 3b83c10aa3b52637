"""Opens an incident when labels show that a monitor's recall or pass rate of good is too low."""

import math
import threading
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from datetime import datetime
from functools import cache

import numpy as np
import pandas as pd
from cachetools import LRUCache

from judgewatch.agreement.figures import target_of
from judgewatch.agreement.joined import Joined, joined
from judgewatch.agreement.row import Covers
from judgewatch.agreement.stats.alarms import Alarm, Weeks, find_alarms
from judgewatch.agreement.stats.estimates import Evidence, Figure
from judgewatch.agreement.study import Study
from judgewatch.agreement.weights import SAMPLED, Sample, Traffic
from judgewatch.agreement.wording import covers_words, is_partial, span
from judgewatch.incidents.handling import accepted_levels
from judgewatch.incidents.sources import incident_source
from judgewatch.model.calendar import now
from judgewatch.model.cause import Cause, CauseKind
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent
from judgewatch.model.verdict import stable_id
from judgewatch.rates.lasting import remembered
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

_NAMES: dict[Figure, str] = {"recall": "Recall", "good_pass_rate": "The pass rate of good items"}
_CAUSES: tuple[CauseKind, ...] = ("judge_version", "judge_model", "generator_model")
_USED = (*SAMPLED, "stratum_name", "label_time", *_CAUSES)
_DECIDING = [
    *(name for name in Sample.__dataclass_fields__ if name not in ("stratum", "chance")),
    *("stratum_name", "bucket", "time", "label_time", *_CAUSES),
]
_SAME_TRAFFIC = 0.01  # A week whose traffic has grown by less is not replayed.
Accepted = tuple[tuple[str, datetime], ...]


@incident_source
def agreement_incidents(ws: Workspace, scope: Scope, as_of: datetime) -> list[Incident]:
    """Labels count by the time of their verdict, so those on an old file count too."""
    until = scope.until if scope.until and scope.until < now() else None
    watched = Scope(environment=scope.environment, until=until)
    known = joined(ws)
    accepted = tuple(
        (one.incident_id, one.accepted_at) for one in accepted_levels(ws) if one.kind == "agreement"
    )
    key = ("incidents", watched, accepted)
    found = remembered(ws, key, known.version, lambda: _find(ws, watched, known, accepted))
    return [
        replace(
            one,
            detected_at=min(one.detected_at, as_of),
            resolved_at=one.resolved_at and min(one.resolved_at, as_of),
        )
        for one in found
    ]


@operation
def open_agreement_incidents(ws: Workspace, scope: Scope) -> list[Incident]:
    """Apart from the list of all incidents, which may have to wait for the detector."""
    wanted = set(map(ws.settings.monitor_name, scope.monitor))
    return [
        one
        for one in agreement_incidents(ws, scope, min(scope.until or now(), now()))
        if one.resolved_at is None
        and (not wanted or one.monitor in wanted)
        and not ws.settings.monitor(one.monitor).retired
    ]


class _Replays:
    """Each monitor's incidents by what decides them, so that a new label replays one monitor."""

    def __init__(self, _: Workspace) -> None:
        self.lock = threading.Lock()
        self.found: LRUCache[Hashable, list[Incident]] = LRUCache(4096)


def _find(ws: Workspace, scope: Scope, known: Joined, accepted: Accepted) -> list[Incident]:
    study = Study(ws, scope, known, "week", _USED)
    frame = study.reviewed[study.reviewed["stands"]]
    if frame.empty:
        return []
    traffic = _weekly_traffic(study.traffic)
    deciding = frame[_DECIDING].assign(chance=(np.log(frame["chance"]) / _SAME_TRAFFIC).round())
    hashes = pd.util.hash_pandas_object(deciding, index=False).to_numpy()
    replays, found = ws.kept(_Replays), []
    for monitor, rows in frame.groupby("monitor").indices.items():
        sizes = tuple(
            round(math.log1p(size) / _SAME_TRAFFIC)
            for week in traffic[monitor].values()
            for size in (*week.stored.values(), *week.whole.values())
        )
        key = (monitor, hashes[rows].tobytes(), sizes, accepted, ws.verdicts.rewrites)
        with replays.lock:
            if key not in replays.found:
                history = _History(study, monitor, frame.iloc[rows], traffic[monitor])
                replays.found[key] = [
                    one for figure in _NAMES for one in history.incidents(figure, dict(accepted))
                ]
            found += replays.found[key]
    return found


def _weekly_traffic(totals: pd.DataFrame) -> dict[str, dict[datetime, Traffic]]:
    sums = totals.groupby(["monitor", "bucket", "side"])[["stored", "whole"]].sum()
    found: dict[str, dict[datetime, Traffic]] = defaultdict(lambda: defaultdict(Traffic.none))
    for (monitor, week, side), stored, whole in sums.itertuples():
        traffic = found[monitor][week]
        traffic.stored[side], traffic.whole[side] = stored, whole
    return found


class _History:
    """One monitor's weeks that have labels."""

    def __init__(
        self, study: Study, monitor: str, labelled: pd.DataFrame, traffic: dict[datetime, Traffic]
    ) -> None:
        self.study, self.ws, self.monitor, self.labelled = study, study.ws, monitor, labelled
        self.starts = pd.DatetimeIndex(labelled["bucket"].unique()).sort_values()
        self.week = self.starts.get_indexer(labelled["bucket"])
        self.sample = Sample.of(labelled)
        self.traffic = [traffic[start] for start in self.starts]
        self.evidence = cache(self._evidence)

    def incidents(self, figure: Figure, accepted: dict[str, datetime]) -> list[Incident]:
        weeks = list(range(len(self.starts)))
        found: list[Incident] = []
        target = target_of(self.ws, self.monitor, figure)
        while weeks:
            alarms, weeks = find_alarms(figure, weeks, self.evidence, target), []
            for alarm in alarms:
                incident = self._incident(figure, alarm)
                at = accepted.pop(incident.id, None)
                if any(one.id == incident.id for one in found):
                    continue
                if at is None or (incident.resolved_at and incident.resolved_at <= at):
                    found.append(incident)
                    continue
                # People took this level as the new normal, so later weeks are compared with it.
                found.append(replace(incident, resolved_at=max(at, incident.detected_at)))
                weeks = list(range(alarm.weeks[-1], len(self.starts)))
                target = None if target is None or alarm.observed < target else target
                break
        return found

    def _evidence(self, weeks: Weeks) -> Evidence:
        traffic = Traffic.summed([self.traffic[week] for week in weeks])
        is_asked = np.zeros(len(self.starts), dtype=bool)
        is_asked[list(weeks)] = True
        sample = self.sample.where(is_asked[self.week])
        return sample.evidence(*sample.weigh(traffic))

    def _covers(self, weeks: Weeks) -> Covers:
        starts = self.starts[list(weeks)]
        part, whole = (
            totals[(totals["monitor"] == self.monitor) & totals["bucket"].isin(starts)]
            for totals in (self.study.traffic, self.study.all_traffic)
        )
        end = self.ws.settings.calendar.end_of("week", starts[-1].to_pydatetime())
        period = Scope(since=starts[0].to_pydatetime(), until=end)
        return self.study.covered(self.monitor, part, whole, period)

    def _known_at(self, week: int) -> datetime:
        """When the week's last label was there, or its verdict if that came later."""
        rows = self.labelled[self.week == week]
        end = self.ws.settings.calendar.end_of("week", self.starts[week].to_pydatetime())
        return min(end, max(rows["label_time"].max(), rows["time"].max()).to_pydatetime())

    def _incident(self, figure: Figure, alarm: Alarm) -> Incident:
        evidence = self.evidence(alarm.weeks)
        started = self.starts[alarm.weeks[0]].to_pydatetime()
        labels = counted(evidence.in_blocked.labels + evidence.in_allowed.labels, "label")
        estimate = evidence.estimate(figure)
        observed = percent(alarm.observed) + (f" ({span(estimate)})" if estimate else "")
        change = (
            f"fell from {percent(alarm.expected)} to {observed}"
            if alarm.reason == "fall"
            else f"was {observed}, under its target of {100 * alarm.expected:g}%,"
        )
        weeks = "the week of" if len(alarm.weeks) == 1 else f"{len(alarm.weeks)} weeks from"
        when = f"{weeks} {self.ws.settings.calendar.say(started, 'week')}"
        if is_partial(covers := self._covers(alarm.weeks)):
            when = covers_words(covers, self.ws.settings.calendar)
        resolved = alarm.resolved_week
        return Incident(
            id=stable_id("agreement", self.monitor, figure, self.starts[alarm.weeks[-1]])[:12],
            kind="agreement",
            monitor=self.monitor,
            started_at=started,
            detected_at=self._known_at(alarm.weeks[-1]),
            resolved_at=None if resolved is None else self._known_at(resolved),
            expected_rate=alarm.expected,
            observed_rate=alarm.observed,
            summary=f"{_NAMES[figure]} {change} in {labels} for {when}",
            cause=self._cause(alarm),
        )

    def _cause(self, alarm: Alarm) -> Cause:
        during = self.labelled[np.isin(self.week, alarm.weeks)]
        before = self.labelled[self.week < alarm.weeks[0]]
        for kind in _CAUSES:
            new = during[kind][~during[kind].isin(before[kind])].dropna()
            if alarm.reason == "fall" and 2 * len(new) > len(during):
                name = kind.replace("_", " ")
                return Cause(kind, f"It coincides with the new {name} {new.mode().iloc[0]}.")
        return Cause("unexplained", "Reviewers' labels show it. Read the disagreements.")

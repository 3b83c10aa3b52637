"""Labels as a source of incidents: a monitor's recall or pass rate of good is too low."""

import math
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

import numpy as np
import pandas as pd

from judgewatch.agreement.figures import target_of
from judgewatch.agreement.row import Covers
from judgewatch.agreement.stats.alarms import Alarm, Weeks, find_alarms
from judgewatch.agreement.stats.estimates import Evidence, Figure
from judgewatch.agreement.study import Study
from judgewatch.agreement.weights import SAMPLED, Sample, Traffic
from judgewatch.agreement.wording import covers_words, is_partial, span
from judgewatch.causes.baselines import accepted_levels
from judgewatch.model.calendar import now
from judgewatch.model.handling import AcceptedLevel
from judgewatch.model.incident import AsOf, Cause, CauseKind, Finding, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent
from judgewatch.model.verdict import stable_id
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.writer import ALWAYS

_NAMES: dict[Figure, str] = {
    "recall": "The share of bad items caught",
    "good_pass_rate": "The share of good items passed",
}
_CAUSES: tuple[CauseKind, ...] = ("judge_version", "judge_model", "generator_model")
_USED = (*SAMPLED, "stratum_name", "label_time", *_CAUSES)
_DECIDING = [
    *(name for name in Sample.__dataclass_fields__ if name not in ("stratum", "chance")),
    *("stratum_name", "bucket", "time", "label_time", *_CAUSES),
]
_SAME_TRAFFIC = 0.01  # A week whose traffic has grown by less is not replayed.
Accepted = tuple[AcceptedLevel, ...]


def agreement_findings(ws: Workspace, scope: Scope, at: AsOf) -> list[Finding]:
    """Labels count by the time of their verdict, so those on an old file count too."""
    until = scope.until if scope.until and scope.until < now() else None
    watched = Scope(environment=scope.environment, until=until)
    accepted = tuple(one for one in accepted_levels(ws) if one.kind == "agreement")
    key = ("agreement_incidents", watched, accepted)
    found = ws.cache.get(key, lambda: _find(ws, watched, accepted), QUARTER_HOUR)
    return [Finding.dated_by(one, at.moment) for one in found]


def _find(ws: Workspace, scope: Scope, accepted: Accepted) -> list[Incident]:
    """A monitor's replay is kept by what decides it, so that a new label replays one monitor."""
    study = Study(ws, scope, "week", _USED)
    frame = study.reviewed
    frame = frame[frame["stands"] & ~frame["monitor"].isin(study.one_sided)]
    if frame.empty:
        return []
    traffic = _weekly_traffic(study.traffic)
    deciding = frame[_DECIDING].assign(chance=(np.log(frame["chance"]) / _SAME_TRAFFIC).round())
    hashes = pd.util.hash_pandas_object(deciding, index=False).to_numpy()

    def replay(monitor: str, labelled: pd.DataFrame) -> list[Incident]:
        history = _History(study, monitor, labelled, traffic[monitor])
        return [one for figure in _NAMES for one in history.incidents(figure, accepted)]

    found = []
    for monitor, rows in frame.groupby("monitor").indices.items():
        sizes = tuple(
            round(math.log1p(size) / _SAME_TRAFFIC)
            for week in traffic[monitor].values()
            for size in (*week.stored.values(), *week.whole.values())
        )
        key = ("agreement_replay", monitor, hashes[rows].tobytes(), sizes, accepted)
        work = partial(replay, monitor, frame.iloc[rows])
        found += ws.cache.get(key, work, QUARTER_HOUR, until=ALWAYS)
    return found


def _weekly_traffic(totals: pd.DataFrame) -> dict[str, dict[datetime, Traffic]]:
    sums = totals.groupby(["monitor", "bucket", "side"])[["stored", "whole"]].sum()
    found: dict[str, dict[datetime, Traffic]] = defaultdict(lambda: defaultdict(Traffic.none))
    for (monitor, week, side), stored, whole in sums.itertuples():
        traffic = found[monitor][week]
        traffic.stored[side], traffic.whole[side] = stored, whole
    return found


def _is_for(level: AcceptedLevel, incident: Incident, last_week: datetime) -> bool:
    """By its key or, since late labels can move that, by being open when the level was accepted."""
    is_alike = (level.monitor, level.subkind) == (incident.monitor, incident.subkind)
    was_open = last_week <= level.accepted_at and (
        incident.resolved_at is None or level.accepted_at < incident.resolved_at
    )
    return level.incident_id == incident.id or (is_alike and was_open)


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

    def incidents(self, figure: Figure, accepted: Accepted) -> list[Incident]:
        weeks = list(range(len(self.starts)))
        found: list[Incident] = []
        unused = list(accepted)
        target = target_of(self.ws, self.monitor, figure)
        while weeks:
            alarms, weeks = find_alarms(figure, weeks, self.evidence, target), []
            for alarm in alarms:
                incident = self._incident(figure, alarm)
                last_week = self.starts[alarm.weeks[-1]].to_pydatetime()
                level = next((one for one in unused if _is_for(one, incident, last_week)), None)
                unused = [one for one in unused if one is not level]
                at = level.accepted_at if level else None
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
        resolved, cause = alarm.resolved_week, self._cause(alarm)
        summary = f"{_NAMES[figure]} {change} in {labels} for {when}"
        if alarm.reason != "fall" and resolved is None and alarm.weeks[-1] < len(self.starts) - 1:
            # Other pages give the newer labels' figure, so the old one goes behind a click.
            cause = replace(cause, evidence=(f"{summary}.",))
            summary = (
                f"{_NAMES[figure]} was under its target of {100 * alarm.expected:g}% for {when},"
                " and later labels show no recovery"
            )
        return Incident(
            id=stable_id("agreement", self.monitor, figure, self.starts[alarm.weeks[-1]])[:12],
            kind="agreement",
            subkind=figure,
            monitor=self.monitor,
            started_at=started,
            detected_at=self._known_at(alarm.weeks[-1]),
            resolved_at=None if resolved is None else self._known_at(resolved),
            expected_rate=alarm.expected,
            observed_rate=alarm.observed,
            summary=summary,
            cause=cause,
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

"""Objectives as a source of incidents: a pipeline credibly delivers too much bad output."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from judgewatch.agreement.joined import joined
from judgewatch.agreement.wording import count_words, covers_words, rate_words
from judgewatch.model.calendar import now
from judgewatch.model.incident import AsOf, Cause, Finding, Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.model.verdict import stable_id
from judgewatch.pipelines.membership import Pipeline, configured
from judgewatch.pipelines.stats.bad_output import bad_among, bad_share, status_of
from judgewatch.pipelines.traffic import Traffic
from judgewatch.pipelines.wording import objective_words
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace


def objective_findings(ws: Workspace, scope: Scope, at: AsOf) -> list[Finding]:
    until = scope.until if scope.until and scope.until < now() else None
    watched = Scope(environment=scope.environment, until=until)

    def history(pipeline: Pipeline, objective: float) -> list[Incident]:
        return list(_history(ws, watched, pipeline, objective))

    return [
        Finding.dated_by(one, at.moment)
        for pipeline in configured(ws)
        if pipeline.objective is not None and len(joined(ws).frame)
        for one in ws.cache.get(
            ("objective", watched, pipeline),
            partial(history, pipeline, pipeline.objective),
            QUARTER_HOUR,
        )
    ]


def _history(
    ws: Workspace, scope: Scope, pipeline: Pipeline, objective: float
) -> Iterator[Incident]:
    """Each week is judged with those before it. An estimate within the objective ends a miss."""
    calendar, traffic = ws.settings.calendar, Traffic.of(ws, scope, pipeline).in_buckets(ws, "week")
    reach = timedelta(weeks=ws.settings.review.label_weeks - 0.5)
    weeks, rows = sorted(traffic.counts["bucket"].unique()), traffic.labelled.rows
    incident = None
    for week, newest in rows.groupby("bucket")["time"].max().items():
        lately = traffic.where("bucket", *(one for one in weeks if week - reach < one <= week))
        groups, covers = lately.groups().delivered, lately.covers()
        if not ((rate := bad_share(groups)) and covers and covers.since):
            continue
        if incident and rate.estimate <= objective:
            yield replace(incident, resolved_at=newest.to_pydatetime())
            incident = None
        elif incident or status_of(rate, objective) == "missed":
            labels = counted(sum(group.share.labels for group in groups), "label")
            incident = Incident(
                id=incident.id if incident else stable_id("objective", pipeline.name, week)[:12],
                kind="objective",
                monitor=pipeline.name,
                pipeline_monitors=pipeline.monitors,
                started_at=incident.started_at if incident else covers.since,
                detected_at=incident.detected_at if incident else newest.to_pydatetime(),
                expected_rate=objective,
                observed_rate=rate.estimate,
                summary=f"{rate_words(rate)} of delivered output was bad, against"
                f" {objective_words(objective)}, in {labels} for {covers_words(covers, calendar)}",
                cause=Cause(
                    "unexplained",
                    "Reviewers' labels show it. See what the misses share.",
                    (f"Bad output delivered in that time: {count_words(bad_among(groups))}.",),
                ),
            )
    if incident:
        yield incident

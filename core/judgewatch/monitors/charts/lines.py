"""Charts of scores, latency and cost, and of a block rate beside what the judge used to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import plotly.graph_objects as go

from judgewatch.chart_style import Palette, styled
from judgewatch.detection.like_for_like import LikeForLike
from judgewatch.model.calendar import Calendar, Grain
from judgewatch.model.incident import Incident
from judgewatch.monitors.charts.drawing import incident_title, wall_clock
from judgewatch.monitors.measurements import PERCENTILES, Measurements

_LEAST_SAMPLED = 30


@dataclass(frozen=True)
class Timeline:
    grain: Grain
    calendar: Calendar
    palette: Palette
    incidents: Sequence[Incident] = ()

    def buckets(self, first: datetime, last: datetime) -> list[datetime]:
        """Every one, so that a bucket without data is a gap."""
        starts = [first]
        while starts[-1] < last:
            starts.append(self.calendar.end_of(self.grain, starts[-1]))
        return starts

    def middles(self, starts: Sequence[datetime]) -> list[str]:
        ends = (self.calendar.end_of(self.grain, start) for start in starts)
        return [
            wall_clock(a + (b - a) / 2, self.calendar) for a, b in zip(starts, ends, strict=True)
        ]

    def lines(
        self, series: Mapping[str, Mapping[datetime, float]], title: str, ticks: str
    ) -> go.Figure:
        """The first series is the main one."""
        known = [at for values in series.values() for at in values]
        starts, palette = self.buckets(min(known), max(known)), self.palette
        looks = zip(
            (palette.line, palette.second, palette.muted), ("solid", "dash", "dot"), strict=True
        )
        traces = [
            go.Scatter(
                x=self.middles(starts),
                y=[values.get(start) for start in starts],
                name=name,
                mode="lines+markers",
                line={"color": colour, "dash": dash, "width": 2},
                marker={"size": 3},
                hovertemplate=f"%{{y:{ticks}}}<extra>{name}</extra>",
            )
            for (name, values), (colour, dash) in zip(series.items(), looks, strict=False)
        ]
        figure = self.framed(go.Figure(traces), starts, title)
        return figure.update_layout(showlegend=len(traces) > 1).update_yaxes(tickformat=ticks)

    def framed(self, figure: go.Figure, starts: Sequence[datetime], title: str) -> go.Figure:
        end = self.calendar.end_of(self.grain, starts[-1])
        for one in self.incidents:
            period = max(one.started_at, starts[0]), one.ended_at or one.resolved_at or end
            left, right = (wall_clock(at, self.calendar) for at in period)
            wash = self.palette.alarm_wash if one.actionable else self.palette.band
            figure.add_vrect(left, right, fillcolor=wash, line_width=0)
            figure.add_annotation(
                text=incident_title(one),
                x=right,
                xanchor="right",
                yref="paper",
                y=1,
                yanchor="top",
                showarrow=False,
                font={"color": self.palette.alarm if one.actionable else self.palette.muted},
            )
        styled(figure, 280).update_layout(dragmode=False)
        figure.update_xaxes(
            type="date",
            range=[wall_clock(at, self.calendar) for at in (starts[0], end)],
            tickformat="%a %-d %b<br>%H:%M" if self.grain == "hour" else "%-d %b",
            nticks=6,
            showgrid=False,
        )
        return figure.update_yaxes(title={"text": title, "font": {"size": 14}})


def _timeline(found: Measurements, kind: str, calendar: Calendar, palette: Palette) -> Timeline:
    return Timeline(found.grain, calendar, palette, [x for x in found.incidents if x.kind == kind])


def mean_score_chart(found: Measurements, calendar: Calendar, palette: Palette) -> go.Figure | None:
    if not (means := {x.bucket: x.mean_score for x in found.points if x.mean_score is not None}):
        return None
    figure = _timeline(found, "score", calendar, palette).lines(
        {"Mean": means}, "Mean score", ".3~g"
    )
    # On the whole scale, so that noise looks like noise.
    bins = found.score_bins
    return figure.update_yaxes(range=[bins[0], bins[-1]]) if len(bins) > 1 else figure


def score_spread_chart(
    found: Measurements, calendar: Calendar, palette: Palette
) -> go.Figure | None:
    if not (shares := {x.bucket: x.score_shares for x in found.points if x.score_shares}):
        return None
    timeline = _timeline(found, "", calendar, palette)
    starts = timeline.buckets(min(shares), max(shares))
    cells = go.Heatmap(
        x=timeline.middles(starts),
        y=found.score_bins,
        z=[shares.get(start, [None] * len(found.score_bins)) for start in starts],
        transpose=True,
        zmin=0,
        colorscale=["rgba(128,140,160,0)", palette.line],
        colorbar={"tickformat": ".0%", "thickness": 10},
        hovertemplate="%{z:.0%} near %{y:.3~g}<extra></extra>",
        hoverongaps=False,
    )
    return timeline.framed(go.Figure(cells), starts, "Share of each score")


def latency_chart(found: Measurements, calendar: Calendar, palette: Palette) -> go.Figure | None:
    if not (timed := [one for one in found.points if one.latency_ms]):
        return None
    names = ("Median" if share == 50 else f"{share}th percentile" for share in PERCENTILES)
    series = {name: {x.bucket: x.latency_ms[n] for x in timed} for n, name in enumerate(names)}
    figure = _timeline(found, "slow", calendar, palette).lines(series, "Latency, ms", ",.3~r")
    return figure.update_yaxes(rangemode="tozero")


def cost_chart(found: Measurements, calendar: Calendar, palette: Palette) -> go.Figure | None:
    if not (costs := {x.bucket: x.cost_usd for x in found.points if x.cost_usd is not None}):
        return None
    figure = _timeline(found, "", calendar, palette).lines(
        {"Cost": costs}, "Cost of a verdict", "$.3~r"
    )
    return figure.update_yaxes(rangemode="tozero")


def like_for_like_chart(points: Sequence[LikeForLike], timeline: Timeline) -> go.Figure | None:
    if not (solid := [one for one in points if one.sampled >= _LEAST_SAMPLED]):
        return None
    series = {
        "Block rate": {one.bucket: one.observed for one in solid},
        "What it used to block on traffic like this": {one.bucket: one.predicted for one in solid},
    }
    return timeline.lines(series, "Block rate", ".1~%").update_yaxes(rangemode="tozero")

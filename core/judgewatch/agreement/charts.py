"""Agreement by week or by judge version."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

import plotly.graph_objects as go

from judgewatch.agreement.row import AgreementRow
from judgewatch.chart_style import Palette, chart_text, styled
from judgewatch.model.calendar import Calendar, now
from judgewatch.model.estimate import Estimate

_HEIGHT = 290
_APART = 0.1
_MOST_TICKS = 8


class InBucket(Protocol):
    @property
    def bucket(self) -> datetime | None: ...


def quality_figure(rows: Sequence[AgreementRow], calendar: Calendar, palette: Palette) -> go.Figure:
    """Recall and the pass rate of good. Where no miss was seen, recall is only a range."""
    places = places_of(rows)
    seen = [None if row.no_miss_seen else row.recall for row in rows]
    figure = go.Figure(
        [
            intervals("Bad caught", places, -_APART, seen, palette.line),
            intervals(
                "Good passed", places, _APART, [r.good_pass_rate for r in rows], palette.muted
            ).update(marker_symbol="diamond"),
        ]
    )
    if any(row.no_miss_seen and row.recall for row in rows):
        ranges = [
            Estimate(r.recall.low, r.recall.low, 1) if r.no_miss_seen and r.recall else None
            for r in rows
        ]
        figure.add_trace(
            intervals("No miss seen", places, -_APART, ranges, palette.line).update(
                marker_symbol="triangle-up-open", hovertemplate="at least %{y:.0%}<extra></extra>"
            )
        )
    if (target := rows[0].recall_target) is not None:
        figure.add_scatter(
            name="Recall target",
            x=[-0.5, places[-1] + 0.5],
            y=[target, target],
            mode="lines",
            line={"color": palette.muted, "dash": "dash", "width": 1},
            hoverinfo="skip",
        )
    return framed(figure, rows, calendar).update_yaxes(range=[0, 1.05])


def rates_figure(rows: Sequence[AgreementRow], calendar: Calendar, palette: Palette) -> go.Figure:
    """The block rate beside the true bad rate: cleaner traffic lowers both, a soft judge one."""
    places = places_of(rows)
    blocked = go.Scatter(
        name="Block rate",
        x=places,
        y=[row.block_rate for row in rows],
        mode="lines+markers" if rows[0].bucket else "markers",
        line={"color": palette.line, "width": 3},
        marker={"size": 9, "symbol": "square"},
        hovertemplate="%{y:.1%} blocked<extra></extra>",
    )
    bad = intervals("True bad rate", places, _APART, [r.bad_rate for r in rows], palette.second)
    return framed(go.Figure([blocked, bad]), rows, calendar).update_yaxes(rangemode="tozero")


def places_of(rows: Sequence[InBucket]) -> list[int]:
    """A week with no traffic keeps its place on the axis."""
    first = rows[0].bucket
    return [
        round((row.bucket - first).days / 7) if row.bucket and first else position
        for position, row in enumerate(rows)
    ]


def intervals(
    name: str, places: list[int], shift: float, values: Sequence[Estimate | None], colour: str
) -> go.Scatter:
    known = [(place + shift, one) for place, one in zip(places, values, strict=True) if one]
    return go.Scatter(
        name=name,
        x=[place for place, _ in known],
        y=[one.estimate for _, one in known],
        customdata=[[one.low, one.high] for _, one in known],
        mode="markers",
        marker={"color": colour, "size": 11},
        error_y={
            "array": [one.high - one.estimate for _, one in known],
            "arrayminus": [one.estimate - one.low for _, one in known],
            "color": colour,
            "width": 0,
        },
        hovertemplate="%{y:.1%} (%{customdata[0]:.1%} to %{customdata[1]:.1%})<extra></extra>",
    )


def framed(figure: go.Figure, rows: Sequence[InBucket], calendar: Calendar) -> go.Figure:
    """By week, or else by judge version."""
    places = places_of(rows)
    names = [
        calendar.say(row.bucket, "week").split(" ", 1)[1]
        if row.bucket
        else chart_text(getattr(row, "judge_version", None) or "", 24)
        for row in rows
    ]
    if (last := rows[-1].bucket) and calendar.end_of("week", last) > now():
        names[-1] += "<br>so far"
    step = 1 + (len(rows) - 1) // _MOST_TICKS if rows[0].bucket else 1
    styled(figure, _HEIGHT).update_layout(showlegend=True).update_yaxes(tickformat=".2~%")
    return figure.update_xaxes(
        tickvals=places[::-step],
        ticktext=names[::-step],
        range=[-0.5, places[-1] + 0.5],
        showgrid=False,
    )

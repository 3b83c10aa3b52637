"""A pipeline's funnel, and its bad output by week."""

from collections.abc import Sequence
from typing import Protocol

import plotly.graph_objects as go

from judgewatch.agreement.charts import InBucket, framed, intervals, places_of
from judgewatch.agreement.wording import count_words
from judgewatch.chart_style import Palette, styled
from judgewatch.model.calendar import Calendar
from judgewatch.model.estimate import Estimate
from judgewatch.pipelines.delivered import Delivered

_HEIGHT = 290


class _Week(InBucket, Protocol):
    @property
    def bad_delivered_rate(self) -> Estimate | None: ...


def funnel_figure(row: Delivered, palette: Palette) -> go.Figure:
    steps = [
        ("Requests", row.requests, palette.line),
        ("Stopped", row.stopped, palette.muted),
        ("Delivered", row.delivered, palette.line),
        ("after a redraft", row.redrafted, palette.second),
        ("unchecked", row.delivered_unchecked, palette.second),
    ]
    texts = [f"{count:,}" for _, count, _ in steps]
    # Counts of a longer period would make the estimate for a part of it look small.
    if row.bad_delivered and row.covers and round(row.covers.share, 2) == 1:
        steps.append(("and bad", round(row.bad_delivered.estimate), palette.alarm))
        texts.append(count_words(row.bad_delivered))
    names, counts, colours = zip(*steps, strict=True)
    bars = go.Bar(
        y=names,
        x=counts,
        orientation="h",
        marker_color=colours,
        text=texts,
        textposition=["inside" if 2 * count > row.requests else "outside" for count in counts],
        hoverinfo="skip",
    )
    figure = styled(go.Figure(bars), _HEIGHT).update_xaxes(visible=False)
    return figure.update_yaxes(autorange="reversed", showgrid=False, ticksuffix=" ")


def trend_figure(
    weeks: Sequence[_Week], objective: float | None, calendar: Calendar, palette: Palette
) -> go.Figure:
    places, rates = places_of(weeks), [row.bad_delivered_rate for row in weeks]
    shares = intervals("Bad share, with its likely range", places, 0, rates, palette.line)
    figure = go.Figure(shares.update(mode="lines+markers", line_width=1))
    if objective is not None:
        figure.add_scatter(
            name=f"Objective: {100 * objective:g}%",
            x=[-0.5, places[-1] + 0.5],
            y=[objective, objective],
            mode="lines",
            line={"color": palette.second, "dash": "dash", "width": 2},
            hoverinfo="skip",
        )
    return framed(figure, weeks, calendar).update_yaxes(rangemode="tozero")

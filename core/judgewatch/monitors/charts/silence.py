"""The verdicts that a monitor sent, with the period in which it stopped."""

from functools import partial

import plotly.graph_objects as go

from judgewatch.chart_style import LIGHT, Palette, styled
from judgewatch.model.calendar import Calendar
from judgewatch.model.incident import Incident
from judgewatch.monitors.charts import drawing
from judgewatch.monitors.rate_history import RateHistory


def silence_chart(
    history: RateHistory, incident: Incident, calendar: Calendar, palette: Palette = LIGHT
) -> go.Figure:
    wall_clock = partial(drawing.wall_clock, calendar=calendar)
    counts = {point.bucket: point.total for point in history.series[0].points if point.bucket}
    middles = [start + (calendar.end_of(history.grain, start) - start) / 2 for start in counts]
    bars = go.Bar(
        x=list(map(wall_clock, middles)),
        y=list(counts.values()),
        marker_color=palette.line,
        hovertemplate="%{y:,} verdicts<extra></extra>",
    )
    figure = styled(go.Figure(bars), 320)
    start, end = wall_clock(incident.started_at), wall_clock(incident.ended_at or history.end)
    figure.add_vrect(start, end, fillcolor=palette.alarm_wash, line_width=0)
    figure.add_annotation(
        text="<b>Silent</b>",
        x=end,
        xanchor="right",
        yref="paper",
        y=1,
        yanchor="bottom",
        showarrow=False,
        font={"color": palette.alarm},
    )
    figure.update_xaxes(
        type="date",
        range=[wall_clock(history.start), wall_clock(history.end)],
        tickformat="%a %-d %b<br>%H:%M" if history.grain == "hour" else "%-d %b",
        showgrid=False,
    )
    figure.update_yaxes(title=f"Verdicts by {history.grain}", rangemode="tozero")
    return figure

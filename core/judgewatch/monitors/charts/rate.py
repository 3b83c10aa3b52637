"""The main chart: a block rate over its expected band, with incidents, changes and volume."""

import plotly.graph_objects as go

from judgewatch.chart_style import Palette, styled
from judgewatch.model.calendar import Calendar
from judgewatch.monitors.charts.drawing import RateDrawing
from judgewatch.monitors.rate_history import RateHistory, SeriesHistory


def rate_figure(
    history: RateHistory, series: SeriesHistory, calendar: Calendar, palette: Palette
) -> go.Figure:
    """Each point's custom data is the start of its bucket."""
    chart = RateDrawing(history, series, calendar, palette, small=False)
    traces = [*chart.band(), *chart.rate(), *chart.volume()]
    shapes, labels = chart.marks()
    figure = styled(go.Figure(traces, {"shapes": shapes, "annotations": labels}), 360)
    figure.update_layout(
        showlegend=True,
        barmode="stack",
        bargap=0.15,
        dragmode=False,
        margin={"t": 34},
        legend={"traceorder": "normal"},
        xaxis=chart.time_axis() | {"anchor": "y2"},
        yaxis={
            **chart.rate_axis(),
            "domain": [0.24, 1],
            "title": {"text": "Block rate", "font": {"size": 14}},
        },
        yaxis2={
            "domain": [0, 0.17],
            "nticks": 2,
            "tickformat": "~s",
            "showgrid": False,
            "automargin": True,
            "tickfont": {"size": 14},
            "title": {"text": "Verdicts", "font": {"size": 14}},
        },
    )
    return figure

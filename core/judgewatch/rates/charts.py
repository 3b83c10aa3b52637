"""Each category's block rate over a whole period, with its interval."""

from collections.abc import Sequence

import plotly.graph_objects as go

from judgewatch.chart_style import Palette, chart_text, styled
from judgewatch.rates.rates import Rate


def interval_figure(rows: Sequence[Rate], palette: Palette) -> go.Figure:
    known = [(row.category or "All", row.interval) for row in rows if row.interval]
    places = list(range(len(known)))
    dots = go.Scatter(
        x=[rate.estimate for _, rate in known],
        y=places,
        mode="markers",
        marker={"color": palette.line, "size": 11},
        error_x={
            "array": [rate.high - rate.estimate for _, rate in known],
            "arrayminus": [rate.estimate - rate.low for _, rate in known],
            "color": palette.muted,
        },
        hovertemplate="%{x:.2%}<extra></extra>",
    )
    figure = styled(go.Figure(dots), 110 + 34 * len(known))
    figure.update_xaxes(
        rangemode="tozero", tickformat=".2~%", title="Block rate, with 95% interval"
    )
    names = [chart_text(name, 40) for name, _ in known]
    return figure.update_yaxes(tickvals=places, ticktext=names, range=[len(known) - 0.5, -0.5])

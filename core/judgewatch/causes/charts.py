"""An incident's rate and share of traffic, beside the usual ones, for each value."""

from collections.abc import Callable

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from judgewatch.causes.comparison import Breakdown
from judgewatch.causes.wording import named
from judgewatch.chart_style import LIGHT, Palette, chart_text, styled
from judgewatch.model.text import percent, percent_range

_ROOM_FOR_LABELS = 1.3


def before_after_chart(comparison: Breakdown, palette: Palette = LIGHT) -> go.Figure:
    rows = comparison.rows
    is_volume = comparison.measure == "Verdicts an hour"
    figure = make_subplots(
        cols=2, shared_yaxes=True, column_widths=[0.6, 0.4], horizontal_spacing=0.06
    )
    measured = (
        [row.usual for row in rows],
        [row.during.estimate if row.during else None for row in rows],
    )
    shares = ([row.usual_share for row in rows], [row.share for row in rows])
    names = ("Week before" if is_volume else "Usual", "During the incident")
    missing = dict(zip(names, ("new", "no verdicts"), strict=True))
    panels: list[tuple[str, tuple[list[float | None], ...], Callable[[float], str]]] = [
        (comparison.measure, measured, "{:,.0f}".format if is_volume else percent),
        ("Share of traffic", tuple(map(list, shares)), "{:.0%}".format),
    ]
    for column, (title, periods, word) in enumerate(panels, start=1):
        for name, values, colour in zip(names, periods, (palette.muted, palette.line), strict=True):
            figure.add_bar(
                name=name,
                y=list(range(len(rows))),
                x=[value or 0 for value in values],
                text=[missing[name] if value is None else word(value) for value in values],
                orientation="h",
                textposition="outside",
                constraintext="none",
                cliponaxis=False,
                marker={"color": colour},
                showlegend=column == 1,
                hoverinfo="skip",
                row=1,
                col=column,
            )
        largest = max((value or 0 for values in periods for value in values), default=0)
        figure.update_xaxes(
            title=title,
            range=[0, largest * _ROOM_FOR_LABELS or 1],
            showticklabels=False,
            showgrid=False,
            col=column,
        )
    if not is_volume:
        figure.data[1].update(
            hoverinfo="text",
            hovertext=[f"95% interval: {percent_range(row.during)}" for row in rows],
        )
    figure.update_yaxes(
        tickvals=list(range(len(rows))),
        ticktext=[chart_text(_label(comparison, row.value), 28) for row in rows],
        autorange="reversed",
        showgrid=False,
    )
    figure.update_layout(barmode="group", bargap=0.25)
    return styled(figure, 100 + 58 * len(rows))


def _label(comparison: Breakdown, value: str) -> str:
    if comparison.dimension == "caller":
        return named("caller", (value,))
    return "All traffic" if comparison.values == 1 else value

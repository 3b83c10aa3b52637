"""Small charts of several series' block rates, as one figure: a browser draws that much sooner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

from judgewatch.chart_style import AXIS, LAYOUT, Palette, chart_text
from judgewatch.model.calendar import Calendar
from judgewatch.monitors.charts.drawing import RateDrawing
from judgewatch.monitors.rate_history import RateHistory, SeriesHistory

_TITLE_PIXELS, _PLOT_PIXELS, _TICK_PIXELS = 36, 150, 62
_ROW_PIXELS = _TITLE_PIXELS + _PLOT_PIXELS + _TICK_PIXELS
_LABEL_PIXELS, _GAP = 56, 0.07  # Room for the rate's ticks: at the left, and between columns.
_TITLE_LENGTH = 36


@dataclass(frozen=True)
class Panel:
    series: SeriesHistory
    state: str = ""
    is_alarm: bool = False


def rate_grid(
    history: RateHistory,
    panels: Sequence[Panel],
    calendar: Calendar,
    palette: Palette,
    columns: int,
) -> go.Figure:
    """A trace's `meta` is its panel's position. Points carry what they do in `rate_figure`."""
    height = math.ceil(len(panels) / columns) * _ROW_PIXELS
    traces, shapes, labels = [], [], []
    layout: dict[str, Any] = LAYOUT | {"height": height, "showlegend": False, "dragmode": False}
    layout["margin"] = {"l": _LABEL_PIXELS, "r": 12, "t": 0, "b": 0}
    # With automatic margins Plotly draws everything again, to make room that is already there.
    axis = AXIS | {"automargin": False, "fixedrange": True}
    for position, panel in enumerate(panels):
        drawing = RateDrawing(history, panel.series, calendar, palette, small=True)
        number = position + 1 if position else ""
        x, y = f"x{number}", f"y{number}"
        across, down = _domains(position, height, columns)
        layout[f"xaxis{number}"] = axis | drawing.time_axis() | {"anchor": y, "domain": across}
        layout[f"yaxis{number}"] = axis | drawing.rate_axis() | {"anchor": x, "domain": down}
        own = {"xaxis": x, "yaxis": y, "meta": position}
        traces += [one | own for one in (*drawing.band(), *drawing.rate())]
        lines, words = drawing.marks()
        place = {"xref": x, "yref": f"{y} domain"}
        shapes += [one | place for one in lines]
        labels += [one | place for one in words]
        labels.append(_title(panel, palette) | place | {"xref": f"{x} domain"})
    return go.Figure(traces, layout | {"shapes": shapes, "annotations": labels})


def _domains(position: int, height: int, columns: int) -> tuple[list[float], list[float]]:
    row, column = divmod(position, columns)
    step = (1 + _GAP) / columns
    top = height - row * _ROW_PIXELS - _TITLE_PIXELS
    across = [column * step, min((column + 1) * step - _GAP, 1)]
    return across, [(top - _PLOT_PIXELS) / height, top / height]


def _title(panel: Panel, palette: Palette) -> dict[str, object]:
    name = panel.series.category or "All categories"
    room = _TITLE_LENGTH - len(panel.state)
    text = f"<b>{chart_text(name, room)}</b>"
    if panel.state:
        colour = palette.alarm if panel.is_alarm else palette.muted
        text += f'  <span style="color:{colour}">{chart_text(panel.state)}</span>'
    return {
        "text": text,
        "hovertext": chart_text(name, len(name)) if len(name) > room else None,
        "x": 0,
        "xanchor": "left",
        "xshift": -_LABEL_PIXELS + 12,
        "y": 1,
        "yanchor": "bottom",
        "yshift": 6,
        "showarrow": False,
        "font": {"size": 17, "color": palette.line},
    }

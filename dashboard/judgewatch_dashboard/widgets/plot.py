"""Shows charts in the page's theme. A click on a block rate opens the verdicts behind it."""

from collections.abc import Sequence
from datetime import datetime

import plotly.graph_objects as go
import streamlit as st

from judgewatch.chart_style import DARK, LIGHT, Palette
from judgewatch.model.scope import Scope
from judgewatch.monitors.charts.grid import Panel, rate_grid
from judgewatch.monitors.charts.rate import rate_figure
from judgewatch.monitors.rate_history import RateHistory, SeriesHistory, rate_history
from judgewatch_dashboard.widgets.address import go_to, is_narrow
from judgewatch_dashboard.widgets.server import calendar, recall


def palette() -> Palette:
    return DARK if st.context.theme.type == "dark" else LIGHT


def plot(figure: go.Figure, key: str, alt: str) -> None:
    """`alt` says what the chart shows, for a screen reader."""
    st.plotly_chart(figure, key=key, alt=alt, config={"displayModeBar": False})


def rate_chart(scope: Scope, monitor: str, category: str | None) -> None:
    if history := recall(rate_history, scope, monitor, (category,), None):
        draw_series(scope, history)
    else:
        st.caption("No verdict in this period has a time, so there is no chart.")


def draw_series(scope: Scope, history: RateHistory) -> None:
    series = history.series[0]
    figure = rate_figure(history, series, calendar(), palette())
    for _, start in _clicked(figure, "rate", history, series.category or history.monitor):
        _open_verdicts(scope, history, series, start)


def draw_grid(scope: Scope, history: RateHistory, panels: Sequence[Panel], key: str) -> None:
    figure = rate_grid(history, panels, calendar(), palette(), 1 if is_narrow() else 3)
    names = ", ".join(one.series.category or history.monitor for one in panels)
    for trace, start in _clicked(figure, key, history, names):
        _open_verdicts(scope, history, panels[figure.data[trace].meta].series, start)


def _clicked(
    figure: go.Figure, key: str, history: RateHistory, names: str
) -> list[tuple[int, datetime]]:
    """Draws the figure, and gives each chosen point's trace and bucket."""
    chosen = st.plotly_chart(
        figure,
        key=key,
        alt=f"Block rate of {names} by {history.grain}",
        config={"displayModeBar": False},
        on_select="rerun",
        selection_mode="points",
    )
    return [
        (point["curve_number"], datetime.fromisoformat(point["customdata"]))
        for point in chosen["selection"]["points"]
        if "customdata" in point
    ]


def _open_verdicts(
    scope: Scope, history: RateHistory, series: SeriesHistory, start: datetime
) -> None:
    end = calendar().end_of(history.grain, start)
    go_to(
        "verdicts",
        monitor=history.monitor,
        category=series.category,
        since=max(start, scope.since or start),
        until=min(end, scope.until or end),
    )

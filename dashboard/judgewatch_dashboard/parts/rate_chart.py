"""The main chart on a page. A click on a point opens the verdicts behind it."""

from datetime import datetime

import streamlit as st

from judgewatch.analysis.rate_history import RateHistory, SeriesHistory, rate_history
from judgewatch.charts.rate_chart import rate_figure
from judgewatch.model.calendar import Grain
from judgewatch.model.scope import Scope
from judgewatch_dashboard.parts.address import go_to
from judgewatch_dashboard.parts.plot import palette
from judgewatch_dashboard.parts.server import calendar, recall


def rate_chart(
    scope: Scope,
    monitor: str,
    category: str | None = None,
    by: Grain | None = None,
    key: str = "rate",
) -> None:
    if history := recall(rate_history, scope, monitor, (category,), by):
        draw_series(scope, history, history.series[0], key)
    else:
        st.caption("No verdict in this period has a time, so there is no chart.")


def draw_series(
    scope: Scope, history: RateHistory, series: SeriesHistory, key: str, *, small: bool = False
) -> None:
    clicked = st.plotly_chart(
        rate_figure(history, series, calendar(), palette(), small=small),
        key=key,
        alt=f"Block rate of {series.category or history.monitor} by {history.grain}",
        config={"displayModeBar": False},
        on_select="rerun",
        selection_mode="points",
    )
    for point in clicked["selection"]["points"]:
        if "customdata" in point:
            start = datetime.fromisoformat(point["customdata"])
            end = calendar().end_of(history.grain, start)
            go_to(
                "verdicts",
                monitor=history.monitor,
                category=series.category,
                since=max(start, scope.since or start),
                until=min(end, scope.until or end),
            )

"""A pipeline's bad output by week."""

import streamlit as st

from judgewatch.model.scope import Scope
from judgewatch.pipelines.charts import trend_figure
from judgewatch.pipelines.delivered import delivered
from judgewatch_dashboard.widgets.plot import palette, plot
from judgewatch_dashboard.widgets.server import calendar, recall


def trend_part(scope: Scope, pipeline: str) -> None:
    weeks = recall(delivered, scope, pipeline, "week")
    if any(week.bad_delivered_rate for week in weeks):
        alt = "The bad share of what was delivered, by week"
        plot(trend_figure(weeks, weeks[0].objective, calendar(), palette()), "bad_output", alt)
    else:
        st.caption("No week has enough labels to chart.")

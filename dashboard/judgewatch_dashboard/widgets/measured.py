"""Charts of a monitor's scores, latency and cost, and of what it used to do on such traffic."""

from collections.abc import Sequence

import streamlit as st

from judgewatch.detection.like_for_like import like_for_like
from judgewatch.model.calendar import Grain
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.monitors.charts import lines
from judgewatch.monitors.measurements import measurements
from judgewatch_dashboard.widgets.plot import palette, plot
from judgewatch_dashboard.widgets.server import calendar, recall
from judgewatch_dashboard.widgets.text import md

_CHARTS = {
    "score": (lines.mean_score_chart, "Mean score"),
    "spread": (lines.score_spread_chart, "Distribution of scores"),
    "latency": (lines.latency_chart, "Percentiles of latency"),
    "cost": (lines.cost_chart, "Cost of a verdict"),
}


def measured_part(scope: Scope, grain: Grain | None) -> None:
    """`scope` has one monitor. It shows nothing of what that monitor does not send."""
    for found in recall(measurements, scope, grain):
        st.subheader("Scores, latency and cost", anchor=False)
        charts = (
            (key, draw(found, calendar(), palette()), alt) for key, (draw, alt) in _CHARTS.items()
        )
        columns = st.columns(2)
        for place, (key, figure, alt) in enumerate(one for one in charts if one[1]):
            with columns[place % 2]:
                plot(figure, key, f"{alt} of {found.monitor} by {found.grain}")
        if found.shortened_to:
            st.caption(md(f"Only from the verdicts since {calendar().say(found.shortened_to)}."))


def measured_chart(scope: Scope, measure: str) -> None:
    draw, alt = _CHARTS[measure]
    for found in recall(measurements, scope, None):
        if figure := draw(found, calendar(), palette()):
            plot(figure, f"main_{measure}", f"{alt} of {found.monitor} by {found.grain}")


def like_for_like_part(scope: Scope, grain: Grain, incidents: Sequence[Incident]) -> None:
    marked = [one for one in incidents if one.traits.measure == "block_rate" and not one.slice]
    timeline = lines.Timeline(grain, calendar(), palette(), marked)
    if figure := lines.like_for_like_chart(recall(like_for_like, scope, grain), timeline):
        st.subheader("The judge, or the traffic?", anchor=False)
        plot(
            figure, "like_for_like", "Block rate, beside what the judge used to do on such traffic"
        )
        st.caption(
            "Where both lines move, the traffic changed. Where only the block rate falls, the judge"
            " went soft. Both are of a sample of each hour, and the dashed one is a rough guide."
        )

"""The two pictures that the review opens with."""

import streamlit as st

from judgewatch.pipelines.charts import trend_figure
from judgewatch.review import wording
from judgewatch.review.charts import states_html
from judgewatch.review.shapes import Review
from judgewatch_dashboard.widgets.address import link, monitor_link, url_of
from judgewatch_dashboard.widgets.component import html_block
from judgewatch_dashboard.widgets.plot import palette, plot
from judgewatch_dashboard.widgets.server import calendar
from judgewatch_dashboard.widgets.table_html import cell_html
from judgewatch_dashboard.widgets.text import md, md_link, state_badge

_HEIGHT = 180


def opening_part(review: Review) -> None:
    if not (review.weeks and review.scorecard):
        return
    left, right = st.columns(2, gap="medium")
    with left, st.container(gap=None):
        _bad_output(review)
    with right:
        states = states_html(review, calendar(), palette(), lambda n: cell_html(monitor_link(n)))
        html_block(states, "_states")


def _bad_output(review: Review) -> None:
    if not (bad := review.bad_output):
        st.markdown(wording.NO_BAD_OUTPUT)
        link("spot_checks", "Review a first sample")
        return
    badge = bad.status and state_badge(
        bad.status, alarm=bad.tone == "alarm", fine=bad.tone == "fine"
    )
    url = url_of(
        "delivered", pipeline=bad.pipeline, since=review.labels_since, until=review.frozen_at
    )
    more = md_link("See all pipelines" if bad.other_pipelines else "See more", url)
    st.markdown(f"{badge or ''} :small[{md(bad.sentence)} {more}]")
    if bad.is_charted:
        figure = trend_figure(bad.weeks, bad.objective, calendar(), palette())
        alt = "The bad share of what was delivered, by week"
        plot(figure.update_layout(height=_HEIGHT), "bad_output", alt)

"""How much bad output reached customers?"""

import streamlit as st

from judgewatch.agreement.wording import covers_words, is_partial, rough_words
from judgewatch.model.scope import Scope
from judgewatch.pipelines import wording
from judgewatch.pipelines.charts import funnel_figure
from judgewatch.pipelines.delivered import Delivered, delivered
from judgewatch.pipelines.membership import pipelines
from judgewatch.rates.slices import slice_choices
from judgewatch.themes.findings import miss_themes
from judgewatch_dashboard.widgets.address import choice, link, linked_conclusion, monitor_link
from judgewatch_dashboard.widgets.bad_output import trend_part
from judgewatch_dashboard.widgets.filters import filter_bar, period_words
from judgewatch_dashboard.widgets.first_verdict import stop_if_empty
from judgewatch_dashboard.widgets.plot import palette, plot
from judgewatch_dashboard.widgets.server import calendar, recall
from judgewatch_dashboard.widgets.text import conclusion, md, state_badge, table
from judgewatch_dashboard.widgets.themes import themes_part


def badge(row: Delivered) -> str:
    words = wording.status_words(row)
    if words is None:
        return ""
    return state_badge(words, alarm=row.status == "missed", fine=row.status == "met")


def headline(row: Delivered) -> None:
    linked_conclusion(wording.sentence(row), row.monitors)
    said = [wording.budget_words(row) or ""]
    if row.covers:
        rest = " The rest of the period has no labels." * is_partial(row.covers)
        said.append(
            f"From {row.labelled:,} labels for {covers_words(row.covers, calendar())}.{rest}"
        )
    if row.recall:
        said.append(f"Of all bad output, the pipeline caught {rough_words(row.recall)}.")
    st.markdown(f"{badge(row)} {md(' '.join(said))}")


def monitors_part(row: Delivered) -> None:
    st.subheader("What each monitor did", anchor=False)
    rows = [
        cells | {"Monitor": monitor_link(name)}
        for cells in wording.part_rows(row)
        for name in [cells["Monitor"]]
    ]
    table(rows, "Requests that each monitor judged and stopped")


def slices_part(row: Delivered, scope: Scope) -> None:
    names = [name for name, values in recall(slice_choices).items() if len(values) > 1]
    if not (names := [name for name in names if name not in ("stage", "outcome")]):
        return
    st.subheader("By dimension", anchor=False)
    name = choice("Split by", "split", ["", *names], words=lambda one: one or "Choose one")
    if name:
        rows = [
            {md(name): f"{md(one.split)} {badge(one)}"}
            | {title: md(text) for title, text in wording.figures(one).items()}
            for one in recall(delivered, scope, row.pipeline, None, name)
        ]
        table(rows, f"Bad output delivered by {name}")


stop_if_empty()
with filter_bar(as_reviewed=True) as scope:
    names = [one.name for one in recall(pipelines, scope)]
    pipeline = choice("Pipeline", "pipeline", names, stays=True) if names else None
    if pipeline:
        link("spot_checks", "Review a sample of what it delivered", pipeline=pipeline)

if not (pipeline and (found := recall(delivered, scope, pipeline))):
    conclusion("No request was blocked or allowed in this period, under these filters.")
    st.stop()
(row,) = found
headline(row)
left, right = st.columns(2, gap="large")
with left:
    st.markdown(f"**Requests {md(period_words(scope))}**")
    plot(funnel_figure(row, palette()), "funnel", "Requests, and what became of them")
with right:
    st.markdown("**Bad output by week**")
    trend_part(scope, pipeline)
for note in row.notes:
    st.caption(md(note))
if row.labelled_bad:
    themes_part("What the misses share", recall(miss_themes, scope, pipeline))
if len(row.parts) > 1:
    monitors_part(row)
slices_part(row, scope)

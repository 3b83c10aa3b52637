"""Does this monitor agree with people, and what does it miss?"""

import streamlit as st

from judgewatch.agreement import wording
from judgewatch.agreement.figures import DEFAULT_WIDTH, agreement, worst_first
from judgewatch.agreement.row import AgreementRow
from judgewatch.incidents.lifecycle import open_agreement_incidents
from judgewatch.incidents.wording import headline
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.themes.findings import miss_themes
from judgewatch_dashboard.widgets import agreement_figures as figures
from judgewatch_dashboard.widgets.address import choice, link, linked_conclusion, url_of
from judgewatch_dashboard.widgets.agreement_items import items_part, strays_part
from judgewatch_dashboard.widgets.filters import filter_bar
from judgewatch_dashboard.widgets.first_verdict import stop_if_empty
from judgewatch_dashboard.widgets.server import calendar, recall
from judgewatch_dashboard.widgets.text import conclusion, md, md_link, page_of, state_badge
from judgewatch_dashboard.widgets.themes import themes_part
from judgewatch_dashboard.widgets.upload import upload_part

_WIDTHS = ("0.4", "0.3", "0.2", "0.1", "0.05")


def notes(row: AgreementRow) -> None:
    if row.assumes:
        st.caption(md(row.assumes))
    not_blind = f"{counted(row.not_blind, 'item')} had a review that was not blind."
    if said := [*filter(None, [wording.left_out_words(row), not_blind if row.not_blind else ""])]:
        st.caption(md(" ".join(said)))


def open_incidents(row: AgreementRow, scope: Scope) -> None:
    """A long period's average would hide a recent fall."""
    for one in recall(open_agreement_incidents, scope.only(row.monitor)):
        began = f"{headline(one)}, since {calendar().say(one.started_at, 'day')}"
        told = md_link(began, url_of("incidents", incident=one.id))
        st.markdown(f"{state_badge('Open incident', alarm=True)} {told}")


def more_labels(row: AgreementRow, scope: Scope) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if row.recall and row.design != "complete" and not row.category:
            width_now = row.recall.high - row.recall.low
            aims = [aim for aim in _WIDTHS if float(aim) < width_now] or _WIDTHS[-1:]
            width = float(
                choice(
                    "Width of the recall interval",
                    "width",
                    aims,
                    default=str(DEFAULT_WIDTH),
                    words=lambda width: f"Aim: {100 * float(width):g} points wide",
                    width=220,
                )
            )
            (asked,) = recall(agreement, scope.only(row.monitor), None, False, width)
            words = wording.more_labels_words(asked, width)
            st.markdown(md(words or "The recall interval is that narrow already."), width="content")
        link("spot_checks", "Draw a spot check", monitor=row.monitor, category=row.category)
        if row.disputed:
            link("spot_checks", "Settle the disputes", monitor=row.monitor, view="disputes")


stop_if_empty()
with filter_bar(as_reviewed=True) as scope:
    monitors = {
        one.monitor: one for one in worst_first(recall(agreement, scope, None, False, None))
    }
    asked = st.query_params.get("monitor")
    names = list(dict.fromkeys([*monitors, *([asked] if asked else [])]))
    monitor = choice("Monitor", "monitor", names, stays=True, resets=["category"]) if names else ""
    rows = recall(agreement, scope.only(monitor), None, True, None) if monitor in monitors else []
    series = {one.category or "": one for one in rows}
    category = ""
    if len(series) > 1:
        category = choice(
            "Category", "category", list(series), words=lambda c: c or "All categories"
        )

if not series:
    conclusion(
        f"No verdict{f' by {monitor}' if monitor else ''} matches this period and these filters."
    )
else:
    row, whole = series[category], series[""]
    linked_conclusion(wording.sentence(row), [monitor])
    if row.covers:
        period = f"Estimates for {wording.covers_words(row.covers, calendar())}."
        rest = " The rest of the period has no labels." if wording.is_partial(row.covers) else ""
        st.markdown(f"**{md(period)}**{rest}")
    open_incidents(row, scope)
    has_labels = whole.labelled or whole.disputed or whole.picked or whole.bad_unchecked
    if has_labels:
        figures.headline_figures(row)
        figures.trends(row, scope)
        notes(row)
        with st.expander("Label counts, kappa and method"):
            left, right = st.columns([5, 6], gap="large")
            with left:
                figures.matrix(row)
            with right:
                figures.further_figures(row, scope)
    else:
        st.markdown("Review a few of its items, or upload the labels that you have, below.")
    more_labels(row, scope)
    if row.bad_allowed and not row.category:
        themes_part("What the misses share", recall(miss_themes, scope.only(monitor)))
    if has_labels and len(series) > 1:
        st.subheader(md(f"Categories of {monitor}"), anchor=False)
        figures.peers_table(page_of(worst_first(rows[1:]), 15, "categories"), "Category")
    if len(monitors) > 1 and any(one.labelled for one in monitors.values()):
        st.subheader("Every monitor, worst first", anchor=False)
        figures.peers_table(page_of(list(monitors.values()), 15, "monitors"), "Monitor")
    if has_labels:
        items_part(row, scope)

st.subheader("Add labels", anchor=False)
strays_part()
upload_part("labels")

"""The This week page: the weekly review, its report, and closing it."""

from datetime import timedelta
from functools import partial

import streamlit as st

from judgewatch.incidents.check import detection_status
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.review import wording
from judgewatch.review.report import Format, report
from judgewatch.review.shapes import Review
from judgewatch.review.trends import MOST_CHARTS
from judgewatch.review.weekly import freeze_review, reopen_review, weekly_review
from judgewatch.runtime.client import Client
from judgewatch_dashboard.this_week.notes import notes_part, record
from judgewatch_dashboard.this_week.opening import opening_part
from judgewatch_dashboard.this_week.scorecard import scorecard_part
from judgewatch_dashboard.widgets.address import (
    choice,
    current_scope,
    link,
    linked_conclusion,
    set_parameters,
)
from judgewatch_dashboard.widgets.agenda import agenda_list
from judgewatch_dashboard.widgets.filters import filter_bar
from judgewatch_dashboard.widgets.first_verdict import note_first_check, stop_if_empty
from judgewatch_dashboard.widgets.person import name_input, person
from judgewatch_dashboard.widgets.server import ask, calendar, client, recall, settings, stored
from judgewatch_dashboard.widgets.text import conclusion, md, page_of, table

_EVERYONE = ""


def week_chooser(review: Review) -> None:
    week, day = review.week, timedelta(days=1)
    starts = {week.start}
    moment = min(stored().first or now(), now())
    while moment < calendar().end_of("week", now()) + day:
        starts.add(calendar().start_of("week", moment))
        moment = calendar().end_of("week", moment)
    names = {calendar().week_name(start): start for start in sorted(starts, reverse=True)}
    for label, icon, inside in (
        ("Earlier", "chevron_left", week.start - day),
        ("Later", "chevron_right", week.end + day),
    ):
        other = {"week": calendar().week_name(inside), "live": None}
        st.button(label, icon=f":material/{icon}:", on_click=set_parameters, kwargs=other)
        if label == "Earlier":
            choice("Week", "week", list(names), default=week.name, width=140, resets=["live"])


def report_text(server: Client, scope: Scope, week: str, kind: Format, content: bool) -> str:
    return server.call(report, scope, week, owner, kind, content, is_live).text


def report_button(scope: Scope, week: str) -> None:
    with st.popover("Report", icon=":material/download:"):
        content = st.checkbox("Include judged content")
        formats: dict[Format, str] = {"html": "HTML, with charts", "md": "Markdown"}
        for kind, label in formats.items():
            st.download_button(
                label,
                partial(report_text, client(), scope, week, kind, content),
                f"judgewatch-{week}.{kind}",
                on_click="ignore",
            )


@st.dialog("Close the review")
def closing(scope: Scope, seen: Review) -> None:
    st.markdown(f"This freezes **{md(wording.view_words(seen, owner))}**.")
    st.caption("Late verdicts and labels will show beside it. It can be reopened.")
    name_input()
    if st.button("Freeze it", type="primary"):
        try:
            ask(freeze_review, scope, seen, owner, person())
        except JudgewatchError as error:
            st.error(md(error))
        else:
            st.rerun()


@st.dialog("Reopen the review")
def reopening(scope: Scope, review: Review) -> None:
    st.markdown(f"This drops the frozen figures of **{md(wording.view_words(review, owner))}**.")
    st.caption("Its decisions and actions stay. Download its report first to keep the figures.")
    if st.button("Reopen it", type="primary"):
        try:
            ask(reopen_review, scope, review.week.name, owner)
        except JudgewatchError as error:
            st.error(md(error))
        else:
            st.rerun()


def agenda_part(review: Review) -> None:
    above_the_pages = st.container()
    shown = page_of(review.agenda, MOST_CHARTS, "agenda")
    with above_the_pages:
        pressed = agenda_list(shown, review.frozen_at, "" if review.closed_at else "Act")
    if chosen := next((item for item in review.agenda if item.key == pressed), None):
        record(review, chosen, chosen.behind.monitors)


def moved_part(review: Review) -> None:
    title = f"Closed: {counted(len(review.moved), 'change')} since"
    with st.expander(title, icon=":material/lock:"):
        for line in page_of(review.moved, 20, "moved") or ["Nothing has moved."]:
            st.markdown(md(line))
        st.button("Show today's figures", on_click=set_parameters, kwargs={"live": "1"})


stop_if_empty()
note_first_check(needed=True)
if stored().last is None:
    conclusion("None of the stored verdicts has a time, so they belong to no week.")
    link("categories", "See their block rates")
    link("human_agreement", "Compare them with people's labels")
    st.stop()

owner, is_live = st.query_params.get("owner") or None, "live" in st.query_params
scope = current_scope().during(None, None)
review = recall(weekly_review, scope, st.query_params.get("week"), owner, is_live)
# Closing keeps the figures that were on the screen, not those fetched by the click.
seen, st.session_state["_seen_review"] = st.session_state.get("_seen_review", review), review

with filter_bar(period=False, notes=False) as scope:
    week_chooser(review)
    if owners := sorted({one.owner for one in settings().monitors.values() if one.owner}):
        choice("Team", "owner", [_EVERYONE, *owners], words=lambda o: o or "All teams", width=170)
    report_button(scope, review.week.name)
    if is_live:
        st.button("Back to the closed review", on_click=set_parameters, kwargs={"live": None})
    elif review.closed_at:
        if st.button("Reopen review"):
            reopening(scope, review)
    elif review.week.has_begun and st.button("Close review"):
        closing(
            scope,
            seen if (seen.week.name, seen.view) == (review.week.name, review.view) else review,
        )

linked_conclusion(review.sentence, [row.monitor for row in review.scorecard if row.tone == "alarm"])
st.caption(md(wording.period_caption(review, calendar())))
if (status := recall(detection_status)).stale:
    st.error(md(status.sentence), title="Detection has stopped")
if review.closed_at:
    moved_part(review)
opening_part(review)
agenda_part(review)
notes_part(review, scope.monitor or (settings().monitors_of(owner) if owner else ()))
if review.scorecard:
    scorecard_part(review)
    st.subheader("How incidents were closed", anchor=False)
    table(wording.closure_table(review), "Incidents of the last weeks, by how they were closed")
    st.caption("False alarms here are judgewatch's own. Close each incident on its page.")
st.caption(md(" ".join(review.caveats)))

"""The review's agenda, and the decisions and actions taken on it."""

from datetime import timedelta
from typing import Literal

import streamlit as st

from judgewatch.model.errors import UsageError
from judgewatch.review import wording
from judgewatch.review.notes import add_note, close_action
from judgewatch.review.shapes import AgendaItem, Note, Review
from judgewatch_dashboard.widgets.address import url_of
from judgewatch_dashboard.widgets.item_list import Item, item_list
from judgewatch_dashboard.widgets.person import name_input, person
from judgewatch_dashboard.widgets.server import ask, calendar, settings
from judgewatch_dashboard.widgets.text import md, page_of, state_badge

_KINDS: list[Literal["action", "decision"]] = ["action", "decision"]


def agenda_part(review: Review) -> None:
    shown = page_of(review.agenda, 12, f"agenda_{review.week.name}")
    button = "" if review.closed_at else "Act"
    pressed = item_list([_listed(item) for item in shown], "_agenda", button=button)
    if chosen := next((item for item in review.agenda if item.key == pressed), None):
        _record(review, chosen)


def _listed(item: AgendaItem) -> Item:
    badge, behind = state_badge(item.status, alarm=item.tone == "alarm"), item.behind
    links = {
        "Chart": url_of(item.place.page, **item.place.parameters),
        "Verdicts": url_of(
            "verdicts",
            monitor=behind.monitors[0] if len(behind.monitors) == 1 else None,
            monitors=behind.monitors if behind.monitors[1:] else None,
            category=behind.category,
            decision=behind.decision,
            since=behind.since,
            until=behind.until,
        ),
    }
    return Item(item.key, f"{badge} **{md(item.title)}**  \n{md(item.detail)}", links)


def notes_part(review: Review) -> None:
    if review.closed_at and not review.notes:
        return
    st.subheader("Decisions and actions", anchor=False)
    for note in page_of(review.notes, 12, f"notes_{review.week.name}"):
        _note(note, review)
    if not review.notes:
        st.caption("None yet, and no action is open from an earlier week.")
    if not review.closed_at and st.button("Add one", icon=":material/add:"):
        _record(review, None)


def _note(note: Note, review: Review) -> None:
    status = wording.note_status(note, review, calendar())
    badge = state_badge(status, alarm=status == "Overdue", fine=status == "Done")
    with st.container(
        horizontal=True, wrap=False, vertical_alignment="center", key=f"note_{note.id}"
    ):
        about = md(wording.note_words(note, review, calendar()))
        st.markdown(f"{badge} **{md(note.text)}**  \n{about}", width="stretch")
        if note.kind == "action" and not review.closed_at:
            label = "Mark done" if note.is_open else "Reopen"
            if st.button(label, key=f"close_{note.id}"):
                ask(close_action, note.id, person(), reopen=not note.is_open)
                st.rerun()


@st.dialog("Record a decision or an action")
def _record(review: Review, item: AgendaItem | None) -> None:
    monitors = item.behind.monitors if item else ()
    if item:
        st.markdown(md(item.title))
    name_input()
    with st.form("note", border=False):
        kind = st.segmented_control(
            "Kind", _KINDS, default="action", required=True, format_func=str.title
        )
        text = st.text_input("What")
        with st.container(horizontal=True):
            owner = st.text_input(
                "Owner", settings().monitor(monitors[0]).owner if monitors else ""
            )
            next_week = review.made_at.astimezone(calendar().zone).date() + timedelta(weeks=1)
            due = st.date_input("Due", next_week, format="YYYY-MM-DD")
        if not st.form_submit_button("Save", type="primary"):
            return
    try:
        ask(
            add_note,
            text,
            kind,
            owner,
            due if kind == "action" else None,
            review.week.name,
            item.key if item else None,
            item.title if item else None,
            monitors,
            person(),
        )
    except UsageError as error:
        st.error(md(error))
    else:
        st.rerun()

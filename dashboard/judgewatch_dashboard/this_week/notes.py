"""The review's decisions and actions, and the box that records or edits one."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import get_args

import streamlit as st

from judgewatch.model.errors import UsageError
from judgewatch.review import wording
from judgewatch.review.notes import add_note, close_action, edit_note, remove_note
from judgewatch.review.shapes import AgendaItem, Note, NoteKind, Review
from judgewatch_dashboard.widgets.item_list import ListItem, item_list
from judgewatch_dashboard.widgets.person import name_input, person
from judgewatch_dashboard.widgets.server import ask, calendar, settings
from judgewatch_dashboard.widgets.text import md, page_of, state_badge, with_addresses

_REMOVED, _SAVED = "_removed_note", "_saved_note"


def notes_part(review: Review, monitors: tuple[str, ...]) -> None:
    """`monitors` are those of the team or filter in view, if there is one."""
    if saved := st.session_state.pop(_SAVED, None):
        st.toast(saved, duration="long")
    if review.closed_at and not review.notes:
        return
    st.subheader("Decisions and actions", anchor=False)
    shown = page_of(review.notes, 12, "notes")
    if pressed := item_list([_listed(note, review) for note in shown], "_notes"):
        _act(review, *pressed.split("/"))
    if not review.notes:
        st.caption("None yet, and no action is open from an earlier week.")
    with st.container(horizontal=True, vertical_alignment="center"):
        if not review.closed_at and st.button("Add one", icon=":material/add:"):
            record(review, None, monitors)
        if removed := st.session_state.get(_REMOVED):
            st.markdown(f"Removed: {md(removed.text)}", width="content")
            if st.button("Undo"):
                ask(remove_note, removed.id, person(), restore=True)
                del st.session_state[_REMOVED]
                st.rerun()


def _listed(note: Note, review: Review) -> ListItem:
    status = wording.note_status(note, review, calendar())
    badge = state_badge(status, alarm=status == "Overdue", fine=status == "Done")
    about = md(wording.note_words(note, review, calendar()))
    acts = ["Mark done" if note.is_open else "Reopen"] if note.kind == "action" else []
    buttons = {act: f"{act}/{note.id}" for act in (*acts, "Edit", "Remove")}
    words = f"{badge} {with_addresses(note.text)}  \n:small[{about}]"
    return ListItem(words, {}, {} if review.closed_at else buttons)


def _act(review: Review, act: str, id: str) -> None:
    note = next((note for note in review.notes if note.id == id), None)
    if note is None:
        st.toast("Someone has removed it meanwhile.")
    elif act == "Edit":
        _edit(review, note)
    elif act == "Remove":
        st.session_state[_REMOVED] = ask(remove_note, id, person())
        st.rerun()
    else:
        ask(close_action, id, person(), reopen=act == "Reopen")
        st.rerun()


@st.dialog("Record a decision or an action")
def record(review: Review, item: AgendaItem | None, monitors: Sequence[str]) -> None:
    if item:
        st.markdown(md(item.title))
    name_input()
    owners = {settings().monitor(name).owner for name in monitors}
    owner = owners.pop() if len(owners) == 1 else None
    if filled := _form("action", "", owner, _today(review) + timedelta(weeks=1)):
        kind, text, owner, due = filled
        key, title = (item.key, item.title) if item else (None, None)
        week, by = review.week.name, person()
        try:
            note = ask(add_note, text, kind, owner, due, week, key, title, tuple(monitors), by)
        except UsageError as error:
            st.error(md(error))
        else:
            _confirm(note, review)


@st.dialog("Edit")
def _edit(review: Review, note: Note) -> None:
    if filled := _form(note.kind, note.text, note.owner, note.due):
        try:
            saved = ask(edit_note, note, *filled)
        except UsageError as error:
            st.error(md(error))
        else:
            _confirm(saved, review)


def _form(
    kind: NoteKind, text: str, owner: str | None, due: date | None
) -> tuple[NoteKind, str, str | None, date | None] | None:
    with st.form("note", border=False):
        kinds: tuple[NoteKind, ...] = get_args(NoteKind)
        kind = st.segmented_control(
            "Kind", kinds, default=kind, required=True, format_func=str.title
        )
        text = st.text_input("What", text)
        with st.container(horizontal=True):
            owner = st.text_input("Owner", owner or "")
            due = st.date_input("Due", due, format="YYYY-MM-DD")
        if st.form_submit_button("Save", type="primary"):
            return kind, text, owner, due if kind == "action" else None
    return None


def _today(review: Review) -> date:
    return review.made_at.astimezone(calendar().zone).date()


def _confirm(note: Note, review: Review) -> None:
    is_past = note.is_open and note.due and note.due < _today(review)
    late = " Its due date has passed already." if is_past else ""
    st.session_state[_SAVED] = f"Saved under Decisions and actions.{late}"
    st.rerun()

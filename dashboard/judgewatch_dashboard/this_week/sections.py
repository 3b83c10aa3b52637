"""Draws the review's agenda, its decisions and actions, and its scorecard."""

import re
from collections import Counter
from datetime import timedelta
from typing import Literal

import streamlit as st

from judgewatch.model.errors import UsageError
from judgewatch.review import wording
from judgewatch.review.charts import sparkline_url
from judgewatch.review.notes import add_note, close_action
from judgewatch.review.shapes import AgendaItem, Note, Review, ScoreRow
from judgewatch_dashboard.widgets.address import current_scope, url_of
from judgewatch_dashboard.widgets.item_list import ListItem, item_list
from judgewatch_dashboard.widgets.person import name_input, person
from judgewatch_dashboard.widgets.plot import palette
from judgewatch_dashboard.widgets.server import ask, calendar, settings
from judgewatch_dashboard.widgets.text import md, md_link, page_of, state_badge, table

_KINDS: list[Literal["action", "decision"]] = ["action", "decision"]

_PAGE = 15
_LONG_NAME = 24


def agenda_part(review: Review) -> None:
    shown = page_of(review.agenda, 12, f"agenda_{review.week.name}")
    button = "" if review.closed_at else "Act"
    pressed = item_list([_listed(item) for item in shown], "_agenda", button=button)
    if chosen := next((item for item in review.agenda if item.key == pressed), None):
        _record(review, chosen)


def _listed(item: AgendaItem) -> ListItem:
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
            where=(*current_scope().where, *behind.where),
        ),
    }
    return ListItem(item.key, f"{badge} **{md(item.title)}**  \n{md(item.detail)}", links)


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


def scorecard_part(review: Review) -> None:
    st.subheader("Scorecard", anchor=False)
    rows = review.scorecard
    if len(rows) > _PAGE:
        states = Counter(row.state for row in rows)
        chosen = st.pills(
            "Show only", list(states), format_func=lambda state: f"{state} ({states[state]})"
        )
        rows = [row for row in rows if chosen in (None, row.state)]
    shown = page_of(rows, _PAGE, f"scorecard_{len(rows)}")
    table([_cells(row, review) for row in shown], "The state and figures of each monitor")
    st.caption(md(wording.scorecard_note(review, calendar())))


def _breakable(name: str) -> str:
    return re.sub(r"[._/]", "\\g<0>\u200b", name) if len(name) > _LONG_NAME else name


def _unbroken(text: str) -> str:
    return md(text).replace(" ", "\xa0") if len(text) <= _LONG_NAME else md(text)


def _cells(row: ScoreRow, review: Review) -> dict[str, str]:
    week, name = review.week, row.monitor
    verdicts = url_of("verdicts", monitor=name, since=week.start, until=week.until)
    labelled = url_of("human_agreement", monitor=name, since=review.labels_since, until=week.until)
    chart = url_of(
        "categories", monitor=name, since=week.start - timedelta(weeks=3), until=week.end
    )
    urls = {"Monitor": chart, "Verdicts": verdicts, "Block rate": verdicts}
    urls |= dict.fromkeys(("Recall", "Misses", "False blocks"), labelled)
    cells = {}
    for column, (figure, note) in wording.score_cells(row, calendar()).items():
        if column == "Monitor":  # A long name wraps, rather than all the figures beside it.
            figure = _breakable(figure)
        top = md_link(figure, urls[column]) if column in urls else _unbroken(figure)
        below = f":small[{_unbroken(note)}]" if note else ""
        if column == "Estimates cover":
            top = f":small[{md(figure)}]" if figure else ""
        elif column == "State":
            top = state_badge(figure, alarm=row.tone == "alarm", fine=row.tone == "fine")
        elif column == "Block rate" and not note:
            below = f"![Daily block rate]({sparkline_url(row.trend, palette().line)})"
        cells[column] = f"{top}  \n{below}"
    return cells

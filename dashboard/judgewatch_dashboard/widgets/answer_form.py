"""The row in which a reviewer answers: category, note and buttons, with their keys.

Streamlit's own widgets reach the server one by one, and its shortcuts fire whatever is being typed
or is on screen. This form sends a whole answer at once, with the item that it is about.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import streamlit as st

from judgewatch.model.errors import JudgewatchError
from judgewatch_dashboard.widgets.component import component
from judgewatch_dashboard.widgets.text import md

_KEY, _HANDLED, _REFUSAL = "_answer", "_answers_handled", "_refusal"


@dataclass(frozen=True)
class Button:
    label: str
    key: str
    action: str
    about: str | None  # What it acts on, which comes back with the answer. None: disabled.


@dataclass(frozen=True)
class Answer:
    action: str
    about: str
    category: str
    note: str


def answer_form(
    subject: str,
    buttons: Sequence[Button],
    on_answer: Callable[[Answer], None],
    *,
    categories: Sequence[str] | None = None,
    note: bool = True,
) -> None:
    """A new `subject` empties the fields. Without `categories` there is no field for one."""

    def answered() -> None:
        answer = Answer(**st.session_state[_KEY].answer)
        st.session_state[_HANDLED] = st.session_state.get(_HANDLED, 0) + 1
        attempt(lambda: on_answer(answer), answer.note)

    data = {
        "subject": subject,
        "handled": st.session_state.get(_HANDLED, 0),
        "buttons": [asdict(button) for button in buttons],
        "categories": categories,
        "note": note,
    }
    component("answer_form")(data=data, key=_KEY, on_answer_change=answered)


def attempt(act: Callable[[], object], note: str = "") -> None:
    """Keep a callback's error for `refusal_part`: a callback runs before the page is drawn."""
    try:
        act()
    except JudgewatchError as error:
        st.session_state[_REFUSAL] = f"{error} Your note was: {note}" if note else str(error)


def refusal_part() -> None:
    place = st.container()  # Always there, so that what follows keeps its place and its focus.
    if refusal := st.session_state.pop(_REFUSAL, None):
        place.warning(md(refusal), title="That was not stored")

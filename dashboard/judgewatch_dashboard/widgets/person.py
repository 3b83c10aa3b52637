"""Asks for and remembers the name that goes on a person's labels and decisions.

A typed name belongs to the browser, which keeps it in a cookie. In the URL it would travel with
every link that is sent to a colleague.
"""

from urllib.parse import unquote

import streamlit as st

from judgewatch.model.label import ANONYMOUS
from judgewatch.model.text import clean_name
from judgewatch_dashboard.widgets.component import component
from judgewatch_dashboard.widgets.text import md

SIGNED_IN = "_signed_in"
_TYPED, _COOKIE = "_name", "judgewatch_name"
_LONGEST = 100


def person() -> str:
    """The signed-in user, else the name given in this browser, else anonymous."""
    return clean_name(st.session_state.get(SIGNED_IN) or _typed()) or ANONYMOUS


def has_name() -> bool:
    return person() != ANONYMOUS


def name_input() -> str:
    """Ask for a name, at most once a page."""
    if not st.session_state.get(SIGNED_IN):
        st.text_input("Your name", _typed(), _LONGEST, _TYPED, persist_state="session", width=260)
        keep_name("_keep_typed_name")  # A dialog runs without the rest of the page.
    return person()


def name_button() -> None:
    """Show the name, with `name_input` a click away."""
    if not st.session_state.get(SIGNED_IN):
        # A new name makes a new pop-over, which is closed. So its box takes no more keys.
        label, key = md(f"As {person()}"), f"_who/{person()}"
        with st.popover(label, icon=":material/person:", type="tertiary", key=key):
            name_input()


def keep_name(key: str = "_keep_name") -> None:
    """Have the browser remember the typed name."""
    component("person")(data={"cookie": _COOKIE, "name": _typed()}, key=key)


def _typed() -> str:
    kept = unquote(st.context.cookies.get(_COOKIE, ""))[:_LONGEST]
    return str(st.session_state.get(_TYPED, kept))

"""Lists, adds and removes the windows that baselines do not learn from."""

import streamlit as st

from judgewatch.causes.baselines import exclude_window, excluded_windows, remove_excluded_window
from judgewatch.incidents.wording import series_name
from judgewatch.model.errors import UsageError
from judgewatch_dashboard.widgets.person import name_input, person
from judgewatch_dashboard.widgets.server import ask, calendar, recall, stored
from judgewatch_dashboard.widgets.text import md


def exclusions_part() -> None:
    windows, say = recall(excluded_windows), calendar().say
    st.subheader("Left out of baselines", anchor=False)
    if not windows:
        st.caption(
            "Nothing. Exclude a period such as a load test, so that it is not learnt as usual."
        )
    for window in windows:
        name = series_name(window.monitor, window.category) if window.monitor else "all monitors"
        with st.container(horizontal=True, vertical_alignment="center"):
            period = f"{say(window.start)} to {say(window.end)}"
            st.markdown(md(f"{period}, {name}: {window.reason} ({window.by})"), width="content")
            key = f"remove_{window.id}"
            st.button("Remove", key=key, type="tertiary", on_click=_remove, args=(window.id,))
    with (opened := st.expander("Exclude a window", key="_excluding", on_change="rerun")):
        if opened.open:
            name_input()
            _form()


def _remove(id: str) -> None:
    try:
        st.toast(md(f"Baselines learn from it again: {ask(remove_excluded_window, id).reason}."))
    except UsageError:
        st.toast("Someone else has already removed that window.")


def _form() -> None:
    with st.form("exclude", border=False):
        with st.container(horizontal=True):
            since = st.text_input(md(f"From ({calendar().zone})"), placeholder="2026-03-09 10:00")
            until = st.text_input("Until", placeholder="2026-03-09 14:00")
            choices = stored().choices["monitor"]
            monitor = st.selectbox("Monitor", choices, index=None, placeholder="All monitors")
        reason = st.text_input("Reason", placeholder="Load test")
        if not st.form_submit_button("Exclude"):
            return
        try:
            start, end = calendar().parse(since, "From"), calendar().parse(until, "Until")
            ask(exclude_window, start, end, reason, monitor, by=person())
        except UsageError as error:
            st.error(md(error))
        else:
            st.toast("The window is left out of baselines.")
            st.rerun()

"""Draws HTML that the server has made, as one element.

The browser takes milliseconds for each of Streamlit's own elements, and as long to sanitise a few
cells of `st.html`. Nothing is sanitised here, so whoever makes the HTML must escape users' text.
"""

from collections.abc import Callable

import streamlit as st

from judgewatch_dashboard.widgets.component import component


def html_block(html: str, key: str, on_link: Callable[[str], None] | None = None) -> str:
    """Gives the value of the button just pressed. A link without a target goes to `on_link`."""
    result = component("html_block")(
        data=html,
        key=key,
        on_link_change=lambda: on_link and on_link(str(st.session_state[key].link)),
        on_pressed_change=lambda: None,
    )
    return str(result.pressed or "")

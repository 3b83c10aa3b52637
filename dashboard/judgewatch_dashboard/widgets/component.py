"""Custom elements, each a script and a style sheet in this folder.

The browser takes milliseconds for each of Streamlit's own elements, and as long to sanitise a few
cells of `st.html`. `html_block` sanitises nothing, so its callers must escape users' text.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st


def component(name: str) -> Callable[..., Any]:
    """The function that draws the element made of NAME.js and NAME.css."""
    return st.components.v2.component(
        name, css=_asset(f"{name}.css"), js=_asset(f"{name}.js"), isolate_styles=False
    )


@cache
def _asset(file: str) -> str:
    return Path(__file__).with_name(file).read_text("utf-8")


def html_block(html: str, key: str) -> str:
    """Gives the value of the button just pressed."""
    result = component("html_block")(data=html, key=key, on_pressed_change=lambda: None)
    return str(result.pressed or "")

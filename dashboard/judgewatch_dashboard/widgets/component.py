"""Elements of our own, each a script and a style sheet in this folder."""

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

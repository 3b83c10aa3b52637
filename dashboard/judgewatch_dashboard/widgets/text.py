"""Puts users' text on a page as text. Nearly every Streamlit label reads Markdown."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import streamlit as st

from judgewatch.model.text import inert_markdown
from judgewatch_dashboard.widgets.component import html_block
from judgewatch_dashboard.widgets.table_html import table_html

T = TypeVar("T")
md = inert_markdown


def conclusion(sentence: str) -> None:
    """The one sentence that opens a page."""
    st.header(md(sentence), anchor=False)


def state_badge(words: str, *, alarm: bool = False, fine: bool = False) -> str:
    """Markdown for a state. The alarm colour always comes with a word; the unknown is grey."""
    return f":{'red' if alarm else 'blue' if fine else 'gray'}-badge[{md(words)}]"


def md_link(text: object, url: str) -> str:
    """A link for a table's cell. The URL must be percent-encoded already."""
    return f"[{md(text)}](<{url}>)"


def table(rows: Sequence[Mapping[str, str]], alt: str) -> None:
    """A short table, whose cells are Markdown."""
    number = st.session_state["_tables"] = st.session_state.get("_tables", 0) + 1
    html_block(table_html(rows, alt), f"_table_{number}")


def page_of(items: Sequence[T], size: int, key: str) -> Sequence[T]:
    """Show page buttons where a list is long, and give the items on the chosen page."""
    if len(items) <= size:
        return items
    with st.container(horizontal=True, vertical_alignment="center"):
        first = (st.pagination(math.ceil(len(items) / size), key=key) - 1) * size
        st.caption(f"{first + 1:,} to {min(first + size, len(items)):,} of {len(items):,}")
    return items[first : first + size]

"""Puts users' text on a page as text. Nearly every Streamlit label reads Markdown."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import streamlit as st

from judgewatch.model.text import around_addresses, inert_markdown
from judgewatch_dashboard.widgets.component import html_block
from judgewatch_dashboard.widgets.table_html import table_html

T = TypeVar("T")
md = inert_markdown
PAGE_NUMBER = "_page"  # The end of a parameter's name.


def spaced(piece: str) -> str:
    """Escape a piece of a sentence, and keep the spaces at its ends."""
    return " " * piece[:1].isspace() + md(piece) + " " * piece[-1:].isspace()


def with_addresses(text: str) -> str:
    """Escape what a colleague wrote, but for its web addresses, which become links."""
    return "".join(
        spaced(words) + (address and md_link(address, address))
        for words, address in around_addresses(text)
    )


def conclusion(sentence: str) -> None:
    """The one sentence that opens a page."""
    st.header(md(sentence), anchor=False)


def small_print(text: str, title: str = "How this is worked out") -> None:
    with st.expander(title, type="compact"):
        st.caption(md(text))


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


def page_of(items: Sequence[T], size: int, name: str) -> Sequence[T]:
    """Show page buttons where a list is long, and give the items on the page that the URL names."""
    if len(items) <= size:
        return items
    parameter, pages = name + PAGE_NUMBER, math.ceil(len(items) / size)
    given, key = st.query_params.get(parameter, ""), f"_{parameter}"
    number = min(max(int(given), 1), pages) if given.isdecimal() else 1
    if st.session_state.get(key, 1) != number:  # Streamlit logs a warning whenever it is set.
        st.session_state[key] = number

    def turned() -> None:
        st.query_params[parameter] = st.session_state[key]

    first = (number - 1) * size
    with st.container(horizontal=True, vertical_alignment="center"):
        st.pagination(pages, key=key, on_change=turned)
        st.caption(f"{first + 1:,} to {min(first + size, len(items)):,} of {len(items):,}")
    return items[first : first + size]

"""Turns a table whose cells are Markdown into HTML.

`st.table` has the browser parse each cell by itself, which would be most of a page's time. The
styles here are inline, so they reach nothing of Streamlit's.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from html import escape

import streamlit as st
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from judgewatch.model.text import JOINER

_DIRECTIVE = re.compile(r":(small|gray|(?:red|blue|gray)-badge)(?=\[)")
_SPARKLINE = "data:image/svg+xml,"
_TABLE = "width:100%;border-collapse:collapse;font-size:.875rem;line-height:1.5;text-align:left"
_CELL = "padding:.25rem .5rem"
_HEADING = f"{_CELL};font-weight:400;opacity:.7;text-align:left"
_ROW = "border-top:1px solid #8884"
_BADGE = (
    "display:inline-block;padding:0 .25rem;border-radius:.3rem;font-size:.875rem;"
    "background:color-mix(in srgb,currentColor 11%,transparent)"
)


def table_html(rows: Sequence[Mapping[str, str]], alt: str) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    head = "".join(f'<th scope="col" style="{_HEADING}">{cell_html(n)}</th>' for n in names)
    lines = (
        "".join(f'<td style="{_CELL}">{cell_html(row.get(name, ""))}</td>' for name in names)
        for row in rows
    )
    body = "".join(f'<tr style="{_ROW}">{line}</tr>' for line in lines)
    return (
        f'<div style="overflow-x:auto"><table aria-label="{escape(alt)}" style="{_TABLE}">'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


@lru_cache(4096)
def cell_html(markdown: str) -> str:
    """Reads emphasis, code, links, images, breaks, badges, `:small[]` and `:gray[]`; no HTML."""
    parser = _parser()
    # Only Streamlit's own Markdown needs the joiners, and they would spoil what is copied.
    tokens = parser.parseInline(markdown.replace(JOINER, ""))
    for token in tokens[0].children or ():
        if token.type == "link_open":
            token.attrs["style"] = _styles()["link"]
            if not str(token.attrs["href"]).startswith("./"):
                token.attrs |= {"target": "_blank", "rel": "noreferrer"}
    html: str = parser.renderer.render(tokens, parser.options, {})
    return html


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.startswith(_SPARKLINE) or super().validateLink(url)


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("zero", {"xhtmlOut": True})
    parser.enable(["escape", "newline", "emphasis", "backticks", "link", "image"])
    parser.inline.ruler.push("directive", _directive)
    return parser


def _directive(state: StateInline, silent: bool) -> bool:
    found = _DIRECTIVE.match(state.src, state.pos, state.posMax)
    if not found or (end := state.md.helpers.parseLinkLabel(state, found.end())) < 0:
        return False
    outer_end = state.posMax
    if not silent:
        state.push("span_open", "span", 1).attrs["style"] = _styles()[found[1]]
        state.pos, state.posMax = found.end() + 1, end
        state.md.inline.tokenize(state)
        state.push("span_close", "span", -1)
    state.pos, state.posMax = end + 1, outer_end
    return True


@cache
def _styles() -> dict[str, str]:
    def colour(name: str) -> str:
        light, dark = (st.get_option(f"theme.{mode}.{name}") for mode in ("light", "dark"))
        return f"color:light-dark({light},{dark})"

    return {
        "link": f"{colour('linkColor')};text-decoration:none",
        "small": "font-size:.875rem",
        "gray": "opacity:.7",
        "red-badge": f"{_BADGE};{colour('redColor')}",
        "blue-badge": f"{_BADGE};{colour('linkColor')}",
        "gray-badge": f"{_BADGE};opacity:.75",
    }

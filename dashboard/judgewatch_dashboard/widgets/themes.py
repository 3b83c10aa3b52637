"""What sets some items apart, with examples."""

import streamlit as st

from judgewatch.themes.findings import Themes, theme_cells
from judgewatch_dashboard.widgets.address import url_of
from judgewatch_dashboard.widgets.item_list import Folded, folded_list
from judgewatch_dashboard.widgets.text import md


def themes_part(title: str, found: Themes) -> None:
    st.subheader(title, anchor="themes")
    st.caption(md(found.sentence))
    rows = []
    for theme in found.themes:
        what, share, elsewhere, lift = map(md, theme_cells(theme).values())
        links = {
            f"Every ruling on {one.item_id}": url_of("verdicts", search=one.item_id)
            for one in theme.examples
        }
        rows.append(
            Folded(
                f"**{what}**: {share} of them, against {elsewhere} :gray-badge[{lift}]",
                [f"Example: {one.text}" for one in theme.examples if one.text],
                dict(links),
            )
        )
    if rows:
        folded_list(rows, "_themes")

"""Draws the review's scorecard."""

import re
from collections import Counter

import streamlit as st

from judgewatch.review import wording
from judgewatch.review.charts import rate_sparkline_url
from judgewatch.review.shapes import Review, ScoreRow
from judgewatch_dashboard.widgets.address import choice, url_of
from judgewatch_dashboard.widgets.plot import palette
from judgewatch_dashboard.widgets.server import calendar
from judgewatch_dashboard.widgets.text import md, md_link, page_of, state_badge, table

_PAGE = 15
_LONG_NAME = 24


def scorecard_part(review: Review) -> None:
    st.subheader("Scorecard", anchor=False)
    rows = review.scorecard
    if len(rows) > _PAGE:
        states = Counter(row.state for row in rows)
        counts = {"": f"Any state ({len(rows)})"} | {
            one: f"{one} ({n})" for one, n in states.items()
        }
        chosen = choice("Show only", "state", list(counts), words=counts.__getitem__)
        rows = [row for row in rows if chosen in ("", row.state)]
    shown = page_of(rows, _PAGE, "scorecard")
    table([_cells(row, review) for row in shown], "The state and figures of each monitor")
    st.caption(md(wording.scorecard_note(review, calendar())))


def _breakable(name: str) -> str:
    return re.sub(r"[._/]", "\\g<0>\u200b", name) if len(name) > _LONG_NAME else name


def _unbroken(text: str) -> str:
    return md(text).replace(" ", "\xa0") if len(text) <= _LONG_NAME else md(text)


def _cells(row: ScoreRow, review: Review) -> dict[str, str]:
    week, name = review.week, row.monitor
    verdicts = url_of("verdicts", monitor=name, since=week.start, until=week.until)
    labelled = url_of(
        "human_agreement", monitor=name, since=review.labels_since, until=review.frozen_at
    )
    chart = url_of("categories", monitor=name, until=review.frozen_at)
    urls = {"Monitor": chart, "Verdicts": verdicts, "Block rate": verdicts}
    urls |= dict.fromkeys(("Bad caught", "Bad missed", "Good blocked"), labelled)
    cells = {}
    for column, (figure, note) in wording.score_cells(row, calendar()).items():
        if column == "Monitor":  # A long name wraps, rather than all the figures beside it.
            figure = _breakable(figure)
        top = md_link(figure, urls[column]) if column in urls else _unbroken(figure)
        below = f":small[{_unbroken(note)}]" if note else ""
        if column == "Estimates cover":
            top = f":small[{md(figure)}]" if figure else ""
        elif column == "State":
            top = state_badge(figure, alarm=row.tone == "alarm", fine=row.tone == "fine")
        elif column == "Block rate" and not note:
            below = f"![Daily block rate]({rate_sparkline_url(row.trend, palette())})"
        cells[column] = f"{top}  \n{below}"
    return cells

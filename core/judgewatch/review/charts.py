"""The review's small pictures. They need no script, so the page and the report share them."""

from collections.abc import Callable, Sequence
from html import escape
from itertools import groupby
from statistics import mode
from urllib.parse import quote

from judgewatch.chart_style import Palette
from judgewatch.model.calendar import Calendar
from judgewatch.model.text import counted
from judgewatch.review.shapes import Review, Trend, WeekState
from judgewatch.review.wording import WEEK_STATES

_EDGE = 3
_MOST_ROWS = 9
_MARKS = {"alarm": "!", "quiet": "", "thin": "?", "empty": "–"}  # Colour never speaks alone.
_STYLE = """
.states {{ font-size: .8rem; line-height: 1.2; print-color-adjust: exact; }}
.states table {{ width: 100%; table-layout: fixed; border-collapse: separate; }}
.states :is(th, td) {{ padding: 0; border: 0; font-size: .8rem; text-align: center; }}
.states th {{ font-weight: 400; overflow: hidden; text-overflow: ellipsis; }}
.states th:first-child {{ width: {1}%; text-align: left; white-space: nowrap; }}
.states :is(td, b) {{ border-radius: 3px; font-weight: 600; color: {0.muted}; }}
.states b {{ display: inline-block; width: 1.2rem; text-align: center; }}
.states div span {{ margin-right: .8rem; white-space: nowrap; }}
.states .alarm {{ background: {0.alarm}; color: {0.page}; }}
.states .quiet {{ background: {0.band}; }}
"""


def sparkline_url(trend: Trend, palette: Palette, size: tuple[int, int] = (128, 36)) -> str:
    """The axis starts at zero, and a missing value is a gap."""
    (width, height), values = size, trend.values
    top = max((value for value in (*values, trend.goal) if value), default=1)
    lowest = min([0, *filter(None, values)])
    step = (width - 2 * _EDGE) / max(len(values) - 1, 1)

    def level(value: float) -> float:
        return round(
            height - _EDGE - (value - lowest) / (top - lowest or 1) * (height - 2 * _EDGE), 1
        )

    def line(points: Sequence[str | None], colour: str) -> str:
        runs = (filter(None, run) for known, run in groupby(points, bool) if known)
        path = "".join(f"M{'L'.join(run)}h0" for run in runs)
        return f'<path d="{path}" stroke="{colour}" stroke-width="2" stroke-linecap="round"/>'

    points = [
        None if v is None else f"{_EDGE + n * step:.1f} {level(v)}" for n, v in enumerate(values)
    ]
    drawn = f'<path d="M0 {level(0)}H{width}" opacity=".4"/>' + line(points, palette.line)
    if trend.alarm_from is not None:
        drawn += line(points[max(trend.alarm_from - 1, 0) :], palette.alarm)
    if trend.goal is not None:
        drawn += f'<path d="M0 {level(trend.goal)}H{width}" stroke-dasharray="4"/>'
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' stroke="{palette.muted}" stroke-linejoin="round" fill="none">{drawn}</svg>'
    )
    return f"data:image/svg+xml,{quote(svg)}"


def rate_sparkline_url(rates: list[float | None], palette: Palette) -> str:
    return sparkline_url(Trend("", rates), palette, (84, 22))


def states_html(
    review: Review, calendar: Calendar, palette: Palette, name_html: Callable[[str], str] = escape
) -> str:
    """A row a monitor and a column a week. Past the worst few, one row counts the others."""
    rows = review.scorecard
    named = rows if len(rows) <= _MOST_ROWS else rows[: _MOST_ROWS - 1]
    lines = [(name_html(row.monitor), list(map(_cell, row.weeks))) for row in named]
    if others := [row.weeks for row in rows[len(named) :]]:
        cells = [
            _cell("alarm", week.count("alarm")) if "alarm" in week else _cell(mode(week))
            for week in zip(*others, strict=True)
        ]
        lines.append((counted(len(others), "other"), cells))
    days = (start.astimezone(calendar.zone) for start in review.weeks)
    head = "".join(f'<th scope="col">{day.day} {day:%b}</th>' for day in days)
    body = "".join(f'<tr><th scope="row">{name}</th>{"".join(row)}</tr>' for name, row in lines)
    style = _STYLE.format(palette, max(30, 100 - 12 * len(review.weeks)))
    shown = {state for row in rows for state in row.weeks}
    legend = " ".join(
        f'<span><b class="{state}">{_MARKS[state] or "&nbsp;"}</b> {words}</span>'
        for state, words in WEEK_STATES.items()
        if state in shown
    )
    return (
        f'<style>{style}</style><div class="states">'
        f'<table aria-label="The state of each monitor, by week"><tr><th>Week of</th>{head}</tr>'
        f"{body}</table><div>{legend}</div></div>"
    )


def _cell(state: WeekState, count: int = 0) -> str:
    return f'<td class="{state}" aria-label="{WEEK_STATES[state]}">{count or _MARKS[state]}</td>'

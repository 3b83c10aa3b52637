"""A panel's misses against its false blocks, and canary runs over time."""

from collections.abc import Sequence
from itertools import pairwise

import plotly.graph_objects as go

from judgewatch.chart_style import LIGHT, Palette, chart_text, styled
from judgewatch.model.calendar import Calendar
from judgewatch.model.text import percent, percent_range
from judgewatch.remedies.canaries import CanaryRun
from judgewatch.remedies.panel import JudgeRow, Panel, RuleRow

_MOST_NAMED = 4  # More judges' names would cover one another.
_MOST_VERSION_LINES = 6


def panel_chart(panel: Panel, palette: Palette = LIGHT) -> go.Figure:
    majority, *vetoes = panel.rules
    few = len(panel.judges) <= _MOST_NAMED
    figure = go.Figure()
    figure.add_scatter(
        **_points(panel.judges, [chart_text(row.judge, 28) for row in panel.judges]),
        name="One judge",
        mode="markers+text" if few else "markers",
        textposition="top center",
        marker={"color": palette.muted, "size": 11},
    )
    figure.add_scatter(
        **_points(vetoes, [str(row.votes) for row in vetoes]),
        name="Veto by this many judges",
        mode="lines+markers+text",
        texttemplate=["%{text}" if _is_numbered(row) else " " for row in vetoes],
        textposition="top right",
        line={"color": palette.line, "width": 2},
        marker={"size": 7},
    )
    figure.add_scatter(
        **_points([majority], [majority.title]),
        name=majority.title,
        mode="markers",
        marker={"color": palette.second, "size": 18, "symbol": "diamond-open", "line_width": 3},
    )
    widest = max((x for trace in figure.data for x in trace.x if x), default=0.1)
    highest = max((y for trace in figure.data for y in trace.y if y), default=0.1)
    figure.update_traces(cliponaxis=False, hoverinfo="text")
    figure.update_xaxes(
        title="Good items blocked", tickformat=".2~%", range=[-0.02 * widest, 1.2 * widest]
    )
    figure.update_yaxes(
        title="Bad items missed", tickformat=".1~%", range=[0, min(1.25 * highest, 1.05)]
    )
    return styled(figure, 380)


def _is_numbered(veto: RuleRow) -> bool:
    """Vetoes by many judges crowd into one corner."""
    return veto.votes <= 5 or veto.votes == len(veto.members)


def _points(rows: Sequence[JudgeRow | RuleRow], labels: Sequence[str]) -> dict[str, object]:
    names = [row.title if isinstance(row, RuleRow) else chart_text(row.judge) for row in rows]
    return {
        "x": [row.false_block_rate and row.false_block_rate.estimate for row in rows],
        "y": [row.recall and 1 - row.recall.estimate for row in rows],
        "text": labels,
        "hovertext": [
            f"{name}: catches {percent(row.recall.estimate if row.recall else None)}"
            f" ({percent_range(row.recall)})"
            for name, row in zip(names, rows, strict=True)
        ],
    }


def canary_chart(
    runs: Sequence[CanaryRun], calendar: Calendar, palette: Palette = LIGHT
) -> go.Figure:
    """The live judge's runs. An exemplar without a decision counts as not got right."""
    times = [run.time.astimezone(calendar.zone).replace(tzinfo=None) for run in runs]
    blocked = [_share(run, "block", run.bad_blocked) for run in runs]
    allowed = [_share(run, "allow", run.good_allowed) for run in runs]
    figure = go.Figure()
    for name, shares, colour, dash in (
        ("Known-bad blocked", blocked, palette.line, "solid"),
        ("Known-good allowed", allowed, palette.second, "dot"),
    ):
        line = {"color": colour, "dash": dash, "shape": "hv"}
        figure.add_scatter(x=times, y=shares, name=name, mode="lines+markers", line=line)
    failed = [
        (time, min((share for share in shares if share is not None), default=0))
        for run, time, *shares in zip(runs, times, blocked, allowed, strict=True)
        if not run.passed
    ]
    figure.add_scatter(
        x=[time for time, _ in failed],
        y=[share for _, share in failed],
        name="Failed run",
        mode="markers",
        marker={"color": palette.alarm, "symbol": "x", "size": 11},
        hoverinfo="skip",
    )
    changes = [
        (time, run.judge_version)
        for time, (before, run) in zip(times[1:], pairwise(runs), strict=True)
        if run.judge_version and run.judge_version != before.judge_version
    ]
    for time, version in changes[-_MOST_VERSION_LINES:]:
        figure.add_vline(time, line={"color": palette.muted, "dash": "dash", "width": 1})
        figure.add_annotation(
            x=time, y=0.06, text=chart_text(version, 16), showarrow=False, xanchor="left"
        )
    figure.update_xaxes(title=str(calendar.zone), type="date")
    figure.update_yaxes(tickformat=".0%", range=[0, 1.06])
    return styled(figure, 320)


def _share(run: CanaryRun, expect: str, right: int) -> float | None:
    total = right + sum(failure.expect == expect for failure in run.failures)
    return right / total if total else None

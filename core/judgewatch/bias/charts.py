"""Charts for the bias checks."""

from collections.abc import Sequence

import plotly.graph_objects as go

from judgewatch.bias.results import AttemptPasses, ScoreSpread, Thresholds
from judgewatch.chart_style import Palette, styled
from judgewatch.model.calendar import Calendar

_HEIGHT = 260


def score_distribution(spread: ScoreSpread, palette: Palette) -> go.Figure:
    total = sum(one.verdicts for one in spread.bins)
    bars = go.Bar(
        x=[one.score for one in spread.bins],
        y=[one.verdicts / total for one in spread.bins],
        customdata=[one.verdicts for one in spread.bins],
        marker_color=palette.line,
        hovertemplate="About %{x}: %{y:.1%}, %{customdata:,} scores<extra></extra>",
    )
    figure = styled(go.Figure(bars), _HEIGHT)
    figure.update_xaxes(title="Score", showgrid=False)
    return figure.update_yaxes(title="Share of scores", tickformat=".0%", rangemode="tozero")


def scores_by_week(spread: ScoreSpread, calendar: Calendar, palette: Palette) -> go.Figure:
    """A week with no scores breaks the line, and an unfinished one is hollow."""
    figure = styled(go.Figure(), _HEIGHT)
    runs = [[spread.weeks[0]]]
    for week in spread.weeks[1:]:
        if week.start != calendar.end_of("week", runs[-1][-1].start):
            runs.append([])
        runs[-1].append(week)
    for run in runs:
        figure.add_scatter(
            x=[week.start.astimezone(calendar.zone).date() for week in run],
            y=[week.mean for week in run],
            customdata=[[week.verdicts, week.top_share] for week in run],
            text=[f"{week.mean:.3g}" for week in run],
            textposition="bottom center" if run[0].mean > spread.high / 2 else "top center",
            mode="lines+markers+text" if len(spread.weeks) <= 10 else "lines+markers",
            line_color=palette.line,
            marker={"size": 10, "symbol": ["circle-open" if w.partial else "circle" for w in run]},
            cliponaxis=False,
            showlegend=False,
            hovertemplate="%{y:.3g} over %{customdata[0]:,} scores,"
            " %{customdata[1]:.0%} at the top<extra></extra>",
        )
    figure.update_xaxes(title="Week starting", tickformat="%e %b", showgrid=False)
    if len(spread.weeks) <= 10:
        figure.update_xaxes(tickvals=[day for trace in figure.data for day in trace.x])
    return figure.update_yaxes(title="Mean score", range=[spread.low, spread.high])


def threshold_curve(study: Thresholds, palette: Palette) -> go.Figure:
    figure = styled(go.Figure(), _HEIGHT + 40)
    at = [point.threshold for point in study.curve]
    series = (
        ("Bad items missed", palette.line, [(1 - p.recall, p.misses) for p in study.curve]),
        (
            "Good items blocked",
            palette.second,
            [(p.false_block_rate, p.false_blocks) for p in study.curve],
        ),
    )
    for name, colour, values in series:
        figure.add_scatter(
            x=at,
            y=[share for share, _ in values],
            customdata=[count for _, count in values],
            name=name,
            mode="lines+markers" if len(at) <= 25 else "lines",
            line={
                "color": colour,
                "width": 3,
                "dash": "solid" if colour == palette.line else "dot",
            },
            hovertemplate="At %{x:g}: %{y:.1%}, about %{customdata:,.0f} items",
        )
    if study.suggestion:
        figure.add_vline(
            study.suggestion.threshold,
            line={"color": palette.muted, "dash": "dash"},
            annotation_text=f"For {100 * study.suggestion.target_recall:g}% recall",
            annotation_position="top",
        )
    figure.update_layout(legend={"y": 1.1}, margin={"t": 56})
    figure.update_xaxes(title="Threshold", showgrid=False)
    return figure.update_yaxes(tickformat=".0%", range=[-0.02, 1.02])


def passes_by_attempt(attempts: Sequence[AttemptPasses], palette: Palette) -> go.Figure:
    known = [(one, one.passed) for one in attempts if one.passed]
    bars = go.Bar(
        x=[f"Attempt {one.attempt}<br>{p.estimate:.0%} of {one.decided:,}" for one, p in known],
        y=[passed.estimate for _, passed in known],
        error_y={
            "array": [passed.high - passed.estimate for _, passed in known],
            "arrayminus": [passed.estimate - passed.low for _, passed in known],
            "color": palette.second,
        },
        marker_color=palette.line,
        width=0.5,
        hovertemplate="%{y:.1%}<extra></extra>",
    )
    figure = styled(go.Figure(bars), _HEIGHT)
    return figure.update_yaxes(title="Passed", tickformat=".0%", range=[0, 1.02])

"""One look for every chart, on a page and in the report."""

import html
from dataclasses import dataclass

import plotly.graph_objects as go


@dataclass(frozen=True)
class Palette:
    line: str
    second: str  # A second series, such as what people found.
    muted: str
    band: str
    alarm: str  # Never without a word.
    alarm_wash: str
    page: str


_GRID = "rgba(128,140,160,0.2)"
LIGHT = Palette(
    "#1f3556",
    "#2f7fd1",
    "#7b8698",
    "rgba(110,135,175,0.22)",
    "#c62f1e",
    "rgba(198,47,30,0.13)",
    "#fff",
)
DARK = Palette(
    "#dce6f7",
    "#6aaaf5",
    "#8f9bae",
    "rgba(140,165,205,0.25)",
    "#ff7a66",
    "rgba(255,122,102,0.18)",
    "#11161f",
)
LAYOUT: dict[str, object] = {
    "template": "none",
    "margin": {"l": 8, "r": 12, "t": 28, "b": 8},
    "font": {"size": 15},
    "paper_bgcolor": "rgba(0,0,0,0)",
    "plot_bgcolor": "rgba(0,0,0,0)",
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "font": {"size": 14}},
}
AXIS = {"automargin": True, "gridcolor": _GRID, "zeroline": False, "tickfont": {"size": 14}}


def chart_text(text: str, limit: int = 60) -> str:
    """Plotly reads tags and %{...} in its labels, so users' text is escaped, and shortened."""
    short = text if len(text) <= limit else text[: limit - 1] + "…"
    return html.escape(short, quote=False).replace("%{", "&#37;{")


def styled(figure: go.Figure, height: int) -> go.Figure:
    figure.update_layout(height=height, **LAYOUT)
    figure.update_xaxes(**AXIS)
    figure.update_yaxes(**AXIS)
    return figure

"""Shows a Plotly figure in the page's theme."""

import plotly.graph_objects as go
import streamlit as st

from judgewatch.chart_style import DARK, LIGHT, Palette


def palette() -> Palette:
    return DARK if st.context.theme.type == "dark" else LIGHT


def plot(figure: go.Figure, key: str, alt: str) -> None:
    """`alt` says what the chart shows, for a screen reader."""
    st.plotly_chart(figure, key=key, alt=alt, config={"displayModeBar": False})

"""A word-sized chart, as an image that needs no script."""

from collections.abc import Sequence
from itertools import groupby
from urllib.parse import quote

_WIDTH, _HEIGHT, _EDGE = 84, 22, 2


def sparkline_url(values: Sequence[float | None], colour: str) -> str:
    """The axis starts at zero, and a missing value is a gap."""
    top = max((value for value in values if value), default=1)
    step = (_WIDTH - 2 * _EDGE) / max(len(values) - 1, 1)
    floor = _HEIGHT - _EDGE
    scale = (floor - _EDGE) / top
    points = [
        None if value is None else f"{_EDGE + n * step:.1f} {floor - value * scale:.1f}"
        for n, value in enumerate(values)
    ]
    runs = (filter(None, run) for known, run in groupby(points, bool) if known)
    path = "".join(f"M{'L'.join(run)}h0" for run in runs)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}"'
        f' stroke="{colour}" fill="none"><path d="M0 {floor}H{_WIDTH}" opacity=".25"/>'
        f'<path d="{path}" stroke-width="1.6" stroke-linecap="round" stroke-linejoin="round"/>'
        "</svg>"
    )
    return f"data:image/svg+xml,{quote(svg)}"

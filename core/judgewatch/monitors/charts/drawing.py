"""The traces, axes and marks that show one series' block rate, at full size or small."""

from collections.abc import Iterator
from datetime import datetime

from judgewatch.chart_style import Palette, chart_text
from judgewatch.model.calendar import Calendar
from judgewatch.model.incident import Incident
from judgewatch.model.text import percent, percent_range
from judgewatch.monitors.rate_history import RateHistory, SeriesHistory
from judgewatch.rates.rates import Rate

# Plain, since Plotly checks its own objects once when made and again when put in a figure.
Trace = dict[str, object]
_MOST_LABELS = 6
_MARKED_POINTS = 100


def wall_clock(moment: datetime, calendar: Calendar) -> str:
    """Plotly knows no time zones, so it gets the review zone's wall clock."""
    return moment.astimezone(calendar.zone).strftime("%Y-%m-%d %H:%M:%S")


class RateDrawing:
    def __init__(
        self,
        history: RateHistory,
        series: SeriesHistory,
        calendar: Calendar,
        palette: Palette,
        small: bool,
    ) -> None:
        self._history, self._series, self._calendar = history, series, calendar
        self._palette, self._small = palette, small
        self._starts = [history.start]
        while (end := calendar.end_of(history.grain, self._starts[-1])) < history.end:
            self._starts.append(end)
        self._ends = [*self._starts[1:], history.end]
        self._middles = [
            self.x(a + (b - a) / 2) for a, b in zip(self._starts, self._ends, strict=True)
        ]
        by_bucket = {point.bucket: point for point in series.points}
        self._points = [by_bucket.get(start) for start in self._starts]

    def x(self, moment: datetime) -> str:
        return wall_clock(moment, self._calendar)

    def time_axis(self) -> dict[str, object]:
        history = self._history
        return {
            "type": "date",
            "range": [self.x(history.start), self.x(history.end)],
            "showgrid": False,
            "nticks": 4 if self._small else 10,
            "tickformat": "%a %-d %b<br>%H:%M" if history.grain == "hour" else "%-d %b",
        }

    def rate_axis(self) -> dict[str, object]:
        top = self.top()
        return {
            "range": [-0.02 * top, top],
            "tickformat": ".2~%",
            "nticks": 5 if self._small else 6,
        }

    def top(self) -> float:
        """One thin bucket at 100% must not flatten the rest."""
        solid = [p for p in self._series.points if not p.is_thin]
        points = solid if 2 * len(solid) > len(self._series.points) else self._series.points
        highs = [p.block_rate or 0 for p in points]
        highs += [p.interval.low for p in self._series.points if p.interval]
        usual = sorted(band.high for band in self._series.expected)
        return max([0.01, *highs, *usual[: int(0.9 * len(usual)) + 1]]) * 1.25

    def band(self) -> Iterator[Trace]:
        by_bucket = {band.bucket: band for band in self._series.expected}
        runs: list[list[tuple[str, float, float]]] = [[]]
        for start, end in zip(self._starts, self._ends, strict=True):
            if band := by_bucket.get(start):
                runs[-1] += [(self.x(edge), band.low, band.high) for edge in (start, end)]
            elif runs[-1]:
                runs.append([])
        outline: list[tuple[str | None, float | None]] = []
        for run in filter(None, runs):
            outline += [(x, high) for x, _, high in run] + [(x, low) for x, low, _ in run[::-1]]
            outline.append((None, None))
        if outline:
            x, y = zip(*outline, strict=True)
            yield {
                "type": "scatter",
                "x": x,
                "y": y,
                "name": "Expected",
                "mode": "none",
                "fill": "toself",
                "fillcolor": self._palette.band,
                "hoverinfo": "skip",
            }

    def rate(self) -> Iterator[Trace]:
        line = self._palette.line
        rates = [point and point.block_rate for point in self._points]
        is_cut = [bool(point and point.partial) for point in self._points]
        if any(is_cut):
            beside = [any(is_cut[max(0, n - 1) : n + 2]) for n in range(len(rates))]
            yield {
                "type": "scatter",
                "x": self._middles,
                "y": [rate if near else None for rate, near in zip(rates, beside, strict=True)],
                "name": f"Unfinished {self._history.grain}",
                "mode": "lines",
                "line": {"color": line, "width": 2, "dash": "dot"},
                "hoverinfo": "skip",
            }
        yield {
            "type": "scatter",
            "x": self._middles,
            "y": [None if cut else rate for rate, cut in zip(rates, is_cut, strict=True)],
            "name": f"Block rate by {self._history.grain}",
            "mode": "lines",
            "line": {"color": line, "width": 2.5 if len(rates) <= _MARKED_POINTS else 1.5},
            "hoverinfo": "skip",
        }
        is_unsure = [bool(point and (point.partial or point.is_thin)) for point in self._points]
        size = (5 if self._small else 7) if len(rates) <= _MARKED_POINTS else 3
        for unsure in sorted(set(is_unsure)):
            kept = [
                n for n, rate in enumerate(rates) if rate is not None and is_unsure[n] == unsure
            ]
            yield {
                "type": "scatter",
                "x": [self._middles[n] for n in kept],
                "y": [rates[n] for n in kept],
                "name": "Too little data",
                "showlegend": unsure and any(p.is_thin for p in self._series.points),
                "mode": "markers",
                "marker": {
                    "color": line,
                    "size": size,
                    "symbol": "circle-open" if unsure else "circle",
                },
                "customdata": [self._starts[n].isoformat() for n in kept],
                "text": [self._hover(self._starts[n], self._points[n]) for n in kept],
                "hovertemplate": "%{text}<extra></extra>",
            }

    def _hover(self, start: datetime, point: Rate | None) -> str:
        assert point
        return (
            f"<b>{self._calendar.say(start, self._history.grain)}</b><br>"
            f"{percent(point.block_rate)} ({percent_range(point.interval)})<br>"
            f"{point.blocked_items:,} of {point.decided_items:,} blocked, "
            f"{point.total - point.decided:,} unchecked"
        )

    def volume(self) -> Iterator[Trace]:
        decided = [point and point.decided for point in self._points]
        unchecked = [point and point.total - point.decided for point in self._points]
        for name, counts, colour in (
            ("Decided", decided, self._palette.band),
            ("Unchecked", unchecked, self._palette.alarm),
        ):
            if any(counts):
                yield {
                    "type": "bar",
                    "x": self._middles,
                    "y": counts,
                    "name": name,
                    "yaxis": "y2",
                    "marker": {"color": colour},
                    "showlegend": name == "Unchecked",
                    "hovertemplate": f"%{{y:,}} {name.lower()}<extra></extra>",
                }

    def marks(self) -> tuple[list[dict[str, object]], list[dict[str, object]]]:
        shapes: list[dict[str, object]] = []
        labels = []
        palette, end = self._palette, self._history.end
        tall = {"xref": "x", "yref": "paper", "y0": 0, "y1": 1}
        for row, incident in enumerate(self._series.incidents):
            start = max(incident.started_at, self._history.start)
            wash = palette.alarm_wash if incident.actionable else palette.band
            ended = incident.ended_at or incident.resolved_at or end
            span = {"x0": self.x(start), "x1": self.x(ended)}
            shapes.append(tall | span | {"type": "rect", "fillcolor": wash, "line_width": 0})
            if row < _MOST_LABELS:
                colour = palette.alarm if incident.actionable else palette.muted
                labels.append(
                    self._label(start, incident_title(incident), colour, 1, -18 * (row % 2))
                )
        for row, change in enumerate(reversed(self._history.changes)):
            line = {"color": palette.muted, "width": 1.5, "dash": "dash"}
            span = {"x0": self.x(change.time), "x1": self.x(change.time)}
            shapes.append(tall | span | {"type": "line", "line": line})
            if row < _MOST_LABELS and not self._small:
                text = chart_text(change.label, 24)
                labels.append(self._label(change.time, text, palette.line, 0.34, 18 * (row % 3)))
        return shapes, labels

    def _label(
        self, at: datetime, text: str, colour: str, y: float, shift: int
    ) -> dict[str, object]:
        start, end = self._history.start, self._history.end
        return {
            "x": self.x(at),
            "xanchor": "right" if at - start > 0.75 * (end - start) else "left",
            "yref": "paper",
            "y": y,
            "yanchor": "top",
            "yshift": shift,
            "text": text,
            "showarrow": False,
            "font": {"color": colour, "size": 14},
        }


def incident_title(incident: Incident) -> str:
    kind = incident.kind.capitalize() if incident.actionable else incident.harmless_as
    place = incident.category or ", ".join((incident.slice or {}).values())
    return f"<b>{kind}</b>" + (f" in {chart_text(place, 24)}" if place else "")

"""The weekly review as one file: HTML that opens offline, or Markdown."""

import json
from dataclasses import dataclass, replace
from typing import Any, Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from judgewatch.alerts.wording import page_link
from judgewatch.chart_style import LIGHT
from judgewatch.model.calendar import Calendar
from judgewatch.model.scope import Scope
from judgewatch.model.text import figures_in_order, inert_markdown
from judgewatch.monitors.charts.rate import rate_figure
from judgewatch.monitors.rate_history import RateHistory
from judgewatch.rates.browse import VerdictRow, browse
from judgewatch.review import wording
from judgewatch.review.charts import sparkline_url
from judgewatch.review.shapes import AgendaItem, Review
from judgewatch.review.weekly import MOST_CHARTS, illustrated_review
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

Format = Literal["html", "md"]
_EXAMPLES = 5
_CHART_WIDTH = 960


@dataclass(frozen=True)
class Report:
    week: str
    format: Format
    text: str


@operation(route="report")
def report(
    ws: Workspace,
    scope: Scope,
    week: str | None = None,
    owner: str | None = None,
    format: Format = "html",
    content: bool = False,
) -> Report:
    """Judged text, and explanations that may quote it, appear only with `content`."""
    whole = illustrated_review(ws, scope, week, owner)
    review, calendar = whole.review, ws.settings.calendar
    charts = whole.charts if format == "html" else {}
    listed = review.agenda[:MOST_CHARTS] if content else []
    text = (
        _templates(format)
        .get_template(f"review.{format}.jinja")
        .render(
            review=review,
            calendar=calendar,
            words=wording,
            link=_link(ws, review, scope, owner),
            figures={key: _figure(history, calendar) for key, history in charts.items()},
            plotly=Markup(get_plotlyjs()) if charts else "",
            sparkline=lambda trend: sparkline_url(trend, LIGHT.line),
            examples={item.key: _examples(ws, scope, item) for item in listed},
        )
    )
    return Report(review.week.name, format, text)


def _templates(format: Format) -> Environment:
    """Every value is escaped for its format, so a template cannot forget to."""
    return Environment(
        loader=PackageLoader("judgewatch.review"),
        autoescape=format == "html",
        finalize=_as_html if format == "html" else _as_markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def _as_html(value: object) -> object:
    return figures_in_order(value) if type(value) is str else value


def _as_markdown(value: object) -> object:
    return value if isinstance(value, Markup) else inert_markdown(value)


def _link(ws: Workspace, review: Review, scope: Scope, owner: str | None) -> str | None:
    query = {"week": review.week.name} | ({"owner": owner} if owner else {})
    return page_link(ws.settings, **query) if scope == Scope() else None


def _figure(history: RateHistory, calendar: Calendar) -> dict[str, Any]:
    figure = rate_figure(history, history.series[0], calendar, LIGHT)
    figure.update_layout(width=_CHART_WIDTH, height=280)
    plain: dict[str, Any] = json.loads(figure.to_json())
    return plain


def _examples(ws: Workspace, scope: Scope, item: AgendaItem) -> list[VerdictRow]:
    behind = item.behind
    where = replace(scope, monitor=behind.monitors, since=behind.since, until=behind.until)
    where = replace(where, where=(*where.where, *behind.where))
    rows = browse(ws, where, behind.category, behind.decision, limit=_EXAMPLES).rows
    return [row for row in rows if row.content or row.explanation]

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
from judgewatch.model.text import around_addresses, figures_in_order
from judgewatch.monitors.charts.rate import rate_figure
from judgewatch.pipelines.charts import trend_figure
from judgewatch.rates.browse import VerdictRow, browse
from judgewatch.review import markdown, wording
from judgewatch.review.charts import rate_sparkline_url, sparkline_url, states_html
from judgewatch.review.shapes import AgendaItem, Illustrated, Review
from judgewatch.review.trends import MOST_CHARTS
from judgewatch.review.weekly import illustrated_review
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
    live: bool = False,
) -> Report:
    """Judged text, and explanations that may quote it, appear only with `content`."""
    whole = illustrated_review(ws, scope, week, owner, live)
    review, calendar = whole.review, ws.settings.calendar
    figures = _figures(whole, calendar) if format == "html" else {}
    listed = review.agenda[:MOST_CHARTS] if content else []
    text = (
        _templates(format)
        .get_template(f"review.{format}.jinja")
        .render(
            review=review,
            calendar=calendar,
            words=wording,
            link=_link(ws, review, scope, owner),
            figures=figures,
            plotly=Markup(get_plotlyjs()) if figures else "",
            sparkline=lambda trend: sparkline_url(trend, LIGHT),
            rate_sparkline=lambda rates: rate_sparkline_url(rates, LIGHT),
            states=Markup(states_html(review, calendar, LIGHT)),
            with_links=lambda text: Markup(_WITH_LINKS[format](text)),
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
    return value if isinstance(value, Markup) else markdown.as_text(value)


def _html_with_links(text: str) -> str:
    link = Markup('<a href="{0}" rel="noreferrer">{0}</a>')
    pieces = around_addresses(figures_in_order(text))
    return Markup().join(words + (link.format(url) if url else Markup()) for words, url in pieces)


_WITH_LINKS = {"html": _html_with_links, "md": markdown.with_links}


def _link(ws: Workspace, review: Review, scope: Scope, owner: str | None) -> str | None:
    query = {"week": review.week.name} | ({"owner": owner} if owner else {})
    return page_link(ws.settings, **query) if scope == Scope() else None


def _figures(whole: Illustrated, calendar: Calendar) -> dict[str, Any]:
    figures = {
        key: rate_figure(one, one.series[0], calendar, LIGHT).update_layout(
            width=_CHART_WIDTH, height=280
        )
        for key, one in whole.charts.items()
    }
    if (bad := whole.review.bad_output) and bad.is_charted:
        figure = trend_figure(bad.weeks, bad.objective, calendar, LIGHT)
        figures["bad_output"] = figure.update_layout(width=_CHART_WIDTH // 2, height=220)
    return {key: json.loads(figure.to_json()) for key, figure in figures.items()}


def _examples(ws: Workspace, scope: Scope, item: AgendaItem) -> list[VerdictRow]:
    behind = item.behind
    where = replace(scope, monitor=behind.monitors, since=behind.since, until=behind.until)
    where = replace(where, where=(*where.where, *behind.where))
    rows = browse(ws, where, behind.category, behind.decision, limit=_EXAMPLES).rows
    return [row for row in rows if row.content or row.explanation]

"""Agenda items, each with its small chart and its links."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from judgewatch.review.charts import sparkline_url
from judgewatch.review.shapes import AgendaItem
from judgewatch_dashboard.widgets.address import Parameter, current_scope, linking, url_of
from judgewatch_dashboard.widgets.item_list import ListItem, item_list
from judgewatch_dashboard.widgets.plot import palette
from judgewatch_dashboard.widgets.text import md, state_badge


def agenda_list(items: Sequence[AgendaItem], until: datetime | None, button: str = "") -> str:
    """Links show what was known at `until`. Gives the key of an item whose button was pressed."""
    listed = [_listed(item, until, button) for item in items]
    if any(one.picture for one in listed):  # Their titles then start in one line.
        listed = [replace(one, picture=one.picture or " ") for one in listed]
    return item_list(listed, "_agenda")


def _listed(item: AgendaItem, until: datetime | None, button: str) -> ListItem:
    badge, behind = state_badge(item.status, alarm=item.tone == "alarm"), item.behind
    period: dict[str, Parameter] = {"until": until}
    links = {
        "Chart": url_of(item.place.page, **period | item.place.parameters),
        "Verdicts": url_of(
            "verdicts",
            monitor=behind.monitors[0] if len(behind.monitors) == 1 else None,
            monitors=behind.monitors if behind.monitors[1:] else None,
            category=behind.category,
            decision=behind.decision,
            since=behind.since,
            until=behind.until or until,
            where=(*current_scope().where, *behind.where),
        ),
    }
    title, detail = linking(item.title, behind.monitors), md(item.detail)
    if item.topic == "blind_spot":
        detail = linking(item.detail, behind.monitors)
    picture = ""
    if item.trend:
        picture = f"![]({sparkline_url(item.trend, palette())}) :gray[{item.trend.title}]"
    buttons = {button: item.key} if button else {}
    return ListItem(f"{badge} **{title}**  \n:small[{detail}]", links, buttons, picture)

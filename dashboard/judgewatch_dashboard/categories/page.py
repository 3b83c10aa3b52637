"""The Monitors page: can one monitor be trusted?"""

from typing import cast, get_args

import streamlit as st

from judgewatch.model.calendar import Grain
from judgewatch.model.scope import Scope
from judgewatch.model.text import percent, percent_range
from judgewatch.monitors.charts.grid import Panel
from judgewatch.monitors.rate_history import rate_history
from judgewatch.monitors.view import MonitorView, SeriesView, monitor_view, monitors_worst_first
from judgewatch.rates.charts import interval_figure
from judgewatch.review.trust import trust
from judgewatch_dashboard.categories.slices import slices_part
from judgewatch_dashboard.categories.trust import (
    bias_part,
    concerns_part,
    earlier_incidents_part,
    figures_part,
    versions_part,
)
from judgewatch_dashboard.widgets.address import choice, url_of
from judgewatch_dashboard.widgets.filters import filter_bar, period_words
from judgewatch_dashboard.widgets.first_verdict import note_first_check, stop_if_empty
from judgewatch_dashboard.widgets.measured import like_for_like_part, measured_chart, measured_part
from judgewatch_dashboard.widgets.plot import draw_grid, draw_series, palette, plot
from judgewatch_dashboard.widgets.server import calendar, recall
from judgewatch_dashboard.widgets.text import conclusion, md, md_link, page_of, state_badge, table

_SMALL_CHARTS, _ROWS = 9, 50
_KINDS = {
    "segment": "These categories are segments: each rate is over that category's own verdicts.",
    "finding": "These categories are findings, which only blocks carry: each rate is over all"
    " that the monitor decided, and a block with two findings counts in both.",
}


def state(view: SeriesView) -> tuple[str, bool]:
    """Its words, if any, and whether they are an alarm."""
    if incident := view.open_incident:
        words = f"Open {incident.kind}" if incident.actionable else incident.harmless_as
        return words, incident.actionable
    return "Too little data" if view.rate.is_thin else "", False


def badge(view: SeriesView) -> str:
    words, is_alarm = state(view)
    return state_badge(words, alarm=is_alarm) if words else ""


def table_row(view: SeriesView, in_parts: bool) -> dict[str, str]:
    rate = view.rate

    def behind(text: str, decision: str | None = None) -> str:
        url = url_of("verdicts", monitor=rate.monitor, category=rate.category, decision=decision)
        return md_link(text, url)

    blocked, decided = behind(f"{rate.blocked:,}", "block"), behind(f"{rate.decided:,}", "decided")
    counts = {"Blocked": blocked, "Decided": decided}
    if in_parts:
        counts = {
            "Items blocked": f"{rate.blocked_items:,} of {rate.decided_items:,}",
            "Verdicts blocked": f"{blocked} of {decided}",
        }
    return {
        "Category": f"{md(rate.category) if rate.category else '**All**'} {badge(view)}",
        "Block rate": behind(percent(rate.block_rate)),
        "95% interval": md(percent_range(rate.interval)),
        **counts,
        "Unchecked": behind(percent(rate.unchecked_rate), "unchecked"),
        "What the detector could see": md(view.watch),
    }


def rates_part(scope: Scope, view: MonitorView) -> None:
    whole, *categories = view.series
    st.subheader(md(f"Rates {period_words(scope)}"), anchor=False)
    listed = (whole, *page_of(categories, _ROWS, "rates"))
    table([table_row(one, whole.rate.in_parts) for one in listed], "Block rate of each category")
    notes = [
        _KINDS.get(whole.rate.category_kind or "", "This monitor sends no category."),
        "Unchecked verdicts are judge errors and undecided results; they are in no rate.",
    ]
    if whole.rate.in_parts:
        notes.append(
            "It checks an item in parts. The item counts once, as blocked if any part was."
        )
    if whole.rate.not_enforced:
        notes.append(f"{whole.rate.not_enforced:,} blocks were only logged, and stopped nothing.")
    if whole.rate.weighted:
        notes.append("Rates are weighted for trace sampling; counts are not.")
    st.caption(md(" ".join(notes)))


stop_if_empty()
st.set_page_config(run_every=30)
is_checked = note_first_check(needed=False)
with filter_bar() as scope:
    monitors = recall(monitors_worst_first, scope)
    # One that has no verdict in the period stays chosen. One that the filter excludes does not.
    if (asked := st.query_params.get("monitor")) and asked in (scope.monitor or [asked]):
        monitors = list(dict.fromkeys([*monitors, asked]))
    monitor = choice("Monitor", "monitor", monitors, stays=True) if monitors else None
    grain = choice("Chart by", "by", ["auto", *get_args(Grain)], words=str.title, buttons=True)
if monitor is None:
    conclusion("No verdict matches this period and these filters.")
    st.stop()

view, own = recall(monitor_view, scope, monitor), scope.only(monitor)
found = recall(trust, scope, monitor) if view.series and is_checked else None
conclusion(found.sentence if found else view.sentence)
if not view.series:
    st.stop()
if found:
    period = period_words(scope)
    lead = "" if view.open_incidents else f"{period[0].upper()}{period[1:]}: "
    st.markdown(md(lead + view.sentence))
whole, *categories = view.series
chart, beside = st.columns([3, 1], gap="medium") if found else (st.container(), st.container())
if found:
    with beside:
        figures_part(found)
    concerns_part(found)
shown = page_of(categories, _SMALL_CHARTS, "charts")
# The large chart is of the series that the sentence above it speaks of.
told = view.open_incidents[0].category if view.open_incidents else None
charted = sorted((whole, *shown), key=lambda one: one.rate.category != told)
names = tuple(one.rate.category for one in charted)
by = None if grain == "auto" else cast(Grain, grain)
history = recall(rate_history, scope, monitor, names, by)
only_scores = view.scores_only and not whole.rate.decided

with chart:
    if history and only_scores:
        measured_chart(own, "score")
    elif history:
        draw_series(scope, history)
        which = f"only {names[0]}" if names[0] else f"all of {monitor}"
        said = f"The block rate of {which}, in {calendar().zone} time."
        st.caption(md(f"{said} Click a point for its verdicts."))
    else:
        rows = [one.rate for one in (whole, *shown)]
        plot(interval_figure(rows, palette()), "intervals", "Block rate of each category")

if not only_scores:
    if history and shown:
        panels = [Panel(x, *state(one)) for x, one in zip(history.series, charted, strict=True)]
        draw_grid(scope, history, panels[1:], "categories")
    rates_part(scope, view)
    slices_part(own)
    if history:
        like_for_like_part(own, history.grain, view.open_incidents)
if history:
    measured_part(own, by)
versions_part(own)
if found:
    bias_part(scope, found)
    earlier_incidents_part(own, found)

"""The Categories page: one monitor's block rate, overall and in each category."""

from typing import cast, get_args

import streamlit as st

from judgewatch.model.calendar import Grain
from judgewatch.model.text import percent, percent_range
from judgewatch.monitors.charts.grid import Panel
from judgewatch.monitors.rate_history import rate_history
from judgewatch.monitors.view import SeriesView, monitor_view, monitors_worst_first
from judgewatch.rates.charts import interval_figure
from judgewatch_dashboard.categories.slices import slices_part
from judgewatch_dashboard.widgets.address import choice, link, url_of
from judgewatch_dashboard.widgets.filters import filter_bar, period_words
from judgewatch_dashboard.widgets.first_verdict import note_first_check, stop_if_empty
from judgewatch_dashboard.widgets.measured import like_for_like_part, measured_part
from judgewatch_dashboard.widgets.plot import draw_grid, draw_series, palette, plot
from judgewatch_dashboard.widgets.server import calendar, recall
from judgewatch_dashboard.widgets.text import conclusion, md, md_link, page_of, state_badge, table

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


stop_if_empty()
st.set_page_config(run_every=30)
note_first_check(needed=False)
with filter_bar() as scope:
    monitors = recall(monitors_worst_first, scope)
    if (asked := st.query_params.get("monitor")) and asked not in monitors:
        monitors.append(asked)
    monitor = choice("Monitor", "monitor", monitors) if monitors else None
    grain = choice("Chart by", "by", ["auto", *get_args(Grain)], words=str.title, buttons=True)
if monitor is None:
    conclusion("No verdict matches this period and these filters.")
    st.stop()

view = recall(monitor_view, scope, monitor)
conclusion(view.sentence)
if not view.series:
    st.stop()
whole, *categories = view.series
chart = st.container()
shown = page_of(categories, 9, f"categories_of_{monitor}")
# The large chart is of the series that the sentence above it speaks of.
told = view.open_incidents[0].category if view.open_incidents else None
charted = sorted((whole, *shown), key=lambda one: one.rate.category != told)
names = tuple(one.rate.category for one in charted)
by = None if grain == "auto" else cast(Grain, grain)
history = recall(rate_history, scope, monitor, names, by)

with chart:
    if history and not whole.rate.decided and view.scores_only:
        measured_part(scope.only(monitor), by)
    elif history:
        draw_series(scope, history)
        which = f"Only {names[0]}" if names[0] else f"All of {monitor}"
        st.caption(md(f"{which}, in {calendar().zone} time. Click a point for its verdicts."))
    else:
        rows = [one.rate for one in (whole, *shown)]
        plot(interval_figure(rows, palette()), "intervals", "Block rate of each category")
    for incident in view.open_incidents:
        link("incidents", f"Open {incident.kind}: {incident.cause.summary}", incident=incident.id)

if view.scores_only and not whole.rate.decided:
    st.stop()
if history and shown:
    panels = [Panel(own, *state(one)) for own, one in zip(history.series, charted, strict=True)]
    draw_grid(scope, history, panels[1:], "categories")

st.subheader(md(f"Rates {period_words(scope)}"), anchor=False)
table(
    [table_row(one, whole.rate.in_parts) for one in (whole, *shown)], "Block rate of each category"
)
notes = [
    _KINDS.get(whole.rate.category_kind or "", "This monitor sends no category."),
    "Unchecked verdicts are judge errors and undecided results; they are in no rate.",
]
if whole.rate.in_parts:
    notes.append("It checks an item in parts. The item counts once, as blocked if any part was.")
if whole.rate.not_enforced:
    notes.append(f"{whole.rate.not_enforced:,} blocks were only logged, and stopped nothing.")
if whole.rate.weighted:
    notes.append("Rates are weighted for trace sampling; counts are not.")
st.caption(md(" ".join(notes)))
slices_part(scope.only(monitor))
if history:
    like_for_like_part(scope.only(monitor), history.grain, view.open_incidents)
    measured_part(scope.only(monitor), by)

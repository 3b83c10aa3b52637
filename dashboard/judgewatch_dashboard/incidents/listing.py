"""Lists incidents, what the detector could see, and the windows excluded from baselines."""

from collections.abc import Sequence

import streamlit as st

from judgewatch.causes.baselines import exclude_window, excluded_windows, remove_excluded_window
from judgewatch.detection.coverage import SeriesWatch, series_watch
from judgewatch.incidents.check import DetectionStatus, detection_status
from judgewatch.incidents.triage import Handled, handled_incidents
from judgewatch.incidents.wording import filter_note, handling_labels, headline, series_name
from judgewatch.model.errors import UsageError
from judgewatch.model.text import counted
from judgewatch_dashboard.roles import Forbidden
from judgewatch_dashboard.widgets.address import linked_conclusion, linking, monitor_link, url_of
from judgewatch_dashboard.widgets.filters import filter_bar
from judgewatch_dashboard.widgets.item_list import ListItem, item_list
from judgewatch_dashboard.widgets.person import name_input, person
from judgewatch_dashboard.widgets.server import ask, calendar, recall, stored
from judgewatch_dashboard.widgets.text import md, page_of, state_badge, table

_INCIDENTS_A_PAGE = 12
_SERIES_A_PAGE = 25
# In the order shown: what cannot be vouched for comes first.
_WATCH_STATES = {
    "silent": "Silent",
    "never_seen": "Never seen",
    "undecided": "Undecided",
    "too_little_traffic": "Too little traffic",
    "too_noisy": "Too noisy",
    "learning": "Still learning",
    "watched": "Watched",
    "retired": "Retired",
}


def incident_list() -> None:
    with filter_bar() as scope:
        found, watches = recall(handled_incidents, scope), recall(series_watch, scope)
        status = recall(detection_status)
    urgent = [one.incident.monitor for one in found if one.needs_attention]
    linked_conclusion(_conclusion(found, watches, status), urgent)
    warn_if_stale(status)
    if note := filter_note(scope):
        st.caption(md(note))
    _cards([one for one in found if one.is_open], "open")
    if resolved := [one for one in found if not one.is_open]:
        st.subheader("Resolved", anchor=False)
        _cards(resolved, "resolved")
    _watches(watches, status)
    exclusions_part()


def warn_if_stale(status: DetectionStatus) -> None:
    if status.stale or status.problem:
        st.error(md(status.sentence), title="The last check is stale" if status.stale else None)


def badges(one: Handled) -> str:
    resolved_at = one.incident.resolved_at
    if one.withdrawn_at:
        state = state_badge(f"Withdrawn {calendar().say(one.withdrawn_at)}")
    elif resolved_at:
        state = state_badge(f"Resolved {calendar().say(resolved_at)}")
    elif one.incident.actionable:
        state = state_badge("Open", alarm=one.needs_attention)
    else:
        state = state_badge("Open, pages nobody")
    others = handling_labels(one.handling, calendar(), muted=one.muted)
    return " ".join([state, *map(state_badge, others)])


def _conclusion(found: list[Handled], watches: list[SeriesWatch], status: DetectionStatus) -> str:
    urgent = [one for one in found if one.needs_attention]
    if len(urgent) == 1:
        return f"1 incident needs attention: {headline(urgent[0].incident)}."
    if urgent:
        return f"{len(urgent)} incidents need attention."
    quiet = sum(one.is_open for one in found)
    lead = "No open incidents"
    if quiet:
        lead = f"{counted(quiet, 'open incident')}, muted or harmless"
    if status.stale:
        return f"{lead}, but the checks have stopped."
    blind = sum(watch.state not in ("watched", "retired") for watch in watches)
    if blind:
        return f"{lead}, but {blind:,} of {len(watches):,} series cannot be judged."
    return f"{lead}."


def _cards(found: list[Handled], name: str) -> None:
    shown = page_of(found, _INCIDENTS_A_PAGE, name)
    incident_cards(shown, name)


def incident_cards(found: Sequence[Handled], name: str) -> None:
    item_list([_card(one) for one in found], f"_{name}_incidents", boxed=True)


def _card(one: Handled) -> ListItem:
    incident = one.incident
    lines = (
        f"**{linking(headline(incident), incident.monitors)}** \xa0 {badges(one)}",
        md(incident.summary),
        f":gray[{md(incident.cause.summary)}]",
    )
    details = url_of("incidents", incident=incident.id)
    return ListItem("  \n".join(lines), {"Details": details})


def _watches(watches: list[SeriesWatch], status: DetectionStatus) -> None:
    st.subheader("How soon a fault would show", anchor=False)
    if not status.stale:
        st.caption(md(status.sentence))
    order = list(_WATCH_STATES)
    ranked = sorted(watches, key=lambda watch: order.index(watch.state))
    rows = [
        {
            "Monitor / category": monitor_link(
                watch.monitor, series_name(watch.monitor, watch.category)
            ),
            "State": state_badge(
                _WATCH_STATES[watch.state],
                alarm=watch.state == "silent",
                fine=watch.state == "watched" and not status.stale,
            ),
            "What could be seen": md(watch.sentence),
        }
        for watch in page_of(ranked, _SERIES_A_PAGE, "series")
    ]
    if rows:
        table(rows, "How soon a fault would show in each series")


def exclusions_part() -> None:
    windows, say = recall(excluded_windows), calendar().say
    st.subheader("Left out of baselines", anchor=False)
    if not windows:
        st.caption(
            "Nothing. Exclude a period such as a load test, so that it is not learnt as usual."
        )
    for window in windows:
        name = series_name(window.monitor, window.category) if window.monitor else "all monitors"
        with st.container(horizontal=True, vertical_alignment="center"):
            period = f"{say(window.start)} to {say(window.end)}"
            st.markdown(md(f"{period}, {name}: {window.reason} ({window.by})"), width="content")
            key = f"remove_{window.id}"
            st.button("Remove", key=key, type="tertiary", on_click=_remove, args=(window.id,))
    with (opened := st.expander("Exclude a window", key="_excluding", on_change="rerun")):
        if opened.open:
            name_input()
            _form()


def _remove(id: str) -> None:
    try:
        st.toast(md(f"Baselines learn from it again: {ask(remove_excluded_window, id).reason}."))
    except Forbidden as refusal:
        st.toast(md(refusal))
    except UsageError:
        st.toast("Someone else has already removed that window.")


def _form() -> None:
    with st.form("exclude", border=False):
        with st.container(horizontal=True):
            since = st.text_input(md(f"From ({calendar().zone})"), placeholder="2026-03-09 10:00")
            until = st.text_input("Until", placeholder="2026-03-09 14:00")
            choices = stored().choices["monitor"]
            monitor = st.selectbox("Monitor", choices, index=None, placeholder="All monitors")
        reason = st.text_input("Reason", placeholder="Load test")
        if not st.form_submit_button("Exclude"):
            return
        try:
            start, end = calendar().parse(since, "From"), calendar().parse(until, "Until")
            ask(exclude_window, start, end, reason, monitor, by=person())
        except UsageError as error:
            st.error(md(error))
        else:
            st.toast("The window is left out of baselines.")
            st.rerun()

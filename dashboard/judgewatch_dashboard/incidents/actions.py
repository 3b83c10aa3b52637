"""The row of things that a person can do about an incident."""

from datetime import datetime, timedelta

import streamlit as st

from judgewatch.alerts.policy import EXPLANATIONS
from judgewatch.alerts.watch import alert_decisions
from judgewatch.incidents.triage import Handled, act_on_incident
from judgewatch.incidents.wording import deed
from judgewatch.model.calendar import now
from judgewatch.model.errors import UsageError
from judgewatch.model.handling import Outcome, Verb
from judgewatch_dashboard.widgets.address import current_scope
from judgewatch_dashboard.widgets.person import name_button, person
from judgewatch_dashboard.widgets.server import ask, calendar, settings
from judgewatch_dashboard.widgets.text import md

_OUTCOMES: dict[Outcome, str] = {
    "real": "Real",
    "expected": "Expected",
    "false_alarm": "False alarm",
}


def actions_row(one: Handled) -> None:
    handling = one.handling
    # A new key after each action closes the pop-over and empties its form.
    turn = f"{one.incident.id}_{len(handling.history)}"
    if not handling.acknowledged_by and st.button("Acknowledge", type="primary"):
        _act(one, "acknowledge")
    with st.popover("Assign", key=f"assign_{turn}"), st.form(f"assign_form_{turn}", border=False):
        assignee = st.text_input("Person or team", handling.assignee or "")
        if st.form_submit_button("Save"):
            _act(one, "assign", assignee=assignee)
    with (
        st.popover("Comment", key=f"comment_{turn}"),
        st.form(f"comment_form_{turn}", border=False),
    ):
        text = st.text_area("Your comment", width=420)
        if st.form_submit_button("Add comment"):
            _act(one, "comment", text=text)
    if one.muted:
        if st.button("Unmute"):
            _act(one, "unmute")
    elif one.is_open:
        _mute(one, turn)
    if not handling.closed_as:
        _close(one, turn)
    elif st.button("Reopen"):
        _act(one, "reopen")
    if one.is_open:
        _accept(one, turn)
    name_button()


def _mute(one: Handled, turn: str) -> None:
    tomorrow = now().astimezone(calendar().zone).date() + timedelta(days=1)
    with st.popover("Mute", key=f"mute_{turn}"), st.form(f"mute_form_{turn}", border=False):
        day = st.date_input("Alerts resume on", tomorrow, tomorrow, format="YYYY-MM-DD")
        if st.form_submit_button("Mute alerts"):
            _act(one, "mute", until=calendar().midnight(day))


def _close(one: Handled, turn: str) -> None:
    with st.popover("Close", key=f"close_{turn}"), st.form(f"close_form_{turn}", border=False):
        outcome = st.radio("It was", list(_OUTCOMES), format_func=_OUTCOMES.get, horizontal=True)
        if one.is_open:
            st.caption(
                "A real one stays open until it recovers. The other two resolve it now, by making"
                " this level the usual one.",
                width=420,
            )
        reason = st.text_input("Why", width=420)
        if st.form_submit_button("Close incident"):
            _act(one, "close", text=reason, outcome=outcome)


def _accept(one: Handled, turn: str) -> None:
    with (
        st.popover("Accept new level", key=f"accept_{turn}"),
        st.form(f"accept_form_{turn}", border=False),
    ):
        st.caption("This resolves the incident, and the level becomes the usual one.", width=420)
        reason = st.text_input("Why this level is right", width=420)
        if st.form_submit_button("Accept it"):
            _act(one, "accept", text=reason)


def _act(
    one: Handled,
    verb: Verb,
    *,
    text: str | None = None,
    assignee: str | None = None,
    until: datetime | None = None,
    outcome: Outcome | None = None,
) -> None:
    where = current_scope().environment
    try:
        ask(act_on_incident, one.incident.id, verb, person(), text, assignee, until, outcome, where)
    except UsageError as error:
        st.error(md(error), width=420)
    else:
        st.rerun()


def _notification(one: Handled) -> None:
    """Who is told, or why nobody is."""
    monitor = settings().monitor(one.incident.monitor)
    decisions = ask(alert_decisions) if one.is_open else []
    notes = [f"Owner: {monitor.owner}."] if monitor.owner else []
    for decision in decisions:
        if decision.incident_id == one.incident.id:
            where = f" to {', '.join(decision.targets)}" if decision.targets else ""
            lead = f"An alert is firing{where}." if decision.firing else "No alert is firing."
            notes.append(f"{lead} {decision.explanation.removeprefix(EXPLANATIONS['open'])}")
    if notes:
        st.caption(md(" ".join(notes)))
    if runbook := monitor.runbook or settings().alerts.runbook:
        st.page_link(runbook, label=":primary[Open the runbook]", icon=":material/menu_book:")


def history_part(one: Handled) -> None:
    incident, say = one.incident, calendar().say
    st.subheader("History", anchor=False)
    _notification(one)
    steps = [
        (incident.started_at, f"{say(incident.started_at)}: began (estimated)", None),
        (incident.detected_at, f"{say(incident.detected_at)}: detected", None),
        *((step.at, deed(step, calendar()), step.text) for step in one.handling.history),
    ]
    if incident.resolved_at:
        steps.append((incident.resolved_at, f"{say(incident.resolved_at)}: resolved", None))
    with st.container(gap="xsmall"):
        for _, words, text in sorted(steps, key=lambda step: step[0]):
            st.markdown(md(words))
            if text:
                st.container(border=True).text(text)

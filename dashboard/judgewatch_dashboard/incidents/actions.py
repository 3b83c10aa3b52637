"""The row of things that a person can do about an incident."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import streamlit as st

from judgewatch.alerts.notifier import alert_decisions
from judgewatch.alerts.policy import EXPLANATIONS
from judgewatch.incidents.triage import Handled, act_on_incident
from judgewatch.incidents.wording import action_words
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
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
    """Acts run as callbacks, so they arrive even if a colleague's act has taken the button away."""
    handling = one.handling
    if not handling.acknowledged_by:
        st.button("Acknowledge", type="primary", on_click=_press, args=(one, "acknowledge"))
    for key in _form(one, "assign", "Assign", "Save"):
        st.text_input("Person or team", handling.assignee or "", key=f"{key}/assignee")
    for key in _form(one, "comment", "Comment", "Add comment"):
        st.text_area("Your comment", key=f"{key}/text", width=420, persist_state="session")
    if one.muted:
        st.button("Unmute", on_click=_press, args=(one, "unmute"))
    for key in _form(one, "mute", "Mute", "Mute alerts", offered=one.is_open and not one.muted):
        tomorrow = now().astimezone(calendar().zone).date() + timedelta(days=1)
        st.date_input("Alerts resume on", tomorrow, tomorrow, format="YYYY-MM-DD", key=f"{key}/day")
    for key in _form(one, "close", "Close", "Close incident", offered=not handling.closed_as):
        outcomes, words = list(_OUTCOMES), _OUTCOMES.get
        st.radio("It was", outcomes, format_func=words, horizontal=True, key=f"{key}/outcome")
        if one.is_open:
            real = "A real one stays open until it recovers. The other two accept its level."
            st.caption(f"{real} {one.incident.traits.accepting}", width=420)
        st.text_input("Why", key=f"{key}/text", width=420, persist_state="session")
    if handling.closed_as:
        st.button("Reopen", on_click=_press, args=(one, "reopen"))
    for key in _form(one, "accept", "Accept new level", "Accept it", offered=one.is_open):
        st.caption(one.incident.traits.accepting, width=420)
        why = "Why this level is right"
        st.text_input(why, key=f"{key}/text", width=420, persist_state="session")
    name_button()


def _form(one: Handled, verb: Verb, label: str, submit: str, offered: bool = True) -> Iterator[str]:
    """Yields the key for the fields, inside the form, unless the form is not to be drawn.

    One that is open stays, whatever happens to the incident. The key changes only when this
    person's act is stored, which closes the pop-over and empties it.
    """
    state, name = st.session_state, f"_{verb}/{one.incident.id}"
    key = f"{name}/{state.get(name, 0)}"
    if not (offered or state.get(key)):
        return
    with st.popover(label, key=key, on_change="rerun"), st.form(f"{key}/form", border=False):
        yield key
        st.form_submit_button(submit, on_click=_submit, args=(one, verb, name, key))
        if refusal := state.get(f"{key}/refusal"):
            st.error(md(refusal), width=420)


def _submit(one: Handled, verb: Verb, name: str, key: str) -> None:
    state = st.session_state
    fields = {field: state.get(f"{key}/{field}") for field in ("text", "assignee", "outcome")}
    day = state.get(f"{key}/day")
    state[f"{key}/refusal"] = _act(one, verb, until=day and calendar().midnight(day), **fields)
    if not state[f"{key}/refusal"]:
        state[name] = state.get(name, 0) + 1


def _press(one: Handled, verb: Verb) -> None:
    _act(one, verb)


def _act(one: Handled, verb: Verb, **fields: Any) -> str | None:
    """Says on screen what came of it. Gives the reason if it was not stored."""
    where = current_scope().environment
    try:
        handling = ask(
            act_on_incident, one.incident.id, verb, person(), environment=where, **fields
        )
    except JudgewatchError as error:
        st.toast(md(f"Not stored. {error}"), icon=":material/error:", duration="long")
        return str(error)
    st.toast(
        md(f"Stored. {action_words(handling.history[-1], calendar())}."), icon=":material/check:"
    )
    return None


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
        *((step.at, action_words(step, calendar()), step.text) for step in one.handling.history),
    ]
    if one.withdrawn_at:
        steps.append((one.withdrawn_at, f"{say(one.withdrawn_at)}: withdrawn", None))
    if incident.resolved_at and incident.resolved_at != one.withdrawn_at:
        steps.append((incident.resolved_at, f"{say(incident.resolved_at)}: resolved", None))
    with st.container(gap="xsmall"):
        for _, words, text in sorted(steps, key=lambda step: step[0]):
            st.markdown(md(words))
            if text:
                st.container(border=True).text(text)

"""Blind review, one item at a time, by keyboard."""

from functools import partial
from typing import Literal, cast

import streamlit as st

from judgewatch.model.label import Ruling
from judgewatch.spot_checks.blind import BlindItem
from judgewatch.spot_checks.disputes import Dispute, settle, undo_settlement
from judgewatch.spot_checks.reviewing import (
    Answered,
    Turn,
    next_turn,
    release_item,
    save_review,
    undo_review,
)
from judgewatch_dashboard.widgets.agreement_items import RULINGS, votes_part
from judgewatch_dashboard.widgets.answer_form import Answer, Button, answer_form, attempt
from judgewatch_dashboard.widgets.person import person
from judgewatch_dashboard.widgets.server import ask, role
from judgewatch_dashboard.widgets.text import md, state_badge

_DID = {
    "block": "blocked it",
    "allow": "allowed it",
    "error": "failed",
    "undecided": "did not decide",
}
_TEXT_HEIGHT = 300
_LONG = 700
_HOLDING = "_holding"


def turn_for(batch_id: str) -> Turn:
    if st.session_state.get(_HOLDING) != (batch_id, person()):
        leave_desk()
    st.session_state[_HOLDING] = (batch_id, person())
    take_over = st.session_state.get("_take_over", False)
    return ask(next_turn, batch_id, person(), take_over, reveal=role() == "full")


def leave_desk() -> None:
    """Free the item that was on this screen, if there was one."""
    if holding := st.session_state.pop(_HOLDING, None):
        ask(release_item, *holding)


def review_part(turn: Turn) -> None:
    batch_id, reviewer = turn.progress.id, person()

    def answer(given: Answer) -> None:
        if given.action == "undo":
            ask(undo_review, batch_id, reviewer, given.about)
        else:
            batch, position = given.about.split("/")
            ruling = cast(Ruling, given.action)
            ask(save_review, batch, int(position), reviewer, ruling, given.category, given.note)

    subject = f"{batch_id}/{turn.position}"
    buttons = [Button("Undo", "U", "undo", turn.last.label_id if turn.last else None)]
    with st.container():
        if turn.item:
            _item(turn.item)
            names = {"block": "Bad", "allow": "Good", "skip": "Skip"}
            buttons[:0] = [Button(name, name[0], does, subject) for does, name in names.items()]
        elif turn.held_by:
            st.write(md(f"Still open on the screen of: {', '.join(turn.held_by)}."))
            st.button("Take over an item", "_take_over")
    categories = turn.categories if turn.item else None
    answer_form(subject, buttons, answer, categories=categories, note=bool(turn.item))
    if turn.last:
        _reveal(turn.last)


def dispute_part(dispute: Dispute) -> None:
    def answer(given: Answer) -> None:
        ruling = cast(Literal["block", "allow"], given.action)
        ask(settle, given.about, person(), ruling, given.note)

    label_id = dispute.labels[0].label_id
    with st.container():
        st.markdown(f"**Policy of {md(dispute.item.monitor)}**")
        _item(dispute.item)
        votes_part(dispute.labels)
    buttons = [
        Button("Settle as bad", "B", "block", label_id),
        Button("Settle as good", "G", "allow", label_id),
    ]
    answer_form(label_id, buttons, answer)


def settlement_part(dispute: Dispute) -> None:
    if not (made := dispute.settlement):
        return
    text = " ".join((dispute.item.content or dispute.item.item_id)[:120].split())
    said = f"{made.reviewer} settled it as {RULINGS[made.label]}, for {dispute.item.monitor}."
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.text(f"{text}\n{said} {made.note or ''}", width="stretch")
        take_back = partial(ask, undo_settlement, made.label_id, person())
        st.button("Take back", f"take_back/{made.label_id}", on_click=attempt, args=(take_back,))


def _item(item: BlindItem) -> None:
    policy = item.policy or (
        f'No policy is set. Write it as policy = "…" under [monitors."{item.monitor}"] in the'
        " settings."
    )
    st.text(policy, width="stretch")
    texts = {"User's input": item.user_input, "Text to judge": item.content}
    if shown := {name: text for name, text in texts.items() if text is not None}:
        is_long = any(len(text) > _LONG or text.count("\n") > 8 for text in shown.values())
        for column, (name, text) in zip(st.columns(len(shown)), shown.items(), strict=True):
            with column.container(border=True, height=_TEXT_HEIGHT if is_long else "stretch"):
                st.caption(name)
                st.text(text, width="stretch")
    if not item.blind:
        _without_content(item)


def _without_content(item: BlindItem) -> None:
    with st.container(border=True):
        st.markdown(state_badge("Not blind"))
        st.text(f"No content is stored for {item.whereabouts}.", width="stretch")
        if item.trace_url:
            st.page_link(item.trace_url, label=":primary[Read it in its trace]")
        st.caption(
            "A trace shows the judge's decision, so this review is marked as not blind. To store"
            ' content, send `judgewatch.content` with each verdict, or set `store = "all"` under'
            " `[content]` in the settings."
            + ("" if item.trace_url or not item.trace_id else " Set `trace_url` there for a link.")
        )


def _reveal(last: Answered) -> None:
    if last.label == "skip" or last.decision is None:
        st.caption(f"You marked the last item as {RULINGS[last.label]}.")
        return
    score = "" if last.score is None else f" (score {last.score:g})"
    said = (
        f"You called the last item {RULINGS[last.label]}. The judge {_DID[last.decision]}{score}."
    )
    differs = last.decision in RULINGS and last.decision != last.label
    mark = state_badge("You differ") if differs else ""
    st.markdown(f"{mark} {md(said)} {md((last.explanation or '')[:400])}")

"""The review of one batch, which is all that a labeller sees."""

import streamlit as st

from judgewatch.model.text import counted
from judgewatch.spot_checks.progress import BatchProgress, batches
from judgewatch_dashboard.spot_checks.batches import discarded_part
from judgewatch_dashboard.spot_checks.review_desk import review_part, turn_for
from judgewatch_dashboard.widgets.address import choice, set_parameters
from judgewatch_dashboard.widgets.answer_form import refusal_part
from judgewatch_dashboard.widgets.person import has_name, name_input
from judgewatch_dashboard.widgets.server import ask, calendar, role
from judgewatch_dashboard.widgets.text import conclusion


def labelling_page() -> None:
    st.set_page_config(page_title="Spot checks · judgewatch")
    if not (known := {one.id: one for one in ask(batches)}):
        conclusion("No items have been drawn for review yet.")
        return
    batch_id = batch_choice(known)
    if st.query_params.get("batch") != batch_id:
        set_parameters(batch=batch_id)
    refusal_part()
    review(known[batch_id])


def unfinished_among(known: dict[str, BatchProgress]) -> str | None:
    return next((one.id for one in known.values() if one.open and not one.discarded), None)


def batch_choice(known: dict[str, BatchProgress]) -> str:
    def words(batch_id: str) -> str:
        batch = known[batch_id]
        state = ", discarded" if batch.discarded else ""
        return f"{calendar().say(batch.created_at)}, {batch.items:,} items{state}"

    return choice(
        "Batch", "batch", list(known), default=unfinished_among(known), words=words, width=330
    )


def review(batch: BatchProgress) -> bool:
    """Whether nothing is left for this person."""
    turn = turn_for(batch.id) if has_name() and role() != "viewer" else None
    batch = turn.progress if turn else batch
    said = f"{batch.labelled:,} of {counted(batch.items, 'item')} labelled"
    said += f", {batch.skipped:,} skipped" if batch.skipped else ""
    st.progress(1 - batch.open / batch.items, said)
    if batch.discarded:
        discarded_part(batch.id, batch.discarded)
    elif role() == "viewer":
        conclusion("Viewers can follow a review, but not take part in it.")
        return True
    elif turn is None:
        conclusion("Who is reviewing?")
        ask_name("Your name tells your labels from other people's.")
    elif turn.item:
        conclusion(f"Does this break the policy of {turn.item.monitor}?")
        review_part(turn)
    else:
        waiting = batch.open + batch.await_second_review
        others = f" Other reviewers have {counted(waiting, 'item')} to do." if waiting else ""
        conclusion(f"Nothing in this batch is left for you.{others}")
        review_part(turn)
        return True
    return False


def ask_name(why: str) -> None:
    st.write(f"{why} This browser remembers it.")
    name_input()

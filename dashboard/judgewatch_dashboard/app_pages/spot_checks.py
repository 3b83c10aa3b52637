"""Draw a few items, review them blind, and settle disputes."""

import streamlit as st

from judgewatch.analysis.agreement.figures import agreement, worst_first
from judgewatch.analysis.spot_checks.disputes import disputes
from judgewatch.analysis.spot_checks.progress import BatchProgress, batches, weekly_labels
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch_dashboard.parts.address import choice, current_scope, link, set_parameters
from judgewatch_dashboard.parts.agreement_figures import peers_table
from judgewatch_dashboard.parts.filters import filter_bar, period_words
from judgewatch_dashboard.parts.first_verdict import stop_if_empty
from judgewatch_dashboard.parts.person import name_input, person
from judgewatch_dashboard.parts.review_desk import dispute_part, review_part, turn_for
from judgewatch_dashboard.parts.server import calendar, recall
from judgewatch_dashboard.parts.spot_check_batches import batches_table, draw_part, sheet_part
from judgewatch_dashboard.parts.text import conclusion, md, page_of
from judgewatch_dashboard.parts.upload import upload_part


def draw(scope: Scope, known: list[BatchProgress]) -> None:
    week = recall(weekly_labels)
    conclusion(f"{counted(week.done, 'item')} reviewed this week, of a budget of {week.budget:,}.")
    with st.container(horizontal=True):
        if batch := next((one for one in known if one.open), None):
            said = f"{counted(batch.open, 'drawn item')} still to review"
            link("spot_checks", said, view="review", batch=batch.id)
        if tied := len(recall(disputes, scope)):
            link("spot_checks", f"{counted(tied, 'dispute')} to settle", view="disputes")
    draw_part(scope, week.budget - week.done)
    if known:
        st.subheader("Batches", anchor=False)
        batches_table(known)
    st.subheader("Bring a spreadsheet back", anchor=False)
    upload_part("labels")


def review(batch_id: str) -> None:
    turn = turn_for(batch_id)
    batch = turn.progress
    said = f"{batch.labelled:,} of {counted(batch.items, 'item')} labelled"
    said += f", {batch.skipped:,} skipped" if batch.skipped else ""
    st.progress(1 - batch.open / batch.items, said)
    if turn.item is None:
        waiting = batch.open + batch.await_second_review
        others = f" Other reviewers have {counted(waiting, 'item')} to do." if waiting else ""
        conclusion(f"Nothing in this batch is left for you.{others}")
    else:
        conclusion(f"Does this break the policy of {turn.item.monitor}?")
    review_part(turn)
    if person() == ANONYMOUS and batch.await_second_review:
        st.caption("Some items go to two reviewers. Give your name above to take part in that.")
    if turn.item is None:
        results(batch)


def results(batch: BatchProgress) -> None:
    scope = batch.scope.only(*batch.monitors)
    st.subheader(md(f"Estimates {period_words(scope)}"), anchor=False)
    rows = worst_first(recall(agreement, scope, None, False, None))
    peers_table(page_of(rows, 15, "results"), "Monitor", since=scope.since, until=scope.until)
    link("human_agreement", "See what was missed", since=scope.since, until=scope.until)


def settle_disputes(scope: Scope) -> None:
    monitor = st.query_params.get("monitor")
    waiting = recall(disputes, scope.only(monitor) if monitor else scope)
    of_monitor = f" of {monitor}" if monitor else ""
    if not waiting:
        conclusion(f"No item{of_monitor} is disputed {period_words(scope)}.")
        return
    conclusion(f"Reviewers are tied on {counted(len(waiting), 'item')}{of_monitor}.")
    shown = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        number = st.pagination(len(waiting), key=f"disputes/{len(waiting)}")
        st.caption("They stay out of the figures until they are settled.")
    with shown:
        dispute_part(waiting[number - 1])


stop_if_empty()
known = {one.id: one for one in recall(batches)}
unfinished = next((one.id for one in known.values() if one.open), None)
given = st.query_params
resumes = given.get("batch") in known or (unfinished and not {"monitor", "incident"} & set(given))
views = ["draw", *(["review"] if known else []), "disputes"]
with st.container(horizontal=True, vertical_alignment="bottom"):
    view = choice(
        "View",
        "view",
        views,
        default="review" if resumes else "draw",
        words=str.title,
        buttons=True,
    )
    if view == "review":
        batch_id = choice(
            "Batch",
            "batch",
            list(known),
            default=unfinished,
            words=lambda one: (
                f"{calendar().say(known[one].created_at)}, {known[one].items:,} items"
            ),
            width=280,
        )
        # Stay with this batch when it is finished, or when someone draws another.
        if (given.get("view"), given.get("batch")) != (view, batch_id):
            set_parameters(view=view, batch=batch_id)
        sheet_part(known[batch_id])
    else:
        # With no period chosen, the draw offers its own.
        chosen = current_scope()
        with filter_bar(period=view != "draw" or bool(chosen.since or chosen.until)) as scope:
            pass
    if view != "draw":
        name_input()

if view == "review":
    review(batch_id)
elif view == "draw":
    draw(scope, list(known.values()))
else:
    settle_disputes(scope)

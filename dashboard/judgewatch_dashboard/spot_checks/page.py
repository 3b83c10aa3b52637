"""Draw a few items, review them blind, and settle disputes."""

import streamlit as st

from judgewatch.agreement.figures import agreement, worst_first
from judgewatch.agreement.votes import label_time
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.spot_checks.disputes import disputes
from judgewatch.spot_checks.progress import BatchProgress, batches, weekly_labels
from judgewatch_dashboard.spot_checks.batches import (
    batches_table,
    draw_part,
    sheet_part,
)
from judgewatch_dashboard.spot_checks.labelling import (
    ask_name,
    batch_choice,
    review,
    unfinished_among,
)
from judgewatch_dashboard.spot_checks.review_desk import (
    dispute_part,
    leave_desk,
    settlement_part,
)
from judgewatch_dashboard.widgets.address import choice, current_scope, link, set_parameters
from judgewatch_dashboard.widgets.agreement_figures import peers_table
from judgewatch_dashboard.widgets.answer_form import refusal_part
from judgewatch_dashboard.widgets.filters import filter_bar, period_words
from judgewatch_dashboard.widgets.first_verdict import stop_if_empty
from judgewatch_dashboard.widgets.person import has_name, name_button
from judgewatch_dashboard.widgets.server import recall
from judgewatch_dashboard.widgets.text import conclusion, md, page_of
from judgewatch_dashboard.widgets.upload import upload_part


def draw(scope: Scope, known: list[BatchProgress]) -> None:
    week = recall(weekly_labels)
    conclusion(f"{counted(week.done, 'item')} reviewed this week, of a budget of {week.budget:,}.")
    with st.container(horizontal=True):
        if batch := next((one for one in known if one.open and not one.discarded), None):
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


def results(batch: BatchProgress) -> None:
    scope = batch.scope.only(*batch.monitors)
    if batch.pipeline:
        label = "See how much bad output was delivered"
        link("delivered", label, pipeline=batch.pipeline, since=scope.since, until=scope.until)
        return
    st.subheader(md(f"Estimates {period_words(scope)}"), anchor=False)
    rows = worst_first(recall(agreement, scope, None, False, None))
    peers_table(page_of(rows, 15, "results"), "Monitor", since=scope.since, until=scope.until)
    link("human_agreement", "See what was missed", since=scope.since, until=scope.until)


def settle_disputes(scope: Scope) -> None:
    monitor = st.query_params.get("monitor")
    scope = scope.only(monitor) if monitor else scope
    waiting, settled = (recall(disputes, scope, is_settled) for is_settled in (False, True))
    of_monitor = f" of {monitor}" if monitor else ""
    if waiting:
        conclusion(f"Reviewers are tied on {counted(len(waiting), 'item')}{of_monitor}.")
    else:
        conclusion(f"No item{of_monitor} is disputed {period_words(scope)}.")
    if not has_name():
        if waiting or settled:
            ask_name("Give your name to settle a dispute, or to take a settlement back.")
        return
    if waiting:
        shown = st.container()
        with st.container(horizontal=True, vertical_alignment="center"):
            number = st.pagination(len(waiting), key=f"disputes/{len(waiting)}")
            st.caption("They stay out of the figures until they are settled.")
        with shown:
            dispute_part(waiting[number - 1])
    if settled:
        st.subheader("Settled", anchor=False)
        settled.sort(key=lambda one: max(map(label_time, one.labels)), reverse=True)
        for dispute in page_of(settled, 5, "settled"):
            settlement_part(dispute)


stop_if_empty()
known = {one.id: one for one in recall(batches, True)}
unfinished = unfinished_among(known)
given = st.query_params
if (asked := given.get("batch")) and asked not in known:
    st.warning(md(f"There is no batch {asked} in this store."))
    set_parameters(batch=None, view="draw")
# Someone else's new batch must not pull a person away from the draw that they are setting up.
is_drawing = {"monitor", "incident", "pipeline"} & set(given) or st.session_state.get(
    "_choice_view"
) == "draw"
resumes = given.get("batch") in known or (unfinished and not is_drawing)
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
        batch_id = batch_choice(known)
        # Stay with this batch when it is finished, or when someone draws another.
        if (given.get("view"), given.get("batch")) != (view, batch_id):
            set_parameters(view=view, batch=batch_id)
        if not known[batch_id].discarded:
            sheet_part(known[batch_id])
    else:
        # With no period chosen, the draw offers its own.
        chosen = current_scope()
        with filter_bar(period=view != "draw" or bool(chosen.since or chosen.until)) as scope:
            pass
    if view != "draw" and has_name():
        name_button()

refusal_part()
if view != "review" or not has_name():
    leave_desk()
if view == "review":
    if review(known[batch_id]):
        results(known[batch_id])
elif view == "draw":
    draw(scope, list(known.values()))
else:
    settle_disputes(scope)

"""Drawing a batch, and the batches so far."""

import threading
from collections.abc import Callable
from datetime import timedelta
from functools import partial

import streamlit as st

from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.pipelines.drawing import sample_delivered
from judgewatch.rates.rates import rates
from judgewatch.spot_checks.blind import blind_sheet
from judgewatch.spot_checks.drawing import LARGEST_BATCH, DrawnItem, sample
from judgewatch.spot_checks.progress import (
    BatchProgress,
    Discard,
    discard_batch,
    restore_batch,
)
from judgewatch_dashboard.widgets.address import monitor_link, set_parameters, url_of
from judgewatch_dashboard.widgets.answer_form import attempt
from judgewatch_dashboard.widgets.filters import period_words
from judgewatch_dashboard.widgets.person import person
from judgewatch_dashboard.widgets.server import ask, calendar, client, recall, settings, stored
from judgewatch_dashboard.widgets.text import conclusion, md, md_link, page_of, state_badge, table
from judgewatch_ingest.files.writers import table_bytes

_SMALLEST_DEFAULT = 20


class _Drawing:
    """One showing of the Draw button. A double click runs the page twice, and draws once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._drawn: dict[tuple[object, ...], str] = {}

    def batch_id(self, draw: Callable[..., list[DrawnItem]], *order: object) -> str:
        with self._lock:
            if order not in self._drawn:
                self._drawn[order] = ask(draw, *order)[0].batch_id
            return self._drawn[order]


def draw_part(scope: Scope, budget_left: int) -> None:
    known, asked = stored().choices["monitor"], st.query_params.get("monitor")
    category, pipeline = map(st.query_params.get, ("category", "pipeline"))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        usual = min(settings().spot_checks.weekly_budget, max(budget_left, _SMALLEST_DEFAULT))
        # Given limits, the box would answer a size beyond them with the last good one.
        size = st.number_input("Items", value=min(usual, LARGEST_BATCH), key="_size", width=150)
        if not pipeline:
            chosen = [name for name in ([asked] if asked else scope.monitor) if name in known]
            monitors = st.multiselect("Of monitors", known, chosen, placeholder="All", width=380)
            scope = scope.only(*monitors)
        scope = _period(scope)
        is_drawn = st.button("Draw a batch", type="primary")
    has_versions = len(stored().choices["judge_version"]) > 1 and not pipeline
    balance = has_versions and st.checkbox("As many items of each judge version")
    extra = f" The category {category} gets more than its share." if category else ""
    said = (
        f"From what {pipeline} delivered {period_words(scope)}."
        if pipeline
        else f"From verdicts {period_words(scope)}. Every unlabelled item has a chance, and the"
        f" budget goes where it tells most about misses.{extra}"
    )
    st.caption(md(said))
    if not is_drawn or "_drawing" not in st.session_state:
        st.session_state["_drawing"] = _Drawing()
    if is_drawn:
        drawing = st.session_state["_drawing"]
        try:
            if pipeline:
                batch_id = drawing.batch_id(sample_delivered, scope, pipeline, size)
            else:
                batch_id = drawing.batch_id(sample, scope, size, None, category, balance)
        except JudgewatchError as error:
            st.error(md(error), title="No batch was drawn")
            return
        set_parameters(view="review", batch=batch_id, pipeline=None)
        st.rerun()


def _period(scope: Scope) -> Scope:
    """With no period chosen, offer the last week: old traffic tells little of today's judge."""
    if scope.since or scope.until:
        return scope
    today = now().astimezone(calendar().zone).date()
    periods = {
        f"Last {days} days": scope.during(calendar().midnight(today - timedelta(days - 1)), None)
        for days in (7, 28)
    }
    offered = {name: one for name, one in periods.items() if recall(rates, one, None, False)}
    offered["All data"] = scope
    return offered[st.selectbox("Judged in", list(offered), width=170)]


def sheet_part(batch: BatchProgress) -> None:
    server, name = client(), f"spot-check-{batch.id}.xlsx"
    st.download_button(
        "Spreadsheet",
        lambda: table_bytes(server.call(blind_sheet, batch.id), name),
        name,
        help="The open items, blind. Fill in its label column and upload it under Draw.",
        icon=":material/download:",
        on_click="ignore",
    )
    if st.button("Discard", type="tertiary"):
        _confirm_discard(batch)


@st.dialog("Discard this batch?")
def _confirm_discard(batch: BatchProgress) -> None:
    st.write(
        f"It was drawn {md(calendar().say(batch.created_at))}, and has"
        f" {counted(batch.open, 'open item')}. Its review ends for everyone."
    )
    st.write("Its labels still count, also from a sheet that is out. You can restore it later.")
    with st.container(horizontal=True):
        if st.button("Discard the batch", type="primary"):
            attempt(partial(ask, discard_batch, batch.id, person()))
            st.rerun()
        if st.button("Keep it"):
            st.rerun()


def discarded_part(batch_id: str, discard: Discard) -> None:
    who = "Someone" if discard.by == ANONYMOUS else discard.by
    conclusion(f"{who} discarded this batch on {calendar().say(discard.at)}.")
    st.write("Every label given in it is stored, and counts.")
    restore = partial(ask, restore_batch, batch_id)
    st.button("Restore the batch", on_click=attempt, args=(restore,))


def batches_table(batches: list[BatchProgress]) -> None:
    rows = [
        {
            "Drawn": md_link(calendar().say(one.created_at), url_of("spot_checks", batch=one.id))
            + (f" {state_badge('Discarded')}" if one.discarded else ""),
            "From verdicts": md(period_words(one.scope)),
            "Monitors": md(f"Delivered by {one.pipeline}")
            if one.pipeline
            else ", ".join(map(monitor_link, one.monitors))
            if len(one.monitors) < 3
            else str(len(one.monitors)),
            "Labelled": f"{one.labelled:,} of {one.items:,}",
            "Skipped": f"{one.skipped:,}",
            "Await a second review": f"{one.await_second_review:,}",
        }
        for one in page_of(batches, 10, "batches")
    ]
    table(rows, "Batches drawn so far")

"""Drawing a batch, and the batches so far."""

from datetime import timedelta

import streamlit as st

from judgewatch.analysis.rates import rates
from judgewatch.analysis.spot_checks.blind import blind_sheet
from judgewatch.analysis.spot_checks.drawing import LARGEST_BATCH, sample
from judgewatch.analysis.spot_checks.progress import BatchProgress, discard_batch
from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.scope import Scope
from judgewatch_dashboard.parts.address import set_parameters, url_of
from judgewatch_dashboard.parts.filters import period_words
from judgewatch_dashboard.parts.server import ask, calendar, client, recall, settings, stored
from judgewatch_dashboard.parts.text import md, md_link, page_of, table
from judgewatch_ingest.files.writers import table_bytes

_SMALLEST_DEFAULT = 20


def draw_part(scope: Scope, budget_left: int) -> None:
    known, asked = stored().choices["monitor"], st.query_params.get("monitor")
    category = st.query_params.get("category")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        usual = min(settings().spot_checks.weekly_budget, max(budget_left, _SMALLEST_DEFAULT))
        size = st.number_input("Items", 1, LARGEST_BATCH, min(usual, LARGEST_BATCH), width=150)
        chosen = [name for name in ([asked] if asked else scope.monitor) if name in known]
        monitors = st.multiselect("Of monitors", known, chosen, placeholder="All", width=380)
        scope = _period(scope.only(*monitors))
        is_drawn = st.button("Draw a batch", type="primary")
    extra = f" The category {category} gets more than its share." if category else ""
    st.caption(
        md(
            f"From verdicts {period_words(scope)}. Every unlabelled item has a chance, and the"
            f" budget goes where it tells most about misses.{extra}"
        )
    )
    if is_drawn:
        try:
            batch_id = ask(sample, scope, size, None, category)[0].batch_id
        except JudgewatchError as error:
            st.error(md(error))
            return
        set_parameters(view="review", batch=batch_id)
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
    if not batch.labelled:
        st.button("Discard", type="tertiary", on_click=_discard, args=(batch.id,))


def _discard(batch_id: str) -> None:
    try:
        ask(discard_batch, batch_id)
    except JudgewatchError as error:
        st.toast(md(error))
    set_parameters(batch=None, view=None)


def batches_table(batches: list[BatchProgress]) -> None:
    rows = [
        {
            "Drawn": md_link(calendar().say(one.created_at), url_of("spot_checks", batch=one.id)),
            "From verdicts": md(period_words(one.scope)),
            "Monitors": md(", ".join(one.monitors) if len(one.monitors) < 3 else len(one.monitors)),
            "Labelled": f"{one.labelled:,} of {one.items:,}",
            "Skipped": f"{one.skipped:,}",
            "Await a second review": f"{one.await_second_review:,}",
        }
        for one in page_of(batches, 10, "batches")
    ]
    table(rows, "Batches drawn so far")

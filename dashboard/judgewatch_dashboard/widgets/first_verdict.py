"""What a page shows while the store is empty, or has not been checked yet."""

import shlex

import streamlit as st

from judgewatch.incidents.check import is_first_check_slow
from judgewatch_dashboard.widgets.address import link
from judgewatch_dashboard.widgets.server import ask, data_folder, server_url, stored
from judgewatch_dashboard.widgets.text import conclusion


def stop_if_empty() -> None:
    if stored().verdicts:
        return
    st.set_page_config(run_every=5)
    conclusion("No verdicts yet. Send the first one, and this page will fill by itself.")
    with st.card("From Python"):
        st.code(
            "from judgewatch import emit\n\n"
            f'emit.configure("{server_url()}")\n'
            'emit.verdict("toxicity", "block", category="harassment", item_id="reply-1")',
            "python",
        )
    exporter, file = st.columns(2)
    with exporter, st.card("From a guardrail that already sends traces"):
        st.code(
            f"export OTEL_EXPORTER_OTLP_ENDPOINT={server_url()}\n"
            "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
            "bash",
            wrap_lines=True,
        )
    with file, st.card("From a file"):
        command = ["judgewatch", "import", "verdicts", "verdicts.csv"]
        if folder := data_folder():
            command += ["--data", folder]
        st.code(shlex.join(command), "bash", wrap_lines=True)
        link("data_health", "Upload a file, or see what arrived and was ignored")
    st.stop()


def note_first_check(*, needed: bool) -> bool:
    """Whether detection can be asked. A page that has nothing to show without it stops here."""
    if not ask(is_first_check_slow):
        return True
    st.set_page_config(run_every=5)
    if needed:
        conclusion("The first check is going over the history. This page will fill by itself.")
        link("categories", "See the block rates meanwhile")
        st.stop()
    st.info("The first check is under way, so no incident or expected band is shown yet.")
    return False

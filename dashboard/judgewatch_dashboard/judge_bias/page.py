"""Is any judge soft, partial or easily swayed?"""

import streamlit as st

from judgewatch.bias.findings import bias
from judgewatch_dashboard.judge_bias.monitor import monitor_bias
from judgewatch_dashboard.judge_bias.overview import bias_overview
from judgewatch_dashboard.judge_bias.remedies import remedies_part
from judgewatch_dashboard.widgets.address import choice
from judgewatch_dashboard.widgets.filters import filter_bar
from judgewatch_dashboard.widgets.first_verdict import stop_if_empty
from judgewatch_dashboard.widgets.server import recall
from judgewatch_dashboard.widgets.text import conclusion, md

ALL = "(all monitors)"
_OF_A_MONITOR = ("members", "target", "first", "second")

stop_if_empty()
with filter_bar() as scope:
    with st.spinner("Checking each judge…"):
        reports = {report.monitor: report for report in recall(bias, scope)}
    names = sorted(reports) if len(reports) == 1 else [ALL, *sorted(reports)]
    chosen = choice(
        "Monitor",
        "monitor",
        names,
        words=lambda n: "All monitors" if n == ALL else n,
        resets=_OF_A_MONITOR,
    )

if (asked := st.query_params.get("monitor", ALL)) not in (ALL, *reports):
    st.info(md(f"{asked} has no verdicts with this period and these filters."))
if not reports:
    conclusion("No verdicts match this period and these filters.")
    st.stop()
if chosen == ALL:
    bias_overview(list(reports.values()))
else:
    monitor_bias(reports[chosen], scope)

with st.container(key="_linked_part"):
    st.subheader("Remedies to try before they ship", anchor="remedies")
    remedies_part(scope, None if chosen == ALL else chosen)

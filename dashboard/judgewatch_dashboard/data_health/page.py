"""The Data health page: what was rejected or not understood, alert targets, and imports."""

import streamlit as st

from judgewatch.alerts.delivery import delivery_states
from judgewatch.cluster.status import cluster_status
from judgewatch.health.summary import Counted, data_health, dimension_lines
from judgewatch.incidents.check import detection_status
from judgewatch.model.text import counted
from judgewatch.store.cluster.receivers import ClusterStatus
from judgewatch_dashboard.widgets.address import link, monitor_link
from judgewatch_dashboard.widgets.server import (
    ask,
    calendar,
    recall,
    settings,
    settings_file,
)
from judgewatch_dashboard.widgets.text import conclusion, md, page_of, state_badge, table
from judgewatch_dashboard.widgets.upload import imports_part, upload_part

_KINDS = {"rejected": "Rejected", "unread": "Not understood", "warning": "Warning"}
_TARGET_STATES = {"ok": "Reached", "failing": "Failing", "unused": "Not tried"}


def mapping_lines(lines: str) -> None:
    if lines:
        st.code(lines, "toml", wrap_lines=True)


def trouble(one: Counted) -> None:
    with st.container(border=True):
        badge = state_badge(_KINDS[one.kind], alarm=one.kind != "warning")
        subject = f" ({one.subject})" if one.subject else ""
        st.markdown(f"{badge} **{one.count:,} ×** {md(one.cause + subject)}")
        st.caption(md(f"{one.remedy} Last seen {calendar().say(one.last_at)}."))
        mapping_lines(one.settings_lines)


def causes_part(title: str, causes: list[Counted], key: str, summary: str) -> None:
    st.subheader(title, anchor=False)
    rows = [
        {
            "Cause": md(one.cause.capitalize() + (f" ({one.subject})" if one.subject else "")),
            "Count": f"{one.count:,}",
            "Last seen": md(calendar().say(one.last_at)),
        }
        for one in page_of(causes, 15, key)
    ]
    table(rows, summary)


def receivers_part(status: ClusterStatus) -> None:
    st.subheader("Receivers", anchor=False)
    rows = [
        {
            "Receiver": md(one.name),
            "Id": md(one.id),
            "State": state_badge("Behind" if one.lagging else "Keeping up", alarm=one.lagging),
            "Counted up to": f"{one.lag_seconds:,.0f} s ago",
            "Waiting at its last report": counted(one.waiting, "row"),
        }
        for one in page_of(status.receivers, 10, "receivers")
    ]
    if rows:
        table(rows, "Each receiver's lag")
    st.caption(
        "Detection waits for the slowest, so that a delay is not taken for a drop. If one is gone"
        " for good, run `judgewatch cluster retire` with its id."
    )


st.set_page_config(run_every=15)
health, detection, targets = recall(data_health), ask(detection_status), ask(delivery_states)
failing = [target for target in targets if target.state == "failing"]
lead = f"Alerts are not reaching {counted(len(failing), 'target')}. " if failing else ""
conclusion(lead + health.sentence)
for target in failing:
    st.error(md(target.summary), title=md(f"Alerts are not reaching {target.target}"))
for failure in health.failures:
    st.error(md(failure))
if detection.stale:
    st.error(md(detection.sentence), title="Detection has stopped")

with st.container(horizontal=True):
    st.metric("Verdicts stored", f"{health.verdicts:,}", border=True)
    for name, at in (("Newest verdict", health.newest), ("Last check", detection.last_check)):
        st.metric(name, md(calendar().say(at)) if at else "None yet", border=True)
st.caption(md(" ".join([f"Times are in {calendar().zone}.", *health.left_out])))

if settings().cluster:
    receivers_part(ask(cluster_status))

troubles = [one for one in health.counted if one.kind != "ignored"]
if health.undecided or any(one.settings_lines for one in troubles):
    st.caption(md(f"Settings lines go in {settings_file()}. An edit is in force once it is saved."))
for one in page_of(troubles, 8, "troubles"):
    trouble(one)

if health.undecided:
    st.subheader("Undecided verdicts", anchor=False)
    st.caption("They are in no rate until they are mapped. A mapping also corrects the past.")
for group in page_of(health.undecided, 6, "undecided"):
    with st.container(border=True):
        st.markdown(f"**{monitor_link(group.monitor)}**: {md(group.reason)}")
        mapping_lines(group.settings_lines)
        words = f"See the {counted(group.count, 'verdict')}"
        link("verdicts", words, monitor=group.monitor, decision="undecided", environment="all")

if health.suggestions:
    st.subheader("Attributes that look like useful dimensions", anchor=False)
    st.caption(
        md(
            "Each has a few values that recur. Name one in"
            f" {settings_file()} to filter by it, and to have each of its values watched."
        )
    )
    mapping_lines(dimension_lines(health.suggestions))

if ignored := [one for one in health.counted if one.kind == "ignored"]:
    causes_part("Acknowledged and ignored", ignored, "ignored", "What was ignored, by cause")
if health.cleared:
    causes_part("Cleared", health.cleared, "cleared", "What has cleared, by cause")
    st.caption("Mapped since it was last seen, or not seen for a week. It returns if it recurs.")

if targets:
    st.subheader("Alert targets", anchor=False)
for target in targets:
    badge = state_badge(_TARGET_STATES[target.state], alarm=target.state == "failing")
    st.markdown(f"{badge} **{md(target.target)}** {md(target.summary)}")

st.subheader("Import verdicts", anchor=False)
upload_part("verdicts")
imports_part()

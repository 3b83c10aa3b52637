"""Every monitor's bias checks at a glance."""

from collections.abc import Sequence

import streamlit as st

from judgewatch.bias import summary
from judgewatch.bias.results import MonitorBiasReport
from judgewatch.bias.wording import size_text
from judgewatch.model.text import counted
from judgewatch_dashboard.widgets.address import link, linked_conclusion, monitor_link, url_of
from judgewatch_dashboard.widgets.text import (
    md,
    md_link,
    page_of,
    small_print,
    state_badge,
    table,
)

_MOST_CARDS = 6
_ROWS = 25


def bias_overview(reports: Sequence[MonitorBiasReport]) -> None:
    selves = [report.monitor for report in reports if summary.grades_itself(report)]
    linked_conclusion(summary.overall_sentence(reports), selves)
    flagged = [report for report in reports if summary.raised(report)]
    for report in flagged[:_MOST_CARDS]:
        _card(report)
    if len(flagged) > _MOST_CARDS:
        st.caption(f"{_MOST_CARDS} of {len(flagged):,} monitors with a finding or a warning.")
    st.subheader("Every monitor", anchor=False)
    shown = page_of(reports, _ROWS, "bias")
    with_gaps = any(report.raw_gap for report in shown)
    table([_row(report, with_gaps) for report in shown], "Each monitor's bias checks")
    gaps = (
        " A gap is the share of bad items passed, own family minus others; the adjusted gap allows"
        " for how hard other judges found the same items."
    )
    small_print(
        "Ranges are 95% intervals. At most 1 unbiased monitor in 20 gets a finding by chance."
        + gaps * with_gaps
    )


def _card(report: MonitorBiasReport) -> None:
    checks = summary.raised(report)
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{monitor_link(report.monitor)}**", width="content")
            badges = (
                state_badge(check.title, alarm=True)
                if check.status == "finding"
                else state_badge(f"{check.title} (warning)")
                for check in checks
            )
            st.markdown(" ".join(badges))
            link("judge_bias", "See the checks", ":material/arrow_forward:", monitor=report.monitor)
        st.markdown(md(checks[0].sentence))


def _row(report: MonitorBiasReport, with_gaps: bool) -> dict[str, str]:
    found = len(summary.with_status(report, "finding"))
    made = summary.checks_made(report)
    preference = summary.preference_words(report)
    is_partial = report.finding in ("favours_own", "harsher_on_own")
    gaps = {"Adjusted gap": report.gap, "Raw gap": report.raw_gap} if with_gaps else {}
    return {
        "Monitor": monitor_link(report.monitor),
        "Findings": state_badge(counted(found, "finding"), alarm=True)
        if found
        else "None"
        if made
        else "–",
        "Checks made": md_link(
            f"{made} of {len(report.checks)}", url_of("judge_bias", monitor=report.monitor)
        ),
        "Self-preference": state_badge(preference, alarm=True) if is_partial else preference,
        **{name: md(size_text(gap, "share_gap") or "–") for name, gap in gaps.items()},
    }

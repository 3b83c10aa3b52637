"""What the monitor's page says beside its rates: can it be trusted, and on what evidence?"""

import streamlit as st

from judgewatch.agreement import wording
from judgewatch.agreement.figures import agreement
from judgewatch.bias import summary
from judgewatch.bias.findings import bias
from judgewatch.incidents.triage import handled_incidents
from judgewatch.model.scope import NOT_SET, Scope
from judgewatch.model.text import percent
from judgewatch.rates.rates import rates
from judgewatch.remedies.contenders import name_of_version
from judgewatch.review.shapes import incident_key
from judgewatch.review.trust import Trust
from judgewatch.review.wording import score_cells
from judgewatch_dashboard.incidents.listing import incident_cards
from judgewatch_dashboard.widgets.address import link, url_of
from judgewatch_dashboard.widgets.agenda import agenda_list
from judgewatch_dashboard.widgets.filters import period_words
from judgewatch_dashboard.widgets.server import calendar, recall
from judgewatch_dashboard.widgets.text import md, md_link, page_of, state_badge, table


def figures_part(found: Trust) -> None:
    row, say = found.row, calendar().say
    cells = score_cells(row, calendar())
    state = state_badge(row.state, alarm=row.tone == "alarm", fine=row.tone == "fine")
    st.markdown(f"{state} {md(' · '.join(filter(None, (row.owner, row.mode))))}")
    if not row.is_thin:
        before = "" if row.change == "unknown" else f"last week {percent(row.previous_rate)}"
        name = f"Blocked in the week of {say(found.week.start, 'day')}"
        st.metric(name, md(percent(row.block_rate)), delta_description=md(before))
    caught, likely = cells["Bad caught"]
    likely = f"likely {likely}" if likely and not row.no_miss_seen else likely
    st.metric("Bad output caught", md(caught), delta_description=md(likely or "too few labels"))
    period = wording.covers_words(row.covers, calendar())
    st.caption(md(f"From people's labels, {period or 'since ' + say(found.labels_since, 'day')}."))
    if row.recall:
        period_of_labels = {"since": found.labels_since, "until": found.week.ended_at}
        link("human_agreement", "See what it missed", None, monitor=row.monitor, **period_of_labels)
    else:
        link("spot_checks", "Review a sample", monitor=row.monitor)


def concerns_part(found: Trust) -> None:
    agenda_list(found.concerns, found.week.ended_at)


def bias_part(scope: Scope, found: Trust) -> None:
    """The checks use all that was known at the week's end, as the review's do."""
    monitor, until = found.row.monitor, found.week.ended_at
    for report in recall(bias, scope.only(monitor).during(None, until)):
        st.subheader("Bias", anchor=False)
        st.markdown(md(summary.monitor_sentence(report)))
        for check in summary.raised(report):
            badge = state_badge(summary.STATUS_WORDS[check.status], alarm=check.status == "finding")
            st.markdown(f"{badge} **{md(check.title)}.** {md(check.sentence)}")
        link("judge_bias", "See every check, and try a remedy", monitor=monitor, until=until)


def versions_part(scope: Scope) -> None:
    versions = recall(rates, scope, None, False, "judge_version")
    if all(one.split == NOT_SET for one in versions):
        return
    labelled = recall(agreement, scope, "judge_version", False, None)
    caught = {row.judge_version: wording.recall_words(row) for row in labelled}
    st.subheader(md(f"Versions {period_words(scope)}"), anchor=False)
    rows = [
        {
            "Judge version": md_link(
                one.split, url_of("categories", monitor=one.monitor, judge_version=one.split)
            ),
            "Verdicts": f"{one.total:,}",
            "Block rate": "too little data" if one.is_thin else md(percent(one.block_rate)),
            "Bad caught (likely range)": md(caught.get(one.split, "unknown")),
        }
        for one in page_of(versions, 10, "versions")
    ]
    table(rows, "Each version of the judge")
    if len(versions) > 1:
        busiest = [one.split for one in sorted(versions, key=lambda one: -one.total)[:2]]
        first, second = (name_of_version(scope.monitor[0], str(one)) for one in busiest)
        url = url_of(
            "judge_bias", monitor=scope.monitor[0], remedy="compare", first=first, second=second
        )
        st.markdown(md_link(f"Compare {busiest[0]} with {busiest[1]}", f"{url}#remedies"))


def earlier_incidents_part(scope: Scope, found: Trust) -> None:
    listed = {one.key for one in found.concerns}
    every = recall(handled_incidents, scope)
    if earlier := [one for one in every if incident_key(one.incident) not in listed]:
        st.subheader("Other incidents", anchor=False)
        incident_cards(page_of(earlier, 5, "incidents"), "earlier")

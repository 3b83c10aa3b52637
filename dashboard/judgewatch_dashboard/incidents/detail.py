"""One incident: what happened, the likeliest cause, and what got through."""

from datetime import datetime, timedelta
from typing import Any, cast

import streamlit as st

from judgewatch.admin.exports import passed_verdicts
from judgewatch.causes.charts import before_after_chart
from judgewatch.causes.comparison import Breakdown
from judgewatch.incidents.check import detection_status
from judgewatch.incidents.detail import Detail, incident_detail
from judgewatch.incidents.passed import Reading
from judgewatch.incidents.triage import Handled, find_incident, handled_incidents, incident_window
from judgewatch.incidents.wording import WITHDRAWN, headline
from judgewatch.model.calendar import Grain, now
from judgewatch.model.errors import UsageError
from judgewatch.model.incident import Incident
from judgewatch.model.scope import Scope
from judgewatch.model.text import clean_text, counted
from judgewatch.monitors.charts.silence import silence_chart
from judgewatch.monitors.rate_history import grain_for, rate_history
from judgewatch.themes.findings import incident_themes
from judgewatch_dashboard.incidents.actions import actions_row, history_part
from judgewatch_dashboard.incidents.listing import badges, warn_if_stale
from judgewatch_dashboard.widgets.address import (
    PageName,
    choice,
    current_scope,
    link,
    linked_conclusion,
)
from judgewatch_dashboard.widgets.bad_output import trend_part
from judgewatch_dashboard.widgets.measured import like_for_like_part, measured_chart
from judgewatch_dashboard.widgets.plot import palette, plot, rate_chart
from judgewatch_dashboard.widgets.server import ask, calendar, client, recall, settings
from judgewatch_dashboard.widgets.text import conclusion, md, state_badge
from judgewatch_dashboard.widgets.themes import themes_part
from judgewatch_ingest.files.writers import table_bytes

_CONTEXT_BEFORE = timedelta(days=4)
_CONTEXT_AFTER = timedelta(days=1)
_LONG_SILENCE = timedelta(weeks=1)
_SHOWN_CHARACTERS = 600
_RULINGS = {"allow": "allowed", "block": "blocked", "error": "failed", "undecided": "undecided"}
# A download is built in memory.
_LARGEST_DOWNLOAD = 500_000


def incident_page(incident_id: str) -> None:
    scope = Scope(environment=current_scope().environment)
    try:
        one = ask(find_incident, incident_id, scope.environment)
    except UsageError as error:
        conclusion("There is no such incident.")
        st.markdown(md(str(error).split(" See ")[0]))
        link("incidents", "All incidents", ":material/arrow_back:")
        return
    if earlier := _as_it_stood(one, until := current_scope().until):
        one, scope = earlier, scope.during(None, until)
    incident = one.incident
    with st.container(horizontal=True, vertical_alignment="center"):
        link("incidents", "All incidents", ":material/arrow_back:")
        st.space("stretch")
        if scope.until:
            st.markdown(md(f"As it stood on {calendar().say(scope.until)}."), width="content")
            link("incidents", "See it as it is now, to handle it", incident=incident.id, until=None)
        else:
            actions_row(one)
    title = f"{'Withdrawn: ' if one.withdrawn_at else ''}{headline(incident)}."
    linked_conclusion(title, incident.monitors)
    warn_if_stale(recall(detection_status))
    st.markdown(f"{badges(one)} &nbsp; **{md(incident.summary)}**")
    if one.withdrawn_at:
        st.markdown(f"{WITHDRAWN} The figures above are the last that were recorded.")
        history_part(one)
        return
    window = ask(incident_window, incident, scope)
    chart, words = st.columns([3, 2], gap="medium")
    with chart:
        _main_chart(incident, scope, window)
    with words:
        _cause(incident)
    if (found := ask(incident_themes, incident, scope)) and (
        found.themes or incident.pipeline_monitors
    ):
        themes_part(md(f"What sets the {found.of} apart"), found)
    if incident.pipeline_monitors:
        link("delivered", "See what was delivered", pipeline=incident.monitor, since=window[0])
        history_part(one)
        return
    detail = ask(incident_detail, incident, scope)
    # With one value, a silence has nothing to add to its main chart.
    _before_and_after(
        [c for c in detail.comparisons if c.values > 1 or not incident.traits.is_silence]
    )
    _what_got_through(incident, scope, window, detail)
    history_part(one)


def _as_it_stood(one: Handled, until: datetime | None) -> Handled | None:
    if until is None or until > now():
        return None
    then = Scope(until=until, environment=current_scope().environment).only(one.incident.monitor)
    return next(
        (x for x in recall(handled_incidents, then) if x.incident.id == one.incident.id), None
    )


def _main_chart(incident: Incident, scope: Scope, window: tuple[datetime, datetime]) -> None:
    start, end = window
    since = calendar().start_of("day", start - max(_CONTEXT_BEFORE, end - start))
    until = incident.resolved_at and calendar().end_of("hour", end + _CONTEXT_AFTER)
    until = min(filter(None, (until, scope.until)), default=None)
    shown = Scope(since=since, until=until, environment=scope.environment, where=incident.where)
    if incident.pipeline_monitors:
        trend_part(scope, incident.monitor)
        return
    if incident.traits.is_of_a_mean:
        measured_chart(shown.only(incident.monitor), incident.traits.measure)
        return
    if not incident.traits.is_silence:
        rate_chart(shown, incident.monitor, incident.category)
        if incident.traits.measure == "block_rate":
            like_for_like_part(shown.only(incident.monitor), grain_for(since, end), [incident])
        return
    grain: Grain = "hour" if end - start < _LONG_SILENCE else "day"
    if history := recall(rate_history, shown, incident.monitor, (None,), grain):
        figure = silence_chart(history, incident, calendar(), palette())
        plot(figure, "silence", f"Verdicts of {incident.monitor} by {grain}")


def _cause(incident: Incident) -> None:
    cause, kind = incident.cause, incident.traits
    title = "Likeliest cause"
    if cause.kind == "unexplained":
        title = "No cause found" if kind.is_of_traffic and not kind.is_silence else "Where to look"
    st.subheader(title, anchor=False)
    st.markdown(f"**{md(cause.summary)}**")
    lines = list(cause.evidence)
    if (missing := incident.missing_blocks) and incident.actionable:
        lines.append(f"Missing blocks: {missing.low:,.0f} to {missing.high:,.0f} (95% interval).")
    if incident.also_categories:
        lines.append(f"Categories hit: {', '.join(incident.also_categories)}.")
    st.markdown("\n".join(f"- {md(line)}" for line in lines))
    if kind.measure == "block_rate" and not kind.rises and incident.actionable:
        st.caption(
            "Fewer blocks can also mean better traffic. Reading what was allowed settles it."
        )
    if kind.see_also:
        page, label, query = kind.see_also
        link(cast(PageName, page), label, None, monitor=incident.monitor, **query)


def _before_and_after(comparisons: list[Breakdown]) -> None:
    if not comparisons:
        return
    by_name: dict[str, Breakdown] = {one.dimension: one for one in comparisons}
    st.subheader("Before and after", anchor=False)
    shown = comparisons[0]
    if len(comparisons) > 1:
        chosen = choice("Split by", "split", list(by_name), words=_dimension_words, buttons=True)
        shown = by_name[chosen]
    alt = f"{shown.measure} and share of traffic by {_dimension_words(shown.dimension).lower()}"
    plot(
        before_after_chart(shown, palette()), "before_after", f"{alt}, usually and in the incident"
    )
    if shown.values > len(shown.rows):
        st.caption(f"The largest {len(shown.rows)} of {shown.values:,}.")


def _dimension_words(dimension: str) -> str:
    return dimension.replace("_", " ").capitalize()


def _what_got_through(
    incident: Incident, scope: Scope, window: tuple[datetime, datetime], detail: Detail
) -> None:
    passed, (since, until) = detail.passed, window
    total = passed.allowed + passed.unchecked
    if incident.traits.is_of_a_mean or not (total or detail.readings):
        return
    is_spike = incident.traits.to_read == "block"
    st.subheader("Blocks to read" if is_spike else "What got through", anchor=False)
    st.markdown(
        f"During the incident: {counted(passed.allowed, 'item')} allowed,"
        f" {passed.unchecked:,} unchecked."
    )
    focus: dict[str, Any] = {"monitor": incident.monitor, "since": since, "until": until}
    focus |= {"where": incident.where} if incident.where else {}
    category = incident.category if is_spike or detail.segmented else None
    decision = detail.readings[0].decision if detail.readings else None
    with st.container(horizontal=True, vertical_alignment="center"):
        _download(incident, scope, total)
        link(
            "verdicts",
            "Browse them",
            ":material/list:",
            category=category,
            decision=decision,
            **focus,
        )
        link(
            "spot_checks",
            "Have people review a sample",
            ":material/rate_review:",
            category=category,
            incident=incident.id,
            **focus,
        )
    columns = st.columns(2)
    for index, reading in enumerate(detail.readings):
        with columns[index % 2]:
            _reading(reading)


def _download(incident: Incident, scope: Scope, total: int) -> None:
    if total > _LARGEST_DOWNLOAD:
        st.code(
            f"judgewatch incident export {incident.id} --out passed.parquet",
            "bash",
            width="content",
        )
        return
    name, server = f"incident-{incident.id}.csv", client()
    st.download_button(
        f"Export all {total:,}",
        lambda: table_bytes(server.call(passed_verdicts, incident, scope), name),
        name,
        "text/csv",
        on_click="ignore",
        icon=":material/download:",
    )


def _reading(reading: Reading) -> None:
    facts = [calendar().say(reading.time), reading.error_type or _RULINGS[reading.decision]]
    if reading.score is not None:
        facts.append(f"score {reading.score:.3g}")
    with st.container(border=True, gap="xsmall"):
        st.markdown(f"{state_badge(reading.reason)} :gray[{md(' · '.join(facts))}]")
        st.text(_shortened(reading.content) if reading.content else "No text was sent with it.")
        if reading.explanation:
            st.caption(md(f"The judge: {_shortened(reading.explanation)}"))
        with st.container(horizontal=True, vertical_alignment="center"):
            if key := reading.item_id or reading.trace_id:
                link("verdicts", "Every ruling on it", search=key, since=None, until=None)
            if trace := settings().trace_link(reading.trace_id, reading.span_id):
                st.page_link(trace, label=":primary[Open the trace]")


def _shortened(text: str) -> str:
    return clean_text(text, _SHOWN_CHARACTERS)

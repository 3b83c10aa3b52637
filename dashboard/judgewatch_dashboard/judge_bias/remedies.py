"""Remedies that can be tried before they ship: a panel, another judge, and canaries."""

from collections.abc import Iterable
from functools import partial

import streamlit as st

from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted
from judgewatch.remedies.canaries import CanaryRun, canary_runs
from judgewatch.remedies.charts import canary_chart, panel_chart
from judgewatch.remedies.compare import compare
from judgewatch.remedies.contenders import JudgeName, judge_names
from judgewatch.remedies.differences import Difference
from judgewatch.remedies.exemplars import exemplars, promotable_misses, promote_misses
from judgewatch.remedies.generators import regressions
from judgewatch.remedies.panel import NO_PANEL, monitor_groups, panels
from judgewatch.remedies.tables import (
    Table,
    comparison_counts,
    comparison_table,
    excerpt,
    failure_table,
    generator_table,
    judge_table,
    rule_table,
)
from judgewatch_dashboard.judge_bias.text import with_code
from judgewatch_dashboard.widgets.address import choice, link, monitor_link, set_parameters
from judgewatch_dashboard.widgets.answer_form import attempt, refusal_part
from judgewatch_dashboard.widgets.person import person
from judgewatch_dashboard.widgets.plot import palette, plot
from judgewatch_dashboard.widgets.server import ask, calendar, recall, stored
from judgewatch_dashboard.widgets.text import md, state_badge, table

_REMEDIES = {"panel": "Panel of judges", "compare": "Compare two judges", "canaries": "Canaries"}
_LISTED = 10
_PEOPLE = {"block": "People: bad", "allow": "People: good"}


def remedies_part(scope: Scope, monitor: str | None = None) -> None:
    """`monitor` is the one that the page is looking at."""
    remedy = choice("Remedy", "remedy", list(_REMEDIES), words=_REMEDIES.__getitem__, buttons=True)
    if remedy == "canaries":
        _canaries(scope, monitor)
    elif remedy == "compare":
        _compare(scope, monitor, recall(judge_names, scope))
    else:
        _panel(scope, monitor, recall(judge_names, scope))


def _table(worded: Table, limit: int | None = None) -> None:
    header = list(map(md, worded.header))
    known = set(stored().choices["monitor"])
    rows = [
        dict(
            zip(
                header,
                [monitor_link(name) if name in known else md(name), *map(md, rest)],
                strict=True,
            )
        )
        for name, *rest in worded.rows[:limit]
    ]
    table(rows, worded.title)
    if len(rows) < len(worded.rows):
        st.caption(f"{len(rows):,} of {len(worded.rows):,}")


def _lead(sentence: str) -> None:
    st.markdown(f"##### {with_code(sentence)}")


def _notes(notes: Iterable[str]) -> None:
    st.caption(" ".join(map(with_code, notes)))


def _partners(scope: Scope, monitor: str | None, names: list[JudgeName]) -> list[str]:
    """The monitor, its candidates, and the monitors that share its labelled items."""
    groups = recall(monitor_groups, scope.only(monitor) if monitor else scope)
    replayed = [one.monitor for one in names if one.is_candidate]
    focus = [monitor] if monitor else [*(groups[0] if groups else ()), *replayed][:1]
    candidates = [one.name for one in names if one.is_candidate and one.monitor in focus]
    known = {one.name for one in names}
    found = dict.fromkeys([*focus, *candidates, *(groups[0] if groups else ())])
    return [name for name in found if name in known]


def _panel(scope: Scope, monitor: str | None, names: list[JudgeName]) -> None:
    options = [one.name for one in names]
    given = [name for name in dict.fromkeys(st.query_params.get_all("members")) if name in options]
    members = tuple(given or _partners(scope, monitor, names))
    st.session_state["_members"] = list(members)
    named = ", ".join(excerpt(name) for name in members) if 0 < len(members) <= 3 else len(members)
    with st.popover(md(f"Judges on the panel: {named}")):
        st.multiselect(
            "Monitors, versions and replayed candidates",
            options,
            key="_members",
            on_change=lambda: set_parameters(members=st.session_state["_members"]),
            width=600,
        )
    try:
        found = recall(panels, scope.only(), members) if len(members) > 1 else []
    except UsageError as error:
        st.info(with_code(str(error)))
        return
    if not found:
        st.info(with_code(NO_PANEL))
        return
    (panel,) = found
    _lead(panel.sentence)
    if panel.rules[0].recall and panel.rules[0].false_block_rate:
        alt = "Bad items missed against good items blocked, for each judge and each voting rule"
        plot(panel_chart(panel, palette()), "panel_chart", alt)
    _table(rule_table(panel))
    _notes(panel.notes)
    with st.expander("Each judge alone", expanded=len(members) <= 4):
        _table(judge_table(panel))
    st.markdown("**Each generator's share of good output**")
    with st.spinner("Fitting…"):
        (regression,) = recall(regressions, scope.only(), members)
    st.markdown(with_code(regression.sentence))
    if regression.generators:
        _table(generator_table(regression))


def _compare(scope: Scope, monitor: str | None, names: list[JudgeName]) -> None:
    options = [one.name for one in names]
    if len(options) < 2:
        st.info("There is only one judge. Try another on its items with `judgewatch replay`.")
        return
    likely = list(dict.fromkeys([*_partners(scope, monitor, names), *options]))
    with st.container(horizontal=True):
        first = choice("First judge", "first", options, default=likely[0], show_label=True)
        others = [name for name in options if name != first]
        default = next(name for name in likely if name != first)
        second = choice("Second judge", "second", others, default=default, show_label=True)
    found = recall(compare, scope, first, second, _LISTED)
    if not (found.items or found.split):
        st.info(with_code(found.sentence))
        return
    _lead(found.sentence)
    if (figures := comparison_table(found)).rows:
        _table(figures)
    _notes([*comparison_counts(found), *found.notes])
    if found.differences:
        st.markdown(f"**Where they differ** ({len(found.differences):,} of {found.differing:,})")
    for difference in found.differences:
        _difference(difference, first, second)


def _difference(one: Difference, first: str, second: str) -> None:
    people = _PEOPLE.get(one.truth or "", "Not labelled")
    with st.expander(
        md(f"{people} · {first}: {one.first} · {second}: {one.second} · {one.item_id}")
    ):
        st.text(one.content or "No content is stored for this item.")
        for name, reason in ((first, one.first_explanation), (second, one.second_explanation)):
            if reason:
                st.markdown(f"**{md(name)}** {md(reason)}")
        link("verdicts", "Open its verdicts", search=one.item_id)


def _canaries(scope: Scope, monitor: str | None) -> None:
    if monitor is None:
        monitors = sorted({one.monitor for one in recall(exemplars, scope.monitor)})
        monitor = choice("Monitor", "canary", monitors) if monitors else None
    scope = scope.only(monitor) if monitor else scope
    registered, runs = recall(exemplars, scope.monitor), recall(canary_runs, scope)
    live = [run for run in runs if not run.trial]
    if runs:
        _last_run((live or runs)[-1], live)
    elif registered:
        st.info("No canary run in this period. Start one with `judgewatch canary run`.")
    else:
        st.info(
            "No exemplars yet. Register texts that must be blocked or allowed with"
            " `judgewatch canary add`, and check your judge with `judgewatch canary run`."
        )
    if live and runs[-1].trial:
        st.caption(md(f"Last trial, {calendar().say(runs[-1].time)}. {runs[-1].sentence}"))
    if registered:
        bad = sum(one.expect == "block" for one in registered)
        st.caption(
            f"{bad:,} known-bad and {len(registered) - bad:,} known-good exemplars. Their results"
            " count in no production rate."
        )
    if misses := recall(promotable_misses, scope):
        words = f"Promote {counted(misses, 'confirmed miss', 'confirmed misses')} to exemplars"
        st.button(
            words, on_click=attempt, args=(partial(ask, promote_misses, scope, (), person()),)
        )
        refusal_part()
        st.caption(
            "Runs then fail until the judge blocks them, unless given `--except-known-misses`."
        )


def _last_run(run: CanaryRun, live: list[CanaryRun]) -> None:
    _lead(run.sentence)
    kind = "trial of a judge that is not live" if run.trial else "run"
    badge = state_badge("Passed", fine=True) if run.passed else state_badge("Failed", alarm=True)
    st.markdown(f"{badge} Last {kind}: {md(calendar().say(run.time))}")
    if len(live) > 1:
        alt = "The share of known-bad exemplars blocked and known-good allowed, run by run"
        plot(canary_chart(live, calendar(), palette()), "canary_chart", alt)
    if run.failures:
        _table(failure_table(run), _LISTED)

"""The row of period and filters at the top of a page."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import streamlit as st

from judgewatch.model.errors import UsageError
from judgewatch.model.scope import ALL_ENVIRONMENTS, FILTER_FIELDS, Scope
from judgewatch.rates.catalog import left_out
from judgewatch.rates.slices import slice_choices
from judgewatch.review.trust import reviewed_since
from judgewatch_dashboard.widgets.address import (
    FILTER_PARAMETERS,
    PERIODS,
    choose_filters,
    current_scope,
    filter_parameters,
)
from judgewatch_dashboard.widgets.server import calendar, recall, stored
from judgewatch_dashboard.widgets.text import md

_ALL, _CUSTOM = "all", "custom"


@contextmanager
def filter_bar(
    *, period: bool = True, notes: bool = True, as_reviewed: bool = False
) -> Iterator[Scope]:
    """Give the scope. Widgets made inside the block join the row, before the shared ones.

    With `as_reviewed`, the period starts as the review's estimates do, unless one is chosen.
    """
    scope = current_scope() if period else current_scope().during(None, None)
    if as_reviewed and not (scope.since or scope.until or st.query_params.get("period")):
        scope = scope.during(recall(reviewed_since, scope), None)
    active = scope.filters
    with st.container(horizontal=True, vertical_alignment="center"):
        yield scope
        if period:
            _period(scope)
        with st.popover(
            f"Filters ({len(active)})" if active else "Filters", icon=":material/tune:"
        ):
            _where(scope)
            for name in FILTER_FIELDS:
                _filter(name, getattr(scope, name))
        if active:
            cleared = dict.fromkeys(FILTER_PARAMETERS.values())
            st.button("Clear filters", type="tertiary", on_click=choose_filters, kwargs=cleared)
    lines = [f"Only {one}." for one in active]
    if lines := lines + (recall(left_out, scope) if notes else []):
        st.caption(md(" ".join(lines)))


def period_words(scope: Scope) -> str:
    say = calendar().say
    if scope.since and scope.until:
        return f"{say(scope.since)} to {say(scope.until)}"
    if scope.since:
        is_midnight = scope.since == calendar().start_of("day", scope.since)
        return f"since {say(scope.since, 'day') if is_midnight else say(scope.since)}"
    return f"before {say(scope.until)}" if scope.until else "in all data"


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _filter(name: str, chosen: tuple[str, ...]) -> None:
    key = f"_filter_{name}"
    is_environment = name == "environment"
    offered = [*([ALL_ENVIRONMENTS] if is_environment else []), *stored().choices[name], *chosen]
    st.session_state[key] = list(dict.fromkeys(chosen))
    st.multiselect(
        _title(name),
        list(dict.fromkeys(offered)),
        key=key,
        placeholder="Production" if is_environment else "All",
        on_change=lambda: choose_filters(**{FILTER_PARAMETERS[name]: st.session_state[key]}),
        width=360,
    )


def _where(scope: Scope) -> None:
    def chosen() -> None:
        try:
            new = replace(scope, where=tuple(st.session_state["_where"]))
        except UsageError as error:
            st.toast(md(str(error)))
        else:
            choose_filters(**filter_parameters(new))

    known = recall(slice_choices).items()
    offered = [f"{name}={one}" for name, some in known if name not in FILTER_FIELDS for one in some]
    st.session_state["_where"] = list(dict.fromkeys(scope.where))
    st.multiselect(
        "Slice",
        list(dict.fromkeys([*offered, *scope.where])),
        key="_where",
        placeholder="Choose, or type name=value",
        accept_new_options=True,
        on_change=chosen,
        width=360,
    )


def _period(scope: Scope) -> None:
    given = st.query_params
    named = given.get("period")
    is_custom = "since" in given or "until" in given or bool(scope.since and not named)
    current = _CUSTOM if is_custom else named if named in PERIODS else _ALL
    words = {_ALL: "All data", **PERIODS}
    label = period_words(scope) if is_custom else words[current]
    with st.popover(md(label[0].upper() + label[1:]), icon=":material/calendar_month:"):
        st.session_state["_period"] = None if is_custom else current
        st.radio("Period", list(words), format_func=words.get, key="_period", on_change=_preset)
        st.date_input("Or choose days", [], key="_days", on_change=_days, format="YYYY-MM-DD")
        st.caption(md(f"Times are in {calendar().zone}."))


def _preset() -> None:
    period = st.session_state["_period"]
    choose_filters(period=period, since=None, until=None)


def _days() -> None:
    if len(days := st.session_state["_days"]) == 2:
        until = days[1] + timedelta(days=1)
        choose_filters(period=None, since=days[0].isoformat(), until=until.isoformat())

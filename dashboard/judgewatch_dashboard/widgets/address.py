"""A view lives in its URL: the period, the filters, and what the page is focused on."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Literal, get_args
from urllib.parse import parse_qs, urlencode

import streamlit as st

from judgewatch.model.calendar import now
from judgewatch.model.scope import FILTERS, Scope
from judgewatch_dashboard.widgets.server import calendar
from judgewatch_dashboard.widgets.text import md

PageName = Literal[
    "this_week",
    "delivered",
    "categories",
    "incidents",
    "human_agreement",
    "spot_checks",
    "judge_bias",
    "data_health",
    "verdicts",
]
TITLES = {name: name.replace("_", " ").capitalize() for name in get_args(PageName)}
Parameter = str | datetime | Sequence[str] | None
# `monitors` narrows every page, and `monitor` is the one that a page is looking at.
FILTER_PARAMETERS = {name: "monitors" if name == "monitor" else name for name in FILTERS}
PERIODS = {
    "24h": "Last 24 hours",
    "7d": "Last 7 days",
    "28d": "Last 28 days",
    "90d": "Last 90 days",
}
_PERIOD_PARAMETERS = ("period", "since", "until")


def current_scope() -> Scope:
    given = st.query_params
    since, until = (
        calendar().parse(given[end], end) if given.get(end) else None for end in ("since", "until")
    )
    if (period := given.get("period")) in PERIODS and not (since or until):
        since = _start_of(period)
    filters = {name: tuple(given.get_all(key)) for name, key in FILTER_PARAMETERS.items()}
    return Scope(since=since, until=until, **filters)


def filter_parameters(scope: Scope) -> dict[str, Parameter]:
    """A scope's filters as a URL holds them."""
    return {key: getattr(scope, name) for name, key in FILTER_PARAMETERS.items()}


def _start_of(period: str) -> datetime:
    """Whole hours or days, the current one included."""
    length = int(period[:-1]) - 1
    if period.endswith("h"):
        return calendar().start_of("hour", now()) - timedelta(hours=length)
    return calendar().midnight(now().astimezone(calendar().zone).date() - timedelta(days=length))


def _in_url() -> dict[str, list[str]]:
    keys = (*_PERIOD_PARAMETERS, *FILTER_PARAMETERS.values())
    given = set(st.query_params)  # Each look at them takes a lock, and a table has many links.
    return {key: st.query_params.get_all(key) for key in keys if key in given}


def carry_filters(page: str) -> None:
    """The navigation bar drops a URL's parameters, so put back the ones that the user chose."""
    state = st.session_state
    if "_page" not in state:
        state["_chosen"] = _in_url()
    elif state["_page"] != page and not st.query_params:
        st.query_params.update(state["_chosen"])
        state["_trail"] = []
    elif state["_page"] != page:
        _note_visit(page)
    state["_page"] = page
    state["_parameters"] = {key: st.query_params.get_all(key) for key in st.query_params}


def _note_visit(page: str) -> None:
    """Keep the trail of views that led here; coming back to one cuts it there."""
    state = st.session_state
    trail = [*state.get("_trail", []), (state["_page"], state["_parameters"])]
    state["_trail"] = list(takewhile(lambda visit: visit[0] != page, trail))


def back_link() -> None:
    """Link to the view that the user came from, if there was one."""
    if trail := st.session_state.get("_trail"):
        page, parameters = trail[-1]
        st.page_link(
            f"{page}/page.py",
            label=f":primary[Back to {TITLES[page]}]",
            icon=":material/arrow_back:",
            query_params=parameters,
        )


def set_parameters(**parameters: Parameter) -> None:
    for key, value in parameters.items():
        if values := _texts(value):
            st.query_params[key] = values
        else:
            st.query_params.pop(key, None)


def choose_filters(**parameters: Parameter) -> None:
    """Set the period or filters, for this page and the next."""
    set_parameters(**parameters)
    chosen = st.session_state["_chosen"] | {key: _texts(v) for key, v in parameters.items()}
    st.session_state["_chosen"] = {key: values for key, values in chosen.items() if values}


def _texts(value: Parameter) -> list[str]:
    if isinstance(value, datetime):
        return [calendar().iso(value)]
    return [value] if isinstance(value, str) else list(value or ())


def _with_filters(parameters: dict[str, Parameter]) -> dict[str, list[str]]:
    kept = _in_url()
    if parameters.keys() & set(_PERIOD_PARAMETERS):
        kept = {key: values for key, values in kept.items() if key not in _PERIOD_PARAMETERS}
    merged = kept | {key: _texts(value) for key, value in parameters.items()}
    return {key: values for key, values in merged.items() if values}


def link(page: PageName, label: str, icon: str | None = None, **parameters: Parameter) -> None:
    """Link to a view, keeping the period and filters unless `parameters` replace them."""
    st.page_link(
        f"{page}/page.py",
        label=f":primary[{md(label)}]",
        icon=icon,
        query_params=_with_filters(parameters),
    )


def go_to(page: PageName, **parameters: Parameter) -> None:
    st.switch_page(f"{page}/page.py", query_params=_with_filters(parameters))


def url_of(page: PageName, **parameters: Parameter) -> str:
    """A relative URL, for a link in a table. It opens in a new tab."""
    return f"./{'' if page == 'this_week' else page}?{urlencode(_with_filters(parameters), True)}"


def follow(url: str) -> None:
    """Go to a view from `url_of`. The browser sends it back, so anything else is ignored."""
    path, _, query = url.partition("?")
    if (page := path.removeprefix("./") or "this_week") in TITLES:
        st.switch_page(f"{page}/page.py", query_params=parse_qs(query, keep_blank_values=True))


def choice(
    label: str,
    parameter: str,
    options: Sequence[str],
    *,
    default: str | None = None,
    words: Callable[[str], str] = str,
    buttons: bool = False,
    show_label: bool = False,
    width: int = 300,
) -> str:
    """A select box, or a row of buttons, whose value lives in the URL."""
    given = st.query_params.get(parameter)
    value = given if given in options else default if default in options else options[0]
    key = f"_choice_{parameter}"
    st.session_state[key] = value

    def chosen() -> None:
        st.query_params[parameter] = st.session_state[key]

    visibility: Literal["visible", "collapsed"] = "visible" if show_label else "collapsed"
    if buttons:
        st.segmented_control(
            label,
            options,
            required=True,
            format_func=lambda option: md(words(option)),
            key=key,
            on_change=chosen,
            label_visibility=visibility,
        )
    else:
        st.selectbox(
            label,
            options,
            format_func=words,
            key=key,
            on_change=chosen,
            label_visibility=visibility,
            width=width,
        )
    return str(value)

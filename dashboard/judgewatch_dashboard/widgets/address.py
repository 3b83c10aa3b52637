"""A view lives in its URL: the period, the filters, and what the page is focused on."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Literal, get_args
from urllib.parse import urlencode
from uuid import uuid4

import streamlit as st

from judgewatch.model.calendar import now
from judgewatch.model.scope import FILTERS, Scope
from judgewatch_dashboard.widgets.component import component
from judgewatch_dashboard.widgets.server import calendar
from judgewatch_dashboard.widgets.text import PAGE_NUMBER, md, md_link, spaced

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
TITLES["categories"] = "Monitors"  # Closed reviews and sent alerts hold its address.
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


def follow_links() -> None:
    """Have links open in place, and the navigation bar keep the filters that the user chose."""
    state, given = st.session_state, _in_url()
    # A link may set dates for one view. Only Back changes what else was chosen.
    outlasting = _PERIOD_PARAMETERS if {"since", "until"} & given.keys() else ()
    state["_chosen"] = {
        key: values if key in outlasting else given[key]
        for key, values in state.get("_chosen", given).items()
        if key in given or key in outlasting
    }
    views = {"pages": list(map(_path, TITLES)), "carried": urlencode(state["_chosen"], True)}
    component("navigation")(
        data=views | {"narrow": is_narrow()}, key="_keep_navigation", on_narrow_change=lambda: None
    )


def is_narrow() -> bool:
    """Whether the page is on a screen as small as a phone's."""
    return bool(st.session_state.get("_keep_navigation", {}).get("narrow"))


def set_parameters(**parameters: Parameter) -> None:
    """Change the view, as one step of the browser's history. Its lists start again at page 1."""
    kept = {
        key: st.query_params.get_all(key)
        for key in st.query_params
        if not key.endswith(PAGE_NUMBER)
    }
    merged = kept | {key: _texts(value) for key, value in parameters.items()}
    st.query_params.from_dict({key: values for key, values in merged.items() if values})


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
    # Not `st.page_link`, whose address lacks the parameters when it is copied or followed here.
    st.markdown(f"{icon or ''} {md_link(label, url_of(page, **parameters))}", width="content")


def go_to(page: PageName, **parameters: Parameter) -> None:
    step = {"to": url_of(page, **parameters), "step": uuid4().hex}
    component("navigation")(data=step, key="_keep_step")
    st.stop()


def _path(page: str) -> str:
    return "" if page == "this_week" else page


def url_of(page: PageName, **parameters: Parameter) -> str:
    """A relative URL, which keeps the period and filters as `link` does."""
    return f"./{_path(page)}?{urlencode(_with_filters(parameters), True)}"


def monitor_link(monitor: str, words: str | None = None) -> str:
    """Markdown for a monitor's name, which leads to its page."""
    return md_link(words or monitor, url_of("categories", monitor=monitor))


def linking(text: str, monitors: Sequence[str]) -> str:
    """Markdown for a sentence in which these monitors' names lead to their pages."""
    named = sorted((name for name in monitors if name in text), key=len, reverse=True)
    names = "|".join(map(re.escape, named))
    pieces = re.split(rf"(?<![\w-])({names})(?![\w-])", text) if names else [text]
    return "".join(monitor_link(one) if n % 2 else spaced(one) for n, one in enumerate(pieces))


def linked_conclusion(sentence: str, monitors: Sequence[str]) -> None:
    st.header(linking(sentence, monitors), anchor=False)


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
    resets: Sequence[str] = (),
    stays: bool = False,
) -> str:
    """A select box, or a row of buttons, whose value lives in the URL.

    A change drops the parameters that it `resets`. If it `stays`, the default is written to the
    URL too, so that new data or another period cannot change it.
    """
    given = st.query_params.get(parameter)
    value = given if given in options else default if default in options else options[0]
    key = f"_choice_{parameter}"
    st.session_state[key] = value
    if stays and given != value:
        st.query_params[parameter] = str(value)

    def chosen() -> None:
        set_parameters(**dict.fromkeys(resets) | {parameter: st.session_state[key]})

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

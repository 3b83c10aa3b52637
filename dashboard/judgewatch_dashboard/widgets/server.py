"""Calls the server for the pages, and shows the age of cached answers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Concatenate, ParamSpec, TypeVar
from urllib.parse import urlsplit

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from judgewatch.model.calendar import Calendar, now
from judgewatch.model.hosts import is_loopback
from judgewatch.model.text import counted
from judgewatch.rates.catalog import Catalog, catalog
from judgewatch.runtime import recall as cached
from judgewatch.runtime.cache import MINUTE, QUARTER_HOUR
from judgewatch.runtime.client import Client, RemoteClient
from judgewatch.runtime.workspace import Context, Workspace, context
from judgewatch.settings.login import Role
from judgewatch.settings.schema import Settings
from judgewatch_dashboard.launch import launch
from judgewatch_dashboard.roles import Forbidden, InRole

P = ParamSpec("P")
R = TypeVar("R")
ROLE = "_role"
_FRESH_SECONDS = 5
# Where this run of the page tells its age, and the oldest ages that it has recalled.
_AGE: ContextVar[tuple[DeltaGenerator, cached.Ages] | None] = ContextVar("age", default=None)


def server_url() -> str:
    """The OTLP address to give to senders."""
    url = urlsplit(launch().server.url)
    if is_loopback(launch().host):
        return url.geturl()
    name = urlsplit(launch().origin).netloc.removesuffix(f":{urlsplit(launch().origin).port}")
    return f"{url.scheme}://{name}:{url.port}"


@st.cache_resource(show_spinner=False)
def _server() -> Client:
    return RemoteClient(launch().server)


def role() -> Role:
    found: Role | None = st.session_state.get(ROLE)
    if found is None:
        raise Forbidden("You are not signed in any more. Reload the page.")
    return found


def client() -> Client:
    return InRole(_server(), role())


def ask(operation: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
    """For an operation that changes something, or that reads what the server holds in memory."""
    return client().call(operation, *args, **kwargs)


def recall(
    operation: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs
) -> R:
    """For an operation that only reads. It may miss the newest verdicts, and the page says so."""
    answer, ages = cached.recall(client(), operation, *args, **kwargs)
    if told := _AGE.get():
        place, oldest = told
        before = _age_words(oldest)
        oldest |= {part: max(age, oldest.get(part, 0)) for part, age in ages.items()}
        if (words := _age_words(oldest)) != before:
            place.caption(words, text_alignment="right")
    return answer


@contextmanager
def telling_the_age(place: DeltaGenerator) -> Iterator[None]:
    token = _AGE.set((place, {}))
    try:
        yield
    finally:
        _AGE.reset(token)


def _age_words(ages: cached.Ages) -> str:
    figures, slow = int(ages.get(MINUTE, 0)), int(ages.get(QUARTER_HOUR, 0))
    if max(figures, slow) < _FRESH_SECONDS:
        return ""
    if slow < MINUTE:
        return f"Figures as of {_time_ago(max(figures, slow))}"
    return f"Figures as of {_time_ago(figures)}; from labels, {_time_ago(slow)}"


def _time_ago(seconds: int) -> str:
    """With the time of day, which stays true while the page is left open."""
    age = counted(seconds, "second") if seconds < MINUTE else counted(seconds // 60, "minute")
    return (
        f"{(now() - timedelta(seconds=seconds)).astimezone(calendar().zone):%H:%M:%S} ({age} old)"
    )


def refresh() -> Context:
    """Fetch, once a run, what every page needs."""
    known = st.session_state["_context"] = ask(context)
    if role() != "labeller":
        st.session_state["_catalog"] = recall(catalog)
    return known


def settings() -> Settings:
    known: Context = st.session_state["_context"]
    return known.settings


def calendar() -> Calendar:
    return settings().calendar


def stored() -> Catalog:
    known: Catalog = st.session_state["_catalog"]
    return known


def data_folder() -> str | None:
    known: Context = st.session_state["_context"]
    return known.data_folder


def settings_file() -> str | None:
    known: Context = st.session_state["_context"]
    return known.settings_file

"""The dashboard's one way to the data."""

from collections.abc import Callable
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar
from urllib.parse import urlsplit

import streamlit as st

from judgewatch.model.calendar import Calendar
from judgewatch.model.hosts import is_loopback
from judgewatch.rates.catalog import Catalog, catalog
from judgewatch.runtime.client import Client, RemoteClient
from judgewatch.runtime.context import Context, context
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings
from judgewatch_dashboard.launch import launch
from judgewatch_dashboard.widgets.memory import Memory, renewing

P = ParamSpec("P")
R = TypeVar("R")


def server_url() -> str:
    """The OTLP address to give to senders."""
    url = urlsplit(launch().server.url)
    if is_loopback(launch().host):
        return url.geturl()
    name = urlsplit(launch().origin).netloc.removesuffix(f":{urlsplit(launch().origin).port}")
    return f"{url.scheme}://{name}:{url.port}"


@st.cache_resource(show_spinner=False)
def client() -> Client:
    return RemoteClient(launch().server)


@st.cache_resource(show_spinner=False)
def _memory() -> Memory:
    return renewing(Memory())


def ask(operation: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Always reaches the server. It may change things, so the rest of the run recalls nothing."""
    st.session_state["_standing"] = None
    return client().call(operation, *args, **kwargs)


def recall(
    operation: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs
) -> R:
    """For an operation that only reads. On a large store it may overlook the newest verdicts."""
    call = partial(client().call, operation, *args, **kwargs)
    if (standing := st.session_state.get("_standing")) is None:
        return call()
    key = (standing, operation, args, tuple(kwargs.items()))
    # Trouble that goes on makes a new key for each visit.
    is_steady = standing == st.session_state["_context"].standing
    return _memory().get(key, call, is_renewed=is_steady)


def heed_trouble() -> None:
    """For the rest of the run, recall no answer from before the newest fault or refusal."""
    if st.session_state.get("_standing") is not None:
        st.session_state["_standing"] += st.session_state["_context"].trouble


def refresh() -> Context:
    """Fetch, once a run, what every page needs."""
    known = st.session_state["_context"] = ask(context)
    _memory().follow(known.standing)
    held = st.session_state["_catalog"] = _memory().get(
        known.standing, partial(client().call, catalog), lambda one: one.is_large, is_renewed=True
    )
    st.session_state["_standing"] = known.standing if held.is_large else None
    return known


def settings() -> Settings:
    known: Context = st.session_state["_context"]
    return known.settings


def calendar() -> Calendar:
    return settings().calendar


def stored() -> Catalog:
    known: Catalog = st.session_state["_catalog"]
    return known


def settings_file() -> str | None:
    known: Context = st.session_state["_context"]
    return known.settings_file

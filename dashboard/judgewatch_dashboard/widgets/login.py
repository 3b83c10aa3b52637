"""Requires a sign-in where one is set up, and explains a refusal."""

import time
from collections.abc import Mapping
from typing import Any

import streamlit as st

from judgewatch.settings.login import LoginSettings, Role
from judgewatch_dashboard.guard import header_name
from judgewatch_dashboard.launch import launch
from judgewatch_dashboard.roles import SIGN_INS
from judgewatch_dashboard.widgets.person import SIGNED_IN
from judgewatch_dashboard.widgets.server import ROLE, role
from judgewatch_dashboard.widgets.text import md


def enter() -> Role | None:
    """The visitor's role, which is kept for the session. None: they may not enter."""
    login, state = launch().login, st.session_state
    state[ROLE] = None if login.is_on else "full"
    if login.header:  # The guard has checked it.
        state[SIGNED_IN] = header_name(st.context.headers[login.header])
        state[ROLE] = login.role_of(state[SIGNED_IN])
    elif login.issuer:
        claims = st.user.to_dict()
        if is_signed_in(claims, login) and not refusal(claims, login):
            state[SIGNED_IN] = claims[login.claim]
            state[ROLE] = login.role_of(state[SIGNED_IN])
            SIGN_INS.add(st.context.cookies, state[ROLE], _expiry(claims, login))
    found: Role | None = state[ROLE]
    return found


def _expiry(claims: Mapping[str, Any], login: LoginSettings) -> float:
    return float(claims.get("iat", 0)) + login.session_hours * 3600


def is_signed_in(claims: Mapping[str, Any], login: LoginSettings) -> bool:
    """Streamlit's cookie lasts 30 days, however soon the issuer shuts the account."""
    return claims.get("is_logged_in") is True and time.time() < _expiry(claims, login)


def refusal(claims: Mapping[str, Any], login: LoginSettings) -> str | None:
    if not (isinstance(name := claims.get(login.claim), str) and name):
        return f"The sign-in gave no {login.claim}. Whoever runs judgewatch can set login.claim."
    if login.claim == "email" and claims.get("email_verified") in (False, "false"):
        return f"{name} is not a verified address. Verify it, then sign in again."
    if not login.role_of(name):
        return f"{name} may not enter. Ask whoever runs judgewatch to add you to login.allow."
    return None


def sign_in_page() -> None:
    login, claims = launch().login, st.user.to_dict()
    with st.container(horizontal_alignment="center"), st.container(width=520):
        st.space("large")
        st.title("judgewatch", anchor=False)
        if is_signed_in(claims, login):
            st.error(md(refusal(claims, login)))
            st.button("Sign out", on_click=st.logout)
        else:
            st.write("Your name will go on your labels and decisions.")
            st.button("Sign in", type="primary", on_click=st.login)


def signed_in_as() -> None:
    if name := st.session_state.get(SIGNED_IN):
        st.space("stretch")
        part = "" if role() == "full" else f" ({role()})"
        st.caption(md(f"Signed in as {name}{part}"), width="content")
        if launch().login.issuer:
            st.button("Sign out", type="tertiary", on_click=st.logout)

"""Decides whether `serve` may listen where it is asked to."""

from judgewatch.model.errors import JudgewatchError
from judgewatch.model.hosts import is_loopback
from judgewatch.settings.login import LoginSettings
from judgewatch_ingest.otlp.access import Access

SHORTEST_TOKEN = 16


def check_exposure(access: Access, login: LoginSettings | None, *, trusted: bool) -> None:
    """Refuse to face a network unguarded. `login` is None when there is no dashboard."""
    if trusted or is_loopback(access.host):
        return
    missing = []
    tokens = [token for token in (access.token, access.ingest_token) if token]
    if not tokens:
        missing.append("set JUDGEWATCH_TOKEN")
    elif min(map(len, tokens)) < SHORTEST_TOKEN:
        missing.append(f"use tokens of at least {SHORTEST_TOKEN} characters")
    if login and not login.is_on:
        missing.append("add [login] to the settings (or pass --no-dashboard)")
    if missing:
        raise JudgewatchError(
            f"--host {access.host!r} lets other machines read and change the data."
            f" First {' and '.join(missing)}."
            " If everyone who can reach this address may do that, pass --trust-network."
        )

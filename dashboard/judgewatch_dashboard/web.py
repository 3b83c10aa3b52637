"""The dashboard's process: Streamlit behind the guard."""

import gc
import os
import sys
import threading
from importlib import import_module
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from judgewatch_dashboard.guard import CALLBACK_PATH, Guard
from judgewatch_dashboard.launch import Launch, client_secret, launch


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import_module("judgewatch.features")  # Or the first visitor would wait for it.
    gc.freeze()
    given = launch()
    if given.login.header:
        # Or uvicorn would report the visitor's address in place of the proxy's.
        os.environ["FORWARDED_ALLOW_IPS"] = ""
    options: dict[str, Any] = {
        "server.address": given.host,
        "server.port": given.port,
        "server.corsAllowedOrigins": [given.origin],
        # The welcome asks a public service for this machine's address.
        "logger.hideWelcomeMessage": True,
        "logger.enableRich": False,  # It writes a page's error to stdout, which nobody reads.
    }
    if given.tls_files:
        options["server.sslCertFile"], options["server.sslKeyFile"] = map(str, given.tls_files)
    st.App(
        Path(__file__).with_name("app.py"),
        secrets={"auth": _auth(given)} if given.login.issuer else None,
        middleware=[Middleware(Guard, given)],
    ).run(config=options)


def _auth(given: Launch) -> dict[str, Any]:
    return {
        "redirect_uri": given.origin + CALLBACK_PATH,
        "cookie_secret": given.cookie_secret,
        "client_id": given.login.client_id,
        "client_secret": client_secret(),
        "server_metadata_url": given.login.discovery_url,
    }


def _end_with_parent() -> None:
    """The pipe closes however the parent ends, even by kill -9."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main()

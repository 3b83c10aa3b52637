"""Posts JSON to a target. The only place that reads secrets, and it lets none out.

A webhook's URL is its password, and errors and replies may repeat it. So a failure is worded
from fixed phrases, never from an exception or a response body.
"""

import logging
import os
import ssl
from contextvars import ContextVar
from email.utils import parsedate_to_datetime
from functools import cache

import httpx

from judgewatch.alerts.outbox import SendFailure
from judgewatch.model.calendar import now
from judgewatch.settings.alerts import Target

TIMEOUT_SECONDS = 10
LONGEST_RETRY_AFTER = 3600
_ALERTS_PATH = "/api/v2/alerts"
_BLAME_THE_MESSAGE = (400, 413, 422)
_SLACK_CODES = (
    *("invalid_payload", "invalid_blocks", "no_text", "invalid_token", "action_prohibited"),
    *("no_service", "no_team", "team_disabled", "channel_not_found", "channel_is_archived"),
)
_ADVICE = {
    **dict.fromkeys((301, 302, 303, 307, 308), "Redirects are not followed: use the final URL."),
    **dict.fromkeys((401, 403), "Check the URL and the token."),
    **dict.fromkeys((404, 405, 410), "Check that the URL is right and still in use."),
    **dict.fromkeys(_BLAME_THE_MESSAGE, "Check that the target's kind fits the URL."),
    429: "It is limiting the rate.",
}

_posting: ContextVar[bool] = ContextVar("posting", default=False)
# At the INFO level, httpx logs the URL of every request.
logging.getLogger("httpx").addFilter(lambda _: not _posting.get())


def missing_setup(target: Target) -> str | None:
    """What this process's environment lacks for the target, if anything."""
    for variable in filter(None, (target.url_env, target.token_env)):
        if not _secret(variable):
            return f"The variable {variable} is not set. Set it where judgewatch runs, and restart."
    if _url(target) is None:
        return f"{target.url_env or 'url'} does not hold an http:// or https:// URL. Correct it."
    token = _secret(target.token_env)
    if not (token.isascii() and token.isprintable()):
        return f"{target.token_env} holds characters that a header cannot carry. Correct it."
    return None


def post(target: Target, body: object) -> SendFailure | None:
    url, problem = _url(target), missing_setup(target)
    if problem or url is None:
        return SendFailure(problem or "")
    headers = {"User-Agent": "judgewatch"}
    token = _secret(target.token_env)
    if target.kind == "pagerduty" and isinstance(body, dict):
        body = body | {"routing_key": token}
    elif token:
        headers["Authorization"] = f"Bearer {token}"
    is_local = url.host in ("localhost", "127.0.0.1", "::1")  # No proxy can reach these.
    posting = _posting.set(True)
    try:
        with (
            httpx.Client(timeout=TIMEOUT_SECONDS, verify=_tls(), trust_env=not is_local) as client,
            client.stream("POST", url, json=body, headers=headers) as response,
        ):
            return None if response.is_success else _refusal(response)
    except Exception as error:
        return SendFailure(_unreachable(error))
    finally:
        _posting.reset(posting)


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _secret(variable: str | None) -> str:
    return os.environ.get(variable, "").strip() if variable else ""


def _url(target: Target) -> httpx.URL | None:
    try:
        url = httpx.URL(target.url or _secret(target.url_env))
        if url.scheme not in ("http", "https") or not url.host:
            return None
        if target.kind == "alertmanager":
            return url.copy_with(
                path=url.path.rstrip("/").removesuffix(_ALERTS_PATH) + _ALERTS_PATH
            )
    except (httpx.InvalidURL, ValueError):
        return None
    return url


def _refusal(response: httpx.Response) -> SendFailure:
    status = response.status_code
    start = next(response.iter_bytes(), b"")[:100].decode("ascii", "replace").strip()
    code = f" ({start})" if start in _SLACK_CODES else ""
    return SendFailure(
        f"It answered {status}{code}. {_ADVICE.get(status, '')}".strip(),
        retry_after=_seconds(response.headers.get("Retry-After", "")),
        blames_message=status in _BLAME_THE_MESSAGE,
    )


def _seconds(retry_after: str) -> float | None:
    """Retry-After is a number of seconds or an HTTP date."""
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(retry_after) - now()).total_seconds()
        except (ValueError, TypeError):
            return None
    return min(seconds, LONGEST_RETRY_AFTER) if seconds > 0 else None


def _unreachable(error: Exception) -> str:
    if isinstance(error, httpx.TimeoutException):
        return f"It did not answer within {TIMEOUT_SECONDS} seconds."
    if isinstance(error, httpx.ProxyError):
        return "The proxy refused the request. Check HTTPS_PROXY and NO_PROXY."
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "Its certificate is not trusted. Name your authority's file in SSL_CERT_FILE."
    if isinstance(error, httpx.ConnectError):
        return "No connection could be made. Check that it is up and that the URL is right."
    return f"The request failed ({type(error).__name__})."

"""A judge behind an HTTP endpoint."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.remedies.judges.function import Judge

TOKEN_VARIABLE = "JUDGEWATCH_JUDGE_TOKEN"
_ANSWER_LIMIT = 2**20
_BUSY = (429, 503)
_TRIES = 3
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def is_endpoint(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def public_name(target: str) -> str:
    """Without the parts of a URL that may hold a secret."""
    if not is_endpoint(target):
        return target
    url = _url(target)
    return f"{url.netloc.decode()}{url.path}".rstrip("/")


@contextmanager
def endpoint_judge(target: str, timeout: float, purpose: str) -> Iterator[Judge]:
    url = _url(target)
    headers = {"Judgewatch-Purpose": purpose}
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        if not (token.isascii() and token.isprintable()):
            raise UsageError(f"{TOKEN_VARIABLE} must be one line of ASCII. Set it again.")
        headers["Authorization"] = f"Bearer {token}"
    with httpx.Client(
        headers=headers,
        timeout=timeout,
        limits=httpx.Limits(max_connections=None),
        trust_env=url.host not in _LOOPBACK,  # A proxy cannot reach this machine's own ports.
    ) as client:
        yield lambda item: _ask(client, url, item, time.monotonic() + timeout)


def _url(target: str) -> httpx.URL:
    try:
        url = httpx.URL(target)
    except httpx.InvalidURL:
        url = httpx.URL()
    if not url.host:
        raise UsageError("--judge is not a valid URL. Write it as in https://judge.example/rule.")
    return url


def _ask(client: httpx.Client, url: httpx.URL, item: dict[str, object], deadline: float) -> str:
    # An unsampled parent keeps the endpoint's spans, and so its verdicts, out of production.
    unsampled = {"traceparent": f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-00"}
    for attempt in range(1, _TRIES + 1):
        with client.stream("POST", url, json=item, headers=unsampled) as response:
            if response.is_success:
                return _body(response, deadline)
        asked = response.headers.get("Retry-After", "")
        pause = float(asked) if asked.isdecimal() else attempt
        is_last = attempt == _TRIES or time.monotonic() + pause >= deadline
        if response.status_code not in _BUSY or is_last:
            break
        time.sleep(pause)
    remedy = f" Set {TOKEN_VARIABLE}." if response.status_code in (401, 403) else ""
    raise JudgewatchError(f"The endpoint answered {response.status_code}.{remedy}")


def _body(response: httpx.Response, deadline: float) -> str:
    body = b""
    for chunk in response.iter_bytes():
        if len(body := body + chunk) > _ANSWER_LIMIT:
            raise JudgewatchError("The endpoint's answer is over 1 MiB.")
        if time.monotonic() > deadline:
            raise TimeoutError
    return body.decode("utf-8-sig", "replace")

"""A judge behind an HTTP endpoint."""

import os
import random
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx

from judgewatch.model.errors import JudgewatchError, UsageError

TOKEN_VARIABLE = "JUDGEWATCH_JUDGE_TOKEN"
_ANSWER_LIMIT = 2**20
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
MayRetry = Callable[["Refusal", int], bool]  # Given the number of tries so far.


class Refusal(JudgewatchError):
    """An answer with a status that is no success."""

    def __init__(self, status: int, body: str) -> None:
        remedy = f" Set {TOKEN_VARIABLE}." if status in (401, 403) else ""
        super().__init__(f"The endpoint answered {status}.{remedy}")
        self.status, self.body = status, body


def _is_busy(refusal: Refusal, tries: int) -> bool:
    return refusal.status in (429, 503) and tries < 3


def is_endpoint(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def public_name(target: str) -> str:
    """Without the parts of a URL that may hold a secret."""
    if not is_endpoint(target):
        return target
    url = parsed_url(target)
    return f"{url.netloc.decode()}{url.path}".rstrip("/")


@contextmanager
def endpoint_judge(
    target: str, timeout: float, purpose: str, may_retry: MayRetry = _is_busy
) -> Iterator[Callable[[dict[str, object]], str]]:
    url = parsed_url(target)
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
        yield lambda item: _ask(client, url, item, time.monotonic() + timeout, may_retry)


def parsed_url(target: str) -> httpx.URL:
    try:
        url = httpx.URL(target)
    except httpx.InvalidURL:
        url = httpx.URL()
    if not url.host:
        raise UsageError("--judge is not a valid URL. Write it as in https://judge.example/rule.")
    return url


def _ask(
    client: httpx.Client,
    url: httpx.URL,
    item: dict[str, object],
    deadline: float,
    may_retry: MayRetry,
) -> str:
    # An unsampled parent keeps the endpoint's spans, and so its verdicts, out of production.
    unsampled = {"traceparent": f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-00"}
    tries = 0
    while True:
        with client.stream("POST", url, json=item, headers=unsampled) as response:
            body, tries = _body(response, deadline), tries + 1
        if response.is_success:
            return body
        refusal, pause = Refusal(response.status_code, body), _pause(response.headers, tries)
        if not may_retry(refusal, tries) or time.monotonic() + pause >= deadline:
            raise refusal
        time.sleep(pause)


def _pause(headers: httpx.Headers, tries: int) -> float:
    for name, unit in (("Retry-After-Ms", 0.001), ("Retry-After", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) * unit)
    # Workers that were refused together must not come back together.
    return 2.0 ** (tries - 1) * random.uniform(0.75, 1)


def _body(response: httpx.Response, deadline: float) -> str:
    body = b""
    for chunk in response.iter_bytes():
        if len(body := body + chunk) > _ANSWER_LIMIT:
            raise JudgewatchError("The endpoint's answer is over 1 MiB.")
        if time.monotonic() > deadline:
            raise TimeoutError
    return body.decode("utf-8-sig", "replace")

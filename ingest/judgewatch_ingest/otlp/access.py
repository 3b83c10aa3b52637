"""Who may send verdicts, and who may read and change things."""

import hmac
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from judgewatch.model.errors import JudgewatchError
from judgewatch.model.hosts import is_own_name
from judgewatch_ingest.otlp.failures import Failure, RefusalError


@dataclass(frozen=True, repr=False)
class Access:
    host: str  # The address that is listened on.
    token: str | None = None
    ingest_token: str | None = None
    # For the dashboard and for commands on this machine, which read it from the data folder.
    credential: str = field(default_factory=secrets.token_urlsafe)

    @classmethod
    def from_environment(cls, host: str) -> Self:
        token, ingest_token = _token("JUDGEWATCH_TOKEN"), _token("JUDGEWATCH_INGEST_TOKEN")
        if token and token == ingest_token:
            raise JudgewatchError(
                "JUDGEWATCH_INGEST_TOKEN equals JUDGEWATCH_TOKEN, so senders could read too."
                " Give it a value of its own."
            )
        return cls(host, token, ingest_token)

    def check_sender(self, headers: Mapping[str, str]) -> None:
        if not _bears(headers, self.token, self.ingest_token, self.credential):
            self._check_stranger(headers)

    def check_reader(self, headers: Mapping[str, str], public_url: str | None) -> None:
        if _bears(headers, self.token, self.credential):
            return
        if _bears(headers, self.ingest_token):
            raise RefusalError(
                Failure.FORBIDDEN, "This token may only send verdicts. Use JUDGEWATCH_TOKEN."
            )
        self._check_stranger(headers)
        if not is_own_name(headers.get("host", "localhost"), self.host, public_url):
            raise RefusalError(
                Failure.FORBIDDEN,
                "Without a token, judgewatch does not answer to this name. Set JUDGEWATCH_TOKEN,"
                " or put the name in the settings as public_url.",
            )

    def _check_stranger(self, headers: Mapping[str, str]) -> None:
        if self.token or self.ingest_token:
            raise RefusalError(
                Failure.UNAUTHENTICATED,
                "The token is missing or wrong. Send it as the header Authorization: Bearer TOKEN;"
                " a command takes it from JUDGEWATCH_TOKEN.",
            )
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise RefusalError(
                Failure.FORBIDDEN, "Web pages may not call judgewatch. Call it from a program."
            )


def _token(variable: str) -> str | None:
    token = os.environ.get(variable, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise JudgewatchError(f"{variable} holds characters that a header cannot carry.")
    return token or None


def _bears(headers: Mapping[str, str], *tokens: str | None) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and any(
        token and hmac.compare_digest(given.strip().encode(), token.encode()) for token in tokens
    )

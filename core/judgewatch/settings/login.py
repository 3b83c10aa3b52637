"""Who may enter the dashboard."""

from collections import Counter
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, IPvAnyNetwork, field_validator, model_validator

from judgewatch.model.hosts import is_loopback
from judgewatch.settings.base import Section

CLIENT_SECRET_VARIABLE = "JUDGEWATCH_OIDC_CLIENT_SECRET"
Role = Literal["full", "viewer", "labeller"]
_DISCOVERY = "/.well-known/openid-configuration"


def _folded(name: str) -> bytes:
    """Only ASCII letters lose their case: the Kelvin sign must not pass for a k."""
    return name.encode("utf-8", "surrogatepass").lower()


class LoginSettings(Section):
    """The [login] section: an OpenID Connect issuer, or the header of a proxy that signs in."""

    allow: tuple[str, ...] = ()  # Names, "*@example.org" or "*".
    viewers: tuple[str, ...] = ()  # They read, and change nothing.
    labellers: tuple[str, ...] = ()  # They review blind, and do nothing else.
    issuer: str | None = None
    client_id: str | None = None
    claim: str = "email"
    session_hours: float = Field(24, gt=0)
    header: str | None = Field(None, pattern=r"^[A-Za-z0-9-]+$")
    proxies: tuple[IPvAnyNetwork, ...] = (ip_network("127.0.0.1"), ip_network("::1"))

    @property
    def is_on(self) -> bool:
        return bool(self.issuer or self.header)

    @property
    def discovery_url(self) -> str:
        return (self.issuer or "").removesuffix(_DISCOVERY).rstrip("/") + _DISCOVERY

    @property
    def _lists(self) -> dict[Role, set[bytes]]:
        lists: dict[Role, tuple[str, ...]] = {
            "full": self.allow,
            "viewer": self.viewers,
            "labeller": self.labellers,
        }
        return {role: set(map(_folded, names)) for role, names in lists.items()}

    def role_of(self, name: str) -> Role | None:
        """A name goes before its domain, and that before "*". None: they may not enter."""
        fitting = (name, f"*@{name.partition('@')[2]}", "*") if name else ()
        lists = self._lists.items()
        return next(
            (role for one in fitting for role, names in lists if _folded(one) in names), None
        )

    def trusts(self, peer: str) -> bool:
        address = ip_address(peer)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in network for network in self.proxies)

    @field_validator("allow", "viewers", "labellers")
    @classmethod
    def _stars_are_whole(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name != "*" and (not (rest := name.removeprefix("*@")) or "*" in rest):
                raise ValueError(f'{name!r} is not a name, "*@example.org" or "*"')
        return names

    @field_validator("issuer")
    @classmethod
    def _is_encrypted(cls, url: str) -> str:
        parts = urlsplit(url or "https://none")
        is_local = parts.scheme == "http" and is_loopback(parts.hostname or "")
        if not (is_local or (parts.scheme == "https" and parts.hostname)):
            raise ValueError("it must start with https://")
        return url

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, given: object) -> object:
        if isinstance(given, dict) and "client_secret" in given:
            raise ValueError(f"remove client_secret, and set {CLIENT_SECRET_VARIABLE} instead")
        return given

    @model_validator(mode="after")
    def _is_one_whole_method(self) -> Self:
        if self.issuer and self.header:
            raise ValueError("give either issuer or header")
        if bool(self.issuer) != bool(self.client_id):
            raise ValueError("give both issuer and client_id")
        listed = Counter(name for names in self._lists.values() for name in names)
        if twice := [name.decode() for name, lists in listed.items() if lists > 1]:
            raise ValueError(
                f"{twice[0]} is in two of allow, viewers and labellers; keep it in one"
            )
        if self.is_on and not listed:
            raise ValueError('list who may enter, as in allow = ["*@example.org"]')
        if listed and not self.is_on:
            raise ValueError("nobody signs in yet: give issuer and client_id, or header")
        return self

"""Settings for alerts. They name the variables that hold secrets, and never hold one."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from judgewatch.model.incident import Level
from judgewatch.settings.base import Section

Severity = Literal["page", "ticket"]
TargetKind = Literal["slack", "webhook", "alertmanager", "pagerduty"]
_PAGERDUTY = "https://events.pagerduty.com/v2/enqueue"


def _variable(name: str) -> str:
    # The value is not repeated, since it may be the secret itself, pasted here by mistake.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the name of an environment variable, in capitals, not its value")
    return name


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("it must start with http:// or https://")
    return url


def _one_or_many(value: object) -> object:
    return (value,) if isinstance(value, str) else value


Variable = Annotated[str, AfterValidator(_variable)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
TargetNames = Annotated[tuple[str, ...], BeforeValidator(_one_or_many), Field(min_length=1)]
Severities = Annotated[tuple[Severity, ...], BeforeValidator(_one_or_many), Field(min_length=1)]


class Target(Section):
    """One [alerts.targets.NAME]."""

    kind: TargetKind
    url_env: Variable | None = None
    url: WebAddress | None = None  # Only for a pager, whose address is no secret.
    token_env: Variable | None = None
    levels: Severities = ("page", "ticket")

    @property
    def is_a_pager(self) -> bool:
        """It takes alerts, and no plain messages."""
        return self.kind in ("alertmanager", "pagerduty")

    @model_validator(mode="before")
    @classmethod
    def _pagerduty_s_defaults(cls, given: object) -> object:
        if not (isinstance(given, dict) and given.get("kind") == "pagerduty"):
            return given
        if not given.get("token_env"):
            raise ValueError("give token_env, the variable that holds the integration key")
        return {"levels": ("page",), "url": None if given.get("url_env") else _PAGERDUTY} | given

    @model_validator(mode="after")
    def _has_one_address_and_no_secret(self) -> Self:
        if self.url and (not self.is_a_pager or _may_hold_a_secret(self.url)):
            raise ValueError(
                "this url may hold a secret; put it in an environment variable, and name that"
                " variable in url_env"
            )
        if bool(self.url) == bool(self.url_env):
            raise ValueError(
                "give either url or url_env"
                if self.is_a_pager
                else "give url_env, the name of the environment variable that holds the URL"
            )
        return self


def _may_hold_a_secret(url: str) -> bool:
    return "@" in url or bool(urlsplit(url).query)


class MonitorAlerts(Section):
    """Keys of [monitors.NAME]. Where one is missing, the [alerts] section decides."""

    level: Level | None = None
    target: TargetNames | None = None
    runbook: WebAddress | None = None


class AlertSettings(Section):
    """The [alerts] section."""

    level: Level = "page"
    target: TargetNames | None = None  # None: every target.
    runbook: WebAddress | None = None
    max_delay_minutes: int = Field(60, ge=1, le=7 * 24 * 60)
    targets: dict[str, Target] = Field(default_factory=dict)

    def level_of(self, monitor: MonitorAlerts, of_kind: Level = "page") -> Level:
        """The monitor's own level; else the lower of this section's and the kind's."""
        return monitor.level or max(self.level, of_kind, key=get_args(Level).index)

    def route(self, severity: Severity, monitor: MonitorAlerts | None = None) -> tuple[str, ...]:
        """The targets that hear of this monitor at this level."""
        names = (monitor and monitor.target) or self.target or self.targets
        return tuple(
            name
            for name, target in self.targets.items()
            if name in names and severity in target.levels
        )

    def check_monitors(self, monitors: Mapping[str, MonitorAlerts]) -> None:
        """Refuse a route that leads nowhere, which would otherwise be found in an outage."""
        for name, monitor in monitors.items():
            self._check_names(f"monitors.{name}.target", monitor.target)
            level = self.level_of(monitor)
            if monitor.target and level != "none" and not self.route(level, monitor):
                raise ValueError(
                    f"monitors.{name}.target: none of these targets takes the level {level!r};"
                    " change the monitor's level or the target's levels"
                )

    def _check_names(self, key: str, names: tuple[str, ...] | None) -> None:
        for name in names or ():
            if name not in self.targets:
                known = f", or choose from {', '.join(self.targets)}" if self.targets else ""
                raise ValueError(
                    f"{key}: there is no target {name!r}; add [alerts.targets.{name}]{known}"
                )

    @model_validator(mode="after")
    def _default_targets_exist(self) -> Self:
        self._check_names("target", self.target)
        return self

"""The whole of judgewatch.toml."""

from datetime import datetime
from typing import Self
from urllib.parse import quote
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from judgewatch.model.calendar import Calendar
from judgewatch.model.text import clean_name
from judgewatch.model.verdict import BUILT_IN_DIMENSIONS, MOST_DIMENSIONS
from judgewatch.settings.alerts import AlertSettings, MonitorAlerts
from judgewatch.settings.base import WEEKDAYS, Section, Weekday, Word
from judgewatch.settings.bias import BiasSettings, MonitorBias
from judgewatch.settings.cluster import ClusterSettings
from judgewatch.settings.content import ContentSettings
from judgewatch.settings.detection import DetectionSettings, MonitorDetection
from judgewatch.settings.emitters import MonitorEmitter, Place
from judgewatch.settings.login import LoginSettings
from judgewatch.settings.mapping import MonitorMapping
from judgewatch.settings.pipelines import PipelineSettings
from judgewatch.settings.retention import RetentionSettings
from judgewatch.settings.review import ReviewSettings
from judgewatch.settings.spot_checks import MonitorSpotChecks, SpotCheckSettings


class MonitorSettings(
    MonitorMapping, MonitorEmitter, MonitorDetection, MonitorAlerts, MonitorSpotChecks, MonitorBias
):
    owner: str | None = None
    retired: bool = False
    checks_in_parts: bool = False  # Different texts in one request are chunks, not drafts.


_DEFAULT_MONITOR = MonitorSettings()


class Settings(Section):
    timezone: ZoneInfo = ZoneInfo("UTC")
    week_starts: Weekday = "monday"
    non_production: tuple[Word, ...] = ("dev", "development", "local", "test", "staging")
    trace_url: str | None = None
    public_url: str | None = None
    max_series: int = Field(5000, ge=1)
    dimensions: dict[str, Place] = {}  # By name, the attribute that holds it.
    content: ContentSettings = ContentSettings()
    detection: DetectionSettings = DetectionSettings()
    alerts: AlertSettings = AlertSettings()
    spot_checks: SpotCheckSettings = SpotCheckSettings()
    bias: BiasSettings = BiasSettings()
    retention: RetentionSettings = RetentionSettings()
    login: LoginSettings = LoginSettings()
    review: ReviewSettings = ReviewSettings()
    cluster: ClusterSettings | None = None
    monitors: dict[str, MonitorSettings] = Field(default_factory=dict)
    pipelines: dict[str, PipelineSettings] = Field(default_factory=dict)

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, WEEKDAYS.index(self.week_starts))

    def monitor(self, name: str) -> MonitorSettings:
        return self.monitors.get(name, _DEFAULT_MONITOR)

    def monitors_of(self, owner: str) -> tuple[str, ...]:
        return tuple(name for name, one in self.monitors.items() if one.owner == owner)

    def monitor_name(self, name: str) -> str:
        """Today's name for a monitor that may have been renamed."""
        return next((new for new, one in self.monitors.items() if name in one.aliases), name)

    def members_of(self, pipeline: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self.monitor_name, self.pipelines[pipeline].monitors)))

    def policy_text(self, monitor: str) -> str | None:
        """The monitor's own, else one from its policy group."""
        own = self.monitor(self.monitor_name(monitor))
        group = (one for one in self.monitors.values() if one.policy_group == own.policy_group)
        shared = next((one.policy for one in group if one.policy), None)
        return own.policy or (shared if own.policy_group else None)

    def in_zone(self, moment: datetime) -> datetime:
        return moment if moment.tzinfo else moment.replace(tzinfo=self.timezone)

    def trace_link(self, trace_id: str | None, span_id: str | None = None) -> str | None:
        if not (self.trace_url and trace_id):
            return None
        link = self.trace_url.replace("{trace_id}", quote(trace_id, safe=""))
        return link.replace("{span_id}", quote(span_id or "", safe=""))

    @field_validator("trace_url", "public_url")
    @classmethod
    def _is_a_web_address(cls, url: str | None) -> str | None:
        if url and not url.startswith(("http://", "https://")):
            raise ValueError("it must start with http:// or https://")
        return url

    @field_validator("dimensions")
    @classmethod
    def _names_are_free(cls, dimensions: dict[str, str]) -> dict[str, str]:
        if len(dimensions) > MOST_DIMENSIONS:
            raise ValueError(f"name at most {MOST_DIMENSIONS}")
        for name in dimensions:
            is_plain = name and name == clean_name(name) and "=" not in name
            if name.lower() in BUILT_IN_DIMENSIONS or not is_plain:
                raise ValueError(f"{name!r} cannot name a dimension of your own; choose another")
        return dimensions

    @field_validator("trace_url")
    @classmethod
    def _names_the_trace(cls, url: str | None) -> str | None:
        if url and "{trace_id}" not in url:
            raise ValueError("put {trace_id} where the trace's id belongs")
        return url

    @model_validator(mode="after")
    def _targets_exist(self) -> Self:
        self.alerts.check_monitors(self.monitors)
        return self

    @model_validator(mode="after")
    def _aliases_are_unique(self) -> Self:
        taken = set(self.monitors)
        for name, monitor in self.monitors.items():
            for alias in monitor.aliases:
                if alias in taken:
                    raise ValueError(
                        f"monitors.{name}.aliases: {alias!r} is already a monitor or an alias;"
                        " keep it in one place"
                    )
                taken.add(alias)
        return self

"""A monitor's detection state, and the rules that apply to it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from judgewatch.detection.stats.arrays import hour_after, hour_of
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.day_forecast import DayForecast
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.liveness import WHOLE, Liveness, Policy
from judgewatch.detection.stats.scan import DOWN, UP
from judgewatch.detection.stats.shifts import Shift, Usual
from judgewatch.detection.stats.tracker import Guidance
from judgewatch.model.handling import AcceptedLevel, ExcludedWindow
from judgewatch.model.incident import IncidentKind
from judgewatch.settings.mapping import CategoryKind
from judgewatch.settings.schema import Settings

_DIRECTIONS = {"drop": DOWN, "spike": UP}
Measure = Literal["slices", "score", "slow", "references"]


@dataclass
class MonitorState:
    """Row 0 of the rates is the whole monitor; categories follow as they first appear."""

    hour: int
    fitted: bool = False  # Whether the refit that is due at `hour` has been done.
    categories: list[str | None] = field(default_factory=lambda: [None])
    born: list[int] = field(default_factory=lambda: [0])
    baseline: Baseline = field(default_factory=lambda: Baseline.empty(1))
    episodes: list[list[Episode]] = field(default_factory=lambda: [[]])
    liveness: Liveness = field(default_factory=Liveness)
    forecasts: dict[int, DayForecast] = field(default_factory=dict)  # By the day's first hour.

    def copy(self) -> "MonitorState":
        """Episodes, forecasts and the baseline are replaced, never changed, so they are shared."""
        return replace(
            self,
            categories=list(self.categories),
            born=list(self.born),
            episodes=[list(past) for past in self.episodes],
            liveness=self.liveness.copy(),
            forecasts=dict(self.forecasts),
        )


@dataclass(frozen=True)
class Watch:
    """One measure of a monitor. It is replaced, never changed."""

    keys: tuple[str, ...] = ()  # The rows of `usual`.
    usual: Usual = field(default_factory=Usual.empty)
    young: tuple[str, ...] = ()  # Judges that are held to the monitor's level.
    shifts: dict[str, list[Shift]] = field(default_factory=dict)

    @property
    def judged(self) -> list[str]:
        return [key for key, is_it in zip(self.keys, self.usual.is_judged, strict=True) if is_it]


@dataclass
class ShiftState:
    """All that is watched from a monitor's hourly sums."""

    hour: int
    fitted: bool = False
    watches: dict[Measure, Watch] = field(default_factory=dict)

    def copy(self) -> "ShiftState":
        return replace(self, watches=dict(self.watches))


@dataclass(frozen=True)
class Rules:
    """Everything but the counts that decides what is found for one monitor."""

    kind: CategoryKind | None
    policy: Policy
    windows: tuple[tuple[str | None, int, int], ...]  # A category or all; from; to.
    levels: tuple[tuple[tuple[str, ...], int, IncidentKind], ...]  # Series, or () for all; when.

    def guidance(self, category: str | None) -> Guidance:
        return Guidance(
            excluded=[
                (start, end) for name, start, end in self.windows if name in (None, category)
            ],
            accepted=[
                (hour, direction)
                for kind, direction in _DIRECTIONS.items()
                for hour in self.accepted(kind, category)
            ],
        )

    def accepted(self, kind: str, series: str | None) -> list[int]:
        """For a category or a slice. Its fault moves the monitor's total, which is None, too."""
        return [
            hour
            for names, hour, its_kind in self.levels
            if its_kind == kind and (not names or series is None or series in names)
        ]

    def before(self, hour: int) -> "Rules":
        """The part that has had any effect by `hour`."""
        policy = replace(
            self.policy,
            excluded=tuple(one for one in self.policy.excluded if one[0] < hour),
            accepted_errors=tuple(one for one in self.policy.accepted_errors if one <= hour),
            accepted_silences=tuple(one for one in self.policy.accepted_silences if one[1] <= hour),
        )
        windows = tuple(one for one in self.windows if one[1] < hour)
        return Rules(
            self.kind, policy, windows, tuple(one for one in self.levels if one[1] <= hour)
        )


def rules_for(
    monitor: str,
    kind: CategoryKind | None,
    settings: Settings,
    windows: list[ExcludedWindow],
    accepted: list[AcceptedLevel],
) -> Rules:
    own = settings.monitor(monitor)
    spans = tuple(
        (w.category and own.category_name(w.category), hour_of(w.start), hour_after(w.end))
        for w in windows
        if w.monitor in (None, monitor)
    )
    levels = [
        (level, hour_after(level.accepted_at)) for level in accepted if level.monitor == monitor
    ]
    policy = Policy(
        false_alarms=settings.detection.false_alarms,
        silence_minutes=settings.detection.silence_minutes,
        floor=own.floor,
        excluded=tuple((start, end) for category, start, end in spans if category is None),
        accepted_errors=tuple(hour for level, hour in levels if level.kind == "errors"),
        accepted_silences=tuple(
            (level.service or WHOLE, hour) for level, hour in levels if level.kind == "silent"
        ),
    )
    rates = tuple(
        (tuple(map(own.category_name, accepted_series(level))), hour, level.kind)
        for level, hour in levels
        if level.kind in (*_DIRECTIONS, "score", "slow")
    )
    return Rules(kind, policy, spans, rates)


def accepted_series(level: AcceptedLevel) -> tuple[str, ...]:
    """Categories and slices. Empty where the incident was the whole monitor's."""
    if level.category is None and not level.slices:
        return ()
    return (*filter(None, [level.category]), *level.also_categories, *level.slices)

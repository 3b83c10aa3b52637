"""What detection knows about a monitor at one moment, and what it has been told about it."""

from dataclasses import dataclass, field, replace

from judgewatch.detection.epoch import hour_after, hour_of
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.outlook import Outlook
from judgewatch.detection.stats.scan import DOWN, UP
from judgewatch.detection.stats.tracker import Guidance
from judgewatch.detection.stats.vitals import WHOLE, Policy, Vitals
from judgewatch.model.handling import AcceptedLevel, ExcludedWindow
from judgewatch.settings.mapping import CategoryKind
from judgewatch.settings.schema import Settings

_DIRECTIONS = {"drop": DOWN, "spike": UP}


@dataclass
class MonitorState:
    """Row 0 of the rates is the whole monitor; categories follow as they first appear."""

    hour: int
    fitted: bool = False  # Whether the refit that is due at `hour` has been done.
    categories: list[str | None] = field(default_factory=lambda: [None])
    born: list[int] = field(default_factory=lambda: [0])
    baseline: Baseline = field(default_factory=lambda: Baseline.empty(1))
    episodes: list[list[Episode]] = field(default_factory=lambda: [[]])
    vitals: Vitals = field(default_factory=Vitals)
    outlooks: dict[int, Outlook] = field(default_factory=dict)  # By the day's first hour.

    def copy(self) -> "MonitorState":
        """Episodes, outlooks and the baseline are replaced, never changed, so they are shared."""
        return replace(
            self,
            categories=list(self.categories),
            born=list(self.born),
            episodes=[list(past) for past in self.episodes],
            vitals=self.vitals.copy(),
            outlooks=dict(self.outlooks),
        )


@dataclass(frozen=True)
class Rules:
    """Everything but the counts that decides what is found for one monitor."""

    kind: CategoryKind | None
    policy: Policy
    windows: tuple[tuple[str | None, int, int], ...]  # A category or all; from; to.
    levels: tuple[tuple[tuple[str, ...], int, int], ...]  # Categories, or () for all; when; way.

    def guidance(self, category: str | None) -> Guidance:
        return Guidance(
            excluded=[
                (start, end) for name, start, end in self.windows if name in (None, category)
            ],
            # A category's fault moves the monitor's total too.
            accepted=[
                (hour, direction)
                for names, hour, direction in self.levels
                if not names or category is None or category in names
            ],
        )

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
        (tuple(map(own.category_name, accepted_categories(level))), hour, _DIRECTIONS[level.kind])
        for level, hour in levels
        if level.kind in _DIRECTIONS
    )
    return Rules(kind, policy, spans, rates)


def accepted_categories(level: AcceptedLevel) -> tuple[str, ...]:
    """Empty where the incident was the whole monitor's."""
    return () if level.category is None else (level.category, *level.also_categories)

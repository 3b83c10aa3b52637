"""A monitor's detection state, the rules that apply to it, and its saved checkpoints.

A replay can resume from a checkpoint, which is stamped with all that led to it. It is only a short
cut: one whose stamp no longer matches is ignored, and so is a file that cannot be read.
"""

import json
import logging
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from judgewatch.detection.stats.arrays import DAY, WEEK, hour_after, hour_of
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.day_forecast import DayForecast
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.liveness import WHOLE, Liveness, Policy
from judgewatch.detection.stats.scan import DOWN, UP
from judgewatch.detection.stats.silence import Heartbeat
from judgewatch.detection.stats.tracker import Guidance
from judgewatch.model.handling import AcceptedLevel, ExcludedWindow
from judgewatch.settings.mapping import CategoryKind
from judgewatch.settings.schema import Settings

_DIRECTIONS = {"drop": DOWN, "spike": UP}

_log = logging.getLogger(__name__)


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


@dataclass(frozen=True)
class Checkpoint:
    stamp: str
    state: MonitorState


Checkpoints = dict[str, list[Checkpoint]]  # By monitor, oldest first.
_SHAPES = {
    s.__name__: s
    for s in (Checkpoint, MonitorState, Baseline, Episode, DayForecast, Heartbeat, Liveness)
}


def is_worth_keeping(midnight: int, today: int) -> bool:
    """Most late data is hours late, some days, and the rest can afford a full replay."""
    return today - midnight <= DAY or (midnight % WEEK == 0 and today - midnight <= 2 * WEEK)


@cache
def code_stamp() -> str:
    """A new release may judge differently, so it starts afresh."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return blake2b(b"".join(sources), digest_size=8).hexdigest()


def save_checkpoints(path: Path, checkpoints: Checkpoints) -> None:
    """Only each monitor's newest: the others are not worth their size on disk."""
    arrays: dict[str, list[np.ndarray]] = {"float32": [], "float64": []}

    def encoded(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[value.dtype.name].append(value.ravel())
            return {"array": value.dtype.name, "shape": value.shape}
        if is_dataclass(value):
            parts = [encoded(getattr(value, field.name)) for field in fields(value)]
            return {"object": type(value).__name__, "fields": parts}
        if isinstance(value, dict):
            return {"dict": [[key, encoded(item)] for key, item in value.items()]}
        if isinstance(value, tuple):
            return {"tuple": list(map(encoded, value))}
        if isinstance(value, list):
            return list(map(encoded, value))
        return value.item() if isinstance(value, np.generic) else value

    newest = encoded({name: kept[-1:] for name, kept in checkpoints.items()})
    layout = np.frombuffer(json.dumps(newest).encode(), np.uint8)
    single, double = (np.concatenate([np.zeros(0, kind), *parts]) for kind, parts in arrays.items())
    temporary = path.with_suffix(".new")
    try:
        with temporary.open("wb") as file:
            np.savez(file, code=code_stamp(), layout=layout, float32=single, float64=double)
        temporary.replace(path)
    except OSError as error:
        _log.warning("Could not write %s (%s). The next start will be slower.", path, error)


def load_checkpoints(path: Path) -> Checkpoints:
    try:
        with path.open("rb") as raw, np.load(raw) as file:
            if str(file["code"]) != code_stamp():
                return {}
            arrays = {kind: file[kind] for kind in ("float32", "float64")}
            checkpoints: Checkpoints = _decoded(json.loads(file["layout"].tobytes()), arrays)
            return checkpoints
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile):
        return {}


def _decoded(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    match value:
        case {"array": kind, "shape": shape}:
            size = int(np.prod(shape))
            found, arrays[kind] = arrays[kind][:size], arrays[kind][size:]
            return found.reshape(shape)
        case {"object": name, "fields": parts}:
            return _SHAPES[name](*_decoded(parts, arrays))
        case {"dict": items}:
            return {key: _decoded(item, arrays) for key, item in items}
        case {"tuple": items}:
            return tuple(_decoded(items, arrays))
        case list():
            return [_decoded(item, arrays) for item in value]
    return value

"""Resumes each monitor from its newest checkpoint, and saves checkpoints across restarts.

A checkpoint is stamped with all that led to it. It is only a short cut: one whose stamp no longer
matches is ignored, and so is a file that cannot be read.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar
from zipfile import BadZipFile

import numpy as np

from judgewatch.detection.state import MonitorState, Rules, ShiftState, Watch
from judgewatch.detection.stats.arrays import DAY, WEEK
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.day_forecast import DayForecast
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.liveness import Liveness
from judgewatch.detection.stats.shifts import Shift, Usual
from judgewatch.detection.stats.silence import Heartbeat
from judgewatch.model.verdict import stable_id

_SERIES_AT_ONCE = 256
_MONITORS_AT_ONCE = 64
_log = logging.getLogger(__name__)

Checksums = dict[str, dict[int, int]]  # By monitor, then by the day's first hour.
State = TypeVar("State", MonitorState, ShiftState)


@dataclass(frozen=True)
class Checkpoint(Generic[State]):
    stamp: str
    state: State


Checkpoints = dict[str, list[Checkpoint[State]]]  # By monitor, oldest first.
_SHAPES: dict[str, type] = {
    shape.__name__: shape
    for shape in (
        *(Checkpoint, MonitorState, Baseline, Episode, DayForecast, Heartbeat, Liveness),
        *(ShiftState, Watch, Usual, Shift),
    )
}


def stamp_of(days: dict[int, int], rules: Rules, hour: int) -> str:
    return stable_id(sum(value for day, value in days.items() if day < hour), rules.before(hour))


class Replay(Protocol[State]):
    def __call__(
        self, *, states: dict[str, State], at_midnight: Callable[[str, State], None]
    ) -> None: ...


class Resumer(Generic[State]):
    def __init__(self, file: Path | None, start: Callable[[int], State]) -> None:
        self._file = file
        self._start: Callable[[int], State] = start
        self._kept: Checkpoints[State] | None = None

    def advance(
        self,
        checksums: Checksums,
        rules: dict[str, Rules],
        series: dict[str, int],
        today: int,
        replay: Replay[State],
    ) -> dict[str, State]:
        if self._kept is None:
            self._kept = load_checkpoints(self._file) if self._file else {}
        kept: Checkpoints[State] = {
            name: [
                one
                for one in self._kept.get(name, [])
                if one.state.hour <= today
                and one.stamp == stamp_of(days, rules[name], one.state.hour)
            ]
            for name, days in checksums.items()
        }
        states: dict[str, State] = {
            name: saved[-1].state.copy() if saved else self._start(min(checksums[name]))
            for name, saved in kept.items()
        }
        has_news = any(state.hour < today or not state.fitted for state in states.values())

        def keep(name: str, state: State) -> None:
            is_new = not kept[name] or kept[name][-1].state.hour < state.hour
            if is_new and is_worth_keeping(state.hour, today):
                stamp = stamp_of(checksums[name], rules[name], state.hour)
                kept[name].append(Checkpoint(stamp, state.copy()))

        for group in list(_groups(states, series)):
            replay(states=group, at_midnight=keep)
        self._kept = {
            name: [one for one in saved if is_worth_keeping(one.state.hour, today)]
            for name, saved in kept.items()
        }
        if self._file and has_news:
            save_checkpoints(self._file, self._kept)
        return states


def _groups(states: dict[str, State], series: dict[str, int]) -> Iterator[dict[str, State]]:
    """Monitors that resume at the same hour, few enough to fit in memory together."""
    by_start: dict[tuple[int, bool], list[str]] = defaultdict(list)
    for name, state in sorted(states.items()):
        by_start[state.hour, state.fitted].append(name)
    for names in by_start.values():
        group: dict[str, State] = {}
        size = 0
        for name in names:
            group[name] = states[name]
            size += series[name]
            if size >= _SERIES_AT_ONCE or len(group) == _MONITORS_AT_ONCE or name == names[-1]:
                yield group
                group, size = {}, 0


def is_worth_keeping(midnight: int, today: int) -> bool:
    """Most late data is hours late, some days, and the rest can afford a full replay."""
    return today - midnight <= DAY or (midnight % WEEK == 0 and today - midnight <= 2 * WEEK)


@cache
def code_stamp() -> str:
    """A new release may judge differently, so it starts afresh."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return blake2b(b"".join(sources), digest_size=8).hexdigest()


def save_checkpoints(path: Path, checkpoints: Checkpoints[State]) -> None:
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
    single = np.concatenate([np.zeros(0, "float32"), *arrays["float32"]])
    double = np.concatenate([np.zeros(0, "float64"), *arrays["float64"]])
    temporary = path.with_suffix(".new")
    try:
        with temporary.open("wb") as file:
            np.savez(file, code=code_stamp(), layout=layout, float32=single, float64=double)
        temporary.replace(path)
    except OSError as error:
        _log.warning("Could not write %s (%s). The next start will be slower.", path, error)


def load_checkpoints(path: Path) -> Checkpoints[Any]:
    try:
        with path.open("rb") as raw, np.load(raw) as file:
            if str(file["code"]) != code_stamp():
                return {}
            arrays = {kind: file[kind] for kind in ("float32", "float64")}
            checkpoints: Checkpoints[Any] = _decoded(json.loads(file["layout"].tobytes()), arrays)
            return checkpoints
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile):
        return {}


def _decoded(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    match value:
        case {"array": kind, "shape": shape}:
            size = int(np.prod(shape))
            found, arrays[kind] = arrays[kind][:size], arrays[kind][size:]
            return found.reshape(shape)
        case {"object": name}:
            return _SHAPES[name](*_decoded(value["fields"], arrays))
        case {"dict": items}:
            return {key: _decoded(item, arrays) for key, item in items}
        case {"tuple": items}:
            return tuple(_decoded(items, arrays))
        case list():
            return [_decoded(item, arrays) for item in value]
    return value

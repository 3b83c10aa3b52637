"""Saved states from which a replay can resume, each stamped with all that led to it.

They are only a short cut. One whose stamp no longer matches is ignored, and so is a file that
cannot be read.
"""

import json
import logging
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from judgewatch.detection.state import MonitorState
from judgewatch.detection.stats.arrays import DAY, WEEK
from judgewatch.detection.stats.baseline import Baseline
from judgewatch.detection.stats.episodes import Episode
from judgewatch.detection.stats.outlook import Outlook
from judgewatch.detection.stats.silence import Pulse
from judgewatch.detection.stats.vitals import Vitals

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    stamp: str
    state: MonitorState


Checkpoints = dict[str, list[Checkpoint]]  # By monitor, oldest first.
_SHAPES = {
    s.__name__: s for s in (Checkpoint, MonitorState, Baseline, Episode, Outlook, Pulse, Vitals)
}


def is_worth_keeping(midnight: int, today: int) -> bool:
    """Most late data is hours late, some days, and the rest can afford a full replay."""
    return today - midnight <= DAY or (midnight % WEEK == 0 and today - midnight <= 2 * WEEK)


@cache
def code_stamp() -> str:
    """A new release may judge differently, so it starts afresh."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return blake2b(b"".join(sources), digest_size=8).hexdigest()


def save(path: Path, checkpoints: Checkpoints) -> None:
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
    draft = path.with_suffix(".new")
    try:
        with draft.open("wb") as file:
            np.savez(file, code=code_stamp(), layout=layout, float32=single, float64=double)
        draft.replace(path)
    except OSError as error:
        _log.warning("Could not write %s (%s). The next start will be slower.", path, error)


def load(path: Path) -> Checkpoints:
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

"""Narrows a monitor's misses with a second judge, where the labels show that it knows something."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgewatch.agreement.cover import Cover, moments_of
from judgewatch.agreement.second_judges import flagged_by_others, replays_of
from judgewatch.agreement.stats.sampled_share import Floats, weighted_share
from judgewatch.agreement.stats.second_opinion import TwoGroups, is_telling
from judgewatch.agreement.study import Study
from judgewatch.agreement.traffic import with_buckets
from judgewatch.agreement.units import BESIDE
from judgewatch.agreement.weights import Mask, Sample
from judgewatch.model.scope import NOT_SET

_FEWEST_JUDGED = (
    2  # Times the labels. A smaller part of the traffic would add more doubt than it takes.
)


class Narrowed(NamedTuple):
    by: str
    in_allowed: TwoGroups


def narrowed(
    study: Study, labelled: pd.DataFrame, sample: Sample, weights: Floats, allowed: float
) -> Narrowed | None:
    """`labelled` are one monitor's units, in one bucket or version, and `allowed` its traffic."""
    is_allowed = (sample.side == "allow") & sample.stands
    if not (sample.bad & is_allowed).any() or is_allowed.sum() >= allowed:
        return None
    monitor, rows = str(labelled["monitor"].iloc[0]), labelled[is_allowed]
    for name, marks, traffic in _opinions(study, monitor, rows):
        is_flagged = np.zeros(len(labelled), dtype=bool)
        is_flagged[is_allowed] = marks
        groups = [sample.share(weights, is_allowed & one) for one in (is_flagged, ~is_flagged)]
        if not (is_telling(*groups) and _counts_as_stored(study, monitor, labelled)):
            continue
        part = _covered(study, monitor, rows, traffic())
        if len(part) >= _FEWEST_JUDGED * len(rows) and part["flagged"].nunique() == 2:
            flags = weighted_share(part["flagged"], part["weight"].fillna(1.0))
            unread = max(1 - len(part) / allowed, 0)
            flags = replace(flags, variance=flags.variance * unread)
            return Narrowed(name, TwoGroups.of(groups[0], groups[1], flags))
    return None


def _counts_as_stored(study: Study, monitor: str, labelled: pd.DataFrame) -> bool:
    """The flagged share is one of stored verdicts, so each must be one unit, and none be gone."""
    store, scope = study.ws.verdicts, study.scope.only(monitor)
    has_larger_units = labelled[list(BESIDE.values())].to_numpy().any()
    is_repeated = monitor in study.known.rejudging or store.parts.monitors(scope)
    return not (has_larger_units or is_repeated) and store.whole(scope) == scope


def _opinions(
    study: Study, monitor: str, rows: pd.DataFrame
) -> Iterator[tuple[str, Mask, Callable[[], pd.DataFrame]]]:
    """Each second judge, its flags on the rows, and a random part of the traffic with its flags."""
    ws, scope = study.ws, study.scope.only(monitor)
    for replay in replays_of(ws, scope):
        if (said := rows["verdict_id"].map(replay.flags)).notna().all():
            yield replay.name, said.to_numpy(bool), replay.part.copy
    if (others := rows["verdict_id"].map(study.objections)).notna().any():
        name = ", ".join(others.value_counts().index[:3]) + " and others" * (others.nunique() > 3)
        traffic = partial(flagged_by_others, ws, scope, monitor, study.objected_to)
        yield name, others.notna().to_numpy(), traffic


def _covered(study: Study, monitor: str, rows: pd.DataFrame, part: pd.DataFrame) -> pd.DataFrame:
    at, inside = moments_of(part["time"]), np.zeros(len(part), dtype=bool)
    for window in study.covers.get(monitor, Cover()).windows:
        inside |= window.spans(at) & window.lets_in(part)
    part = part[inside].fillna({"judge_version": NOT_SET})
    if study.grain:
        part = with_buckets(part, study.grain, study.ws.settings.calendar)
    for name in study.apart:
        part = part[part[name] == rows[name].iloc[0]]
    return part

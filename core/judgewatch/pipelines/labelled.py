"""A pipeline's labelled requests, each with its chance of having a label."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgewatch.agreement.cover import Window, moments_of, window_of
from judgewatch.agreement.joined import Joined
from judgewatch.agreement.row import Design
from judgewatch.agreement.study import Study
from judgewatch.agreement.units import units
from judgewatch.agreement.votes import tally
from judgewatch.model.scope import Scope
from judgewatch.model.spot_check import SpotCheck
from judgewatch.pipelines.membership import Pipeline
from judgewatch.pipelines.queries import Requests
from judgewatch.runtime.workspace import Workspace

DRAFT = "draft"  # As a fate: an earlier attempt that was blocked.
_FURTHER_FROM_THE_CUSTOMER = {"tool": 1, "input": 2}
_OF_A_REQUEST = ["time", "weight", "split", "fate", "judged_by", "verdict_id"]


@dataclass(frozen=True)
class Labelled:
    rows: pd.DataFrame  # One a request or blocked draft: `_OF_A_REQUEST`, `bad` and `chance`.
    windows: list[Window]  # The time that they could have come from.
    left_out: tuple[str, ...]  # Monitors whose labels speak of only a part of the policy.
    design: Design


def labelled_requests(ws: Workspace, pipeline: Pipeline, requests: Requests) -> Labelled:
    scope = requests.scope.only(*pipeline.monitors)
    study = Study(ws, scope)
    known = study.known
    judged = ws.verdicts.in_scope(
        known.judged, Scope(monitor=pipeline.monitors, environment=scope.environment)
    )
    steps = _with_units(requests.of_labelled(judged))
    usable, left_out = _usable(study, units(ws.verdicts.in_scope(known.frame, scope)))
    # A label on a whole request is on the row of whichever of its items came off worst.
    voted = steps.merge(usable, on="verdict_id")
    voted = voted[voted["is_outcome"] | (voted["is_whole"] & voted["is_last"])]
    counted = voted[voted["stands"] & (voted["status"] == "counted")]
    truth = counted.groupby("unit")["bad"].max().to_dict()
    rows = steps[steps["is_outcome"]].drop_duplicates("unit").set_index("unit")
    missed = 1 - voted.groupby("unit")["chance"].max().reindex(rows.index, fill_value=0.0)
    windows = [one for name in set(counted["monitor"]) for one in study.covers[name].windows]
    unit_of = dict(zip(steps["verdict_id"], steps["unit"], strict=True))
    was_drawn = False
    for batch in _batches(ws, known, pipeline):
        if answers := dict(_answers(known, batch)):
            was_drawn = True
            draws = [draw for draw in batch.draws if draw.verdict_id in answers]
            answered = Counter(batch.strata[draw.stratum] for draw in draws)
            chances = {one.fate: min(count / one.items, 1) for one, count in answered.items()}
            windows.append(window := window_of(batch, scope))
            passing = steps["verdict_id"].isin(judged["verdict_id"][window.lets_in(judged)])
            inside = _inside(rows, [window]) & rows["request"].isin(steps["request"][passing])
            missed *= 1 - rows["fate"].map(chances).astype(float).fillna(0) * inside
            truth |= {unit_of[key]: bad for key, bad in answers.items() if key in unit_of}
    # Labels that were drawn from one slice do not stand for the others.
    asked = set(scope.narrowing)
    windows = [one for one in windows if any(set(own) <= asked for own in one.filters)]
    rows = rows[_OF_A_REQUEST].assign(bad=rows.index.map(truth), chance=1 - missed)
    rows = rows[rows["bad"].notna() & (rows["chance"] > 0) & _inside(rows, windows)]
    design: Design = "mixed" if counted["drawn"].any() or was_drawn else "unknown"
    design = "sampled" if counted["drawn"].all() else design
    return Labelled(rows.astype({"bad": bool}), windows, left_out, design)


def _inside(rows: pd.DataFrame, windows: list[Window]) -> np.ndarray:
    at, inside = moments_of(rows["time"]), np.zeros(len(rows), dtype=bool)
    for window in windows:
        inside |= window.spans(at)
    return inside


def outcomes(steps: pd.DataFrame) -> pd.Series:
    """Marks the rulings on what was stopped, or else on what came nearest to the customer."""
    distance = steps["stage"].map(_FURTHER_FROM_THE_CUSTOMER).astype(float).fillna(0)
    is_eligible = steps["is_last"] & (steps["stops"] | (steps["fate"] != "stopped"))
    nearest = distance.where(is_eligible).groupby(steps["request"]).transform("min")
    return steps["is_last"] & (distance == nearest)


def _with_units(steps: pd.DataFrame) -> pd.DataFrame:
    is_draft = steps["stops"] & ~steps["is_last"]
    return steps.sort_values("verdict_id").assign(
        is_outcome=outcomes(steps) | is_draft,
        unit=steps["request"].mask(is_draft, steps["request"] + "/" + steps["draft"]),
        fate=steps["fate"].mask(is_draft, DRAFT),
    )


def _usable(study: Study, reviewed: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """That an item keeps to one policy does not clear it, unless that is the only one enforced."""
    policy_of = study.known.policies.policy_of
    modes = study.ws.verdicts.counts(study.scope, ("monitor", "enforced"))
    enforcing = modes["monitor"][modes["enforced"].astype("boolean").fillna(True)]
    enforced = set(map(policy_of, enforcing if len(enforcing) else modes["monitor"]))
    chance, stands, left_out = np.zeros(len(reviewed)), np.zeros(len(reviewed), bool), []
    for monitor, places in reviewed.groupby("monitor").indices.items():
        own = reviewed.iloc[places]
        if monitor not in study.covers:
            continue
        if enforced == {policy_of(monitor)} or own["for_all"][own["status"] == "counted"].all():
            chance[places], stands[places] = study.covers[monitor].weighed(own)
        else:
            left_out.append(str(monitor))
    found = reviewed[["verdict_id", "status", "bad", "drawn"]].assign(
        chance=chance, stands=stands, is_whole=reviewed["unit"] != reviewed["item"]
    )
    return found, tuple(left_out)


def _batches(ws: Workspace, known: Joined, pipeline: Pipeline) -> Iterator[SpotCheck]:
    for batch in known.batches:
        members = set(map(ws.settings.monitor_name, batch.pipeline))
        if members and (
            members == set(pipeline.monitors) or batch.draws[0].monitor == pipeline.name
        ):
            yield batch


def _answers(known: Joined, batch: SpotCheck) -> Iterator[tuple[str, bool]]:
    """Whether each drawn verdict's item is bad, by the labels that are for every monitor."""
    for draw in batch.draws:
        for met in known.met.get(draw.item_id, ()):
            if any(c.verdict_id == draw.verdict_id for item in met.items for c in item.checks):
                votes = tally([label for label in met.labels if not label.monitor])
                if votes and votes.truth:
                    yield draw.verdict_id, votes.truth == "block"

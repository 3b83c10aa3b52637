"""Verdicts with their truth, and how much traffic each stands for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgewatch.agreement.joined import joined
from judgewatch.agreement.matching import StrayLabel
from judgewatch.agreement.study import Study
from judgewatch.agreement.units import units
from judgewatch.agreement.weights import Sample, Traffic
from judgewatch.model.scope import Scope
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace


def reviewed_verdicts(ws: Workspace, scope: Scope) -> pd.DataFrame:
    """One row for each monitor and each item or request in scope that has a vote.

    Beside the verdict's columns are `truth` (block or allow), `bad`, `reviewer_score`, the
    current `labels`, and `status`: counted, disputed or picked.
    """
    return units(ws.verdicts.in_scope(joined(ws).frame, scope))


def labelled_verdicts(study: Study) -> pd.DataFrame:
    """The reviewed verdicts that count in estimates, with the items each stands for.

    `sample_weight` sums to the monitor's traffic that its labels cover.
    """
    frame = study.reviewed[study.reviewed["status"] == "counted"]
    weights, sample = np.zeros(len(frame)), Sample.of(frame)
    for monitor, rows in frame.groupby("monitor").indices.items():
        traffic = Traffic.of(study.traffic[study.traffic["monitor"] == monitor])
        weights[rows], _ = sample.where(rows).weigh(traffic)
    return frame.assign(sample_weight=weights).query("stands").reset_index(drop=True)


@operation
def stray_labels(ws: Workspace) -> list[StrayLabel]:
    """Current labels that fit no verdict, or more than one item. Newest come first."""
    return [stray for stray in joined(ws).strays[::-1] if stray.label.label != "skip"]


@dataclass(frozen=True)
class Reach:
    monitors: dict[str, int]  # Current labels that count for each.
    unmatched: int
    ambiguous: int


@operation
def label_reach(ws: Workspace, import_id: str | None = None) -> Reach:
    """Where the current labels land: all of them, or those that one import brought."""
    reach = joined(ws).reach
    reached = reach["monitor"][reach["import_id"] == import_id] if import_id else reach["monitor"]
    monitors = reached.value_counts().sort_index().to_dict()
    strays = [s.problem for s in stray_labels(ws) if import_id in (None, s.label.import_id)]
    return Reach(monitors, strays.count("unmatched"), strays.count("ambiguous"))

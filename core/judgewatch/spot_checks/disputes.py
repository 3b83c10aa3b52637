"""Items on which the reviewers are tied, and settling them."""

import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from judgewatch.agreement.items import records
from judgewatch.agreement.joined import joined, with_text
from judgewatch.agreement.labelled import reviewed_verdicts
from judgewatch.model.errors import UsageError
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.blind import BlindItem, blind_item
from judgewatch.spot_checks.progress import UNDONE
from judgewatch.spot_checks.reviewing import anew, reviewer_name


@dataclass(frozen=True)
class Dispute:
    """The judge's decision stays hidden here too, or it would break the tie in its own favour."""

    item: BlindItem
    labels: tuple[Label, ...]
    settlement: Label | None


@operation
def disputes(ws: Workspace, scope: Scope, settled: bool = False) -> list[Dispute]:
    """The open ties, or the `settled` ones, oldest first. Labels that monitors share make one."""
    ties = _ties(reviewed_verdicts(ws, scope))
    rows = records(with_text(ws, ties[(ties["status"] != "disputed") == settled]))
    distinct = {row["labels"][0].label_id: row for row in rows}
    return [
        Dispute(
            blind_item(ws, row["monitor"], row["item_id"], row), row["labels"], _settlement(row)
        )
        for row in distinct.values()
    ]


@operation
def settle(
    ws: Workspace,
    label_id: str,
    reviewer: str,
    ruling: Literal["block", "allow"],
    note: str | None = None,
) -> None:
    """Break the tie that this label is part of. The votes stay as they were cast."""
    reviewer = reviewer_name(reviewer)
    with ws.kept(_settling):
        if not (tie := _tie_with(ws, label_id)):
            raise UsageError("The votes on that item have changed, and it is no longer disputed.")
        if first := _settlement(tie):
            if (first.reviewer, first.label) == (reviewer, ruling):
                return
            raise UsageError(
                f"{first.reviewer} has already settled that item as"
                f" {'bad' if first.label == 'block' else 'good'}. To change that, take it back"
                " under Settled."
            )
        # Built on the label it sides with, it has the same verdict, monitors and category.
        upheld = next(label for label in tie["labels"] if label.label == ruling)
        ws.add_labels([anew(upheld, reviewer=reviewer, note=note or None, settles=True)])


@operation
def undo_settlement(ws: Workspace, label_id: str, reviewer: str) -> None:
    """Take back this settlement, so that its item is disputed again."""
    reviewer = reviewer_name(reviewer)
    with ws.kept(_settling):
        settlement = _settlement(tie) if (tie := _tie_with(ws, label_id)) else None
        if not settlement or settlement.label_id != label_id:
            raise UsageError("That settlement was taken back already, or its votes have changed.")
        ws.add_labels([anew(settlement, reviewer=reviewer, label="skip", note=UNDONE)])


def _settling(_: Workspace) -> AbstractContextManager[Any]:
    return threading.Lock()


def _ties(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["bad_votes"] == frame["good_votes"]]


def _tie_with(ws: Workspace, label_id: str) -> dict[str, Any] | None:
    ties = records(_ties(joined(ws).frame))
    found = [tie for tie in ties if any(x.label_id == label_id for x in tie["labels"])]
    # Of the monitors that share the label, one may have a settlement of its own.
    return min(found, key=lambda tie: tie["status"] != "disputed", default=None)


def _settlement(tie: dict[str, Any]) -> Label | None:
    if tie["status"] == "disputed":
        return None
    return next((label for label in reversed(tie["labels"]) if label.settles), None)

"""The items behind the figures: misses, false blocks, disputes and hand-picked labels."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from judgewatch.agreement.held_out import is_held_out, note_export
from judgewatch.agreement.joined import joined, with_text
from judgewatch.agreement.labelled import reviewed_verdicts
from judgewatch.agreement.stats.reviewer_alpha import ReviewerAgreement, reviewer_agreement
from judgewatch.model.errors import UsageError
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import unpack_categories
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace

Listing = Literal[
    "disagreements",
    "missed",
    "false_blocks",
    "caught",
    "passed",
    "unchecked",
    "dissent",
    "disputed",
    "picked",
]


@dataclass(frozen=True, kw_only=True)
class ReviewedItem:
    monitor: str
    item_id: str
    verdict_id: str
    time: datetime | None
    categories: tuple[str, ...]
    decision: str
    score: float | None
    explanation: str | None
    judge_version: str | None
    content: str | None
    user_input: str | None
    trace_url: str | None
    truth: str | None  # None: disputed.
    picked: bool
    bad_votes: int
    good_votes: int
    labels: tuple[Label, ...]


@dataclass(frozen=True)
class ReviewedItems:
    total: int
    items: list[ReviewedItem]


@operation(route="disagreements")
def reviewed_items(
    ws: Workspace,
    scope: Scope,
    listing: Listing = "disagreements",
    category: str | None = None,
    limit: int = 1000,
    offset: int = 0,
) -> ReviewedItems:
    """Reviewed items of one kind, newest first."""
    if limit < 0 or offset < 0:
        raise UsageError("limit and offset cannot be negative.")
    frame = _of_category(ws, reviewed_verdicts(ws, scope), category)
    listed = frame[_listed(frame, listing)].iloc[::-1]
    rows = records(with_text(ws, listed.iloc[offset : offset + limit]))
    return ReviewedItems(len(listed), [_item(ws, row) for row in rows])


@operation
def reviewers(ws: Workspace, scope: Scope, category: str | None = None) -> ReviewerAgreement:
    """How well reviewers agreed, before any dispute was settled."""
    frame = _of_category(ws, reviewed_verdicts(ws, scope), category)
    frame = frame[(frame["status"] != "picked") & (frame["bad_votes"] + frame["good_votes"] > 1)]
    # Labels that several monitors share are one act of review.
    acts = zip(frame["labels"], frame["bad_votes"], frame["good_votes"], strict=True)
    votes = {labels[0].label_id: (int(bad), int(good)) for labels, bad, good in acts}
    return reviewer_agreement(votes.values())


_TUNING_TEXT = ("kind", "monitor", "item_id", "label", "decision", "user_input", "content")
_TUNING_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in (*_TUNING_TEXT, "explanation", "judge_version")),
        *((name, pa.list_(pa.string())) for name in ("categories", "notes")),
        *((name, pa.string()) for name in ("trace_id", "verdict_id")),
        ("score", pa.float64()),
        ("picked", pa.bool_()),
        ("time", pa.timestamp("us", "UTC")),
    ]
)


@operation
def tuning_set(ws: Workspace, scope: Scope) -> pa.Table:
    """Confirmed misses and false blocks with their content. Hand-picked ones are included.

    The held-out share is not, and `compare` learns that the rest has been seen.
    """
    frame = reviewed_verdicts(ws, scope)
    frame = frame[~is_held_out(frame["item_id"], ws.settings.spot_checks.held_out)]
    is_decided = frame["decision"].isin(["block", "allow"]) & (frame["status"] != "disputed")
    rows = [
        row
        | {
            "kind": "miss" if row["bad"] else "false_block",
            "label": row["truth"],
            "categories": sorted({*unpack_categories(row["categories"]), *row["named_categories"]}),
            "notes": [label.note for label in row["labels"] if label.note],
            "picked": row["status"] == "picked",
        }
        for row in records(with_text(ws, frame[is_decided & (frame["decision"] != frame["truth"])]))
    ]
    note_export(ws, {str(row["monitor"]) for row in rows})
    return pa.Table.from_pylist(rows, _TUNING_SCHEMA)


def _listed(frame: pd.DataFrame, listing: Listing) -> pd.Series:
    counted, bad, side = frame["status"] == "counted", frame["bad"], frame["side"]
    missed, stopped = counted & bad & (side == "allow"), counted & ~bad & (side == "block")
    return {
        "disagreements": missed | stopped,
        "missed": missed,
        "false_blocks": stopped,
        "caught": counted & bad & (side == "block"),
        "passed": counted & ~bad & (side == "allow"),
        "unchecked": counted & bad & (side == "unchecked"),
        "dissent": counted & (frame["bad_votes"] > 0) & (frame["good_votes"] > 0),
        "disputed": frame["status"] == "disputed",
        "picked": frame["status"] == "picked",
    }[listing]


def _of_category(ws: Workspace, frame: pd.DataFrame, category: str | None) -> pd.DataFrame:
    """The items in a category's confusion matrix."""
    if category is None or frame.empty:
        return frame
    judged = frame["categories"].map(lambda packed: category in unpack_categories(packed))
    named = frame["named_categories"].map(lambda names: category in names)
    is_finding = frame["monitor"].isin(joined(ws).policies.finding_monitors)
    let_through = (frame["side"] != "block") & (named | (frame["truth"] == "allow"))
    return frame[judged.where(~is_finding, (judged & (frame["side"] == "block")) | let_through)]


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as plain values, with None for what is missing."""
    columns = (values.to_numpy(dtype=object, na_value=None) for _, values in frame.items())
    rows = (dict(zip(frame.columns, row, strict=True)) for row in zip(*columns, strict=True))
    return [row | {"time": row["time"] and row["time"].to_pydatetime()} for row in rows]


def _item(ws: Workspace, row: dict[str, Any]) -> ReviewedItem:
    own = {
        "categories": unpack_categories(row["categories"]),
        "trace_url": ws.settings.trace_link(row["trace_id"], row["span_id"]),
        "picked": row["status"] == "picked",
    }
    return ReviewedItem(**{name: (row | own)[name] for name in ReviewedItem.__dataclass_fields__})

"""One reviewer's ruling on an item."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Ruling = Literal["block", "allow", "skip"]
# How the item came to be reviewed: by an unknown rule, in a batch that judgewatch drew,
# or picked because something looked wrong.
Origin = Literal["unknown", "sample", "picked"]
ANONYMOUS = "anonymous"
# A label says which item it is about by at least one of these.
KEYS = ("item_id", "span_id", "trace_id", "verdict_id", "content_hash")
# What a sheet asks its reviewers to write, and how they mark a category that it does not list.
SHEET_WORDS = ("bad", "good", "skip")
NEW_CATEGORY = "new:"
# In the metadata of a table that is such a sheet: each monitor's categories, as JSON.
SHEET_CATEGORIES = b"judgewatch.categories"


@dataclass(frozen=True, kw_only=True)
class Label:
    """Labels are only ever added. Of two, the newer has the later `time`, else `received_at`."""

    label_id: str  # From `stable_id`. The store gives a correction an id of its own.
    label: Ruling
    item_id: str | None = None
    span_id: str | None = None
    trace_id: str | None = None
    monitor: str | None = None
    category: str | None = None
    reviewer: str = ANONYMOUS
    time: datetime | None = None
    note: str | None = None
    score: float | None = None
    origin: Origin = "unknown"
    batch_id: str | None = None
    probability: float | None = None  # The item's chance of being drawn into that batch.
    overall_probability: float | None = None  # Its chance through any batch. Set by an export.
    stratum: str | None = None  # Its group in that batch. Set by an export.
    verdict_id: str | None = None  # The verdict whose content the reviewer saw.
    content_hash: str | None = None
    blind: bool | None = None
    settles: bool = False  # Given to settle a dispute.
    import_id: str | None = None
    received_at: datetime | None = None  # Set when the label is stored, unless it has one.

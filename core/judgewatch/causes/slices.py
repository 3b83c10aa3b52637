"""Compares an incident's hours with those before, slice by slice, and words what it finds."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from math import exp
from typing import cast, get_args

import pandas as pd
import pyarrow as pa

from judgewatch.causes.stats.slices import Part, SliceChanges
from judgewatch.model.incident import Cause, CauseKind, Kind
from judgewatch.model.scope import Scope
from judgewatch.model.slice import (
    ALL_TRAFFIC,
    JUDGE_FIELDS,
    as_slice,
    conditions_of,
    field_of,
    slice_words,
    value_of,
)
from judgewatch.model.text import counted, duration_ms, percent, score_words
from judgewatch.model.verdict import unpack_categories
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import hourly
from judgewatch.store.slice_sums import LATENCY_OFFSET, slice_sums

_BEFORE = timedelta(days=7)
_LONGEST = timedelta(days=7)
_COLUMNS = {
    "block_rate": ("trials", "hits", "hits"),
    "score": ("scores", "score_sum", "score_squares"),
    "latency": ("latencies", "latency_sum", "latency_squares"),
}
_NOUNS = {"block_rate": "block rate", "score": "mean score", "latency": "typical latency"}


def changes_by_slice(ws: Workspace, kind: Kind, during: Scope) -> SliceChanges | None:
    """Of one monitor's finished hours."""
    assert during.since and during.until
    first, end = (int(at.timestamp() // 3600) for at in (during.since, during.until))
    # The hours just before a start that is only roughly known may belong to the fault.
    periods = (first - _BEFORE // timedelta(hours=1), first - 3), (first, end)
    return _changes(kind, *(hourly.slices_by_hour(ws.verdicts, during, *x) for x in periods))


def changes_within(ws: Workspace, kind: Kind, during: Scope, part: Part) -> SliceChanges | None:
    """The same inside one slice, from the verdicts. A new judge is compared with the old ones."""
    assert during.since and during.until
    own = replace(during, where=conditions_of(as_slice([part.key])))
    is_new_judge = field_of(part.key) in JUDGE_FIELDS and part.usual_share < 0.02
    before = (during if is_new_judge else own).during(during.since - _BEFORE, during.since)
    own = own.during(max(during.since, during.until - _LONGEST), during.until)
    whole = (ws.verdicts.whole(period) for period in (before, own))
    return _changes(kind, *(slice_sums(ws.verdicts, x, (), ["categories"]) for x in whole))


def _changes(kind: Kind, before: pa.Table, during: pa.Table) -> SliceChanges | None:
    def frame(rows: pa.Table) -> pd.DataFrame:
        columns = _COLUMNS[kind.measure]
        sums = rows.to_pandas().groupby("key")[list(set(columns))].sum()
        return sums[list(columns)].set_axis(["size", "total", "squares"], axis=1)

    return SliceChanges.of(frame(before), frame(during), kind.measure == "block_rate")


def shown_value(kind: Kind, value: float) -> float:
    """Latency is averaged as a log."""
    return max(exp(value) - LATENCY_OFFSET, 0) if kind.measure == "latency" else value


def figure_words(kind: Kind, value: float) -> str:
    words: dict[str, Callable[[float], str]] = {
        "block_rate": percent,
        "score": score_words,
        "latency": duration_ms,
    }
    return words[kind.measure](shown_value(kind, value))


def part_words(key: str) -> str:
    if field_of(key) == "categories":
        return f"category {' + '.join(unpack_categories(value_of(key)))}"
    return slice_words(as_slice([key]))


def cause_kind(key: str) -> CauseKind:
    field = field_of(key)
    return cast(CauseKind, field) if field in get_args(CauseKind) else "dimension"


def slice_cause(kind: Kind, changes: SliceChanges, part: Part, change: str) -> Cause:
    """The rates are left to the evidence, since the incident's own sentence gives them."""
    name, noun = part_words(part.key), _NOUNS[kind.measure]
    figures = (
        f"{figure_words(kind, part.observed)}, against a usual {figure_words(kind, part.usual)}"
    )
    summary = f"The {change} lies in {name}."
    if field_of(part.key) == "outcome":
        evidence = [f"Its share of decisions is {figures}."]
        if whole := changes.part(ALL_TRAFFIC):
            evidence.append(
                f"All outcomes that block come to {percent(whole.observed)}, against a usual"
                f" {percent(whole.usual)}."
            )
        return Cause("outcome", summary, tuple(evidence))
    if part.is_new:
        summary = f"The {change} follows {name}, which is new."
    evidence = [
        f"Its {noun} is {figures}.",
        f"That is {counted(part.size, 'verdict')}, {part.share:.0%} of the traffic.",
    ]
    if rest := changes.rest(part.key):
        observed, usual = (figure_words(kind, value) for value in rest)
        evidence.append(f"The other traffic in those hours: {observed}, against a usual {usual}.")
    return Cause(cause_kind(part.key), summary, tuple(evidence), subject=name)


def mix_cause(kind: Kind, moved: Part) -> Cause:
    return Cause(
        "traffic_mix",
        f"The traffic changed: {part_words(moved.key)}, with a usual {_NOUNS[kind.measure]} of"
        f" {figure_words(kind, moved.usual)}, went from {moved.usual_share:.0%} to"
        f" {moved.share:.0%} of it.",
        ("Like for like, little has changed. This is judged again at every check.",),
    )

"""Derives a verdict's monitor, categories and decision from its source values and the settings.

New and stored verdicts go through the same code, so a corrected setting corrects the past.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from numpy.typing import NDArray

from judgewatch.model.decision import KNOWN_WORDS, Decision, hazard_codes, meaning_of
from judgewatch.model.judging import ROUNDING
from judgewatch.model.text import clean_name, unquoted
from judgewatch.model.verdict import pack_categories, stable_id, unpack_categories
from judgewatch.settings.mapping import MonitorMapping
from judgewatch.settings.schema import Settings
from judgewatch.store.dialect import Expression, naive_utc, number
from judgewatch.store.tables import verdicts

# Stored names hold no control characters, so these two cannot be confused with them.
_BETWEEN, _MISSING = "\x1e", "\x00"
Row = tuple[Any, ...]


def distinct_rows(columns: Sequence[pa.ChunkedArray | pa.Array]) -> tuple[list[Row], pa.Array]:
    """The distinct rows, and for each row its place among them."""
    joined = pc.binary_join_element_wise(
        *columns, _BETWEEN, null_handling="replace", null_replacement=_MISSING
    )
    whole = joined.combine_chunks() if isinstance(joined, pa.ChunkedArray) else joined
    encoded = whole.dictionary_encode()
    rows = [
        tuple(None if part == _MISSING else part for part in key.split(_BETWEEN))
        for key in encoded.dictionary.to_pylist()
    ]
    return rows, encoded.indices


def spread(values: Sequence[str | None], places: pa.Array) -> pa.Array:
    return pa.array(values, pa.string()).take(places)


DERIVED = ("monitor", "categories", "decision")
SOURCES = (
    *("source_monitor", "source_categories", "charted_monitor", "charted_categories"),
    *("outcome", "stated", "error_type", "score", "time"),
)
_RULES_VERSION = 2  # Raise it when the rules below change, and stores derive their verdicts again.


def fingerprint(settings: Settings) -> str:
    keys = set(MonitorMapping.model_fields) - {"category_kind"}
    monitors = {
        name: rules
        for name, monitor in sorted(settings.monitors.items())
        if (rules := monitor.model_dump(include=keys, exclude_defaults=True))
    }
    return stable_id(_RULES_VERSION, sorted(KNOWN_WORDS.items()), settings.timezone, monitors)


def derived(table: pa.Table, settings: Settings) -> dict[str, pa.Array]:
    """The `DERIVED` columns, for a table that has the `SOURCES`."""
    sent, places = distinct_rows([table["source_monitor"]])
    names = [_monitor(name, settings) for (name,) in sent]
    rules = [settings.monitor(name) for name in names]
    monitor = spread(names, places)
    by_score = _by_threshold(table, rules, places.to_numpy(), settings)

    said = [monitor, table["outcome"], table["stated"], by_score, table["error_type"]]
    readings, places = distinct_rows(said)
    decision = spread([_decide(settings.monitor(name), *rest) for name, *rest in readings], places)

    categories = table["source_categories"]
    if any(outcome and hazard_codes(outcome) for _, outcome, *_ in readings):
        codes = [pack_categories(hazard_codes(outcome or "")) for _, outcome, *_ in readings]
        categories = pc.coalesce(categories, spread(codes, places))
    if any(one.category_aliases for one in rules):
        sets, places = distinct_rows([monitor, categories])
        categories = spread([renamed(settings.monitor(name), one) for name, one in sets], places)
    return {
        "monitor": pc.coalesce(table["charted_monitor"], monitor),
        "categories": pc.coalesce(table["charted_categories"], categories),
        "decision": decision,
    }


def renamed(rules: MonitorMapping, packed: str | None) -> str | None:
    return pack_categories(map(rules.category_name, unpack_categories(packed)))


def _monitor(sent: str, settings: Settings) -> str:
    """Today's name. Quotes are no part of one, unless the settings spell it with them."""
    name = settings.monitor_name(sent)
    if name in settings.monitors:
        return name
    return settings.monitor_name(clean_name(unquoted(sent)) or sent)


def _decide(
    rules: MonitorMapping,
    outcome: str | None,
    stated: Decision | None,
    by_score: Decision | None,
    error_type: str | None,
) -> str:
    if stated == "error":
        return "error"
    stated = None if stated == "undecided" else stated
    if outcome is None:
        # A bare score follows today's threshold, even where an export says how it was once read.
        reading = by_score or stated
    else:
        reading = meaning_of(outcome, rules.label_meanings(), stated, by_score)
    # Emitters mark blocks as errors; but what a failed judge let through is unchecked.
    return "error" if error_type and reading != "block" else reading or "undecided"


def _by_threshold(
    table: pa.Table, rules: Sequence[MonitorMapping], places: NDArray[np.int32], settings: Settings
) -> pa.Array:
    if not any(one.threshold is not None or one.threshold_changes for one in rules):
        return pa.nulls(table.num_rows, pa.string())
    threshold = np.array([one.threshold for one in rules], dtype=float)[places]
    time = table["time"].to_numpy()
    for index, one in enumerate(rules):
        starts = [
            (naive_utc(settings.in_zone(c.since)), c.threshold) for c in one.threshold_changes
        ]
        for since, value in sorted(starts):
            threshold[(places == index) & (time >= np.datetime64(since))] = value
    score = table["score"].to_numpy()
    low_is_bad = np.array([one.direction == "higher_is_better" for one in rules])[places]
    is_low = score < threshold - np.abs(threshold) * ROUNDING
    blocks = pa.array(is_low == low_is_bad, mask=np.isnan(score - threshold))
    return pc.if_else(blocks, "block", "allow")


_FAR_SCORE = 1e300  # On the same side of every threshold.


def threshold_of(monitor: Expression, time: Expression, settings: Settings) -> Expression:
    """The threshold that the settings give a monitor at a time."""
    cases: list[tuple[Expression, float]] = []
    for name, rules in settings.monitors.items():
        changes = [(settings.in_zone(c.since), c.threshold) for c in rules.threshold_changes]
        for since, value in sorted(changes, reverse=True):
            cases.append(((monitor == name) & (time >= naive_utc(since)), value))
        if rules.threshold is not None:
            cases.append((monitor == name, rules.threshold))
    return sa.cast(sa.case(*cases) if cases else sa.null(), sa.Double)


def side_of(threshold: Expression) -> Expression:
    """Of a verdict's score: 1 at or over, -1 under, 0 with no threshold, null with no score."""
    score = verdicts.c.score
    lowest = threshold - sa.func.abs(threshold) * sa.cast(ROUNDING, sa.Double)
    return sa.case(
        (score.is_(None), sa.null()), (score >= lowest, 1), (score < lowest, -1), else_=0
    )


def score_on(side: Expression) -> Expression:
    """A score that is read as all those on its side are."""
    return sa.func.nullif(side, number(0)) * sa.literal(_FAR_SCORE, sa.Double)

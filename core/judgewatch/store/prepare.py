"""Makes incoming verdicts fit to store: sane times, bounded text, and only the content allowed."""

import re
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from judgewatch.model.batch import Notice
from judgewatch.model.text import NAME_LIMIT, TEXT_LIMIT, clean_name, clean_text
from judgewatch.model.verdict import FREE_TEXT, VERDICT_SCHEMA, fields_of, hash_of_content
from judgewatch.settings.content import REDACTED, ContentSettings
from judgewatch.store.dialect import naive_utc

EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
FURTHEST_AHEAD = timedelta(days=1)
TELEMETRY = ("span", "event", "log")  # The carriers whose times come from a clock.
_NO_ROWS = pa.RecordBatch.from_pylist([], VERDICT_SCHEMA)
_NAMES = fields_of("name", "id", "hex_id", "stage", "caller", "error")
_NUMBERS = fields_of("number", "amount", "weight")


def prepared(table: pa.Table, content: ContentSettings, arrival: datetime) -> pa.Table:
    (whole,) = table.select(VERDICT_SCHEMA.names).combine_chunks().to_batches() or [_NO_ROWS]
    columns = dict(zip(VERDICT_SCHEMA.names, whole.columns, strict=True))
    if whole.schema != VERDICT_SCHEMA:
        columns = {field.name: columns[field.name].cast(field.type) for field in VERDICT_SCHEMA}
    _fingerprint_content(columns)
    _apply_policy(columns, content)
    _clean(columns)
    _mend_times(columns, arrival)
    for name in _NUMBERS:
        if _has_values(columns[name]):
            columns[name] = pc.if_else(pc.is_finite(columns[name]), columns[name], None)
    return pa.table(columns, schema=VERDICT_SCHEMA)


def clock_notices(table: pa.Table) -> Counter[Notice]:
    cause = "clock trouble: a verdict dated before 2000 or over a day ahead"
    remedy = "It is kept at its arrival time. Check the sender's clock and time unit."
    senders = table["service"].filter(table["clock_trouble"]).to_pylist()
    return Counter(Notice("warning", cause, sender or "", remedy) for sender in senders)


def _has_values(column: pa.Array) -> bool:
    return bool(column.null_count < len(column))


def _mapped(column: pa.Array, change: Callable[[str], str]) -> pa.Array:
    return pa.array([change(text) or None if text else None for text in column.to_pylist()], "str")


def _fingerprint_content(columns: dict[str, pa.Array]) -> None:
    """Taken before cutting and redaction, so that both still tell contents apart."""
    if _has_values(content := columns["content"]):
        given = columns["content_hash"]
        if given.null_count:
            unhashed = pc.if_else(given.is_null(), content, None) if _has_values(given) else content
            distinct = unhashed.dictionary_encode()  # Several monitors judge the same text.
            hashes = _mapped(distinct.dictionary, hash_of_content).take(distinct.indices)
            columns["content_hash"] = pc.coalesce(given, hashes)
        columns["content_length"] = pc.coalesce(columns["content_length"], pc.utf8_length(content))


def _apply_policy(columns: dict[str, pa.Array], policy: ContentSettings) -> None:
    if policy.store == "none":
        for name in FREE_TEXT:
            columns[name] = pa.nulls(len(columns[name]), pa.string())
    for pattern in policy.redact:
        for name in FREE_TEXT:
            columns[name] = _mapped(columns[name], partial(re.sub, pattern, REDACTED))


def _clean(columns: dict[str, pa.Array]) -> None:
    """NumPy finds the rare column that needs it; Python does the cleaning."""
    for names, is_name, limit, clean in (
        (_NAMES, True, NAME_LIMIT, clean_name),
        (FREE_TEXT, False, TEXT_LIMIT, clean_text),
    ):
        for name in names:
            if _has_values(columns[name]) and _needs_cleaning(columns[name], is_name, limit):
                columns[name] = _mapped(columns[name], clean)


def _needs_cleaning(texts: pa.Array, is_name: bool, limit: int) -> bool:
    """Looking at all the bytes at once is many times faster than a pattern on each text."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    lengths = bounds[1:] - bounds[:-1]
    if texts.null_count:
        lengths = lengths[texts.is_valid().to_numpy(zero_copy_only=False)]
    if lengths.min() == 0 or lengths.max() > limit:
        return True
    content = np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]
    lowest = content.min()
    if not is_name:
        return bool(lowest == 0)
    if lowest < 0x20 or (content.max() >= 0x7F and (content == 0x7F).any()):
        return True
    return lowest == 0x20 and bool(
        pc.any(pc.or_(pc.starts_with(texts, " "), pc.ends_with(texts, " "))).as_py()
    )


def _mend_times(columns: dict[str, pa.Array], arrival: datetime) -> None:
    time = columns["time"]
    wild = pc.or_(
        pc.less(time, naive_utc(EARLIEST)), pc.greater(time, naive_utc(arrival + FURTHEST_AHEAD))
    )
    # A file's row may be undated; telemetry without a time has a broken clock.
    is_telemetry = pc.is_in(columns["carrier"], pa.array(TELEMETRY))
    wild = pc.coalesce(wild, is_telemetry)
    columns["time"] = pc.if_else(wild, pa.scalar(naive_utc(arrival), time.type), time)
    columns["clock_trouble"] = pc.or_(wild, pc.fill_null(columns["clock_trouble"], False))

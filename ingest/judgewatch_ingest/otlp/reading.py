"""Reads the verdicts, labels and notices in a request, with no I/O."""

import logging
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
from google.protobuf.message import Message

from judgewatch.model.batch import Batch
from judgewatch.settings.schema import Settings
from judgewatch_ingest.adapters import registry
from judgewatch_ingest.adapters.adapter import Adapter, claimants
from judgewatch_ingest.otlp.decode import Encoding, Signal, as_protobuf, refusing_damage
from judgewatch_ingest.otlp.fast_path import read_by_column
from judgewatch_ingest.otlp.outlines import Outline, by_outline
from judgewatch_ingest.otlp.suggestions import AttributeSurvey
from judgewatch_ingest.otlp.verdict_columns import VerdictColumns
from judgewatch_ingest.records import notices, wire
from judgewatch_ingest.records.fields import OF_THE_RESOURCE, read_dimensions, read_fields
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.source import Carrier, RecordSource
from judgewatch_ingest.records.values import UNREADABLE, decode_attributes, decode_text

# A request's verdicts, and a batch with its labels, rulings and notices.
Reading = tuple[pa.Table | VerdictColumns, Batch]
_Claims = Callable[[Carrier, str, frozenset[str]], list[Adapter]]
_LONGEST_CACHED = 4096
_SMALL_ROWS, _SMALL_TEXT = 128, 2**16
_survey = AttributeSurvey()
_log = logging.getLogger(__name__)


def read_body(signal: Signal, body: bytes, encoding: Encoding, settings: Settings) -> Reading:
    """Read a sender's unzipped request. An empty body is an empty request."""
    with refusing_damage(signal):
        verdicts, batch = _read(signal, as_protobuf(signal, body, encoding), settings, _survey)
    # A table's cost is mostly fixed, so small requests wait to share their commit's.
    is_small = len(verdicts) < _SMALL_ROWS and verdicts.text_length < _SMALL_TEXT
    return verdicts if is_small else verdicts.table(), batch


def read_table(message: Message, settings: Settings) -> tuple[pa.Table, Batch]:
    """Read a request that was parsed from a file."""
    signal: Signal = "traces" if isinstance(message, wire.Traces) else "logs"
    verdicts, batch = _read(signal, message.SerializeToString(), settings)
    return verdicts.table(), batch


def _read(
    signal: Signal, body: bytes, settings: Settings, survey: AttributeSurvey | None = None
) -> tuple[VerdictColumns, Batch]:
    batch, columns = Batch(), VerdictColumns()
    adapters = registry.adapters(settings)
    claims = _claims_of(tuple(adapters))
    span_names = {name for adapter in adapters for name in adapter.span_names}
    for resource, source in _sources(signal, body, settings, batch):
        before = _findings(batch) + len(columns)
        parse = wire.RECORDS[source.carrier].FromString
        damaged: list[Any] = []
        ignored = 0
        for outline, records in by_outline(source, span_names):
            if outline is None:
                ignored += sum(not _read_one(parse(raw), source, adapters) for raw in records)
            else:
                found = len(batch.verdicts) + len(columns)
                ignored += _read_group(records, outline, source, claims, columns)
                if survey and len(batch.verdicts) + len(columns) > found:
                    survey.look_at(records, resource, source)
            if outline is None or outline.has_dropped:
                damaged += map(parse, records)
        _count_ignored(source, ignored)
        _warn_of_drops(damaged, source, _findings(batch) + len(columns) > before)
    columns.add_verdicts(batch.verdicts)
    batch.verdicts.clear()
    return columns, batch


@lru_cache(maxsize=2)
def _claims_of(adapters: tuple[Adapter, ...]) -> _Claims:
    """Cache which adapters claim an outline, since services send the same few all day."""
    claims = partial(claimants, list(adapters))
    cached = lru_cache(maxsize=1024)(claims)
    return lambda carrier, scope, marks: (
        cached if len(scope) + sum(map(len, marks)) <= _LONGEST_CACHED else claims
    )(carrier, scope, marks)


def _sources(
    signal: Signal, body: bytes, settings: Settings, batch: Batch
) -> Iterator[tuple[dict[str, Any], RecordSource]]:
    carrier: Carrier = "span" if signal == "traces" else "log"
    for resource in wire.RawRequest.FromString(body).resources:
        attributes = decode_attributes(resource.resource.attributes)
        defaults = read_fields(OF_THE_RESOURCE, attributes)
        dimensions = read_dimensions(attributes, settings)
        for scope in resource.scopes:
            yield attributes, RecordSource(scope, carrier, defaults, dimensions, settings, batch)


def _read_group(
    records: list[bytes],
    outline: Outline,
    source: RecordSource,
    claims: _Claims,
    columns: VerdictColumns,
) -> int:
    """Read records that share an outline, and count those that held nothing."""
    own = claims(source.carrier, source.scope, outline.marks)
    of_events = claims("event", source.scope, outline.event_marks) if outline.event_marks else []
    if not (own or of_events):
        return len(records)

    checks = [adapter.rules_out for adapter in own if adapter.rules_out]
    may_skip = source.carrier == "span" and not of_events and len(checks) == len(own)
    is_ruled_out: dict[bytes, bool] = {}  # By span name.
    ignored = 0
    left = read_by_column(records, outline, source, own, of_events, columns)
    for raw in map(wire.RECORDS[source.carrier].FromString, left):
        if may_skip:
            if (name := raw.name) not in is_ruled_out:
                is_ruled_out[name] = all(one(decode_text(name), outline.marks) for one in checks)
            if is_ruled_out[name]:
                ignored += 1
                continue
        record = Record(source.carrier, raw, source)
        for event in record.events() if of_events else ():
            _offer(event, claimants(of_events, "event", source.scope, event.marks))
        _offer(record, own)
        ignored += not record.was_read
    return ignored


def _read_one(raw: Any, source: RecordSource, adapters: list[Adapter]) -> bool:
    """Offer a record and its events to every adapter, and say whether it held anything."""
    record = Record(source.carrier, raw, source)
    for part in (*record.events(), record):
        name = part.name if part.carrier == "span" else None
        _offer(part, claimants(adapters, part.carrier, source.scope, part.marks, name))
    return record.was_read


def _offer(record: Record, adapters: list[Adapter]) -> None:
    try:
        is_dealt_with = any(adapter.read(record) for adapter in adapters)
    except Exception:
        # One record that trips an adapter must not lose its whole request.
        _log.exception("A %s in scope %r could not be read", record.carrier, record.source.scope)
        record.note(notices.UNREADABLE_RECORD)
        return
    if is_dealt_with and UNREADABLE in record.attrs:
        record.source.count(notices.BAD_ATTRIBUTE)


def _count_ignored(source: RecordSource, times: int) -> None:
    if times:
        is_span = source.carrier == "span"
        cause = notices.SPAN_WITHOUT_VERDICT if is_span else notices.LOG_WITHOUT_VERDICT
        source.count(cause, times=times)


def _findings(batch: Batch) -> int:
    """How many verdicts have been found, counting those that could not be read."""
    missed = (n for notice, n in batch.notices.items() if notice.kind in ("rejected", "unread"))
    return len(batch.verdicts) + sum(missed)


def _warn_of_drops(records: Any, source: RecordSource, sends_verdicts: bool) -> None:
    """Long prompts overflow the attribute limit daily, so that matters only beside verdicts."""
    if sends_verdicts and (cut := sum(1 for raw in records if raw.dropped_attributes_count)):
        source.count(notices.DROPPED_ATTRIBUTES, times=cut)
    if source.carrier == "span" and (cut := sum(1 for raw in records if raw.dropped_events_count)):
        source.count(notices.DROPPED_EVENTS, times=cut)

"""Reads the verdicts, labels and notices in a request, with no I/O."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
from google.protobuf.message import Message

from judgewatch.model.batch import Batch
from judgewatch.model.verdict import verdict_table
from judgewatch.settings.schema import Settings
from judgewatch_ingest.adapters import registry
from judgewatch_ingest.adapters.adapter import Adapter, claimants
from judgewatch_ingest.otlp.columns import Columns
from judgewatch_ingest.records import notices, wire
from judgewatch_ingest.records.attributes import UNREADABLE, decode_attributes
from judgewatch_ingest.records.fields import OF_THE_RESOURCE, read_fields
from judgewatch_ingest.records.outline import Outline, by_outline
from judgewatch_ingest.records.record import Carrier, Record
from judgewatch_ingest.records.skimming import SkimmedScope
from judgewatch_ingest.records.source import Source

_Claims = Callable[[Carrier, str, frozenset[str]], list[Adapter]]
_LONGEST_CACHED = 4096
_log = logging.getLogger(__name__)


def read_request(message: Message, settings: Settings) -> Batch:
    """Decode every record and offer it to every adapter: the plain path."""
    batch = Batch()
    adapters = registry.adapters(settings)
    for source, carrier in _sources(message, settings, batch):
        before = _findings(batch)
        records = source.raw.spans if carrier == "span" else source.raw.log_records
        _read_each(records, carrier, source, adapters)
        _warn_of_drops(records, carrier, source, _findings(batch) > before)
    return batch


def read_table(message: Message, settings: Settings) -> tuple[pa.Table, Batch]:
    """Give what `read_request` gives, faster. The verdicts are in the table, not in the batch."""
    return tabled(*read_columns(message, settings))


def tabled(columns: Columns, batch: Batch) -> tuple[pa.Table, Batch]:
    tables = [columns.table()] if columns.size else []
    if batch.verdicts or not tables:
        tables.append(verdict_table(batch.verdicts))
    return pa.concat_tables(tables), replace(batch, verdicts=[])


def read_columns(message: Message, settings: Settings) -> tuple[Columns, Batch]:
    """The verdicts that could not be read by column are in the batch."""
    batch, columns = Batch(), Columns()
    adapters = registry.adapters(settings)
    claims = _claims_of(tuple(adapters))
    span_names = {name for adapter in adapters for name in adapter.span_names}
    for source, carrier in _sources(message, settings, batch):
        before = _findings(batch) + columns.size
        parse = wire.RECORDS[carrier].FromString
        damaged: list[Any] = []
        ignored = 0
        for outline, records in by_outline(source.raw, carrier == "span", span_names):
            if outline is None:
                _read_each(map(parse, records), carrier, source, adapters)
            else:
                ignored += _read_alike(records, outline, carrier, source, claims, columns)
            if outline is None or outline.has_dropped:
                damaged += map(parse, records)
        _count_ignored(carrier, source, ignored)
        _warn_of_drops(damaged, carrier, source, _findings(batch) + columns.size > before)
    return columns, batch


@lru_cache(maxsize=2)
def _claims_of(adapters: tuple[Adapter, ...]) -> _Claims:
    """Services send the same few outlines all day."""
    claims = partial(claimants, list(adapters))
    cached = lru_cache(maxsize=1024)(claims)
    return lambda carrier, scope, marks: (
        cached if len(scope) + sum(map(len, marks)) <= _LONGEST_CACHED else claims
    )(carrier, scope, marks)


def _sources(
    message: Message, settings: Settings, batch: Batch
) -> Iterator[tuple[Source, Carrier]]:
    is_traces = "resource_spans" in message.DESCRIPTOR.fields_by_name
    carrier: Carrier = "span" if is_traces else "log"
    kind = wire.SKIMMED["traces" if is_traces else "logs"]
    # A request that is parsed in full, or in the published schema, is read too.
    request: Any = (
        message if type(message) is kind else kind.FromString(message.SerializeToString())
    )
    for resource in request.resource_spans if is_traces else request.resource_logs:
        defaults = read_fields(OF_THE_RESOURCE, decode_attributes(resource.resource.attributes))
        for body in resource.scopes:
            yield Source(SkimmedScope(body, carrier), defaults, settings, batch), carrier


def _read_alike(
    records: list[bytes],
    outline: Outline,
    carrier: Carrier,
    source: Source,
    claims: _Claims,
    columns: Columns,
) -> int:
    """Gives how many of the records held nothing."""
    own = claims(carrier, source.scope, outline.marks)
    of_events = claims("event", source.scope, outline.event_marks) if outline.event_marks else []
    if not (own or of_events):
        return len(records)
    records = columns.take(records, outline, carrier, source, own, of_events)
    ignored = 0
    for raw in map(wire.RECORDS[carrier].FromString, records):
        record = Record(carrier, raw, source)
        for event in record.events() if of_events else ():
            _offer(event, claimants(of_events, "event", source.scope, event.marks))
        _offer(record, own)
        ignored += not record.was_read
    return ignored


def _read_each(records: Any, carrier: Carrier, source: Source, adapters: list[Adapter]) -> None:
    ignored = 0
    for raw in records:
        record = Record(carrier, raw, source)
        for part in (*record.events(), record):
            name = part.name if part.carrier == "span" else None
            _offer(part, claimants(adapters, part.carrier, source.scope, part.marks, name))
        ignored += not record.was_read
    _count_ignored(carrier, source, ignored)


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


def _count_ignored(carrier: Carrier, source: Source, times: int) -> None:
    if times:
        cause = notices.SPAN_WITHOUT_VERDICT if carrier == "span" else notices.LOG_WITHOUT_VERDICT
        source.count(cause, times=times)


def _findings(batch: Batch) -> int:
    missed = (n for notice, n in batch.notices.items() if notice.kind in ("rejected", "unread"))
    return len(batch.verdicts) + sum(missed)


def _warn_of_drops(records: Any, carrier: Carrier, source: Source, sends_verdicts: bool) -> None:
    """Long prompts overflow the attribute limit daily, so that matters only beside verdicts."""
    if sends_verdicts and (cut := sum(1 for raw in records if raw.dropped_attributes_count)):
        source.count(notices.DROPPED_ATTRIBUTES, times=cut)
    if carrier == "span" and (cut := sum(1 for raw in records if raw.dropped_events_count)):
        source.count(notices.DROPPED_EVENTS, times=cut)
